//! The controller's web requests, for lookups and downloads: whom they trust, and how errors name them.

use std::path::Path;
use std::sync::Arc;

use ureq::tls::{ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};

use crate::{Error, Result};

/// Where Debian and Red Hat systems keep their certificate authorities.
const SYSTEM_AUTHORITIES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// Trusts the file `authorities`, or else the one in `SSL_CERT_FILE`, or else the system's.
/// `client` names the files of a certificate and its key.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc takes minutes to build")]
pub fn tls(verify: bool, authorities: Option<&str>, client: Option<(&str, &str)>) -> Result<TlsConfig> {
    let mut tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .disable_verification(!verify);
    let system = || SYSTEM_AUTHORITIES.into_iter().find(|path| Path::new(path).is_file()).map(str::to_owned);
    if let Some(path) = authorities.map(str::to_owned).or_else(|| std::env::var("SSL_CERT_FILE").ok()).or_else(system) {
        tls = tls.root_certs(RootCerts::Specific(Arc::new(certificates(&path)?)));
    }
    if let Some((certificate, key)) = client {
        let key = PrivateKey::from_pem(&read(key)?).map_err(|error| Error::new(format!("{key}: {error}")))?;
        tls = tls.client_cert(Some(ClientCert::new_with_certs(&certificates(certificate)?, key)));
    }
    Ok(tls.build())
}

fn read(path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::new(format!("cannot read {path}: {error}")))
}

fn certificates(path: &str) -> Result<Vec<ureq::tls::Certificate<'static>>> {
    let certificate = |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
    Ok(ureq::tls::parse_pem(&read(path)?).filter_map(certificate).collect())
}

/// An address without its login, which is often a token, or its query, which may be a signature.
pub fn shown(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let whole = format!("{scheme}://{}{path}", authority.rsplit('@').next().unwrap_or_default());
    whole.split('?').next().unwrap_or_default().to_owned()
}
