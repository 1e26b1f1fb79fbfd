//! Runs a play whose `command` tasks only say how they end.
//!
//! A command is a label, then any of `changes`, `fails`, `vanishes`, and `after HOST:LABEL`, which waits for that step.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hostwright_catalog::{Bound, builtin};
use hostwright_common::config::Config;
use hostwright_lang::{Source, Templar, yaml};
use hostwright_playbook::{Files, Project, TagFilter, load_plays};
use hostwright_proto as proto;
use hostwright_screen::Screen;
use hostwright_transport::{Connections, Unreachable};

use crate::{
    Action, Actions, Context, Directive, Event, Execution, Hook, Hosts, Options, Reporter, Run, Shared, Status,
    TaskResult,
};

#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(super) fn add(&self, entry: String) {
        self.0.lock().unwrap().push(entry);
    }

    pub(super) fn entries(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

struct Command(Log);

impl Action for Command {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let line = bound.values.get("cmd").unwrap().to_string();
            let words = Vec::from_iter(line.split_whitespace());
            if let Some(awaited) = words.iter().skip_while(|word| **word != "after").nth(1) {
                while !self.0.entries().iter().any(|step| step == awaited) {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
            }
            self.0.add(format!("{}:{}", context.target(), words[0]));
            if words.contains(&"vanishes") {
                return Err(Unreachable::new("gone").into());
            }
            let status = if words.contains(&"fails") { Status::Failed } else { Status::Ok };
            Ok(TaskResult { status, changed: words.contains(&"changes"), ..TaskResult::of([("label", words[0])]) })
        })
    }
}

struct Meta;

impl Action for Meta {
    fn execute<'a>(&'a self, _: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            Ok(TaskResult::default().with_directive(Directive::Meta(bound.typed::<proto::Meta>()?.action())))
        })
    }
}

struct Recorder {
    events: Log,
    recap: Log,
}

impl Reporter for Recorder {
    fn report(&self, event: &Event) {
        let entry = match event {
            Event::Play { title } => format!("play {title}"),
            Event::Task { heading } => format!("task {}", heading.title),
            Event::Item { host, label, result, .. } => format!("{host} {label} {:?}", result.status),
            Event::Retrying { host, left, .. } => format!("{host} has {left} left"),
            Event::Finished { host, result, .. } => format!("{host} {:?}", result.status),
            Event::NoHostsLeft => "no hosts left".into(),
            Event::Recap { stats } => {
                for (host, counters) in &stats.hosts {
                    let figures = [
                        ("ok", counters.ok),
                        ("changed", counters.changed),
                        ("unreachable", counters.unreachable),
                        ("failed", counters.failed),
                        ("skipped", counters.skipped),
                        ("rescued", counters.rescued),
                        ("ignored", counters.ignored),
                    ];
                    let counted = figures.iter().filter(|(_, count)| *count > 0);
                    let text: String = counted.map(|(name, count)| format!(" {name}={count}")).collect();
                    self.recap.add(format!("{host}{text}"));
                }
                for (handler, hosts) in &stats.unrun_handlers {
                    self.recap.add(format!("{handler} did not run on {}", hosts.join(" ")));
                }
                return;
            }
            _ => return,
        };
        self.events.add(entry);
    }
}

pub(super) struct Ran {
    pub(super) status: u8,
    /// `HOST:LABEL` for each step, in the order in which they were executed.
    pub(super) steps: String,
    pub(super) events: Vec<String>,
    pub(super) recap: Vec<String>,
}

/// `play` is a play's keys besides `hosts`, which are named as in `a,b,c`.
pub(super) fn run(hosts: &str, play: &str) -> Ran {
    run_with(hosts, play, Config::default(), None)
}

pub(super) fn run_with(hosts: &str, play: &str, config: Config, hook: Option<Arc<dyn Hook>>) -> Ran {
    let screen = Arc::new(Screen::new(&config, Arc::default(), false));
    let templar = Templar::new(hostwright_lang::Options::default(), hostwright_lang::builtin_plugins());
    let project = Arc::new(Project {
        files: Files::new(templar.clone(), &config),
        python: hostwright_python::Bridge::new(&config, Arc::default(), screen.clone()),
        config,
        templar,
        tags: TagFilter::default(),
        extra_vars: Arc::default(),
        magic: Arc::default(),
        inventory: Arc::default(),
    });
    let folder = Path::new("/nonexistent");
    let text = format!("[{{name: test, hosts: all, gather_facts: false, {play}}}]");
    let document = yaml::parse(&Source::new(folder.join("play.yml"), text.as_str())).unwrap();
    let playbooks = [load_plays(&project, &document.root, folder)];
    assert!(playbooks[0].faults.is_empty(), "{:?}", playbooks[0].faults);

    let (steps, events, recap) = (Log::default(), Log::default(), Log::default());
    let mut actions = Actions::default();
    actions.add(builtin("command"), Arc::new(Command(steps.clone())));
    actions.add(builtin("meta"), Arc::new(Meta));
    // With one thread, jobs that do not wait run in the order in which they were started.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let reporter = Box::new(Recorder { events: events.clone(), recap: recap.clone() });
    let shared = Shared::new(Options::default(), Connections::new(runtime.handle().clone(), drop), reporter, screen);
    let (hosts, world) = Hosts::load(project, vec![format!("{hosts},")], None, false).unwrap();
    let mut run = Run::new(shared, actions, hook, hosts, world).unwrap();
    let in_time =
        runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), run.playbooks(&playbooks)).await });
    let status = in_time.expect("a step waits for one that never comes").unwrap_or_else(|fault| fault.status);
    Ran { status, steps: steps.entries().join(" "), events: events.entries(), recap: recap.entries() }
}
