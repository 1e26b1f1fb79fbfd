//! What other subjects need to know of a certificate.

use std::net::IpAddr;

use der::Encode;
use der::oid::db::rfc4519::COMMON_NAME;
use hostwright_host::failure::Result;
use hostwright_host::files::checksum;
use hostwright_proto::ChecksumAlgorithm::Sha256;
use jiff::Timestamp;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::certificate::{Certificate, timestamp};
use super::encoding::damaged;
use super::extensions;

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub common_name: String,
    /// Its other DNS names and addresses.
    pub names: Vec<String>,
    pub expires: Timestamp,
    /// The SHA-256 of its public key, with that key's algorithm.
    pub key_hash: String,
}

impl Summary {
    pub fn of(pem: &[u8]) -> Result<Self> {
        let Certificate { validity: [_, end], subject, .. } = Certificate::parse(pem)?;
        let common_name = subject.name.iter().find(|field| field.oid == COMMON_NAME);
        let names = extensions::find::<SubjectAltName>(&subject.extensions)?;
        Ok(Self {
            common_name: common_name
                .map(|field| String::from_utf8_lossy(field.value.value()))
                .unwrap_or_default()
                .into(),
            names: names.iter().flat_map(|names| &names.0).filter_map(host_name).collect(),
            expires: timestamp(end),
            key_hash: checksum::of_bytes(&subject.public_key.to_der().map_err(damaged)?, Sha256),
        })
    }

    pub fn has_name(&self, name: &str) -> bool {
        let name = name.parse::<IpAddr>().map_or_else(|_| name.into(), |address| address.to_string());
        self.names.iter().any(|own| own.eq_ignore_ascii_case(&name))
    }
}

fn host_name(name: &GeneralName) -> Option<String> {
    match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        GeneralName::IpAddress(bytes) => {
            let short = <[u8; 4]>::try_from(bytes.as_bytes()).map(IpAddr::from);
            Some(short.or(<[u8; 16]>::try_from(bytes.as_bytes()).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    }
}
