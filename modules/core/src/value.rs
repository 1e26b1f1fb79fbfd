//! Open data between JSON, in which modules build it, and the wire.

use std::collections::BTreeMap;

use hostwright_proto as proto;
use serde_json::Value;
use serde_json::value::RawValue;

/// The fewest digits of an integer that serde_json might read as a float.
const LONG_INTEGER: usize = 19;

pub(crate) fn to_map(entries: impl IntoIterator<Item = (String, Value)>) -> proto::ValueMap {
    map_of(entries.into_iter().map(|(key, value)| (key, to_value(value))))
}

pub(crate) fn map_of(entries: impl IntoIterator<Item = (String, proto::Value)>) -> proto::ValueMap {
    let entries = entries.into_iter().map(|(key, value)| proto::ValueEntry { key, value: Some(value) });
    proto::ValueMap { entries: entries.collect() }
}

pub fn to_value(value: Value) -> proto::Value {
    use proto::value::Kind;
    let kind = match value {
        Value::Null => None,
        Value::Bool(boolean) => Some(Kind::Boolean(boolean)),
        Value::Number(number) if number.is_f64() => number.as_f64().map(Kind::Float),
        Value::Number(number) => {
            Some(number.as_i64().map_or_else(|| Kind::LongInteger(number.to_string()), Kind::Integer))
        }
        Value::String(text) => Some(Kind::Text(text)),
        Value::Array(items) => Some(Kind::List(proto::ValueList { items: items.into_iter().map(to_value).collect() })),
        Value::Object(entries) => Some(Kind::Map(to_map(entries))),
    };
    proto::Value { kind }
}

/// Reads JSON that others wrote, whose integers may be of any size.
pub(crate) fn parse(text: &str) -> Option<proto::Value> {
    let whole: Value = serde_json::from_str(text).ok()?;
    with_long_integers(whole, serde_json::from_str(text).ok()?)
}

/// serde_json has read the longest as floats, so their digits are taken from the text.
fn with_long_integers(value: Value, raw: &RawValue) -> Option<proto::Value> {
    use proto::value::Kind;
    let text = raw.get();
    let kind = match value {
        _ if text.as_bytes().split(|byte| !byte.is_ascii_digit()).all(|digits| digits.len() < LONG_INTEGER) => {
            return Some(to_value(value));
        }
        Value::Number(number) if number.is_f64() && !text.contains(['.', 'e', 'E']) => Kind::LongInteger(text.into()),
        Value::Array(items) => {
            let raw: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            let items = items.into_iter().zip(raw).map(|(item, raw)| with_long_integers(item, raw));
            Kind::List(proto::ValueList { items: items.collect::<Option<_>>()? })
        }
        Value::Object(entries) => {
            let raw: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            let entry = |(key, member): (String, Value)| {
                Some(proto::ValueEntry { value: Some(with_long_integers(member, raw.get(&key)?)?), key })
            };
            Kind::Map(proto::ValueMap { entries: entries.into_iter().map(entry).collect::<Option<_>>()? })
        }
        other => return Some(to_value(other)),
    };
    Some(proto::Value { kind: Some(kind) })
}

pub fn from_value(value: &proto::Value) -> Value {
    use proto::value::Kind;
    let entry = |entry: &proto::ValueEntry| (entry.key.clone(), entry.value.as_ref().map_or(Value::Null, from_value));
    match &value.kind {
        None => Value::Null,
        Some(Kind::Boolean(boolean)) => (*boolean).into(),
        Some(Kind::Integer(integer)) => (*integer).into(),
        Some(Kind::Float(float)) => (*float).into(),
        Some(Kind::Text(text) | Kind::LongInteger(text)) => text.as_str().into(),
        Some(Kind::List(list)) => list.items.iter().map(from_value).collect(),
        Some(Kind::Map(map)) => Value::Object(map.entries.iter().map(entry).collect()),
    }
}
