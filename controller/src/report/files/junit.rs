//! JUnit XML: a test case for each task on each host.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, SerializeError, TestCase, TestCaseStatus, TestSuite};

use super::verdict;
use crate::report::record::{Entry, Record, Status};

/// GitLab refuses a file of 30 MB. This also keeps it far below 500,000 cases.
const ROOM_FOR_CASES: usize = 14_000_000;
const ROOM_FOR_BODIES: usize = 14_000_000;
const ROOM_FOR_UNDOS: usize = 1_000_000;
/// At most, for one case's tags, numbers and own words.
const MARKUP: usize = 300;
/// Stands for the host in the cases that are about the whole run.
const RUN: &str = "hostwright";

pub(super) fn render(record: &Record) -> Result<String, SerializeError> {
    let mut suite = TestSuite::new(record.playbooks.join(" "));
    let chosen = choose(&record.entries);
    let mut names = Names::default();
    let mut add = |host: &str, name: String, status| {
        let mut case = TestCase::new(names.unique(host, name), status);
        case.set_classname(host);
        case
    };
    if let Some(reason) = failure_outside_tasks(record) {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_description(reason);
        suite.add_test_case(add(RUN, "The run".to_owned(), status));
    }
    for (index, body) in &chosen {
        let entry = &record.entries[*index];
        let (mut status, is_output) = match entry.outcome.status {
            Status::Failed => (TestCaseStatus::non_success(NonSuccessKind::Failure), false),
            Status::Unreachable | Status::Interrupted => (TestCaseStatus::non_success(NonSuccessKind::Error), false),
            Status::Skipped => (TestCaseStatus::skipped(), false),
            Status::Ok | Status::Changed | Status::Ignored | Status::Rescued => (TestCaseStatus::success(), true),
        };
        status.set_description(body);
        let mut case = add(&entry.host, format!("{}: {}", entry.play, entry.task), status);
        case.set_time(Duration::from_secs_f64(entry.seconds)).extra.insert("file".into(), (&entry.file).into());
        case.system_out = (is_output && !body.is_empty()).then(|| body.into());
        suite.add_test_case(case);
    }
    let mut room = ROOM_FOR_UNDOS;
    for undone in &record.undone {
        let body = super::shorten(undone.lines.join("\n"));
        let rest = room.checked_sub(escaped_size(&body));
        room = rest.unwrap_or(room);
        let body = format!("{}\n{}", undone.status.word(), if rest.is_some() { &body } else { "" });
        let is_complete = undone.status.is_complete();
        let mut status =
            if is_complete { TestCaseStatus::success() } else { TestCaseStatus::non_success(NonSuccessKind::Error) };
        status.set_description(&body);
        let mut case = add(&undone.host, "The undo".to_owned(), status);
        case.system_out = is_complete.then(|| body.into());
        suite.add_test_case(case);
    }
    if chosen.len() < record.entries.len() {
        let name = format!("{} results are left out for size", record.entries.len() - chosen.len());
        suite.add_test_case(add(RUN, name, TestCaseStatus::skipped()));
    }
    let mut report = Report::new(RUN);
    report.set_time(Duration::from_secs_f64(record.seconds)).add_test_suite(suite);
    report.to_string()
}

/// A run that went wrong must never look like one in which every test passed.
fn failure_outside_tasks(record: &Record) -> Option<String> {
    let is_explained = record.entries.iter().any(|entry| entry.outcome.status.is_failure());
    match verdict(record) {
        _ if !record.errors.is_empty() => Some(super::shorten(record.errors.join("\n\n"))),
        word @ ("failed" | "interrupted") if !is_explained => Some(format!("{word}: exit code {}", record.exit_code)),
        _ => None,
    }
}

/// The entries that fit, with their bodies. Failures get room first, then changes.
fn choose(entries: &[Entry]) -> BTreeMap<usize, String> {
    let mut ranked: Vec<(usize, &Entry)> = entries.iter().enumerate().collect();
    ranked.sort_by_key(|(_, Entry { outcome, .. })| (!outcome.status.is_failure(), outcome.status != Status::Changed));
    let (mut for_cases, mut for_bodies) = (ROOM_FOR_CASES, ROOM_FOR_BODIES);
    let mut chosen = BTreeMap::new();
    for (index, entry) in ranked {
        let names = [&entry.host, &entry.play, &entry.task, &entry.file].map(|name| escaped_size(name));
        let Some(rest) = for_cases.checked_sub(MARKUP + names.iter().sum::<usize>()) else { break };
        for_cases = rest;
        let body = body(entry);
        let rest = for_bodies.checked_sub(escaped_size(&body));
        for_bodies = rest.unwrap_or(for_bodies);
        let short = || format!("{}; the details are left out for size", entry.outcome.status.word());
        chosen.insert(index, if rest.is_some() { body } else { short() });
    }
    chosen
}

fn body(entry: &Entry) -> String {
    let mut lines = Vec::new();
    for outcome in entry.outcomes() {
        if !matches!(outcome.status, Status::Ok | Status::Skipped) {
            let item = outcome.item.as_ref().map(|item| format!(" (item={item})")).unwrap_or_default();
            lines.push(format!("{}{item}", outcome.status.word()));
        }
        lines.extend([&outcome.message, &outcome.diff].into_iter().filter(|text| !text.is_empty()).cloned());
        lines.extend(outcome.warnings.iter().map(|warning| format!("warning: {warning}")));
    }
    // quick-junit would drop a tab.
    lines.join("\n").replace('\t', "    ")
}

fn escaped_size(text: &str) -> usize {
    text.len() + 5 * text.bytes().filter(|byte| b"<>&'\"".contains(byte)).count()
}

/// GitLab tells cases apart by `CLASS_NAME`, and drops a repeated one in silence.
#[derive(Default)]
struct Names {
    taken: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl Names {
    fn unique(&mut self, class: &str, name: String) -> String {
        let count = self.repeats.entry(format!("{class}_{name}")).or_default();
        loop {
            *count += 1;
            let candidate = if *count == 1 { name.clone() } else { format!("{name} ({count})") };
            if self.taken.insert(format!("{class}_{candidate}")) {
                return candidate;
            }
        }
    }
}
