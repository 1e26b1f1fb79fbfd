//! What known_hosts files say about one host. russh's own check overlooks `@revoked` and wildcards.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, parse_public_key_base64};

#[derive(Clone, Copy, PartialEq)]
enum Marker {
    Plain,
    /// Recorded for the same host without its port. A match counts, and a mismatch does not.
    OtherPort,
    Authority,
    Revoked,
}

struct Entry {
    marker: Marker,
    key: PublicKey,
    place: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Known,
    Unknown,
    /// With the file and line of the key that was expected.
    Changed(String),
    Revoked(String),
}

#[derive(Default)]
pub(super) struct KnownHosts {
    entries: Vec<Entry>,
}

impl KnownHosts {
    /// Takes in the lines of `text` that are about `host`. Like OpenSSH, it passes over lines that it cannot read.
    pub(super) fn read(&mut self, file: &str, text: &str, host: &str) {
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let fields: Vec<&str> = line.split_whitespace().collect();
            let (marker, names, key) = match fields[..] {
                [first, ..] if first.starts_with('#') => continue,
                ["@revoked", names, _, key, ..] => (Marker::Revoked, names, key),
                ["@cert-authority", names, _, key, ..] => (Marker::Authority, names, key),
                [names, _, key, ..] => (Marker::Plain, names, key),
                _ => continue,
            };
            if names_host(names, host)
                && let Ok(key) = parse_public_key_base64(key)
            {
                self.entries.push(Entry { marker, key, place: format!("{file}:{}", index + 1) });
            }
        }
    }

    /// Takes in the lines about `host`, for a connection to a port other than 22. OpenSSH falls back on them too.
    pub(super) fn read_without_port(&mut self, file: &str, text: &str, host: &str) {
        let first = self.entries.len();
        self.read(file, text, host);
        for entry in self.entries.iter_mut().skip(first).filter(|entry| entry.marker == Marker::Plain) {
            entry.marker = Marker::OtherPort;
        }
    }

    /// Takes in a `RevokedHostKeys` file of public keys.
    pub(super) fn read_revoked(&mut self, file: &str, text: &str) {
        let marked: Vec<String> = text.lines().map(|line| format!("@revoked * {line}")).collect();
        self.read(file, &marked.join("\n"), "");
    }

    /// Whether a key of this type is recorded, so that the server should be asked for it first.
    pub(super) fn has_key_for(&self, algorithm: &Algorithm) -> bool {
        self.marked(self.deciding()).any(|entry| {
            let recorded = entry.key.algorithm();
            recorded == *algorithm || (recorded.is_rsa() && algorithm.clone().is_rsa())
        })
    }

    pub(super) fn has_authority(&self) -> bool {
        self.marked(Marker::Authority).next().is_some()
    }

    pub(super) fn judge(&self, key: &PublicKey) -> Verdict {
        let same = |entry: &&Entry| entry.key.key_data() == key.key_data();
        if let Some(entry) = self.marked(Marker::Revoked).find(same) {
            Verdict::Revoked(entry.place.clone())
        } else if self.marked(self.deciding()).any(|entry| same(&entry)) {
            Verdict::Known
        } else {
            self.marked(Marker::Plain).next().map_or(Verdict::Unknown, |entry| Verdict::Changed(entry.place.clone()))
        }
    }

    /// A certificate that no recorded authority vouches for counts as its bare key.
    pub(super) fn judge_certificate(&self, certificate: &Certificate, principal: &str) -> Verdict {
        let bare = self.judge(&PublicKey::from(certificate.public_key().clone()));
        let signer = self.judge(&PublicKey::from(certificate.signature_key().clone()));
        let authorities: Vec<_> =
            self.marked(Marker::Authority).map(|entry| entry.key.fingerprint(HashAlg::Sha256)).collect();
        let vouched = certificate.cert_type().is_host()
            && certificate.critical_options().is_empty()
            && certificate.validate(&authorities).is_ok()
            && certificate.valid_principals().iter().any(|name| name == principal);
        match (bare, signer) {
            (revoked @ Verdict::Revoked(_), _) | (_, revoked @ Verdict::Revoked(_)) => revoked,
            _ if vouched => Verdict::Known,
            (bare, _) => bare,
        }
    }

    fn deciding(&self) -> Marker {
        self.marked(Marker::Plain).next().map_or(Marker::OtherPort, |_| Marker::Plain)
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.marker == marker)
    }
}

/// The first field of a new line for `host`, as `HashKnownHosts` writes it.
pub(super) fn hashed_name(host: &str, salt: &[u8]) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), host.as_bytes());
    format!("|1|{}|{}", STANDARD.encode(salt), STANDARD.encode(tag))
}

fn names_host(names: &str, host: &str) -> bool {
    let host = host.to_ascii_lowercase();
    if let Some((salt, _)) = names.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        return STANDARD.decode(salt).is_ok_and(|salt| hashed_name(&host, &salt) == names);
    }
    // Brackets hold a host with its port here, not a set of characters.
    let matches = |pattern: &str| hostwright_pyregex::fnmatch(&pattern.to_ascii_lowercase().replace('[', "[[]"), &host);
    let (excluded, included): (Vec<&str>, Vec<&str>) = names.split(',').partition(|pattern| pattern.starts_with('!'));
    included.into_iter().any(matches) && !excluded.into_iter().any(|pattern| matches(&pattern[1..]))
}

#[cfg(test)]
mod tests {
    use russh::keys::ssh_key::public::Ed25519PublicKey;

    use super::*;

    fn key(byte: u8) -> PublicKey {
        PublicKey::new(Ed25519PublicKey([byte; 32]).into(), "")
    }

    #[test]
    fn judges_a_key_as_openssh_does() {
        let (good, other) = (key(1).to_openssh().unwrap(), key(2).to_openssh().unwrap());
        let changed = || Verdict::Changed("f:1".into());
        for (text, host, expected) in [
            (format!("web,192.0.2.1 {good} note"), "192.0.2.1", Verdict::Known),
            (format!("\u{feff}WEB\t{good}\r\n"), "web", Verdict::Known),
            (format!("*.test,!db.test {good}"), "web.test", Verdict::Known),
            (format!("*.test,!db.test {good}"), "db.test", Verdict::Unknown),
            (format!("[web]:2200 {good}"), "[web]:2200", Verdict::Known),
            (format!("[web]:2200 {good}"), "w:2200", Verdict::Unknown),
            (format!("{} {good}", hashed_name("web", b"twenty bytes of salt")), "web", Verdict::Known),
            (format!("{} {good}", hashed_name("db", b"twenty bytes of salt")), "web", Verdict::Unknown),
            (format!("web {other}"), "web", changed()),
            (format!("web {other}\nweb {good}"), "web", Verdict::Known),
            (format!("web {good}\n@revoked * {good}"), "web", Verdict::Revoked("f:2".into())),
            (format!("# web {good}\nweb junk\n@cert-authority web {good}"), "web", Verdict::Unknown),
        ] {
            let mut known = KnownHosts::default();
            known.read("f", &text, host);
            assert_eq!(known.judge(&key(1)), expected, "{text}");
        }
    }
}
