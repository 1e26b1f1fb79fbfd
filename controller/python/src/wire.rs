//! Values as they cross to the helper and back. `helper/hostwright_wire.py` is the other half.
//!
//! A message is one line of JSON. What JSON cannot say is an object with its kind under `$` and its content under `v`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hostwright_lang::{Error, Map, Pos, Result, Text, Time, Value, json};

pub(crate) fn write(message: &Value) -> Result<String> {
    Ok(json::dump(&encode(message), None, false)? + "\n")
}

/// All text is inert, unless `author` says where the text that Ansible trusts counts as written.
pub(crate) fn read(line: &str, author: Option<&Pos>) -> Result<Value> {
    decode(&json::parse(line)?, author).ok_or_else(|| Error::new("it holds a value that cannot be read"))
}

fn tagged(kind: &str, content: impl Into<Value>) -> Value {
    Value::map([("$", kind.into()), ("v", content.into())])
}

fn encode(value: &Value) -> Value {
    match value {
        Value::Str(text) if text.pos().is_some() => tagged("authored", text.to_inert()),
        Value::Float(number) if !number.is_finite() => tagged("float", number.to_string()),
        Value::List(items) | Value::Tuple(items) => items.iter().map(encode).collect(),
        Value::Map(map) if map.keys().all(|key| key.as_str().is_some_and(|key| key != "$")) => {
            Value::map(map.iter().map(|(key, member)| (key.clone(), encode(member))))
        }
        Value::Map(map) => {
            tagged("pairs", Value::list(map.iter().map(|(key, member)| Value::list([encode(key), encode(member)]))))
        }
        Value::Bytes(bytes) => tagged("bytes", STANDARD.encode(bytes)),
        Value::Time(Time::Date(date)) => tagged("date", date.to_string()),
        Value::Time(Time::DateTime(moment, offset)) => {
            tagged("datetime", Value::list([Value::from(format!("{moment:.6}")), (*offset).into()]))
        }
        Value::Time(Time::Delta(microseconds)) => tagged("timedelta", *microseconds),
        Value::Vault(vault) => tagged("vault", vault.ciphertext()),
        Value::Omit => tagged("omit", Value::Null),
        Value::Undefined(_) | Value::Scope(_) => tagged("undefined", Value::Null),
        plain => plain.clone(),
    }
}

fn decode(value: &Value, author: Option<&Pos>) -> Option<Value> {
    let Some((kind, content)) = value.get("$").and_then(Value::as_str).zip(value.get("v")) else {
        return match value {
            Value::List(items) => items.iter().map(|item| decode(item, author)).collect(),
            Value::Map(map) => {
                let entries = map.iter().map(|(key, member)| Some((key.clone(), decode(member, author)?)));
                entries.collect::<Option<Map>>().map(Value::from)
            }
            plain => Some(plain.clone()),
        };
    };
    Some(match (kind, author) {
        ("authored", Some(pos)) => Text::authored(content.as_str()?, pos.clone()).into(),
        ("authored", None) => content.clone(),
        ("omit", _) => Value::Omit,
        ("tuple", _) => Value::tuple(decode(content, author)?.as_list()?),
        ("float", _) => Value::Float(content.as_str()?.parse().ok()?),
        ("bytes", _) => Value::Bytes(STANDARD.decode(content.as_str()?).ok()?.into()),
        ("date", _) => Time::Date(content.as_str()?.parse().ok()?).into(),
        ("datetime", _) => {
            let [moment, offset] = content.as_list()? else { return None };
            Time::DateTime(moment.as_str()?.parse().ok()?, offset.as_int().and_then(|at| at.try_into().ok())).into()
        }
        ("timedelta", _) => Time::Delta(content.as_int()?).into(),
        ("pairs", _) => {
            let entry = |pair: &Value| match pair.as_list()? {
                [key, member] => Some((decode(key, None)?, decode(member, author)?)),
                _ => None,
            };
            content.as_list()?.iter().map(entry).collect::<Option<Map>>()?.into()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use hostwright_lang::{Source, yaml};

    use super::*;

    #[test]
    fn values_come_back_whole_and_inert() {
        let text = "{1: a, $: '{{ x }}', n: [.inf, 1.5, 123456789012345678901234567890], b: !!binary /w==,
            inner: {$: authored, v: '{{ y }}'}, day: 2020-01-02, at: 2020-01-02T03:04:05.5+01:00, none: null}";
        let source = Source::new("vars.yml", text);
        let value = yaml::parse(&source).unwrap().root.to_value();
        assert!(value.has_template());
        let line = write(&value).unwrap();
        let back = read(&line, None).unwrap();
        assert!(back == value && !back.has_template());
        assert!(read(&line, Some(&Pos::new(source.clone(), 1, 1))).unwrap().has_template());

        let data = write(&value.to_inert()).unwrap();
        assert!(!read(&data, Some(&Pos::new(source, 1, 1))).unwrap().has_template());
    }
}
