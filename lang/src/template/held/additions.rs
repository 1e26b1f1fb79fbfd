//! `append`, `extend` and `update` on a list or dictionary that has not been opened, and need not be for them.
//!
//! A scalar has no identity, so it goes into the value itself. Anything else waits in a slot beside it.

use std::sync::Arc;

use super::{Contents, Held, Slot, entries_of, is_ours};
use crate::python::limit_items;
use crate::sync::lock;
use crate::template::run::Run;
use crate::{List, Result, Value};

impl Run {
    /// Returns false if the call is another, or the receiver is open. Nothing has changed then.
    pub(super) fn add_unopened(&self, held: &Held, name: &str, args: &[Slot]) -> Result<bool> {
        let is_list = match held.resolved().map(|lazy| lazy.value) {
            Some(Value::List(_)) => true,
            Some(Value::Map(_)) => false,
            _ => match *lock(&held.contents) {
                Contents::Appended(..) => true,
                Contents::Updated(..) => false,
                _ => return Ok(false),
            },
        };
        match (name, args) {
            ("append", [item]) if is_list => {
                self.require_defined(item)?;
                self.append_unopened(held, vec![item.clone()])
            }
            ("extend", [more]) if is_list => self.append_unopened(held, self.members(more)?),
            ("update", [other]) if !is_list => {
                Ok(entries_of(other).is_some_and(|more| self.update_unopened(held, more)))
            }
            _ => Ok(false),
        }
    }

    fn append_unopened(&self, held: &Held, more: Vec<Slot>) -> Result<bool> {
        let scalars: Option<List> = more.iter().map(|item| self.scalar(item)).collect();
        let mut contents = lock(&held.contents);
        let (closed, waiting) = match &mut *contents {
            Contents::Closed(closed) => (closed, None),
            Contents::Appended(closed, waiting) => (closed, Some(waiting)),
            _ => return Ok(false),
        };
        let Value::List(items) = &mut closed.value else { return Ok(false) };
        limit_items(items.len() + waiting.as_ref().map_or(0, |waiting| waiting.len()) + more.len())?;
        match (waiting, scalars) {
            (Some(waiting), _) => waiting.extend(more),
            (None, Some(scalars)) => *items = items.concat(&scalars),
            (None, None) => *contents = Contents::Appended(closed.clone(), more),
        }
        Ok(true)
    }

    fn update_unopened(&self, held: &Held, more: indexmap::IndexMap<Value, Slot>) -> bool {
        let scalars: Option<Vec<Value>> = more.values().map(|value| self.scalar(value)).collect();
        let mut contents = lock(&held.contents);
        match (&mut *contents, scalars) {
            (Contents::Updated(_, waiting), _) => waiting.extend(more),
            (Contents::Closed(closed), None) => *contents = Contents::Updated(closed.clone(), more),
            (Contents::Closed(closed), Some(scalars)) => {
                let Value::Map(map) = &mut closed.value else { return false };
                Arc::make_mut(map).extend(more.into_keys().zip(scalars));
            }
            _ => return false,
        }
        true
    }

    /// Its value, if that is a scalar and needs no rendering.
    pub(super) fn scalar(&self, slot: &Slot) -> Option<Value> {
        let value = match slot.downcast_object_ref::<Held>() {
            Some(held) => match &*lock(&held.contents) {
                Contents::Closed(lazy) => lazy.value.clone(),
                _ => return None,
            },
            None if is_ours(slot) => self.value(slot),
            None => return None,
        };
        let is_scalar = matches!(value, Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Str(_));
        (is_scalar && !value.has_template()).then_some(value)
    }
}
