//! What a hook is told, and what comes of its refusals.

use std::sync::Arc;

use futures_util::future::{BoxFuture, LocalBoxFuture};
use hostwright_common::config::Config;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::vars::Update;
use hostwright_playbook::{Play, Task};
use hostwright_proto::{self as proto, Intention, task};

use super::harness::{Log, run_with};
use crate::{Context, EndedBatch, EndedRun, Heading, Hook, Note, Outgoing, Refusals, Shared, Stop, TaskResult};

/// After each batch it prepares every host's first handler, and refuses one host.
struct Spy {
    log: Log,
    refused: &'static str,
}

impl Hook for Spy {
    fn intention(&self) -> Intention {
        Intention::default()
    }

    fn play_started(&self, _: &Shared, host: &Name, _: &Play) -> Option<Update> {
        Some(Update::Set(Arc::new([("given", format!("for-{host}"))].into_iter().collect())))
    }

    fn announce(&self, context: &Context, _: &mut proto::Run) {
        self.log.add(format!("announced on {}", context.host()));
    }

    fn note_sent<'a>(&'a self, _: Outgoing<'a>) -> BoxFuture<'a, Result<Note, Stop>> {
        Box::pin(async { Err(Error::new("nothing may be sent").into()) })
    }

    fn note_prepared<'a>(&'a self, outgoing: Outgoing<'a>) -> BoxFuture<'a, Result<Note, Stop>> {
        let Some(task::Module::Command(command)) = &outgoing.run.task.as_ref().unwrap().module else {
            panic!("no command")
        };
        Box::pin(async { Ok(Box::new(command.cmd().to_owned()) as Note) })
    }

    fn step_ended(&self, _: &Context, result: &mut TaskResult) {
        if let Some(label) = result.values.get("label") {
            result.notes.push(Box::new(label.to_string()));
        }
    }

    fn committed(&self, host: &Name, _: &Heading, notes: Vec<Note>) {
        self.log.add(format!("{host} committed {}", texts(notes)));
    }

    fn included(&self, host: &Name, _: &Arc<Task>, _: Arc<[Arc<Task>]>) {
        self.log.add(format!("{host} included"));
    }

    fn batch_ended<'a>(&'a self, _: &'a Shared, batch: &'a mut dyn EndedBatch) -> LocalBoxFuture<'a, Refusals> {
        Box::pin(async move {
            let hosts = batch.survivors();
            for host in &hosts {
                self.log.add(format!("{host} prepared {}", texts(batch.prepare_handler(host, 0).await.notes)));
            }
            let refused = hosts.into_iter().filter(|host| &**host == self.refused);
            refused.map(|host| (host, Error::new("refused").into())).collect()
        })
    }

    fn run_ended<'a>(&'a self, _: &'a Shared, run: EndedRun<'a>) -> LocalBoxFuture<'a, crate::Conclusion> {
        self.log.add(format!("ended with {} lost, cut short: {}", run.lost.len(), run.was_cut_short));
        Box::pin(async { crate::Conclusion::default() })
    }
}

fn texts(notes: Vec<Note>) -> String {
    Vec::from_iter(notes.into_iter().map(|note| *note.downcast::<String>().unwrap())).join(" ")
}

const PLAY: &str = "serial: 1, tasks: [{command: '{{ given }}'}], handlers: [{command: '{{ item }}', loop: [p, q]}]";

#[test]
fn a_handler_is_prepared_without_being_executed_or_reported() {
    let log = Log::default();
    let ran = run_with("a", PLAY, Config::default(), Some(Arc::new(Spy { log: log.clone(), refused: "" })));
    assert_eq!(log.entries(), ["a committed for-a", "a prepared p q", "ended with 0 lost, cut short: false"]);
    assert_eq!((ran.steps.as_str(), ran.status), ("a:for-a", 0));
    assert_eq!(ran.events, ["play test", "task command", "a Ok"]);
}

#[test]
fn a_refused_host_fails_before_the_next_batch() {
    let log = Log::default();
    let ran = run_with("a,b", PLAY, Config::default(), Some(Arc::new(Spy { log: log.clone(), refused: "a" })));
    assert_eq!((ran.steps.as_str(), ran.status), ("a:for-a", 2));
    assert_eq!(ran.recap, ["a ok=1 failed=1"]);
    assert_eq!(log.entries().last().unwrap(), "ended with 1 lost, cut short: true");
}
