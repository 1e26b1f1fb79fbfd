//! The fields that an owner sets, by path.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{MANAGER, Owner, managers};
use crate::json::{self, entries, items, text};

pub(super) type Fields = BTreeMap<String, Value>;

/// Its managers' fields. Where the server has no record of them, any field but ours may be the owner's.
pub(super) fn sets<'a>(owner: &Owner, object: &'a Value) -> Vec<&'a Value> {
    let those = |wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(managers(object).filter(|(name, _)| wanted(name)).map(|(_, set)| set))
    };
    let choices = [those(&|name| owner.is_manager(name)), those(&|name| name != MANAGER), those(&|_| true)];
    choices.into_iter().find(|sets| !sets.is_empty()).unwrap_or_default()
}

pub(super) fn within(sets: &[&Value], object: &Value) -> Fields {
    sets.iter().flat_map(|set| flatten(&extract(set, object))).collect()
}

/// The owner's fields that `after` changes or lacks.
pub(super) fn contested(owner: &Owner, before: &Value, after: &Value) -> Vec<String> {
    let sets = sets(owner, before);
    let side = |object| if sets.is_empty() { flatten(object) } else { within(&sets, object) };
    let (before, after) = (side(before), side(after));
    before.into_iter().filter(|(path, value)| after.get(path) != Some(value)).map(|(path, _)| path).collect()
}

/// The part of a value that a set in the server's `FieldsV1` notation names.
fn extract(set: &Value, value: &Value) -> Value {
    if entries(set).next().is_none() {
        return value.clone();
    }
    let Value::Array(list) = value else {
        let field = |(key, inner): (&String, &Value)| {
            let name = key.strip_prefix("f:")?;
            Some((name.to_owned(), extract(inner, value.get(name)?)))
        };
        return entries(set).filter_map(field).collect();
    };
    let member = |(key, inner): (&String, &Value)| {
        let (how, named) = key.split_once(':')?;
        let named = json::parse(named).ok()?;
        let is_it = |item: &&Value| {
            if how == "k" { entries(&named).all(|(key, value)| item[key] == *value) } else { **item == named }
        };
        let item = list.iter().find(is_it)?;
        let mut part = if how == "k" && entries(inner).next().is_none() { named.clone() } else { extract(inner, item) };
        if part.is_object() {
            json::merge(&mut part, &named);
        }
        Some(part)
    };
    entries(set).filter_map(member).collect()
}

/// An object's values. A list of named items is taken apart, and any other is one value.
pub(super) fn flatten(object: &Value) -> Fields {
    fn walk(path: String, value: &Value, fields: &mut Fields) {
        let names: BTreeSet<&str> = items(value).iter().filter_map(|item| item["name"].as_str()).collect();
        match value {
            Value::Null => {}
            Value::Object(inner) => {
                for (key, value) in inner {
                    let is_plain = !key.contains(['.', '/']);
                    walk(if is_plain { format!("{path}.{key}") } else { format!("{path}[{key}]") }, value, fields);
                }
            }
            Value::Array(list) if names.len() == list.len() => {
                list.iter().for_each(|item| walk(format!("{path}[{}]", text(&item["name"])), item, fields));
            }
            _ => drop(fields.insert(path.trim_start_matches('.').into(), value.clone())),
        }
    }
    let mut object = json::content(object);
    for (parent, key) in
        [("", "status"), ("", "kind"), ("", "apiVersion"), ("/metadata", "name"), ("/metadata", "namespace")]
    {
        json::remove(&mut object, parent, key);
    }
    let mut fields = Fields::new();
    walk(String::new(), &object, &mut fields);
    fields
}
