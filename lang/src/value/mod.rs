//! The data that playbooks handle, behaving as it does in Python.

mod holds;
pub(crate) mod inline_vault;
pub(crate) mod integer;
mod list;
pub(crate) mod literal;
mod map;
pub(crate) mod print;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod text_builder;
pub(crate) mod time;
pub(crate) mod unfinished;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use holds::Holds;
pub(crate) use holds::too_deep;
pub use inline_vault::InlineVault;
pub use list::{Case, List};
pub use map::{Map, Records};
use num_traits::ToPrimitive;
pub use text::Text;
pub(crate) use text_builder::TextBuilder;
pub use time::Time;

use crate::{Error, Pos};

/// How deeply lists and maps may nest, in any format.
pub const MAX_NESTING: usize = 128;
/// The most values that one JSON or YAML text may hold.
pub(crate) const MAX_PARSED: usize = 8_000_000;
/// The longest text that one operation or template may make, in bytes.
pub const MAX_TEXT: usize = 128 << 20;

/// Variables as they were written, before any templating.
pub trait Scope: Send + Sync {
    fn get(&self, name: &str) -> Option<Value>;
    fn names(&self) -> Vec<String>;
    /// For a template that counts the names.
    fn count(&self) -> Result<usize, Error> {
        Ok(self.all_names()?.len())
    }
    /// For a template that looks among the names.
    fn lists(&self, name: &str) -> Result<bool, Error> {
        Ok(self.all_names()?.iter().any(|listed| listed == name))
    }
    /// For a template that goes through the names. It fails where there may be more than are known.
    fn all_names(&self) -> Result<Vec<String>, Error> {
        Ok(self.names())
    }
    /// Whether a host has given the variable its value. Such a one sets no option of a plugin.
    fn is_fact(&self, _name: &str) -> bool {
        false
    }
    /// A template has asked a dictionary for one key.
    fn note_key(&self, _map: &Arc<Map>, _key: &Value) {}
    /// A template has used something that will differ next time, such as "the time".
    fn note_varying(&self, _cause: &'static str) {}
}

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    /// Only an integer that does not fit in `Int`.
    BigInt(Arc<num_bigint::BigInt>),
    Float(f64),
    Str(Text),
    List(List),
    Map(Arc<Map>),
    Bytes(Arc<[u8]>),
    Time(Time),
    /// A lazy mapping, whose values are rendered against the scope itself when they are read.
    Scope(Arc<dyn Scope>),
    /// A `!vault` value, decrypted when it is rendered.
    Vault(Arc<InlineVault>),
    Omit,
    /// Exists only while a template runs. Rendering turns it into a list.
    Tuple(List),
    /// Exists only while a template runs: a missing or failed value, whose error is raised if it is used.
    Undefined(Error),
}

impl Value {
    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) | Value::BigInt(_) => "int",
            Value::Float(_) => "float",
            Value::Str(_) | Value::Vault(_) => "str",
            Value::List(_) => "list",
            Value::Map(_) | Value::Scope(_) => "dict",
            Value::Bytes(_) => "bytes",
            Value::Time(time) => time.type_name(),
            Value::Omit => "omit",
            Value::Tuple(_) => "tuple",
            Value::Undefined(_) => "undefined",
        }
    }

    pub fn is_truthy(&self) -> bool {
        match self {
            Value::Null | Value::Undefined(_) => false,
            Value::Bool(flag) => *flag,
            Value::Int(number) => *number != 0,
            Value::Float(number) => *number != 0.0,
            Value::Str(text) => !text.is_empty(),
            Value::List(items) | Value::Tuple(items) => !items.is_empty(),
            Value::Map(map) => !map.is_empty(),
            Value::Bytes(bytes) => !bytes.is_empty(),
            Value::Time(time) => *time != Time::Delta(0),
            Value::BigInt(_) | Value::Scope(_) | Value::Vault(_) | Value::Omit => true,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Value::Str(text) = self { Some(text) } else { None }
    }

    /// Python's `str()`. A text is shared.
    pub(crate) fn to_text(&self) -> Text {
        self.as_text().cloned().unwrap_or_else(|| self.to_string().into())
    }

    /// Where it was written, if it is the project's own text.
    pub fn pos(&self) -> Option<&Pos> {
        self.as_text()?.pos()
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Value::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(number) = self { i64::try_from(*number).ok() } else { None }
    }

    /// Any number, booleans included, as a float.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Float(number) => Some(*number),
            Value::BigInt(number) => number.to_f64(),
            _ => self.as_whole().map(|number| number as f64),
        }
    }

    /// An integer as Python sees it: booleans count.
    pub(crate) fn as_whole(&self) -> Option<i128> {
        match self {
            Value::Int(number) => Some(*number),
            Value::Bool(flag) => Some(i128::from(*flag)),
            _ => None,
        }
    }

    /// The items of a list or tuple. Of a list that has grown they are a copy, which [`Self::as_sequence`] spares.
    pub fn as_list(&self) -> Option<&[Value]> {
        self.as_sequence().map(|items| &**items)
    }

    pub fn as_sequence(&self) -> Option<&List> {
        if let Value::List(items) | Value::Tuple(items) = self { Some(items) } else { None }
    }

    /// A list's items, or else the value itself as the only one.
    pub fn one_or_many(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Value::Map(map) = self { Some(map) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_map()?.get(name)
    }

    /// A boolean as Ansible reads one in a module argument.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Value::Str(text) => match text.trim().to_lowercase().as_str() {
                "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
                "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
                _ => None,
            },
            other => other.as_float().filter(|number| *number == 0.0 || *number == 1.0).map(|number| number == 1.0),
        }
    }

    /// The same data, with none of its text authored.
    pub fn to_inert(&self) -> Value {
        match self {
            Value::Str(text) => text.to_inert().into(),
            Value::List(items) => items.iter().map(Value::to_inert).collect(),
            Value::Tuple(items) => Value::tuple(items.iter().map(Value::to_inert)),
            Value::Map(map) => Value::map(map.iter().map(|(key, value)| (key.to_inert(), value.to_inert()))),
            other => other.clone(),
        }
    }

    pub fn map<K: Into<Value>, V: Into<Value>>(pairs: impl IntoIterator<Item = (K, V)>) -> Value {
        Value::Map(Arc::new(pairs.into_iter().collect()))
    }

    pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        items.into_iter().map(Into::into).collect()
    }

    pub fn tuple(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
        Value::Tuple(items.into_iter().map(Into::into).collect())
    }

    pub(crate) fn marked(text: impl Into<String>, mark: text::Mark) -> Value {
        Text::marked(text.into(), mark).into()
    }

    pub(crate) fn is(&self, mark: text::Mark) -> bool {
        self.as_text().is_some_and(|text| text.is(mark))
    }

    /// Raises the error of an undefined value.
    pub(crate) fn defined(self) -> Result<Value, Error> {
        if let Value::Undefined(error) = self { Err(error) } else { Ok(self) }
    }

    /// A number that equals an integer, as that integer.
    fn as_exact_whole(&self) -> Option<i128> {
        match self {
            Value::Float(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => Some(*number as i128),
            other => other.as_whole(),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) | (Value::Omit, Value::Omit) => true,
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::BigInt(a), Value::BigInt(b)) => a == b,
            (big @ Value::BigInt(_), Value::Float(float)) | (Value::Float(float), big @ Value::BigInt(_)) => {
                integer::truncated(*float).as_ref() == Some(big)
            }
            (Value::List(a) | Value::Tuple(a), Value::List(b) | Value::Tuple(b)) => a == b,
            (Value::Map(a), Value::Map(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            (Value::Time(a), Value::Time(b)) => a.order_key() == b.order_key(),
            (Value::Scope(a), Value::Scope(b)) => Arc::ptr_eq(a, b),
            (Value::Vault(a), Value::Vault(b)) => a.ciphertext() == b.ciphertext(),
            (a, b) => a.as_exact_whole().is_some_and(|a| Some(a) == b.as_exact_whole()),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Str(text) => text.hash(state),
            Value::List(items) | Value::Tuple(items) => items.hash(state),
            Value::Map(map) => {
                // Equal maps may differ in order, so the entries' hashes are combined without regard to it.
                let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default();
                map.iter().fold(0, |sum, entry| sum ^ std::hash::BuildHasher::hash_one(&hasher, entry)).hash(state);
            }
            Value::Float(number) if self.as_exact_whole().is_none() => number.to_bits().hash(state),
            Value::BigInt(_) => self.as_float().unwrap_or_default().to_bits().hash(state),
            other => other.as_exact_whole().hash(state),
        }
    }
}

macro_rules! value_from {
    ($($name:ident: $from:ty => $value:expr,)*) => {$(
        impl From<$from> for Value {
            fn from($name: $from) -> Value {
                $value
            }
        }
    )*};
}

value_from! {
    flag: bool => Value::Bool(flag),
    number: i32 => Value::Int(number.into()),
    number: u32 => Value::Int(number.into()),
    number: i64 => Value::Int(number.into()),
    number: u64 => Value::Int(number.into()),
    number: i128 => Value::Int(number),
    number: usize => Value::Int(number as i128),
    number: f64 => Value::Float(number),
    text: char => text.to_string().into(),
    text: &str => Value::Str(text.into()),
    text: &String => text.as_str().into(),
    text: String => Value::Str(text.into()),
    text: Text => Value::Str(text),
    items: Vec<Value> => Value::List(items.into()),
    items: List => Value::List(items),
    map: Map => Value::Map(Arc::new(map)),
    time: Time => Value::Time(time),
    value: &Value => value.clone(),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Value::List(items.into_iter().collect())
    }
}
