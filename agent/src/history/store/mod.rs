//! The history's folder: a `journal` for each operation, the `content` that those name, and the rules of `discretion`.

mod content;
pub(super) mod discretion;
mod journal;
pub(crate) mod limits;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hostwright_host::files::draft::Draft;
use hostwright_proto::{JournalEntry, Operation};

use super::now;
use crate::resident::paths::{self, STATE, cannot, files_in};

#[derive(Clone)]
pub(crate) struct Store {
    folder: PathBuf,
}

/// An operation's journal.
#[derive(Clone)]
pub(crate) struct Filed {
    pub(super) id: String,
    /// When it was begun. Each is later than the one before, whatever the clock does.
    pub(super) time: i64,
    path: PathBuf,
}

impl Filed {
    pub(super) fn entries(&self) -> io::Result<Vec<JournalEntry>> {
        journal::read(&self.path).map_err(cannot("read", &self.path))
    }

    /// Returns how much the store has grown.
    pub(super) fn append(&self, entry: &JournalEntry, is_durable: bool) -> io::Result<u64> {
        journal::append(&self.path, entry, is_durable).map_err(cannot("write", &self.path))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        paths::remove(&self.path).map(drop)
    }
}

impl Store {
    /// Root's, or the one that another user keeps where root cannot be had.
    pub(crate) fn own() -> io::Result<Self> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
        if let Some(folder) = variable("HOSTWRIGHT_HISTORY_FOLDER").filter(|_| cfg!(debug_assertions)) {
            return Ok(Self { folder });
        } else if nix::unistd::geteuid().is_root() {
            return Ok(Self { folder: Path::new(STATE).join("history") });
        }
        let state = variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let state = state.ok_or_else(|| io::Error::other("this user has no home to keep a history in"))?;
        Ok(Self { folder: state.join("hostwright/history") })
    }

    fn journal_folder(&self) -> PathBuf {
        self.folder.join("journals")
    }

    fn content_folder(&self) -> PathBuf {
        self.folder.join("content")
    }

    pub(super) fn footprints_folder(&self, baseline: &str) -> PathBuf {
        self.folder.join("footprints").join(baseline)
    }

    fn take_turn(&self) -> io::Result<File> {
        let turn = File::open(&self.folder).map_err(cannot("open", &self.folder))?;
        turn.lock().map(|()| turn)
    }

    /// Keeps a second undo away while it is held.
    pub(super) fn lock_for_undo(&self) -> io::Result<File> {
        let turn = File::open(self.journal_folder())?;
        turn.try_lock().map_err(|_| io::Error::other("another undo is at work on this host"))?;
        Ok(turn)
    }

    /// The newest first.
    pub(super) fn operations(&self) -> Vec<Filed> {
        let filed = |file: fs::DirEntry| {
            let name = file.file_name();
            let (time, id) = name.to_str()?.split_once('-')?;
            Some(Filed { id: id.into(), time: time.parse().ok()?, path: file.path() })
        };
        let mut all = Vec::from_iter(files_in(&self.journal_folder()).filter_map(filed));
        all.sort_unstable_by_key(|filed| std::cmp::Reverse(filed.time));
        all
    }

    pub(super) fn find(&self, id: &str) -> Option<Filed> {
        self.operations().into_iter().find(|filed| filed.id == id)
    }

    /// The operation's journal, which is begun if it has none.
    pub(super) fn begin(&self, operation: &Operation, time: i64) -> io::Result<Filed> {
        let id = &operation.id;
        if let Some(filed) = self.find(id) {
            return Ok(filed);
        } else if !(1..=64).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(io::Error::other("the operation's id is not hexadecimal"));
        }
        for folder in [self.journal_folder(), self.content_folder()] {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(cannot("make", &folder))?;
        }
        self.expire()?;
        let _turn = self.take_turn()?;
        let all = self.operations();
        if let Some(filed) = all.iter().find(|filed| filed.id == *id) {
            return Ok(filed.clone());
        }
        let first = JournalEntry { time, operation: Some(operation.clone()), ..JournalEntry::default() };
        let time = all.first().map_or(0, |newest| newest.time.saturating_add(1)).max(now());
        let path = self.journal_folder().join(format!("{time}-{id}"));
        let write = || {
            let mut draft = Draft::of(&path, 0o600)?;
            draft.file().write_all(&journal::begin(&first)?)?;
            draft.file().sync_data()?;
            draft.replace()
        };
        write().map_err(cannot("write", &path))?;
        Ok(Filed { id: id.clone(), time, path })
    }

    /// Has all that has been written to the store reach the disk.
    pub(super) fn sync(&self) -> io::Result<()> {
        Ok(nix::unistd::syncfs(File::open(&self.folder)?)?)
    }

    /// Removes these operations with the content that only they need, and the whole store if it has no others.
    pub(super) fn forget(&self, gone: &[Filed]) -> io::Result<()> {
        gone.iter().try_for_each(Filed::remove)?;
        let others = self.operations();
        if others.is_empty() {
            paths::remove(&self.folder)?;
            let _ = self.folder.parent().filter(|parent| parent.ends_with("hostwright")).map(fs::remove_dir);
            return Ok(());
        }
        let mut needed = BTreeSet::new();
        for entry in others.iter().map(Filed::entries).collect::<io::Result<Vec<_>>>()?.iter().flatten() {
            let states = entry.before.iter().chain(&entry.after).flat_map(|reading| &reading.path);
            needed.extend(states.map(|state| self.content_path(&state.sha256)));
        }
        for file in files_in(&self.content_folder()).filter(|file| !needed.contains(&file.path())) {
            paths::remove(file.path())?;
        }
        self.sweep()
    }
}
