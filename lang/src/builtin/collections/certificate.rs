//! `community.crypto.x509_certificate_info`.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use num_bigint::{BigInt, Sign};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::oid::db::rfc5280 as oid;
use x509_cert::der::oid::db::{rfc5912, rfc8410};
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Encode, Tag, Tagged};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityInfoAccessSyntax, AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages,
    SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::time::Time;

use super::{oids, public_key};
use crate::builtin::filters::hashes::digest;
use crate::plugin::{Call, Plugin, strict};
use crate::{Error, Map, Result, Value};

pub(in crate::builtin) const FILTERS: &[Plugin] = &[strict("x509_certificate_info", "", info).reading_outside()];

/// In the order of their names, as are the next.
const KEY_USAGES: [(KeyUsages, &str); 9] = [
    (KeyUsages::CRLSign, "CRL Sign"),
    (KeyUsages::KeyCertSign, "Certificate Sign"),
    (KeyUsages::DataEncipherment, "Data Encipherment"),
    (KeyUsages::DecipherOnly, "Decipher Only"),
    (KeyUsages::DigitalSignature, "Digital Signature"),
    (KeyUsages::EncipherOnly, "Encipher Only"),
    (KeyUsages::KeyAgreement, "Key Agreement"),
    (KeyUsages::KeyEncipherment, "Key Encipherment"),
    (KeyUsages::NonRepudiation, "Non Repudiation"),
];
const PURPOSES: [(ObjectIdentifier, &str); 7] = [
    (oid::ANY_EXTENDED_KEY_USAGE, "Any Extended Key Usage"),
    (oid::ID_KP_CODE_SIGNING, "Code Signing"),
    (oid::ID_KP_EMAIL_PROTECTION, "E-mail Protection"),
    (oid::ID_KP_OCSP_SIGNING, "OCSP Signing"),
    (oid::ID_KP_CLIENT_AUTH, "TLS Web Client Authentication"),
    (oid::ID_KP_SERVER_AUTH, "TLS Web Server Authentication"),
    (oid::ID_KP_TIME_STAMPING, "Time Stamping"),
];

const TLS_FEATURES: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.1.24");
/// The feature `status_request`.
const MUST_STAPLE: u16 = 5;

fn info(c: &Call<'_>) -> Result<Value> {
    let invalid = || Error::new("the text is not a certificate in PEM form");
    let pem = pem::parse(c.string()?).map_err(|_| invalid())?;
    let certificate = CertificateInner::<Raw>::from_der(pem.contents()).map_err(|_| invalid())?;
    let signed = certificate.tbs_certificate();
    let (validity, key) = (signed.validity(), signed.subject_public_key_info());
    let key_bytes = key.to_der().map_err(|_| invalid())?;
    let key_lines: String = key_bytes.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    let key_type = match key.algorithm.oid {
        rfc5912::RSA_ENCRYPTION => "RSA",
        rfc5912::ID_EC_PUBLIC_KEY => "ECC",
        rfc5912::ID_DSA => "DSA",
        rfc8410::ID_ED_25519 => "Ed25519",
        _ => "unknown",
    };
    let now = jiff::Timestamp::now().as_second().unsigned_abs();
    let mut info = Map::from_iter([
        ("signature_algorithm", Value::from(oids::signature_algorithm(certificate.signature_algorithm().oid))),
        ("version", (signed.version() as i64 + 1).into()),
        ("not_before", digits_of(validity.not_before)),
        ("not_after", digits_of(validity.not_after)),
        ("expired", (validity.not_after.to_unix_duration().as_secs() < now).into()),
        ("serial_number", BigInt::from_bytes_be(Sign::Plus, signed.serial_number().as_bytes()).into()),
        ("public_key", format!("-----BEGIN PUBLIC KEY-----\n{key_lines}-----END PUBLIC KEY-----\n").into()),
        ("public_key_type", key_type.into()),
        ("public_key_data", public_key::numbers(key).unwrap_or_else(|| Map::new().into())),
        ("public_key_fingerprints", fingerprints(&key_bytes)?),
        ("fingerprints", fingerprints(pem.contents())?),
    ]);
    for (field, name) in [("subject", signed.subject()), ("issuer", signed.issuer())] {
        info.insert(field, Value::map(name.iter().map(attribute).map(<(Value, Value)>::from)));
        info.insert(format!("{field}_ordered"), Value::list(name.iter().map(attribute).map(Vec::from)));
    }
    for name in ["key_usage", "extended_key_usage", "basic_constraints", "subject_alt_name", "ocsp_must_staple"] {
        info.extend([(name.to_owned(), Value::Null), (format!("{name}_critical"), false.into())]);
    }
    for name in [
        "subject_key_identifier",
        "authority_key_identifier",
        "authority_cert_issuer",
        "authority_cert_serial_number",
        "ocsp_uri",
        "issuer_uri",
    ] {
        info.insert(name, Value::Null);
    }
    let extensions = signed.extensions().map_or(&[][..], Vec::as_slice);
    info.insert("extensions_by_oid", Value::map(extensions.iter().map(by_oid)));
    for extension in extensions {
        info.extend(about_issuer(extension));
        let Some((name, value)) = describe(extension) else { continue };
        info.insert(name, value);
        if let Some(critical) = info.get_mut(&format!("{name}_critical")) {
            *critical = extension.critical.into();
        }
    }
    Ok(info.into())
}

/// `YYYYMMDDHHMMSSZ`.
fn digits_of(time: Time) -> Value {
    time.to_date_time().to_string().replace(['-', 'T', ':'], "").into()
}

fn colons(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":").into()
}

fn fingerprints(data: &[u8]) -> Result<Value> {
    let algorithms = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"].into_iter();
    Ok(algorithms.map(|name| Ok((name, colons(&digest(name, data)?)))).collect::<Result<Map>>()?.into())
}

fn attribute(attribute: &AttributeTypeAndValue) -> [Value; 2] {
    let name = oids::field(attribute.oid).map_or_else(|| attribute.oid.to_string(), str::to_owned);
    let text = match attribute.value.tag() {
        Tag::NumericString | Tag::PrintableString | Tag::Utf8String | Tag::Ia5String => {
            str::from_utf8(attribute.value.value()).ok()
        }
        _ => None,
    };
    [name.into(), text.into()]
}

fn alternative_name(name: &GeneralName) -> String {
    match name {
        GeneralName::DnsName(name) => format!("DNS:{name}"),
        GeneralName::Rfc822Name(name) => format!("email:{name}"),
        GeneralName::UniformResourceIdentifier(uri) => format!("URI:{uri}"),
        GeneralName::IpAddress(bytes) => {
            let bytes = bytes.as_bytes();
            match <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)) {
                Ok(address) => format!("IP:{address}"),
                Err(_) => format!("IPAddress({})", colons(bytes)),
            }
        }
        GeneralName::OtherName(other) => format!("OtherName({}, [...])", other.type_id),
        GeneralName::DirectoryName(name) => {
            format!("dirName:{name}")
        }
        GeneralName::EdiPartyName(_) => "EDIPartyName(<unparsed>)".into(),
        GeneralName::RegisteredId(oid) => format!("RID:{oid}"),
    }
}

fn by_oid(extension: &Extension) -> (String, Value) {
    let value = BASE64_STANDARD.encode(extension.extn_value.as_bytes());
    (
        extension.extn_id.to_string(),
        Value::map([("critical", Value::from(extension.critical)), ("value", value.into())]),
    )
}

/// What an extension says of the issuer's own certificate and addresses.
fn about_issuer(extension: &Extension) -> Vec<(&'static str, Value)> {
    let bytes = extension.extn_value.as_bytes();
    match extension.extn_id {
        AuthorityKeyIdentifier::OID if let Ok(authority) = AuthorityKeyIdentifier::from_der(bytes) => {
            let names = authority.authority_cert_issuer.map(|names| Value::list(names.iter().map(alternative_name)));
            let serial = authority.authority_cert_serial_number;
            let serial = serial.map(|serial| Value::from(BigInt::from_bytes_be(Sign::Plus, serial.as_bytes())));
            vec![("authority_cert_issuer", names.into()), ("authority_cert_serial_number", serial.into())]
        }
        AuthorityInfoAccessSyntax::OID if let Ok(access) = AuthorityInfoAccessSyntax::from_der(bytes) => {
            let address = |method| {
                access.0.iter().find_map(|entry| match &entry.access_location {
                    GeneralName::UniformResourceIdentifier(uri) if entry.access_method == method => {
                        Some(uri.to_string())
                    }
                    _ => None,
                })
            };
            vec![("ocsp_uri", address(oid::ID_AD_OCSP).into()), ("issuer_uri", address(oid::ID_AD_CA_ISSUERS).into())]
        }
        _ => Vec::new(),
    }
}

/// An extension's key in the result, and its value. `None` if it is of another kind, or damaged.
fn describe(extension: &Extension) -> Option<(&'static str, Value)> {
    let bytes = extension.extn_value.as_bytes();
    Some(match extension.extn_id {
        SubjectKeyIdentifier::OID => {
            ("subject_key_identifier", colons(SubjectKeyIdentifier::from_der(bytes).ok()?.0.as_bytes()))
        }
        AuthorityKeyIdentifier::OID => {
            let identifier = AuthorityKeyIdentifier::from_der(bytes).ok()?.key_identifier;
            ("authority_key_identifier", identifier.map(|identifier| colons(identifier.as_bytes())).into())
        }
        TLS_FEATURES => ("ocsp_must_staple", Vec::<u16>::from_der(bytes).ok()?.contains(&MUST_STAPLE).into()),
        SubjectAltName::OID => {
            ("subject_alt_name", Value::list(SubjectAltName::from_der(bytes).ok()?.0.iter().map(alternative_name)))
        }
        BasicConstraints::OID => {
            let limits = BasicConstraints::from_der(bytes).ok()?;
            let mut listed = vec![if limits.ca { "CA:TRUE" } else { "CA:FALSE" }.to_owned()];
            listed.extend(limits.path_len_constraint.map(|length| format!("pathlen:{length}")));
            ("basic_constraints", Value::list(listed))
        }
        KeyUsage::OID => {
            let usages = KeyUsage::from_der(bytes).ok()?.0;
            let listed = KEY_USAGES.into_iter().filter(|(usage, _)| usages.contains(*usage));
            ("key_usage", Value::list(listed.map(|(_, name)| name)))
        }
        ExtendedKeyUsage::OID => {
            let purposes = ExtendedKeyUsage::from_der(bytes).ok()?.0;
            let listed = PURPOSES.into_iter().filter(|(purpose, _)| purposes.contains(purpose));
            ("extended_key_usage", Value::list(listed.map(|(_, name)| name)))
        }
        _ => return None,
    })
}
