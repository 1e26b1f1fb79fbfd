//! Python's list. It never changes, and one that is made by adding a few items to a long one shares the rest.

mod distinct;

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

pub use distinct::Case;
use distinct::Lookups;
use rpds::VectorSync;

use super::unfinished::UnfinishedEnds;
use super::{Holds, Value};

/// Up to this many items, copying or scanning them is cheaper than anything else.
const SHORT: usize = 32;

/// Its own methods never copy the items. Reading a grown list as a slice does, once.
#[derive(Clone)]
pub struct List(Arc<Inner>);

struct Inner {
    items: Items,
    holds: OnceLock<Holds>,
    lookups: Lookups,
}

enum Items {
    Plain(Vec<Value>),
    Grown(Box<Grown>),
}

struct Grown {
    /// Last item first.
    before: VectorSync<Value>,
    /// Always a plain list.
    middle: List,
    after: VectorSync<Value>,
    slice: OnceLock<Vec<Value>>,
    unfinished: Option<UnfinishedEnds>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Front,
    Back,
}

impl List {
    fn of(items: Items, holds: OnceLock<Holds>) -> List {
        List(Arc::new(Inner { items, holds, lookups: Lookups::default() }))
    }

    pub fn len(&self) -> usize {
        match &self.0.items {
            Items::Plain(items) => items.len(),
            Items::Grown(grown) => grown.before.len() + grown.middle.len() + grown.after.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        let grown = match &self.0.items {
            Items::Plain(items) => return items.get(index),
            Items::Grown(grown) => grown,
        };
        match index.checked_sub(grown.before.len()) {
            None => grown.before.get(grown.before.len() - 1 - index),
            Some(index) => grown.middle.get(index).or_else(|| grown.after.get(index - grown.middle.len())),
        }
    }

    pub fn first(&self) -> Option<&Value> {
        self.get(0)
    }

    pub fn last(&self) -> Option<&Value> {
        self.get(self.len().checked_sub(1)?)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.get(index).unwrap_or(&Value::Null))
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.iter().cloned().collect()
    }

    /// Python's `+`. Its cost is in proportion to the shorter of the two.
    pub fn concat(&self, other: &List) -> List {
        let (long, short, end) =
            if self.len() >= other.len() { (self, other, End::Back) } else { (other, self, End::Front) };
        if short.is_empty() {
            return long.clone();
        } else if long.len() <= SHORT || short.len() > long.len() / 4 {
            return self.iter().chain(other.iter()).cloned().collect();
        }
        let grown = long.grown_by(short, end);
        grown.inherit_lookups(long, short, end);
        grown
    }

    fn grown_by(&self, more: &List, end: End) -> List {
        let (mut before, middle, mut after) = match &self.0.items {
            Items::Plain(_) => (VectorSync::new_sync(), self.clone(), VectorSync::new_sync()),
            Items::Grown(grown) => (grown.before.clone(), grown.middle.clone(), grown.after.clone()),
        };
        match end {
            End::Front => before.extend(more.iter().rev().cloned()),
            End::Back => after.extend(more.iter().cloned()),
        }
        let grown =
            Grown { before, middle, after, slice: OnceLock::new(), unfinished: self.unfinished_after(more, end) };
        List::of(Items::Grown(grown.into()), self.holds().and(more.holds()).into())
    }

    fn unfinished_after(&self, more: &List, end: End) -> Option<UnfinishedEnds> {
        let (before, finished, after) = match self.unfinished_ends() {
            Some(ends) => (ends.before.clone(), ends.finished.clone(), ends.after.clone()),
            None if self.holds().is_finished() && !more.holds().is_finished() => {
                (List::default(), self.clone(), List::default())
            }
            None => return None,
        };
        // A template may go on adding to it for long.
        (before.len() + after.len() <= SHORT).then(|| match end {
            End::Front => UnfinishedEnds { before: more.concat(&before), finished, after },
            End::Back => UnfinishedEnds { before, finished, after: after.concat(more) },
        })
    }

    pub(crate) fn unfinished_ends(&self) -> Option<&UnfinishedEnds> {
        if let Items::Grown(grown) = &self.0.items { grown.unfinished.as_ref() } else { None }
    }

    /// Tells this list from an equal one, for as long as it lives.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn holds(&self) -> Holds {
        *self.0.holds.get_or_init(|| self.iter().map(Holds::around_item).fold(Holds::EMPTY_CONTAINER, Holds::and))
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        match &self.0.items {
            Items::Plain(items) => items,
            Items::Grown(grown) => grown.slice.get_or_init(|| self.to_vec()),
        }
    }
}

impl Default for List {
    fn default() -> List {
        Vec::new().into()
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> List {
        List::of(Items::Plain(items), OnceLock::new())
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> List {
        Vec::from_iter(items).into()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &List) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.len() == other.len() && self.iter().eq(other.iter()))
    }
}

impl Eq for List {}

impl Hash for List {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
        self.iter().for_each(|item| item.hash(state));
    }
}
