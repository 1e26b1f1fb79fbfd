//! Ansible's conversions of one argument's value to its field's type.

use hostwright_lang::{Error, Result, Value, json, suggest};
use hostwright_proto as proto;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, Value as Field};

use super::spec::{Shape, args_of, shape_of};

pub(super) fn to_field(field: &FieldDescriptor, value: &Value) -> Result<Field> {
    let shape = shape_of(field);
    if field.is_map() {
        let Kind::Message(entry) = field.kind() else { return Err(expected("a mapping", value)) };
        let slot = entry.map_entry_value_field();
        let convert =
            |(key, item): (&Value, &Value)| Ok((MapKey::String(key.to_string()), to_item(&slot, &shape, item)?));
        return Ok(Field::Map(mapping(value)?.iter().map(convert).collect::<Result<_>>()?));
    }
    if field.is_list() {
        return Ok(Field::List(list(value)?.iter().map(|item| to_item(field, &shape, item)).collect::<Result<_>>()?));
    }
    to_item(field, &shape, value)
}

fn to_item(field: &FieldDescriptor, shape: &Shape, value: &Value) -> Result<Field> {
    Ok(match shape {
        Shape::Text if value.is_null() => Field::String(String::new()),
        Shape::Text => Field::String(text(value)),
        Shape::Bytes => Field::Bytes(hostwright_ostext::to_bytes(&text(value)).into_owned().into()),
        Shape::Boolean => Field::Bool(value.to_bool().ok_or_else(|| expected("true or false", value))?),
        Shape::Integer => integer(&field.kind(), value).ok_or_else(|| expected("a whole number", value))?,
        Shape::Number => Field::F64(number(value).ok_or_else(|| expected("a number", value))?),
        Shape::Choice(choices) => Field::EnumNumber(choose(choices, value)?),
        // Playbooks take this one for a switch, and to Ansible a boolean is a number.
        Shape::Mode if let (Value::Bool(flag), "directory_mode") = (value, field.name()) => {
            message(field, &mode(&Value::Int((*flag).into()))?)?
        }
        Shape::Mode => message(field, &mode(value)?)?,
        Shape::Open => message(field, &open(value))?,
        Shape::OpenMap => message(field, &open_map(&mapping(value)?))?,
        Shape::Json => message(field, &proto::Json { text: json::dump(value, None, false)? })?,
        Shape::TextList => {
            message(field, &proto::TextList { items: list(value)?.iter().map(Value::to_string).collect() })?
        }
        Shape::Record(record) => Field::Message(super::bind::record(record, &args_of(record), &mapping(value)?)?),
    })
}

fn text(value: &Value) -> String {
    match value {
        Value::Bytes(bytes) => hostwright_ostext::from_bytes(bytes).into_owned(),
        other => other.to_string(),
    }
}

fn message(field: &FieldDescriptor, typed: &impl prost::Message) -> Result<Field> {
    let descriptor = field.kind().as_message().cloned().ok_or_else(|| Error::new("is not a message"))?;
    let mut dynamic = DynamicMessage::new(descriptor);
    dynamic.transcode_from(typed).map_err(|_| Error::new("is nested too deeply"))?;
    Ok(Field::Message(dynamic))
}

fn expected(what: &str, value: &Value) -> Error {
    Error::new(format!("must be {what}, not {}", value.repr()))
}

pub fn list(value: &Value) -> Result<Vec<Value>> {
    match value {
        Value::List(items) => Ok(items.to_vec()),
        Value::Str(text) => Ok(text.split(',').map(Value::from).collect()),
        Value::Map(_) => Err(expected("a list", value)),
        single => Ok(vec![single.clone()]),
    }
}

pub fn mapping(value: &Value) -> Result<hostwright_lang::Map> {
    let parsed = value.as_str().and_then(|text| {
        let pairs = || {
            let words = text.split([',', ' ']).filter(|word| !word.is_empty());
            words.map(|word| word.split_once('=')).collect::<Option<hostwright_lang::Map>>().map(Value::from)
        };
        json::parse(text).ok().or_else(|| Value::from_literal(text)).or_else(pairs)
    });
    parsed.as_ref().unwrap_or(value).as_map().cloned().ok_or_else(|| expected("a mapping", value))
}

pub fn number(value: &Value) -> Option<f64> {
    let number = value.as_str().map_or_else(|| value.as_float(), |text| text.trim().parse().ok());
    number.or_else(|| value.as_int().map(|whole| whole as f64)).filter(|number| number.is_finite())
}

pub fn whole_number(value: &Value) -> Option<i64> {
    let exact = value.as_int().or_else(|| value.as_str()?.trim().parse().ok());
    exact.or_else(|| number(value).filter(|n| n.fract() == 0.0 && n.abs() < 9e15).map(|n| n as i64))
}

fn integer(kind: &Kind, value: &Value) -> Option<Field> {
    let whole = whole_number(value)?;
    Some(match kind {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Field::I32(whole.try_into().ok()?),
        Kind::Uint32 | Kind::Fixed32 => Field::U32(whole.try_into().ok()?),
        Kind::Uint64 | Kind::Fixed64 => Field::U64(whole.try_into().ok()?),
        _ => Field::I64(whole),
    })
}

fn choose(choices: &[(i32, Vec<String>)], value: &Value) -> Result<i32> {
    let text = value.to_string();
    let words: &[&str] = match text.as_str() {
        "True" => &["true", "yes"],
        "False" => &["false", "no"],
        other => &[other],
    };
    let spelt = |(_, spellings): &&(i32, Vec<String>)| spellings.iter().any(|spelling| words.contains(&&**spelling));
    choices.iter().find(spelt).map(|(number, _)| *number).ok_or_else(|| {
        let all: Vec<&str> = choices.iter().flat_map(|(_, spellings)| spellings).map(String::as_str).collect();
        let error = expected(&format!("one of {}", all.join(", ")), value);
        match suggest(&text, all) {
            Some(near) => error.hint(format!("did you mean '{near}'?")),
            None => error,
        }
    })
}

fn mode(value: &Value) -> Result<proto::Mode> {
    use proto::mode::Kind;
    let bits = |bits: Option<u32>| {
        let error = || expected("permissions such as \"0644\" or u=rw,g=r", value);
        bits.filter(|bits| *bits <= 0o7777).map(Kind::Bits).ok_or_else(error)
    };
    let kind = match value.as_str().map(str::trim) {
        Some("preserve") => Kind::Preserve(true),
        Some(text) if text.starts_with(|first: char| first.is_ascii_digit()) => {
            bits(u32::from_str_radix(text.trim_start_matches("0o"), 8).ok())?
        }
        Some(text) => Kind::Symbolic(text.to_owned()),
        None => bits(value.as_int().and_then(|number| number.try_into().ok()))?,
    };
    Ok(proto::Mode { kind: Some(kind) })
}

pub fn open(value: &Value) -> proto::Value {
    use proto::value::Kind;
    let kind = match value {
        Value::Null => None,
        Value::Bool(flag) => Some(Kind::Boolean(*flag)),
        Value::Float(number) => Some(Kind::Float(*number)),
        Value::List(items) => Some(Kind::List(proto::ValueList { items: items.iter().map(open).collect() })),
        Value::Map(map) => Some(Kind::Map(open_map(map))),
        other => Some(other.as_int().map_or_else(|| Kind::Text(other.to_string()), Kind::Integer)),
    };
    proto::Value { kind }
}

fn open_map(map: &hostwright_lang::Map) -> proto::ValueMap {
    let entry = |(key, item): (&Value, &Value)| proto::ValueEntry { key: key.to_string(), value: Some(open(item)) };
    proto::ValueMap { entries: map.iter().map(entry).collect() }
}
