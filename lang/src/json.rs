//! JSON, written as Python's `json.dumps` writes it.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::value::{MAX_NESTING, MAX_PARSED, literal, print};
use crate::{Error, ErrorKind, Result, Value};

/// The fewest digits of an integer that serde_json might read as a float.
const LONG_INTEGER: usize = 19;

/// What stands for the numbers that only Python's JSON has. No other writer gives these.
const NOT_FINITE: [(&str, &str); 3] = [("Infinity", "1e9999"), ("-Infinity", "-1e9999"), ("NaN", NAN)];
const NAN: &str = "0e9999";

/// As Python's `json.loads`. Every string in the result is inert.
pub fn parse(text: &str) -> Result<Value> {
    if has_too_many_values(text) {
        return Err(Error::new(format!("the JSON has over {MAX_PARSED} values")));
    }
    if ["Infinity", "NaN", "\\udc"].iter().any(|word| text.contains(word)) {
        return from_raw(serde_json::from_str(&standard(text)).map_err(invalid)?, 0);
    }
    if text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() >= LONG_INTEGER) {
        return from_raw(serde_json::from_str(text).map_err(invalid)?, 0);
    }
    serde_json::from_str(text).map(from_serde).map_err(invalid)
}

/// It is told by the commas and brackets, before any value is made.
pub(crate) fn has_too_many_values(text: &str) -> bool {
    let (mut in_string, mut is_escaped) = (false, false);
    let begins_value = |byte: &u8| {
        in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !in_string && b",[{".contains(byte)
    };
    text.len() > MAX_PARSED && text.bytes().filter(begins_value).nth(MAX_PARSED).is_some()
}

/// Rewrites what only Python's JSON has: `NaN`, `Infinity`, and a lone surrogate for a byte that is not UTF-8.
fn standard(text: &str) -> String {
    let (mut out, mut rest, mut in_string) = (String::with_capacity(text.len()), text, false);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    while let Some(character) = rest.chars().next() {
        let number = NOT_FINITE.iter().find(|(word, _)| !in_string && rest.starts_with(word));
        let (length, replacement) = match (unit(rest), number) {
            (Some(0xd800..0xdc00), _) if unit(&rest[6..]).is_some() => (12, None),
            (Some(lone @ 0xdc80..=0xdcff), _) => (6, Some(hostwright_ostext::from_bytes(&[lone as u8]).into_owned())),
            (_, Some((word, stand_in))) => (word.len(), Some(format!(" {stand_in} "))),
            _ if rest.starts_with("\\\\") || rest.starts_with("\\\"") => (2, None),
            _ => (character.len_utf8(), None),
        };
        in_string ^= character == '"';
        out += replacement.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

fn invalid(error: impl std::fmt::Display) -> Error {
    Error::of_kind(ErrorKind::Syntax, format!("invalid JSON: {error}"))
}

/// Slower, since each level is read again, but it sees each integer's digits.
fn from_raw(raw: &RawValue, depth: usize) -> Result<Value> {
    let text = raw.get();
    if depth >= MAX_NESTING {
        Err(invalid("recursion limit exceeded"))
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
        items.into_iter().map(|item| from_raw(item, depth + 1)).collect()
    } else if text.starts_with('{') {
        let entries: IndexMap<String, &RawValue> = serde_json::from_str(text).map_err(invalid)?;
        let entries = entries.into_iter().map(|(key, member)| Ok((key, from_raw(member, depth + 1)?)));
        Ok(Value::map(entries.collect::<Result<Vec<_>>>()?))
    } else if let Some(integer) = literal::parse_integer(text, 10)? {
        Ok(integer)
    } else if text == NAN {
        Ok(f64::NAN.into())
    } else if let Ok(number) = text.parse::<f64>() {
        Ok(number.into())
    } else {
        serde_json::from_str(text).map(from_serde).map_err(invalid)
    }
}

pub fn from_serde(value: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_serde).collect(),
        Json::Object(entries) => Value::map(entries.into_iter().map(|(key, value)| (key, from_serde(value)))),
    }
}

/// Characters outside ASCII are kept as they are.
pub fn dump(value: &Value, indent: Option<usize>, sort_keys: bool) -> Result<String> {
    Style::new(indent.map(|width| " ".repeat(width)), sort_keys).dump(value)
}

pub(crate) fn key_text(key: &Value) -> Result<String> {
    if matches!(key, Value::Null | Value::Bool(_)) { dump(key, None, false) } else { Ok(key.to_string()) }
}

pub(crate) struct Style {
    pub indent: Option<String>,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
    pub item_separator: String,
    pub key_separator: String,
}

impl Style {
    pub(crate) fn new(indent: Option<String>, sort_keys: bool) -> Style {
        let item_separator = if indent.is_some() { "," } else { ", " }.into();
        Style { indent, sort_keys, ensure_ascii: false, item_separator, key_separator: ": ".into() }
    }

    pub(crate) fn dump(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.write(value, 0, &mut out)?;
        Ok(out)
    }

    fn write(&self, value: &Value, depth: usize, out: &mut String) -> Result<()> {
        match value {
            Value::Null => *out += "null",
            Value::Bool(flag) => *out += &flag.to_string(),
            Value::Int(_) | Value::BigInt(_) => *out += &value.to_string(),
            Value::Float(number) => *out += &print::float(*number).replace("inf", "Infinity").replace("nan", "NaN"),
            Value::Str(text) => self.write_string(text, out),
            Value::Bytes(bytes) => self.write_string(&hostwright_ostext::from_bytes(bytes), out),
            Value::Time(time) if time.type_name() != "timedelta" => self.write_string(&time.iso_format("T"), out),
            Value::Vault(vault) => self.write(&Value::map([("__ansible_vault", vault.ciphertext())]), depth, out)?,
            Value::List(items) | Value::Tuple(items) => {
                self.write_members(['[', ']'], items.iter().map(|item| (None, item)).collect(), depth, out)?;
            }
            Value::Map(map) => {
                let entries = if self.sort_keys { map.sorted() } else { map.iter().collect() };
                let members = entries.into_iter().map(|(key, value)| (Some(key), value)).collect();
                self.write_members(['{', '}'], members, depth, out)?;
            }
            Value::Undefined(error) => return Err(error.clone()),
            other => return Err(Error::new(format!("a value of type {} has no JSON form", other.type_name()))),
        }
        Ok(())
    }

    fn write_members(
        &self,
        [open, close]: [char; 2],
        members: Vec<(Option<&Value>, &Value)>,
        depth: usize,
        out: &mut String,
    ) -> Result<()> {
        out.push(open);
        for (index, (key, value)) in members.iter().enumerate() {
            if index > 0 {
                *out += &self.item_separator;
            }
            self.new_line(depth + 1, out);
            if let Some(key) = key {
                self.write_string(&key_text(key)?, out);
                *out += &self.key_separator;
            }
            self.write(value, depth + 1, out)?;
        }
        if !members.is_empty() {
            self.new_line(depth, out);
        }
        out.push(close);
        Ok(())
    }

    fn new_line(&self, depth: usize, out: &mut String) {
        if let Some(indent) = &self.indent {
            out.push('\n');
            out.extend(std::iter::repeat_n(indent.as_str(), depth));
        }
    }

    fn write_string(&self, text: &str, out: &mut String) {
        let quoted = serde_json::Value::from(text).to_string();
        *out += &if self.ensure_ascii { in_ascii(&quoted) } else { quoted };
    }
}

/// JSON as Python writes it by default, with an escape for all that is not printable ASCII.
pub fn in_ascii(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for unit in with_surrogates(json).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => out.push(byte.into()),
            _ => out += &format!("\\u{unit:04x}"),
        }
    }
    out
}

/// JSON with each byte that is not UTF-8 as the lone surrogate that Python has for it.
pub fn with_surrogates(json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    for character in json.chars() {
        match hostwright_ostext::escaped_byte(character) {
            Some(byte) => out += &format!("\\udc{byte:02x}"),
            None => out.push(character),
        }
    }
    out
}
