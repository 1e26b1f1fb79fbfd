//! Turns an agent's typed result into values. All of its text is inert.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use base64::Engine;
use hostwright_lang::{Error, Map, Records, Result, Value, json};
use hostwright_proto as proto;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Field};

use super::flat_record::FlatRecord;
use super::outline;
use super::spec::{Shape, returns_of, shape_of};

pub fn detail_to_values(detail: proto::Detail) -> Result<Map> {
    static RESULTS: LazyLock<HashMap<u32, String>> = LazyLock::new(|| outline::variants("Detail").collect());
    // Facts are deep, and by reflection each level would be measured again for every level above it.
    if let Some(proto::detail::Module::Setup(proto::SetupResult { ansible_facts: Some(facts) })) = detail.module {
        return Ok(Map::from_iter([("ansible_facts", open_map(facts))]));
    }
    let encoded = detail.encode_to_vec();
    // The values of a large result take its place in memory.
    drop(detail);
    let mut rest = encoded.as_slice();
    let Some(name) = decode_key(&mut rest).ok().and_then(|(number, _)| RESULTS.get(&number)) else {
        return Ok(Map::new());
    };
    decode_varint(&mut rest).map_err(unreadable)?;
    result(outline::message(name), rest)
}

fn unreadable(error: prost::DecodeError) -> Error {
    Error::new(format!("the message cannot be read: {error}"))
}

/// A message is many times larger by reflection. So the records in a list are read one at a time.
fn result(descriptor: &MessageDescriptor, mut encoded: &[u8]) -> Result<Map> {
    let mut message = DynamicMessage::new(descriptor.clone());
    let mut lists = HashMap::<u32, (Option<FlatRecord>, Records, Vec<Value>)>::new();
    while !encoded.is_empty() {
        let start = encoded;
        let (number, wire_type) = decode_key(&mut encoded).map_err(unreadable)?;
        let mut content = encoded;
        skip_field(wire_type, number, &mut encoded, DecodeContext::default()).map_err(unreadable)?;
        let shape = descriptor.get_field(number).filter(FieldDescriptor::is_list).map(|field| shape_of(&field));
        let (Some(Shape::Record(item)), WireType::LengthDelimited) = (shape, wire_type) else {
            message.merge(&start[..start.len() - encoded.len()]).map_err(unreadable)?;
            continue;
        };
        let (flat, records, items) =
            lists.entry(number).or_insert_with(|| (FlatRecord::of(&item), Records::default(), Vec::new()));
        decode_varint(&mut content).map_err(unreadable)?;
        let content = &content[..content.len() - encoded.len()];
        let entries = match flat {
            Some(flat) => flat.entries(content).map_err(unreadable)?,
            None => entries(&DynamicMessage::decode(item, content).map_err(unreadable)?, HashMap::new())?,
        };
        items.push(records.make(entries).into());
    }
    let lists = lists.into_iter().map(|(number, (.., items))| (number, items.into())).collect();
    Ok(entries(&message, lists)?.into_iter().collect())
}

/// The fields and choices in `request` that an agent with this vocabulary would drop without a word.
pub fn unknown_words(request: &proto::request::Kind, vocabulary: &HashSet<String>) -> Result<BTreeSet<String>> {
    fn collect(message: &DynamicMessage, words: &mut BTreeSet<String>) {
        for (field, value) in message.fields() {
            words.insert(field.full_name().to_owned());
            for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
                match (item, field.kind()) {
                    (Field::Message(inner), _) => collect(inner, words),
                    (Field::EnumNumber(number), Kind::Enum(choices)) => {
                        words.extend(choices.get_value(*number).map(|choice| choice.full_name().to_owned()));
                    }
                    _ => {}
                }
            }
        }
    }
    let mut words = BTreeSet::new();
    let request = proto::Request { kind: Some(request.clone()), ..Default::default() };
    collect(&reflect("hostwright.v1.Request", &request)?, &mut words);
    let words = words.iter().map(|word| word.trim_start_matches("hostwright.v1."));
    Ok(words.filter(|word| !vocabulary.contains(*word)).map(str::to_owned).collect())
}

fn reflect(name: &str, typed: &impl prost::Message) -> Result<DynamicMessage> {
    let descriptor = super::POOL.get_message_by_name(name).ok_or_else(|| Error::new(format!("{name} is unknown")))?;
    let mut message = DynamicMessage::new(descriptor);
    message.transcode_from(typed).map_err(unreadable)?;
    Ok(message)
}

type Keys = Arc<[(Value, proto::ReturnSpec)]>;

/// Each field's key and annotation. Reading those costs more than the rest of a result.
fn keys(message: &MessageDescriptor) -> Keys {
    static KNOWN: LazyLock<RwLock<HashMap<String, Keys>>> = LazyLock::new(RwLock::default);
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner).get(message.full_name()).cloned();
    known.unwrap_or_else(|| {
        let keys: Keys = returns_of(message).map(|(name, _, spec)| (name.into(), spec)).collect();
        KNOWN.write().unwrap_or_else(PoisonError::into_inner).insert(message.full_name().into(), keys.clone());
        keys
    })
}

/// `ready` has the values of fields that were read apart from the message, by their numbers.
fn entries(message: &DynamicMessage, mut ready: HashMap<u32, Value>) -> Result<Vec<(Value, Value)>> {
    let descriptor = message.descriptor();
    let keys = keys(&descriptor);
    let mut entries = Vec::with_capacity(keys.len());
    for (field, (name, spec)) in descriptor.fields().zip(keys.iter()) {
        let name = name.clone();
        if !ready.is_empty()
            && let Some(value) = ready.remove(&field.number())
        {
            entries.push((name, value));
            continue;
        }
        if !message.has_field(&field) && (field.supports_presence() || spec.omit_empty) {
            if spec.nullable {
                entries.push((name, Value::Null));
            }
            continue;
        }
        match convert(&field, &message.get_field(&field), spec.base64)? {
            Value::Map(inner) if spec.flatten => entries.extend(Arc::unwrap_or_clone(inner)),
            Value::Str(digits)
                if spec.integer
                    && let Some(number) = Value::from_digits(&digits) =>
            {
                entries.push((name, number));
            }
            value => entries.push((name, value)),
        }
    }
    Ok(entries)
}

fn convert(field: &FieldDescriptor, value: &Field, base64: bool) -> Result<Value> {
    Ok(match value {
        Field::Bool(flag) => (*flag).into(),
        Field::I32(number) => i64::from(*number).into(),
        Field::U32(number) => i64::from(*number).into(),
        Field::I64(number) => (*number).into(),
        Field::U64(number) => Value::Int((*number).into()),
        Field::F32(number) => f64::from(*number).into(),
        Field::F64(number) => (*number).into(),
        Field::String(text) => text.as_str().into(),
        Field::Bytes(bytes) if base64 => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
        Field::Bytes(bytes) => hostwright_ostext::from_bytes(bytes).into_owned().into(),
        Field::List(items) => items.iter().map(|item| convert(field, item, base64)).collect::<Result<Vec<_>>>()?.into(),
        Field::Map(entries) => {
            let mut entries: Vec<(&MapKey, &Field)> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            let mut map = Map::new();
            for (key, item) in entries {
                map.insert(convert(field, &key.clone().into(), false)?, convert(field, item, base64)?);
            }
            map.into()
        }
        Field::EnumNumber(number) => match shape_of(field) {
            Shape::Choice(choices) => {
                let choice = choices.into_iter().find(|(known, _)| known == number);
                choice.and_then(|(_, spellings)| spellings.into_iter().next()).map_or(Value::Null, Value::from)
            }
            _ => Value::Null,
        },
        Field::Message(message) => match shape_of(field) {
            Shape::Open => open(message.transcode_to().unwrap_or_default()),
            Shape::OpenMap => open_map(message.transcode_to().unwrap_or_default()),
            Shape::Json => match message.transcode_to::<proto::Json>().unwrap_or_default().text.as_str() {
                "" => Value::Null,
                text => json::parse(text).map_err(|error| error.context(format!("the result's {}", field.name())))?,
            },
            Shape::TextList => Value::list(message.transcode_to::<proto::TextList>().unwrap_or_default().items),
            Shape::Mode => match message.transcode_to::<proto::Mode>().unwrap_or_default().kind {
                Some(proto::mode::Kind::Bits(bits)) => format!("{bits:04o}").into(),
                Some(proto::mode::Kind::Symbolic(text)) => text.into(),
                Some(proto::mode::Kind::Preserve(_)) => "preserve".into(),
                None => Value::Null,
            },
            _ => Value::map(entries(message, HashMap::new())?),
        },
    })
}

pub fn open(value: proto::Value) -> Value {
    use proto::value::Kind;
    match value.kind {
        None => Value::Null,
        Some(Kind::Boolean(flag)) => flag.into(),
        Some(Kind::Integer(number)) => number.into(),
        Some(Kind::LongInteger(digits)) => Value::from_digits(&digits).unwrap_or_else(|| digits.into()),
        Some(Kind::Float(number)) => number.into(),
        Some(Kind::Text(text)) => text.into(),
        Some(Kind::List(list)) => list.items.into_iter().map(open).collect(),
        Some(Kind::Map(map)) => open_map(map),
    }
}

fn open_map(map: proto::ValueMap) -> Value {
    Value::map(map.entries.into_iter().map(|entry| (entry.key, open(entry.value.unwrap_or_default()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_records_is_read_as_by_reflection() {
        let file = |number: u32| proto::Inode {
            path: Some(format!("/{number}")),
            isreg: Some(number != 1),
            uid: Some(number / 2),
            size: Some(u64::MAX),
            mtime: Some(0.5),
            checksum: (number == 3).then(String::new),
            ..Default::default()
        };
        let found = proto::FindResult { files: (0..5).map(file).collect(), matched: Some(5), ..Default::default() };
        let whole = reflect("hostwright.v1.FindResult", &found).unwrap();
        let values = detail_to_values(proto::Detail { module: Some(proto::detail::Module::Find(found)) }).unwrap();
        assert_eq!(Value::from(values).repr(), Value::map(entries(&whole, HashMap::new()).unwrap()).repr());
    }

    #[test]
    fn an_older_agent_is_not_sent_what_it_would_drop() {
        let arguments = [("path", "/a"), ("state", "touch")].into_iter().collect();
        let task = crate::builtin("file").bind(&arguments).unwrap().task().unwrap();
        let run = proto::request::Kind::Run(proto::Run { task: Some(task), preview: true, ..Default::default() });
        let all = || hostwright_proto::VOCABULARY.lines().map(str::to_owned);
        assert_eq!(unknown_words(&run, &all().collect()).unwrap(), BTreeSet::new());
        let older = all().filter(|word| word != "Run.preview" && !word.ends_with("STATE_TOUCH")).collect();
        assert_eq!(Vec::from_iter(unknown_words(&run, &older).unwrap()), ["File.STATE_TOUCH", "Run.preview"]);
    }
}
