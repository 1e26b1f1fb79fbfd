//! Names what one of Kubernetes' documents says and another does not. It gives no values, which may be secret.

use serde_json::Value;

/// The paths in `own` for which `other` has something else, or nothing. Lists may have more, in any order.
pub(super) fn lacking(own: &Value, other: &Value, path: &str) -> Vec<String> {
    let below = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match own {
        Value::Object(entries) if other.is_object() || other.is_null() => {
            entries.iter().flat_map(|(key, value)| lacking(value, &other[key], &below(key))).collect()
        }
        Value::Array(items) => {
            let others = other.as_array().map_or(&[][..], Vec::as_slice);
            let mut all = Vec::new();
            for item in items.iter().filter(|item| !others.iter().any(|other| lacking(item, other, "").is_empty())) {
                let name = item["name"].as_str();
                let flag = item.as_str().filter(|text| text.starts_with("--")).and_then(|text| text.split('=').next());
                match others.iter().find(|other| name.is_some() && other["name"].as_str() == name) {
                    Some(namesake) => all.extend(lacking(item, namesake, &below(name.unwrap_or_default()))),
                    None => all.push(name.or(flag).map_or_else(|| path.to_owned(), below)),
                }
            }
            all.dedup();
            all
        }
        _ if is_same(own, other) => Vec::new(),
        _ => vec![path.into()],
    }
}

/// Go leaves out what is zero, and spells `90s` as `1m30s`.
fn is_same(own: &Value, other: &Value) -> bool {
    let duration = |value: &Value| value.as_str()?.parse::<jiff::SignedDuration>().ok();
    let is_zero =
        *own == false || *own == "" || own.as_f64() == Some(0.0) || duration(own).is_some_and(|time| time.is_zero());
    own.is_null()
        || own == other
        || (is_zero && other.is_null())
        || own.as_f64().is_some_and(|number| Some(number) == other.as_f64())
        || duration(own).is_some_and(|time| Some(time) == duration(other))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_differences_and_no_values() {
        let other =
            json!({ "wait": "1m30s", "args": [{ "name": "a", "value": "1" }], "command": ["x", "--v=1"], "n": 1 });
        for (own, expected) in [
            (json!({ "wait": "90s", "off": false, "idle": "0s", "none": null, "empty": {}, "n": 1.0 }), ""),
            (json!({ "args": [{ "name": "a", "value": "1" }], "command": ["--v=1"] }), ""),
            (json!({ "args": [{ "name": "a", "value": "2" }, { "name": "b" }] }), "args.a.value args.b"),
            (
                json!({ "command": ["--v=2", "hidden"], "n": 0, "new": { "key": true } }),
                "command.--v command n new.key",
            ),
        ] {
            assert_eq!(lacking(&own, &other, "").join(" "), expected);
        }
    }
}
