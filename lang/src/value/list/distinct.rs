//! Finds items in a list, and drops its repeats.
//!
//! A long list that is asked again and again gets an index, which the lists that grow from it take over. So
//! `when: item not in a`, `union` and `unique` do not go through the whole list for each new item.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use super::{End, Items, List, SHORT};
use crate::{Map, Value};

/// An index costs many scans, so a list that is asked only a few times gets none.
const SCANS_BEFORE_INDEX: u8 = 8;

/// Whether texts that differ only in case are different items.
#[derive(Clone, Copy)]
pub enum Case {
    Sensitive,
    Insensitive,
}

impl Case {
    fn key(self, item: &Value) -> Value {
        match (self, item) {
            (Case::Insensitive, Value::Str(text)) => text.to_lowercase().into(),
            _ => item.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct Lookups {
    scans: AtomicU8,
    /// One for each [`Case`].
    indexes: OnceLock<Box<[OnceLock<Index>; 2]>>,
}

#[derive(Clone, Default)]
struct Index {
    /// Each key's first place, less `prepended`.
    places: Map,
    prepended: i128,
    /// The list without its repeats, if it has any.
    distinct: Option<List>,
}

impl Index {
    /// Notes items that stand from this place on. Returns those that are no repeats.
    fn add(&mut self, items: &List, first_place: usize, case: Case) -> List {
        let mut new = Vec::new();
        for (place, item) in (first_place as i128 - self.prepended..).zip(items.iter()) {
            let key = case.key(item);
            if self.places.get_key(&key).is_none() {
                self.places.insert(key, place);
                new.push(item.clone());
            }
        }
        new.into()
    }

    fn of(list: &List, case: Case) -> Index {
        // The list that it has grown from keeps an index too, for when all that was added is dropped again.
        if let Items::Grown(grown) = &list.0.items
            && grown.before.is_empty()
            && let Some(index) =
                grown.middle.index(case).grown(&grown.middle, &grown.after.iter().cloned().collect(), End::Back, case)
        {
            return index;
        }
        let mut index = Index::default();
        let distinct = index.add(list, 0, case);
        index.distinct = (distinct.len() < list.len()).then_some(distinct);
        index
    }

    /// `None` if a repeat in front takes an older item's place.
    fn grown(&self, old: &List, more: &List, end: End, case: Case) -> Option<Index> {
        let mut index = self.clone();
        if end == End::Front {
            index.prepended += more.len() as i128;
        }
        let new = index.add(more, if end == End::Front { 0 } else { old.len() }, case);
        if new.len() == more.len() && self.distinct.is_none() {
            return Some(index);
        } else if end == End::Front {
            return None;
        }
        index.distinct = Some(self.distinct.as_ref().unwrap_or(old).concat(&new));
        Some(index)
    }
}

impl List {
    pub fn contains(&self, item: &Value) -> bool {
        self.position(item).is_some()
    }

    /// Where an equal item first stands.
    pub fn position(&self, item: &Value) -> Option<usize> {
        if self.len() <= SHORT || (self.known_index(Case::Sensitive).is_none() && self.may_scan()) {
            return self.iter().position(|member| member == item);
        }
        let index = self.index(Case::Sensitive);
        usize::try_from(index.places.get_key(item)?.as_whole()? + index.prepended).ok()
    }

    /// Each item once, in the order first seen.
    pub fn distinct(&self, case: Case) -> List {
        if self.len() <= SHORT {
            return Index::default().add(self, 0, case);
        }
        self.index(case).distinct.as_ref().unwrap_or(self).clone()
    }

    fn may_scan(&self) -> bool {
        let count = |scans| (scans < SCANS_BEFORE_INDEX).then(|| scans + 1);
        self.0.lookups.scans.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).is_ok()
    }

    fn slot(&self, case: Case) -> &OnceLock<Index> {
        &self.0.lookups.indexes.get_or_init(Box::default)[case as usize]
    }

    fn known_index(&self, case: Case) -> Option<&Index> {
        self.0.lookups.indexes.get()?[case as usize].get()
    }

    fn index(&self, case: Case) -> &Index {
        self.slot(case).get_or_init(|| Index::of(self, case))
    }

    /// For a list that is `old` with `more` at one end.
    pub(super) fn inherit_lookups(&self, old: &List, more: &List, end: End) {
        self.0.lookups.scans.store(old.0.lookups.scans.load(Ordering::Relaxed), Ordering::Relaxed);
        for case in [Case::Sensitive, Case::Insensitive] {
            match old.known_index(case).map(|index| index.grown(old, more, end, case)) {
                Some(Some(index)) => drop(self.slot(case).set(index)),
                Some(None) => self.0.lookups.scans.store(0, Ordering::Relaxed),
                None => {}
            }
        }
    }
}
