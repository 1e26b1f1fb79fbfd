//! Where a task's entries go: straight into the store, or for a user other than root to the process that has it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use hostwright_proto::discretion::Rule;
use hostwright_proto::{JournalEntry, Operation};

use super::recorded::Recorded;
use super::store::{Filed, Store};
use super::{closing, now};

/// More new content than this is synced with its whole filesystem.
const SYNCED_ONE_BY_ONE: usize = 16;

/// The open journal of one operation.
pub(crate) trait Keeper: Send {
    /// Fails if there is no room for this much content.
    fn reserve(&mut self, bytes: u64) -> io::Result<()>;
    /// Stores at most `size` bytes, and returns their SHA-256.
    fn keep(&mut self, content: &mut dyn Read, size: u64) -> io::Result<Vec<u8>>;
    /// One that names content which is about to be lost is on the disk when this returns, and so is that content.
    fn append(&mut self, entry: JournalEntry) -> io::Result<()>;
    fn withhold(&mut self, rule: Rule) -> io::Result<()>;
    /// See [`closing::close`].
    fn close(&mut self, is_finished: bool) -> io::Result<()>;
}

pub(crate) struct Direct {
    store: Store,
    filed: Filed,
    unsynced: Vec<Vec<u8>>,
    growth: u64,
}

impl Direct {
    pub(crate) fn open(store: &Store, operation: &Operation) -> io::Result<Self> {
        Self::open_as_of(store, operation, now())
    }

    pub(crate) fn open_as_of(store: &Store, operation: &Operation, time: i64) -> io::Result<Self> {
        Ok(Self::of(store, store.begin(operation, time)?))
    }

    /// None if the operation has changed nothing.
    pub(crate) fn find(store: &Store, id: &str) -> Option<Self> {
        store.find(id).map(|filed| Self::of(store, filed))
    }

    pub(super) fn of(store: &Store, filed: Filed) -> Self {
        Self { store: store.clone(), filed, unsynced: Vec::new(), growth: 0 }
    }

    /// Keeps a file that never changes, without a copy.
    pub(crate) fn share(&mut self, file: &Path, sha256: &[u8]) -> io::Result<()> {
        self.store.link_content(file, sha256, self.filed.time)
    }

    /// Has what was kept reach the disk.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        let unsynced = std::mem::take(&mut self.unsynced);
        if unsynced.len() > SYNCED_ONE_BY_ONE {
            return self.store.sync();
        }
        unsynced.iter().try_for_each(|sha256| File::open(self.store.content_path(sha256))?.sync_all())
    }
}

impl Keeper for Direct {
    fn reserve(&mut self, bytes: u64) -> io::Result<()> {
        self.store.reserve(bytes)
    }

    fn keep(&mut self, content: &mut dyn Read, size: u64) -> io::Result<Vec<u8>> {
        let added = self.store.add_content(&mut content.take(size), self.filed.time)?;
        self.growth += added.growth;
        self.unsynced.push(added.sha256.clone());
        Ok(added.sha256)
    }

    fn append(&mut self, mut entry: JournalEntry) -> io::Result<()> {
        let mut states = entry.before.iter().flat_map(|reading| &reading.path);
        let is_at_risk = entry.baseline.is_some() || states.any(|state| !state.sha256.is_empty());
        if is_at_risk {
            self.sync()?;
        }
        self.unsynced.clear();
        if entry.time == 0 {
            entry.time = now();
        }
        let growth = self.filed.append(&entry, is_at_risk || entry.step == 0)?;
        self.store.grow(growth + std::mem::take(&mut self.growth)).map(drop)
    }

    fn withhold(&mut self, rule: Rule) -> io::Result<()> {
        self.store.withhold(rule)
    }

    fn close(&mut self, is_finished: bool) -> io::Result<()> {
        match closing::close(Recorded::read(&self.filed)?, is_finished) {
            closing::Ending::Forget => self.filed.remove(),
            closing::Ending::Add(entry) => self.append(*entry),
            closing::Ending::Leave => Ok(()),
        }
    }
}
