//! Who this host is, and whom it lets in.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::pki_types::{CertificateDer, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio_rustls::rustls::sign::SingleCertAndKey;
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
};

use super::bundle::{self, Bundle};
use super::paths;
use super::stored::Format;

pub(super) const BUNDLE_FILE: &str = "/etc/hostwright/host.pem";
const REMEDY: &str = "run `hostwright enroll --replace-trust`";
pub(super) const REVOCATIONS: Format = Format { file: "/etc/hostwright/revoked.json", version: 1, remedy: REMEDY };

/// The ids of the credentials that are refused. The list only grows, so no stale authority can shorten it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Revocations {
    pub(super) revoked: BTreeSet<String>,
}

pub(super) fn load_bundle() -> io::Result<Option<Bundle>> {
    let parse = |text: Vec<u8>| {
        let unusable = |error: io::Error| format!("{BUNDLE_FILE} is unusable ({error}): {REMEDY}");
        Bundle::parse(&text).map_err(|error| io::Error::new(error.kind(), unusable(error)))
    };
    paths::read(BUNDLE_FILE)?.map(parse).transpose()
}

/// Without its list of revocations a host lets nobody in.
pub(super) fn server_config() -> io::Result<ServerConfig> {
    let missing = |file| io::Error::other(format!("{file} is missing: run `hostwright enroll` again"));
    let own = load_bundle()?.ok_or_else(|| missing(BUNDLE_FILE))?;
    let revocations = REVOCATIONS.load()?.ok_or_else(|| missing(REVOCATIONS.file))?;
    configure(&own, revocations).map_err(|error| io::Error::other(format!("{BUNDLE_FILE} is unusable: {error}")))
}

fn configure(own: &Bundle, revocations: Revocations) -> Result<ServerConfig, Error> {
    let chain = WebPkiClientVerifier::builder_with_provider(own.roots()?, bundle::provider()).build();
    let chain = chain.map_err(|error| Error::General(error.to_string()))?;
    let mut config = ServerConfig::builder_with_provider(bundle::provider())
        .with_protocol_versions(&[&TLS13])?
        .with_client_cert_verifier(Arc::new(Callers { chain, revocations }))
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(own.certified_key()?)));
    // A resumed session would skip the check of its certificate.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Accepts the authority's unexpired client certificates, unless they are revoked.
#[derive(Debug)]
struct Callers {
    chain: Arc<dyn ClientCertVerifier>,
    revocations: Revocations,
}

impl ClientCertVerifier for Callers {
    fn verify_client_cert(
        &self,
        caller: &CertificateDer,
        _intermediates: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verified = self.chain.verify_client_cert(caller, &[], now)?;
        if self.revocations.revoked.contains(&bundle::key_id(caller)?) {
            return Err(CertificateError::Revoked.into());
        }
        Ok(verified)
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        caller: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chain.verify_tls12_signature(message, caller, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        caller: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chain.verify_tls13_signature(message, caller, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_of_revocations_still_loads() {
        let text = include_str!("revoked-1.json");
        let revocations: Revocations = REVOCATIONS.parse(text.as_bytes()).unwrap();
        assert_eq!(revocations.revoked.len(), 1);
        assert_eq!(REVOCATIONS.to_json(&revocations).unwrap(), text);
    }
}
