//! The entries of a large map. Its copies share them, and each keeps its own changes beside them.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use indexmap::Equivalent;
use rpds::{HashTrieMapSync, VectorSync};

use super::Table;
use crate::Value;

type Trie<K, V> = HashTrieMapSync<K, V, foldhash::fast::RandomState>;

#[derive(Clone)]
pub(super) struct Shared {
    base: Arc<Table>,
    changes: Option<Box<Changes>>,
}

#[derive(Clone)]
struct Changes {
    /// By their places in the base.
    replaced: Trie<usize, Value>,
    added: VectorSync<(Value, Value)>,
    /// Places in `added`, by the key's hash or else the next free number. A trie of keys could not be asked for a `&str`.
    places: Trie<u64, usize>,
}

impl Shared {
    pub(super) fn new(table: Table) -> Shared {
        Shared { base: Arc::new(table), changes: None }
    }

    pub(super) fn len(&self) -> usize {
        self.base.len() + self.changes.as_ref().map_or(0, |changes| changes.added.len())
    }

    pub(super) fn place_of(&self, key: &(impl Hash + Equivalent<Value>)) -> Option<usize> {
        self.base.get_index_of(key).or_else(|| {
            let changes = self.changes.as_ref()?;
            Some(self.base.len() + changes.probe(self.base.hasher().hash_one(key), key).ok()?)
        })
    }

    pub(super) fn entry(&self, place: usize) -> Option<(&Value, &Value)> {
        let Some(changes) = &self.changes else { return self.base.get_index(place) };
        match self.base.get_index(place) {
            Some((key, value)) => Some((key, changes.replaced.get(&place).unwrap_or(value))),
            None => changes.added.get(place - self.base.len()).map(|(key, value)| (key, value)),
        }
    }

    /// The table itself, if nothing else shares it.
    pub(super) fn unshared(&mut self) -> Option<&mut Table> {
        if self.changes.is_some() { None } else { Arc::get_mut(&mut self.base) }
    }

    /// Whether a copy has become cheaper than the changes that it would spare.
    pub(super) fn is_mostly_changes(&self) -> bool {
        self.changes.as_ref().is_some_and(|changes| changes.added.len() + changes.replaced.size() > self.base.len())
    }

    pub(super) fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        let changes = self.changes.get_or_insert_with(Changes::none);
        if let Some((place, _, original)) = self.base.get_full(&key) {
            let old = changes.replaced.get(&place).unwrap_or(original).clone();
            changes.replaced.insert_mut(place, value);
            return Some(old);
        }
        match changes.probe(self.base.hasher().hash_one(&key), &key) {
            Ok(place) => changes.added.get_mut(place).map(|(_, old)| std::mem::replace(old, value)),
            Err(free) => {
                changes.places.insert_mut(free, changes.added.len());
                changes.added.push_back_mut((key, value));
                None
            }
        }
    }
}

impl Changes {
    fn none() -> Box<Changes> {
        Box::new(Changes {
            replaced: Trie::new_with_hasher_and_ptr_kind(Default::default()),
            added: VectorSync::new_sync(),
            places: Trie::new_with_hasher_and_ptr_kind(Default::default()),
        })
    }

    /// The key's place in `added`, or else the number that is free for it.
    fn probe(&self, mut hash: u64, key: &impl Equivalent<Value>) -> Result<usize, u64> {
        while let Some(&place) = self.places.get(&hash) {
            if self.added.get(place).is_some_and(|(known, _)| key.equivalent(known)) {
                return Ok(place);
            }
            hash = hash.wrapping_add(1);
        }
        Err(hash)
    }
}
