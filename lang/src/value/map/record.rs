//! Maps that are much alike, as the files that `find` returns are. Each stores only where it differs from a model.

use std::sync::Arc;

use super::{Entries, Map, Table};
use crate::Value;

#[derive(Clone)]
pub(super) struct Record {
    pub(super) model: Arc<Table>,
    /// A bit for each place whose value is in `own`.
    differs: u64,
    own: Box<[Value]>,
}

impl Record {
    pub(super) fn entry(&self, place: usize) -> Option<(&Value, &Value)> {
        let (key, usual) = self.model.get_index(place)?;
        let bit = 1 << place;
        if self.differs & bit == 0 {
            return Some((key, usual));
        }
        Some((key, self.own.get((self.differs & (bit - 1)).count_ones() as usize)?))
    }
}

/// Makes the maps of one list.
#[derive(Default)]
pub struct Records {
    model: Arc<Table>,
}

impl Records {
    /// The same map as `collect` would make.
    pub fn make(&mut self, entries: Vec<(Value, Value)>) -> Map {
        if entries.len() > u64::BITS as usize {
            return entries.into_iter().collect();
        }
        let has_same_keys = entries.len() == self.model.len()
            && entries.iter().zip(self.model.keys()).all(|((key, _), usual)| is_identical(key, usual));
        let (mut differs, mut own) = (0, Vec::new());
        if has_same_keys {
            for (place, ((_, value), usual)) in entries.into_iter().zip(self.model.values()).enumerate() {
                if !is_identical(&value, usual) {
                    differs |= 1 << place;
                    own.push(value);
                }
            }
        } else {
            self.model = Arc::new(entries.into_iter().collect());
        }
        Map::of(Entries::Record(Record { model: self.model.clone(), differs, own: own.into() }))
    }
}

/// Python's equality would take `1` for `True`, and would not mind where a text is from.
fn is_identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Null, Value::Null) => true,
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Str(a), Value::Str(b)) => a.identity() == b.identity() || (a.is_plain() && b.is_plain() && a == b),
        _ => false,
    }
}
