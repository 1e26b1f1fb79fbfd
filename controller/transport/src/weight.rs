//! Counts the members of a reply's lists before it is decoded. An empty one is two bytes on the wire, and many in memory.

use std::sync::LazyLock;

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost_reflect::{DescriptorPool, Kind, MessageDescriptor};

pub(super) const MOST_MEMBERS: usize = 4_000_000;
/// The decoder refuses what is deeper.
const DEEPEST: usize = 100;

static REPLY: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(hostwright_proto::DESCRIPTORS).expect("the build compiled these descriptors");
    pool.get_message_by_name("hostwright.v1.Reply").expect("the contract has this message")
});

/// What cannot be read counts as nothing, since the decoder will refuse it.
pub(super) fn is_too_many(reply: &[u8]) -> bool {
    let mut members = 0;
    if reply.len() > MOST_MEMBERS {
        count(&REPLY, reply, 0, &mut members);
    }
    members > MOST_MEMBERS
}

fn count(message: &MessageDescriptor, mut bytes: &[u8], depth: usize, members: &mut usize) -> Option<()> {
    while !bytes.is_empty() && *members <= MOST_MEMBERS && depth <= DEEPEST {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        if wire_type != WireType::LengthDelimited {
            skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?;
            continue;
        }
        let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
        let content = bytes.split_off(..length)?;
        let Some(field) = message.get_field(number) else { continue };
        *members += usize::from(field.is_list() || field.is_map());
        if let Kind::Message(inner) = field.kind() {
            count(&inner, content, depth + 1, members)?;
        }
    }
    Some(())
}
