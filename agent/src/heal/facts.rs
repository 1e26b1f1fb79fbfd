//! Whether the host's facts are still those that a task was rendered from.

use std::cell::OnceCell;
use std::collections::HashMap;

use hostwright_proto::{Entry, Fact};
use prost::Message;
use ring::digest::{SHA256, digest};

/// Gathers them once, and only if a task asks.
#[derive(Default)]
pub(super) struct Facts(OnceCell<HashMap<String, Vec<u8>>>);

impl Facts {
    /// The first fact that the entry or one of its handlers has read, and that now has another value.
    pub(super) fn changed<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        let differs = |fact: &&Fact| {
            self.0.get_or_init(gather).get(&fact.name).map_or(&[][..], Vec::as_slice) != fact.sha256.as_slice()
        };
        let mut read = super::store::with_handlers(std::slice::from_ref(entry)).flat_map(|entry| &entry.facts);
        read.find(differs).map(|fact| fact.name.as_str())
    }
}

fn gather() -> HashMap<String, Vec<u8>> {
    let hashed = |fact: hostwright_proto::ValueEntry| {
        (fact.key, digest(&SHA256, &fact.value.unwrap_or_default().encode_to_vec()).as_ref().to_vec())
    };
    hostwright_modules::facts_now().entries.into_iter().map(hashed).collect()
}
