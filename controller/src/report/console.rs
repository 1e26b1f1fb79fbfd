//! A playbook's output, in the shape of Ansible's.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hostwright_common::config::{Config, Setting};
use hostwright_engine::history::short_id;
use hostwright_engine::{Event, Heading, Reporter, Status, TaskResult};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Pos, Value};
use hostwright_playbook::Origin;
use hostwright_screen::{Paragraph, Screen, Tone, Weight};

use super::explain::{Depth, explain};
use super::live::LiveLines;
use super::{diff, recap, to_json, undo};

pub(crate) struct Console {
    screen: Arc<Screen>,
    verbosity: u64,
    diff_context: usize,
    shows_skipped: bool,
    shows_ok: bool,
    shows_custom_stats: bool,
    /// The task that the last banner announced.
    announced: Mutex<Option<(Pos, String)>>,
    live: LiveLines,
    /// The places of the tasks that were shown as unknown.
    unknown: Mutex<HashSet<String>>,
}

impl Console {
    pub(crate) fn new(screen: Arc<Screen>, config: &Config) -> Self {
        Self {
            screen,
            verbosity: config.number(Setting::Verbosity).unwrap_or(0),
            diff_context: config.number(Setting::DiffContext).unwrap_or(3) as usize,
            shows_skipped: config.flag(Setting::DisplaySkippedHosts),
            shows_ok: config.flag(Setting::DisplayOkHosts),
            shows_custom_stats: config.flag(Setting::ShowCustomStats),
            announced: Mutex::default(),
            live: LiveLines::default(),
            unknown: Mutex::default(),
        }
    }

    fn announced(&self) -> MutexGuard<'_, Option<(Pos, String)>> {
        self.announced.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unknown(&self) -> MutexGuard<'_, HashSet<String>> {
        self.unknown.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn banner(&self, words: &str) -> Paragraph {
        let stars = self.screen.width().max(80).saturating_sub(words.chars().count() + 1).max(3);
        Paragraph::masked(Tone::Plain, format!("\n{words} {}", "*".repeat(stars)))
    }

    fn titled(&self, kind: &str, title: &str) -> Paragraph {
        self.banner(&format!("{kind} [{}]", self.screen.masker().text(title.trim())))
    }

    fn label(&self, item: &Value) -> String {
        let masker = self.screen.masker();
        format!("(item={})", masker.text(&masker.value(item).to_string()))
    }

    /// Prints under the task's banner, which is repeated if another task has come between.
    fn under(&self, heading: &Heading, weight: Weight, parts: &[Paragraph]) {
        let mut announced = self.announced();
        let this = Some((heading.task.pos.clone(), heading.title.clone()));
        if std::mem::replace(&mut *announced, this.clone()) != this {
            let kind = if heading.task.origin == Origin::Handler { "RUNNING HANDLER" } else { "TASK" };
            self.screen.open_section(self.titled(kind, &heading.title));
            if self.verbosity >= 2 {
                self.screen.print_as(
                    Weight::Routine,
                    &[Paragraph::new(Tone::Faint, format!("task path: {}", heading.task.pos))],
                );
            }
        }
        self.screen.print_as(weight, parts);
    }

    fn result(&self, heading: &Heading, host: &Name, label: Option<&Value>, result: &TaskResult) {
        if !result.no_log {
            for warning in &result.warnings {
                self.screen.warn(&Error::new(warning.as_str()));
            }
        }
        let who = result
            .delegate
            .as_ref()
            .filter(|delegate| *delegate != host)
            .map_or_else(|| host.to_string(), |to| format!("{host} -> {to}"));
        let item =
            label.map(|label| if result.no_log { "(item=hidden by no_log)".to_owned() } else { self.label(label) });
        let is_loop = label.is_none() && heading.is_whole_loop(result);

        diff::learn_unprinted(result, self.screen.masker());
        let mut parts = self.live.finish(host);
        let unknown = result.unknown_reason().filter(|_| result.status != Status::Failed || result.ignored);
        match result.status {
            _ if let Some(reason) = unknown => {
                self.unknown().insert(heading.task.pos.to_string());
                parts.extend(self.diffs(result));
                let reason = if result.no_log { "hidden by no_log".into() } else { self.screen.masker().text(reason) };
                let mut pieces = vec![format!("unknown: [{who}]")];
                pieces.extend(item);
                pieces.push(reason.to_string());
                pieces.extend(self.values(heading, result).filter(|_| !is_loop));
                parts.push(Paragraph::masked(Tone::Warning, pieces.join(" => ")));
            }
            Status::Ok if is_loop || result.is_steering() || !(result.changed || self.shows_ok) => {}
            Status::Skipped | Status::Declined if !self.shows_skipped => {}
            Status::Ok | Status::Skipped | Status::Declined => {
                let (tone, word) = match (result.is_skipped(), result.changed) {
                    (true, _) => (Tone::Skipped, "skipping"),
                    (false, true) => (Tone::Changed, "changed"),
                    (false, false) => (Tone::Ok, "ok"),
                };
                parts.extend(self.diffs(result));
                let mut pieces = vec![format!("{word}: [{who}]")];
                pieces.extend(item);
                if !is_loop {
                    pieces.extend(self.values(heading, result));
                }
                parts.push(Paragraph::masked(tone, pieces.join(" => ")));
            }
            Status::Failed | Status::Unreachable => {
                let start = match (item, result.status) {
                    (Some(item), Status::Failed) => format!("failed: [{who}] {item}"),
                    (_, Status::Failed) => format!("fatal: [{who}]: FAILED!"),
                    _ => format!("fatal: [{who}]: UNREACHABLE!"),
                };
                let depth = if self.verbosity > 0 { Depth::Everything } else { Depth::Usual };
                if !is_loop {
                    let why = explain(heading, result, depth, self.screen.masker());
                    parts.push(Paragraph::masked(Tone::Failed, format!("{start} => {why}")));
                }
                if result.ignored && label.is_none() {
                    parts.push(Paragraph::masked(Tone::Skipped, "...ignoring"));
                }
            }
        }
        if !parts.is_empty() {
            let says_nothing = result.status == Status::Ok && !result.changed && !heading.task.spec().prints;
            let is_routine = (says_nothing || result.is_skipped()) && unknown.is_none();
            self.under(heading, if is_routine { Weight::Routine } else { Weight::Notable }, &parts);
        }
    }

    fn diffs(&self, result: &TaskResult) -> Vec<Paragraph> {
        let shown = result.diffs.iter().filter(|_| result.changed);
        let lines = shown.flat_map(|one| diff::render(one, self.diff_context, self.screen.masker()));
        lines.map(|(tone, line)| Paragraph::masked(tone, line)).collect()
    }

    fn values(&self, heading: &Heading, result: &TaskResult) -> Option<String> {
        let is_quiet = heading.task.origin == Origin::Gathering && self.verbosity < 3;
        if result.no_log || is_quiet || (self.verbosity == 0 && !result.always_shown) {
            return None;
        }
        let mut values = result.to_map();
        values.remove("failed");
        if heading.task.spec().prints && result.always_shown {
            values = result.values.iter().take(1).map(|(name, value)| (name.clone(), value.clone())).collect();
        }
        Some(to_json(
            &self.screen.masker().named(&values).into(),
            (result.always_shown || self.verbosity >= 3).then_some(4),
        ))
    }
}

impl Reporter for Console {
    fn report(&self, event: &Event) {
        match *event {
            Event::Play { title } => self.screen.print_parts(&[self.titled("PLAY", title)]),
            Event::NoHostsMatched => self.screen.print(Tone::Skipped, "skipping: no hosts matched"),
            Event::NoHostsLeft => self.screen.print_parts(&[self.banner("NO MORE HOSTS LEFT")]),
            Event::Task { heading } => {
                *self.announced() = None;
                if self.shows_skipped && self.shows_ok {
                    self.under(heading, Weight::Routine, &[]);
                }
            }
            Event::Counted { .. } => {}
            Event::Working { host, .. } => self.screen.set_working(host, true),
            Event::Output { heading, host, output } => {
                self.under(heading, Weight::Routine, &self.live.add(host, output))
            }
            Event::Retrying { heading, host, left } => {
                let text = format!("{} ({left} retries left).", heading.title);
                let line = Paragraph::after(Tone::Faint, format!("FAILED - RETRYING: [{host}]: "), text);
                self.under(heading, Weight::Routine, &[line]);
            }
            Event::Notice { heading, text } => {
                self.under(heading, Weight::Notable, &[Paragraph::new(Tone::Plain, text)])
            }
            Event::Item { heading, host, label, result } => self.result(heading, host, Some(label), result),
            Event::Finished { heading, host, result } => {
                self.screen.set_working(host, false);
                self.result(heading, host, None, result);
            }
            Event::Included { heading, what, hosts, item } => {
                let item = item.map(|item| format!(" => {}", self.label(item))).unwrap_or_default();
                let line = format!("included: {} for {}{item}", self.screen.masker().text(what), hosts.join(", "));
                self.under(heading, Weight::Routine, &[Paragraph::masked(Tone::Skipped, line)]);
            }
            Event::Pin { baseline, lines, .. } => {
                self.screen.print_parts(&[&[self.titled("PIN", baseline)], lines].concat());
            }
            Event::Undo { run, hosts } => {
                let lines = undo::after_failure(hosts, self.diff_context, self.screen.masker());
                let banner = self.banner(&format!("UNDO [{}]", short_id(run)));
                self.screen.print_parts(&[&[banner], &lines[..]].concat());
            }
            Event::Recap { stats } => {
                self.screen.print_parts(&[self.banner("PLAY RECAP")]);
                recap::counters(&self.screen, stats);
                recap::unknown_tasks(&self.screen, std::mem::take(&mut *self.unknown()).len());
                recap::unrun_handlers(&self.screen, stats);
                if self.shows_custom_stats && !stats.custom.is_empty() {
                    self.screen.print_parts(&[self.banner("CUSTOM STATS:")]);
                    recap::custom(&self.screen, stats);
                }
            }
        }
    }
}
