//! Records one task: how each thing is before the task changes it, how it is afterwards, and the task's effects.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hostwright_host::acting::Actor;
use hostwright_host::claim::Claim;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node::Kind;
use hostwright_host::files::state::{self, Found};
use hostwright_host::stake::{Reach, Stake, Witness};
use hostwright_host::{Context, Link};
use hostwright_ostext::to_path;
use hostwright_proto::discretion::Rule;
use hostwright_proto::effect::{Kind as EffectKind, Reversal};
use hostwright_proto::{Effect, JournalEntry, PathState, Reading, Recording, Subject, Task};

use super::footprints::EDIT_LIMIT;
use super::keeper::Keeper;
use super::readings::{self, Key};
use super::shown::TEXT_LIMIT;
use super::store::limits::{CHANGE_LIMIT, PATHS_LIMIT};
use crate::heal::{claims, fault};

pub(crate) type OpenKeeper = fn(&Recording) -> io::Result<Box<dyn Keeper>>;

pub(crate) struct Recorder {
    recording: Recording,
    step: u64,
    /// Whose rights it reads with.
    actor: Actor,
    open: OpenKeeper,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// None until there is something to write.
    keeper: Option<Box<dyn Keeper>>,
    has_begun: bool,
    looks_away: bool,
    before: BTreeMap<Key, (Reading, Reach)>,
    /// The paths that were named, and not just found in a tree.
    named: Vec<(PathBuf, Reach)>,
    warnings: Vec<String>,
}

impl Notes {
    fn is_in_kept_tree(&self, path: &Path) -> bool {
        let noted = path.ancestors().skip(1).filter_map(|folder| self.before.get(&Key::Path(folder.into())));
        let mut trees = noted.filter(|(_, reach)| *reach == Reach::Tree).peekable();
        trees.peek().is_some() && trees.all(|(reading, _)| reading.unkept.is_empty())
    }
}

/// How a task ended.
#[derive(Default)]
pub(crate) struct Ending {
    /// None has them made from the readings.
    pub(crate) effects: Option<Vec<Effect>>,
    pub(crate) repeats: Vec<Task>,
    pub(crate) failed: bool,
    pub(crate) claims: Vec<hostwright_proto::Claim>,
}

impl Recorder {
    pub(crate) fn new(recording: Recording, actor: Actor, open: OpenKeeper) -> Self {
        Self { recording, step: fastrand::u64(1..), actor, open, notes: Mutex::default() }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn recording(&self) -> &Recording {
        &self.recording
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.notes().has_begun
    }

    fn keeper<'n>(&self, notes: &'n mut Notes) -> io::Result<&'n mut dyn Keeper> {
        let keeper = match notes.keeper.take() {
            Some(keeper) => keeper,
            None => (self.open)(&self.recording)?,
        };
        Ok(&mut **notes.keeper.insert(keeper))
    }

    fn hides(&self) -> bool {
        self.recording.doing.as_ref().is_some_and(|doing| doing.no_log || doing.no_diff)
    }

    /// `subjects` are those that the entry is the first to name, in words.
    fn write(&self, notes: &mut Notes, entry: JournalEntry, subjects: Vec<String>) -> io::Result<()> {
        let (is_first, secrets) = (!notes.has_begun, &self.recording.secrets);
        let keeper = self.keeper(notes)?;
        if (is_first || !subjects.is_empty()) && (self.hides() || !secrets.is_empty()) {
            keeper.withhold(Rule { subjects, secrets: secrets.clone(), hides: self.hides(), time: 0 })?;
        }
        let doing = is_first.then(|| self.recording.doing.clone().unwrap_or_default());
        keeper.append(JournalEntry { uid: self.actor.uid, step: self.step, doing, ..entry })?;
        notes.has_begun = true;
        Ok(())
    }

    /// Says that a change cannot be undone. That is an error if the run relies on it.
    fn report(&self, notes: &mut Notes, why: &str, link: &dyn Link) -> Result<()> {
        if self.recording.is_required {
            refuse!("the change is not made, since it could not be undone: {why}");
        }
        let warning = format!("this change cannot be undone: {why}");
        if !notes.warnings.contains(&warning) {
            link.notice(notes.warnings.push_mut(warning));
        }
        Ok(())
    }

    /// Before work that cannot be seen into, so that it is on record even if it never ends.
    pub(crate) fn announce(&self, link: &dyn Link) -> Result<()> {
        if self.recording.is_judged_later {
            return Ok(());
        }
        let mut notes = self.notes();
        let entry = JournalEntry { effects: vec![Effect::default()], ..JournalEntry::default() };
        let Err(error) = self.write(&mut notes, entry, Vec::new()) else { return Ok(()) };
        self.report(&mut notes, &error.to_string(), link)
    }

    /// The readings of a path and what is below it, unless they have been noted. Their files' content is kept.
    fn note_path(&self, notes: &mut Notes, top: &Path, reach: Reach) -> Result<Vec<Reading>> {
        let (mut fresh, mut bytes) = (Vec::new(), 0);
        self.actor.does(|| {
            let below = if reach == Reach::Tree { readings::below(top, PATHS_LIMIT)? } else { Vec::new() };
            if below.len() > PATHS_LIMIT {
                refuse!("{} holds over {PATHS_LIMIT} paths", top.display());
            }
            for path in [top.to_owned()].into_iter().chain(below) {
                let reading = match notes.before.get(&Key::Path(path.clone())) {
                    Some((known, Reach::Attributes)) if reach > Reach::Attributes => known.clone(),
                    Some(_) => continue,
                    // The task has made it since it noted the tree.
                    None if notes.is_in_kept_tree(&path) => readings::of_path(&path, None),
                    None => readings::look(&path, false)?,
                };
                bytes += reading.path.as_ref().map_or(0, |state| state.size);
                fresh.push((path, reading));
            }
            Ok(())
        })?;
        if reach > Reach::Attributes && fresh.iter().any(|(_, reading)| readings::is_unread_file(reading)) {
            if bytes > CHANGE_LIMIT {
                refuse!("{} is over {} MiB", top.display(), CHANGE_LIMIT >> 20);
            }
            let keeper = self.keeper(notes).cannot("keep", top)?;
            keeper.reserve(bytes).cannot("keep", top)?;
            for (path, reading) in fresh.iter_mut().filter(|(_, reading)| readings::is_unread_file(reading)) {
                let sha256 = self.keep(keeper, path)?;
                reading.path.get_or_insert_default().sha256 = sha256;
            }
        }
        Ok(fresh.into_iter().map(|(_, reading)| reading).collect())
    }

    fn keep(&self, keeper: &mut dyn Keeper, path: &Path) -> Result<Vec<u8>> {
        let (mut file, size) = self.actor.does(|| match Found::at(path)? {
            Some(found) if state::kind(&found.state) == Kind::File && found.state.size <= CHANGE_LIMIT => {
                Ok((found.open().cannot("keep", path)?, found.state.size))
            }
            _ => refuse!("{} has changed while it was read", path.display()),
        })?;
        keeper.keep(&mut file, size).cannot("keep", path)
    }

    /// Adds to `entry` what is new of one path's stake, and returns whether there was any.
    fn add_path(
        &self,
        notes: &mut Notes,
        (path, reach, intended): (&Path, Reach, &[u8]),
        entry: &mut JournalEntry,
        context: &Context,
    ) -> Result<bool> {
        let (path, count) = (to_path(&state::name_of(path)), entry.before.len());
        let key = Key::Path(path.clone());
        if notes.before.get(&key).is_none_or(|(_, known)| *known < reach) {
            let fresh = match self.note_path(notes, &path, reach) {
                Ok(fresh) => fresh,
                Err(failure) => {
                    self.report(notes, &failure.msg, context.link)?;
                    let found = self.actor.does(|| readings::look(&path, false));
                    vec![Reading { unkept: failure.msg, ..found.unwrap_or_else(|_| readings::of_path(&path, None)) }]
                }
            };
            for reading in fresh {
                notes.before.insert(Key::of(&reading, 0), (reading.clone(), reach));
                entry.before.push(reading);
            }
            notes.named.push((path, reach));
        }
        if let Some((known, noted)) = notes.before.get_mut(&key) {
            *noted = reach.max(*noted);
            if !intended.is_empty() && known.intended != intended {
                known.intended = intended.into();
                entry.before.retain(|reading| reading.subject != known.subject);
                entry.before.push(known.clone());
            }
        }
        Ok(entry.before.len() > count)
    }

    /// How the noted things are now, and what has come to be in the trees.
    fn read_again(&self, notes: &mut Notes, context: &Context) -> JournalEntry {
        let mut entry = JournalEntry::default();
        let _ = self.actor.does(|| {
            for (top, _) in notes.named.iter().filter(|(_, reach)| *reach == Reach::Tree) {
                // Of a tree that was not kept, nobody knows what is new.
                if notes.before.get(&Key::Path(top.clone())).is_some_and(|(known, _)| !known.unkept.is_empty()) {
                    continue;
                }
                for path in readings::below(top, PATHS_LIMIT).unwrap_or_default() {
                    let nothing = readings::of_path(&path, None);
                    notes.before.entry(Key::Path(path)).or_insert_with(|| {
                        entry.before.push(nothing.clone());
                        (nothing, Reach::Tree)
                    });
                }
            }
            let mut subjects: Vec<&Subject> = Vec::new();
            for (key, (before, _)) in &notes.before {
                match key.path() {
                    Some(path) => entry.after.extend(readings::look(path, !readings::is_unread_file(before))),
                    None => subjects.extend(&before.subject),
                }
            }
            entry.after.extend(readings::look_live(&subjects, context).into_iter().flatten());
            Ok(())
        });
        entry
    }

    /// For `history --diff`, and for taking a single edit out again. An undo does not need them.
    fn keep_new_texts(&self, notes: &mut Notes, after: &[Reading], is_edit: bool) {
        let limit = if is_edit { EDIT_LIMIT } else { TEXT_LIMIT };
        let is_text = |state: &PathState| !state.sha256.is_empty() && state.size <= limit;
        let named = BTreeMap::from_iter(std::mem::take(&mut notes.named));
        let Some(keeper) = notes.keeper.as_deref_mut().filter(|_| is_edit || !self.hides()) else { return };
        for reading in after.iter().filter(|reading| reading.path.as_ref().is_some_and(is_text)) {
            if let Some(path) = Key::of(reading, 0).path().filter(|path| named.contains_key(*path)) {
                let _ = self.keep(keeper, path);
            }
        }
    }

    /// Ends the task's step, and returns the warnings for it. With nothing noted and nothing to say, it writes nothing.
    pub(crate) fn end(&self, ending: Ending, context: &Context) -> Vec<String> {
        let mut notes = self.notes();
        if notes.has_begun || !ending.repeats.is_empty() || ending.effects.as_ref().is_some_and(|all| !all.is_empty()) {
            fault::point("before a task's end is recorded");
            let mut entry = self.read_again(&mut notes, context);
            let is_edit = ending.claims.iter().any(|claim| matches!(claim.kind, Some(Claim::FileKey(_))));
            self.keep_new_texts(&mut notes, &entry.after, is_edit);
            entry.effects = ending.effects.unwrap_or_else(|| differences(&notes, &entry.after, self.actor.uid));
            for effect in &mut entry.effects {
                effect.set_reversal(reversal(effect, &notes, !ending.repeats.is_empty()));
            }
            (entry.repeats, entry.failed, entry.ends) = (ending.repeats, ending.failed, true);
            entry.claims = ending.claims;
            if let Err(error) = self.write(&mut notes, entry, Vec::new())
                && notes.warnings.is_empty()
            {
                notes.warnings.push(format!("the host's history lacks the end of this task: {error}"));
            }
        }
        notes.keeper = None;
        std::mem::take(&mut notes.warnings)
    }
}

impl Witness for Recorder {
    fn before(&self, stakes: &[Stake], context: &Context) -> Result<()> {
        let mut notes = self.notes();
        if notes.looks_away {
            return Ok(());
        }
        let (mut entry, mut words, mut subjects) = (JournalEntry::default(), Vec::new(), Vec::new());
        for stake in stakes {
            match stake {
                Stake::Live(subject) => subjects.push(&**subject),
                Stake::Path { path, reach, intended } => {
                    if self.add_path(&mut notes, (path, *reach, intended), &mut entry, context)? {
                        words.push(state::name_of(path));
                    }
                }
            }
        }
        let key_of = |subject: &Subject| Key::Live(self.actor.uid, prost::Message::encode_to_vec(subject));
        subjects.retain(|subject| !notes.before.contains_key(&key_of(subject)));
        let read = self.actor.does(|| Ok(readings::look_live(&subjects, context)))?;
        for reading in read.into_iter().flatten() {
            if !reading.unkept.is_empty() {
                self.report(&mut notes, &reading.unkept, context.link)?;
            }
            if notes.before.insert(Key::of(&reading, self.actor.uid), (reading.clone(), Reach::Content)).is_none() {
                words.push(readings::word(&reading));
                entry.before.push(reading);
            }
        }
        if entry.before.is_empty() {
            return Ok(());
        }
        fault::point("before the journal is written");
        let keys = Vec::from_iter(entry.before.iter().map(|reading| Key::of(reading, self.actor.uid)));
        if let Err(error) = self.write(&mut notes, entry, words) {
            for key in keys {
                notes.before.entry(key).and_modify(|(reading, _)| reading.unkept = error.to_string());
            }
            self.report(&mut notes, &error.to_string(), context.link)?;
        }
        fault::point("after the journal is written");
        Ok(())
    }

    fn look_away(&self) {
        self.notes().looks_away = true;
    }
}

fn differences(notes: &Notes, after: &[Reading], uid: u32) -> Vec<Effect> {
    let effect = |after: &Reading| {
        let (before, _) = notes.before.get(&Key::of(after, uid))?;
        if readings::is_same(before, after) { None } else { readings::effect(before, after) }
    };
    after.iter().filter_map(effect).collect()
}

/// What an undo will really do about an effect.
fn reversal(effect: &Effect, notes: &Notes, is_repeated: bool) -> Reversal {
    let noted = effect.claim.as_ref().and_then(|claim| match claims::path_of(claim) {
        Some(path) => notes.before.get(&Key::Path(to_path(&state::name_of(&to_path(path))))),
        None => {
            let mut live = notes.before.range(Key::Live(0, Vec::new())..).map(|(_, noted)| noted);
            live.find(|(reading, _)| readings::claim(reading) == claim.kind.as_ref())
        }
    });
    match (effect.kind(), noted) {
        (EffectKind::Restart | EffectKind::Opaque, _) if is_repeated => Reversal::Repeat,
        (_, Some((reading, _))) if !reading.unkept.is_empty() => Reversal::Impossible,
        (_, Some(_)) => Reversal::Journal,
        (EffectKind::Restart, None) if effect.reversal() == Reversal::Repeat => Reversal::Repeat,
        _ if effect.reversal() == Reversal::Journal => Reversal::Journal,
        _ => Reversal::Impossible,
    }
}
