//! Python's dictionary: ordered, with any value as a key.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::{Equivalent, IndexMap};

use super::{Holds, Scope, Value};

/// Hashing keys is a tenth of a run's work with the standard hasher. This one is seeded at random too.
type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;

#[derive(Clone, Default)]
pub struct Map {
    entries: Entries,
    /// Remembered so that big maps, such as facts, are walked once and not at every use.
    holds: OnceLock<Holds>,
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
        Map::default()
    }

    fn entries_mut(&mut self) -> &mut Entries {
        self.holds.take();
        &mut self.entries
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.entries.get(&Name(name))
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.entries_mut().get_mut(&Name(name))
    }

    /// As `get`, for a key of any type.
    pub fn get_key(&self, key: &Value) -> Option<&Value> {
        self.entries.get(key)
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// A key that is already there keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.entries_mut().insert(key.into(), value.into())
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.entries_mut().shift_remove(&Name(name))
    }

    pub fn iter(&self) -> indexmap::map::Iter<'_, Value, Value> {
        self.entries.iter()
    }

    pub fn keys(&self) -> indexmap::map::Keys<'_, Value, Value> {
        self.entries.keys()
    }

    pub fn values(&self) -> indexmap::map::Values<'_, Value, Value> {
        self.entries.values()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// `hash_behaviour = merge`: maps merge at every depth, and anything else is replaced.
    pub fn merge_recursive(&mut self, other: &Map) {
        for (key, new) in other {
            match (self.entries_mut().get_mut(key), new) {
                (Some(Value::Map(old)), Value::Map(new)) => Arc::make_mut(old).merge_recursive(new),
                _ => {
                    self.insert(key.clone(), new.clone());
                }
            }
        }
    }

    /// The entries by key: numbers in order, then the rest by their text.
    pub(crate) fn sorted(&self) -> Vec<(&Value, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_cached_key(|(key, _)| (key.as_big().is_none(), key.as_big(), key.to_string()));
        entries
    }

    pub(crate) fn holds(&self) -> Holds {
        *self.holds.get_or_init(|| Holds::of(self.keys().chain(self.values())))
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

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(f)
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        self.entries_mut().extend(pairs.into_iter().map(|(key, value)| (key.into(), value.into())));
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Map {
        let mut map = Map::new();
        map.extend(pairs);
        map
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = indexmap::map::Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
