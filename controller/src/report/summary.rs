//! What `plan` prints: each change once, for all the hosts that have it, and first those that need a second look.

use std::collections::{BTreeMap, BTreeSet};

use hostwright_screen::{Paragraph, Tone};
use indexmap::IndexMap;

use super::change::Change;
use super::effect::Effect;
use super::record::{Entry, Mode, Outcome, Record};

const MOST_HOSTS_NAMED: usize = 10;
/// Of those that one task brings into one folder.
const MOST_FILES_NAMED: usize = 15;
const LONGEST_COMMAND: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Section {
    Grave,
    Changes,
    Commands,
    /// In a rehearsal.
    IdleCommands,
    Unknown,
    /// By tasks with `check_mode: false`.
    Made,
    Failures,
}

/// What one item of a task has to say in one section.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Block {
    pub(super) title: String,
    pub(super) lines: Vec<String>,
    pub(super) diff: String,
}

#[derive(Default)]
struct Counts {
    create: usize,
    update: usize,
    delete: usize,
    restart: usize,
    commands: usize,
    unknown: usize,
}

/// A set of hosts, with the blocks that just those have.
type Group<'a> = (Vec<&'a str>, Vec<Block>);

/// In each section, larger groups come first.
pub(super) struct Summary<'a> {
    record: &'a Record,
    pub(super) sections: BTreeMap<Section, Vec<Group<'a>>>,
    counts: Counts,
}

impl Section {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Grave => "Deletions, restarts and what cannot be undone",
            Self::Changes => "Creations and updates",
            Self::Commands => "Commands, whose effect is unknown",
            Self::IdleCommands => "Commands that changed nothing in the copy",
            Self::Unknown => "Unknown until the run",
            Self::Made => "Run already, since they have check_mode: false",
            Self::Failures => "Failures",
        }
    }

    fn tone(self) -> Tone {
        match self {
            Self::Grave | Self::Failures => Tone::Failed,
            Self::Changes | Self::Made => Tone::Changed,
            Self::Commands | Self::Unknown => Tone::Warning,
            Self::IdleCommands => Tone::Plain,
        }
    }
}

impl Block {
    fn repeated(&self, times: usize) -> Self {
        let note = if times > 1 { format!(" ({times} times)") } else { String::new() };
        Self { lines: self.lines.iter().map(|line| format!("{line}{note}")).collect(), ..self.clone() }
    }
}

impl<'a> Summary<'a> {
    /// Of a record that is masked.
    pub(super) fn of(record: &'a Record, names_every_file: bool) -> Self {
        let mut counts = Counts::default();
        // A host may have one block several times, and each time counts.
        let mut hosts_of: IndexMap<(Section, Block), BTreeMap<&str, usize>> = IndexMap::new();
        let mut add = |host: &'a str, section, block| {
            *hosts_of.entry((section, block)).or_default().entry(host).or_default() += 1
        };
        for entry in &record.entries {
            let mut has_unknown = false;
            for outcome in entry.outcomes() {
                let is_told = !outcome.effects.is_empty() && outcome.effects.iter().all(Effect::needs_no_diff);
                let mut diff = if is_told { String::new() } else { outcome.diff.clone() };
                for (section, lines) in lines_of(outcome, record.mode, names_every_file, &mut counts) {
                    let block = Block { title: title_of(entry), lines, diff: std::mem::take(&mut diff) };
                    // A whole loop would only repeat the reason of its items.
                    if section != Section::Unknown || !has_unknown || outcome.item.is_some() {
                        add(&entry.host, section, block);
                    }
                    has_unknown |= section == Section::Unknown;
                }
            }
            counts.unknown += usize::from(has_unknown);
        }
        for (host, things) in &record.pruned {
            counts.delete += things.len();
            let lines = things.iter().map(|thing| format!("- take back {thing}")).collect();
            add(host, Section::Grave, Block { title: "--prune".into(), lines, diff: String::new() });
        }

        let mut grouped: BTreeMap<Section, IndexMap<Vec<&str>, Vec<Block>>> = BTreeMap::new();
        for ((section, block), hosts) in hosts_of {
            let mut by_times: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
            hosts.into_iter().for_each(|(host, times)| by_times.entry(times).or_default().push(host));
            for (times, hosts) in by_times {
                grouped.entry(section).or_default().entry(hosts).or_default().push(block.repeated(times));
            }
        }
        let sections = grouped.into_iter().map(|(section, groups)| {
            let mut groups = Vec::from_iter(groups);
            groups.sort_by(|(one, _), (other, _)| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
            (section, groups)
        });
        Self { record, sections: sections.collect(), counts }
    }

    pub(super) fn paragraphs(&self) -> Vec<Paragraph> {
        let mut parts = Vec::new();
        let mut line = |tone, text: String| parts.push(Paragraph::masked(tone, text));
        for (section, groups) in &self.sections {
            line(Tone::Plain, format!("\n{}", section.title()));
            for (hosts, blocks) in groups {
                line(Tone::Plain, format!("  on {}", self.name_hosts(hosts)));
                let mut last_title = None;
                for block in blocks {
                    if last_title.replace(&block.title) != Some(&block.title) {
                        line(Tone::Faint, format!("    {}", block.title));
                    }
                    for text in block.lines.iter().flat_map(|text| text.lines()) {
                        line(section.tone(), format!("      {text}"));
                    }
                    for text in block.diff.lines() {
                        line(tone_of_diff(text), format!("        {text}"));
                    }
                }
            }
        }
        line(Tone::Plain, format!("\n{}", self.totals().join("\n")));
        parts
    }

    /// Where the others are few, it names those.
    pub(super) fn name_hosts(&self, hosts: &[&str]) -> String {
        let all = self.record.hosts.len();
        if hosts.len() <= 2 || (hosts.len() <= MOST_HOSTS_NAMED && hosts.len() < all) {
            return hosts.join(", ");
        }
        if hosts.len() == all {
            return format!("all {all} hosts");
        }
        if all.saturating_sub(hosts.len()) <= MOST_HOSTS_NAMED {
            let others = self.record.hosts.iter().map(|host| host.name.as_str()).filter(|host| !hosts.contains(host));
            return format!("{} hosts: all but {}", hosts.len(), Vec::from_iter(others).join(", "));
        }
        format!("{} hosts: {}", hosts.len(), hosts.join(", "))
    }

    /// A sentence each.
    pub(super) fn totals(&self) -> Vec<String> {
        let Counts { create, update, delete, restart, commands, unknown } = self.counts;
        let hosts_in = |sections: &[Section]| {
            let groups = sections.iter().filter_map(|section| self.sections.get(section)).flatten();
            BTreeSet::from_iter(groups.flat_map(|(hosts, _)| hosts)).len()
        };
        let (all, failed) = (counted(self.record.hosts.len(), "host"), hosts_in(&[Section::Failures]));
        let mut sentences = vec![match hosts_in(&[Section::Grave, Section::Changes]) {
            0 if self.record.hosts.is_empty() => "No task ran on any host.".to_owned(),
            0 if commands + unknown + failed > 0 => format!("No known changes on {all}."),
            0 => format!("No changes on {all}."),
            changed if self.record.mode == Mode::Real => {
                format!(
                    "{create} created, {update} updated, {delete} deleted, {restart} restarted, on {changed} of {all}."
                )
            }
            changed => {
                let counts =
                    format!("{create} to create, {update} to update, {delete} to delete, {restart} to restart");
                format!("Plan: {counts}, on {changed} of {all}.")
            }
        }];
        if commands > 0 {
            sentences.push(format!("The effect of {} is unknown.", counted(commands, "command")));
        }
        if unknown > 0 {
            sentences.push(format!("{} cannot be foreseen.", counted(unknown, "task")));
        }
        if failed > 0 {
            let end = if self.record.mode == Mode::Real { "" } else { ", so the plan is incomplete" };
            sentences.push(format!("{} failed{end}.", counted(failed, "host")));
        }
        sentences
    }
}

fn title_of(entry: &Entry) -> String {
    let place = entry.delegate.as_ref().map(|delegate| format!(", on {delegate}")).unwrap_or_default();
    format!("{} ({}:{}{place})", entry.task, entry.file, entry.line)
}

fn lines_of(
    outcome: &Outcome,
    mode: Mode,
    names_every_file: bool,
    counts: &mut Counts,
) -> BTreeMap<Section, Vec<String>> {
    let mut sections: BTreeMap<Section, Vec<String>> = BTreeMap::new();
    let mut add = |section, line| sections.entry(section).or_default().push(line);
    if outcome.status.is_failure() {
        add(Section::Failures, outcome.message.clone());
        return sections;
    }
    if outcome.ran_in_preview {
        outcome.effects.iter().for_each(|effect| add(Section::Made, line_of(effect, outcome)));
        return sections;
    }
    let (is_unknown, mut brought) = (outcome.effects.iter().any(|effect| effect.kind() == "unknown"), Vec::new());
    for effect in &outcome.effects {
        let (count, section) = match effect.kind() {
            "opaque" if mode == Mode::Rehearsal && outcome.effects.len() == 1 => (&mut 0, Section::IdleCommands),
            "opaque" if mode == Mode::Rehearsal && !is_unknown => (&mut 0, Section::Changes),
            "opaque" => (&mut counts.commands, Section::Commands),
            "unknown" => (&mut 0, Section::Unknown),
            "delete" => (&mut counts.delete, Section::Grave),
            "restart" => (&mut counts.restart, Section::Grave),
            "create" => (&mut counts.create, Section::Changes),
            _ => (&mut counts.update, Section::Changes),
        };
        *count += 1;
        if effect.is_side_effect() && effect.kind() == "create" && effect.path().is_some() && !names_every_file {
            brought.push(effect);
        } else if effect.is_irreversible() {
            add(Section::Grave, line_of(effect, outcome) + " (cannot be undone)");
        } else {
            add(section, line_of(effect, outcome));
        }
    }
    by_folder(&brought, outcome).into_iter().for_each(|line| add(Section::Changes, line));
    if outcome.effects.is_empty() && outcome.change == Some(Change::Update) && !outcome.only_steers {
        counts.update += 1;
        add(Section::Changes, "~ changed".into());
    }
    if let Some(cause) = outcome.varies_with.filter(|_| !outcome.effects.is_empty()) {
        add(Section::Unknown, format!("? it depends on {cause}, so the run may use other values"));
    }
    sections
}

/// Always one line, whatever a host has called a file.
pub(super) fn line_of(effect: &Effect, outcome: &Outcome) -> String {
    let item = outcome.item.as_ref().map(|item| format!(" (item={item})")).unwrap_or_default();
    let note = if outcome.is_hidden { " (no_log hides the details)" } else { "" };
    let line = match effect.kind() {
        "opaque" if !outcome.command.is_empty() => format!("$ {}{item}", first_line(&outcome.command)),
        "opaque" => format!("$ {}{note}", effect.words()),
        "unknown" if !effect.reason().is_empty() => format!("? {}", effect.reason()),
        "unknown" => format!("? {}{note}", effect.words()),
        "create" => format!("+ {}{note}", effect.words()),
        "delete" => format!("- {}{note}", effect.words()),
        "restart" => format!("! {}{note}", effect.words()),
        _ => format!("~ {}{note}", effect.words()),
    };
    line.replace('\n', "\\n")
}

fn first_line(command: &str) -> String {
    let command = command.trim();
    let line = command.lines().next().unwrap_or_default();
    let line = &line[..line.floor_char_boundary(LONGEST_COMMAND)];
    if line.len() < command.len() { format!("{line} ...") } else { line.to_owned() }
}

/// Where a folder gets many new paths, it counts them. Settings matter most, so `/etc` is told in finer parts.
fn by_folder(brought: &[&Effect], outcome: &Outcome) -> Vec<String> {
    let mut folders: BTreeMap<&str, Vec<&Effect>> = BTreeMap::new();
    for effect in brought {
        let path = effect.path().unwrap_or_default();
        let depth = if path.starts_with("/etc/") { 3 } else { 2 };
        let end = path.match_indices('/').take(depth + 1).last().map_or(0, |(at, _)| at.max(1));
        folders.entry(&path[..end]).or_default().push(effect);
    }
    let mut lines = Vec::new();
    for (folder, effects) in folders {
        if effects.len() > MOST_FILES_NAMED {
            lines.push(format!("+ create {} paths in {folder}", effects.len()));
        } else {
            lines.extend(effects.iter().map(|effect| line_of(effect, outcome)));
        }
    }
    lines
}

fn tone_of_diff(line: &str) -> Tone {
    match line.bytes().next() {
        _ if line.starts_with("--- ") || line.starts_with("+++ ") => Tone::Faint,
        Some(b'+') => Tone::Ok,
        Some(b'-') => Tone::Failed,
        _ => Tone::Plain,
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
