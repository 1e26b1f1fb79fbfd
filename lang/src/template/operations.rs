//! The filters that a rewritten template is made of. A template's own filters are reached through `filter`.

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, State};

use super::functions;
use super::held::{self, Slot};
use super::rewrite::Mode;
use super::run::{Run, split_keywords};
use crate::plugin::{Arguments, Plugin, PluginContext, dispatch, memo, shallow};
use crate::python::{MAX_ITEMS, ops};
use crate::value::literal;
use crate::value::text::Mark;
use crate::{Error, ErrorKind, Map, Result, Value, methods};

type Operation = fn(&Run, &mut State<'_, '_>, &Slot, &[Slot]) -> Result<Slot>;

const OPERATIONS: &[(&str, Operation)] = &[
    ("text", |run, _, text, _| {
        run.write(|out| out.push_text(text.as_str().unwrap_or_default(), &run.context)).map(silence)
    }),
    ("emit", |run, _, value, _| {
        let value = run.value(value).defined()?;
        run.write(|out| out.push(value, &run.context)).map(silence)
    }),
    ("open", |run, _, _, _| {
        run.open();
        Ok(silence(()))
    }),
    ("close", |run, _, _, args| close(run, args.first().cloned().unwrap_or_default())),
    ("item", |run, _, container, args| Ok(run.item(container, &argument(run, args, 0)))),
    ("slice", slice),
    ("list", |run, _, members, _| run.literal("list", natively(members))),
    ("tuple", |run, _, members, _| run.literal("tuple", natively(members))),
    ("dict", |run, _, members, _| run.literal("dict", natively(members))),
    ("iterate", |run, _, value, _| Ok(run.members(value)?.into())),
    ("keywords", |run, _, value, _| {
        let map = run.context.mapping(&run.value(value))?;
        Ok(Slot::from_pairs(map.iter().map(|(name, value)| (name.to_string(), run.hold(value)))))
    }),
    ("defined", |run, _, value, _| run.require_defined(value).map(|()| value.clone())),
    ("truth", |run, _, value, _| run.require_defined(value).map(|()| value.is_true().into())),
    ("negate", |run, _, value, _| run.require_defined(value).map(|()| (!value.is_true()).into())),
    ("sign", |run, _, value, args| {
        Ok(run.hold(ops::binary(split_name(args).0, &0.into(), &run.value(value).defined()?)?))
    }),
    ("integer", |run, _, digits, _| Ok(run.hold(literal::parse_integer(digits.as_str().unwrap_or_default(), 10)?))),
    ("missing_else", |run, _, _, _| Ok(run.hold(Value::marked("", Mark::MissingElse)))),
    ("operate", operate),
    ("filter", filter),
    ("test", test),
    ("method", method),
    ("load", load),
    ("embedded", |run, _, source, _| {
        let rendered = run.context.nested(None, || run.context.render_source(source.as_str().unwrap_or_default()));
        Ok(run.hold(rendered?))
    }),
    ("variadic", |_, _, definition, _| Ok(functions::variadic(definition))),
    ("hidden", hidden),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    for (name, operation) in OPERATIONS {
        environment.add_filter(*name, move |state: &mut State<'_, '_>, input: &Slot, args: Rest<ValueOrKwargs>| {
            let args: Vec<Slot> = args.0.into_iter().map(Slot::from).collect();
            Run::of(state, |run, state| operation(run, state, input, &args))
        });
    }
}

/// Output is collected by the run, so minijinja's own stays empty.
fn silence((): ()) -> Slot {
    "".into()
}

fn natively(list: &Slot) -> Vec<Slot> {
    list.try_iter().into_iter().flatten().collect()
}

fn argument(run: &Run, args: &[Slot], index: usize) -> Value {
    args.get(index).map(|arg| run.value(arg)).unwrap_or_default()
}

/// Splits off the name that the rewriter put before a call's own arguments.
fn split_name(args: &[Slot]) -> (&str, &[Slot]) {
    args.split_first().map_or(("", args), |(name, rest)| (name.as_str().unwrap_or_default(), rest))
}

/// Ends a collection of output. A macro returns minijinja's empty output, and means what was collected.
fn close(run: &Run, returned: Slot) -> Result<Slot> {
    let collected = run.close()?;
    Ok(if returned.as_str() == Some("") { run.hold(collected) } else { returned })
}

fn slice(run: &Run, _: &mut State<'_, '_>, whole: &Slot, args: &[Slot]) -> Result<Slot> {
    // As a plugin it is remembered, so each host may ask for `groups.web[1:]`.
    const SLICE: Plugin =
        shallow("slice", "start stop", |c| ops::slice(&c.input, [c.need("start")?, c.need("stop")?, &Value::Null]))
            .moving_members();
    let (whole, [start, stop, step]) = (run.value(whole), [0, 1, 2].map(|index| argument(run, args, index)));
    let is_bound = |bound: &Value| matches!(bound, Value::Null | Value::Int(_));
    if whole.as_sequence().is_some() && is_bound(&start) && is_bound(&stop) && step.is_null() {
        let given = Arguments { positional: vec![start, stop], named: Map::new() };
        return Ok(run.hold(SLICE.run(&run.context, whole, given, || "slice".into())?));
    }
    let part = ops::slice(&whole, [&start, &stop, &step])?;
    run.context.mask().derive([&whole], &part);
    Ok(run.hold(part))
}

/// One binary operator, or a chain of comparisons: operators and right operands in turn.
fn operate(run: &Run, _: &mut State<'_, '_>, first: &Slot, args: &[Slot]) -> Result<Slot> {
    if let [operator, right] = args
        && let Some(operator @ ("in" | "not in")) = operator.as_str()
        && let Some(is_there) = held::opened_has_key(right, || run.value(first).defined())?
    {
        return Ok((is_there == (operator == "in")).into());
    }
    let (mut left, mut result) = (first, Value::Null);
    for [operator, right] in args.as_chunks().0 {
        let operator = operator.as_str().unwrap_or_default();
        let b = match (operator, run.shallow(right)) {
            ("in" | "not in", keys @ (Value::Map(_) | Value::Scope(_))) => keys,
            _ => run.value(right),
        };
        let a = run.value(left);
        let (a, b) = match operator {
            "+" | "*" | "in" | "not in" => (a.defined()?, b.defined()?),
            _ => (run.context.materialize(&a)?, run.context.materialize(&b)?),
        };
        result = match operator {
            "+" if copies_lists(&a, &b) => {
                let given = Arguments { positional: vec![b.clone()], named: Map::new() };
                JOIN_LISTS.run(&run.context, a.clone(), given, || "+".into())?
            }
            _ => ops::binary(operator, &a, &b)?,
        };
        // Joining lists makes no new text.
        if result.as_sequence().is_none() {
            run.context.mask().derive([&a, &b], &result);
        }
        if result.as_bool() == Some(false) {
            break;
        }
        left = right;
    }
    Ok(run.hold(result))
}

/// As a plugin it is remembered, so each host may ask for `groups.web + groups.db`.
const JOIN_LISTS: Plugin = shallow("+", "b", |c| ops::binary("+", &c.input, c.need("b")?)).making_no_text();

fn copies_lists(a: &Value, b: &Value) -> bool {
    let lengths = a.as_sequence().zip(b.as_sequence()).map(|(a, b)| (a.len(), b.len()));
    lengths.is_some_and(|(a, b)| a.min(b) > memo::SHORT && a + b <= MAX_ITEMS)
}

fn filter(run: &Run, _: &mut State<'_, '_>, input: &Slot, args: &[Slot]) -> Result<Slot> {
    let (name, args) = split_name(args);
    // The usual guard leaves a present list or dictionary as it is: unrendered, and the same object.
    if matches!(name, "default" | "d") && held::is_ours(input) && input.is_true() {
        return Ok(input.clone());
    }
    if name == "list"
        && args.is_empty()
        && let Some(keys) = held::unlisted_keys(input)
    {
        return Ok(keys);
    }
    let counts = matches!(name, "length" | "count");
    if counts
        && args.is_empty()
        && let Some(length) = held::opened_length(input)
    {
        return Ok(run.hold(length));
    }
    let input = if counts { run.shallow(input) } else { run.value(input) };
    Ok(run.hold(dispatch::filter(&run.context, name, input, run.arguments(args))?))
}

fn test(run: &Run, _: &mut State<'_, '_>, input: &Slot, args: &[Slot]) -> Result<Slot> {
    let (name, args) = split_name(args);
    let input = match name {
        "callable" if !held::is_ours(input) => return Ok(true.into()),
        "defined" | "undefined" | "mapping" | "string" | "none" | "iterable" | "sequence" => run.shallow(input),
        _ => run.value(input),
    };
    Ok(dispatch::test(&run.context, name, input, run.arguments(args))?.into())
}

fn method(run: &Run, state: &mut State<'_, '_>, receiver: &Slot, args: &[Slot]) -> Result<Slot> {
    let (name, args) = split_name(args);
    if !held::is_ours(receiver) {
        let mut call = |args: &[Slot]| receiver.call_method(state, name, args).map_err(|error| run.explain(error));
        return match name {
            "cycle" => call(args),
            "changed" => call(&[Value::from(run.arguments(args).positional).repr().into()]),
            _ => {
                run.open();
                close(run, call(args)?)
            }
        };
    }
    let (positional, named) = split_keywords(args);
    let named: Map = named.iter().map(|(name, arg)| (name, run.value(arg))).collect();
    match run.container_method(receiver, name, positional, named)? {
        Some(result) => Ok(result),
        None => Ok(run.hold(methods::call(&run.context, name, run.value(receiver), run.arguments(args))?)),
    }
}

/// What a name means in a file that was loaded without context.
fn hidden(run: &Run, _: &mut State<'_, '_>, name: &Slot, _: &[Slot]) -> Result<Slot> {
    let name = name.as_str().unwrap_or_default();
    Ok(functions::named(name).unwrap_or_else(|| {
        let error = Error::of_kind(ErrorKind::Undefined, format!("'{name}' is undefined"));
        run.hold(Value::Undefined(error.hint("this file sees the variables only if it is imported `with context`")))
    }))
}

/// Turns the name in an `include`, or the first of a list that exists, into a compiled template's.
fn load(run: &Run, _: &mut State<'_, '_>, names: &Slot, args: &[Slot]) -> Result<Slot> {
    let names = run.context.materialize(&run.value(names))?;
    let mode = if args.get(1).is_some_and(Slot::is_true) { Mode::Isolated } else { Mode::File };
    for name in names.one_or_many() {
        if let Some(compiled) = run.load(&name.to_string(), mode)? {
            return Ok(compiled.into());
        }
    }
    if args.first().is_some_and(Slot::is_true) {
        Ok("missing".into())
    } else {
        Err(Error::of_kind(ErrorKind::Other, format!("could not find the template {names:?}")))
    }
}
