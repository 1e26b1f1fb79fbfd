//! Gathers from the journals what a baseline's tasks have made or replaced, and keeps it for as long as the baseline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use hostwright_host::files::node::{self, Kind};
use hostwright_proto::claim::Kind as ClaimKind;
use hostwright_proto::footprints::{Hunk, Print};
use hostwright_proto::{Claim, Footprints, Outline, Reading, Task, operation};

use super::readings::{self, Key};
use super::recorded::{Note, Recorded};
use super::store::Store;
use super::{hunks, list};
use crate::heal::store::{read, write};
use crate::resident::paths::{self, files_in};

/// An undo may bring back any of a task's latest changes.
const AFTERS_KEPT: usize = 20;
const HUNKS_KEPT: usize = 100;
/// Of a larger file, no single edit can be taken out.
pub(super) const EDIT_LIMIT: u64 = 4 << 20;

pub(crate) struct Gathered {
    pub(super) store: Store,
    folder: PathBuf,
    stored: Footprints,
    gathered: i64,
    written: Vec<String>,
    /// The prints of each subject, the oldest first.
    pub(crate) subjects: BTreeMap<Key, Vec<Print>>,
}

/// The parts of this path that the claims name. There are none if they own all of it.
fn parts<'c>(claims: &'c [Claim], reading: &Reading) -> Vec<&'c Claim> {
    let path = readings::word(reading);
    claims.iter().filter(|claim| matches!(&claim.kind, Some(ClaimKind::FileKey(part)) if part.path == path)).collect()
}

pub(crate) fn is_edit(print: &Print) -> bool {
    print.before.as_ref().is_some_and(|before| !parts(&print.claims, before).is_empty())
}

impl Gathered {
    /// `repeats_of` gives what a task notifies, by its key, and nothing for one that is not the baseline's.
    pub(crate) fn of(
        store: &Store,
        baseline: &str,
        repeats_of: &dyn Fn(&str) -> Option<Vec<Task>>,
    ) -> io::Result<Self> {
        let folder = store.footprints_folder(baseline);
        let stored = match read::<Footprints>(&folder.join("prints")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Footprints::default(),
            read => read?,
        };
        let mut all = Self {
            store: store.clone(),
            folder,
            gathered: stored.gathered,
            written: stored.written.clone(),
            stored,
            subjects: BTreeMap::new(),
        };
        let operations = store.operations();
        for print in &all.stored.prints {
            let is_needed = print.pruned_by.is_empty() || operations.iter().any(|filed| filed.id == print.pruned_by);
            if let Some(before) = print.before.as_ref().filter(|_| is_needed) {
                all.subjects.entry(Key::of(before, print.uid)).or_default().push(print.clone());
            }
        }
        let fresh = operations.iter().take_while(|filed| filed.time > all.stored.gathered);
        let (fresh, mut undone) = (Vec::from_iter(fresh.flat_map(Recorded::read)), list::Undone::default());
        fresh.iter().for_each(|recorded| undone.pass(recorded));
        for print in all.subjects.values_mut().flatten().filter(|print| undone.by(&print.pruned_by).is_some()) {
            print.pruned_by.clear();
        }
        all.subjects.values_mut().for_each(|prints| prints.retain(|print| undone.by(&print.made_by).is_none()));
        let counts =
            |one: &&Recorded| one.operation.kind() == operation::Kind::Run && undone.by(&one.operation.id).is_none();
        for recorded in fresh.iter().rev().filter(counts) {
            for (place, step) in recorded.steps.iter().enumerate() {
                if step.claims.is_empty() || step.doing.is_handler || step.doing.is_command {
                    continue;
                }
                let Some(repeats) = repeats_of(&step.doing.key) else { continue };
                step.notes.iter().for_each(|note| all.add(recorded, place, note, &repeats));
            }
        }
        all.gathered = operations.first().map_or(0, |newest| newest.time).max(all.gathered);
        Ok(all)
    }

    fn add(&mut self, recorded: &Recorded, step_place: usize, note: &Note, repeats: &[Task]) {
        let step = &recorded.steps[step_place];
        let (before, Some(after)) = (&note.before, &note.after) else { return };
        // What a package has brought along is the package manager's to remove.
        let is_own =
            note.key.path().is_some() || step.claims.iter().any(|claim| claim.kind.as_ref() == readings::claim(before));
        if !is_own || !before.unkept.is_empty() || readings::is_same(before, after) {
            return;
        } else if after.path.is_none() && after.properties.is_empty() {
            // A task that deletes is usually dropped because its work is done.
            self.subjects.remove(&note.key);
            return;
        }
        let own_parts = parts(&step.claims, before);
        let hunks = if own_parts.is_empty() { Vec::new() } else { self.hunks(before, after) };
        let prints = self.subjects.entry(note.key.clone()).or_default();
        prints.retain(|print| print.pruned_by.is_empty());
        let is_same_task = |print: &Print| {
            print.doing.as_ref().is_some_and(|doing| doing.key == step.doing.key)
                && parts(&print.claims, before) == own_parts
        };
        let place = prints.iter().position(is_same_task).unwrap_or(prints.len());
        if place == prints.len() {
            let (before, made_by) = (Some(before.clone()), recorded.operation.id.clone());
            prints.push(Print { before, made_by, time: recorded.ended, place: step_place as u32, ..Print::default() });
        }
        let print = &mut prints[place];
        (print.doing, print.uid, print.claims) = (Some(step.doing.clone()), step.uid, step.claims.clone());
        (print.playbooks, print.repeats) = (recorded.operation.playbooks.clone(), [&step.repeats, repeats].concat());
        // The run's own commands may have changed it further.
        let left = recorded.subjects.get(&note.key).and_then(|trace| trace.left.as_ref());
        print.afters.extend([after].into_iter().chain(left.filter(|left| !readings::is_same(left, after))).cloned());
        print.afters.drain(..print.afters.len().saturating_sub(AFTERS_KEPT));
        for hunk in hunks {
            let is_full = print.hunks.len() >= HUNKS_KEPT;
            match print.hunks.iter_mut().rfind(|earlier| is_full && earlier.added == hunk.removed) {
                Some(earlier) => earlier.added = hunk.added,
                None => print.hunks.push(hunk),
            }
        }
    }

    /// Notes which tasks the playbook has now. One that is new and has not run may be an earlier one, renamed.
    pub(crate) fn follow_renames(&mut self, outline: &Outline, is_partial: bool) {
        let (before, now) = (BTreeSet::from_iter(&self.written), BTreeSet::from_iter(&outline.tasks));
        let unreached = BTreeSet::from_iter(&outline.unreached);
        let newcomers = Vec::from_iter(outline.unreached.iter().filter(|key| !before.contains(key)).cloned());
        let has_gone = |key: &String| before.contains(key) && !now.contains(key);
        for print in self.subjects.values_mut().flatten() {
            let key = print.doing.as_ref().map(|doing| doing.key.clone()).unwrap_or_default();
            // The task is within each of the includes that its key begins with.
            let mut outer = key.match_indices('\n').map(|(end, _)| key[..end].to_owned());
            let has_left =
                has_gone(&key) || outer.any(|include| has_gone(&include)) || print.heirs.iter().any(has_gone);
            print.heirs.retain(|heir| unreached.contains(heir) || (is_partial && !now.contains(heir)));
            if has_left && (print.heirs.is_empty() || !is_partial) {
                print.heirs.extend(newcomers.iter().cloned());
            }
        }
        self.written.clone_from(&outline.tasks);
    }

    fn hunks(&self, before: &Reading, after: &Reading) -> Vec<Hunk> {
        let text = |reading: &Reading| match (&reading.path, readings::kind(reading)) {
            (Some(state), Some(Kind::File)) => node::read(&self.store.content_path(&state.sha256), EDIT_LIMIT).ok(),
            _ => Some(Vec::new()),
        };
        text(before).zip(text(after)).map(|(before, after)| hunks::between(&before, &after)).unwrap_or_default()
    }

    /// Each file that a task has replaced gets a second name here, by which the store knows to keep it.
    pub(crate) fn save(&self) -> io::Result<()> {
        let prints = Vec::from_iter(self.subjects.values().flatten().cloned());
        let new = Footprints { prints, gathered: self.gathered, written: self.written.clone() };
        if new == self.stored {
            return Ok(());
        }
        paths::make_folder(&self.folder, 0o700)?;
        let replaced = new.prints.iter().filter(|print| !is_edit(print)).flat_map(|print| &print.before);
        let hashes =
            replaced.flat_map(|before| &before.path).map(|state| &state.sha256).filter(|hash| !hash.is_empty());
        let mut wanted = BTreeSet::from([self.folder.join("prints")]);
        for sha256 in hashes {
            let name = self.folder.join(hex::encode(sha256));
            // One that is lost is named when it is needed.
            let _ = fs::hard_link(self.store.content_path(sha256), &name);
            wanted.insert(name);
        }
        write(&self.folder.join("prints"), &new)?;
        files_in(&self.folder)
            .filter(|file| !wanted.contains(&file.path()))
            .try_for_each(|file| fs::remove_file(file.path()))
    }

    pub(crate) fn forget(store: &Store, baseline: &str) -> io::Result<()> {
        paths::remove(store.footprints_folder(baseline)).map(drop)
    }
}
