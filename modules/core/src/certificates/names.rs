//! Subjects, and the names of other kinds that extensions hold.

use std::net::IpAddr;

use hostwright_host::failure::{Result, refuse};
use yasna::{Tag, tags};

use super::der::{self, Der};

/// A field's identifier and its names.
const FIELDS: [(&str, &str); 23] = [
    ("2.5.4.3", "CN commonName"),
    ("2.5.4.4", "SN surname"),
    ("2.5.4.5", "serialNumber"),
    ("2.5.4.6", "C countryName"),
    ("2.5.4.7", "L localityName"),
    ("2.5.4.8", "ST stateOrProvinceName"),
    ("2.5.4.9", "street streetAddress"),
    ("2.5.4.10", "O organizationName"),
    ("2.5.4.11", "OU organizationalUnitName"),
    ("2.5.4.12", "title"),
    ("2.5.4.13", "description"),
    ("2.5.4.15", "businessCategory"),
    ("2.5.4.17", "postalCode"),
    ("2.5.4.41", "name"),
    ("2.5.4.42", "GN givenName"),
    ("2.5.4.43", "initials"),
    ("2.5.4.44", "generationQualifier"),
    ("2.5.4.46", "dnQualifier"),
    ("2.5.4.65", "pseudonym"),
    ("2.5.4.97", "organizationIdentifier"),
    ("1.2.840.113549.1.9.1", "E emailAddress"),
    ("0.9.2342.19200300.100.1.1", "UID userId userID"),
    ("0.9.2342.19200300.100.1.25", "DC domainComponent"),
];

pub(super) fn field(name: &str, text: &str) -> Result<Der> {
    let known = FIELDS.iter().find(|(_, names)| names.split(' ').any(|own| own == name));
    let tag = match known.and_then(|(_, names)| names.split(' ').next()) {
        Some("C") if text.len() != 2 => refuse!("a country is two letters, not '{text}'"),
        Some("C" | "serialNumber" | "dnQualifier") => tags::TAG_PRINTABLESTRING,
        Some("E" | "DC") => tags::TAG_IA5STRING,
        _ => tags::TAG_UTF8STRING,
    };
    if tag != tags::TAG_UTF8STRING && !text.is_ascii() {
        refuse!("the field {name} takes only ASCII");
    }
    Ok(der::sequence([der::oid(known.map_or(name, |(oid, _)| oid))?, der::value(tag, text.as_bytes())]))
}

pub(super) fn subject(fields: &[(String, String)]) -> Result<Der> {
    let sets = fields.iter().map(|(name, text)| Ok(der::holding(tags::TAG_SET, [field(name, text)?])));
    Ok(der::sequence(sets.collect::<Result<Vec<_>>>()?))
}

/// A subject's fields, whatever kind of string each is.
pub(super) fn fields_of(subject: &[u8]) -> Result<Vec<(Der, Vec<u8>)>> {
    let sets = der::parts(subject)?.iter().map(|set| der::parts(set)).collect::<Result<Vec<_>>>()?;
    sets.iter().flatten().map(|pair| der::first(pair).and_then(|[oid, text]| Ok((oid, der::content(&text)?)))).collect()
}

/// `A=b,C=d` from the last field to the first, or `/A=b/C=d` from the first.
fn directory_name(text: &str) -> Result<Der> {
    let (text, separator) = text.strip_prefix('/').map_or((text, ','), |rest| (rest, '/'));
    let (mut parts, mut characters) = (vec![String::new()], text.chars());
    while let Some(character) = characters.next() {
        match (character, parts.last_mut()) {
            ('\\', Some(part)) => part.extend(characters.next()),
            (other, Some(part)) if other != separator => part.push(other),
            _ => parts.push(String::new()),
        }
    }
    if separator == ',' {
        parts.reverse();
    }
    let pair = |part: &String| part.split_once('=').map(|(name, text)| (name.trim().into(), text.trim().into()));
    let fields: Option<Vec<_>> = parts.iter().map(pair).collect();
    subject(&fields.ok_or_else(|| format!("'{text}' is not a list of FIELD=VALUE"))?)
}

pub(super) fn hexadecimal(text: &str) -> Result<Vec<u8>> {
    let digits = text.replace([':', ' '], "");
    let bytes = digits.as_bytes().chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    let bytes = bytes.collect::<Option<Vec<u8>>>().filter(|_| digits.len().is_multiple_of(2));
    bytes.ok_or_else(|| format!("'{text}' is not bytes in hexadecimal").into())
}

fn address(text: &str) -> Option<Vec<u8>> {
    let (address, length) = text.split_once('/').map_or((text, None), |(address, length)| (address, Some(length)));
    let mut bytes = match address.parse().ok()? {
        IpAddr::V4(short) => short.octets().to_vec(),
        IpAddr::V6(long) => long.octets().to_vec(),
    };
    if let Some(length) = length {
        let length: u32 = length.parse().ok().filter(|length| *length as usize <= bytes.len() * 8)?;
        bytes.extend_from_slice(&(!u128::MAX.checked_shr(length).unwrap_or(0)).to_be_bytes()[..bytes.len()]);
    }
    Some(bytes)
}

pub(super) fn general(name: &str) -> Result<Der> {
    let plain = |number, text: &str| match text.is_ascii() {
        true => Ok(der::value(Tag::context(number), text.as_bytes())),
        false => refuse!("'{name}' must be ASCII: write an international name in its xn-- form"),
    };
    match name.trim().split_once(':') {
        Some(("email", text)) => plain(1, text),
        Some(("DNS", text)) => plain(2, text),
        Some(("URI", text)) => plain(6, text),
        Some(("IP", text)) => {
            Ok(der::value(Tag::context(7), &address(text).ok_or_else(|| format!("'{text}' is no address"))?))
        }
        Some(("RID", text)) => Ok(der::value(Tag::context(8), &der::content(&der::oid(text)?)?)),
        Some(("dirName", text)) => Ok(der::holding(Tag::context(4), [directory_name(text)?])),
        Some(("otherName", text)) if let Some((oid, data)) = text.split_once(';') => {
            let data = data
                .strip_prefix("UTF8:")
                .map_or_else(|| hexadecimal(data), |text| Ok(der::value(tags::TAG_UTF8STRING, text.as_bytes())))?;
            Ok(der::holding(Tag::context(0), [der::oid(oid)?, der::holding(Tag::context(0), [data])]))
        }
        _ => refuse!("'{name}' must begin with DNS:, IP:, email:, URI:, RID:, dirName: or otherName:OID;"),
    }
}

pub(super) fn all(names: &[String]) -> Result<Vec<Der>> {
    names.iter().map(|name| general(name)).collect()
}
