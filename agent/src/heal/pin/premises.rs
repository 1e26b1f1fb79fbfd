//! What an entry rests on beyond its own task: skipped tasks, the host's facts, and sources that are gone.
//!
//! Where a rerun could come out otherwise for one of these, the entry is only watched.

use hostwright_modules::{self as modules, Source};
use hostwright_proto::claim::Kind;
use hostwright_proto::{Claim, Class, Entry};

use super::merge::{Merged, is_within};
use crate::heal::claims::{self, answers_to, touch};
use crate::heal::facts::Facts;

fn watch(entry: &mut Entry, why: String) {
    if entry.class() == Class::Repaired {
        (entry.class, entry.reason) = (Class::Watched.into(), why);
    }
}

/// The draft's tasks that were skipped for something that can change.
pub(super) fn skipped(draft: &[Entry]) -> Vec<Entry> {
    let can_change = |entry: &&Entry| !entry.depends_on.is_empty() || !entry.facts.is_empty();
    draft.iter().filter(|entry| entry.task.is_none()).filter(can_change).cloned().collect()
}

pub(super) fn apply(merged: &mut [Merged], skipped: &[Entry], is_preview: bool) {
    let facts = Facts::default();
    let resolve = |skipped: &Entry| Vec::from_iter(skipped.skipped_subjects.iter().map(|name| claims::on_tree(name)));
    let subjects = Vec::from_iter(skipped.iter().map(resolve));
    for Merged { entry, is_fresh } in &mut *merged {
        for (skipped, subjects) in skipped.iter().zip(&subjects) {
            let Entry { title, depends_on, .. } = skipped;
            let is_contested = subjects.iter().any(|subject| concerns(subject, entry));
            if !*is_fresh && !depends_on.is_empty() && is_within(entry, &skipped.key) {
                watch(entry, format!("it depends on {depends_on}"));
            } else if is_contested && !depends_on.is_empty() {
                watch(entry, format!("'{title}' may change it too, which depends on {depends_on}"));
                entry.depends_on.clone_from(depends_on);
            } else if is_contested {
                let unknown = Vec::from_iter(skipped.facts.iter().filter(|fact| !entry.facts.contains(fact)).cloned());
                entry.facts.extend(unknown);
            }
        }
        if *is_fresh
            && !is_preview
            && let Some(fact) = facts.changed(entry)
        {
            watch(entry, format!("it depends on {fact}, which is no longer as the play saw it"));
        }
    }
    for index in 0..merged.len() {
        if merged[index].entry.source.is_empty() {
            continue;
        }
        let is_source = |other: &&Merged| other.entry.claims.iter().any(|claim| feeds(claim, &merged[index].entry));
        let sources = Vec::from_iter(merged.iter().filter(is_source).map(|other| &other.entry));
        let facts = Vec::from_iter(sources.iter().flat_map(|source| source.facts.clone()));
        if let Some(cause) = sources.iter().map(|source| source.depends_on.clone()).find(|cause| !cause.is_empty()) {
            watch(&mut merged[index].entry, format!("its source depends on {cause}"));
            merged[index].entry.depends_on = cause;
        }
        merged[index].entry.facts.extend(facts);
    }
}

/// Of paths only the very one counts, since most tasks on a folder leave what is in it alone.
fn concerns(subject: &Claim, entry: &Entry) -> bool {
    let Some(Kind::File(name)) = &subject.kind else { return false };
    let is_named = |claim| claims::path_of(claim).map_or_else(|| answers_to(claim, name), |path| path == name);
    entry.claims.iter().any(is_named) || feeds(subject, entry)
}

/// Whether a claim is on the source that the entry follows.
fn feeds(claim: &Claim, entry: &Entry) -> bool {
    let source = Claim { kind: Some(Kind::File(entry.source.clone())) };
    !entry.source.is_empty() && touch(claim, &source)
}

/// For each of the draft's tasks, its source on the host, unless earlier tasks always put the same content there.
pub(super) fn unfixed_sources(draft: &[Entry]) -> Vec<Option<String>> {
    let unfixed = |index: usize| match source_of(&draft[index]) {
        Some(Source::Path(path)) if !is_fixed(&path, &draft[..index]) => Some(path),
        _ => None,
    };
    (0..draft.len()).map(unfixed).collect()
}

fn source_of(entry: &Entry) -> Option<Source> {
    modules::source(entry.task.as_ref()?, &entry.environment)
}

fn is_fixed(path: &str, earlier: &[Entry]) -> bool {
    let place = claims::on_tree(path);
    let writes_it =
        |entry: &Entry| source_of(entry).is_some() && claims::of(entry).iter().any(|own| touch(own, &place));
    let Some(index) = earlier.iter().rposition(writes_it) else { return false };
    earlier[index].depends_on.is_empty()
        && match source_of(&earlier[index]) {
            Some(Source::Path(further)) => is_fixed(&further, &earlier[..index]),
            other => other == Some(Source::Fixed),
        }
}

/// For an entry with a source that is not fixed. In a preview, the source may be yet to come.
pub(super) fn watch_unless_followed(entry: &mut Entry, source: &str, is_preview: bool) {
    let is_yet_to_come = is_preview && !hostwright_ostext::to_path(source).exists();
    if entry.source.is_empty() && !is_yet_to_come {
        watch(entry, "its source on the host is gone or temporary, and a rerun may make another".into());
    }
}
