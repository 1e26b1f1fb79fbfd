//! Turns YAML into the shared, immutable tree of plays, blocks and tasks. Only this text can become a template.

mod context;
mod files;
mod free_form;
mod keywords;
mod loader;
mod locate;
mod model;
mod pairs;
mod play;
mod role;
mod tags;
mod task;

use std::sync::{Arc, Mutex};

pub(crate) use context::Context;
pub(crate) use files::Files;
pub(crate) use free_form::parse_arguments;
use hostwright_inventory::Inventory;
use hostwright_lang::{Map, Templar};
pub(crate) use keywords::{Keyword, all_keywords, is_task_keyword};
pub(crate) use loader::{Inclusion, Loader, node};
pub(crate) use locate::{custom_plugin, role_folders, task_folders};
pub(crate) use model::{Action, Arguments, Block, Item, Items, Loop, Origin, Play, Role, Task, walk};
pub(crate) use pairs::parse_pairs;
pub(crate) use play::{Playbook, load_playbook, load_plays};
pub(crate) use tags::TagFilter;

use crate::config::Config;

/// What loading and running both need, for the whole command.
pub(crate) struct Project {
    pub(crate) config: Config,
    pub(crate) templar: Templar,
    pub(crate) files: Files,
    pub(crate) tags: TagFilter,
    pub(crate) extra_vars: Arc<Map>,
    /// The magic variables that never change, such as `ansible_version`.
    pub(crate) magic: Arc<Map>,
    /// The current inventory, for the `inventory_hostnames` lookup.
    pub(crate) inventory: Arc<Mutex<Arc<Inventory>>>,
}
