//! `community.crypto.x509_certificate_info`.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use x509_parser::prelude::{GeneralName, ParsedExtension, X509Certificate, X509Name, oid_registry, oid2sn};
use x509_parser::public_key::PublicKey;

use crate::builtin::filters::hashes::digest;
use crate::plugin::{Call, Plugin, strict};
use crate::{Error, Map, Result, Value};

pub(in crate::builtin) const FILTERS: &[Plugin] = &[strict("x509_certificate_info", "", info)];

fn info(c: &Call<'_>) -> Result<Value> {
    let invalid = || Error::new("the text is not a certificate in PEM form");
    let (_, pem) = x509_parser::pem::parse_x509_pem(c.string()?.as_bytes()).map_err(|_| invalid())?;
    let certificate = pem.parse_x509().map_err(|_| invalid())?;
    let (validity, key) = (certificate.validity(), certificate.public_key());
    let time =
        |seconds| jiff::Timestamp::from_second(seconds).map(|time| time.strftime("%Y%m%d%H%M%SZ").to_string()).ok();
    let key_lines: String = key.raw.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    let key_type = match key.parsed() {
        Ok(PublicKey::RSA(_)) => "RSA",
        Ok(PublicKey::EC(_)) => "ECC",
        Ok(PublicKey::DSA(_)) => "DSA",
        _ if key.algorithm.algorithm.to_id_string() == "1.3.101.112" => "Ed25519",
        _ => "unknown",
    };
    let mut info = Map::from_iter([
        ("signature_algorithm", Value::from(oid2sn(&certificate.signature_algorithm.algorithm, oid_registry()).ok())),
        ("version", (i64::from(certificate.version().0) + 1).into()),
        ("not_before", time(validity.not_before.timestamp()).into()),
        ("not_after", time(validity.not_after.timestamp()).into()),
        ("expired", (validity.not_after.timestamp() < jiff::Timestamp::now().as_second()).into()),
        (
            "serial_number",
            Value::from_literal(&certificate.serial.to_string()).unwrap_or(certificate.serial.to_string().into()),
        ),
        ("public_key", format!("-----BEGIN PUBLIC KEY-----\n{key_lines}-----END PUBLIC KEY-----\n").into()),
        ("public_key_type", key_type.into()),
        ("public_key_fingerprints", fingerprints(key.raw)?),
        ("fingerprints", fingerprints(&pem.contents)?),
    ]);
    for (field, name) in [("subject", certificate.subject()), ("issuer", certificate.issuer())] {
        info.insert(field, Value::map(attributes(name).map(<(Value, Value)>::from)));
        info.insert(format!("{field}_ordered"), Value::list(attributes(name).map(Vec::from)));
    }
    add_extensions(&certificate, &mut info);
    Ok(info.into())
}

fn colons(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":").into()
}

fn fingerprints(data: &[u8]) -> Result<Value> {
    let algorithms = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"].into_iter();
    Ok(algorithms.map(|name| Ok((name, colons(&digest(name, data)?)))).collect::<Result<Map>>()?.into())
}

fn attributes<'n>(name: &'n X509Name<'_>) -> impl Iterator<Item = [Value; 2]> + 'n {
    name.iter_attributes().map(|attribute| {
        let kind = oid2sn(attribute.attr_type(), oid_registry())
            .map_or_else(|_| attribute.attr_type().to_id_string(), str::to_owned);
        [
            if kind == "organizationalUnit" { "organizationalUnitName".into() } else { kind.into() },
            attribute.as_str().ok().into(),
        ]
    })
}

fn alternative_name(name: &GeneralName<'_>) -> String {
    match name {
        GeneralName::DNSName(name) => format!("DNS:{name}"),
        GeneralName::RFC822Name(name) => format!("email:{name}"),
        GeneralName::URI(uri) => format!("URI:{uri}"),
        GeneralName::IPAddress(bytes) => {
            let address =
                <[u8; 4]>::try_from(*bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(*bytes).map(IpAddr::from));
            address.map_or_else(|_| name.to_string(), |address| format!("IP:{address}"))
        }
        other => other.to_string(),
    }
}

fn add_extensions(certificate: &X509Certificate<'_>, info: &mut Map) {
    for name in ["key_usage", "extended_key_usage", "basic_constraints", "subject_alt_name"] {
        info.extend([(name.to_owned(), Value::Null), (format!("{name}_critical"), false.into())]);
    }
    info.extend([("subject_key_identifier", Value::Null), ("authority_key_identifier", Value::Null)]);
    let named = |flags: &[(bool, &str)]| Value::list(flags.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| *name));
    for extension in certificate.extensions() {
        let (name, value) = match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => ("subject_key_identifier", colons(id.0)),
            ParsedExtension::AuthorityKeyIdentifier(key) => {
                ("authority_key_identifier", key.key_identifier.as_ref().map(|id| colons(id.0)).into())
            }
            ParsedExtension::SubjectAlternativeName(names) => {
                ("subject_alt_name", Value::list(names.general_names.iter().map(alternative_name)))
            }
            ParsedExtension::BasicConstraints(limits) => {
                let length = limits.path_len_constraint.map(|length| format!("pathlen:{length}"));
                (
                    "basic_constraints",
                    Value::list([if limits.ca { "CA:TRUE" } else { "CA:FALSE" }.into()].into_iter().chain(length)),
                )
            }
            ParsedExtension::KeyUsage(usage) => (
                "key_usage",
                named(&[
                    (usage.crl_sign(), "CRL Sign"),
                    (usage.key_cert_sign(), "Certificate Sign"),
                    (usage.data_encipherment(), "Data Encipherment"),
                    (usage.decipher_only(), "Decipher Only"),
                    (usage.digital_signature(), "Digital Signature"),
                    (usage.encipher_only(), "Encipher Only"),
                    (usage.key_agreement(), "Key Agreement"),
                    (usage.key_encipherment(), "Key Encipherment"),
                    (usage.non_repudiation(), "Non Repudiation"),
                ]),
            ),
            ParsedExtension::ExtendedKeyUsage(usage) => (
                "extended_key_usage",
                named(&[
                    (usage.any, "Any Extended Key Usage"),
                    (usage.code_signing, "Code Signing"),
                    (usage.email_protection, "E-mail Protection"),
                    (usage.ocsp_signing, "OCSP Signing"),
                    (usage.client_auth, "TLS Web Client Authentication"),
                    (usage.server_auth, "TLS Web Server Authentication"),
                    (usage.time_stamping, "Time Stamping"),
                ]),
            ),
            _ => continue,
        };
        info.insert(name, value);
        if let Some(critical) = info.get_mut(&format!("{name}_critical")) {
            *critical = extension.critical.into();
        }
    }
}
