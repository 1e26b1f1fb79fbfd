//! Python's dictionary: ordered, with any value as a key. A large one is cheap to copy and then to add to.

mod record;
mod shared;

use std::fmt;
use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use indexmap::{Equivalent, IndexMap};
use record::Record;
pub use record::Records;
use shared::Shared;

use super::unfinished::UnfinishedKeys;
use super::{Holds, Scope, Value};

/// Up to this many entries, a copy is cheaper than sharing.
const SMALL: usize = 32;

/// Hashing keys is a tenth of a run's work with the standard hasher. This one is seeded at random too.
type Table = IndexMap<Value, Value, foldhash::fast::RandomState>;

#[derive(Clone)]
pub struct Map {
    entries: Entries,
    holds: OnceLock<Holds>,
    unfinished: Option<Arc<UnfinishedKeys>>,
}

#[derive(Clone)]
enum Entries {
    Own(Table),
    Shared(Shared),
    Record(Record),
}

/// Hashes as the `Value` of the same string does.
#[derive(Hash)]
struct Name<'a>(&'a str);

impl Equivalent<Value> for Name<'_> {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl Map {
    pub fn new() -> Map {
        Map::of(Entries::Own(Table::default()))
    }

    fn of(entries: Entries) -> Map {
        Map { entries, holds: OnceLock::new(), unfinished: None }
    }

    fn entry(&self, place: usize) -> Option<(&Value, &Value)> {
        match &self.entries {
            Entries::Own(table) => table.get_index(place),
            Entries::Shared(shared) => shared.entry(place),
            Entries::Record(record) => record.entry(place),
        }
    }

    fn find(&self, key: &(impl Hash + Equivalent<Value>)) -> Option<&Value> {
        let (_, value) = match &self.entries {
            Entries::Own(table) => return table.get(key),
            Entries::Shared(shared) => shared.entry(shared.place_of(key)?)?,
            Entries::Record(record) => record.entry(record.model.get_index_of(key)?)?,
        };
        Some(value)
    }

    fn to_table(&self) -> Table {
        self.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The entries as a table of its own, which is a copy if they were shared.
    fn table_mut(&mut self) -> Option<&mut Table> {
        let is_own = match &mut self.entries {
            Entries::Own(_) => true,
            Entries::Shared(shared) => shared.unshared().is_some(),
            Entries::Record(_) => false,
        };
        if !is_own {
            self.entries = Entries::of(self.to_table());
        }
        match &mut self.entries {
            Entries::Own(table) => Some(table),
            Entries::Shared(shared) => shared.unshared(),
            Entries::Record(_) => None,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(&Name(name))
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.get(name)?;
        (self.holds, self.unfinished) = Default::default();
        self.table_mut()?.get_mut(&Name(name))
    }

    /// As `get`, for a key of any type.
    pub fn get_key(&self, key: &Value) -> Option<&Value> {
        self.find(key)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// A key that is already there keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.insert_values(key.into(), value.into())
    }

    fn insert_values(&mut self, key: Value, value: Value) -> Option<Value> {
        if self.len() > SMALL {
            self.note_unfinished(&key, &value);
        }
        if let Some(holds) = self.holds.take().filter(|_| self.len() > SMALL) {
            let holds = match self.get_key(&key) {
                Some(old) => holds.replacing(old, &value),
                None => Some(holds.and(Holds::around_entry(&key, &value))),
            };
            self.holds = holds.map_or_else(OnceLock::new, OnceLock::from);
        }
        match &mut self.entries {
            Entries::Own(table) if table.len() < SMALL => return table.insert(key, value),
            Entries::Own(table) => self.entries = Entries::Shared(Shared::new(std::mem::take(table))),
            Entries::Shared(shared) => {
                if shared.unshared().is_none() && !shared.is_mostly_changes() {
                    return shared.insert(key, value);
                }
            }
            Entries::Record(_) => {}
        }
        self.table_mut()?.insert(key, value)
    }

    /// Comes before the key is set.
    fn note_unfinished(&mut self, key: &Value, value: &Value) {
        if self.holds.get().is_some_and(|holds| holds.is_finished()) {
            self.unfinished = None;
            if !Holds::around_entry(key, value).is_finished() {
                self.unfinished = Some(Arc::new(UnfinishedKeys { finished: self.clone(), keys: Vec::new() }));
            }
        }
        self.unfinished = self.unfinished.take().and_then(|unfinished| unfinished.with(key));
    }

    pub(crate) fn unfinished_keys(&self) -> Option<&UnfinishedKeys> {
        self.unfinished.as_deref()
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.get(name)?;
        (self.holds, self.unfinished) = Default::default();
        self.table_mut()?.shift_remove(&Name(name))
    }

    pub fn iter(&self) -> Iter<'_> {
        Iter { map: self, places: 0..self.len() }
    }

    pub fn keys(&self) -> Halves<'_> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> Halves<'_> {
        self.iter().map(|(_, value)| value)
    }

    pub fn len(&self) -> usize {
        match &self.entries {
            Entries::Own(table) => table.len(),
            Entries::Shared(shared) => shared.len(),
            Entries::Record(record) => record.model.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// `hash_behaviour = merge`: maps merge at every depth, and anything else is replaced.
    pub fn merge_recursive(&mut self, other: &Map) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        for (key, new) in other {
            let mut merged = new.clone();
            if let (Some(Value::Map(old)), Value::Map(new)) = (self.get_key(key), new) {
                let mut inner = old.clone();
                Arc::make_mut(&mut inner).merge_recursive(new);
                merged = Value::Map(inner);
            }
            self.insert(key, merged);
        }
    }

    /// The entries by key: numbers in order, then the rest by their text.
    pub(crate) fn sorted(&self) -> Vec<(&Value, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_cached_key(|(key, _)| (key.as_big().is_none(), key.as_big(), key.to_string()));
        entries
    }

    pub(super) fn holds(&self) -> Holds {
        let entries = self.iter().map(|(key, value)| Holds::around_entry(key, value));
        *self.holds.get_or_init(|| entries.fold(Holds::EMPTY_CONTAINER, Holds::and))
    }
}

impl Entries {
    fn of(table: Table) -> Entries {
        if table.len() > SMALL { Entries::Shared(Shared::new(table)) } else { Entries::Own(table) }
    }
}

#[derive(Clone)]
pub struct Iter<'a> {
    map: &'a Map,
    places: Range<usize>,
}

/// The keys, or the values.
type Halves<'a> = std::iter::Map<Iter<'a>, fn((&'a Value, &'a Value)) -> &'a Value>;

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a Value, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.map.entry(self.places.next()?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.places.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.map.entry(self.places.next_back()?)
    }
}

impl Scope for Map {
    fn get(&self, name: &str) -> Option<Value> {
        Map::get(self, name).cloned()
    }

    fn names(&self) -> Vec<String> {
        self.keys().map(Value::to_string).collect()
    }
}

impl Default for Map {
    fn default() -> Map {
        Map::new()
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        self.len() == other.len() && self.iter().all(|(key, value)| other.get_key(key) == Some(value))
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.insert(key, value);
        }
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Map {
        Map::of(Entries::of(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(mut self) -> Self::IntoIter {
        self.table_mut().map(std::mem::take).unwrap_or_default().into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a>;

    fn into_iter(self) -> Iter<'a> {
        self.iter()
    }
}
