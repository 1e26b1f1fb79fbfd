//! What each fuzz target does with its bytes. None may panic, hang or run out of memory.
//!
//! The private parsers are compiled in by their paths, under the names by which they find each other.

#![allow(dead_code, unused_macros, unused_imports, reason = "only the parsers of those files are called")]

extern crate self as hostwright_common;

#[path = "../../../modules/core/src/storage/fstab.rs"]
mod fstab;
#[path = "../../../controller/transport/src/ssh/known_hosts.rs"]
mod known_hosts;
#[path = "../../../controller/playbook/src/pairs.rs"]
mod pairs;

#[path = "../../../controller/common/src/config/quotes.rs"]
mod config;
#[path = "../../../agent/src/heal/store"]
mod heal {
    mod envelope;

    /// The checksum would keep a fuzzer from the message, so that is also read alone.
    pub fn baseline(data: &[u8]) {
        use hostwright_proto::{Baseline, Ledger};
        let _ = (envelope::open::<Baseline>(data), envelope::open::<Ledger>(data));
        let body = data.splitn(2, |byte| *byte == b'\n').last().unwrap_or_default();
        if let Ok(baseline) = envelope::decode_whole::<Baseline>(body) {
            let sealed = envelope::seal(&baseline);
            envelope::open::<Baseline>(&sealed).expect("what was stored opens");
        }
    }
}

use std::sync::LazyLock;

pub use heal::baseline;
use hostwright_inventory::{Inventory, LoadOptions};
use hostwright_lang::{builtin_plugins, AnsibleVersion, Map, Options, Pos, Source, Templar, Text};
use russh::keys::ssh_key::public::Ed25519PublicKey;
use tempfile::NamedTempFile;

fn text(data: &[u8]) -> String {
    String::from_utf8_lossy(data).into_owned()
}

fn authored(data: &[u8]) -> Text {
    Text::authored(text(data), Pos::new(Source::new("fuzz", text(data)), 1, 1))
}

fn file(data: &[u8], ending: &str) -> NamedTempFile {
    let file = tempfile::Builder::new().suffix(ending).tempfile().unwrap();
    std::fs::write(&file, data).unwrap();
    file
}

fn inventory(data: &[u8]) -> Option<Inventory> {
    static TEMPLAR: LazyLock<Templar> = LazyLock::new(|| Templar::new(Options::default(), builtin_plugins()));
    let options = LoadOptions {
        templar: TEMPLAR.clone(),
        extra_vars: Default::default(),
        ignore_extensions: Vec::new(),
        ignore_patterns: Vec::new(),
        every_source_must_load: true,
        clean_group_names: false,
        skip_scripts: true,
        trusts_caches: true,
        foreign: None,
    };
    let file = file(data, ".ini");
    let loaded = hostwright_inventory::load(&[file.path().display().to_string()], &options);
    loaded.inspect_err(|error| drop(error.report())).ok().map(|loaded| loaded.inventory)
}

pub fn ini_inventory(data: &[u8]) {
    inventory(data);
}

pub fn host_pattern(data: &[u8]) {
    static HOSTS: LazyLock<Inventory> =
        LazyLock::new(|| inventory(b"[web]\nw[1:9]\n[db]\nd[a:c].example\n::1\n[site:children]\nweb\ndb").unwrap());
    let _ = HOSTS.select(&hostwright_inventory::split_pattern(&text(data)));
}

pub fn pairs(data: &[u8]) {
    let text = authored(data);
    let _ = (pairs::parse_pairs(&text), pairs::first_word(&text), pairs::split(&text, true));
}

/// It rewrites and compiles, and evaluates nothing: a lookup would run what the fuzzer wrote.
pub fn template(data: &[u8]) {
    static TEMPLARS: LazyLock<[Templar; 2]> = LazyLock::new(|| {
        [AnsibleVersion::V2_17, AnsibleVersion::V2_19].map(|version| Templar::new(Options { version, ..Options::default() }, builtin_plugins()))
    });
    TEMPLARS[data.len() % 2].inspect(&authored(data), data.len() % 3 == 0);
}

pub fn yaml(data: &[u8]) {
    let read = hostwright_lang::yaml::parse(&Source::new("fuzz", text(data)));
    let _ = read.map(|document| document.root.to_value()).map_err(|error| error.report());
}

pub fn vault(data: &[u8]) {
    use hostwright_secrets::vault::{Passwords, label};
    let secrets = hostwright_lang::vault::Secrets::new(Passwords::one("default", b"word".into()));
    let _ = (label(data), secrets.decrypt(data));
}

pub fn sops(data: &[u8]) {
    let ending = [".yml", ".json", ".env", ".ini", ".txt"][data.len() % 5];
    let keys = Map::from_iter([("age_key", include_str!("../../sources/sops/keys/first.txt"))]);
    let _ = hostwright_secrets::sops::read_encrypted(file(data, ending).path(), &keys, &Options::default());
}

/// The first line gives the entry that is then set, and must be read back.
pub fn fstab(data: &[u8]) {
    let text = text(data);
    let Some((entry, _)) = text.lines().next().and_then(fstab::parse) else { return };
    let (key, rest) = (fstab::Key { point: &entry[1], source: None }, text.split_once('\n').map_or("", |(_, rest)| rest));
    let set = key.set(rest, Some(&entry));
    let found = key.entries(&set);
    assert!(!found.is_empty() && found.iter().all(|own| own[0] == entry[0] && own[2..] == entry[2..]), "{set:?}");
    assert_eq!(key.set(&set, Some(&entry)), set);
    assert!(key.entries(&key.set(&set, None)).is_empty());
}

pub fn known_hosts(data: &[u8]) {
    let (mut known, text) = (known_hosts::KnownHosts::default(), text(data));
    known.read("file", &text, "[web.example]:2200");
    known.read_without_port("file", &text, "web.example");
    known.read_revoked("file", &text);
    known.judge(&russh::keys::PublicKey::new(Ed25519PublicKey([1; 32]).into(), ""));
}
