//! Basic and digest authentication, and `~/.netrc`.

use base64::Engine;
use md5::{Digest, Md5};
use ring::digest::{SHA256, SHA512, digest};
use ureq::http::{HeaderMap, header};

use crate::Address;

#[derive(Clone)]
pub struct Login {
    pub user: String,
    pub password: String,
    /// It is sent before the server asks.
    pub is_preemptive: bool,
}

/// The value of an `Authorization` header.
pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}")))
}

impl Login {
    pub fn in_address(address: &Address, is_preemptive: bool) -> Option<Self> {
        address.credentials.clone().map(|(user, password)| Self { user, password, is_preemptive })
    }

    pub fn in_netrc(text: &str, host: &str) -> Option<Self> {
        in_netrc(text, host).map(|(user, password)| Self { user, password, is_preemptive: true })
    }

    pub(crate) fn preemptive(&self) -> Option<String> {
        self.is_preemptive.then(|| basic(&self.user, &self.password))
    }

    /// The answer to a server's challenge.
    pub(crate) fn answer(&self, headers: &HeaderMap, method: &str, address: &Address) -> Option<String> {
        let challenges = headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
        challenges.filter(|_| !self.is_preemptive).find_map(|challenge| {
            let (scheme, details) = challenge.split_once(' ').unwrap_or((challenge, ""));
            match scheme.to_ascii_lowercase().as_str() {
                "basic" => Some(basic(&self.user, &self.password)),
                "digest" => {
                    let nonce: [u8; 16] = ring::rand::generate(&ring::rand::SystemRandom::new()).ok()?.expose();
                    self.digest(details, method, address.uri.path_and_query()?.as_str(), &hex::encode(nonce))
                }
                _ => None,
            }
        })
    }

    /// RFC 7616.
    fn digest(&self, details: &str, method: &str, path: &str, own_nonce: &str) -> Option<String> {
        let mut is_quoted = false;
        let fields: Vec<(&str, &str)> = details
            .split(|c| {
                is_quoted ^= c == '"';
                c == ',' && !is_quoted
            })
            .filter_map(|field| field.trim().split_once('='))
            .collect();
        let field = |name: &str| {
            fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
        };
        let (realm, nonce, name) = (field("realm")?, field("nonce")?, field("algorithm").unwrap_or("MD5"));
        let algorithm: fn(&[u8]) -> String = match name.replace('-', "").to_ascii_lowercase().as_str() {
            "md5" => |bytes| hex::encode(Md5::digest(bytes)),
            "sha256" => |bytes| hex::encode(digest(&SHA256, bytes)),
            "sha512" => |bytes| hex::encode(digest(&SHA512, bytes)),
            _ => return None,
        };
        let hash = |parts: &[&str]| algorithm(parts.join(":").as_bytes());
        let (secret, request) = (hash(&[&self.user, realm, &self.password]), hash(&[method, path]));
        let (proof, counted) = match field("qop") {
            None => (hash(&[&secret, nonce, &request]), String::new()),
            Some(_) => (
                hash(&[&secret, nonce, "00000001", own_nonce, "auth", &request]),
                format!(r#", qop=auth, nc=00000001, cnonce="{own_nonce}""#),
            ),
        };
        let opaque = field("opaque").map(|opaque| format!(r#", opaque="{opaque}""#)).unwrap_or_default();
        let user = self.user.replace('\\', r"\\").replace('"', "\\\"");
        Some(format!(
            r#"Digest username="{user}", realm="{realm}", nonce="{nonce}", uri="{path}", algorithm={name}, response="{proof}"{counted}{opaque}"#
        ))
    }
}

fn in_netrc(text: &str, host: &str) -> Option<(String, String)> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"'));
    let mut entries: Vec<(Option<&str>, &str, &str)> = Vec::new();
    while let Some(word) = words.next() {
        match (word, entries.last_mut()) {
            ("machine", _) => entries.push((words.next(), "", "")),
            ("default", _) => entries.push((None, "", "")),
            ("login" | "user", Some(entry)) => entry.1 = words.next()?,
            ("password", Some(entry)) => entry.2 = words.next()?,
            _ => {}
        }
    }
    let (_, user, password) =
        [Some(host), None].iter().find_map(|name| entries.iter().find(|entry| entry.0 == *name))?;
    Some(((*user).into(), (*password).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in section 3.9.1 of RFC 7616.
    #[test]
    fn answers_a_digest_challenge() {
        let login = Login { user: "Mufasa".into(), password: "Circle of Life".into(), is_preemptive: false };
        for (algorithm, proof) in [
            ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
            ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
        ] {
            let nonce = "7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v";
            let details = format!(
                r#"realm="http-auth@example.org", qop="auth, auth-int", algorithm={algorithm}, nonce="{nonce}""#
            );
            let answer =
                login.digest(&details, "GET", "/dir/index.html", "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ");
            assert!(answer.unwrap().contains(proof), "{algorithm}");
        }
    }

    #[test]
    fn reads_netrc() {
        let text = "\u{feff}# machine a\r\ndefault login any password x\r\nmachine a\r\n login me password machine";
        assert_eq!(in_netrc(text, "a"), Some(("me".into(), "machine".into())));
        assert_eq!(in_netrc(text, "b"), Some(("any".into(), "x".into())));
        assert_eq!(in_netrc("machine a login me", "b"), None);
    }
}
