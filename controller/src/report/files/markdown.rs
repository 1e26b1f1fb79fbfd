//! A summary for people, fit for a merge request's comment.
//!
//! Whatever is not our own words stands in code, where GitLab makes no link, mention or markup of it. None of it
//! starts a line, where GitLab would look for a quick action such as `/merge`.

use hostwright_engine::Counters;
use indexmap::IndexMap;

use super::{PlanCounts, gap, verdict};
use crate::report::record::{Host, Mode, Outcome, Record, Status};
use crate::report::summary::{Section, Summary};

/// A comment may have a million characters.
const ROOM: usize = 950_000;
const MOST_HOSTS_NAMED: usize = 20;
const TABLE_HEAD: &str = "| Host | ok | changed | unreachable | failed | skipped | rescued | ignored |
|---|--:|--:|--:|--:|--:|--:|--:|\n";

pub(super) fn render(record: &Record) -> String {
    let playbooks = record.playbooks.iter().map(|playbook| code(playbook)).collect::<Vec<_>>().join(", ");
    let kind = record.mode.title();
    let unknown = if record.mode == Mode::Real { Vec::new() } else { unknown(record) };
    let mut page = format!("## {kind} of {playbooks}\n\n{}\n", summary(record, unknown.is_empty()));

    let errors = record.errors.iter().map(|error| format!("- error\n{}", block("text", error)));
    let failures = errors.chain(outcomes(record, |outcome| outcome.status.is_failure())).collect();
    let changes = outcomes(record, |outcome| outcome.change.is_some());
    let notes = outcomes(record, |outcome| outcome.change.is_none() && !outcome.status.is_failure());
    let hosts = record.hosts.iter().map(row).collect();
    let parts = [
        ("Failures", "", failures),
        ("Undo", "", undone(record)),
        ("Changes", "", changes),
        ("Unknown until the run", "", unknown),
        ("Warnings", "", notes),
        ("Hosts", TABLE_HEAD, hosts),
    ];
    for (title, head, pieces) in parts.into_iter().filter(|(_, _, pieces)| !pieces.is_empty()) {
        page += &format!("\n### {title}\n\n{head}");
        let mut left_out = 0;
        for piece in pieces {
            if page.len() + piece.len() <= ROOM { page += &piece } else { left_out += 1 }
        }
        if left_out > 0 {
            page.push_str(&format!("\n{left_out} more are left out for size.\n"));
        }
    }
    page
}

fn summary(record: &Record, is_all_known: bool) -> String {
    let PlanCounts { create, update, delete } = PlanCounts::of(record);
    let counts = match record.mode {
        Mode::Preview | Mode::Rehearsal => format!("{create} to create, {update} to update, {delete} to delete."),
        Mode::Real => format!("{create} created, {update} updated, {delete} deleted."),
    };
    match (verdict(record), gap(record)) {
        ("ok" | "changed", Some(gap)) => format!("**Incomplete**: {gap}. {counts}"),
        ("ok", None) if is_all_known => "No changes.".to_owned(),
        ("ok", None) => "No known changes.".to_owned(),
        ("changed", None) => counts,
        ("interrupted", _) => format!("**Interrupted.** {counts}"),
        _ => format!("**Failed** with exit code {}. {counts}", record.exit_code),
    }
}

/// A list item for each outcome that has something to say, once for all the hosts where it is the same.
fn outcomes(record: &Record, is_wanted: impl Fn(&Outcome) -> bool) -> Vec<String> {
    let mut groups: IndexMap<_, Vec<&str>> = IndexMap::new();
    for entry in &record.entries {
        for outcome in entry.outcomes().filter(|outcome| is_wanted(outcome)) {
            let Outcome { item, status, change, message, diff, warnings, .. } = outcome;
            if change.is_some() || !message.is_empty() || !warnings.is_empty() {
                let word = change.filter(|_| *status == Status::Changed).map_or(status.word(), |change| change.word());
                let key = (word, &entry.task, (&entry.file, entry.line), item, message, diff, warnings);
                groups.entry(key).or_default().push(&entry.host);
            }
        }
    }
    let mut items = Vec::new();
    for ((word, task, _, item, message, diff, warnings), hosts) in groups {
        let item = item.as_deref().map(|item| format!(" for {}", code(item))).unwrap_or_default();
        let blocks = [block("text", message), block("diff", diff), block("text", &warnings.join("\n"))].concat();
        items.push(format!("- **{word}** {}{item} on {}\n{blocks}", code(task), named(&hosts)));
    }
    items
}

/// The commands of a preview, and the tasks that it cannot foresee.
fn unknown(record: &Record) -> Vec<String> {
    let summary = Summary::of(record, false);
    let groups = [Section::Commands, Section::Unknown].into_iter().filter_map(|section| summary.sections.get(&section));
    let mut items = Vec::new();
    for (hosts, blocks) in groups.flatten() {
        for one in blocks {
            items.push(format!("- {} on {}\n{}", code(&one.title), named(hosts), block("text", &one.lines.join("\n"))));
        }
    }
    items
}

fn undone(record: &Record) -> Vec<String> {
    let mut groups: IndexMap<_, Vec<&str>> = IndexMap::new();
    for outcome in &record.undone {
        groups.entry((outcome.status, &outcome.lines)).or_default().push(&outcome.host);
    }
    let items = groups.into_iter().map(|((status, lines), hosts)| {
        format!("- **{}** {}\n{}", status.word(), named(&hosts), block("text", &lines.join("\n")))
    });
    items.collect()
}

fn named(hosts: &[&str]) -> String {
    let mut named: Vec<String> = hosts.iter().take(MOST_HOSTS_NAMED).map(|host| code(host)).collect();
    if hosts.len() > MOST_HOSTS_NAMED {
        named.push(format!("and {} more", hosts.len() - MOST_HOSTS_NAMED));
    }
    named.join(", ")
}

fn row(Host { name, counters }: &Host) -> String {
    let Counters { ok, changed, unreachable, failed, skipped, rescued, ignored } = counters;
    let name = code(&name.replace('|', "¦"));
    format!("| {name} | {ok} | {changed} | {unreachable} | {failed} | {skipped} | {rescued} | {ignored} |\n")
}

/// Parsers differ on how long a delimiter may be, so the text gives way and the delimiter stays short.
fn code(name: &str) -> String {
    format!("` {} `", name.replace('`', "'"))
}

/// A fenced block inside a list item. A fence that is indented by four more ends nothing.
fn block(language: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let margin = |line: &str| if line.trim_start().starts_with("```") { "      " } else { "  " };
    let lines: String = text.lines().map(|line| format!("{}{line}\n", margin(line))).collect();
    format!("\n  ```{language}\n{lines}  ```\n\n")
}
