//! The few shapes of DER that requests and certificates are made of.

use hostwright_host::failure::{Failure, Result};
use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::{PCBit, Tag, construct_der, parse_der, tags};

pub(super) type Der = Vec<u8>;

pub(super) fn value(tag: Tag, bytes: &[u8]) -> Der {
    tagged(tag, PCBit::Primitive, bytes.to_vec())
}

fn tagged(tag: Tag, form: PCBit, bytes: Vec<u8>) -> Der {
    construct_der(|writer| writer.write_tagged_der(&TaggedDerValue::from_tag_pc_and_bytes(tag, form, bytes)))
}

pub(super) fn holding(tag: Tag, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Der {
    tagged(tag, PCBit::Constructed, parts.into_iter().flat_map(|part| part.as_ref().to_vec()).collect())
}

pub(super) fn sequence(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Der {
    holding(tags::TAG_SEQUENCE, parts)
}

pub(super) fn oid(dotted: &str) -> Result<Der> {
    let parsed = dotted.parse::<ObjectIdentifier>().ok();
    let is_valid = |oid: &ObjectIdentifier| matches!(oid.components()[..], [0..=1, 0..40, ..] | [2, 0..1_000_000, ..]);
    let oid =
        parsed.filter(is_valid).ok_or_else(|| format!("'{dotted}' is not a known name, nor an object identifier"))?;
    Ok(construct_der(|writer| writer.write_oid(&oid)))
}

pub(super) fn integer(number: u64) -> Der {
    construct_der(|writer| writer.write_u64(number))
}

pub(super) fn yes() -> Der {
    construct_der(|writer| writer.write_bool(true))
}

/// The content of a bit string that has the bits at these places set.
pub(super) fn flags(places: &[usize]) -> Vec<u8> {
    let last = places.iter().max().copied().unwrap_or(0);
    let mut bytes = vec![0; last / 8 + 2];
    bytes[0] = 7 - (last % 8) as u8;
    places.iter().for_each(|place| bytes[1 + place / 8] |= 0x80 >> (place % 8));
    bytes
}

pub(super) fn damaged() -> Failure {
    "it is not a well-formed certificate or request".into()
}

pub(super) fn content(der: &[u8]) -> Result<Vec<u8>> {
    Ok(parse_der(der, |reader| reader.read_tagged_der()).map_err(|_| damaged())?.value().to_vec())
}

/// What a constructed value holds.
pub(super) fn parts(der: &[u8]) -> Result<Vec<Der>> {
    let listed = sequence([content(der)?]);
    parse_der(&listed, |reader| reader.collect_sequence_of(|item| item.read_der())).map_err(|_| damaged())
}

/// The first `N` of them.
pub(super) fn first<const N: usize>(der: &[u8]) -> Result<[Der; N]> {
    parts(der)?.into_iter().take(N).collect::<Vec<_>>().try_into().map_err(|_| damaged())
}

/// The first block whose label ends so. Text around it, and any line endings, are passed over.
pub(super) fn from_pem(text: &[u8], label: &str) -> Result<Der> {
    let blocks = pem::parse_many(text).unwrap_or_default();
    let block = blocks.into_iter().find(|block| block.tag().ends_with(label));
    block.map(pem::Pem::into_contents).ok_or_else(|| format!("it holds no {} in PEM", label.to_lowercase()).into())
}

pub(super) fn to_pem(der: Der, label: &str) -> Vec<u8> {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF)).into()
}
