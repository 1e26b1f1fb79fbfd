//! Small tools for objects as JSON.

use hostwright_host::failure::Result;
use hostwright_proto as proto;
use serde_json::{Map, Value};

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(super) fn parse(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| format!("this is not the JSON that was expected: {error}").into())
}

/// An argument, or null.
pub(super) fn given(argument: &Option<proto::Json>) -> Result<Value> {
    argument.as_ref().map_or(Ok(Value::Null), |json| parse(&json.text))
}

pub(super) fn returned(value: &Value) -> proto::Json {
    proto::Json { text: value.to_string() }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The place at `path`. Whatever is in the way and is no mapping becomes one.
pub(super) fn slot<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Map::new().into();
        }
        &mut value[*key]
    })
}

pub(super) fn remove(value: &mut Value, parent: &str, key: &str) -> Option<Value> {
    value.pointer_mut(parent)?.as_object_mut()?.shift_remove(key)
}

/// Applies a JSON merge patch.
pub(super) fn merge(value: &mut Value, patch: &Value) {
    if !patch.is_object() {
        return value.clone_from(patch);
    }
    for (key, part) in entries(patch) {
        match part {
            Value::Null => drop(remove(value, "", key)),
            _ => merge(slot(value, &[key]), part),
        }
    }
}

/// Such as `Deployment shop/web`.
pub(super) fn title(object: &Value) -> String {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    let name = metadata["name"].as_str().unwrap_or(text(&metadata["generateName"]));
    format!("{} {namespace}{name}", text(&object["kind"]))
}

/// An object without the server's bookkeeping.
pub(super) fn content(object: &Value) -> Value {
    let mut object = object.clone();
    for key in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"] {
        remove(&mut object, "/metadata", key);
    }
    remove(&mut object, "/metadata/annotations", LAST_APPLIED);
    if entries(&object["metadata"]["annotations"]).next().is_none() {
        remove(&mut object, "/metadata", "annotations");
    }
    object
}

/// Leaves out paths such as `spec.ports[0].name` and `metadata.annotations[a.b/c]`.
pub(super) fn without(object: &Value, paths: &[String]) -> Value {
    let mut object = object.clone();
    for path in paths {
        let mut keys = Vec::new();
        for (index, part) in path.split(['[', ']']).enumerate() {
            keys.extend(part.split(|c| c == '.' && index % 2 == 0).filter(|key| !key.is_empty()));
        }
        let Some(last) = keys.pop() else { continue };
        let parent: String = keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect();
        match (object.pointer_mut(&parent), last.parse::<usize>()) {
            (Some(Value::Array(list)), Ok(index)) if index < list.len() => drop(list.remove(index)),
            _ => drop(remove(&mut object, &parent, last)),
        }
    }
    object
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_are_left_out_whatever_their_keys_hold() {
        let object = json!({"a": {"b.c/d": 1, "e": 2}, "f": [{"g": 3, "h": 4}, 5]});
        let paths = ["a[b.c/d]", "f[0].g", "f[1]", "f[9]", "a.e.x", "", "]["].map(String::from);
        assert_eq!(without(&object, &paths), json!({"a": {"e": 2}, "f": [{"h": 4}]}));
    }
}
