//! What an undo tells its controller: what goes back, what stays, and why it refuses.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use hostwright_host::effect::Effect;
use hostwright_host::files::state;
use hostwright_host::names;
use hostwright_modules::live;
use hostwright_proto::claim::Kind;
use hostwright_proto::{Claim, HistoryAnswer};

use super::Undo;
use super::survey::{Goal, Survey};
use crate::heal::{self, claims};
use crate::history::list::Undone;
use crate::history::readings::{self, Key};
use crate::history::recorded::{Recorded, Step};
use crate::history::shown::Censor;
use crate::history::store::Store;

const EFFECTS_LISTED: usize = 10_000;
const LINES_LISTED: usize = 200;

/// Cuts it to size, and masks it.
pub(super) fn prepare(answer: &mut HistoryAnswer, store: &Store) {
    let censor = Censor::new(store, false);
    let HistoryAnswer { staying, refusals, failures, warnings, effects, .. } = answer;
    for lines in [staying, refusals, failures, warnings] {
        lines.dedup();
        let more = lines.split_off(lines.len().min(LINES_LISTED)).len();
        lines.extend((more > 0).then(|| format!("and {more} more")));
        lines.iter_mut().for_each(|line| *line = censor.text(line));
    }
    let more = effects.split_off(effects.len().min(EFFECTS_LISTED)).len();
    effects.extend((more > 0).then(|| Effect::opaque().because(format!("{more} more changes")).into_parts().0));
    *effects = effects.drain(..).map(|effect| censor.effect(effect, false)).collect();
}

impl Undo<'_> {
    /// What will go back, the last change first, and what will not.
    pub(super) fn foretell(&self, survey: &Survey, with_diffs: bool) -> HistoryAnswer {
        let mut goals = Vec::from_iter(survey.goals.iter().filter(|(key, goal)| {
            !readings::is_same(&goal.now, &goal.original)
                && !key.path().is_some_and(|path| survey.filled.contains_key(path))
        }));
        goals.sort_by_key(|(key, _)| {
            std::cmp::Reverse(self.target.subjects.get(*key).and_then(|trace| trace.notes.first()))
        });
        let mut answer = HistoryAnswer {
            effects: goals.iter().filter_map(|(_, goal)| readings::effect(&goal.now, &goal.original)).collect(),
            staying: self.target.steps.iter().filter_map(|step| self.describe_irreversible(step)).collect(),
            refusals: survey.refusals.iter().map(|(_, why)| why.clone()).collect(),
            warnings: survey.warnings.clone(),
            ..HistoryAnswer::default()
        };
        answer.staying.extend(survey.staying.iter().cloned());
        answer.effects.extend(self.target.baselines.iter().map(heal::undone::effect));
        if with_diffs {
            let censor = Censor::new(self.store, true);
            answer.diffs = goals
                .iter()
                .filter_map(|(_, goal)| censor.diff(&goal.now, &goal.original))
                .take(LINES_LISTED)
                .collect();
        }
        answer
    }

    /// What was not kept is named by the survey.
    fn describe_irreversible(&self, step: &Step) -> Option<String> {
        if step.doing.is_delegated && self.operation.spares_delegated && !step.effects.is_empty() {
            return Some(format!("what the task '{}' did as a delegate", step.doing.title));
        }
        let is_unkept = |claim: &Claim| {
            let mut unkept = step.notes.iter().filter(|note| !note.before.unkept.is_empty());
            unkept.any(|note| readings::word(&note.before) == claims::word(claim))
        };
        let effects =
            Vec::from_iter(step.irreversible().filter(|effect| !effect.claim.as_ref().is_some_and(is_unkept)));
        let (title, named) = (&step.doing.title, claims::words(effects.iter().flat_map(|effect| &effect.claim)));
        match (effects.is_empty(), named.is_empty() || step.doing.no_log) {
            (true, _) => None,
            (_, true) if step.doing.is_handler => Some(format!(
                "what the handler '{title}' did cannot be reversed. It is not run again, so restart by hand what it did"
            )),
            (_, true) => Some(format!("what the task '{title}' did cannot be reversed")),
            (_, false) => Some(format!("what the task '{title}' did to {named} cannot be reversed")),
        }
    }

    /// Each names the last of the `later` operations that has changed its subject, if one has.
    pub(super) fn describe_edits(&self, survey: &Survey, later: &[Recorded], undone: &Undone) -> Vec<String> {
        let mut lines = Vec::new();
        for (key, what) in &survey.edited {
            let by =
                later.iter().find(|other| other.subjects.contains_key(key) && undone.by(&other.operation.id).is_none());
            lines.push(match by.filter(|other| other.operation.id != self.operation.id) {
                Some(other) => format!("{what} since, by {:.8} or after it: undo that first", other.operation.id),
                None => format!("{what} since"),
            });
        }
        lines
    }
}

/// Only the innermost folder is named. Afterwards, only those that are really still there.
pub(super) fn describe_filled(survey: &Survey, is_preview: bool) -> Vec<String> {
    let may_be_emptied = is_preview && survey.moves_a_package();
    let staying = survey.filled.iter().filter(|(folder, held)| held.parent() == Some(folder) && folder.exists());
    let describe = |(folder, held): (&PathBuf, &PathBuf)| {
        let unless =
            if may_be_emptied && !folder.starts_with("/home") { ", unless that goes with a package" } else { "" };
        let orphan = folder.metadata().ok().map(|found| found.uid()).filter(|uid| names::user_name(*uid).is_none());
        let orphan =
            orphan.map(|uid| format!(". The next account with the number {uid} will own it")).unwrap_or_default();
        format!("{}, which holds {}{unless}{orphan}", folder.display(), held.display())
    };
    staying.map(describe).collect()
}

/// What the undo's own last look has found different from how it was, such as a group that a user cannot give.
pub(super) fn describe_shortfalls(survey: &Survey, own: &Recorded) -> Vec<String> {
    let moves_a_package = survey.moves_a_package();
    let describe = |(key, goal): (&Key, &Goal)| {
        let (left, wanted) = (own.subjects.get(key)?.left.as_ref()?, &goal.original);
        let is_back = match (key.path(), &left.subject) {
            (Some(path), _) if survey.filled.contains_key(path) => true,
            (Some(_), _) if left.path.is_none() && moves_a_package => true,
            (Some(_), _) => state::is_unedited(left.path.as_ref(), wanted.path.as_ref()),
            // A start that fails is a failure, so this one has gone with its package.
            (None, _) if moves_a_package && matches!(readings::claim(left), Some(Kind::UnitState(_))) => true,
            (None, Some(subject)) if !left.properties.is_empty() => {
                !live::is_edited(subject, &wanted.properties, &left.properties)
            }
            (None, _) => true,
        };
        (!is_back).then(|| format!("{} is not quite as it was", readings::word(wanted)))
    };
    survey.goals.iter().filter_map(describe).collect()
}
