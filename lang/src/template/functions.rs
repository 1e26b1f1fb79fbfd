//! The global functions and variadic macros, as objects that minijinja can call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::State;
use minijinja::value::{Kwargs, Object, ObjectRepr};

use super::globals::{self, NAMES};
use super::held::Slot;
use super::run::{Run, split_keywords};
use crate::plugin::dispatch;
use crate::{Error, Result};

pub(super) fn named(name: &str) -> Option<Slot> {
    NAMES.into_iter().find(|known| *known == name).map(|name| Slot::from_object(Function(name)))
}

pub(super) fn name_of(slot: &Slot) -> Option<&'static str> {
    slot.downcast_object_ref::<Function>().map(|function| function.0)
}

#[derive(Debug)]
struct Function(&'static str);

impl Object for Function {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, args: &[Slot]) -> Result<Slot, minijinja::Error> {
        Run::of(state, |run, _| match self.0 {
            "namespace" => namespace(run, args),
            "cycler" if args.is_empty() => Err(Error::new("cycler needs at least one item")),
            "cycler" => {
                let items = args.iter().map(|item| run.hold(run.value(item))).collect();
                Ok(Slot::from_object(Cycler { items, turns: AtomicUsize::new(0) }))
            }
            "joiner" => {
                let given = run.arguments(args);
                let separator = given.positional.first().or(given.named.get("sep")).cloned();
                let items = [run.hold(""), run.hold(separator.unwrap_or(", ".into()))];
                let calls = AtomicUsize::new(0);
                Ok(Slot::from_function(move || items[calls.fetch_add(1, Ordering::Relaxed).min(1)].clone()))
            }
            "lookup" | "query" | "q" => {
                Ok(run.hold(dispatch::lookup(&run.context, run.arguments(args), self.0 != "lookup")?))
            }
            name => Ok(run.hold(globals::call(&run.context, name, run.arguments(args))?)),
        })
    }
}

fn namespace(run: &Run, args: &[Slot]) -> Result<Slot> {
    let (positional, named) = split_keywords(args);
    let given = run.arguments(positional).into_map(&run.context)?;
    let pairs = given.iter().map(|(name, value)| (name.to_string(), run.hold(value))).chain(named);
    let defaults = minijinja::value::from_args(&[Slot::from_pairs(pairs)]).map(|(defaults,)| defaults);
    defaults.and_then(minijinja::functions::namespace).map_err(|error| run.explain(error))
}

#[derive(Debug)]
struct Cycler {
    items: Vec<Slot>,
    turns: AtomicUsize,
}

impl Object for Cycler {
    fn get_value(self: &Arc<Self>, key: &Slot) -> Option<Slot> {
        (key.as_str() == Some("current"))
            .then(|| self.items[self.turns.load(Ordering::Relaxed) % self.items.len()].clone())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, name: &str, _: &[Slot]) -> Result<Slot, minijinja::Error> {
        match name {
            "next" => Ok(self.items[self.turns.fetch_add(1, Ordering::Relaxed) % self.items.len()].clone()),
            "reset" => {
                self.turns.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(minijinja::ErrorKind::UnknownMethod.into()),
        }
    }
}

/// Wraps a macro whose first two parameters are `varargs` and `kwargs`, and fills those with the spare arguments.
pub(super) fn variadic(definition: &Slot) -> Slot {
    Slot::from_object(Variadic(definition.clone()))
}

#[derive(Debug)]
struct Variadic(Slot);

impl Object for Variadic {
    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, args: &[Slot]) -> Result<Slot, minijinja::Error> {
        let declared: Vec<String> =
            self.0.get_attr("arguments")?.try_iter()?.skip(2).map(|name| name.to_string()).collect();
        let (positional, named) = split_keywords(args);
        let (taken, spare) = positional.split_at(declared.len().min(positional.len()));
        let (named, spare_named): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|(name, _)| name == "caller" || declared.contains(name));
        Run::of(state, |run, state| {
            let spare_named = spare_named.into_iter().flat_map(|(name, value)| [name.into(), value]).collect();
            let mut args = vec![run.literal("tuple", spare.to_vec())?, run.literal("dict", spare_named)?];
            args.extend(taken.iter().cloned().chain([Kwargs::from_iter(named).into()]));
            self.0.call(state, &args).map_err(|error| run.explain(error))
        })
    }
}
