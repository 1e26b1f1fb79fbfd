//! The extensions of a request, from its task, and comparing two lists of them.

use std::collections::BTreeSet;

use der::asn1::{Any, ObjectIdentifier, OctetString};
use der::flagset::{FlagSet, Flags};
use der::oid::AssociatedOid;
use der::{Decode, Encode};
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use num_bigint::BigUint;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, Reasons};
use x509_cert::ext::pkix::name::DistributionPointName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, CrlDistributionPoints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    NameConstraints, SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::serial_number::SerialNumber;

use super::encoding::{cannot_encode, damaged, oid};
use super::names;

const TLS_FEATURE: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.1.24");
/// The TLS feature that OCSP stapling is.
const STATUS_REQUEST: u8 = 5;
const USAGES: [(KeyUsages, &str); 9] = [
    (KeyUsages::DigitalSignature, "digitalSignature"),
    (KeyUsages::NonRepudiation, "nonRepudiation contentCommitment"),
    (KeyUsages::KeyEncipherment, "keyEncipherment"),
    (KeyUsages::DataEncipherment, "dataEncipherment"),
    (KeyUsages::KeyAgreement, "keyAgreement"),
    (KeyUsages::KeyCertSign, "keyCertSign CertificateSign"),
    (KeyUsages::CRLSign, "cRLSign"),
    (KeyUsages::EncipherOnly, "encipherOnly"),
    (KeyUsages::DecipherOnly, "decipherOnly"),
];
const REASONS: [(Reasons, &str); 9] = [
    (Reasons::Unused, "unused"),
    (Reasons::KeyCompromise, "key_compromise"),
    (Reasons::CaCompromise, "ca_compromise"),
    (Reasons::AffiliationChanged, "affiliation_changed"),
    (Reasons::Superseded, "superseded"),
    (Reasons::CessationOfOperation, "cessation_of_operation"),
    (Reasons::CertificateHold, "certificate_hold"),
    (Reasons::PrivilegeWithdrawn, "privilege_withdrawn"),
    (Reasons::AaCompromise, "aa_compromise"),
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

fn flags<F: Flags>(known: &[(F, &str)], given: &[String]) -> Result<FlagSet<F>> {
    let mut set = FlagSet::<F>::default();
    for name in given {
        let Some((flag, _)) = known.iter().find(|(_, names)| answers(names, name)) else {
            let all: Vec<&str> = known.iter().flat_map(|(_, names)| names.split(' ')).collect();
            refuse!("'{name}' is not one of {}", all.join(", "));
        };
        set |= *flag;
    }
    Ok(set)
}

fn octets(bytes: impl Into<Box<[u8]>>) -> Result<OctetString> {
    OctetString::new(bytes).map_err(cannot_encode)
}

fn with_identifier(extn_id: ObjectIdentifier, critical: bool, value: &impl Encode) -> Result<Extension> {
    Ok(Extension { extn_id, critical, extn_value: octets(value.to_der().map_err(cannot_encode)?)? })
}

pub(super) fn extension<T: AssociatedOid + Encode>(critical: bool, value: &T) -> Result<Extension> {
    with_identifier(T::OID, critical, value)
}

/// What the first extension of this kind says.
pub(super) fn find<'a, T>(extensions: &'a [Extension]) -> Result<Option<T>>
where
    T: AssociatedOid + Decode<'a, Error = der::Error>,
{
    let found = extensions.iter().find(|extension| extension.extn_id == T::OID);
    found.map(|extension| T::from_der(extension.extn_value.as_bytes()).map_err(damaged)).transpose()
}

pub(super) fn key_identifier(key: &SubjectPublicKeyInfo) -> Result<SubjectKeyIdentifier> {
    octets(digest(&SHA1_FOR_LEGACY_USE_ONLY, key.subject_public_key.raw_bytes()).as_ref()).map(SubjectKeyIdentifier)
}

/// The order of extensions, and of the names in one, means nothing.
pub(super) fn are_same(first: &[Extension], second: &[Extension]) -> bool {
    let unordered = |extension: &Extension| {
        let value = extension.extn_value.as_bytes();
        let mut items: Vec<Vec<u8>> = match Vec::<Any>::from_der(value) {
            Ok(items) => items.iter().filter_map(|item| item.to_der().ok()).collect(),
            Err(_) => vec![value.to_vec()],
        };
        items.sort();
        (extension.extn_id, extension.critical, items)
    };
    BTreeSet::from_iter(first.iter().map(unordered)) == BTreeSet::from_iter(second.iter().map(unordered))
}

pub(super) fn requested(
    task: &proto::OpensslCsr,
    other_names: &[String],
    key: &SubjectPublicKeyInfo,
) -> Result<Vec<Extension>> {
    let mut all = Vec::new();
    if let Some(names) = names::all(other_names)? {
        all.push(extension(task.subject_alt_name_critical(), &SubjectAltName(names))?);
    }
    if !task.key_usage.is_empty() {
        all.push(extension(task.key_usage_critical(), &KeyUsage(flags(&USAGES, &task.key_usage)?))?);
    }
    if !task.extended_key_usage.is_empty() {
        let purposes = task.extended_key_usage.iter().map(|name| purpose(name)).collect::<Result<_>>()?;
        all.push(extension(task.extended_key_usage_critical(), &ExtendedKeyUsage(purposes))?);
    }
    if !task.basic_constraints.is_empty() {
        all.push(extension(task.basic_constraints_critical(), &basic_constraints(&task.basic_constraints)?)?);
    }
    if task.ocsp_must_staple() {
        all.push(with_identifier(TLS_FEATURE, task.ocsp_must_staple_critical(), &vec![STATUS_REQUEST])?);
    }
    let constraints = NameConstraints {
        permitted_subtrees: subtrees(&task.name_constraints_permitted)?,
        excluded_subtrees: subtrees(&task.name_constraints_excluded)?,
    };
    if constraints.permitted_subtrees.is_some() || constraints.excluded_subtrees.is_some() {
        all.push(extension(task.name_constraints_critical(), &constraints)?);
    }
    match (&task.subject_key_identifier, task.create_subject_key_identifier()) {
        (Some(_), true) => refuse!("subject_key_identifier and create_subject_key_identifier exclude each other"),
        (Some(given), false) => all.push(extension(false, &SubjectKeyIdentifier(octets(names::hexadecimal(given)?)?))?),
        (None, true) => all.push(extension(false, &key_identifier(key)?)?),
        (None, false) => {}
    }
    if task.authority_key_identifier.is_some() || task.authority_cert_serial_number.is_some() {
        all.push(extension(false, &authority_key(task)?)?);
    }
    if !task.crl_distribution_points.is_empty() {
        let points = task.crl_distribution_points.iter().map(distribution_point).collect::<Result<_>>()?;
        all.push(extension(false, &CrlDistributionPoints(points))?);
    }
    Ok(all)
}

fn purpose(name: &str) -> Result<ObjectIdentifier> {
    oid(PURPOSES.iter().find(|(_, names)| answers(names, name)).map_or(name, |(dotted, _)| dotted))
}

fn subtrees(names: &[String]) -> Result<Option<Vec<GeneralSubtree>>> {
    let subtree = |base| GeneralSubtree { base, minimum: 0, maximum: None };
    Ok(names::all(names)?.map(|names| names.into_iter().map(subtree).collect()))
}

fn basic_constraints(given: &[String]) -> Result<BasicConstraints> {
    let mut constraints = BasicConstraints { ca: false, path_len_constraint: None };
    for constraint in given {
        match constraint.trim().to_lowercase().split_once(':') {
            Some(("ca", "true")) => constraints.ca = true,
            Some(("ca", "false")) => constraints.ca = false,
            Some(("pathlen", length)) if let Ok(length) = length.parse() => {
                constraints.path_len_constraint = Some(length)
            }
            _ => refuse!("a basic constraint is CA:TRUE, CA:FALSE or pathlen:N, not '{constraint}'"),
        }
    }
    Ok(constraints)
}

fn authority_key(task: &proto::OpensslCsr) -> Result<AuthorityKeyIdentifier> {
    let mut key = AuthorityKeyIdentifier::default();
    if let Some(identifier) = &task.authority_key_identifier {
        key.key_identifier = Some(octets(names::hexadecimal(identifier)?)?);
    }
    if let Some(serial) = &task.authority_cert_serial_number {
        let number: BigUint = serial.parse().map_err(|_| "authority_cert_serial_number must be a whole number")?;
        key.authority_cert_serial_number = Some(SerialNumber::new(&number.to_bytes_be()).map_err(cannot_encode)?);
        key.authority_cert_issuer = names::all(&task.authority_cert_issuer)?;
    }
    Ok(key)
}

fn distribution_point(point: &proto::openssl_csr::DistributionPoint) -> Result<DistributionPoint> {
    let mut relative = Vec::new();
    for part in &point.relative_name {
        let (name, text) = part.split_once('=').unwrap_or_default();
        relative.push(names::field(name, text)?);
    }
    let distribution_point = match names::all(&point.full_name)? {
        Some(names) => Some(DistributionPointName::FullName(names)),
        None if relative.is_empty() => None,
        None => Some(DistributionPointName::NameRelativeToCRLIssuer(relative.try_into().map_err(cannot_encode)?)),
    };
    let reasons = if point.reasons.is_empty() { None } else { Some(flags(&REASONS, &point.reasons)?) };
    Ok(DistributionPoint { distribution_point, reasons, crl_issuer: names::all(&point.crl_issuer)? })
}
