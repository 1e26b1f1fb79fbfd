//! `known_hosts`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::node;
use hostwright_host::text::{self, append};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::Presence;
use ring::hmac;
use serde_json::json;

use crate::driver::healing::Healing;
use crate::driver::report::Report;
use crate::edits::{DiffShape, IfMissing, Target, TextEdit, Written};
use crate::value::to_map;

struct Entry<'a> {
    /// Such as `@revoked`, or empty.
    marker: &'a str,
    hosts: &'a str,
    kind: &'a str,
    blob: &'a str,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace().peekable();
        let marker = words.next_if(|word| word.starts_with('@')).unwrap_or_default();
        let hosts = words.next().filter(|hosts| !hosts.starts_with('#'))?;
        Some(Self { marker, hosts, kind: words.next()?, blob: words.next()? })
    }

    /// By its own name, not through a pattern that also stands for other hosts.
    fn names(&self, host: &str) -> bool {
        match self.hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            Some((salt, _)) => BASE64.decode(salt).is_ok_and(|salt| hashed(host, &salt) == self.hosts),
            None => self.hosts.split(',').any(|own| own.eq_ignore_ascii_case(host)),
        }
    }

    fn covers(&self, host: &str) -> bool {
        self.names(host)
            || self
                .hosts
                .split(',')
                .any(|pattern| pattern.contains(['*', '?']) && fnmatch(&pattern.replace('[', "[[]"), host))
    }
}

fn hashed(host: &str, salt: &[u8]) -> String {
    let hash = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), host.as_bytes());
    format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(hash))
}

impl TextEdit for proto::KnownHosts {
    type Returns = proto::KnownHostsResult;

    const DIFF: DiffShape = DiffShape::Content;

    fn target(&self) -> Target<'_> {
        let if_missing = IfMissing::CreateUnlessEmpty;
        Target { path: self.path(), attributes: None, if_missing, follow: true, backup: false, validate: None }
    }

    fn edit(&self, content: &[u8], _: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        Ok(text::encode(&text::as_unix(&text::decode(content), |old| edit(self, old))?))
    }

    fn removed_part(&self) -> Option<String> {
        (self.state() == Presence::Absent).then(|| TextEdit::key(self))
    }

    fn key(&self) -> String {
        let kinds = self.key.iter().flat_map(|key| key.lines()).filter_map(Entry::parse).map(|entry| entry.kind);
        [self.name()].into_iter().chain(kinds).collect::<Vec<_>>().join(" ").to_lowercase()
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        let Written::Finished(path) = written else { return };
        let arguments = [
            ("name", json!(self.name)),
            ("key", json!(self.key)),
            ("state", json!(if self.state() == Presence::Absent { "absent" } else { "present" })),
            ("path", json!(hostwright_ostext::from_os(path))),
            ("hash_host", json!(self.hash_host())),
        ];
        returns.arguments = Some(to_map(arguments.map(|(name, value)| (name.into(), value))));
        returns.info = node::info(path);
    }

    fn healing(&self) -> Healing {
        Healing::Guarded("an SSH key")
    }
}

fn edit(task: &proto::KnownHosts, old: &str) -> Result<String> {
    let host = task.name().to_lowercase();
    let lines = task.key.iter().flat_map(|key| key.lines()).map(str::trim);
    let mut given = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match Entry::parse(line).filter(|entry| entry.covers(&host)) {
            Some(entry) => given.push((line, entry)),
            None => refuse!("key must be a line of known_hosts for {host}: the name, the key's type, and the key"),
        }
    }
    let is_alike = |there: &Entry, own: &Entry| {
        (there.marker, there.kind) == (own.marker, own.kind) && (there.names(&host) || there.hosts == own.hosts)
    };
    let without = |goes: &dyn Fn(&Entry) -> bool| -> String {
        old.split_inclusive('\n').filter(|line| !Entry::parse(line).is_some_and(|there| goes(&there))).collect()
    };
    let is_given = |there: &Entry| given.iter().any(|(_, own)| is_alike(there, own) && there.blob == own.blob);
    match (task.state(), given.is_empty()) {
        (Presence::Absent, true) => return Ok(without(&|there| there.marker.is_empty() && there.names(&host))),
        (Presence::Absent, false) => return Ok(without(&is_given)),
        (_, true) => refuse!("state=present needs a key"),
        _ => {}
    }
    let is_same = |there: &Entry, own: &Entry| {
        is_alike(there, own)
            && there.blob == own.blob
            && (there.hosts == own.hosts || there.hosts.starts_with('|') || own.hosts.starts_with('|'))
    };
    let missing: Vec<_> = given
        .iter()
        .filter(|(_, own)| !old.lines().filter_map(Entry::parse).any(|there| is_same(&there, own)))
        .collect();
    // A host has one key of a type, but may have many authorities and revoked keys.
    let mut new = without(&|there| {
        there.marker.is_empty()
            && missing.iter().any(|(_, own)| is_alike(there, own))
            && !given.iter().any(|(_, own)| is_same(there, own))
    });
    for (line, own) in missing {
        let hosts = if task.hash_host() { hashed(&host, &hostwright_host::random::<20>()?) } else { own.hosts.into() };
        append(&mut new, &format!("{}\n", line.replacen(own.hosts, &hosts, 1)));
    }
    Ok(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spares_patterns_authorities_and_other_keys() {
        let others = "* ssh-rsa W\n@revoked a ssh-rsa R\nab ssh-rsa B\n";
        let old = format!("{others}a ssh-rsa A\n");
        for (state, key, new) in [
            (Presence::Absent, None, others.into()),
            (Presence::Absent, Some("a ssh-rsa C"), old.clone()),
            (
                Presence::Present,
                Some("# scan\na ssh-rsa C\na ssh-dss D\n"),
                format!("{others}a ssh-rsa C\na ssh-dss D\n"),
            ),
            (Presence::Present, Some("@revoked a ssh-rsa S"), format!("{old}@revoked a ssh-rsa S\n")),
        ] {
            let task = proto::KnownHosts {
                name: Some("A".into()),
                key: key.map(Into::into),
                state: Some(state.into()),
                ..Default::default()
            };
            assert_eq!(edit(&task, &old).unwrap(), new);
        }
    }
}
