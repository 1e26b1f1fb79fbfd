//! Looks at all that an undo would change, before it changes any of it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::Intent;
use hostwright_host::claim::Claim;
use hostwright_host::failure::Result;
use hostwright_host::files::node::{self, Kind};
use hostwright_host::files::state::{self, Found};
use hostwright_modules::live::{self, Obstacle};
use hostwright_proto::Reading;

use super::Undo;
use super::plan::Stage;
use crate::history::readings::{self, Deputy, Key};
use crate::history::recorded::Trace;
use crate::history::store::limits::CHANGE_LIMIT;

/// A subject that goes back.
pub(super) struct Goal {
    pub(super) now: Reading,
    pub(super) original: Reading,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) goals: BTreeMap<Key, Goal>,
    /// The folders that the operation made and that hold something else, each with one such thing.
    pub(super) filled: BTreeMap<PathBuf, PathBuf>,
    pub(super) staying: Vec<String>,
    pub(super) edited: Vec<(Key, String)>,
    pub(super) refusals: Vec<(Option<Key>, String)>,
    pub(super) warnings: Vec<String>,
}

impl Goal {
    pub(super) fn as_move(&self) -> Option<live::Move<'_>> {
        let subject = self.original.subject.as_ref()?;
        Some(live::Move { subject, now: &self.now.properties, wanted: &self.original.properties })
    }
}

impl Survey {
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.goals.keys().filter_map(Key::path).map(Into::into).collect()
    }

    pub(super) fn users(&self) -> BTreeSet<u32> {
        self.goals.keys().filter_map(|key| if let Key::Live(uid, _) = key { Some(*uid) } else { None }).collect()
    }

    pub(super) fn live_goals(&self, uid: u32) -> impl Iterator<Item = (&Key, &Goal)> {
        let from = self.goals.range(Key::Live(uid, Vec::new())..);
        from.take_while(move |(key, _)| matches!(key, Key::Live(own, _) if *own == uid))
    }

    /// Whether a package comes or goes, and may bring or take files.
    pub(super) fn moves_a_package(&self) -> bool {
        self.has_goal(&|claim| matches!(claim, Claim::Package(_)))
    }

    fn has_goal(&self, is_meant: &dyn Fn(&Claim) -> bool) -> bool {
        let live = self.goals.range(Key::Live(0, Vec::new())..).map(|(_, goal)| goal);
        live.filter(|goal| !readings::is_same(&goal.now, &goal.original))
            .any(|goal| readings::claim(&goal.original).is_some_and(is_meant))
    }
}

impl Undo<'_> {
    /// `stages` are those that are still to be made.
    pub(super) fn survey(&self, stages: &[Stage]) -> Result<Survey> {
        let mut survey = Survey::default();
        let open = BTreeSet::from_iter(stages.iter().flat_map(|stage| &stage.moves).map(|one| &one.note.key));
        let (mut unkept_trees, mut live) = (Vec::<&Path>::new(), BTreeMap::<u32, Vec<_>>::new());
        for (key, trace) in &self.target.subjects {
            let original = self.target.original(trace);
            let is_lost_with_its_tree = original.path.is_some()
                && key.path().is_some_and(|path| unkept_trees.iter().any(|top| path.starts_with(top)));
            if let Some(why) = self.why_unkept(trace, &original) {
                survey.staying.push(format!("{} was not kept: {why}", readings::word(&original)));
            } else if let Key::Live(uid, _) = key {
                live.entry(*uid).or_default().push((key, trace, original));
            } else if open.contains(key) && !self.target.is_unchanged(trace) && !is_lost_with_its_tree {
                self.survey_path(&mut survey, (key, trace), original)?;
            } else if open.contains(key) && original.path.is_none() && self.is_passing_folder(key, trace) {
                survey.goals.insert(key.clone(), Goal { now: original.clone(), original });
            }
            if self.target.notes(trace).any(|note| !note.before.unkept.is_empty()) {
                unkept_trees.extend(key.path());
            }
        }
        for (uid, subjects) in live {
            self.survey_live(&mut survey, &Deputy::of(uid)?, subjects, &open)?;
        }
        find_filled(&mut survey)?;
        self.check_content(&mut survey, stages);
        check_places(&mut survey);
        Ok(survey)
    }

    /// A folder that the operation made and removed again. A mount on the way back needs it, and must not leave it.
    fn is_passing_folder(&self, key: &Key, trace: &Trace) -> bool {
        key.path().is_some_and(|path| path.symlink_metadata().is_err())
            && self.target.notes(trace).any(|note| readings::kind(&note.before) == Some(Kind::Folder))
    }

    fn why_unkept(&self, trace: &Trace, original: &Reading) -> Option<String> {
        let is_replaced = trace.left.as_ref().is_some_and(|left| readings::kind(left) != Some(Kind::File));
        match (original.unkept.as_str(), readings::is_unread_file(original)) {
            ("", true) if is_replaced => Some("a program has replaced it".into()),
            ("", _) => None,
            (why, _) => Some(why.into()),
        }
    }

    /// Every state that the operation, or an earlier attempt at this undo, has seen a subject in.
    fn states_of<'u>(&'u self, key: &'u Key) -> impl Iterator<Item = &'u Reading> {
        let traces = [Some(self.target), self.attempt].into_iter().flatten();
        let notes = traces.flat_map(|one| one.subjects.get(key).into_iter().flat_map(|trace| one.notes(trace)));
        notes.flat_map(|note| [&note.before].into_iter().chain(&note.after))
    }

    fn survey_path(&self, survey: &mut Survey, (key, trace): (&Key, &Trace), original: Reading) -> Result<()> {
        let Some(path) = key.path() else { return Ok(()) };
        let now = readings::look(path, !readings::is_unread_file(&original))?;
        let is_like = |other: &Reading| state::is_unedited(now.path.as_ref(), other.path.as_ref());
        let is_expected = is_like(&original) || trace.left.as_ref().is_some_and(is_like);
        let was_made_empty = original.path.is_none() && trace.left.as_ref().is_some_and(readings::is_empty_file);
        if was_made_empty && readings::kind(&now) == Some(Kind::File) && !readings::is_empty_file(&now) {
            survey.staying.push(format!("{}, which has gained data", path.display()));
            return Ok(());
        }
        // A change that was cut off may have left anything, except content that nobody has heard of.
        let was_cut_off = trace.left.is_none() || self.attempt.is_some();
        let sha256 = now.path.as_ref().map_or(&[][..], |state| &state.sha256);
        let holds_it = |known: &Reading| {
            known.intended == sha256 || known.path.as_ref().is_some_and(|state| state.sha256 == sha256)
        };
        let is_known = sha256.is_empty() || self.states_of(key).any(holds_it);
        let is_unforeseen =
            self.target.notes(trace).any(|note| note.after.is_none() && note.before.intended.is_empty());
        let is_harmless = was_cut_off && is_known;
        if !is_expected && !is_harmless {
            match (&trace.left, is_unforeseen) {
                (None, true) => survey.warnings.push(format!(
                    "the run was cut off while it changed {}: what is there now is kept in the history",
                    path.display()
                )),
                (left, _) => survey.edited.push((key.clone(), describe_edit(path, left.as_ref(), &now))),
            }
        }
        if !sha256.is_empty() && now.path.as_ref().is_some_and(|state| state.size > CHANGE_LIMIT) && !is_like(&original)
        {
            let (path, limit) = (path.display(), CHANGE_LIMIT >> 20);
            survey.warnings.push(format!("{path} is over {limit} MiB, so undoing this undo will not bring it back"));
        }
        survey.goals.insert(key.clone(), Goal { now, original });
        Ok(())
    }

    fn survey_live(
        &self,
        survey: &mut Survey,
        deputy: &Deputy,
        subjects: Vec<(&Key, &Trace, Reading)>,
        open: &BTreeSet<&Key>,
    ) -> Result<()> {
        let read = deputy.look_live(&Vec::from_iter(subjects.iter().map(|(_, _, original)| original)))?;
        for ((key, trace, original), now) in subjects.into_iter().zip(read) {
            let word = readings::word(&original);
            let (Some(now), Some(subject)) = (now, &original.subject) else {
                survey.staying.push(format!("{word} is of a kind that this agent does not know"));
                continue;
            };
            if !now.unkept.is_empty() {
                survey.refusals.push((Some(key.clone()), format!("cannot look at {word}: {}", now.unkept)));
                continue;
            }
            let is_edited = |left: &Reading| live::is_edited(subject, &left.properties, &now.properties);
            let is_as_left = trace.left.as_ref().is_none_or(|left| !left.unkept.is_empty() || !is_edited(left));
            // An attempt that was cut off may have left it half way.
            let is_half_way = self.attempt.is_some_and(|attempt| {
                let in_flight =
                    attempt.steps.iter().filter(|step| !step.is_overview() && (!step.has_ended || step.failed));
                in_flight.flat_map(|step| &step.notes).any(|note| note.key == *key)
                    || self.states_of(key).any(|known| !is_edited(known))
            });
            if open.contains(key) && !is_as_left && !is_half_way && is_edited(&original) {
                if self.target.is_unchanged(trace) {
                    continue;
                }
                survey.edited.push((key.clone(), format!("{word} has been changed")));
            }
            survey.goals.insert(key.clone(), Goal { now, original });
        }

        let differs = |(key, goal): &(&Key, &Goal)| open.contains(key) && !readings::is_same(&goal.now, &goal.original);
        let goals = survey.live_goals(deputy.actor.uid).filter(differs);
        let (keys, moves): (Vec<Key>, Vec<live::Move>) =
            goals.filter_map(|(key, goal)| Some((key.clone(), goal.as_move()?))).unzip();
        let (paths, context) = (survey.paths(), deputy.context(Intent::Preview));
        let obstacles = deputy.actor.does(|| Ok(live::survey(&moves, &self.undoing(&paths), &context)))?;
        for (index, obstacle) in obstacles {
            match obstacle {
                Obstacle::Refuses(why) => survey.refusals.push((keys.get(index).cloned(), why)),
                Obstacle::Leaves(why) => survey.staying.push(why),
                Obstacle::Stays(why) => {
                    survey.goals.retain(|key, _| Some(key) != keys.get(index));
                    survey.staying.push(why);
                }
            }
        }
        Ok(())
    }

    fn check_content(&self, survey: &mut Survey, stages: &[Stage]) {
        let mut checked = BTreeSet::new();
        for note in stages.iter().flat_map(|stage| &stage.moves).map(|one| one.note) {
            let Some(state) = note.before.path.as_ref().filter(|state| !state.sha256.is_empty()) else { continue };
            if survey.goals.contains_key(&note.key)
                && checked.insert(&state.sha256)
                && let Err(error) = self.store.open_content(&state.sha256)
            {
                let (word, copy) = (readings::word(&note.before), self.store.content_path(&state.sha256));
                survey.refusals.push((
                    Some(note.key.clone()),
                    format!("cannot read the old {word}, kept as {}: {error}", copy.display()),
                ));
            }
        }
    }
}

fn describe_edit(path: &Path, left: Option<&Reading>, now: &Reading) -> String {
    let how = match (left.map(|left| &left.path), &now.path) {
        (_, None) => "has been deleted",
        (Some(None), _) => "has been made again",
        (Some(Some(left)), Some(now)) if state::has_same_content(left, now) => {
            "has got another owner, mode or attribute"
        }
        _ => "has been edited",
    };
    format!("{} {how}", path.display())
}

/// A folder that has gained data stays, and so do those above it.
fn find_filled(survey: &mut Survey) -> Result<()> {
    let mut filled = BTreeMap::<PathBuf, PathBuf>::new();
    for (key, goal) in survey.goals.iter().rev() {
        let is_to_go =
            readings::kind(&goal.now) == Some(Kind::Folder) && readings::kind(&goal.original) != Some(Kind::Folder);
        let Some(folder) = key.path().filter(|_| is_to_go) else { continue };
        let is_mount = |claim: &Claim| matches!(claim, Claim::Resource(one) if one.kind == "mount" && Path::new(&one.name) == folder);
        if survey.has_goal(&is_mount) {
            continue;
        }
        let names = Found::at(folder)?.map(|found| found.names()).transpose().map_err(|error| error.to_string())?;
        let foreign = |path: PathBuf| match survey.goals.get(&Key::Path(path.clone())) {
            Some(inner) if inner.original.path.is_none() => filled.get(&path).cloned(),
            _ => Some(path),
        };
        let Some(held) = names.into_iter().flatten().find_map(|name| foreign(folder.join(name))) else { continue };
        if goal.original.path.is_some() {
            survey.refusals.push((
                Some(key.clone()),
                format!("{} cannot go back, since it now holds {}", folder.display(), held.display()),
            ));
        }
        filled.insert(folder.into(), held);
    }
    // What has become of its attributes no longer matters.
    survey.edited.retain(|(key, _)| !key.path().is_some_and(|path| filled.contains_key(path)));
    survey.filled = filled;
    Ok(())
}

/// Each path that comes back needs its folder, and room there.
fn check_places(survey: &mut Survey) {
    let may_bring_folders = survey.has_goal(&|claim| matches!(claim, Claim::Package(_) | Claim::Resource(_)));
    let mut needed = BTreeMap::<u64, (&Path, u64)>::new();
    for (key, goal) in &survey.goals {
        let (Some(path), Some(wanted)) = (key.path(), &goal.original.path) else { continue };
        let folder = node::parent(path);
        match folder.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                let is_there = goal.now.path.as_ref().is_some_and(|now| state::has_same_content(now, wanted));
                needed.entry(found.dev()).or_insert((folder, 0)).1 += if is_there { 0 } else { wanted.size };
            }
            _ if may_bring_folders || survey.goals.contains_key(&Key::Path(folder.into())) => {}
            _ => survey
                .refusals
                .push((Some(key.clone()), format!("{} cannot come back: its folder is gone", path.display()))),
        }
    }
    for (folder, bytes) in needed.into_values().filter(|(_, bytes)| *bytes > 0) {
        let Ok(disk) = nix::sys::statvfs::statvfs(folder) else { continue };
        if disk.blocks() > 0 && disk.blocks_free() * disk.fragment_size() < bytes {
            survey.refusals.push((
                None,
                format!("the disk of {} has no room for the {bytes} bytes that come back", folder.display()),
            ));
        }
    }
}
