//! What a value holds at any depth. Lists and maps remember it, so that a large one is walked once.

use super::{MAX_NESTING, MAX_TEXT, Text, Value};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Holds {
    /// Templates or vaults.
    pub unrendered: bool,
    /// Scopes or undefined values.
    pub deferred: bool,
    /// Undefined values.
    pub failed: bool,
    /// Tuples or `omit`.
    pub transient: bool,
    /// Bytes that are not UTF-8, among its members.
    pub stray_bytes: bool,
    /// Of a list: items of its own that `flatten` would unpack or drop.
    pub unflattened: bool,
    /// How many levels of lists and maps it has.
    pub nesting: u16,
    /// The items of its lists and the values of its maps. A shared one counts each time.
    pub members: u32,
    /// The length of its texts, keys too.
    pub bytes: u32,
}

impl Holds {
    pub(super) const EMPTY_CONTAINER: Holds = Holds {
        unrendered: false,
        deferred: false,
        failed: false,
        transient: false,
        stray_bytes: false,
        unflattened: false,
        nesting: 1,
        members: 0,
        bytes: 0,
    };

    /// Whether a template may give it as it is.
    pub(super) fn is_finished(self) -> bool {
        !(self.deferred || self.transient)
    }

    /// Of a list of this one item.
    pub(super) fn around_item(item: &Value) -> Holds {
        Holds { unflattened: item.as_sequence().is_some() || item.is_null_to_flatten(), ..Holds::around(item) }
    }

    fn around(member: &Value) -> Holds {
        let inner = member.holds();
        Holds {
            unflattened: false,
            stray_bytes: member.has_stray_bytes(),
            nesting: inner.nesting.saturating_add(1),
            members: inner.members.saturating_add(1),
            ..inner
        }
    }

    /// Of a map of this one entry.
    pub(super) fn around_entry(key: &Value, value: &Value) -> Holds {
        Holds { members: 0, ..Holds::around(key) }.and(Holds::around(value))
    }

    /// Of the members of both, side by side.
    pub(super) fn and(self, other: Holds) -> Holds {
        Holds {
            unrendered: self.unrendered | other.unrendered,
            deferred: self.deferred | other.deferred,
            failed: self.failed | other.failed,
            transient: self.transient | other.transient,
            stray_bytes: self.stray_bytes | other.stray_bytes,
            unflattened: self.unflattened | other.unflattened,
            nesting: self.nesting.max(other.nesting),
            members: self.members.saturating_add(other.members),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }

    /// After one member has taken another's place. `None` if the old one may have been the only one of its kind.
    pub(super) fn replacing(self, old: &Value, new: &Value) -> Option<Holds> {
        let (old, new) = (Holds::around(old), Holds::around(new));
        let loses_nothing = Holds { members: 0, bytes: 0, ..old }.and(new) == new;
        if !loses_nothing || self.members == u32::MAX || self.bytes == u32::MAX {
            return None;
        }
        let (members, bytes) = (self.members.saturating_sub(old.members), self.bytes.saturating_sub(old.bytes));
        Some(Holds { members, bytes, ..self }.and(new))
    }
}

impl Value {
    /// Whether rendering has work to do: a template or an inline vault, at any depth.
    pub fn has_template(&self) -> bool {
        self.holds().unrendered
    }

    /// Whether it has bytes that are not UTF-8, at any depth.
    pub fn has_stray_bytes(&self) -> bool {
        match self {
            Value::Str(text) => text.has_stray_bytes(),
            Value::Bytes(bytes) => str::from_utf8(bytes).is_err(),
            other => other.holds().stray_bytes,
        }
    }

    /// Shared members make a list or dictionary cheap that would fill the memory if it were written out.
    pub fn limit_written_size(&self) -> Result<()> {
        let Holds { members, bytes, .. } = self.holds();
        // Each member takes a separator and a space at least.
        if members > 0 && 2 * u64::from(members) + u64::from(bytes) > MAX_TEXT as u64 {
            return Err(Error::new(format!("as text, the {} would be over {} MiB", self.type_name(), MAX_TEXT >> 20)));
        }
        Ok(())
    }

    pub(crate) fn is_null_to_flatten(&self) -> bool {
        let spells_null = |text: &Text| text.len() == "null".len() && matches!(text.as_str(), "None" | "null");
        self.is_null() || self.as_text().is_some_and(spells_null)
    }

    pub(crate) fn limit_nesting(&self) -> Result<()> {
        if usize::from(self.holds().nesting) > MAX_NESTING { Err(too_deep()) } else { Ok(()) }
    }

    pub(crate) fn holds(&self) -> Holds {
        let nothing = Holds::default();
        let length = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        match self {
            Value::Str(text) => Holds { unrendered: text.is_template(), bytes: length(text.len()), ..nothing },
            Value::Bytes(bytes) => Holds { bytes: length(bytes.len()), ..nothing },
            Value::Vault(_) => Holds { unrendered: true, ..nothing },
            Value::Scope(_) => Holds { deferred: true, ..nothing },
            Value::Undefined(_) => Holds { deferred: true, failed: true, ..nothing },
            Value::Omit => Holds { transient: true, ..nothing },
            Value::List(items) => items.holds(),
            Value::Tuple(items) => Holds { transient: true, ..items.holds() },
            Value::Map(map) => map.holds(),
            _ => nothing,
        }
    }
}

pub(crate) fn too_deep() -> Error {
    Error::new(format!("a value is nested more than {MAX_NESTING} deep"))
}
