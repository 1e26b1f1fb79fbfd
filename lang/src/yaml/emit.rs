//! Writes YAML as PyYAML does on top of libyaml.

use base64::prelude::{BASE64_STANDARD, Engine};
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::scalar;
use crate::value::print;
use crate::{Error, Result, Time, Value};

pub(crate) struct Style {
    pub indent: i32,
    /// Negative for no limit.
    pub width: i32,
    /// `None` puts only collections of scalars in flow style.
    pub flow: Option<bool>,
    pub sort_keys: bool,
    pub unicode: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    /// PyYAML's `default_style`: one of `'"|>`.
    pub quote: Option<char>,
    pub vaults: Vaults,
}

/// What is written for a `!vault` value that has been decrypted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vaults {
    Decrypted,
    Encrypted,
    Redacted,
    Refused,
}

impl Default for Style {
    fn default() -> Style {
        Style {
            indent: 2,
            width: 80,
            flow: None,
            sort_keys: true,
            unicode: true,
            explicit_start: false,
            explicit_end: false,
            quote: None,
            vaults: Vaults::Decrypted,
        }
    }
}

impl Style {
    pub(crate) fn dump(&self, value: &Value) -> Result<String> {
        let mut events =
            vec![Event::stream_start(Encoding::Utf8), Event::document_start(None, &[], !self.explicit_start)];
        self.events(value, &mut events)?;
        events.extend([Event::document_end(!self.explicit_end), Event::stream_end()]);
        let mut out = Vec::new();
        let mut emitter = Emitter::new();
        emitter.set_output(&mut out);
        emitter.set_indent(self.indent);
        emitter.set_width(self.width);
        emitter.set_unicode(self.unicode);
        let written = events.into_iter().try_for_each(|event| emitter.emit(event)).and_then(|()| emitter.flush());
        written.map_err(|error| Error::new(format!("cannot write YAML: {error}")))?;
        drop(emitter);
        let mut text = String::with_capacity(out.len());
        for character in String::from_utf8_lossy(&out).chars() {
            if is_unprintable(character) {
                text += &format!("\\U{:08X}", u32::from(character));
            } else {
                text.push(character);
            }
        }
        Ok(text)
    }

    fn is_flow<'a>(&self, mut members: impl Iterator<Item = &'a Value>) -> bool {
        let is_plain = |value: &Value| match value {
            Value::List(_) | Value::Tuple(_) | Value::Map(_) => false,
            Value::Str(text) => text.ciphertext().is_none() || self.vaults != Vaults::Encrypted,
            _ => true,
        };
        self.flow.unwrap_or_else(|| self.quote.is_none() && members.all(is_plain))
    }

    fn events(&self, value: &Value, events: &mut Vec<Event>) -> Result<()> {
        match value {
            Value::List(items) | Value::Tuple(items) => {
                let style = if self.is_flow(items.iter()) { SequenceStyle::Flow } else { SequenceStyle::Block };
                events.push(Event::sequence_start(None, None, true, style));
                items.iter().try_for_each(|item| self.events(item, events))?;
                events.push(Event::sequence_end());
            }
            Value::Map(map) => {
                let style = if self.is_flow(map.values()) { MappingStyle::Flow } else { MappingStyle::Block };
                events.push(Event::mapping_start(None, None, true, style));
                for (key, value) in if self.sort_keys { map.sorted() } else { map.iter().collect() } {
                    self.events(key, events)?;
                    self.events(value, events)?;
                }
                events.push(Event::mapping_end());
            }
            scalar => events.push(self.scalar(scalar)?),
        }
        Ok(())
    }

    fn scalar(&self, value: &Value) -> Result<Event> {
        let tagged_block = |tag, text: &str| Event::scalar(None, Some(tag), text, false, false, ScalarStyle::Literal);
        let (tag, text) = match value {
            Value::Null => ("null", "null".to_owned()),
            Value::Bool(flag) => ("bool", flag.to_string()),
            Value::Int(_) | Value::BigInt(_) => ("int", value.to_string()),
            Value::Float(number) => ("float", float(*number)),
            Value::Str(text) if hostwright_ostext::has_escapes(text) => {
                return Err(Error::new("text that is not UTF-8 has no YAML form").hint("use b64encode"));
            }
            Value::Str(text) => match (text.ciphertext(), self.vaults) {
                (None, _) | (_, Vaults::Decrypted) => ("str", text.to_string()),
                (Some(ciphertext), Vaults::Encrypted) => return Ok(tagged_block("!vault", ciphertext)),
                (Some(_), Vaults::Redacted) => ("str", "<redacted>".to_owned()),
                (Some(_), Vaults::Refused) => {
                    return Err(Error::new("it holds a vault value, and vault_behavior is fail"));
                }
            },
            Value::Time(time @ (Time::Date(_) | Time::DateTime(..))) => ("timestamp", time.to_string()),
            Value::Vault(vault) => return Ok(tagged_block("!vault", vault.ciphertext())),
            Value::Bytes(bytes) => {
                let lines: String = bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
                return Ok(tagged_block("tag:yaml.org,2002:binary", &lines));
            }
            Value::Undefined(error) => return Err(error.clone()),
            other => return Err(Error::new(format!("a value of type {} has no YAML form", other.type_name()))),
        };
        let is_string = tag == "str";
        let reads_back = !is_string || (scalar::resolve(&text).is_none() && text != "<<" && text != "=");
        let style = match self.quote {
            _ if text.contains(is_unprintable) => ScalarStyle::DoubleQuoted,
            Some('\'') => ScalarStyle::SingleQuoted,
            Some('"') => ScalarStyle::DoubleQuoted,
            Some('|') => ScalarStyle::Literal,
            Some('>') => ScalarStyle::Folded,
            _ => ScalarStyle::Plain,
        };
        Ok(Event::scalar(None, Some(&format!("tag:yaml.org,2002:{tag}")), &text, reads_back, is_string, style))
    }
}

/// PyYAML's libyaml escapes the characters beyond the basic plane, and ours does not.
fn is_unprintable(character: char) -> bool {
    character > '\u{ffff}'
}

fn float(number: f64) -> String {
    let text = print::float(number).replace("inf", ".inf").replace("nan", ".nan");
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}
