//! Which variables a task sees. A scope is a list of shared layers; nothing is merged or copied.

mod dependence;
mod fact_cache;
mod facts;
mod scope;
mod world;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use dependence::{Dependence, Reads, UNDEFINED, Unforeseen, group_key};
pub use fact_cache::{FactCache, untagged};
pub use facts::GATHERED;
pub(crate) use facts::may_be_variable;
use hostwright_common::paths;
use hostwright_lang::{Error, List, Map, Result, Value};
pub(crate) use scope::INVENTORY_MAGIC;
pub use scope::Variables;
pub use world::{HostVars, Update, World};

use crate::Context;

/// What a play contributes to each of its tasks.
#[derive(Clone, Default)]
pub struct PlayVars {
    /// `playbook_dir`.
    pub folder: PathBuf,
    /// From the roles that are public.
    pub role_defaults: Vec<Arc<Map>>,
    pub role_vars: Vec<Arc<Map>>,
    /// `vars` and the answers to `vars_prompt`.
    pub own: Vec<Arc<Map>>,
    /// `vars_files`. Each is a name or a list of alternatives, and may depend on the host.
    pub files: Vec<Value>,
    pub listed_roles: List,
    pub dependent_roles: List,
    /// The terms of `hosts`.
    pub pattern: Arc<[String]>,
    /// `ansible_play_hosts` and its kin. Each of [`DEFERRED`] is a scope here, which gives its value.
    pub magic: Arc<Map>,
}

impl PlayVars {
    pub fn new(folder: &Path, own: Vec<Arc<Map>>) -> Self {
        let magic = Arc::new([("playbook_dir", paths::to_value(folder))].into_iter().collect());
        Self { folder: folder.to_owned(), own, magic, ..Self::default() }
    }

    pub fn magic_variable(&self, name: &str) -> Option<Value> {
        value_of(name, self.magic.get(name)?)
    }
}

/// They list every host of a play or a batch, and few plays read them.
pub const DEFERRED: [&str; 4] = ["ansible_play_hosts", "ansible_play_hosts_all", "ansible_play_batch", "play_hosts"];

fn value_of(name: &str, definition: &Value) -> Option<Value> {
    match definition {
        Value::Scope(deferred) if DEFERRED.contains(&name) => deferred.get(name),
        value => Some(value.clone()),
    }
}

/// The variables that describe the role that a task is in.
pub(crate) fn role_magic(context: &Context) -> Map {
    let Some(role) = &context.role else { return Map::new() };
    let mut magic = Map::new();
    magic
        .insert("role_name", role.name.rsplit('/').next().filter(|_| role.name.starts_with('/')).unwrap_or(&role.name));
    magic.insert("role_path", paths::to_value(&role.folder));
    magic.insert("ansible_role_name", role.full_name());
    magic.insert("ansible_collection_name", role.collection.clone());
    magic.insert("role_uuid", role.identity.uuid());
    let parents = || role.chain().filter(|role| role.by_task).filter_map(|role| role.parent.as_deref());
    if parents().next().is_some() {
        magic.insert("ansible_parent_role_names", Value::list(parents().map(|parent| parent.full_name())));
        magic.insert("ansible_parent_role_paths", Value::list(parents().map(|parent| paths::to_value(&parent.folder))));
    }
    magic
}

pub fn check_name(name: &Value) -> Result<()> {
    const RESERVED: [&str; 7] = ["true", "false", "none", "True", "False", "None", "not"];
    let is_valid = name.as_str().is_some_and(|name| {
        name.starts_with(|first: char| !first.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && !RESERVED.contains(&name)
    });
    if is_valid {
        return Ok(());
    }
    let error = Error::new(format!("{} cannot be the name of a variable", name.repr()));
    Err(error.hint("use letters, digits and underscores, and start with no digit"))
}
