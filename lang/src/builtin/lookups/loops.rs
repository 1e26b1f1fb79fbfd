//! The lookups that only reshape their terms.

use super::Term;
use crate::builtin::filters::{dictionaries, lists, numbers};
use crate::plugin::{Call, Plugin, each, expected, shallow, strict};
use crate::python::{format, ops};
use crate::{Error, Result, Value};

const SEQUENCE_OPTIONS: &str = "start end count stride format";

pub(super) const LOOKUPS: &[Plugin] = &[
    shallow("list", "", |c| Ok(c.input.clone())),
    shallow("items", "", |c| Ok(lists::flatten(&c.items()?, 1, false).into())),
    shallow("indexed_items", "", |c| {
        let items = lists::flatten(&c.items()?, 1, false).into_iter().enumerate();
        Ok(items.map(|(index, item)| Value::tuple([index.into(), item])).collect())
    }),
    shallow("dict", "", |c| {
        let entries = |term: &Value| Ok(dictionaries::to_items(&*c.context.mapping(term)?, "key", "value"));
        Ok(c.items()?.iter().map(entries).collect::<Result<Vec<_>>>()?.concat().into())
    }),
    shallow("together", "", |c| {
        let lists = term_lists(c)?;
        let rows = ops::iterate(&lists::zip(&lists, lists.iter().map(Vec::len).max(), &Value::Null))?;
        Ok(Value::list(rows.iter().map(|row| lists::flatten(row.as_list().unwrap_or_default(), 1, false))))
    }),
    shallow("nested", "", nested),
    shallow("subelements", "", |c| match &c.items()?[..] {
        [skipped, ..] if skipped.get("skipped").is_some_and(Value::is_truthy) => Ok(Vec::new().into()),
        [elements, path, flags @ ..] if flags.len() < 2 => {
            let skip_missing = flags.first().and_then(|flags| flags.get("skip_missing")?.to_bool()).unwrap_or(false);
            let elements = elements.as_list().map_or(elements.clone(), |items| {
                Value::list(items.iter().filter(|item| !item.get("skipped").is_some_and(Value::is_truthy)))
            });
            let pairs = ops::iterate(&dictionaries::subelements(&elements, path, skip_missing)?)?;
            Ok(pairs.iter().map(|pair| without_sublist(pair, &path.to_string())).collect())
        }
        _ => Err(Error::new("it takes a list, a key, and optionally flags")),
    }),
    shallow("random_choice", "", |c| match &c.items()?[..] {
        [] => Ok(c.input.clone()),
        items => Ok(vec![numbers::generator(c)?.choose(items)?].into()),
    }),
    strict("sequence", SEQUENCE_OPTIONS, |c| {
        if c.input.is_truthy() || c.context.before_2_19() {
            each(c, |term| sequence(c, term))
        } else {
            Ok(sequence(c, "")?.into())
        }
    })
    .made_of_terms(),
];

/// Each term as a list.
fn term_lists(c: &Call<'_>) -> Result<Vec<Vec<Value>>> {
    let as_list = |term: &Value| match term {
        Value::Str(_) if c.context.before_2_19() => Ok(vec![term.clone()]),
        _ => ops::iterate(term),
    };
    if c.input.is_truthy() {
        c.items()?.iter().map(as_list).collect()
    } else {
        Err(expected("at least one list", &Value::Null))
    }
}

pub(super) fn nested(c: &Call<'_>) -> Result<Value> {
    Ok(Value::list(lists::product(&term_lists(c)?)?.iter().map(|row| lists::flatten(row, 1, false))))
}

/// The lookup, unlike the filter, takes the list out of the element that it pairs with each member.
fn without_sublist(pair: &Value, path: &str) -> Value {
    fn remove(element: &mut Value, path: &str) {
        let Value::Map(map) = element else { return };
        let map = std::sync::Arc::make_mut(map);
        match path.split_once('.') {
            Some((first, rest)) => {
                if let Some(inner) = map.get_mut(first) {
                    remove(inner, rest);
                }
            }
            None => {
                map.remove(path);
            }
        }
    }
    let mut pair = pair.as_list().unwrap_or_default().to_vec();
    pair.iter_mut().take(1).for_each(|element| remove(element, path));
    Value::tuple(pair)
}

fn sequence(c: &Call<'_>, term: &str) -> Result<Vec<Value>> {
    let mut term = Term::parse(c, term, SEQUENCE_OPTIONS)?;
    // The short form is [start-]end[/stride][:format].
    let mut short = term.subject.as_str();
    for (separator, name) in [(':', "format"), ('/', "stride")] {
        if let Some((before, value)) = short.split_once(separator) {
            term.options.insert(name, value);
            short = before;
        }
    }
    match short.split_once('-') {
        Some((start, end)) => term.options.extend([("start", start), ("end", end)]),
        None if short.is_empty() => {}
        None => term.options.extend([("end", short)]),
    }
    let (start, stride) = (term.int("start")?.unwrap_or(1), term.int("stride")?.unwrap_or(1));
    let stop = match (term.int("end")?, term.int("count")?) {
        (Some(_), None) if stride == 0 => return Ok(Vec::new()),
        (Some(end), None) if end != start && (end > start) != (stride > 0) => {
            return Err(Error::new("the stride must be negative to count backwards, and positive otherwise"));
        }
        (Some(end), None) => end.checked_add(stride.signum()),
        (None, Some(count)) => count.checked_mul(stride).and_then(|span| start.checked_add(span)),
        _ => return Err(Error::new("give either end or count")),
    };
    let stop = stop.ok_or_else(|| Error::new("the sequence's numbers would need more than 128 bits"))?;
    let template = term.text_or("format", "%d");
    ops::range(start, stop, stride)?.map(|number| Ok(format::percent(&template, &number.into())?.into())).collect()
}
