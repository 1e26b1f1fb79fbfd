//! Which uses of a role count as the same.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use hostwright_lang::{List, Value};

/// A longer list or dictionary is hashed by its length alone. Each item of a loop may hold the same large one.
const MOST_HASHED: usize = 64;

/// The role and all that it is given.
#[derive(Clone, PartialEq, Eq)]
pub struct RoleIdentity {
    digest: u64,
    parts: List,
}

impl RoleIdentity {
    pub(crate) fn of(parts: List) -> Self {
        Self { digest: digest(&parts.clone().into()), parts }
    }

    /// The value of `role_uuid`.
    pub(crate) fn uuid(&self) -> String {
        format!("{:016x}", self.digest)
    }
}

impl Hash for RoleIdentity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

fn digest(value: &Value) -> u64 {
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    match value {
        Value::List(items) | Value::Tuple(items) if items.len() > MOST_HASHED => items.len() as u64,
        Value::List(items) | Value::Tuple(items) => hasher.hash_one(Vec::from_iter(items.iter().map(digest))),
        Value::Map(map) if map.len() > MOST_HASHED => map.len() as u64,
        // Equal dictionaries may differ in order.
        Value::Map(map) => map.iter().fold(0, |sum, (key, value)| sum ^ hasher.hash_one((key, digest(value)))),
        Value::Vault(vault) => hasher.hash_one(vault.ciphertext()),
        scalar => hasher.hash_one(scalar),
    }
}
