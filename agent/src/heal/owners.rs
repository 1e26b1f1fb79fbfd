//! One owner for each claim: whether a task and another baseline's entry can both have their way.

use hostwright_modules as modules;
use hostwright_proto::Entry;

use super::claims::{self, any, is_key_in_file, overlap};
use super::plan::Step;

/// The entry as one for each of its claims, where its module can split it.
pub(super) fn parts(entry: &Entry) -> Vec<Entry> {
    let tasks = entry.task.iter().flat_map(modules::parts);
    let parts: Vec<Entry> =
        tasks.map(|task| Entry { claims: modules::claims(&task), task: Some(task), ..entry.clone() }).collect();
    if parts.len() > 1 { parts } else { vec![entry.clone()] }
}

/// Whether two entries want different things of one claim. Those that both hold as the host is do not.
pub(super) fn differ(ours: &Entry, theirs: &Entry, is_right: &dyn Fn(&Step) -> bool) -> bool {
    let differs = |ours: &Entry, theirs: &Entry| {
        let holds = |entry| is_right(&Step::alone(0, entry));
        any(overlap, &ours.claims, &theirs.claims)
            && !ours.task.as_ref().zip(theirs.task.as_ref()).is_some_and(|(a, b)| modules::agree(a, b))
            && (any(is_key_in_file, &ours.claims, &theirs.claims) || !holds(ours) || !holds(theirs))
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
