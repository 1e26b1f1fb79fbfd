//! The authority's folder, and what its key signs.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hostwright_agent::bundle::{self, Bundle};
use hostwright_lang::{Error, Result};
use rcgen::{Issuer, KeyPair};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::ledger::{Entry, Ledger};
use super::profile::{self, HostKey};
use super::{Existing, OWN_CREDENTIAL, cannot};

/// A bundle like any other, in which the authority vouches for itself.
const KEY_FILE: &str = "authority.pem";
const LEDGER_FILE: &str = "credentials.json";

pub struct Authority {
    folder: PathBuf,
    certificate: Vec<u8>,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn create(folder: &Path) -> Result<Self> {
        let mut files = [KEY_FILE, LEDGER_FILE, OWN_CREDENTIAL].into_iter();
        if let Some(file) = files.find(|file| folder.join(file).symlink_metadata().is_ok()) {
            let error = Error::new(format!("{} already holds an authority's {file}", folder.display()));
            return Err(
                error.hint("hosts may depend on it; for a second authority, name another folder in HOSTWRIGHT_PKI")
            );
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(cannot("make", folder))?;
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(cannot_sign)?;
        let certificate = profile::authority(&key).self_signed(&key).map_err(cannot_sign)?.der().to_vec();
        let own = Bundle { key: key.serialize_der(), authority: certificate.clone(), certificate };
        super::write_private(&folder.join(KEY_FILE), &own.to_pem(), Existing::Refuse)?;
        Self::open(folder)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Self::find(folder)?.ok_or_else(|| Self::missing(folder))
    }

    pub fn missing(folder: &Path) -> Error {
        Error::new(format!("there is no authority in {}", folder.display()))
            .hint("name its folder in HOSTWRIGHT_PKI, or make one with `hostwright pki init`")
    }

    pub fn find(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(KEY_FILE);
        let load = |text: Vec<u8>| -> std::result::Result<Self, Box<dyn std::error::Error>> {
            let own = Bundle::parse(&text)?;
            own.certified_key()?;
            let key = KeyPair::try_from(own.key)?;
            // What is issued names its issuer as the profile does, and would not be accepted under another name.
            let subject = Certificate::from_der(&own.certificate)?.tbs_certificate().subject().to_string();
            if subject != format!("CN={}", profile::authority_name(&key)) {
                return Err("`pki init` did not make it".into());
            }
            let issuer = Issuer::new(profile::authority(&key), key);
            Ok(Self { folder: folder.to_owned(), certificate: own.certificate, issuer })
        };
        let unusable = |error| Error::new(format!("cannot use {}: {error}", path.display()));
        super::read(&path)?.map(load).transpose().map_err(|error| unusable(error).hint("restore it from a backup"))
    }

    /// In DER.
    pub fn certificate(&self) -> &[u8] {
        &self.certificate
    }

    /// The credential that is used when `HOSTWRIGHT_IDENTITY` names no other.
    pub fn own_credential(&self) -> PathBuf {
        self.folder.join(OWN_CREDENTIAL)
    }

    /// A new credential's text. It is in the ledger before anyone has it, so that it can always be revoked.
    pub fn issue(&self, name: &str, life: Duration) -> Result<(String, Entry)> {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(cannot_sign)?;
        let certificate = profile::controller(name, life).signed_by(&key, &self.issuer).map_err(cannot_sign)?;
        let certificate = certificate.der().to_vec();
        let entry = Entry {
            id: bundle::key_id(&certificate).map_err(cannot_sign)?,
            name: Some(name.to_owned()),
            expires: Some(super::date(super::expiry(&certificate)?)),
            revoked: false,
        };
        self.amend_ledger(|ledger| {
            ledger.credentials.push(entry.clone());
            Ok(())
        })?;
        Ok((Bundle { key: key.serialize_der(), certificate, authority: self.certificate.clone() }.to_pem(), entry))
    }

    /// A certificate, in DER, for a key that the host made.
    pub fn certify_host(&self, name: &str, key: &[u8], life: Duration) -> Result<Vec<u8>> {
        if !matches!(key, [4, coordinates @ ..] if coordinates.len() == 64) {
            return Err(Error::new("the host did not offer a P-256 key"));
        }
        let signed = profile::host(name, life).and_then(|params| params.signed_by(&HostKey(key), &self.issuer));
        Ok(signed.map_err(cannot_sign)?.der().to_vec())
    }

    pub fn revoke(&self, name_or_id: &str) -> Result<Vec<Entry>> {
        self.amend_ledger(|ledger| ledger.revoke(name_or_id))
    }

    pub fn revoked_ids(&self) -> Result<Vec<String>> {
        let entries = Ledger::load(&self.folder.join(LEDGER_FILE))?.credentials;
        Ok(entries.into_iter().filter(|entry| entry.revoked).map(|entry| entry.id).collect())
    }

    fn amend_ledger<T>(&self, amend: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let (key_file, path) = (self.folder.join(KEY_FILE), self.folder.join(LEDGER_FILE));
        let _turn =
            File::open(&key_file).and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", &key_file))?;
        let mut ledger = Ledger::load(&path)?;
        let outcome = amend(&mut ledger)?;
        ledger.save(&path).map(|()| outcome)
    }
}

fn cannot_sign(error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot make a certificate: {error}"))
}

#[cfg(test)]
mod tests {
    use super::super::{Credential, DAY};
    use super::*;

    fn with_credential() -> (tempfile::TempDir, Authority, Credential) {
        let folder = tempfile::tempdir().unwrap();
        let authority = Authority::create(folder.path()).unwrap();
        std::fs::write(authority.own_credential(), authority.issue("me", DAY).unwrap().0).unwrap();
        let credential = Credential::load(&authority.own_credential()).unwrap();
        (folder, authority, credential)
    }

    #[test]
    fn a_certificate_is_for_one_host_one_authority_and_a_time() {
        let ((_folder, authority, credential), (_other_folder, _, stranger)) = (with_credential(), with_credential());
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let long = "x".repeat(300);
        let names = ["web", "Web", "node_1.example", "10.0.0.1", "fd00::1", "*.example", "nœud 1", &long];
        for name in names {
            let certificate = authority.certify_host(name, key.public_key_raw(), DAY * 10).unwrap();
            let accepted = names.into_iter().filter(|other| credential.will_accept(&certificate, other, DAY));
            assert_eq!(Vec::from_iter(accepted), [name]);
            assert!(!credential.will_accept(&certificate, name, DAY * 11));
            assert!(!stranger.will_accept(&certificate, name, DAY));
        }
        assert!(authority.certify_host("web", b"", DAY).is_err());
        assert!(!credential.will_accept(b"junk", "web", DAY));
    }

    #[test]
    fn a_host_takes_the_first_key_that_a_controller_offers() {
        use tokio_rustls::rustls::sign::SingleCertAndKey;
        use tokio_rustls::rustls::{ClientConnection, HandshakeKind, ServerConfig, ServerConnection};

        let (_folder, authority, credential) = with_credential();
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate = authority.certify_host("web", key.public_key_raw(), DAY).unwrap();
        let own = Bundle { key: key.serialize_der(), certificate, authority: authority.certificate().into() };
        let config = ServerConfig::builder_with_provider(bundle::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(std::sync::Arc::new(SingleCertAndKey::from(own.certified_key().unwrap())));
        let (name, mut hello) = (profile::server_name("web").try_into().unwrap(), Vec::new());
        ClientConnection::new(credential.tls, name).unwrap().write_tls(&mut hello).unwrap();
        let mut host = ServerConnection::new(config.into()).unwrap();
        host.read_tls(&mut &hello[..]).unwrap();
        host.process_new_packets().unwrap();
        assert_eq!(host.handshake_kind(), Some(HandshakeKind::Full));
    }
}
