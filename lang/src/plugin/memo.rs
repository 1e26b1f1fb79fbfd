//! What plugins have made of long lists, dictionaries and texts.
//!
//! Each item of a loop, and each host, may ask for the same `all | map('lower')`. It is worked out twice, and then kept.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use hashlink::LruCache;

use super::Arguments;
use crate::mask::Mask;
use crate::sync::lock;
use crate::value::text::SHORT_TEXT;
use crate::{Result, Value};

/// A longer list or dictionary is known by its address, and a shorter one by its members.
pub(crate) const SHORT: usize = 64;
/// The most members at all depths that a short one may have.
const MOST_COMPARED: u32 = 256;
/// How many calls are known, with those that have been made only once.
const CALLS: usize = 64;
/// In bytes, roughly. The last few results may take more, since a chain of filters needs them all.
const MOST_KEPT: usize = 64 << 20;
const ALWAYS_KEPT: usize = 8;

thread_local! {
    static OUTSIDE_READS: Cell<u64> = const { Cell::new(0) };
}

/// The running plugin's result depends on more than its arguments. So does that of a `map` which has called it.
pub(crate) fn note_outside_read() {
    OUTSIDE_READS.set(OUTSIDE_READS.get() + 1);
}

/// Its function's address and its names. Two plugins may share either.
type PluginId = (usize, &'static str);

pub(super) struct Memo(Mutex<LruCache<u64, Option<Kept>>>);

struct Kept {
    plugin: PluginId,
    /// It keeps them alive, so that their addresses stay theirs.
    values: Vec<Value>,
    positional: usize,
    /// A result is searched for secrets as it is made, so it is made anew when there are more.
    mask_generation: u64,
    result: Value,
}

impl Default for Memo {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(CALLS)))
    }
}

impl Memo {
    pub(super) fn call(
        &self,
        plugin: PluginId,
        (input, given): (Value, Arguments),
        mask: &Mask,
        invoke: impl FnOnce(Value, Arguments) -> Result<Value>,
    ) -> Result<Value> {
        let values = || {
            let named = given.named.iter().flat_map(|(name, value)| [name, value]);
            [&input].into_iter().chain(&given.positional).chain(named)
        };
        if !values().any(|value| address(value).is_some()) || values().any(|value| value.holds().deferred) {
            return invoke(input, given);
        }
        let (values, positional) = (Vec::from_iter(values().cloned()), given.positional.len());
        let (key, mask_generation) = (digest(plugin, &values), mask.generation());
        let is_repeated = match lock(&self.0).get(&key) {
            Some(Some(kept))
                if (kept.plugin, kept.positional, kept.mask_generation) == (plugin, positional, mask_generation)
                    && are_same(kept.values.iter(), values.iter()) =>
            {
                return Ok(kept.result.clone());
            }
            known => known.is_some(),
        };
        let outside_reads = OUTSIDE_READS.get();
        let result = invoke(input, given)?;
        let is_kept = is_repeated && OUTSIDE_READS.get() == outside_reads && !result.holds().deferred;
        self.note(key, is_kept.then(|| Kept { plugin, values, positional, mask_generation, result: result.clone() }));
        Ok(result)
    }

    fn note(&self, key: u64, kept: Option<Kept>) {
        let (mut calls, has_grown) = (lock(&self.0), kept.is_some());
        calls.insert(key, kept);
        let size =
            |calls: &LruCache<_, Option<Kept>>| calls.iter().flat_map(|(_, kept)| kept).map(Kept::size).sum::<usize>();
        while has_grown && calls.len() > ALWAYS_KEPT && size(&calls) > MOST_KEPT {
            calls.remove_lru();
        }
    }
}

impl Kept {
    fn size(&self) -> usize {
        let holds = self.result.holds();
        holds.members as usize * size_of::<Value>() + holds.bytes as usize
    }
}

/// `None` for a value that is short enough to compare.
fn address(value: &Value) -> Option<usize> {
    let is_long = |length: usize| length > SHORT || value.holds().members > MOST_COMPARED;
    match value {
        Value::List(items) | Value::Tuple(items) if is_long(items.len()) => Some(items.identity()),
        Value::Map(map) if is_long(map.len()) => Some(Arc::as_ptr(map).addr()),
        Value::Str(text) if text.len() > SHORT_TEXT => Some(text.identity()),
        _ => None,
    }
}

fn digest(plugin: PluginId, values: &[Value]) -> u64 {
    fn add(value: &Value, hasher: &mut DefaultHasher) {
        match (address(value), value) {
            (Some(address), _) => address.hash(hasher),
            (None, Value::List(items) | Value::Tuple(items)) => items.iter().for_each(|item| add(item, hasher)),
            (None, Value::Map(map)) => map.keys().chain(map.values()).for_each(|member| add(member, hasher)),
            (None, scalar) => scalar.hash(hasher),
        }
    }
    let mut hasher = DefaultHasher::new();
    plugin.hash(&mut hasher);
    values.iter().for_each(|value| add(value, &mut hasher));
    hasher.finish()
}

/// Stricter than `==`, by which `1`, `1.0` and `true` are one. When in doubt, they differ.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        _ if std::mem::discriminant(a) != std::mem::discriminant(b) => false,
        _ if address(a).is_some() => address(a) == address(b),
        (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => are_same(a.iter(), b.iter()),
        (Value::Map(a), Value::Map(b)) => are_same(a.keys(), b.keys()) && are_same(a.values(), b.values()),
        (Value::Str(a), Value::Str(b)) => a.identity() == b.identity() || (a.is_plain() && b.is_plain() && a == b),
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Null | Value::Bool(_) | Value::Int(_), _) => a == b,
        _ => false,
    }
}

fn are_same<'a>(a: impl Iterator<Item = &'a Value>, b: impl Iterator<Item = &'a Value>) -> bool {
    a.size_hint() == b.size_hint() && a.zip(b).all(|(a, b)| is_same(a, b))
}
