//! Dictionaries: merging, reshaping and reaching into them.

use super::lists::{flatten, fold_case};
use crate::plugin::{Call, Plugin, expected, shallow};
use crate::python::ops;
use crate::{Error, Map, Result, Value};

pub(super) const FILTERS: &[Plugin] = &[
    shallow("combine", "* recursive list_merge", |c| {
        let (sources, mut merged) = ([std::slice::from_ref(&c.input), &c.rest.positional].concat(), Map::new());
        for source in flatten(&sources, 1, true) {
            merge(
                &mut merged,
                &*c.context.mapping(&source)?,
                c.flag("recursive"),
                &c.text_or("list_merge", "replace"),
            )?;
        }
        Ok(merged.into())
    })
    .making_no_text(),
    shallow("items", "", |c| Ok(c.map()?.iter().map(|(key, value)| Value::tuple([key, value])).collect())),
    shallow("dictsort", "case_sensitive by reverse", |c| {
        let by_value = c.text_or("by", "key") == "value";
        let keyed = |(key, value): (&Value, &Value)| {
            (fold_case(c, if by_value { value } else { key }.clone()), Value::tuple([key, value]))
        };
        Ok(ops::sort(c.map()?.iter().map(keyed).collect(), c.flag("reverse"))?
            .into_iter()
            .map(|(_, pair)| pair)
            .collect())
    }),
    shallow("dict2items", "key_name value_name", |c| {
        Ok(to_items(&*c.map()?, &c.text_or("key_name", "key"), &c.text_or("value_name", "value")).into())
    }),
    shallow("items2dict", "key_name value_name", |c| {
        let items = c.input.as_list().ok_or_else(|| expected("a list", &c.input))?;
        let entry = |item| {
            Ok((
                member(item, &c.text_or("key_name", "key"))?.defined()?,
                member(item, &c.text_or("value_name", "value"))?,
            ))
        };
        Ok(items.iter().map(entry).collect::<Result<Map>>()?.into())
    }),
    shallow("rekey_on_member", "key duplicates", |c| {
        rekey(c, &c.need_text("key")?, c.text_or("duplicates", "error") == "overwrite")
    }),
    // The scope is told which keys are read.
    shallow("extract", "container morekeys", |c| {
        let more = c.get("morekeys").map(|keys| keys.one_or_many()).unwrap_or_default();
        Ok(std::iter::once(&c.input)
            .chain(more)
            .fold(c.need("container")?.clone(), |value, key| c.context.item(&value, key)))
    })
    .reading_outside()
    .making_no_text(),
    shallow("subelements", "subelements skip_missing", |c| {
        subelements(&c.input, c.need("subelements")?, c.flag("skip_missing"))
    }),
    shallow("attr", "name", |c| Ok(c.context.item(&c.input, c.need("name")?))).reading_outside(),
];

pub(in crate::builtin) fn merge(base: &mut Map, over: &Map, recursive: bool, list_merge: &str) -> Result<()> {
    if !matches!(list_merge, "replace" | "keep" | "append" | "prepend" | "append_rp" | "prepend_rp") {
        return Err(Error::new("list_merge is replace, keep, append, prepend, append_rp or prepend_rp"));
    }
    if base.is_empty() {
        base.clone_from(over);
        return Ok(());
    }
    for (key, new) in over {
        let merged = match (base.get_key(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) if recursive => {
                let mut inner = Map::clone(old);
                merge(&mut inner, new, recursive, list_merge).map(|()| inner.into())?
            }
            (Some(Value::List(old)), Value::List(new)) if list_merge != "replace" => {
                let is_replaced = list_merge.ends_with("_rp") && new.iter().any(|item| old.contains(item));
                let old = match is_replaced {
                    true => old.iter().filter(|item| !new.contains(item)).cloned().collect(),
                    false => old.clone(),
                };
                match list_merge {
                    "keep" => old.into(),
                    "append" | "append_rp" => ops::binary("+", &old.into(), &new.clone().into())?,
                    _ => ops::binary("+", &new.clone().into(), &old.into())?,
                }
            }
            _ => new.clone(),
        };
        base.insert(key, merged);
    }
    Ok(())
}

pub(in crate::builtin) fn to_items(map: &Map, key_name: &str, value_name: &str) -> Vec<Value> {
    map.iter().map(|(key, value)| Value::map([(key_name, key), (value_name, value)])).collect()
}

pub(in crate::builtin) fn member(item: &Value, name: &str) -> Result<Value> {
    let map = item.as_map().ok_or_else(|| expected("a dictionary", item))?;
    map.get(name).cloned().ok_or_else(|| Error::new(format!("an item has no key '{name}'")))
}

fn values(collection: &Value) -> Result<Vec<Value>> {
    match collection {
        Value::Map(map) => Ok(map.values().cloned().collect()),
        other => Ok(other.as_list().ok_or_else(|| expected("a list or a dictionary", other))?.to_vec()),
    }
}

pub(in crate::builtin) fn rekey(c: &Call<'_>, name: &str, overwrite: bool) -> Result<Value> {
    let mut map = Map::new();
    for item in values(&c.input)? {
        let key = member(&item, name)?.defined()?;
        if map.insert(&key, item).is_some() && !overwrite {
            return Err(Error::new(format!("the key {key:?} is not unique")));
        }
    }
    Ok(map.into())
}

/// Pairs each element with each member of the list at `path` inside it.
pub(in crate::builtin) fn subelements(elements: &Value, path: &Value, skip_missing: bool) -> Result<Value> {
    let steps =
        path.as_str().map_or_else(|| ops::iterate(path), |path| Ok(path.split('.').map(Value::from).collect()))?;
    let mut pairs = Vec::new();
    for element in values(elements)? {
        match steps.iter().try_fold(&element, |value, step| value.as_map()?.get_key(step)) {
            Some(found) => {
                let members = found.as_list().ok_or_else(|| expected(&format!("a list at {path:?}"), found))?;
                pairs.extend(members.iter().map(|member| Value::tuple([&element, member])));
            }
            None if skip_missing => {}
            None => return Err(Error::new(format!("an item has no key {path:?}"))),
        }
    }
    Ok(pairs.into())
}
