//! `hostwright undo`. It makes its `choice` of a run, previews it on all hosts, and then takes it back in batches.

mod choice;

use std::collections::HashMap;

use clap::Args;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::history::{Undone, short_id};
use hostwright_engine::{Fleet, Keeper, Remote, operator};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Result};
use hostwright_proto::{Operation, Record, history};
use hostwright_screen::{Paragraph, Tone};
use indexmap::IndexMap;

use self::choice::Part;
use super::fleet::Results;
use super::heal::Flags;
use super::history::{Listed, answers, list, parse_id, warn_about};
use super::session::Session;
use crate::report::history::{heading, named};
use crate::report::undo as report;

#[derive(Args)]
pub(super) struct Arguments {
    /// The hosts
    pattern: String,
    /// The run or undo whose id begins so, or those of a GitLab job, as PIPELINE_ID/JOB_NAME [default: the newest]
    #[arg(long, value_name = "ID", value_parser = parse_wanted)]
    run: Option<Wanted>,
    /// Change nothing; say what would go back
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    diff: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone)]
enum Wanted {
    Id(String),
    Job(String),
}

fn parse_wanted(text: &str) -> std::result::Result<Wanted, String> {
    if text.contains('/') { Ok(Wanted::Job(text.into())) } else { parse_id(text).map(Wanted::Id) }
}

struct Undoing<'a> {
    fleet: &'a Fleet,
    arguments: &'a Arguments,
    /// The hosts that have answered so far.
    keepers: IndexMap<Name, Keeper>,
    /// Why the others are out.
    stops: Results<()>,
    /// A host has refused, or its undo has failed.
    has_failed: bool,
}

pub(super) fn main(arguments: &Arguments) -> Outcome<u8> {
    let session = Session::for_fleet(&arguments.flags.project, &arguments.flags.connection)?;
    let (done, stops, has_failed) = session.on_hosts(&arguments.pattern, async |fleet, names| {
        let mut undoing = Undoing { fleet, arguments, keepers: IndexMap::new(), stops: Vec::new(), has_failed: false };
        (undoing.all(names).await, undoing.stops, undoing.has_failed)
    })?;
    let status = session.report_stops(&stops).max(if has_failed { exit::HOSTS_FAILED } else { exit::OK });
    done.map(|()| status).map_err(|error| Fault { error, status: status.max(exit::ERROR) })
}

fn lists_of(results: &Results<Listed>) -> Vec<(&Name, &[Record])> {
    answers(results).map(|(host, listed)| (host, &listed.records[..])).collect()
}

impl Undoing<'_> {
    async fn all(&mut self, names: &[Name]) -> Result<()> {
        let request = match &self.arguments.run {
            Some(Wanted::Id(id)) => history::List { id: id.clone(), ..Default::default() },
            Some(Wanted::Job(_)) => history::List { without_repairs: true, ..Default::default() },
            None => history::List { limit: 1, without_repairs: true, ..Default::default() },
        };
        let results = self.list(names, request).await;
        warn_about(&self.fleet.screen, &results);
        if results.is_empty() {
            return Ok(());
        }
        let lists = lists_of(&results);
        let runs = match &self.arguments.run {
            Some(Wanted::Id(id)) => vec![choice::by_id(&lists, id)?.id],
            Some(Wanted::Job(job)) => choice::by_job(&lists, job)?.into_iter().map(|run| run.id).collect(),
            None => vec![self.newest(choice::newest(&lists)?).await?],
        };
        for id in runs {
            if self.has_failed {
                self.say(Tone::Failed, format!("not started: the undo of the earlier run {}", short_id(&id)));
            } else {
                self.take_back(&id).await;
            }
        }
        Ok(())
    }

    /// Gives the answers, and leaves the hosts without one out from then on.
    async fn list(&mut self, names: &[Name], request: history::List) -> Results<Listed> {
        let ask = async |host: &Remote| list(host, self.keepers.get(host.name()).copied(), &request).await;
        let mut answered = Vec::new();
        for (host, result) in self.fleet.each(names, ask).await {
            match result {
                Ok(listed) => {
                    self.keepers.insert(host.clone(), listed.keeper);
                    answered.push((host, Ok(listed)));
                }
                Err(stop) => {
                    self.keepers.shift_remove(&host);
                    self.stops.push((host, Err(stop)));
                }
            }
        }
        answered
    }

    /// An operation's records, and those of its undos.
    async fn list_about(&mut self, id: &str) -> Results<Listed> {
        let names = Vec::from_iter(self.keepers.keys().cloned());
        self.list(&names, history::List { id: id.into(), ..Default::default() }).await
    }

    /// The id to undo if none is given. Whoever repeats an undo that did not get everywhere wants it finished.
    async fn newest(&mut self, newest: Operation) -> Result<String> {
        if !newest.undoes.is_empty() {
            let results = self.list_about(&newest.undoes).await;
            let parts = choice::parts(&lists_of(&results), &newest.undoes);
            if parts.iter().any(|part| !matches!(part, Part::Skip(_))) {
                self.say(Tone::Plain, format!("The undo {} is not finished, and goes on.", short_id(&newest.id)));
                return Ok(newest.undoes);
            }
        }
        if self.stops.is_empty() {
            return Ok(newest.id);
        }
        let silent = named(&Vec::from_iter(self.stops.iter().map(|(host, _)| host)));
        if newest.undoes.is_empty() {
            self.fleet.screen.warn(&Error::new(format!("a newer run on {silent} would not be known")));
            return Ok(newest.id);
        }
        let (undo, run) = (short_id(&newest.id), short_id(&newest.undoes));
        Err(Error::new(format!("the newest is the undo {undo}, and it is not known whether that has reached {silent}"))
            .hint(format!("`--run {run}` finishes it, and `--run {undo}` takes it back")))
    }

    async fn take_back(&mut self, id: &str) {
        let results = self.list_about(id).await;
        let (lists, screen) = (lists_of(&results), &self.fleet.screen);
        if let Some(entry) = choice::entries(&lists).iter().find(|entry| entry.operation.id == id) {
            screen.print_parts(&heading(entry, screen.masker()));
        }
        let (mut undos, mut hosts, mut skipped) = (HashMap::new(), Vec::new(), IndexMap::<_, Vec<_>>::new());
        for ((host, _), part) in lists.iter().zip(choice::parts(&lists, id)) {
            match part {
                Part::Undo(operation) => {
                    hosts.push((*host).clone());
                    undos.insert((*host).clone(), *operation);
                }
                Part::Skip(why) => skipped.entry(why).or_default().push(*host),
                Part::Damaged(why) => {
                    let error = Error::new(format!("the journal of {} is damaged: {why}", short_id(id)));
                    self.stops.push(((*host).clone(), Err(error.into())));
                    self.has_failed = true;
                }
            }
        }
        for (why, hosts) in skipped {
            self.say(Tone::Skipped, format!("skipping: [{}] => {why}", named(&hosts)));
        }

        let previews = self.send(&hosts, &undos, true).await;
        screen.print_parts(&report::preview(&previews, self.arguments.check, self.diff_context(), screen.masker()));
        if self.arguments.check {
            self.count_failures(previews);
            return;
        }
        let foreseen: HashMap<_, _> =
            previews.iter().filter_map(|(host, answer)| Some((host.clone(), answer.as_ref().ok()?.clone()))).collect();
        let ready = self.count_failures(previews);
        let limits = lists.iter().filter_map(|(_, records)| choice::find(records, id)).map(|record| record.at_once);
        let at_once = limits.filter(|limit| *limit > 0).min().map_or(usize::MAX, |limit| limit as usize);
        for (index, batch) in ready.chunks(at_once).enumerate() {
            let outcomes = self.send(batch, &undos, false).await;
            screen.print_parts(&report::outcome(&outcomes, &foreseen, screen.masker()));
            let rest = &ready[index * at_once + batch.len()..];
            if self.count_failures(outcomes).len() < batch.len() && !rest.is_empty() {
                let rest = named(&Vec::from_iter(rest));
                return self.say(Tone::Failed, format!("not started: [{rest}] => an earlier batch has failed"));
            }
        }
    }

    async fn send(&self, hosts: &[Name], undos: &HashMap<Name, Operation>, preview: bool) -> Vec<Undone> {
        let diff = preview && (self.arguments.diff || self.fleet.world.project.config.flag(Setting::DiffAlways));
        let (holder_run, holder_description) = (hostwright_engine::holder().run, format!("the undo of {}", operator()));
        let request = history::Undo { operation: None, preview, diff, holder_run, holder_description };
        let ask = async |host: &Remote| {
            let keeper = self.keepers.get(host.name()).copied().unwrap_or(Keeper::Root);
            let request = history::Undo { operation: undos.get(host.name()).cloned(), ..request.clone() };
            host.ask_history(keeper, history::Verb::Undo(request)).await
        };
        self.fleet.each(hosts, ask).await
    }

    /// Returns the hosts where all went well.
    fn count_failures(&mut self, outcomes: Vec<Undone>) -> Vec<Name> {
        let mut well = Vec::new();
        for (host, outcome) in outcomes {
            match outcome {
                Ok(answer) if answer.refusals.is_empty() && answer.failures.is_empty() => well.push(host),
                Ok(_) => self.has_failed = true,
                Err(stop) => {
                    self.has_failed = true;
                    self.stops.push((host, Err(stop)));
                }
            }
        }
        well
    }

    fn diff_context(&self) -> usize {
        self.fleet.world.project.config.number(Setting::DiffContext).unwrap_or(3) as usize
    }

    fn say(&self, tone: Tone, text: String) {
        self.fleet.screen.print_parts(&[Paragraph::masked(tone, hostwright_agent::report::one_line(&text))]);
    }
}
