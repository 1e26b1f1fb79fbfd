//! What a run did, kept for its report files.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hostwright_engine::{self as engine, Counters, Event, Heading, Reporter, TaskResult};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Value};
use hostwright_proto::module_spec::Defines;
use hostwright_screen::{Masker, Screen, Tone};
use serde::Serialize;

use super::change::Change;
use super::effect::Effect;
use super::explain::{Depth, explain, source_of, without_source, written_command};
use super::files::Repository;
use super::{diff, undo};

const DIFF_CONTEXT: usize = 3;

/// What becomes of the changes that a run's tasks want.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Real,
    Preview,
    /// They are made in a throwaway copy of each host.
    Rehearsal,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
    Ignored,
    Rescued,
    Interrupted,
}

/// What came of a task, or of one item of its loop.
#[derive(Serialize)]
pub(super) struct Outcome {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) item: Option<String>,
    pub(super) status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) change: Option<Change>,
    /// They have a report of their own.
    #[serde(skip)]
    pub(super) effects: Vec<Effect>,
    /// The command as it is written, or else its module.
    #[serde(skip)]
    pub(super) command: String,
    /// The line of the project at which it has failed, with its number.
    #[serde(skip)]
    pub(super) source: String,
    /// It has `no_log`, so its effects have only their kinds.
    #[serde(skip)]
    pub(super) is_hidden: bool,
    #[serde(skip)]
    pub(super) ran_in_preview: bool,
    /// Such as `add_host`, whose change is to no host.
    #[serde(skip)]
    pub(super) only_steers: bool,
    #[serde(skip)]
    pub(super) varies_with: Option<&'static str>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) diff: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) warnings: Vec<String>,
}

/// One task on one host.
#[derive(Serialize)]
pub(super) struct Entry {
    pub(super) host: String,
    pub(super) play: String,
    pub(super) task: String,
    pub(super) module: String,
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) seconds: f64,
    /// The other host that it ran on.
    #[serde(skip)]
    pub(super) delegate: Option<String>,
    /// From the start of the run.
    #[serde(skip)]
    pub(super) span: Range<Duration>,
    /// Even if that was ignored.
    #[serde(skip)]
    pub(super) was_unreachable: bool,
    #[serde(flatten)]
    pub(super) outcome: Outcome,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) items: Vec<Outcome>,
}

#[derive(Serialize)]
pub(super) struct Host {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) counters: Counters,
}

/// A run that has ended. Its text may hold secrets that were not known yet when it was recorded.
pub(crate) struct Record {
    pub(super) playbooks: Vec<String>,
    pub(super) mode: Mode,
    /// It is a shard, whose fellows may have them all.
    pub(super) may_have_no_host: bool,
    pub(super) started: jiff::Timestamp,
    pub(super) seconds: f64,
    pub(super) exit_code: u8,
    pub(super) hosts: Vec<Host>,
    /// What went wrong outside any task.
    pub(super) errors: Vec<String>,
    pub(super) entries: Vec<Entry>,
    /// What `--undo-on-failure` did.
    pub(super) undone: Vec<undo::Outcome>,
    /// What `--prune` takes back on each host.
    pub(super) pruned: Vec<(String, Vec<String>)>,
}

pub(crate) struct Recorder {
    recording: Mutex<Option<Recording>>,
    /// It is made with the project, which is after the reports have begun.
    screen: fn() -> Arc<Screen>,
}

struct Recording {
    record: Record,
    repository: Repository,
    began: Instant,
    play: String,
    counters: BTreeMap<Name, Counters>,
    running: BTreeMap<Name, (Instant, Entry)>,
    /// The index of each host's last entry.
    latest: HashMap<Name, usize>,
}

impl Recorder {
    pub(crate) fn new(playbooks: Vec<String>, mode: Mode, may_have_no_host: bool, screen: fn() -> Arc<Screen>) -> Self {
        let record = Record {
            playbooks,
            mode,
            may_have_no_host,
            started: jiff::Timestamp::now(),
            seconds: 0.0,
            exit_code: 0,
            hosts: Vec::new(),
            errors: Vec::new(),
            entries: Vec::new(),
            undone: Vec::new(),
            pruned: Vec::new(),
        };
        let recording = Recording {
            record,
            repository: Repository::find(),
            began: Instant::now(),
            play: String::new(),
            counters: BTreeMap::new(),
            running: BTreeMap::new(),
            latest: HashMap::new(),
        };
        Self { recording: Mutex::new(Some(recording)), screen }
    }

    pub(crate) fn add_error(&self, error: &Error) {
        if let Some(Recording { record, .. }) = &mut *self.recording() {
            let text = without_source(error);
            if !record.errors.contains(&text) {
                record.errors.push(text);
            }
        }
    }

    /// Hands the record to the first caller. A signal and the run's own end may both call; the second waits.
    pub(crate) fn close<T>(&self, exit_code: u8, write: impl FnOnce(Record) -> T) -> Option<T> {
        let mut recording = self.recording();
        let Recording { mut record, began, counters, running, .. } = recording.take()?;
        record.entries.extend(running.into_values().map(|(since, entry)| entry.ended(since, began)));
        record.hosts = counters.into_iter().map(|(name, counters)| Host { name: name.to_string(), counters }).collect();
        Some(write(Record { exit_code, seconds: seconds(began), ..record }))
    }

    fn recording(&self) -> MutexGuard<'_, Option<Recording>> {
        self.recording.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reporter for Recorder {
    fn report(&self, event: &Event) {
        // Before the lock, since a diff can take seconds.
        let outcome_of =
            |heading, label, result| Outcome::of(heading, label, result, (self.screen)().masker_for_keeping());
        let outcome = match *event {
            Event::Item { heading, label, result, .. } => Some(outcome_of(heading, Some(label), result)),
            Event::Finished { heading, result, .. } => Some(outcome_of(heading, None, result)),
            _ => None,
        };
        if let Some(recording) = &mut *self.recording() {
            return recording.note(event, outcome);
        }
        // A signal has closed the record, and the program is about to exit. No work may start that the reports lack.
        loop {
            std::thread::park();
        }
    }
}

impl Recording {
    fn note(&mut self, event: &Event, outcome: Option<Outcome>) {
        match (event, outcome) {
            (Event::Play { title }, _) => self.play = title.trim().to_owned(),
            (&Event::Working { heading, host }, _) => {
                self.counters.entry(host.clone()).or_default();
                self.running.insert(host.clone(), self.begin(heading, host));
            }
            (&Event::Item { host, .. }, Some(outcome)) => {
                self.running.entry(host.clone()).and_modify(|(_, entry)| entry.items.push(outcome));
            }
            (&Event::Finished { heading, host, result }, Some(outcome)) => {
                let (since, entry) = self.running.remove(host).unwrap_or_else(|| self.begin(heading, host));
                if !(result.is_steering() && outcome.status == Status::Ok) {
                    self.latest.insert(host.clone(), self.record.entries.len());
                    let was_unreachable = result.status == engine::Status::Unreachable;
                    let delegate = result.delegate.as_ref().filter(|other| *other != host).map(Name::to_string);
                    let entry = entry.ended(since, self.began);
                    self.record.entries.push(Entry { outcome, delegate, was_unreachable, ..entry });
                }
            }
            (&Event::Counted { host, counters }, _) => {
                let before = self.counters.insert(host.clone(), *counters).unwrap_or_default();
                if let Some(index) = self.latest.get(host).filter(|_| counters.rescued > before.rescued) {
                    let Entry { outcome, items, .. } = &mut self.record.entries[*index];
                    let failed = items.iter_mut().chain([outcome]).filter(|one| one.status == Status::Failed);
                    failed.for_each(|one| one.status = Status::Rescued);
                }
            }
            (Event::Pin { lines, pruned, .. }, _) => {
                self.record.pruned.extend(pruned.iter().map(|(host, things)| (host.to_string(), things.clone())));
                let refusals = lines.iter().filter(|line| line.tone == Tone::Failed);
                self.record.errors.extend(refusals.map(|line| format!("{}{}", line.lead, line.text)));
            }
            (Event::Undo { hosts, .. }, _) => self.record.undone.extend(hosts.iter().map(undo::Outcome::of)),
            (Event::Recap { stats }, _) => self.counters.clone_from(&stats.hosts),
            _ => {}
        }
    }

    /// An entry as it stays if the task never ends.
    fn begin(&self, heading: &Heading, host: &Name) -> (Instant, Entry) {
        let message = "the run stopped during this task; a host that was in the middle of a change finishes it";
        let entry = Entry {
            host: host.to_string(),
            play: self.play.clone(),
            task: heading.title.trim().to_owned(),
            module: heading.task.written_action.clone(),
            file: self.repository.name_of(heading.task.pos.path()),
            line: heading.task.pos.line(),
            seconds: 0.0,
            delegate: None,
            span: Range::default(),
            was_unreachable: false,
            outcome: Outcome { message: message.to_owned(), ..Outcome::bare(Status::Interrupted) },
            items: Vec::new(),
        };
        (Instant::now(), entry)
    }
}

impl Outcome {
    fn bare(status: Status) -> Self {
        Self {
            item: None,
            status,
            change: None,
            effects: Vec::new(),
            command: String::new(),
            source: String::new(),
            is_hidden: false,
            ran_in_preview: false,
            only_steers: false,
            varies_with: None,
            message: String::new(),
            diff: String::new(),
            warnings: Vec::new(),
        }
    }

    fn of(heading: &Heading, label: Option<&Value>, result: &TaskResult, masker: Masker) -> Self {
        let mut outcome = Self::bare(match result.status {
            engine::Status::Ok if result.changed => Status::Changed,
            engine::Status::Ok => Status::Ok,
            engine::Status::Skipped | engine::Status::Declined => Status::Skipped,
            _ if result.ignored => Status::Ignored,
            engine::Status::Failed => Status::Failed,
            engine::Status::Unreachable => Status::Unreachable,
        });
        if label.is_none() && heading.is_whole_loop(result) {
            // Its only effect says that the real run may have other items.
            outcome.effects = result.effects.iter().map(|effect| Effect::of(effect, result)).collect();
            return outcome;
        }
        outcome.item =
            label.map(|label| if result.no_log { "hidden by no_log".into() } else { masker.value(label).to_string() });
        if matches!(result.status, engine::Status::Failed | engine::Status::Unreachable) {
            outcome.message = explain(heading, result, Depth::Kept, masker);
            outcome.source = source_of(heading, result);
        }
        // As in the recap, a failure counts as a change only where it is ignored.
        let counts = matches!(outcome.status, Status::Changed | Status::Ignored) && !heading.task.edits_inventory();
        outcome.change = Change::of(result).filter(|_| counts);
        outcome.effects = result.effects.iter().map(|effect| Effect::of(effect, result)).collect();
        let spec = heading.task.spec();
        outcome.only_steers = spec.prints || spec.defines() != Defines::Unspecified;
        outcome.varies_with = result.varies_with;
        (outcome.is_hidden, outcome.ran_in_preview) = (result.no_log, result.ran_in_preview);
        if !result.no_log {
            if !outcome.effects.is_empty() {
                outcome.command = written_command(&heading.task);
            }
            if result.changed {
                let lines = result.diffs.iter().flat_map(|one| diff::render(one, DIFF_CONTEXT, masker));
                outcome.diff = lines.map(|(_, line)| line + "\n").collect::<String>().trim_end_matches('\n').to_owned();
            }
            outcome.warnings.clone_from(&result.warnings);
        }
        outcome
    }
}

impl Mode {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Real => "Run",
            Self::Preview => "Preview",
            Self::Rehearsal => "Rehearsal",
        }
    }
}

impl Status {
    /// Whether it is a reason for the job to fail.
    pub(super) fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable | Self::Interrupted)
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Unreachable => "unreachable",
            Self::Ignored => "ignored",
            Self::Rescued => "rescued",
            Self::Interrupted => "interrupted",
        }
    }
}

impl Entry {
    fn ended(self, since: Instant, run_began: Instant) -> Self {
        Self { seconds: seconds(since), span: since - run_began..run_began.elapsed(), ..self }
    }

    /// The items' outcomes, then the task's own.
    pub(super) fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.items.iter().chain([&self.outcome])
    }
}

fn seconds(since: Instant) -> f64 {
    since.elapsed().as_millis() as f64 / 1000.0
}
