//! Fetching a URL, through the proxy that the task's environment names.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::expand;
use crate::Context;
use crate::failure::{Attempt, Result};

const PATIENCE: Duration = Duration::from_secs(30);
const TRUST_STORES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
/// The most that [`read`] takes.
const SMALL: usize = 16 << 20;

pub(crate) fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https", "ftp", "file"].contains(&scheme))
}

/// Something small, such as a key.
pub(crate) fn read(url: &str, verify: bool, context: &Context) -> Result<Vec<u8>> {
    let mut content = io::Cursor::new(vec![0; SMALL].into_boxed_slice());
    download_verifying(url, verify, &mut content, context)?;
    Ok(content.get_ref()[..content.position() as usize].to_vec())
}

pub(crate) fn download(url: &str, into: &mut dyn Write, context: &Context) -> Result<()> {
    download_verifying(url, true, into, context)
}

/// Without `verify`, any certificate will do.
pub(crate) fn download_verifying(url: &str, verify: bool, into: &mut dyn Write, context: &Context) -> Result<()> {
    if let Some(path) = url.strip_prefix("file://") {
        return File::open(path).and_then(|mut file| io::copy(&mut file, into)).map(drop).cannot("read", path);
    }
    fetch(url, verify, into, context).cannot("download", without_credentials(url))
}

fn fetch(url: &str, verify: bool, into: &mut dyn Write, context: &Context) -> io::Result<()> {
    let setting = |name: &str| {
        let mut spellings = [name.to_owned(), name.to_uppercase()].into_iter();
        spellings.find_map(|name| expand::variable(&name, context.environment)).filter(|value| !value.is_empty())
    };
    let uri: ureq::http::Uri = url.parse().map_err(io::Error::other)?;
    let proxy = setting(&format!("{}_proxy", uri.scheme_str().unwrap_or_default()))
        .filter(|_| !exempt(uri.host().unwrap_or_default(), &setting("no_proxy").unwrap_or_default()))
        .map(|proxy| ureq::Proxy::new(&proxy).map_err(ureq::Error::into_io))
        .transpose()?;
    #[allow(deprecated, reason = "the provider that rustls prefers would be a second cryptography library")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(roots(setting("SSL_CERT_FILE")))
        .disable_verification(!verify)
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .timeout_resolve(Some(PATIENCE))
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_body(Some(Duration::from_secs(3600)))
        .build();
    let response = config.new_agent().get(uri).call().map_err(ureq::Error::into_io)?;
    io::copy(&mut response.into_body().into_reader(), into).map(drop)
}

/// The host's own authorities, so that a private one counts.
fn roots(named: Option<String>) -> RootCerts {
    let Some(pem) = named.as_deref().into_iter().chain(TRUST_STORES).find_map(|path| fs::read(path).ok()) else {
        return RootCerts::WebPki;
    };
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    RootCerts::Specific(Arc::new(certificates.collect()))
}

fn exempt(host: &str, no_proxy: &str) -> bool {
    let mut domains = no_proxy.split(',').map(|domain| domain.trim().trim_start_matches('.'));
    domains.any(|domain| domain == "*" || domain == host || host.ends_with(&format!(".{domain}")))
}

pub(crate) fn without_credentials(url: &str) -> String {
    match url.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        Some((scheme, rest)) => format!("{scheme}://...@{rest}"),
        None => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;
    use crate::testing::Bench;

    #[test]
    fn only_a_whole_successful_answer_is_a_download() {
        let mut bench = Bench::new();
        bench.environment.insert("no_proxy".into(), "127.0.0.1".into());
        for (status, length, expected) in [("200 OK", 3, true), ("200 OK", 9, false), ("404 Not Found", 3, false)] {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://me:secret@{}/a.deb", listener.local_addr().unwrap());
            let server = std::thread::spawn(move || {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream).lines().map(io::Result::unwrap).find(String::is_empty);
                write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\nabc").unwrap();
            });
            let mut body = Vec::new();
            let result = download(&url, &mut body, &bench.context(crate::Intent::Apply));
            server.join().unwrap();
            assert_eq!(result.is_ok() && body == b"abc", expected, "{result:?}");
            assert!(!format!("{result:?}").contains("secret"));
        }
    }
}
