//! Reads the noted things again when the task is over, and says of each effect whether it can be taken back.

use std::collections::BTreeMap;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::files::state;
use hostwright_host::stake::Reach;
use hostwright_ostext::to_path;
use hostwright_proto::effect::{Kind as EffectKind, Reversal};
use hostwright_proto::{Effect, JournalEntry, PathState, Reading, Subject};

use super::{Ending, Notes, Recorder};
use crate::heal::{claims, fault};
use crate::history::footprints::EDIT_LIMIT;
use crate::history::readings::{self, Key};
use crate::history::shown::{self, TEXT_LIMIT};
use crate::history::store::limits::PATHS_LIMIT;

/// Of one task.
const HIDDEN_CONTENTS: usize = 64;

impl Recorder {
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
            let key = Key::of(reading, 0);
            let is_kept = notes.before.get(&key).is_some_and(|(before, _)| {
                before.unkept.is_empty()
                    && before.path.as_ref().map(|state| &state.sha256)
                        == reading.path.as_ref().map(|state| &state.sha256)
            });
            if let Some(path) = key.path().filter(|path| !is_kept && named.contains_key(*path)) {
                let _ = self.keep(keeper, path);
            }
        }
    }

    /// Ends the task's step, and returns the warnings for it. With nothing noted and nothing to say, it writes nothing.
    pub(crate) fn end(&self, ending: Ending, context: &Context) -> Vec<String> {
        let mut notes = self.notes();
        if notes.has_begun
            || !ending.claims.is_empty()
            || !ending.acts.is_empty()
            || !ending.repeats.is_empty()
            || ending.effects.as_ref().is_some_and(|all| !all.is_empty())
        {
            fault::point("before a task's end is recorded");
            let mut entry = self.read_again(&mut notes, context);
            let is_edit = ending.claims.iter().any(|claim| matches!(claim.kind, Some(Claim::FileKey(_))));
            self.keep_new_texts(&mut notes, &entry.after, is_edit);
            entry.effects = ending.effects.unwrap_or_else(|| differences(&notes, &entry.after, self.actor.uid));
            entry.effects.extend(ending.acts);
            for effect in &mut entry.effects {
                effect.set_reversal(reversal(effect, &notes, !ending.repeats.is_empty()));
            }
            (entry.repeats, entry.failed, entry.ends) = (ending.repeats, ending.failed, true);
            (entry.claims, entry.began) = (ending.claims, self.began);
            // A copy of a hidden file is hidden too.
            let written = entry.after.iter().filter(|_| self.hides()).filter_map(shown::content_word);
            let written = written.take(HIDDEN_CONTENTS).collect();
            if let Err(error) = self.write(&mut notes, entry, written)
                && notes.warnings.is_empty()
            {
                notes.warnings.push(format!("the host's history lacks the end of this task: {error}"));
            }
        }
        notes.keeper = None;
        std::mem::take(&mut notes.warnings)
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
