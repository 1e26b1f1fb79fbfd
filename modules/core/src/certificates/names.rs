//! Subjects, and the names of other kinds that extensions hold.

use std::net::IpAddr;

use der::asn1::{Any, Ia5String, ObjectIdentifier, OctetString};
use der::{Decode, Tag};
use hostwright_host::failure::{Result, refuse};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::name::{GeneralName, OtherName};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

use super::encoding::{cannot_encode, oid};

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

pub(super) fn field(name: &str, text: &str) -> Result<AttributeTypeAndValue> {
    let known = FIELDS.iter().find(|(_, names)| names.split(' ').any(|own| own == name));
    let tag = match known.and_then(|(_, names)| names.split(' ').next()) {
        Some("C") if text.len() != 2 => refuse!("a country is two letters, not '{text}'"),
        Some("C" | "serialNumber" | "dnQualifier") => Tag::PrintableString,
        Some("E" | "DC") => Tag::Ia5String,
        _ => Tag::Utf8String,
    };
    if tag != Tag::Utf8String && !text.is_ascii() {
        refuse!("the field {name} takes only ASCII");
    }
    let value = Any::new(tag, text.as_bytes()).map_err(cannot_encode)?;
    Ok(AttributeTypeAndValue { oid: oid(known.map_or(name, |(dotted, _)| dotted))?, value })
}

pub(super) fn subject(fields: &[(String, String)]) -> Result<Name> {
    let mut sequence = RdnSequence::default();
    for (name, text) in fields {
        sequence.push(RelativeDistinguishedName::try_from(vec![field(name, text)?]).map_err(cannot_encode)?);
    }
    Ok(Name::hazmat_from_rdn_sequence(sequence))
}

/// A subject's fields, whatever kind of string each is.
pub(super) fn fields_of(subject: &Name) -> Vec<(ObjectIdentifier, &[u8])> {
    subject.iter().map(|field| (field.oid, field.value.value())).collect()
}

/// `A=b,C=d` from the last field to the first, or `/A=b/C=d` from the first.
fn directory_name(text: &str) -> Result<Name> {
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

fn general(name: &str) -> Result<GeneralName> {
    let ascii = |text: &str| {
        Ia5String::new(text)
            .map_err(|_| format!("'{name}' must be ASCII: write an international name in its xn-- form"))
    };
    Ok(match name.trim().split_once(':') {
        Some(("email", text)) => GeneralName::Rfc822Name(ascii(text)?),
        Some(("DNS", text)) => GeneralName::DnsName(ascii(text)?),
        Some(("URI", text)) => GeneralName::UniformResourceIdentifier(ascii(text)?),
        Some(("IP", text)) => {
            let bytes = address(text).ok_or_else(|| format!("'{text}' is no address"))?;
            GeneralName::IpAddress(OctetString::new(bytes).map_err(cannot_encode)?)
        }
        Some(("RID", text)) => GeneralName::RegisteredId(oid(text)?),
        Some(("dirName", text)) => GeneralName::DirectoryName(directory_name(text)?),
        Some(("otherName", text)) if let Some((dotted, data)) = text.split_once(';') => {
            let value = match data.strip_prefix("UTF8:") {
                Some(text) => Any::new(Tag::Utf8String, text.as_bytes()),
                None => Any::from_der(&hexadecimal(data)?),
            };
            GeneralName::OtherName(OtherName { type_id: oid(dotted)?, value: value.map_err(cannot_encode)? })
        }
        _ => refuse!("'{name}' must begin with DNS:, IP:, email:, URI:, RID:, dirName: or otherName:OID;"),
    })
}

/// `None` for no names, since DER has no empty list of them.
pub(super) fn all(names: &[String]) -> Result<Option<Vec<GeneralName>>> {
    if names.is_empty() {
        return Ok(None);
    }
    names.iter().map(|name| general(name)).collect::<Result<_>>().map(Some)
}
