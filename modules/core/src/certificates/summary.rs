//! What other subjects need to know of a certificate.

use std::net::IpAddr;

use hostwright_host::failure::Result;
use hostwright_host::files::checksum;
use hostwright_proto::ChecksumAlgorithm::Sha256;
use jiff::Timestamp;

use super::certificate::{Certificate, TIME};
use super::{der, extensions, names};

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
        let common = der::oid("2.5.4.3")?;
        let fields = names::fields_of(&subject.name)?;
        let common_name = fields.iter().find(|(oid, _)| *oid == common).map(|(_, name)| String::from_utf8_lossy(name));
        let listed = subject.extensions.iter().find(|extension| extensions::is(extension, "2.5.29.17"));
        let listed = listed.map(|extension| der::parts(&extensions::value_of(extension)?)).transpose()?;
        let expires =
            jiff::civil::DateTime::strptime(TIME, end).and_then(|end| jiff::tz::Offset::UTC.to_timestamp(end));
        Ok(Self {
            common_name: common_name.unwrap_or_default().into(),
            names: listed.iter().flatten().filter_map(|name| host_name(name)).collect(),
            expires: expires.map_err(|_| der::damaged())?,
            key_hash: checksum::of_bytes(&subject.public_key, Sha256),
        })
    }

    pub fn has_name(&self, name: &str) -> bool {
        let name = name.parse::<IpAddr>().map_or_else(|_| name.into(), |address| address.to_string());
        self.names.iter().any(|own| own.eq_ignore_ascii_case(&name))
    }
}

fn host_name(general: &[u8]) -> Option<String> {
    let bytes = der::content(general).ok()?;
    match general.first()? {
        0x82 => String::from_utf8(bytes).ok(),
        0x87 => {
            let short = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
            Some(short.or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    }
}
