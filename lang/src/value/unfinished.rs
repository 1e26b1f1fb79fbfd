//! A long list or map remembers the few members that were added since it held nothing that rendering must finish.
//!
//! So `a + [(x, 1)]` and `a | combine({x: omit})` are finished without going through `a`.

use std::sync::Arc;

use super::{List, Map, Value};

/// Past this many, going through the whole costs little more.
const MOST_KEYS: usize = 32;

/// The list is `before`, `finished` and `after`.
pub(crate) struct UnfinishedEnds {
    pub before: List,
    pub finished: List,
    pub after: List,
}

/// The map is `finished`, with these keys set.
#[derive(Clone)]
pub(crate) struct UnfinishedKeys {
    pub finished: Map,
    pub keys: Vec<Value>,
}

impl UnfinishedKeys {
    pub(super) fn with(mut self: Arc<Self>, key: &Value) -> Option<Arc<Self>> {
        if !self.keys.contains(key) {
            Arc::make_mut(&mut self).keys.push(key.clone());
        }
        (self.keys.len() <= MOST_KEYS).then_some(self)
    }
}
