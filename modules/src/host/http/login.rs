//! Basic and digest authentication, and `~/.netrc`.

use base64::Engine;
use hostwright_proto::{ChecksumAlgorithm, HttpOptions};
use ureq::http::{HeaderMap, header};

use super::Address;
use crate::Context;
use crate::files::checksum;
use crate::host::expand;

pub(super) struct Login {
    user: String,
    password: String,
    /// It is sent before the server asks.
    is_eager: bool,
}

pub(super) fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}")))
}

impl Login {
    pub(super) fn for_server(address: &Address, options: &HttpOptions, context: &Context) -> Option<Self> {
        let named = (!options.url_username().is_empty())
            .then(|| (options.url_username().into(), options.url_password().into()));
        if let Some((user, password)) = named.or_else(|| address.credentials.clone()) {
            return Some(Self { user, password, is_eager: options.force_basic_auth() });
        }
        let file = expand::variable("NETRC", context.environment).unwrap_or_else(|| "~/.netrc".into());
        let text = options.use_netrc().then(|| std::fs::read_to_string(expand::path(&file, context.environment)))?;
        in_netrc(&text.ok()?, address.host()).map(|(user, password)| Self { user, password, is_eager: true })
    }

    pub(super) fn unasked(&self) -> Option<String> {
        self.is_eager.then(|| basic(&self.user, &self.password))
    }

    /// The answer to a server's challenge.
    pub(super) fn answer(&self, headers: &HeaderMap, method: &str, address: &Address) -> Option<String> {
        let challenges = headers.get_all(header::WWW_AUTHENTICATE).iter().filter_map(|line| line.to_str().ok());
        challenges.filter(|_| !self.is_eager).find_map(|challenge| {
            let (scheme, details) = challenge.split_once(' ').unwrap_or((challenge, ""));
            match scheme.to_ascii_lowercase().as_str() {
                "basic" => Some(basic(&self.user, &self.password)),
                "digest" => {
                    let nonce: [u8; 16] = crate::host::random().ok()?;
                    self.digest(details, method, address.uri.path_and_query()?.as_str(), &checksum::hex(&nonce))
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
        let algorithm = checksum::named(&name.replace('-', "")).filter(|found| *found != ChecksumAlgorithm::Sha1)?;
        let hash = |parts: &[&str]| checksum::of_bytes(parts.join(":").as_bytes(), algorithm);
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

    #[test]
    fn reads_netrc() {
        let text = "\u{feff}# machine a\r\ndefault login any password x\r\nmachine a\r\n login me password machine";
        assert_eq!(in_netrc(text, "a"), Some(("me".into(), "machine".into())));
        assert_eq!(in_netrc(text, "b"), Some(("any".into(), "x".into())));
        assert_eq!(in_netrc("machine a login me", "b"), None);
    }
}
