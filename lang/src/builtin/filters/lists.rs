//! Lists: picking, ordering, grouping and combining.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use crate::plugin::{Arguments, Call, Plugin, dispatch, lenient, shallow, strict, text_of};
use crate::python::{count, limit_items, limit_text, ops};
use crate::value::TextBuilder;
use crate::{Case, Error, ErrorKind, List, Result, Text, Value};

pub(super) const FILTERS: &[Plugin] = &[
    shallow("length count", "", |c| Ok(ops::length(&c.input)?.into())).making_no_text(),
    shallow("list", "", |c| Ok(sequence(&c.input)?.into())).moving_members(),
    shallow("first", "", |c| sequence(&c.input)?.first().cloned().ok_or_else(empty)).moving_members(),
    shallow("last", "", |c| sequence(&c.input)?.last().cloned().ok_or_else(empty)).moving_members(),
    shallow("reverse", "", |c| match c.input.as_str() {
        Some(text) => Ok(text.chars().rev().collect::<String>().into()),
        None => Ok(c.items()?.into_iter().rev().collect()),
    }),
    shallow("join", "d attribute", |c| {
        let (items, separator) = (attributes(c)?, c.given("d").map(text_of).unwrap_or_default());
        let lengths = items.iter().map(|item| item.holds()).map(|holds| holds.bytes as usize + holds.members as usize);
        limit_text(lengths.fold(items.len().saturating_mul(separator.len()), usize::saturating_add))?;
        let part = |item: &Value| item.as_text().cloned().unwrap_or_else(|| (*text_of(item)).into());
        Ok(TextBuilder::joining(&separator, &Vec::from_iter(items.iter().map(part)))?.into())
    }),
    shallow("sum", "attribute start", |c| {
        attributes(c)?
            .iter()
            .try_fold(c.get("start").cloned().unwrap_or(0.into()), |sum, item| ops::binary("+", &sum, item))
    }),
    lenient("map", "* **", map),
    shallow("select", "* **", |c| select(c, false, true)).moving_members(),
    shallow("reject", "* **", |c| select(c, false, false)).moving_members(),
    shallow("selectattr", "* **", |c| select(c, true, true)).moving_members(),
    shallow("rejectattr", "* **", |c| select(c, true, false)).moving_members(),
    shallow("sort", "reverse case_sensitive attribute", |c| {
        Ok(ops::sort(keyed(c)?, c.flag("reverse"))?.into_iter().map(|(_, item)| item).collect())
    }),
    shallow("min", "case_sensitive attribute", |c| extreme(c, Ordering::Less)),
    shallow("max", "case_sensitive attribute", |c| extreme(c, Ordering::Greater)),
    shallow("unique", "case_sensitive attribute", unique).moving_members(),
    shallow("groupby", "attribute default case_sensitive", groupby),
    strict("union", "b", |c| Ok(union(c, sequence(&c.input)?, c.need("b")?)?.into())).moving_members(),
    strict("intersect", "b", intersect).moving_members(),
    strict("difference", "b", |c| {
        let (a, b) = (sequence(&c.input)?, sequence(c.need("b")?)?);
        Ok(a.iter().filter(|item| !b.contains(item)).cloned().collect::<List>().distinct(Case::Sensitive).into())
    })
    .moving_members(),
    strict("symmetric_difference", "b", |c| set_operation(&c.input, c.need("b")?, |in_a, in_b| in_a != in_b)),
    shallow("flatten", "levels skip_nulls", |c| {
        let (items, levels) = (sequence(&c.input)?, count(c.int_or("levels", i128::MAX)?));
        Ok(flatten_within_limit(&items, levels, c.flag_or("skip_nulls", true))?.into())
    })
    .moving_members(),
    shallow("batch", "linecount fill_with", |c| {
        let size = limit_items(count(c.need_int("linecount")?))?.max(1);
        Ok(c.items()?.chunks(size).map(|batch| filled(batch, size, c.get("fill_with"))).collect())
    }),
    shallow("slice", "slices fill_with", |c| {
        let (items, slices) = (c.items()?, limit_items(count(c.need_int("slices")?))?.max(1));
        let (size, longer) = (items.len() / slices, items.len() % slices);
        let start = |index: usize| index * size + index.min(longer);
        Ok((0..slices)
            .map(|index| filled(&items[start(index)..start(index + 1)], size + 1, c.get("fill_with")))
            .collect())
    }),
    shallow("zip", "* strict", |c| {
        let lists = lists(c)?;
        if c.flag("strict") && lists.iter().any(|list| list.len() != lists[0].len()) {
            return Err(Error::new("the lists differ in length"));
        }
        Ok(zip(&lists, lists.iter().map(Vec::len).min(), &Value::Null))
    }),
    shallow("zip_longest", "* fillvalue", |c| {
        let lists = lists(c)?;
        Ok(zip(&lists, lists.iter().map(Vec::len).max(), c.get("fillvalue").unwrap_or(&Value::Null)))
    }),
    shallow("product", "* repeat", |c| {
        let lists = lists(c)?;
        let factors = limit_items(lists.len().saturating_mul(count(c.int_or("repeat", 1)?)))?;
        Ok(product(lists.iter().cycle().take(factors))?.into_iter().map(Value::tuple).collect())
    }),
    shallow("permutations", "r", |c| arrangements(c, |chosen, next| !chosen.contains(&next))),
    shallow("combinations", "r", |c| arrangements(c, |chosen, next| chosen.last().is_none_or(|last| next > *last))),
];

/// What a `for` loop goes through, with no copy of a list.
pub(super) fn sequence(value: &Value) -> Result<List> {
    value.as_sequence().cloned().map_or_else(|| Ok(ops::iterate(value)?.into()), Ok)
}

pub(in crate::builtin) fn union(c: &Call<'_>, a: List, b: &Value) -> Result<List> {
    let more = sequence(b)?;
    if b.as_sequence().is_none() {
        c.context.mask().derive([b], &more.clone().into());
    }
    limit_items(a.len() + more.len())?;
    Ok(a.concat(&more).distinct(Case::Sensitive))
}

/// It goes through the shorter list, and gives the items in the order of the first.
fn intersect(c: &Call<'_>) -> Result<Value> {
    let (a, b) = (sequence(&c.input)?, sequence(c.need("b")?)?);
    let common: List = if a.len() <= b.len() {
        a.iter().filter(|item| b.contains(item)).cloned().collect()
    } else {
        let places = BTreeSet::from_iter(b.iter().filter_map(|item| a.position(item)));
        places.into_iter().filter_map(|place| a.get(place).cloned()).collect()
    };
    Ok(common.distinct(Case::Sensitive).into())
}

fn unique(c: &Call<'_>) -> Result<Value> {
    if c.get("attribute").is_none() && !c.input.holds().deferred {
        let case = if c.flag("case_sensitive") { Case::Sensitive } else { Case::Insensitive };
        return Ok(sequence(&c.input)?.distinct(case).into());
    }
    let mut seen = IndexSet::new();
    Ok(keyed(c)?.into_iter().filter_map(|(key, item)| seen.insert(key).then_some(item)).collect())
}

fn empty() -> Error {
    Error::of_kind(ErrorKind::Undefined, "there is no such item: the list is empty")
}

/// Follows `a.b.0` into an item. What is missing is undefined, unless there is a default.
pub(super) fn attribute(c: &Call<'_>, item: &Value, path: &Value, default: Option<&Value>) -> Value {
    let found = match path.as_str() {
        Some(path) => path.split('.').fold(item.clone(), |value, step| {
            c.context.item(&value, &step.parse::<u64>().map_or_else(|_| step.into(), Value::from))
        }),
        None => c.context.item(item, path),
    };
    match (&found, default) {
        (Value::Undefined(error), Some(default)) if error.kind() == ErrorKind::Undefined => default.clone(),
        _ => found,
    }
}

/// The items, or their attribute if the call names one, materialized.
fn attributes(c: &Call<'_>) -> Result<Vec<Value>> {
    let pick = |item: Value| c.get("attribute").map(|path| attribute(c, &item, path, c.get("default"))).unwrap_or(item);
    c.items()?.into_iter().map(|item| c.context.materialize(&pick(item))).collect()
}

pub(super) fn fold_case(c: &Call<'_>, key: Value) -> Value {
    key.as_str().filter(|_| !c.flag("case_sensitive")).map(|text| text.to_lowercase().into()).unwrap_or(key)
}

/// Each item after the key that it is compared by.
fn keyed(c: &Call<'_>) -> Result<Vec<(Value, Value)>> {
    let items = c.items()?;
    let keys: Vec<Value> = match c.get("attribute").and_then(Value::as_str).filter(|paths| paths.contains(',')) {
        Some(paths) => {
            let part =
                |item, path: &str| Ok(fold_case(c, c.context.materialize(&attribute(c, item, &path.into(), None))?));
            items.iter().map(|item| paths.split(',').map(|path| part(item, path)).collect()).collect::<Result<_>>()?
        }
        None => {
            let keys = attributes(c)?;
            limit_text(keys.iter().filter_map(Value::as_text).map(Text::len).sum())?;
            keys.into_iter().map(|key| fold_case(c, key)).collect()
        }
    };
    Ok(keys.into_iter().zip(items).collect())
}

fn extreme(c: &Call<'_>, better: Ordering) -> Result<Value> {
    let mut items = keyed(c)?.into_iter();
    let first = items.next().ok_or_else(empty)?;
    let pick = |best: (Value, Value), next: (Value, Value)| {
        Ok(if ops::compare(&next.0, &best.0)? == Some(better) { next } else { best })
    };
    items.try_fold(first, pick).map(|(_, item)| item)
}

fn groupby(c: &Call<'_>) -> Result<Value> {
    let path = c.need("attribute")?;
    let mut groups = IndexMap::<Value, Vec<Value>>::new();
    for (key, item) in ops::sort(keyed(c)?, false)? {
        groups.entry(key).or_default().push(item);
    }
    Ok(groups
        .into_values()
        .map(|items| Value::tuple([attribute(c, &items[0], path, c.get("default")), items.into()]))
        .collect())
}

/// Jinja's `map` and `select` take anything false for an empty list.
fn items_or_none(c: &Call<'_>) -> Result<Vec<Value>> {
    if c.input.clone().defined()?.is_truthy() { c.items() } else { Ok(Vec::new()) }
}

fn map(c: &Call<'_>) -> Result<Value> {
    let (items, named) = (items_or_none(c)?.into_iter(), &c.rest.named);
    match (c.rest.positional.split_first(), named.get("attribute")) {
        (Some((filter, positional)), _) => {
            let filter = filter.clone().defined()?.to_string();
            let arguments = Arguments { positional: positional.to_vec(), named: named.clone() };
            let mut bytes = 0;
            let apply = |item| {
                let made = dispatch::filter(c.context, &filter, item, arguments.clone())?;
                bytes = limit_text(bytes + made.as_text().map_or(0, Text::len))?;
                Ok(made)
            };
            items.map(apply).collect()
        }
        (None, Some(path)) => Ok(items
            .map(|item| attribute(c, &item, path, named.get("default").filter(|value| !value.is_null())))
            .collect()),
        (None, None) => Err(Error::new("it needs a filter's name or attribute=")),
    }
}

fn select(c: &Call<'_>, by_attribute: bool, wanted: bool) -> Result<Value> {
    let split = c.rest.positional.split_at_checked(usize::from(by_attribute));
    let (path, test) = split.ok_or_else(|| Error::new("it needs an attribute's name"))?;
    let mut kept = Vec::new();
    for item in items_or_none(c)? {
        let subject = path.first().map_or_else(|| item.clone(), |path| attribute(c, &item, path, None));
        let passes = match test.split_first() {
            None => subject.defined()?.is_truthy(),
            Some((name, positional)) => {
                let arguments = Arguments { positional: positional.to_vec(), named: c.rest.named.clone() };
                dispatch::test(c.context, &text_of(name), subject, arguments)?
            }
        };
        if passes == wanted {
            kept.push(item);
        }
    }
    Ok(kept.into())
}

/// The items of either list that `keep` accepts, once each and in the order first seen.
pub(in crate::builtin) fn set_operation(a: &Value, b: &Value, keep: fn(bool, bool) -> bool) -> Result<Value> {
    let (a, b) = (IndexSet::<Value>::from_iter(ops::iterate(a)?), IndexSet::<Value>::from_iter(ops::iterate(b)?));
    Ok(a.union(&b).filter(|item| keep(a.contains(*item), b.contains(*item))).cloned().collect())
}

pub(in crate::builtin) fn flatten(items: &[Value], levels: usize, skip_nulls: bool) -> Vec<Value> {
    let members = |item: &Value| match item.as_list() {
        Some(inner) if levels > 0 => flatten(inner, levels - 1, skip_nulls),
        _ => vec![item.clone()],
    };
    items.iter().filter(|item| !(skip_nulls && item.is_null_to_flatten())).flat_map(members).collect()
}

pub(in crate::builtin) fn flatten_within_limit(items: &List, levels: usize, skip_nulls: bool) -> Result<List> {
    fn count_items(items: &List, levels: usize, count: &mut usize) -> Result<()> {
        if levels == 0 || !items.holds().unflattened {
            return limit_items(*count + items.len().max(1)).map(|more| *count = more);
        }
        items.iter().try_for_each(|item| match item.as_sequence() {
            Some(inner) => count_items(inner, levels - 1, count),
            None => limit_items(*count + 1).map(|more| *count = more),
        })
    }
    if !items.holds().unflattened {
        return Ok(items.clone());
    }
    count_items(items, levels, &mut 0)?;
    // In `[a, item] | flatten`, the long list is flat already, and is shared.
    let flat_lists = items.iter().enumerate().filter_map(|(place, item)| Some((place, item.as_sequence()?)));
    let longest = flat_lists.filter(|(_, inner)| !inner.holds().unflattened).max_by_key(|(_, inner)| inner.len());
    let flat = |items: &[Value]| List::from(flatten(items, levels, skip_nulls));
    Ok(match longest.filter(|_| levels > 0) {
        Some((place, inner)) => flat(&items[..place]).concat(inner).concat(&flat(&items[place + 1..])),
        None => flat(items),
    })
}

fn filled(items: &[Value], size: usize, fill: Option<&Value>) -> Value {
    items.iter().chain(fill.into_iter().cycle()).take(size).cloned().collect()
}

/// The input and the positional arguments, each as a list.
fn lists(c: &Call<'_>) -> Result<Vec<Vec<Value>>> {
    std::iter::once(&c.input).chain(&c.rest.positional).map(ops::iterate).collect()
}

pub(in crate::builtin) fn zip(lists: &[Vec<Value>], length: Option<usize>, fill: &Value) -> Value {
    (0..length.unwrap_or(0))
        .map(|index| Value::tuple(lists.iter().map(|list| list.get(index).unwrap_or(fill))))
        .collect()
}

pub(in crate::builtin) fn product<'a>(lists: impl IntoIterator<Item = &'a Vec<Value>>) -> Result<Vec<Vec<Value>>> {
    lists.into_iter().try_fold(vec![Vec::new()], |rows: Vec<Vec<Value>>, list| {
        limit_items(rows.len().saturating_mul(list.len()))?;
        Ok(rows.iter().flat_map(|row| list.iter().map(|item| row.iter().chain([item]).cloned().collect())).collect())
    })
}

/// Every way to pick `r` items in which each position `may_follow` those before it.
fn arrangements(c: &Call<'_>, may_follow: fn(&[usize], usize) -> bool) -> Result<Value> {
    let items = c.items()?;
    let mut rows = vec![Vec::new()];
    for _ in 0..count(c.int_or("r", items.len() as i128)?).min(items.len() + 1) {
        let mut longer = Vec::new();
        for row in &rows {
            longer.extend(
                (0..items.len()).filter(|next| may_follow(row, *next)).map(|next| [&row[..], &[next]].concat()),
            );
            limit_items(longer.len())?;
        }
        rows = longer;
    }
    Ok(rows.iter().map(|row| Value::tuple(row.iter().map(|index| &items[*index]))).collect())
}
