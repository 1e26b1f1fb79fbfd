//! What a controller shows to hosts, and checks their certificates with.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hostwright_agent::bundle::{self, Bundle};
use hostwright_lang::{Error, Result};
use jiff::Timestamp;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::client::danger::ServerCertVerifier;
use tokio_rustls::rustls::client::{Resumption, WebPkiServerVerifier};
use tokio_rustls::rustls::pki_types::{ServerName, UnixTime};
use tokio_rustls::rustls::sign::SingleCertAndKey;
use tokio_rustls::rustls::version::TLS13;

pub struct Credential {
    pub id: String,
    pub expires: Timestamp,
    /// Its authority's certificate, in DER.
    pub authority: Vec<u8>,
    pub tls: Arc<ClientConfig>,
    hosts: Arc<WebPkiServerVerifier>,
}

impl Credential {
    pub fn load(path: &Path) -> Result<Self> {
        let text = super::read(path)?.ok_or_else(|| {
            Error::new(format!("there is no credential at {}", path.display()))
                .hint("name its file in HOSTWRIGHT_IDENTITY, or make an authority with `hostwright pki init`")
        })?;
        Self::parse(&text).map_err(|error| {
            Error::new(format!("cannot use the credential {}: {error}", path.display()))
                .hint("it must be the whole file that `hostwright pki issue` wrote")
        })
    }

    fn parse(text: &[u8]) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let own = Bundle::parse(text)?;
        if own.certificate == own.authority {
            return Err("it is the authority's own key".into());
        }
        let hosts = WebPkiServerVerifier::builder_with_provider(own.roots()?, bundle::provider()).build()?;
        let mut tls = ClientConfig::builder_with_provider(bundle::provider())
            .with_protocol_versions(&[&TLS13])?
            .with_webpki_verifier(hosts.clone())
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own.certified_key()?)));
        (tls.resumption, tls.enable_sni) = (Resumption::disabled(), false);
        let (id, expires) = (bundle::key_id(&own.certificate)?, super::expiry(&own.certificate)?);
        Ok(Self { id, expires, authority: own.authority, tls: Arc::new(tls), hosts })
    }

    /// Whether this certificate will still pass for that host after some time.
    pub fn will_accept(&self, certificate: &[u8], host: &str, after: Duration) -> bool {
        let then = UnixTime::since_unix_epoch(Duration::from_secs(UnixTime::now().as_secs()) + after);
        let passes = |name| self.hosts.verify_server_cert(&certificate.into(), &[], &name, &[], then).is_ok();
        ServerName::try_from(super::server_name(host)).is_ok_and(passes)
    }
}
