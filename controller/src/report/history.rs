//! The fleet's history: one entry for each operation, with what it did on each host.

use std::cmp::Reverse;
use std::hash::Hash;

use hostwright_agent::report::{commit_words, one_line};
use hostwright_engine::history::short_id;
use hostwright_inventory::Name;
use hostwright_proto::effect::Reversal;
use hostwright_proto::operation::Kind;
use hostwright_proto::record::Step;
use hostwright_proto::{Commit, Diff, Operation, Record};
use hostwright_screen::{Masker, Paragraph, Tone};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::diff;
use super::effect::Effect;

const MOST_HOSTS_NAMED: usize = 20;

/// Its text is masked.
pub(super) type Line = (Tone, String);

pub(crate) struct Entry<'a> {
    pub(crate) operation: Operation,
    /// When it started. 0 if that is not known.
    pub(crate) time: i64,
    pub(crate) hosts: Vec<(&'a Name, &'a Record)>,
}

impl<'a> Entry<'a> {
    /// The newest first.
    pub(crate) fn gather(records: impl Iterator<Item = (&'a Name, &'a Record)>) -> Vec<Self> {
        let mut by_id: IndexMap<&str, Vec<(&Name, &Record)>> = IndexMap::new();
        for (host, record) in records {
            let id = record.operation.as_ref().map_or("", |operation| &operation.id);
            by_id.entry(id).or_default().push((host, record));
        }
        let entry = |hosts: Vec<(&'a Name, &'a Record)>| {
            let soundest = hosts.iter().map(|(_, record)| record).min_by_key(|record| !record.damage.is_empty());
            let operation = soundest.and_then(|record| record.operation.clone()).unwrap_or_default();
            let time =
                if operation.started == 0 { soundest.map_or(0, |record| record.time) } else { operation.started };
            Self { operation, time, hosts }
        };
        let mut entries = Vec::from_iter(by_id.into_values().map(entry));
        entries.sort_by_key(|entry| Reverse(entry.time));
        entries
    }
}

pub(crate) fn named(hosts: &[&Name]) -> String {
    let named = Vec::from_iter(hosts.iter().take(MOST_HOSTS_NAMED).map(|host| &***host)).join(", ");
    match hosts.len().saturating_sub(MOST_HOSTS_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// The hosts that have each value, in the order in which the values first come.
pub(super) fn grouped<'a, T: Hash + Eq>(values: impl Iterator<Item = (&'a Name, T)>) -> IndexMap<T, Vec<&'a Name>> {
    let mut groups: IndexMap<T, Vec<&Name>> = IndexMap::new();
    for (host, value) in values {
        groups.entry(value).or_default().push(host);
    }
    groups
}

/// Our own words, and then a host's.
pub(super) fn line(tone: Tone, lead: &str, text: &str, masker: Masker) -> Line {
    (tone, format!("{lead}{}", shown(text, masker)))
}

fn shown(text: &str, masker: Masker) -> String {
    one_line(&masker.text(text))
}

pub(super) fn diff_lines<'a>(
    diffs: impl IntoIterator<Item = &'a Diff>,
    margin: &str,
    context: usize,
    masker: Masker,
) -> Vec<Line> {
    let mut lines = Vec::new();
    for one in diffs {
        let path = shown(&one.after_header, masker);
        let rendered = match &one.prepared {
            Some(why) if !path.is_empty() => vec![line(Tone::Faint, &format!("{path}: "), why.trim_end(), masker)],
            // The host has masked both sides.
            None if one.before == one.after && !one.before.is_empty() => {
                vec![(Tone::Faint, format!("{path}: only secrets differ"))]
            }
            _ => {
                let headers = (shown(&one.before_header, masker), path);
                diff::render(
                    &Diff { before_header: headers.0, after_header: headers.1, ..one.clone() },
                    context,
                    masker,
                )
            }
        };
        for (tone, text) in rendered {
            lines.extend(text.lines().map(|text| (tone, format!("{margin}{text}"))));
        }
    }
    lines
}

fn time(milliseconds: i64) -> Option<String> {
    let time = Timestamp::from_millisecond(milliseconds).ok().filter(|_| milliseconds > 0)?;
    Some(time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
}

fn age(milliseconds: i64) -> String {
    let seconds = Timestamp::now().as_millisecond().saturating_sub(milliseconds) / 1000;
    let units = [("day", 24 * 60 * 60), ("hour", 60 * 60), ("minute", 60)];
    match units.into_iter().map(|(unit, length)| (unit, seconds / length)).find(|(_, count)| *count > 0) {
        Some((unit, 1)) => format!(" (1 {unit} ago)"),
        Some((unit, count)) => format!(" ({count} {unit}s ago)"),
        None if seconds > -60 => " (just now)".into(),
        None => String::new(),
    }
}

/// The different values that the hosts have for something that each sets itself.
fn own_values(entry: &Entry, field: fn(&Operation) -> &str) -> String {
    let values = entry.hosts.iter().filter_map(|(_, record)| record.operation.as_ref()).map(field);
    let values: indexmap::IndexSet<&str> = values.filter(|value| !value.is_empty()).collect();
    Vec::from_iter(values).join(", ")
}

/// What it was, when, and who did it.
pub(crate) fn heading(entry: &Entry, masker: Masker) -> Vec<Paragraph> {
    let operation = &entry.operation;
    let playbooks = operation.playbooks.join(", ");
    let mut what = match operation.kind() {
        _ if entry.hosts.iter().all(|(_, record)| !record.damage.is_empty()) => "damaged".to_owned(),
        Kind::Undo => format!("undo of {}", short_id(&operation.undoes)),
        Kind::Repair => format!("repair {playbooks}"),
        Kind::Run if playbooks.is_empty() => "exec".to_owned(),
        Kind::Run => format!("run {playbooks}"),
    };
    if !operation.commit.is_empty() {
        let commit = Commit { id: operation.commit.clone(), is_dirty: operation.is_dirty, ancestors: Vec::new() };
        what += &format!(" from commit {}", commit_words(&commit));
    }
    let mut when = time(entry.time).map_or_else(|| "at an unknown time".into(), |time| time + &age(entry.time));
    for (lead, value) in [
        (" by ", operation.operator.clone()),
        (" as ", own_values(entry, |own| &own.login)),
        (" with the credential ", own_values(entry, |own| short_id(&own.credential))),
    ] {
        if !value.is_empty() {
            when += &format!("{lead}{}", shown(&value, masker));
        }
    }
    let id = one_line(short_id(&operation.id));
    let mut lines = vec![line(Tone::Changed, &format!("{id} "), &what, masker), (Tone::Faint, format!("  {when}"))];
    let job = [&operation.gitlab_user, &operation.job_url].map(String::as_str).join(" ");
    if !job.trim().is_empty() {
        lines.push(line(Tone::Faint, "  in GitLab: ", job.trim(), masker));
    }
    lines.into_iter().map(|(tone, text)| Paragraph::masked(tone, text)).collect()
}

pub(crate) fn lines(entry: &Entry, context: usize, masker: Masker) -> Vec<Paragraph> {
    let mut shown = heading(entry, masker);
    let bodies = entry.hosts.iter().map(|(host, record)| (*host, (marks(record), body(record, context, masker))));
    for ((marks, body), hosts) in grouped(bodies) {
        let tone = if marks.is_empty() { Tone::Ok } else { Tone::Warning };
        shown.push(Paragraph::masked(tone, format!("  on {}{marks}", named(&hosts))));
        shown.extend(body.into_iter().map(|(tone, text)| Paragraph::masked(tone, text)));
    }
    shown.push(Paragraph::masked(Tone::Plain, ""));
    shown
}

fn marks(record: &Record) -> String {
    let undone = format!("undone by {}", one_line(short_id(&record.undone_by)));
    let marks = [
        (!record.damage.is_empty(), "damaged"),
        (record.failed, "failed"),
        (record.is_unfinished, "unfinished"),
        (!record.undone_by.is_empty(), &undone),
    ];
    let marks = Vec::from_iter(marks.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word));
    if marks.is_empty() { String::new() } else { format!(" ({})", marks.join(", ")) }
}

fn body(record: &Record, context: usize, masker: Masker) -> Vec<Line> {
    let (mut lines, mut last_title) = (Vec::new(), None);
    let is_undo = record.operation.as_ref().is_some_and(|operation| operation.kind() == Kind::Undo);
    let (margin, pin) = if is_undo { ("    ", "    update baseline ") } else { ("      ", "    Pinned the baseline ") };
    if !record.damage.is_empty() {
        lines.push(line(Tone::Failed, "    ", &record.damage, masker));
    }
    for step in &record.steps {
        let diffs = diff_lines(&step.diffs, margin, context, masker);
        // The items of a loop are steps of their own, and an undo has no tasks.
        let title = Some(step_title(step, masker));
        if title != last_title && !is_undo {
            lines.extend(title.clone());
            last_title = title;
        }
        for effect in &step.effects {
            let (tone, words) = line(Tone::Plain, margin, &Effect::from(effect).words(), masker);
            lines.push(match effect.reversal() {
                Reversal::Impossible => (Tone::Warning, words + " (cannot be undone)"),
                _ => (tone, words),
            });
        }
        if step.unlisted > 0 {
            lines.push((Tone::Faint, format!("{margin}and {} more", step.unlisted)));
        }
        lines.extend(diffs);
    }
    lines.extend(record.pinned.iter().map(|name| line(Tone::Plain, pin, name, masker)));
    lines
}

fn step_title(step: &Step, masker: Masker) -> Line {
    let doing = step.doing.clone().unwrap_or_default();
    let user = format!("as {}", shown(&step.user, masker));
    let notes = [
        (doing.is_handler, "handler"),
        (!["", "root"].contains(&step.user.as_str()), &user),
        (doing.no_log, "no_log"),
        (step.failed, "failed"),
    ];
    let notes = Vec::from_iter(notes.into_iter().filter(|(holds, _)| *holds).map(|(_, word)| word));
    let (tone, title) = line(if step.failed { Tone::Failed } else { Tone::Skipped }, "    ", &doing.title, masker);
    (tone, if notes.is_empty() { title } else { format!("{title} ({})", notes.join(", ")) })
}

/// It comes back masked.
pub(crate) fn json(entry: &Entry, context: usize, masker: Masker) -> Value {
    let text = |text: &str| (!text.is_empty()).then(|| hostwright_screen::disarm(&masker.text(text)));
    let id = |id: &str| (!id.is_empty()).then(|| one_line(id));
    let step = |step: &Step| {
        let diff = Vec::from_iter(diff_lines(&step.diffs, "", context, masker).into_iter().map(|(_, line)| line));
        let mut effects = Vec::from_iter(step.effects.iter().map(Effect::from));
        effects.iter_mut().for_each(|effect| effect.edit_texts(|own| *own = text(own).unwrap_or_default()));
        let doing = step.doing.clone().unwrap_or_default();
        json!({
            "task": text(&doing.title), "handler": doing.is_handler, "no_log": doing.no_log, "user": text(&step.user),
            "failed": step.failed, "effects": effects, "more_effects": step.unlisted,
            "diff": (!diff.is_empty()).then(|| hostwright_screen::disarm(&diff.join("\n"))),
        })
    };
    let host = |(host, record): &(&Name, &Record)| {
        let own = record.operation.as_ref();
        let described = json!({
            "time": time(record.time),
            "login": own.and_then(|own| text(&own.login)),
            "credential": own.and_then(|own| text(&own.credential)),
            "failed": record.failed, "unfinished": record.is_unfinished, "undone_by": id(&record.undone_by),
            "damage": text(&record.damage),
            "pinned": Vec::from_iter(record.pinned.iter().map(|name| text(name))),
            "steps": Vec::from_iter(record.steps.iter().map(step)),
        });
        (host.to_string(), described)
    };
    let operation = &entry.operation;
    json!({
        "id": id(&operation.id),
        "kind": operation.kind().as_str_name().trim_start_matches("KIND_").to_lowercase(),
        "started": time(entry.time),
        "operator": text(&operation.operator),
        "gitlab_user": text(&operation.gitlab_user),
        "gitlab_job": text(&operation.gitlab_job),
        "job_url": text(&operation.job_url),
        "playbooks": Vec::from_iter(operation.playbooks.iter().map(|name| text(name))),
        "commit": id(&operation.commit),
        "dirty": operation.is_dirty,
        "undoes": id(&operation.undoes),
        "hosts": serde_json::Map::from_iter(entry.hosts.iter().map(host)),
    })
}
