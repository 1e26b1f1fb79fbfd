//! Our values inside minijinja, and the lists and dictionaries that a template changes.
//!
//! A [`Value`] is immutable. When a template calls `append` and the like, a list or dictionary is *opened* into slots
//! of its own, which every name for it shares, and is turned back into a value when a filter or the output needs one.

mod additions;

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};

use super::context::{Lazy, missing};
use super::functions;
use super::run::Run;
use crate::methods::is_mutator;
use crate::plugin::{Arguments, PluginContext};
use crate::python::{limit_items, ops, position};
use crate::sync::lock;
use crate::value::{MAX_NESTING, too_deep};
use crate::{Error, ErrorKind, Map, Result, Value};

/// A value on minijinja's stack: one of its scalars or objects, or a [`Held`].
pub(super) type Slot = minijinja::Value;

struct Held {
    contents: Mutex<Contents>,
    /// How many literals it is wrapped in, which a loop could otherwise raise without limit.
    nesting: usize,
}

#[derive(Clone)]
enum Contents {
    /// A variable that has been named, and not yet used.
    Unread(Lazy),
    Closed(Lazy),
    /// A closed dictionary's `keys()`, which are listed only if they are used for more than `in` and `length`.
    Keys(Lazy),
    /// A closed list or dictionary, and what has been added to it.
    Appended(Lazy, Vec<Slot>),
    Updated(Lazy, IndexMap<Value, Slot>),
    List(Vec<Slot>),
    Tuple(Vec<Slot>),
    Dict(IndexMap<Value, Slot>),
}

fn slot(contents: Contents) -> Slot {
    Slot::from_object(Held { contents: Mutex::new(contents), nesting: 0 })
}

pub(super) fn variable(raw: Lazy) -> Slot {
    if raw.value.has_own_work() { slot(Contents::Unread(raw)) } else { closed(raw) }
}

fn closed(lazy: Lazy) -> Slot {
    match lazy.value {
        Value::Null => Slot::from(()),
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => i64::try_from(number).map_or(number.into(), Slot::from),
        Value::Float(number) => number.into(),
        _ => slot(Contents::Closed(lazy)),
    }
}

pub(super) fn is_ours(slot: &Slot) -> bool {
    slot.as_object().is_none() || slot.downcast_object_ref::<Held>().is_some()
}

/// The length of an opened list or dictionary, without making a value of it.
pub(super) fn opened_length(slot: &Slot) -> Option<usize> {
    slot.downcast_object_ref::<Held>()?.opened_length()
}

/// The same for whether a dictionary has a key.
pub(super) fn opened_has_key(slot: &Slot, key: impl FnOnce() -> Result<Value>) -> Result<Option<bool>> {
    let Some(held) = slot.downcast_object_ref::<Held>() else { return Ok(None) };
    if !matches!(*lock(&held.contents), Contents::Dict(_) | Contents::Updated(..) | Contents::Keys(_)) {
        return Ok(None);
    }
    let key = key()?;
    Ok(match &*lock(&held.contents) {
        Contents::Dict(entries) => Some(entries.contains_key(&key)),
        Contents::Keys(Lazy { value: Value::Scope(scope), .. }) => {
            Some(key.as_str().map_or(Ok(false), |name| scope.lists(name))?)
        }
        Contents::Keys(lazy) => Some(ops::contains(&lazy.value, &key)?),
        Contents::Updated(lazy, entries) => Some(entries.contains_key(&key) || ops::contains(&lazy.value, &key)?),
        _ => None,
    })
}

/// What `| list` makes of a large dictionary or its keys, without listing them yet.
pub(super) fn unlisted_keys(container: &Slot) -> Option<Slot> {
    const LARGE: usize = 256;
    let held = container.downcast_object_ref::<Held>()?;
    let keys = if let Contents::Keys(lazy) = &*lock(&held.contents) { Some(lazy.clone()) } else { None };
    let lazy = keys.or_else(|| held.resolved())?;
    lazy.value.as_map().is_some_and(|map| map.len() > LARGE).then(|| slot(Contents::Keys(lazy)))
}

/// Opens a dictionary, for another to take its entries.
fn entries_of(slot: &Slot) -> Option<IndexMap<Value, Slot>> {
    let held = slot.downcast_object_ref::<Held>()?;
    held.open();
    if let Contents::Dict(entries) = &*lock(&held.contents) { Some(entries.clone()) } else { None }
}

impl Value {
    fn has_only_scalars(&self) -> bool {
        let holds = self.holds();
        holds.nesting == 1 && !holds.unrendered
    }

    /// Whether reading it could mean rendering something.
    fn has_own_work(&self) -> bool {
        matches!(self, Value::List(_) | Value::Map(_)) || self.has_template()
    }
}

impl Held {
    /// The resolved value, unless it has been opened.
    fn resolved(&self) -> Option<Lazy> {
        let mut contents = lock(&self.contents);
        if let Contents::Keys(Lazy { value, context }) = &*contents {
            *contents = Contents::Closed(context.lazy(ops::iterate(value).map_or_else(Value::Undefined, Value::from)));
        }
        let (Contents::Unread(lazy) | Contents::Closed(lazy)) = &*contents else { return None };
        let (lazy, is_unread) = (lazy.clone(), matches!(*contents, Contents::Unread(_)));
        drop(contents);
        let lazy = if is_unread { lazy.context.read(lazy.value) } else { lazy.resolve() };
        *lock(&self.contents) = Contents::Closed(lazy.clone());
        Some(lazy)
    }

    fn open(&self) {
        let resolved = self.resolved();
        let mut contents = lock(&self.contents);
        let (Lazy { value, context }, items, entries) = match (&*contents, resolved) {
            (_, Some(lazy)) => (lazy, Vec::new(), IndexMap::new()),
            (Contents::Appended(lazy, items), _) => (lazy.clone(), items.clone(), IndexMap::new()),
            (Contents::Updated(lazy, entries), _) => (lazy.clone(), Vec::new(), entries.clone()),
            _ => return,
        };
        let member = |member: &Value| closed(context.lazy(member.clone()));
        *contents = match &value {
            Value::List(first) => Contents::List(first.iter().map(member).chain(items).collect()),
            Value::Map(first) => {
                Contents::Dict(first.iter().map(|(key, value)| (ops::key(key), member(value))).chain(entries).collect())
            }
            _ => return,
        };
    }

    /// `None` unless it has been opened, or added to.
    fn opened_length(&self) -> Option<usize> {
        if matches!(*lock(&self.contents), Contents::Updated(..)) {
            self.open();
        }
        match &*lock(&self.contents) {
            Contents::List(items) | Contents::Tuple(items) => Some(items.len()),
            Contents::Dict(entries) => Some(entries.len()),
            Contents::Keys(lazy) => lazy.value.as_map().map(Map::len),
            Contents::Appended(lazy, items) => Some(lazy.value.as_sequence()?.len() + items.len()),
            _ => None,
        }
    }

    /// The keys of an opened dictionary are given as `key` makes them.
    fn members(&self, key: impl Fn(&Value) -> Slot) -> Result<Vec<Slot>> {
        if let Some(Lazy { value, context }) = self.resolved() {
            return Ok(context.iterate(&value)?.into_iter().map(|member| closed(context.lazy(member))).collect());
        }
        self.open();
        Ok(match &*lock(&self.contents) {
            Contents::List(items) | Contents::Tuple(items) => items.clone(),
            Contents::Dict(entries) => entries.keys().map(key).collect(),
            _ => Vec::new(),
        })
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<value>")
    }
}

/// minijinja itself only unpacks a value, loops over it recursively, or tests it in `and` and `or`.
impl Object for Held {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Iterable
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.members(|key| key.to_string().into()).map_or(Enumerator::NonEnumerable, Enumerator::Values)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.resolved().map_or_else(|| self.opened_length() != Some(0), |lazy| lazy.value.is_truthy())
    }

    fn call(self: &Arc<Self>, state: &mut minijinja::State<'_, '_>, _: &[Slot]) -> Result<Slot, minijinja::Error> {
        Run::of(state, |run, _| {
            let value = run.shallow(&Slot::from_dyn_object(self.clone())).defined()?;
            Err(Error::new(format!("a value of type {} cannot be called", value.type_name())))
        })
    }
}

impl Run {
    /// Takes a forced value.
    pub(super) fn hold(&self, value: impl Into<Value>) -> Slot {
        closed(self.context.lazy(value.into()))
    }

    /// The value, resolved: its members may still be templates.
    pub(super) fn shallow(&self, slot: &Slot) -> Value {
        let resolved = slot.downcast_object_ref().and_then(Held::resolved);
        resolved.map_or_else(|| self.value(slot), |lazy| lazy.value)
    }

    /// Raises the error of an undefined value.
    pub(super) fn require_defined(&self, slot: &Slot) -> Result<()> {
        match slot.downcast_object_ref().map(Held::resolved) {
            Some(Some(lazy)) => lazy.value.defined().map(drop),
            None if slot.is_undefined() => self.value(slot).defined().map(drop),
            _ => Ok(()),
        }
    }

    /// The value, forced.
    pub(super) fn value(&self, slot: &Slot) -> Value {
        self.value_at(slot, 0, &Cell::new(0)).unwrap_or_else(Value::Undefined)
    }

    fn value_at(&self, slot: &Slot, depth: usize, visited: &Cell<usize>) -> Result<Value> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        visited.set(limit_items(visited.get() + usize::from(depth > 0))?);
        let member = |member: &Slot| self.value_at(member, depth + 1, visited);
        let undefined = |message: &str| Value::Undefined(Error::of_kind(ErrorKind::Undefined, message));
        if let Some(held) = slot.downcast_object_ref::<Held>() {
            if let Some(lazy) = held.resolved() {
                return Ok(lazy.force());
            }
            let contents = lock(&held.contents).clone();
            return match contents {
                Contents::List(items) => items.iter().map(member).collect(),
                Contents::Tuple(items) => Ok(Value::tuple(items.iter().map(member).collect::<Result<Vec<_>>>()?)),
                Contents::Dict(entries) => {
                    Ok(entries.iter().map(|(key, value)| Ok((key, member(value)?))).collect::<Result<Map>>()?.into())
                }
                Contents::Appended(lazy, items) => match lazy.force() {
                    Value::List(first) => Ok(first.concat(&items.iter().map(member).collect::<Result<_>>()?).into()),
                    failure => Ok(failure),
                },
                Contents::Updated(lazy, entries) => match lazy.force() {
                    Value::Map(mut map) => {
                        for (key, value) in &entries {
                            Arc::make_mut(&mut map).insert(key, member(value)?);
                        }
                        Ok(Value::Map(map))
                    }
                    failure => Ok(failure),
                },
                Contents::Unread(lazy) | Contents::Closed(lazy) | Contents::Keys(lazy) => Ok(lazy.force()),
            };
        }
        Ok(match slot.kind() {
            ValueKind::None => Value::Null,
            ValueKind::Bool => slot.is_true().into(),
            ValueKind::Number if slot.is_integer() => i128::try_from(slot.clone()).map_err(|e| self.explain(e))?.into(),
            ValueKind::Number => f64::try_from(slot.clone()).map_err(|error| self.explain(error))?.into(),
            ValueKind::String => slot.as_str().into(),
            ValueKind::Undefined => undefined("a macro's argument or an attribute is undefined"),
            ValueKind::Map => {
                let keys = slot.try_iter().into_iter().flatten();
                let entry = |key: Slot| Ok((member(&key)?, member(&slot.get_item(&key).unwrap_or_default())?));
                keys.map(entry).collect::<Result<Map>>()?.into()
            }
            ValueKind::Seq | ValueKind::Iterable => {
                slot.try_iter().into_iter().flatten().map(|item| member(&item)).collect::<Result<_>>()?
            }
            _ => match functions::name_of(slot) {
                Some(name) => self.context.undefined_variable(name),
                None => slot.to_string().into(),
            },
        })
    }

    /// Opens it for reading, unless it has only scalars, which have no identity to keep.
    fn opened<'s>(&self, slot: &'s Slot) -> Option<&'s Held> {
        slot.downcast_object_ref::<Held>().inspect(|held| {
            if self.mutates() && !held.resolved().is_some_and(|lazy| lazy.value.has_only_scalars()) {
                held.open();
            }
        })
    }

    pub(super) fn members(&self, slot: &Slot) -> Result<Vec<Slot>> {
        match self.opened(slot) {
            Some(held) => held.members(|key| self.hold(key)),
            None => Ok(self.context.iterate(&self.value(slot))?.into_iter().map(|member| self.hold(member)).collect()),
        }
    }

    pub(super) fn item(&self, container: &Slot, key: &Value) -> Slot {
        let found = match self.opened(container) {
            _ if matches!(key, Value::Undefined(_)) => Some(self.hold(key)),
            Some(held) => match held.resolved() {
                Some(lazy) => Some(closed(lazy.item(key))),
                None => match &*lock(&held.contents) {
                    Contents::List(items) | Contents::Tuple(items) => {
                        position(key, items.len()).map(|at| items[at].clone())
                    }
                    Contents::Dict(entries) => entries.get(key).cloned(),
                    _ => None,
                },
            },
            None if container.as_object().is_none() => Some(self.hold(self.context.item(&self.value(container), key))),
            None => container.get_attr(&key.to_string()).ok().filter(|found| !found.is_undefined()),
        };
        found.unwrap_or_else(|| {
            self.hold(missing(&if is_ours(container) { self.value(container) } else { Map::new().into() }, key))
        })
    }

    /// A list, tuple or dictionary literal. A dictionary's members are keys and values in turn.
    pub(super) fn literal(&self, kind: &str, members: Vec<Slot>) -> Result<Slot> {
        let nestings = members.iter().filter_map(Slot::downcast_object_ref).map(|held: &Held| held.nesting);
        let nesting = nestings.max().unwrap_or(0) + 1;
        if nesting > MAX_NESTING {
            return Err(too_deep());
        }
        // Closed, it is cheaper to search and to add to.
        let may_close =
            !self.mutates() || (kind != "tuple" && members.iter().all(|member| self.scalar(member).is_some()));
        let contents = match kind {
            "list" => Contents::List(members),
            "tuple" => Contents::Tuple(members),
            _ => {
                let entry = |[key, value]: &[Slot; 2]| Ok((self.key(key)?, value.clone()));
                Contents::Dict(members.as_chunks().0.iter().map(entry).collect::<Result<_>>()?)
            }
        };
        let mut literal = Slot::from_object(Held { contents: Mutex::new(contents), nesting });
        if may_close {
            let value = self.value(&literal);
            // Members are shared, so `[x, x]` is cheap to make over and over, and doubles the work of whatever reads it.
            limit_items(value.holds().members as usize)?;
            value.limit_nesting()?;
            let contents = Mutex::new(Contents::Closed(self.context.lazy(value)));
            literal = Slot::from_object(Held { contents, nesting });
        }
        Ok(literal)
    }

    fn key(&self, slot: &Slot) -> Result<Value> {
        match self.value(slot).defined()? {
            key @ (Value::List(_) | Value::Map(_)) => Err(Error::new(format!("a {} cannot be a key", key.type_name()))),
            key => Ok(key),
        }
    }

    /// The methods of lists and dictionaries that need their identity or must stay lazy. `None` for any other.
    pub(super) fn container_method(
        &self,
        receiver: &Slot,
        name: &str,
        args: &[Slot],
        keywords: Map,
    ) -> Result<Option<Slot>> {
        let Some(held) = receiver.downcast_object_ref::<Held>() else { return Ok(None) };
        if self.mutates() && is_mutator(name) && keywords.is_empty() && self.add_unopened(held, name, args)? {
            return Ok(Some(Slot::from(())));
        }
        if self.mutates() && is_mutator(name) {
            held.open();
        }
        self.opened(receiver);
        let resolved = held.resolved();
        let is_dict = match &resolved {
            Some(lazy) => matches!(lazy.value, Value::Map(_) | Value::Scope(_)),
            None => matches!(*lock(&held.contents), Contents::Dict(_)),
        };
        // 2.19 hands out copies, so that changing what these methods give changes nothing.
        let member = |key: &Value| match self.item(receiver, key) {
            member if self.mutates() && !self.context.before_2_19() => self.hold(self.value(&member)),
            member => member,
        };
        let keys = || Ok::<_, Error>(self.members(receiver)?.into_iter().map(|key| (self.value(&key), key)));
        Ok(Some(match (name, args) {
            ("keys", []) if let Some(lazy @ Lazy { value: Value::Map(_) | Value::Scope(_), .. }) = &resolved => {
                slot(Contents::Keys(lazy.clone()))
            }
            ("keys", []) if is_dict => slot(Contents::List(self.members(receiver)?)),
            ("values", []) if is_dict => slot(Contents::List(keys()?.map(|(key, _)| member(&key)).collect())),
            ("items", []) if is_dict => slot(Contents::List(
                keys()?.map(|(key, name)| slot(Contents::Tuple(vec![name, member(&key)]))).collect(),
            )),
            ("get", [key] | [key, _]) if is_dict => {
                let key = self.key(key)?;
                let is_present = match &resolved {
                    Some(lazy) => lazy.member(&key).is_some(),
                    None => matches!(&*lock(&held.contents), Contents::Dict(entries) if entries.contains_key(&key)),
                };
                if is_present { member(&key) } else { args.get(1).cloned().unwrap_or(Slot::from(())) }
            }
            _ if resolved.is_some() || !is_mutator(name) => return Ok(None),
            _ if is_dict => self.change_dict(held, name, args, keywords)?,
            _ => self.change_list(held, receiver, name, args, &keywords)?,
        }))
    }

    /// Everything that could read the list itself is worked out before it is locked.
    fn change_list(&self, held: &Held, list: &Slot, name: &str, args: &[Slot], keywords: &Map) -> Result<Slot> {
        let change = |change: &mut dyn FnMut(&mut Vec<Slot>) -> Option<Slot>| match &mut *lock(&held.contents) {
            Contents::List(items) => {
                let result = change(items).ok_or_else(|| Error::new(format!("{name}: the list has no such item")))?;
                limit_items(items.len()).map(|_| result)
            }
            _ => Err(Error::new("a tuple cannot be changed")),
        };
        let edit = |edit: &mut dyn FnMut(&mut Vec<Slot>)| {
            change(&mut |items| {
                edit(items);
                Some(Slot::from(()))
            })
        };
        let first = || args.first().map_or(Value::Int(-1), |first| self.value(first));
        match (name, args) {
            ("append", [item]) => self.require_defined(item).and_then(|()| edit(&mut |items| items.push(item.clone()))),
            ("extend", [more]) => self.members(more).and_then(|mut more| edit(&mut |items| items.append(&mut more))),
            ("clear", []) => edit(&mut Vec::clear),
            ("reverse", []) => edit(&mut |items| items.reverse()),
            ("insert", [_, item]) if let Some(index) = first().as_whole() => edit(&mut |items| {
                let beyond = if index < 0 { 0 } else { items.len() };
                items.insert(position(&index.into(), items.len()).unwrap_or(beyond), item.clone());
            }),
            ("pop", [] | [_]) | ("__delitem__", [_]) => {
                let index = first();
                change(&mut |items| Some(items.remove(position(&index, items.len())?)))
            }
            ("__setitem__", [_, item]) => {
                let index = first();
                change(&mut |items| {
                    let at = position(&index, items.len())?;
                    items[at] = item.clone();
                    Some(Slot::from(()))
                })
            }
            ("remove", [_]) => {
                let unwanted = first();
                let at = self.members(list)?.iter().position(|item| self.value(item) == unwanted);
                change(&mut |items| {
                    items.remove(at?);
                    Some(Slot::from(()))
                })
            }
            ("sort", []) => {
                let keyed = self.members(list)?.into_iter().map(|item| (self.value(&item), item)).collect();
                let mut sorted = ops::sort(keyed, keywords.get("reverse").is_some_and(Value::is_truthy))?;
                edit(&mut |items| *items = sorted.drain(..).map(|(_, item)| item).collect())
            }
            _ => Err(Error::new(format!("a list has no method {name} that takes these arguments"))),
        }
    }

    fn change_dict(&self, held: &Held, name: &str, args: &[Slot], keywords: Map) -> Result<Slot> {
        let mut additions: Vec<(Value, Slot)> = Vec::new();
        let mut key = Value::Null;
        match (name, args) {
            ("update", [other]) => match entries_of(other) {
                Some(entries) => additions.extend(entries),
                _ => {
                    let pairs =
                        Arguments { positional: vec![self.value(other)], named: Map::new() }.into_map(&self.context)?;
                    additions.extend(pairs.into_iter().map(|(key, value)| (key, self.hold(value))));
                }
            },
            (_, [first, ..]) => key = self.key(first)?,
            _ => {}
        }
        additions.extend(keywords.into_iter().map(|(key, value)| (key, self.hold(value))));
        let none = Slot::from(());
        let mut contents = lock(&held.contents);
        let Contents::Dict(entries) = &mut *contents else { return Ok(none) };
        let absent = || Error::new(format!("{name}: the dictionary has no such key"));
        match (name, args) {
            ("update", [] | [_]) => entries.extend(additions),
            ("clear", []) => entries.clear(),
            ("__setitem__", [_, value]) => {
                entries.insert(key, value.clone());
            }
            ("setdefault", [_] | [_, _]) => {
                return Ok(entries.entry(key).or_insert(args.get(1).cloned().unwrap_or(none)).clone());
            }
            ("pop", [_] | [_, _]) | ("__delitem__", [_]) => {
                return entries.shift_remove(&key).or_else(|| args.get(1).cloned()).ok_or_else(absent);
            }
            ("popitem", []) => {
                let (key, value) = entries.pop().ok_or_else(absent)?;
                return Ok(slot(Contents::Tuple(vec![self.hold(key), value])));
            }
            _ => return Err(Error::new(format!("a dictionary has no method {name} that takes these arguments"))),
        }
        Ok(none)
    }
}
