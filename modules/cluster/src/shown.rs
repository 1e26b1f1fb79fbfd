//! An object's change as a diff, with a Secret's values masked.

use std::fmt::Write;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::effect::Effect;
use hostwright_proto as proto;
use serde_json::Value;

use super::json;

pub(super) use hostwright_host::mask::MASK;

/// A complaint without the objects and patches that the server and kubectl quote whole, a Secret's values too.
pub(super) fn without_quotes(complaint: &str) -> String {
    let line = |line: &str| match line.split_once("patch: Invalid value: ") {
        _ if line.starts_with("{\"") => "{...}\n".to_owned(),
        Some((head, rest)) => format!("{head}patch: {}", rest.rsplit_once("\": ").map_or("\n", |(_, cause)| cause)),
        None => line.to_owned(),
    };
    complaint.split_inclusive('\n').map(line).collect()
}

/// An object that the server has not seen has its kind as the task spells it.
pub(super) fn claim(object: &Value) -> Claim {
    resource("cluster object", json::title(object))
}

/// Null stands for no object.
pub(super) fn effect(before: &Value, after: &Value) -> Effect {
    let effect = match after {
        Value::Null => Effect::delete(claim(before)),
        _ => Effect::create_or_update(!before.is_null(), claim(after)),
    };
    effect.shown_as(diff(before, after))
}

fn is_secret(object: &Value) -> bool {
    ["secret", "secrets"].iter().any(|kind| json::text(&object["kind"]).eq_ignore_ascii_case(kind))
}

/// Null stands for no object.
pub(super) fn diff(before: &Value, after: &Value) -> proto::Diff {
    let header = json::title(if after.is_null() { before } else { after });
    let side = |object: &Value, earlier: &Value| {
        let mut shown = json::content(object);
        if before["status"] == after["status"] || before.is_null() || after.is_null() {
            json::remove(&mut shown, "", "status");
        }
        for part in ["data", "stringData"].into_iter().filter(|part| is_secret(object) && !object[part].is_null()) {
            let masked = |(key, value): (&String, &Value)| {
                let is_new = earlier[part].get(key).is_some_and(|old| old != value);
                (key.clone(), Value::from(format!("{MASK}{}", if is_new { " (changed)" } else { "" })))
            };
            shown[part] = json::entries(&object[part]).map(masked).collect();
        }
        let mut text = String::new();
        json::entries(&shown).for_each(|(key, value)| outline(&mut text, &format!("{key}:"), value, 0));
        text
    };
    let (before, after) = (side(before, &Value::Null), side(after, before));
    proto::Diff { before_header: header.clone(), after_header: header, before, after, prepared: None }
}

/// Like YAML, but only for reading: a line for each value, and for each line of a text.
fn outline(text: &mut String, label: &str, value: &Value, depth: usize) {
    let _ = write!(text, "{}{label}", "  ".repeat(depth));
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            text.push('\n');
            entries.iter().for_each(|(key, value)| outline(text, &format!("{key}:"), value, depth + 1));
        }
        Value::Array(items) if !items.is_empty() => {
            text.push('\n');
            items.iter().for_each(|item| outline(text, "-", item, depth + 1));
        }
        Value::String(lines) if lines.contains('\n') => {
            text.push_str(if lines.ends_with('\n') { " |\n" } else { " |-\n" });
            text.extend(lines.split_terminator('\n').map(|line| format!("{}{line}\n", "  ".repeat(depth + 1))));
        }
        Value::String(word) if word.starts_with(char::is_alphabetic) && json::parse(word).is_err() => {
            let _ = writeln!(text, " {word}");
        }
        other => drop(writeln!(text, " {other}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_complaint_keeps_its_cause_and_quotes_no_object() {
        for (said, expected) in [
            (r#"x: patch: Invalid value: "{\"a\": \"pw\"}": illegal base64"#, "x: patch: illegal base64"),
            (r#"error="patch: Invalid value: \"map[a:pw]\": no string""#, "error=\"patch: no string\""),
            ("applying patch:\n{\"data\":{\"a\":\"pw\"}}\nto: s", "applying patch:\n{...}\nto: s"),
            (r#"name: Invalid value: "A": not lower case"#, r#"name: Invalid value: "A": not lower case"#),
        ] {
            assert_eq!(without_quotes(said), expected);
        }
    }

    #[test]
    fn a_secret_is_masked_however_its_kind_is_spelt() {
        assert!(!diff(&Value::Null, &json!({"kind": "secret", "stringData": {"a": "pin"}})).after.contains("pin"));
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let secret = |data: Value| {
            let annotations = json!({json::LAST_APPLIED: data.to_string()});
            json!({"kind": "Secret", "metadata": {"name": "s", "annotations": annotations}, "data": data})
        };
        let diff = diff(&secret(json!({"a": "one", "b": "two"})), &secret(json!({"a": "one", "b": "six", "c": "ten"})));
        let head = "kind: Secret\nmetadata:\n  name: s\ndata:\n  a: \"********\"\n";
        assert_eq!(diff.before, format!("{head}  b: \"********\"\n"));
        assert_eq!(diff.after, format!("{head}  b: \"******** (changed)\"\n  c: \"********\"\n"));
    }
}
