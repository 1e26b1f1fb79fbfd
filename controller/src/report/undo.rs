//! What an undo takes back, or would, once for all the hosts that gave the same answer.

use std::collections::HashMap;

use hostwright_engine::Stop;
use hostwright_engine::history::Undone;
use hostwright_inventory::Name;
use hostwright_proto::HistoryAnswer;
use hostwright_screen::{Masker, Paragraph, Tone};
use serde::Serialize;

use super::effect::Effect;
use super::history::{Line, diff_lines, grouped, line};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Undone,
    /// The run had changed nothing there.
    Unchanged,
    Refused,
    Failed,
    Unreachable,
}

/// One host's undo, as the reports have it.
#[derive(Serialize)]
pub(super) struct Outcome {
    pub(super) host: String,
    pub(super) status: Status,
    pub(super) lines: Vec<String>,
}

impl Status {
    fn of(answer: &Result<HistoryAnswer, Stop>) -> Self {
        match answer {
            Err(Stop::Unreachable(_)) => Self::Unreachable,
            Err(Stop::Failed(_)) => Self::Failed,
            Ok(answer) if !answer.refusals.is_empty() => Self::Refused,
            Ok(answer) if !answer.failures.is_empty() => Self::Failed,
            Ok(_) => Self::Undone,
        }
    }

    /// In a run, where a host is asked whether or not it has changed.
    fn after_failure(answer: &Result<HistoryAnswer, Stop>) -> Self {
        let is_empty = answer.as_ref().is_ok_and(|answer| *answer == HistoryAnswer::default());
        if is_empty { Self::Unchanged } else { Self::of(answer) }
    }

    pub(super) fn is_complete(self) -> bool {
        matches!(self, Self::Undone | Self::Unchanged)
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Undone => "undone",
            Self::Unchanged => "nothing to undo",
            Self::Refused => "undo refused",
            Self::Failed => "undo failed",
            Self::Unreachable => "unreachable, not undone",
        }
    }

    fn title(self) -> Line {
        let tone = match self {
            Self::Undone => Tone::Changed,
            Self::Unchanged => Tone::Ok,
            Self::Refused | Self::Failed | Self::Unreachable => Tone::Failed,
        };
        (tone, self.word().into())
    }
}

impl Outcome {
    pub(super) fn of((host, answer): &Undone) -> Self {
        let lines = facts(answer).into_iter().map(|(_, label, text)| format!("{label}{text}")).collect();
        Self { host: host.to_string(), status: Status::after_failure(answer), lines }
    }
}

/// Each with its tone, our own label, and the host's text.
type Facts = Vec<(Tone, &'static str, String)>;

fn facts(answer: &Result<HistoryAnswer, Stop>) -> Facts {
    let answer = match answer {
        Ok(answer) => answer,
        Err(stop) => return vec![(Tone::Failed, "", stop.cause())],
    };
    let each = |tone, label, texts: &[String]| Facts::from_iter(texts.iter().map(|text| (tone, label, text.clone())));
    if !answer.refusals.is_empty() {
        return each(Tone::Failed, "", &answer.refusals);
    }
    let effects = Vec::from_iter(answer.effects.iter().map(|effect| Effect::from(effect).words()));
    [
        each(Tone::Plain, "", &effects),
        each(Tone::Warning, "stays: ", &answer.staying),
        each(Tone::Warning, "note: ", &answer.warnings),
        each(Tone::Failed, "failed: ", &answer.failures),
    ]
    .concat()
}

fn lines(facts: Facts, masker: Masker) -> Vec<Line> {
    facts.into_iter().map(|(tone, label, text)| line(tone, &format!("  {label}"), &text, masker)).collect()
}

fn with_diffs(answer: &Result<HistoryAnswer, Stop>, context: usize, masker: Masker) -> Vec<Line> {
    // The diffs come first, since rendering them finds secrets.
    let diffs = answer.iter().filter(|answer| answer.refusals.is_empty()).flat_map(|answer| &answer.diffs);
    let diffs = diff_lines(diffs, "  ", context, masker);
    [lines(facts(answer), masker), diffs].concat()
}

/// For `--undo-on-failure`.
pub(super) fn after_failure(hosts: &[Undone], context: usize, masker: Masker) -> Vec<Paragraph> {
    let blocks = hosts
        .iter()
        .map(|(host, answer)| (host, Status::after_failure(answer).title(), with_diffs(answer, context, masker)));
    show(blocks)
}

/// Before anything starts. Hosts that did not answer are left to the caller, as in [`outcome`].
pub(crate) fn preview(hosts: &[Undone], is_check: bool, context: usize, masker: Masker) -> Vec<Paragraph> {
    let blocks = hosts.iter().filter(|(_, answer)| answer.is_ok()).map(|(host, answer)| {
        let title = match Status::of(answer) {
            Status::Undone => (Tone::Changed, if is_check { "would undo" } else { "will undo" }.into()),
            other => other.title(),
        };
        (host, title, with_diffs(answer, context, masker))
    });
    show(blocks)
}

/// Only what the preview has not said.
pub(crate) fn outcome(hosts: &[Undone], foreseen: &HashMap<Name, HistoryAnswer>, masker: Masker) -> Vec<Paragraph> {
    let blocks = hosts.iter().filter(|(_, answer)| answer.is_ok()).map(|(host, answer)| {
        let said = foreseen.get(host).map(|preview| facts(&Ok(preview.clone()))).unwrap_or_default();
        let said = std::collections::HashSet::<_>::from_iter(said.iter().map(|(_, label, text)| (*label, text)));
        let mut news = facts(answer);
        news.retain(|(_, label, text)| !said.contains(&(*label, text)));
        (host, Status::of(answer).title(), lines(news, masker))
    });
    show(blocks)
}

fn show<'a>(blocks: impl Iterator<Item = (&'a Name, Line, Vec<Line>)>) -> Vec<Paragraph> {
    let mut shown = Vec::new();
    for (((tone, word), lines), hosts) in grouped(blocks.map(|(host, title, lines)| (host, (title, lines)))) {
        shown.push(Paragraph::masked(tone, format!("{word}: [{}]", super::history::named(&hosts))));
        shown.extend(lines.into_iter().map(|(tone, text)| Paragraph::masked(tone, text)));
    }
    shown
}
