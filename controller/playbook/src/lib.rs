//! Turns YAML into the shared, immutable tree of plays, blocks and tasks. Only this text can become a template.
//!
//! `play`, `role` and `task` each load their part through the `loader`, into the `model`. A task's `context` is what it
//! inherits, and its `callee` whose module it runs. `vars` stacks the variables that a task sees, `shard` divides a fleet between runs, and `check` finds
//! mistakes. `readable` tells which values no template can read. Nothing here connects to a host.

pub mod callee;
pub mod check;
mod choices;
mod context;
mod files;
mod free_form;
mod handlers;
mod loader;
mod locate;
mod model;
mod pairs;
mod play;
pub mod readable;
mod role;
mod role_identity;
pub mod shard;
mod tags;
mod task;
pub mod vars;

use std::sync::{Arc, Mutex};

pub use choices::{Strategy, Transport, become_method, transport};
pub use context::Context;
pub use files::Files;
pub use free_form::{RAW_PARAMETERS, TextForm, parse_arguments};
pub use handlers::Handlers;
pub use hostwright_catalog::keywords::Keyword;
use hostwright_common::config::Config;
use hostwright_inventory::Inventory;
use hostwright_lang::{Map, Templar};
use hostwright_python::Bridge;
pub use loader::{Inclusion, Loaded, Loader, node};
pub(crate) use locate::{role_folders, task_folders};
pub use model::{Action, Arguments, Block, Item, Items, Loop, Origin, Play, Register, Role, Task, walk};
pub use pairs::parse_pairs;
pub use play::{Playbook, load_playbook, load_plays};
pub use role_identity::RoleIdentity;
pub use tags::TagFilter;

/// What loading and running both need, for the whole command.
pub struct Project {
    pub config: Config,
    pub templar: Templar,
    pub files: Files,
    pub python: Arc<Bridge>,
    pub tags: TagFilter,
    pub extra_vars: Arc<Map>,
    /// The magic variables that never change, such as `ansible_version`.
    pub magic: Arc<Map>,
    /// The current inventory, for the `inventory_hostnames` lookup.
    pub inventory: Arc<Mutex<Arc<Inventory>>>,
}
