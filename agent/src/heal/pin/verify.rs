//! Leaves out what does not hold right after the run, since the healer would "repair" it at once.

use std::collections::{BTreeSet, HashSet};

use hostwright_modules::{self as modules, Healing};
use hostwright_proto::{Claim, Class, Entry};

use super::merge::Merged;
use crate::heal::claims::{any, overlap, touch};
use crate::heal::plan::{self, Step};
use crate::heal::{module_call, owners};

/// Of the earlier entries it looks only at those that `changed` touches: the drift of the others is for the healer.
pub(super) fn verify(merged: Vec<Merged>, changed: &[Claim]) -> Vec<Merged> {
    let (mut entries, mut fresh): (Vec<Entry>, Vec<bool>) =
        merged.into_iter().map(|one| (one.entry, one.is_fresh)).unzip();
    let mut right: HashSet<Vec<usize>> = HashSet::new();
    loop {
        let mut wrong = BTreeSet::new();
        for step in plan::steps(&entries) {
            let places: Vec<usize> = step.members.iter().map(|(index, _)| *index).collect();
            let matters = places.iter().any(|index| fresh[*index]) || any(touch, &step.claims, changed);
            if !matters || right.contains(&places) || module_call::is_right(&step) {
                right.insert(places);
                continue;
            }
            let fails_alone = |(index, entry): &&(usize, &Entry)| !module_call::is_right(&Step::alone(*index, entry));
            let culprits: Vec<usize> = step.members.iter().filter(fails_alone).map(|(index, _)| *index).collect();
            wrong.extend(if culprits.is_empty() { places } else { culprits });
        }
        if wrong.is_empty() {
            return entries.into_iter().zip(fresh).map(|(entry, is_fresh)| Merged { entry, is_fresh }).collect();
        }
        for index in wrong.into_iter().rev() {
            let parts = owners::parts(&entries[index]);
            if parts.len() > 1 {
                fresh.splice(index..=index, vec![fresh[index]; parts.len()]);
                entries.splice(index..=index, parts);
                right.clear();
            } else {
                entries[index].reason = why(&entries[index], &entries[index + 1..]).into();
                entries[index].set_class(Class::Uncovered);
            }
        }
    }
}

fn why(entry: &Entry, later: &[Entry]) -> &'static str {
    if entry.task.as_ref().is_some_and(|task| modules::healing(task) == Healing::Command) {
        "the command would run at every check: give it `creates` or `removes`"
    } else if later.iter().any(|other| any(overlap, &entry.claims, &other.claims)) {
        "a later task changes it"
    } else {
        "it does not hold after the run"
    }
}
