//! A page for people, in one file. The record travels as JSON, and `report.js` only ever sets it as text.

use std::collections::HashMap;

use base64::Engine;
use indexmap::IndexSet;
use ring::digest;
use serde_json::{Value, json};

use super::{gap, verdict};
use crate::report::record::{Entry, Outcome, Record, Status};
use crate::report::summary::{Section, Summary, line_of};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("report.css");
const SCRIPT: &str = include_str!("report.js");

pub(super) fn render(record: &Record) -> String {
    // With no `<`, nothing in it can end its element.
    let data = data_of(record).to_string().replace('<', "\\u003c");
    let policy = format!("default-src 'none'; style-src '{}'; script-src '{}'", hash(STYLE), hash(SCRIPT));
    // The record comes last, so that no text of it is taken for a placeholder.
    PAGE.replace("{policy}", &policy).replace("{style}", STYLE).replace("{script}", SCRIPT).replace("{data}", &data)
}

fn hash(text: &str) -> String {
    let digest = digest::digest(&digest::SHA256, text.as_bytes());
    format!("sha256-{}", base64::engine::general_purpose::STANDARD.encode(digest))
}

/// Hosts, tasks and outcomes are each listed once, so that a thousand hosts with one result cost little.
fn data_of(record: &Record) -> Value {
    let mut hosts: IndexSet<&str> = record.hosts.iter().map(|host| host.name.as_str()).collect();
    let (mut tasks, mut outcomes, mut results) = (IndexSet::new(), IndexSet::new(), Vec::new());
    let mut times_run: HashMap<_, usize> = HashMap::new();
    for entry in &record.entries {
        let task = (&entry.play, &entry.task, &entry.module, &entry.file, entry.line);
        let earlier = times_run.entry((&entry.host, task)).or_default();
        *earlier += 1;
        results.push([
            hosts.insert_full(&entry.host).0,
            tasks.insert_full((task, *earlier)).0,
            outcomes.insert_full(outcome_of(entry)).0,
            entry.span.start.as_millis() as usize,
            (entry.span.end - entry.span.start).as_millis() as usize,
        ]);
    }
    let tasks = tasks.into_iter().map(|((play, name, module, file, line), _)| {
        json!({"play": play, "name": name, "module": module, "place": format!("{file}:{line}")})
    });

    let summary = Summary::of(record, false);
    let mut sections = Vec::new();
    for (section, groups) in summary.sections.iter().filter(|(section, _)| **section != Section::Failures) {
        let blocks = groups.iter().flat_map(|(names, blocks)| blocks.iter().map(move |block| (names, block)));
        let blocks = blocks.map(|(names, block)| {
            let places = Vec::from_iter(names.iter().map(|name| hosts.insert_full(name).0));
            json!({"hosts": places, "title": block.title, "lines": block.lines, "diff": block.diff})
        });
        sections.push(
            json!({"title": section.title(), "isGrave": *section == Section::Grave, "blocks": Vec::from_iter(blocks)}),
        );
    }
    let undone = record
        .undone
        .iter()
        .map(|undone| format!("{}: {}\n{}", undone.status.word(), undone.host, undone.lines.join("\n")));
    json!({
        "title": format!("{} of {}", record.mode.title(), record.playbooks.join(", ")),
        "started": record.started.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(),
        "seconds": record.seconds,
        "exitCode": record.exit_code,
        "verdict": verdict(record),
        "gap": gap(record),
        "totals": summary.totals(),
        "errors": record.errors,
        "undone": Vec::from_iter(undone),
        "hosts": Vec::from_iter(hosts),
        "tasks": Vec::from_iter(tasks),
        "outcomes": Vec::from_iter(outcomes),
        "results": results,
        "sections": sections,
    })
}

fn outcome_of(entry: &Entry) -> Value {
    let is_unknown = entry.outcomes().flat_map(|outcome| &outcome.effects).any(|effect| effect.kind() == "unknown");
    let status = match entry.outcome.status {
        Status::Ok | Status::Skipped | Status::Changed if is_unknown => "unknown",
        status => status.word(),
    };
    let parts = entry
        .outcomes()
        .filter(|outcome| outcome.item.is_some() || entry.items.is_empty() || !outcome.message.is_empty());
    json!({"status": status, "delegate": entry.delegate, "parts": Vec::from_iter(parts.map(part_of))})
}

fn part_of(outcome: &Outcome) -> Value {
    json!({
        "item": outcome.item,
        "status": outcome.status.word(),
        "message": outcome.message,
        "source": outcome.source,
        "effects": Vec::from_iter(outcome.effects.iter().map(|effect| line_of(effect, outcome))),
        "diff": outcome.diff,
        "warnings": outcome.warnings,
    })
}
