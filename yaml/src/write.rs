//! JSON to YAML.

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use serde_json::Value;

use crate::{Error, scalar};

/// One document in block style, with sorted keys.
pub fn to_text(value: &Value) -> Result<String, Error> {
    let mut events = vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], true)];
    add(value, &mut events);
    events.extend([Event::document_end(true), Event::stream_end()]);
    let mut bytes = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output(&mut bytes);
    emitter.set_unicode(true);
    let written = events.into_iter().try_for_each(|event| emitter.emit(event)).and_then(|()| emitter.flush());
    written.map_err(|error| format!("cannot write YAML: {error}"))?;
    drop(emitter);
    String::from_utf8(bytes).map_err(|error| format!("cannot write YAML: {error}"))
}

fn add(value: &Value, events: &mut Vec<Event>) {
    match value {
        Value::Array(items) => {
            events.push(Event::sequence_start(None, None, true, SequenceStyle::Block));
            for item in items {
                add(item, events);
            }
            events.push(Event::sequence_end());
        }
        Value::Object(entries) => {
            let mut entries = Vec::from_iter(entries);
            entries.sort_by_key(|(key, _)| *key);
            events.push(Event::mapping_start(None, None, true, MappingStyle::Block));
            for (key, value) in entries {
                events.push(text(key));
                add(value, events);
            }
            events.push(Event::mapping_end());
        }
        Value::String(value) => events.push(text(value)),
        other => events.push(Event::scalar(None, None, &other.to_string(), true, true, ScalarStyle::Plain)),
    }
}

fn text(text: &str) -> Event {
    // JSON has no infinity, so `scalar` does not know it, but other readers do.
    let is_special = ["<<", ".inf", "+.inf", "-.inf", ".nan"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let reads_back = scalar::plain(text).is_string() && !is_special;
    Event::scalar(None, None, text, true, true, if reads_back { ScalarStyle::Plain } else { ScalarStyle::DoubleQuoted })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_stays_text() {
        let value = json!({"b": [{"name": "x", "value": "0644"}], "a": {"on": "n", "<<": 1.5, "c": {}, "d": null}});
        let expected = "a:\n  \"<<\": 1.5\n  c: {}\n  d: null\n  \"on\": \"n\"\nb:\n- name: x\n  value: \"0644\"\n";
        assert_eq!(to_text(&value).unwrap(), expected);

        let sample: Value = serde_json::from_str(include_str!("sample.json")).unwrap();
        assert_eq!(crate::document(&to_text(&sample).unwrap()).unwrap(), sample);
    }
}
