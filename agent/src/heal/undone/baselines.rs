//! Baselines as the history keeps them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;

use hostwright_host::claim::resource;
use hostwright_proto::baseline_change::Side;
use hostwright_proto::discretion::Rule;
use hostwright_proto::ledger::Current;
use hostwright_proto::{Baseline, BaselineChange, Effect, Entry, JournalEntry, Ledger};
use prost::Message;

use crate::heal::claims;
use crate::heal::store::{self, blobs, envelope};
use crate::history::keeper::{Direct, Keeper};
use crate::history::store::Store;

fn rules_of(baseline: &Baseline) -> Vec<Rule> {
    let rule = |entry: &Entry| Rule {
        subjects: entry.claims.iter().map(claims::word).collect(),
        secrets: entry.secrets.clone(),
        hides: entry.no_log,
        time: 0,
    };
    baseline.entries.iter().filter(|entry| entry.no_log || !entry.secrets.is_empty()).map(rule).collect()
}

/// What the current baselines say must not be shown.
pub(crate) fn pinned_rules() -> Vec<Rule> {
    let ledger = store::ledger().unwrap_or_default();
    store::baselines(&ledger).unwrap_or_default().iter().flat_map(|(_, baseline)| rules_of(baseline)).collect()
}

pub(super) fn find<'l>(ledger: &'l Ledger, name: &str) -> Option<&'l Current> {
    ledger.baselines.iter().find(|current| current.name == name)
}

/// Puts into an operation's journal the baselines that differ between two ledgers, before the second is written.
pub(in crate::heal) fn record(journal: &mut Direct, before: &Ledger, after: &Ledger) -> io::Result<()> {
    let names = BTreeSet::from_iter(before.baselines.iter().chain(&after.baselines).map(|current| &current.name));
    for name in names.into_iter().filter(|name| find(before, name) != find(after, name)) {
        let mut change = BaselineChange { name: name.clone(), ..BaselineChange::default() };
        change.after = find(after, name).map(|current| keep(journal, current)).transpose()?;
        if let Some(current) = find(before, name)
            && let Ok(baseline) = store::baseline(current)
        {
            let side = change.before.insert(keep(journal, current)?);
            for blob in store::with_handlers(&baseline.entries).flat_map(|entry| &entry.blobs) {
                // One that is missing has made that baseline a damaged one, as it will be again.
                if journal.share(&blobs::path_of(blob), &blob.sha256).is_ok() {
                    side.blobs.push(blob.sha256.clone());
                }
            }
            rules_of(&baseline).into_iter().try_for_each(|rule| journal.withhold(rule))?;
        }
        journal.append(JournalEntry { baseline: Some(change), ..JournalEntry::default() })?;
    }
    Ok(())
}

fn keep(journal: &mut Direct, current: &Current) -> io::Result<Side> {
    let sha256 = journal.keep(&mut File::open(store::baseline_path(current))?, u64::MAX)?;
    Ok(Side { sha256, current: current.encode_to_vec(), blobs: Vec::new() })
}

pub(super) fn load(history: &Store, side: &Side) -> io::Result<(Current, Baseline)> {
    Ok((Current::decode(&side.current[..])?, envelope::open(&fs::read(history.content_path(&side.sha256))?)?))
}

/// Why these cannot be taken back.
pub(crate) fn obstacles(history: &Store, changes: &[BaselineChange]) -> Vec<String> {
    let check = |change: &BaselineChange| {
        let mut sides = change.before.iter().chain(&change.after);
        sides.try_for_each(|side| load(history, side).map(drop))?;
        change.before.iter().flat_map(|side| &side.blobs).try_for_each(|sha256| history.open_content(sha256).map(drop))
    };
    let describe = |change: &BaselineChange| {
        Some(format!("cannot read the earlier baseline '{}': {}", change.name, check(change).err()?))
    };
    changes.iter().filter_map(describe).collect()
}

/// That of taking it back.
pub(crate) fn effect(change: &BaselineChange) -> Effect {
    use hostwright_host::effect::Effect;
    let claim = resource("baseline", &change.name);
    let effect = match change.before {
        Some(_) => Effect::create_or_update(change.after.is_some(), claim),
        None => Effect::delete(claim),
    };
    effect.journalled().into_parts().0
}

/// Takes one pin's changes out of a baseline that has been pinned again since.
pub(super) fn revert(mut entries: Vec<Entry>, before: &[Entry], after: &[Entry]) -> Vec<Entry> {
    entries.retain(|entry| before.contains(entry) || !after.contains(entry));
    let mut place = 0;
    for old in before {
        match entries.iter().position(|entry| (&entry.key, &entry.claims) == (&old.key, &old.claims)) {
            Some(found) => place = found + 1,
            None if after.contains(old) => {}
            None => {
                entries.insert(place, old.clone());
                place += 1;
            }
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_pins_changes_go_back() {
        // The letter is the task, and the digit its version.
        let entries = |text: &str| {
            let entry = |word: &str| Entry { key: word[..1].into(), title: word.into(), ..Entry::default() };
            Vec::from_iter(text.split_whitespace().map(entry))
        };
        for (before, after, now, expected) in [
            ("a1 b1", "a2 b1", "a2 b1 c1", "a1 b1 c1"),
            ("a1 b1 c1", "a1 c1", "a1 c2", "a1 b1 c2"),
            ("a1", "a1 b1", "a1 b1 c1", "a1 c1"),
            ("a1", "a2", "a3", "a3"),
            ("a1 b1", "a2 b1", "a2", "a1"),
            ("a1", "a2", "a1", "a1"),
        ] {
            assert_eq!(revert(entries(now), &entries(before), &entries(after)), entries(expected), "{now}");
        }
    }
}
