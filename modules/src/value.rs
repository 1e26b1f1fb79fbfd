//! Open data between JSON, in which modules build it, and the wire.

use hostwright_proto as proto;
use serde_json::Value;

pub(crate) fn to_map(entries: impl IntoIterator<Item = (String, Value)>) -> proto::ValueMap {
    let entries = entries.into_iter().map(|(key, value)| proto::ValueEntry { key, value: Some(to_value(value)) });
    proto::ValueMap { entries: entries.collect() }
}

pub(crate) fn to_value(value: Value) -> proto::Value {
    use proto::value::Kind;
    let kind = match value {
        Value::Null => None,
        Value::Bool(boolean) => Some(Kind::Boolean(boolean)),
        Value::Number(number) => number.as_i64().map(Kind::Integer).or(number.as_f64().map(Kind::Float)),
        Value::String(text) => Some(Kind::Text(text)),
        Value::Array(items) => Some(Kind::List(proto::ValueList { items: items.into_iter().map(to_value).collect() })),
        Value::Object(entries) => Some(Kind::Map(to_map(entries))),
    };
    proto::Value { kind }
}

pub(crate) fn from_value(value: &proto::Value) -> Value {
    use proto::value::Kind;
    let entry = |entry: &proto::ValueEntry| (entry.key.clone(), entry.value.as_ref().map_or(Value::Null, from_value));
    match &value.kind {
        None => Value::Null,
        Some(Kind::Boolean(boolean)) => (*boolean).into(),
        Some(Kind::Integer(integer)) => (*integer).into(),
        Some(Kind::Float(float)) => (*float).into(),
        Some(Kind::Text(text)) => text.as_str().into(),
        Some(Kind::List(list)) => list.items.iter().map(from_value).collect(),
        Some(Kind::Map(map)) => Value::Object(map.entries.iter().map(entry).collect()),
    }
}
