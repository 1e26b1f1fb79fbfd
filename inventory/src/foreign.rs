//! The plugins that this crate does not have. Whoever loads the inventory brings the means to run them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_lang::{Map, Result, Value};

use crate::Name;

pub struct VarsPlugin {
    pub name: String,
    /// Whether `group_vars` and `host_vars` override what it gives, and not the reverse.
    pub comes_first: bool,
}

/// A host or a group, with what the inventory's sources say of it.
pub struct Entity<'a> {
    pub name: &'a str,
    pub is_host: bool,
    pub vars: Map,
    /// A host's groups, or a group's hosts.
    pub relatives: Vec<Name>,
}

pub trait ForeignPlugins: Send + Sync {
    /// The one that has Ansible. It is also the implicit localhost's.
    fn python(&self) -> Option<PathBuf>;

    /// The setting `enable_plugins`.
    fn enabled_inventory_plugins(&self) -> &[String];

    fn is_projects_own(&self, inventory_plugin: &str) -> bool;

    /// Its file.
    fn load_inventory_plugin(&self, name: &str) -> Result<PathBuf>;

    /// The inventory after a source, with only the variables that it set; `None` if the plugin does not take it.
    /// Both listings have `hosts`, each with its variables, and `groups`, each with its `hosts`, `children` and `vars`.
    fn parse(&self, plugin: &str, source: &Path, so_far: Value, trusts_cache: bool) -> Result<Option<Value>>;

    fn vars_plugins(&self) -> Vec<VarsPlugin>;

    /// Its file.
    fn load_vars_plugin(&self, name: &str) -> Result<PathBuf>;

    fn vars(&self, plugin: &str, folder: &Path, entity: Entity) -> Result<Arc<Map>>;
}
