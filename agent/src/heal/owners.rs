//! One owner for each claim: whether a task and another baseline's entry can both have their way.

use hostwright_modules as modules;
use hostwright_proto::Entry;

use super::claims::{self, any, is_key_in_file, overlap};
use super::plan::Step;

/// The entry as one for each of its claims, where its module can split it.
pub(super) fn parts(entry: &Entry) -> Vec<Entry> {
    let tasks = entry.task.iter().flat_map(modules::parts);
    let part = |task| Entry { claims: modules::claims(&task, &entry.environment), task: Some(task), ..entry.clone() };
    let parts: Vec<Entry> = tasks.map(part).collect();
    if parts.len() > 1 { parts } else { vec![entry.clone()] }
}

/// Whether two entries want different things of one claim. Those that both hold as the host is do not.
pub(super) fn differ(ours: &Entry, theirs: &Entry, is_right: &dyn Fn(&Step) -> bool) -> bool {
    disagree(ours, theirs, &|ours, theirs| {
        let holds = |entry| is_right(&Step::alone(0, entry));
        any(is_key_in_file, &ours.claims, &theirs.claims) || !holds(ours) || !holds(theirs)
    })
}

/// Whether some parts of the two share a claim, do not plainly want the same, and `clash`.
pub(super) fn disagree(ours: &Entry, theirs: &Entry, clash: &dyn Fn(&Entry, &Entry) -> bool) -> bool {
    let differs = |ours: &Entry, theirs: &Entry| {
        let mut pinned = theirs.task.iter().chain(&theirs.download);
        any(overlap, &ours.claims, &theirs.claims)
            && !ours.task.as_ref().is_some_and(|task| pinned.any(|pinned| modules::agree(task, pinned)))
            && clash(ours, theirs)
    };
    any(overlap, &ours.claims, &theirs.claims) && {
        let their_parts = parts(theirs);
        parts(ours).iter().any(|ours| their_parts.iter().any(|theirs| differs(ours, theirs)))
    }
}

pub(super) fn refusal(ours: &Entry, owner: &str, theirs: &Entry) -> String {
    let shared = theirs.claims.iter().filter(|claim| ours.claims.iter().any(|own| overlap(own, claim)));
    format!(
        "{} belongs to the baseline '{owner}', whose task '{}' wants it otherwise: \
         make the two agree, or pass --take-over {owner}",
        claims::words(shared),
        theirs.title
    )
}
