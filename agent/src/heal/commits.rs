//! The commit that a baseline was pinned from. It keeps a run from an earlier commit from taking the host back.

use hostwright_proto::{Commit, Ledger, NotBehind};

use super::report::{short_commit, time};

/// How many ancestors a baseline keeps.
const MOST_ANCESTORS: usize = 500;

/// A commit's first 16 digits, which is how its relatives know it. None if it is no commit's id.
pub fn abbreviated(commit: &str) -> Option<u64> {
    let is_id = matches!(commit.len(), 40 | 64) && commit.bytes().all(|digit| digit.is_ascii_hexdigit());
    u64::from_str_radix(commit.get(..16).filter(|_| is_id)?, 16).ok()
}

/// Why a run may neither change the host nor pin, if the baseline comes from a later commit.
pub(super) fn refusal(ledger: &Ledger, run: Option<&NotBehind>) -> Option<String> {
    let run = run?;
    let current = ledger.baselines.iter().find(|current| current.name == run.baseline)?;
    let pinned = current.commit.as_ref()?;
    let is_behind =
        pinned.ancestors.contains(&abbreviated(&run.commit)?) || run.descendants.contains(&abbreviated(&pinned.id)?);
    is_behind.then(|| {
        format!(
            "this run is from the commit {}, and the baseline '{}' was pinned from the later {} at {}: \
             run that one, or give --allow-older",
            short_commit(&run.commit),
            current.name,
            short_commit(&pinned.id),
            time(current.pinned_at)
        )
    })
}

/// As it is stored. A shallow clone knows few ancestors, so those of an ancestor that was pinned before are added.
pub(super) fn to_keep(ledger: &Ledger, baseline: &str, commit: Option<Commit>) -> Option<Commit> {
    let mut commit = commit?;
    let is_in_line = |earlier: &&Commit| {
        earlier.id == commit.id || abbreviated(&earlier.id).is_some_and(|id| commit.ancestors.contains(&id))
    };
    let current = ledger.baselines.iter().find(|current| current.name == baseline);
    if let Some(earlier) = current.and_then(|current| current.commit.as_ref()).filter(is_in_line) {
        let further = Vec::from_iter(earlier.ancestors.iter().filter(|id| !commit.ancestors.contains(id)));
        commit.ancestors.extend(further);
    }
    commit.ancestors.truncate(MOST_ANCESTORS);
    Some(commit)
}

#[cfg(test)]
mod tests {
    use hostwright_proto::ledger::Current;

    use super::*;

    fn id(number: u64) -> String {
        format!("{number:016x}{}", "0".repeat(24))
    }

    fn commit(number: u64, ancestors: &[u64]) -> Option<Commit> {
        Some(Commit { id: id(number), is_dirty: false, ancestors: ancestors.into() })
    }

    fn ledger(commit: Option<Commit>) -> Ledger {
        Ledger { baselines: vec![Current { name: "site".into(), commit, ..Current::default() }], ..Ledger::default() }
    }

    #[test]
    fn a_run_is_refused_if_either_side_knows_that_it_is_behind() {
        for (baseline, from, descendants, is_refused) in [
            ("site", 4, vec![], true),
            ("site", 1, vec![2, 5], true),
            ("site", 1, vec![], false),
            ("site", 5, vec![6], false),
            ("site", 6, vec![], false),
            ("other", 4, vec![5], false),
        ] {
            let run = NotBehind { baseline: baseline.into(), commit: id(from), descendants };
            assert_eq!(refusal(&ledger(commit(5, &[4, 3])), Some(&run)).is_some(), is_refused, "{run:?}");
            assert_eq!(refusal(&ledger(None), Some(&run)), None);
        }
    }

    #[test]
    fn shallow_clones_add_up() {
        let kept = |new| to_keep(&ledger(commit(5, &[4, 3])), "site", new).unwrap().ancestors;
        assert_eq!(kept(commit(6, &[5, 4])), [5, 4, 3]);
        assert_eq!(kept(commit(5, &[])), [4, 3]);
        assert_eq!(kept(commit(3, &[2])), [2], "an older commit must not have itself for an ancestor");
    }
}
