//! Whether the host's facts are still those that a task was rendered from.

use std::cell::OnceCell;
use std::collections::HashMap;

use hostwright_proto::{Entry, Fact, Value, value};
use prost::Message;
use ring::digest::{SHA256, digest};

/// Gathers them once, and only if a task asks.
#[derive(Default)]
pub(super) struct Facts(OnceCell<HashMap<String, Vec<u8>>>);

impl Facts {
    /// In words, the first fact that the entry or one of its handlers has read, and that now has another value.
    pub(super) fn changed(&self, entry: &Entry) -> Option<String> {
        let mut read = super::store::with_handlers(std::slice::from_ref(entry)).flat_map(|entry| &entry.facts);
        read.find_map(|Fact { name, sha256 }| {
            if name.starts_with('/') {
                let exists = hostwright_ostext::to_path(name).symlink_metadata().is_ok();
                let now = hash(&Value { kind: Some(value::Kind::Boolean(exists)) });
                return (now != *sha256).then(|| format!("the existence of {name}"));
            }
            let now = self.0.get_or_init(gather).get(name).map_or(&[][..], Vec::as_slice);
            (now != sha256).then(|| format!("the fact {name}"))
        })
    }
}

fn hash(value: &Value) -> Vec<u8> {
    digest(&SHA256, &value.encode_to_vec()).as_ref().to_vec()
}

fn gather() -> HashMap<String, Vec<u8>> {
    let hashed = |fact: hostwright_proto::ValueEntry| (fact.key, hash(&fact.value.unwrap_or_default()));
    hostwright_modules::facts_now().entries.into_iter().map(hashed).collect()
}
