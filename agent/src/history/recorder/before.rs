//! Notes what is at stake, and keeps the content that is about to be lost.

use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node::Kind;
use hostwright_host::files::state::{self, Found};
use hostwright_host::stake::{Reach, Stake, Witness};
use hostwright_ostext::to_path;
use hostwright_proto::{JournalEntry, Reading, Subject};

use super::{Notes, Recorder};
use crate::heal::fault;
use crate::history::keeper::Keeper;
use crate::history::readings::{self, Key};
use crate::history::store::limits::{CHANGE_LIMIT, PATHS_LIMIT};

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
                    let name = state::name_of(path);
                    if self.add_path(&mut notes, (to_path(&name), *reach, intended), &mut entry, context)? {
                        words.push(name);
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

impl Notes {
    fn is_in_kept_tree(&self, path: &Path) -> bool {
        let noted = path.ancestors().skip(1).filter_map(|folder| self.before.get(&Key::Path(folder.into())));
        let mut trees = noted.filter(|(_, reach)| *reach == Reach::Tree).peekable();
        trees.peek().is_some() && trees.all(|(reading, _)| reading.unkept.is_empty())
    }
}

impl Recorder {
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

    pub(super) fn keep(&self, keeper: &mut dyn Keeper, path: &Path) -> Result<Vec<u8>> {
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
        (path, reach, intended): (PathBuf, Reach, &[u8]),
        entry: &mut JournalEntry,
        context: &Context,
    ) -> Result<bool> {
        let (key, count) = (Key::Path(path.clone()), entry.before.len());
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
}
