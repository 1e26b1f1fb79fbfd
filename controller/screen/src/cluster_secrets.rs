//! The values of a Kubernetes Secret are secret, wherever it was written.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostwright_lang::mask::{Mask, Secrecy};
use hostwright_lang::{Map, Value, yaml};

/// Adds the values of every Secret in `value`, as the cluster spells them. What a playbook itself writes is added in
/// the clear too. Of what it reads that would be too much: a cluster's Secrets hold many everyday words.
pub(super) fn add(value: &Value, is_written: bool, mask: &Mask) {
    let kind = value.get("kind").and_then(Value::as_str).map(str::to_lowercase);
    if !matches!(kind.as_deref(), Some("secret" | "secrets")) {
        return members(value).for_each(|inner| add(inner, is_written, mask));
    }
    // The diff of an object comes with its values masked already.
    let hide = |text: &str| {
        if !text.starts_with(hostwright_host::mask::MASK) {
            mask.add(text, Secrecy::Decrypted);
        }
    };
    let values = |part: &str| {
        Vec::from_iter(value.get(part).and_then(Value::as_map).into_iter().flat_map(Map::values).map(Value::to_string))
    };
    let recorded = value
        .get("metadata")
        .and_then(|all| all.get("annotations")?.get("kubectl.kubernetes.io/last-applied-configuration"));
    recorded.and_then(Value::as_str).into_iter().for_each(hide);
    for plain in values("stringData") {
        hide(&BASE64_STANDARD.encode(hostwright_ostext::to_bytes(&plain)));
        hide(&plain);
    }
    for encoded in values("data") {
        if let Some(plain) = BASE64_STANDARD.decode(&encoded).ok().filter(|_| is_written) {
            hide(&hostwright_ostext::from_bytes(&plain));
        }
        hide(&encoded);
    }
}

/// For data that is about to be shown, which no task may have handled yet. Its text may be a manifest.
pub(super) fn add_shown(value: &Value, mask: &Mask) {
    add(value, false, mask);
    add_manifests(value, mask);
}

fn add_manifests(value: &Value, mask: &Mask) {
    match value.as_str() {
        Some(text) => add_manifest(text, mask),
        None => members(value).for_each(|inner| add_manifests(inner, mask)),
    }
}

pub(super) fn add_manifest(text: &str, mask: &Mask) {
    if text.contains("Secret") && text.contains("kind") {
        yaml::load_all(text).iter().flatten().for_each(|document| add(document, false, mask));
    }
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_list().unwrap_or_default().iter().chain(value.as_map().into_iter().flat_map(Map::values))
}
