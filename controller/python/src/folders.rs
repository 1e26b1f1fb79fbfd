//! Where the project keeps plugins outside collections. As in Ansible, a role's count for the whole run once it is loaded.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use hostwright_common::config::{Config, Setting};
use hostwright_common::paths;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Module,
    Action,
    Filter,
    Test,
    Lookup,
    Vars,
    Inventory,
}

/// Each kind's folder in a role or beside a playbook, its setting, and its folder under `~/.ansible`.
const PLACES: [(Kind, &str, Setting, &str); 7] = [
    (Kind::Module, "library", Setting::Library, "plugins/modules"),
    (Kind::Action, "action_plugins", Setting::ActionPlugins, "plugins/action"),
    (Kind::Filter, "filter_plugins", Setting::FilterPlugins, "plugins/filter"),
    (Kind::Test, "test_plugins", Setting::TestPlugins, "plugins/test"),
    (Kind::Lookup, "lookup_plugins", Setting::LookupPlugins, "plugins/lookup"),
    (Kind::Vars, "vars_plugins", Setting::VarsPlugins, "plugins/vars"),
    (Kind::Inventory, "inventory_plugins", Setting::InventoryPlugins, "plugins/inventory"),
];
/// A module may have any other ending.
const NOT_MODULES: [&str; 12] =
    [".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".yaml", ".yml", ".ini"];
/// How far below a configured folder Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

#[derive(Default)]
pub struct Folders {
    known: RwLock<Known>,
    /// The files under the settings' folders, by kind. They come after the project's.
    configured: [Vec<PathBuf>; 7],
}

#[derive(Default)]
struct Known {
    seen: HashSet<PathBuf>,
    with_plugins: Vec<PathBuf>,
    of_playbooks: Vec<PathBuf>,
    files: [Vec<PathBuf>; 7],
}

impl Folders {
    pub fn new(config: &Config) -> Self {
        let configured = PLACES.map(|(kind, _, setting, usual)| {
            let folders = config.search_path(setting, usual);
            folders.iter().flat_map(|folder| files_in(folder, kind, CONFIGURED_DEPTH)).collect()
        });
        Self { known: RwLock::default(), configured }
    }

    fn known(&self) -> RwLockReadGuard<'_, Known> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add_playbook(&self, folder: &Path) {
        self.add_role(folder);
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if !known.of_playbooks.iter().any(|other| other == folder) {
            known.of_playbooks.push(folder.to_owned());
        }
    }

    pub fn add_role(&self, folder: &Path) {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        if !known.seen.insert(folder.to_owned()) {
            return;
        }
        let names = paths::names_in(folder);
        let has = |name: &str| names.iter().any(|other| other == name);
        for (kind, name, ..) in PLACES.into_iter().filter(|(_, name, ..)| has(name)) {
            known.files[kind as usize].extend(files_in(&folder.join(name), kind, 0));
        }
        if holds_plugins(&names) {
            known.with_plugins.push(folder.to_owned());
        }
    }

    /// Whether adding a role could change what a name means.
    pub fn has_new_plugins(&self, folder: &Path) -> bool {
        !self.known().seen.contains(folder) && holds_plugins(&paths::names_in(folder))
    }

    /// Grows whenever a folder is added that could change what a name means.
    pub(crate) fn generation(&self) -> usize {
        let known = self.known();
        known.with_plugins.len() + known.of_playbooks.len()
    }

    /// Those with plugins, and those of playbooks.
    pub(crate) fn lists(&self) -> [Vec<PathBuf>; 2] {
        let known = self.known();
        [known.with_plugins.clone(), known.of_playbooks.clone()]
    }

    pub fn has_any(&self, kind: Kind) -> bool {
        !self.configured[kind as usize].is_empty() || !self.known().files[kind as usize].is_empty()
    }

    /// In Ansible's order.
    pub(crate) fn files(&self, kind: Kind) -> Vec<PathBuf> {
        [&self.known().files[kind as usize][..], &self.configured[kind as usize]].concat()
    }

    /// The first file with this name before its ending.
    pub fn named(&self, kind: Kind, name: &str) -> Option<PathBuf> {
        let known = self.known();
        let mut files = known.files[kind as usize].iter().chain(&self.configured[kind as usize]);
        files.find(|file| file.file_stem().is_some_and(|stem| stem == name)).cloned()
    }
}

fn holds_plugins(names: &[String]) -> bool {
    names.iter().any(|name| name == "library" || name == "module_utils" || name.ends_with("_plugins"))
}

fn files_in(folder: &Path, kind: Kind, depth: usize) -> Vec<PathBuf> {
    let is_plugin = |name: &str| match kind {
        Kind::Module => !NOT_MODULES.iter().any(|ending| name.ends_with(ending)),
        _ => name.ends_with(".py"),
    };
    let (mut files, mut below) = (Vec::new(), Vec::new());
    for name in paths::names_in(folder).iter().filter(|name| !name.starts_with('.') && !name.starts_with("__")) {
        let path = folder.join(name);
        if path.is_file() && is_plugin(name) {
            files.push(path);
        } else if depth > 0 && path.is_dir() {
            below.extend(files_in(&path, kind, depth - 1));
        }
    }
    [files, below].concat()
}
