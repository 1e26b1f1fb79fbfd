//! Reads a message of nothing but optional scalars straight from its encoding. Reflection takes several times as long.

use hostwright_lang::Value;
use hostwright_proto::ReturnSpec;
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType, decode_key, skip_field};
use prost_reflect::{Kind, MessageDescriptor};

use crate::spec::returns_of;

type Read = fn(WireType, &mut &[u8]) -> Result<Value, DecodeError>;

pub(super) struct FlatRecord {
    /// Each field's number and key, in the order of the keys.
    fields: Vec<(u32, Value, Read)>,
}

macro_rules! reader {
    ($kind:ident) => {
        |wire_type, encoded| {
            let mut value = Default::default();
            encoding::$kind::merge(wire_type, &mut value, encoded, DecodeContext::default())?;
            Ok(Value::from(value))
        }
    };
}

impl FlatRecord {
    /// `None` if the message has a field of any other kind, or one with an annotation.
    pub(super) fn of(message: &MessageDescriptor) -> Option<FlatRecord> {
        let mut fields = Vec::new();
        for (field, (name, _, spec)) in message.fields().zip(returns_of(message)) {
            let read: Read = match field.kind() {
                _ if !field.supports_presence() || spec != ReturnSpec::default() => return None,
                Kind::Bool => reader!(bool),
                Kind::Uint32 => reader!(uint32),
                Kind::Uint64 => reader!(uint64),
                Kind::Double => reader!(double),
                Kind::String => reader!(string),
                _ => return None,
            };
            fields.push((field.number(), name.into(), read));
        }
        fields.is_sorted_by_key(|(number, ..)| *number).then_some(FlatRecord { fields })
    }

    /// prost writes each field once, in the order of their numbers.
    pub(super) fn entries(&self, mut encoded: &[u8]) -> Result<Vec<(Value, Value)>, DecodeError> {
        let (mut entries, mut fields) = (Vec::with_capacity(self.fields.len()), self.fields.iter());
        while !encoded.is_empty() {
            let (number, wire_type) = decode_key(&mut encoded)?;
            match fields.find(|(known, ..)| *known == number) {
                Some((_, key, read)) => entries.push((key.clone(), read(wire_type, &mut encoded)?)),
                None => skip_field(wire_type, number, &mut encoded, DecodeContext::default())?,
            }
        }
        Ok(entries)
    }
}
