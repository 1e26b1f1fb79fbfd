//! The filters of `community.general` and `ansible.utils` that reshape data.

use hostwright_pyregex::Flags;
use indexmap::IndexMap;

use crate::builtin::filters::{dictionaries, lists};
use crate::builtin::version;
use crate::plugin::{Arguments, Call, Plugin, expected, shallow, strict};
use crate::python::ops;
use crate::python::regex::compile;
use crate::value::text::Mark;
use crate::{AnsibleVersion, Error, List, Map, Result, Value, json};

const KEY_OPTIONS: &str = "target matching_parameter";

pub(in crate::builtin) const GENERAL: &[Plugin] = &[
    strict("json_query", "expr", super::query::json_query),
    shallow("dict_kv", "key", |c| Ok(Value::map([(c.need("key")?, &c.input)]))),
    shallow("dict", "", |c| {
        Ok(Arguments { positional: vec![c.input.clone()], named: Map::new() }.into_map(c.context)?.into())
    }),
    shallow("groupby_as_dict", "attribute", |c| dictionaries::rekey(c, &c.need_text("attribute")?, false)),
    strict("counter", "", |c| {
        let mut counts = IndexMap::<Value, usize>::new();
        c.items()?.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
        Ok(Value::map(counts))
    }),
    strict("version_sort", "reverse", |c| {
        let keyed = c.items()?.into_iter().map(|item| (version::loose(&item.to_string()), item)).collect();
        Ok(ops::sort(keyed, c.flag("reverse"))?.into_iter().map(|(_, item)| item).collect())
    }),
    strict("keep_keys", KEY_OPTIONS, |c| filter_keys(c, true)),
    strict("remove_keys", KEY_OPTIONS, |c| filter_keys(c, false)),
    strict("lists_mergeby", "* recursive list_merge", lists_mergeby),
    strict("lists_union", "* flatten", |c| {
        let union = |all, next| lists::union(c, all, next);
        Ok(given_sets(c)?.iter().try_fold(List::default(), union)?.into())
    })
    .moving_members(),
    strict("lists_intersect", "* flatten", |c| fold_sets(c, |in_a, in_b| in_a && in_b)),
    strict("lists_difference", "* flatten", |c| fold_sets(c, |_, in_b| !in_b)),
    strict("lists_symmetric_difference", "* flatten", |c| fold_sets(c, |in_a, in_b| in_a != in_b)),
    strict("to_milliseconds", "year month", |c| duration(c, "ms")),
    strict("to_seconds", "year month", |c| duration(c, "s")),
    strict("to_minutes", "year month", |c| duration(c, "m")),
    strict("to_hours", "year month", |c| duration(c, "h")),
    strict("to_days", "year month", |c| duration(c, "d")),
    strict("to_weeks", "year month", |c| duration(c, "w")),
    strict("to_months", "year month", |c| duration(c, "mo")),
    strict("to_years", "year month", |c| duration(c, "y")),
    strict("from_toml", "", super::toml::from_toml),
    strict("to_toml", "", |c| {
        if let Some(number) = integers(&c.input).into_iter().find(|number| number.as_int().is_none()) {
            return Err(Error::new(format!("{number} is too large for TOML")));
        }
        let data: serde_json::Value = serde_json::from_str(&json::dump(&c.input, None, false)?).map_err(failed)?;
        Ok(Value::marked(toml::to_string(&data).map_err(failed)?, Mark::Verbatim))
    }),
];

pub(in crate::builtin) const UTILS: &[Plugin] = &[
    strict("keep_keys", KEY_OPTIONS, |c| filter_keys_deeply(c, &c.input, true)),
    strict("remove_keys", KEY_OPTIONS, |c| filter_keys_deeply(c, &c.input, false)),
];

pub(super) fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(error.to_string())
}

fn is_target(c: &Call<'_>, key: &Value) -> Result<bool> {
    let (targets, key) = (c.need("target")?, key.to_string());
    targets.one_or_many().iter().map(Value::to_string).try_fold(false, |found, target| {
        Ok(found
            || match &*c.text_or("matching_parameter", "equal") {
                "equal" => key == target,
                "starts_with" => key.starts_with(&target),
                "ends_with" => key.ends_with(&target),
                "regex" => compile(&target, Flags::default())?.match_start(&key)?.is_some(),
                _ => return Err(Error::new("matching_parameter is equal, starts_with, ends_with or regex")),
            })
    })
}

fn filter_keys(c: &Call<'_>, keep: bool) -> Result<Value> {
    let filter = |item: &Value| {
        let mut kept = Map::new();
        for (key, member) in &*c.context.mapping(item)? {
            if is_target(c, key)? == keep {
                kept.insert(key, member);
            }
        }
        Ok(kept.into())
    };
    c.input.as_list().ok_or_else(|| expected("a list", &c.input))?.iter().map(filter).collect()
}

/// When keeping, a list or dictionary under any other key stays too, unless nothing is left of it.
fn filter_keys_deeply(c: &Call<'_>, value: &Value, keep: bool) -> Result<Value> {
    match value {
        Value::List(items) => {
            let mut left = items.iter().map(|item| filter_keys_deeply(c, item, keep)).collect::<Result<Vec<_>>>()?;
            // The collection's older releases keep every item of a list.
            if keep && c.context.options().version >= AnsibleVersion::V2_22 {
                left.retain(|item| matches!(item, Value::List(_) | Value::Map(_)) && item.is_truthy());
            }
            Ok(left.into())
        }
        Value::Map(map) => {
            let mut kept = Map::new();
            for (key, member) in map.iter() {
                if is_target(c, key)? {
                    if keep {
                        kept.insert(key, member);
                    }
                    continue;
                }
                let is_container = matches!(member, Value::List(_) | Value::Map(_));
                let left = filter_keys_deeply(c, member, keep)?;
                if !keep || (is_container && left.is_truthy()) {
                    kept.insert(key, left);
                }
            }
            Ok(kept.into())
        }
        other => Ok(other.clone()),
    }
}

fn lists_mergeby(c: &Call<'_>) -> Result<Value> {
    let (index, more) = c.rest.positional.split_last().ok_or_else(|| Error::new("it needs the key to merge by"))?;
    let mut merged = IndexMap::<Value, Map>::new();
    for item in lists::flatten(&[std::slice::from_ref(&c.input), more].concat(), 2, true) {
        let item = c.context.mapping(&item)?;
        if let Some(key) = item.get_key(index) {
            dictionaries::merge(
                merged.entry(key.clone()).or_default(),
                &item,
                c.flag("recursive"),
                &c.text_or("list_merge", "replace"),
            )?;
        }
    }
    Ok(Value::list(ops::sort(merged.into_iter().collect(), false)?.into_iter().map(|(_, item)| item)))
}

fn given_sets(c: &Call<'_>) -> Result<Vec<Value>> {
    let first = if c.flag("flatten") { c.items()? } else { vec![c.input.clone()] };
    Ok([first, c.rest.positional.clone()].concat())
}

fn fold_sets(c: &Call<'_>, keep: fn(bool, bool) -> bool) -> Result<Value> {
    let sets = given_sets(c)?;
    let mut sets = sets.iter();
    let first = sets.next().cloned().unwrap_or(Vec::new().into());
    sets.try_fold(lists::set_operation(&first, &first, |_, _| true)?, |result, next| {
        lists::set_operation(&result, next, keep)
    })
}

fn duration(c: &Call<'_>, wanted: &str) -> Result<Value> {
    let days = |name, default| c.get(name).and_then(Value::as_float).unwrap_or(default) * 86_400e3;
    let milliseconds = |unit: &str| match unit {
        "ms" | "msec" | "msecs" | "msecond" | "mseconds" | "millisecond" | "milliseconds" => Ok(1.0),
        "s" | "sec" | "secs" | "second" | "seconds" => Ok(1e3),
        "m" | "min" | "mins" | "minute" | "minutes" => Ok(60e3),
        "h" | "hour" | "hours" => Ok(3600e3),
        "d" | "day" | "days" => Ok(86_400e3),
        "w" | "week" | "weeks" => Ok(7.0 * 86_400e3),
        "mo" | "month" | "months" => Ok(days("month", 30.0)),
        "y" | "year" | "years" => Ok(days("year", 365.0)),
        _ => Err(Error::new(format!("'{unit}' is not a unit of time"))),
    };
    let mut total = 0.0;
    for part in c.string()?.split_whitespace() {
        let (number, unit) = part.split_at(part.find(char::is_alphabetic).unwrap_or(part.len()));
        total += number.parse::<f64>().map_err(|_| Error::new(format!("'{part}' is not a length of time")))?
            * milliseconds(unit)?;
    }
    Ok((total / milliseconds(wanted)?).into())
}

fn integers(value: &Value) -> Vec<&Value> {
    match value {
        Value::Int(_) | Value::BigInt(_) => vec![value],
        Value::Map(map) => map.values().flat_map(integers).collect(),
        other => other.as_list().unwrap_or_default().iter().flat_map(integers).collect(),
    }
}
