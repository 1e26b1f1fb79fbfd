//! Which of a baseline's earlier entries stay beside those of a new run.

use std::collections::HashSet;

use hostwright_proto::{Entry, Outline};

/// Between the key of an include and those of its tasks.
const SEPARATOR: char = '\n';

pub(super) struct Merged {
    pub(super) entry: Entry,
    /// It comes from this run.
    pub(super) is_fresh: bool,
}

/// Whether the entry is of the task with this key, or of one that it includes.
pub(super) fn is_within(entry: &Entry, key: &str) -> bool {
    entry.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with(SEPARATOR))
}

/// False if the entry's playbook no longer has its task for this host, as after a rename or a move.
pub(super) fn is_still_written(entry: &Entry, outline: &Outline) -> bool {
    if !entry.playbooks.is_empty() && !entry.playbooks.iter().any(|own| outline.playbooks.contains(own)) {
        return true;
    }
    let ends = entry.key.match_indices(SEPARATOR).map(|(end, _)| end).chain([entry.key.len()]);
    for key in ends.map(|end| &entry.key[..end]) {
        if !outline.tasks.iter().any(|task| task == key) {
            return false;
        } else if !outline.includes.iter().any(|include| include == key) {
            break;
        }
    }
    true
}

/// `draft` has an entry without a task for each task that was skipped.
pub(super) fn merge(earlier: Vec<Entry>, draft: Vec<Entry>, is_partial: bool) -> Vec<Merged> {
    let reached: HashSet<&str> = draft.iter().map(|entry| entry.key.as_str()).collect();
    let (skipped, ran): (Vec<&Entry>, Vec<&Entry>) = draft.iter().partition(|entry| entry.task.is_none());
    let stays = |old: &Entry| {
        let skips = || skipped.iter().filter(|skipped| is_within(old, &skipped.key));
        match skips().any(|skipped| skipped.keeps_earlier) {
            true => !ran.iter().any(|new| new.key == old.key && new.claims == old.claims),
            false => is_partial && !reached.contains(old.key.as_str()) && skips().next().is_none(),
        }
    };
    // An entry that stays follows the task that it followed before, so that the edits to a path keep their order.
    let mut followers: Vec<(Option<usize>, Entry)> = Vec::new();
    let mut place = None;
    for old in earlier {
        place = draft.iter().rposition(|new| is_within(&old, &new.key)).max(place);
        if stays(&old) {
            followers.push((place, old));
        }
    }

    let mut followers = followers.into_iter().peekable();
    let mut merged = Vec::new();
    for (index, entry) in draft.into_iter().map(Some).chain([None]).enumerate() {
        while let Some((_, entry)) = followers.next_if(|(after, _)| *after < Some(index)) {
            merged.push(Merged { entry, is_fresh: false });
        }
        merged.extend(entry.filter(|entry| entry.task.is_some()).map(|entry| Merged { entry, is_fresh: true }));
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::claims::tests::claim;

    /// `a` ran, `a=1` ran for one item, `-a` was skipped, `?a` was skipped for a registered result, `a/b` is included.
    fn entries(text: &str) -> Vec<Entry> {
        let entry = |word: &str| {
            let (key, item) = word.split_once('=').unwrap_or((word, ""));
            Entry {
                key: key.trim_start_matches(['-', '?']).replace('/', "\n"),
                title: word.into(),
                task: (!word.starts_with(['-', '?'])).then(Default::default),
                claims: vec![claim(&format!("file /{item}"))],
                keeps_earlier: word.starts_with('?'),
                ..Entry::default()
            }
        };
        text.split_whitespace().map(entry).collect()
    }

    #[test]
    fn knows_the_tasks_that_are_gone() {
        let keys = |text: &str| entries(text).into_iter().map(|entry| entry.key).collect();
        let outline = Outline {
            playbooks: vec!["site.yml".into()],
            tasks: keys("a i i/a j"),
            includes: keys("i"),
            ..Outline::default()
        };
        for (key, playbook, expected) in [
            ("a", "site.yml", true),
            ("b", "site.yml", false),
            ("b", "other.yml", true),
            ("i/a", "site.yml", true),
            ("i/b", "site.yml", false),
            ("j/b", "site.yml", true),
            ("k/a", "site.yml", false),
        ] {
            let entry = Entry { playbooks: vec![playbook.into()], ..entries(key).remove(0) };
            assert_eq!(is_still_written(&entry, &outline), expected, "{key} of {playbook}");
        }
    }

    #[test]
    fn keeps_what_the_run_did_not_decide() {
        for (earlier, draft, is_partial, expected) in [
            ("a b c", "c a", false, "C A"),
            ("a b c", "b", true, "a B c"),
            ("a b c", "d", true, "a b c D"),
            ("a b c", "a -b", true, "A c"),
            ("a b c", "a ?b c", false, "A b C"),
            ("i/a i/b ii c", "?i c", false, "i/a i/b C"),
            ("i/a i/b c", "-i", true, "c"),
            ("a=1 a=2", "a=1 ?a", false, "A=1 a=2"),
            ("a=1 a=2", "a=1", true, "A=1"),
        ] {
            let merged = merge(entries(earlier), entries(draft), is_partial);
            let shown =
                |one: &Merged| if one.is_fresh { one.entry.title.to_uppercase() } else { one.entry.title.clone() };
            assert_eq!(Vec::from_iter(merged.iter().map(shown)).join(" "), expected, "{earlier} + {draft}");
        }
    }
}
