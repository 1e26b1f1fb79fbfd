//! The extensions of a request, from its task, and comparing two lists of them.

use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use yasna::{Tag, tags};

use super::der::{self, Der};
use super::names;

pub(super) const SUBJECT_KEY: &str = "2.5.29.14";
pub(super) const AUTHORITY_KEY: &str = "2.5.29.35";
/// In the order of their bits.
const USAGES: [&str; 9] = [
    "digitalSignature",
    "nonRepudiation contentCommitment",
    "keyEncipherment",
    "dataEncipherment",
    "keyAgreement",
    "keyCertSign CertificateSign",
    "cRLSign",
    "encipherOnly",
    "decipherOnly",
];
const REASONS: [&str; 9] = [
    "unused",
    "key_compromise",
    "ca_compromise",
    "affiliation_changed",
    "superseded",
    "cessation_of_operation",
    "certificate_hold",
    "privilege_withdrawn",
    "aa_compromise",
];
const PURPOSES: [(&str, &str); 12] = [
    ("1.3.6.1.5.5.7.3.1", "serverAuth TLSWebServerAuthentication"),
    ("1.3.6.1.5.5.7.3.2", "clientAuth TLSWebClientAuthentication"),
    ("1.3.6.1.5.5.7.3.3", "codeSigning"),
    ("1.3.6.1.5.5.7.3.4", "emailProtection E-mailProtection"),
    ("1.3.6.1.5.5.7.3.5", "ipsecEndSystem"),
    ("1.3.6.1.5.5.7.3.6", "ipsecTunnel"),
    ("1.3.6.1.5.5.7.3.7", "ipsecUser"),
    ("1.3.6.1.5.5.7.3.8", "timeStamping"),
    ("1.3.6.1.5.5.7.3.9", "OCSPSigning"),
    ("1.3.6.1.5.5.7.3.17", "ipsecIKE"),
    ("1.3.6.1.4.1.311.20.2.2", "msSmartcardLogin"),
    ("2.5.29.37.0", "anyExtendedKeyUsage"),
];

/// OpenSSL has a short and a long spelling of most.
fn answers(names: &str, given: &str) -> bool {
    names.split(' ').any(|name| name.eq_ignore_ascii_case(&given.replace(' ', "")))
}

fn bits(known: &[&str], given: &[String]) -> Result<Vec<u8>> {
    let place = |name: &String| {
        let found = known.iter().position(|names| answers(names, name));
        found.ok_or_else(|| format!("'{name}' is not one of {}", known.join(" ").replace(' ', ", ")).into())
    };
    Ok(der::flags(&given.iter().map(place).collect::<Result<Vec<_>>>()?))
}

pub(super) fn extension(oid: &str, is_critical: bool, value: &[u8]) -> Result<Der> {
    let critical = is_critical.then(der::yes).unwrap_or_default();
    Ok(der::sequence([der::oid(oid)?, critical, der::value(tags::TAG_OCTETSTRING, value)]))
}

pub(super) fn is(extension: &[u8], oid: &str) -> bool {
    der::first(extension).is_ok_and(|[own]| Ok(own) == der::oid(oid))
}

/// What an extension says, without its wrapping.
pub(super) fn value_of(extension: &[u8]) -> Result<Der> {
    der::content(der::parts(extension)?.last().ok_or_else(der::damaged)?)
}

pub(super) fn key_identifier(public_key: &[u8]) -> Result<Vec<u8>> {
    let [_, bits] = der::first(public_key)?;
    Ok(digest(&SHA1_FOR_LEGACY_USE_ONLY, der::content(&bits)?.get(1..).unwrap_or_default()).as_ref().into())
}

pub(super) fn subject_key(identifier: &[u8]) -> Result<Der> {
    extension(SUBJECT_KEY, false, &der::value(tags::TAG_OCTETSTRING, identifier))
}

/// The order of extensions, and of the names in one, means nothing.
pub(super) fn are_same(first: &[Der], second: &[Der]) -> bool {
    let plain = |all: &[Der]| {
        let each = all.iter().map(|extension| {
            let mut head = der::parts(extension).unwrap_or_default();
            let value = head.pop().and_then(|wrapped| der::content(&wrapped).ok()).unwrap_or_default();
            let mut items =
                der::parts(&value).ok().filter(|_| value.first() == Some(&0x30)).unwrap_or_else(|| vec![value]);
            items.sort();
            (head, items)
        });
        std::collections::BTreeSet::from_iter(each)
    };
    plain(first) == plain(second)
}

pub(super) fn requested(task: &proto::OpensslCsr, other_names: &[String], public_key: &[u8]) -> Result<Vec<Der>> {
    let mut all = Vec::new();
    if !other_names.is_empty() {
        all.push(extension("2.5.29.17", task.subject_alt_name_critical(), &der::sequence(names::all(other_names)?))?);
    }
    if !task.key_usage.is_empty() {
        let value = der::value(tags::TAG_BITSTRING, &bits(&USAGES, &task.key_usage)?);
        all.push(extension("2.5.29.15", task.key_usage_critical(), &value)?);
    }
    if !task.extended_key_usage.is_empty() {
        let oid = |name: &String| {
            der::oid(PURPOSES.iter().find(|(_, names)| answers(names, name)).map_or(name, |(oid, _)| oid))
        };
        let purposes = task.extended_key_usage.iter().map(oid).collect::<Result<Vec<_>>>()?;
        all.push(extension("2.5.29.37", task.extended_key_usage_critical(), &der::sequence(purposes))?);
    }
    if !task.basic_constraints.is_empty() {
        all.push(extension(
            "2.5.29.19",
            task.basic_constraints_critical(),
            &basic_constraints(&task.basic_constraints)?,
        )?);
    }
    if task.ocsp_must_staple() {
        all.push(extension("1.3.6.1.5.5.7.1.24", task.ocsp_must_staple_critical(), &der::sequence([der::integer(5)]))?);
    }
    let trees = |number, names: &[String]| {
        Ok(within(number, names::all(names)?.iter().map(|name| der::sequence([name])).collect()))
    };
    let trees: Result<Vec<Der>> =
        [trees(0, &task.name_constraints_permitted), trees(1, &task.name_constraints_excluded)].into_iter().collect();
    if let Some(trees) = Some(trees?.concat()).filter(|trees| !trees.is_empty()) {
        all.push(extension("2.5.29.30", task.name_constraints_critical(), &der::sequence([trees]))?);
    }
    match (&task.subject_key_identifier, task.create_subject_key_identifier()) {
        (Some(_), true) => refuse!("subject_key_identifier and create_subject_key_identifier exclude each other"),
        (Some(given), false) => all.push(subject_key(&names::hexadecimal(given)?)?),
        (None, true) => all.push(subject_key(&key_identifier(public_key)?)?),
        (None, false) => {}
    }
    all.extend(authority_key(task)?);
    if !task.crl_distribution_points.is_empty() {
        let points = task.crl_distribution_points.iter().map(distribution_point).collect::<Result<Vec<_>>>()?;
        all.push(extension("2.5.29.31", false, &der::sequence(points))?);
    }
    Ok(all)
}

/// Nothing at all, for no parts.
fn within(number: u64, parts: Vec<Der>) -> Der {
    if parts.is_empty() { Der::new() } else { der::holding(Tag::context(number), parts) }
}

fn basic_constraints(given: &[String]) -> Result<Der> {
    let (mut authority, mut depth) = (Der::new(), Der::new());
    for constraint in given {
        match constraint.trim().to_lowercase().split_once(':') {
            Some(("ca", "true")) => authority = der::yes(),
            Some(("ca", "false")) => authority.clear(),
            Some(("pathlen", length)) if let Ok(length) = length.parse() => depth = der::integer(length),
            _ => refuse!("a basic constraint is CA:TRUE, CA:FALSE or pathlen:N, not '{constraint}'"),
        }
    }
    Ok(der::sequence([authority, depth]))
}

fn authority_key(task: &proto::OpensslCsr) -> Result<Option<Der>> {
    let key = task.authority_key_identifier.as_deref().map(names::hexadecimal).transpose()?;
    let mut parts = Vec::from_iter(key.map(|key| der::value(Tag::context(0), &key)));
    if let Some(serial) = &task.authority_cert_serial_number {
        let mut bytes = vec![0_u8];
        for digit in serial.chars() {
            let mut carry = digit.to_digit(10).ok_or("authority_cert_serial_number must be a whole number")?;
            for byte in bytes.iter_mut().rev() {
                carry += u32::from(*byte) * 10;
                (*byte, carry) = (carry as u8, carry >> 8);
            }
            bytes.splice(..0, (carry > 0 || bytes[0] > 0x7f).then_some(carry as u8));
        }
        parts.extend([within(1, names::all(&task.authority_cert_issuer)?), der::value(Tag::context(2), &bytes)]);
    }
    (!parts.is_empty()).then(|| extension(AUTHORITY_KEY, false, &der::sequence(parts))).transpose()
}

fn distribution_point(point: &proto::openssl_csr::DistributionPoint) -> Result<Der> {
    let field = |part: &String| {
        names::field(
            part.split_once('=').map_or("", |(name, _)| name),
            part.split_once('=').map_or("", |(_, text)| text),
        )
    };
    let relative = point.relative_name.iter().map(field).collect::<Result<Vec<_>>>()?;
    let name =
        [within(0, names::all(&point.full_name)?), within(1, relative)].into_iter().filter(|name| !name.is_empty());
    let reasons = (!point.reasons.is_empty()).then(|| bits(&REASONS, &point.reasons)).transpose()?;
    let reasons = reasons.map(|bits| der::value(Tag::context(1), &bits)).unwrap_or_default();
    Ok(der::sequence([within(0, name.take(1).collect()), reasons, within(2, names::all(&point.crl_issuer)?)]))
}
