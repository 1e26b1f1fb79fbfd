//! All that one end of a connection needs, in one PEM file: a controller's credential, or a host's.

use std::io;
use std::sync::Arc;

use pem::{EncodeConfig, LineEnding, Pem};
use tokio_rustls::rustls::crypto::{self, CryptoProvider};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{self, RootCertStore};

const HEADING: &str = "# hostwright key and certificates, format ";
const VERSION: u32 = 1;
const KEY: &str = "PRIVATE KEY";
const CERTIFICATE: &str = "CERTIFICATE";

/// Each part is in DER.
#[derive(Clone, PartialEq)]
pub struct Bundle {
    /// PKCS #8.
    pub key: Vec<u8>,
    pub certificate: Vec<u8>,
    /// The certificate of the authority, which vouches for both ends.
    pub authority: Vec<u8>,
}

impl Bundle {
    /// No error repeats any of the text.
    pub fn parse(text: &[u8]) -> io::Result<Self> {
        let text = String::from_utf8_lossy(text);
        let version = text.split_once(HEADING).and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        if let Some(version) = version.filter(|version: &u32| *version > VERSION) {
            let cause = format!("it was written by a newer hostwright (format {version})");
            return Err(io::Error::new(io::ErrorKind::Unsupported, cause));
        }
        let damaged = |cause: &str| io::Error::new(io::ErrorKind::InvalidData, cause);
        let blocks = pem::parse_many(text.as_bytes()).map_err(|_| damaged("one of its PEM blocks is damaged"))?;
        let tagged = |tag| Vec::from_iter(blocks.iter().filter(|block| block.tag() == tag).map(Pem::contents));
        match (&tagged(KEY)[..], &tagged(CERTIFICATE)[..]) {
            ([key], [certificate, authority]) => {
                Ok(Self { key: key.to_vec(), certificate: certificate.to_vec(), authority: authority.to_vec() })
            }
            (keys, certificates) => Err(damaged(&format!(
                "it should hold one key and two certificates, and holds {} and {}",
                keys.len(),
                certificates.len()
            ))),
        }
    }

    pub fn to_pem(&self) -> String {
        let blocks = [(KEY, &self.key), (CERTIFICATE, &self.certificate), (CERTIFICATE, &self.authority)];
        let encode = |(tag, der): (&str, &Vec<u8>)| {
            pem::encode_config(&Pem::new(tag, der.clone()), EncodeConfig::new().set_line_ending(LineEnding::LF))
        };
        format!("{HEADING}{VERSION}\n{}", blocks.map(encode).concat())
    }

    /// Fails if the certificate is for another key.
    pub fn certified_key(&self) -> Result<CertifiedKey, rustls::Error> {
        let key = PrivatePkcs8KeyDer::from(self.key.clone()).into();
        CertifiedKey::from_der(vec![self.certificate.clone().into()], key, &provider())
    }

    pub fn roots(&self) -> Result<Arc<RootCertStore>, rustls::Error> {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.as_slice().into())?;
        Ok(Arc::new(roots))
    }
}

/// The cryptography of both ends.
#[allow(deprecated, reason = "the provider that rustls prefers would be a second cryptography library")]
pub fn provider() -> Arc<CryptoProvider> {
    let mut provider = crypto::ring::default_provider();
    // Offered P-384 as well, a server would insist on it. That costs a round trip, and each side milliseconds.
    provider.kx_groups.retain(|group| group.name() == rustls::NamedGroup::X25519);
    Arc::new(provider)
}

/// What a credential is revoked by: the SHA-256 of its public key. A hash of the certificate would not do, because
/// anyone can turn an ECDSA signature into a second valid one.
pub fn key_id(certificate: &[u8]) -> Result<String, rustls::Error> {
    let key = ParsedCertificate::try_from(&CertificateDer::from(certificate))?.subject_public_key_info();
    Ok(hex::encode(ring::digest::digest(&ring::digest::SHA256, key.as_ref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1: &str = include_str!("bundle-1.txt");

    #[test]
    fn the_first_format_loads_however_it_was_saved() {
        let expected = Bundle { key: b"key".into(), certificate: b"own".into(), authority: b"authority".into() };
        assert_eq!(expected.to_pem(), FORMAT_1);
        let bare = FORMAT_1.split_once('\n').unwrap().1;
        for text in [FORMAT_1, bare] {
            for text in [text.to_owned(), format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))] {
                assert!(Bundle::parse(text.as_bytes()).unwrap() == expected, "{text}");
            }
        }
    }

    #[test]
    fn names_what_is_wrong_with_a_file() {
        for (text, words) in [
            ("", "holds 0 and 0"),
            (&FORMAT_1[..FORMAT_1.len() - 30], "holds 1 and 1"),
            (&FORMAT_1.repeat(2), "holds 2 and 4"),
            (&FORMAT_1.replace("a2V5", "a?V5"), "is damaged"),
            (&FORMAT_1.replace("format 1", "format 2"), "newer hostwright (format 2)"),
        ] {
            let error = Bundle::parse(text.as_bytes()).err().unwrap().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
