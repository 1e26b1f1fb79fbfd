//! `group_vars` and `host_vars`, and the order in which a host's inventory variables apply.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_lang::{Error, Map, Result, Templar, Value, vault, yaml};
use hostwright_secrets::sops;

use crate::folders::find_vars_files;
use crate::model::{ALL, Inventory, Name};
use crate::sops_files::{self, SopsFiles};

/// One set of variables, and whose they are.
#[derive(Clone)]
pub struct Layer {
    /// None for the host's own.
    pub group: Option<Name>,
    pub vars: Arc<Map>,
}

/// Ansible's two plugins for these folders. Each reads all the groups of a tier before the next one starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Plugin {
    Plain,
    Sops,
}

/// In the order of `vars_plugins_enabled`. SOPS files are read even if that does not name them.
fn plugins(templar: &Templar) -> Vec<Plugin> {
    let named = templar.options().config.get("VARS_PLUGINS_ENABLED").and_then(Value::as_str).unwrap_or_default();
    match (named.find("host_group_vars"), named.find("community.sops.sops")) {
        (None, Some(_)) => vec![Plugin::Sops],
        (Some(plain), Some(sops)) if sops < plain => vec![Plugin::Sops, Plugin::Plain],
        _ => vec![Plugin::Plain, Plugin::Sops],
    }
}

type Read = HashMap<(Plugin, PathBuf), Vec<Arc<Map>>>;

/// Reads each file once, and only when a host needs it: an unrelated group's vault file needs no password.
pub struct VarFiles {
    inventory_folders: Vec<PathBuf>,
    playbook_folder: Option<PathBuf>,
    templar: Templar,
    plugins: Vec<Plugin>,
    sops: SopsFiles,
    read: Mutex<Read>,
}

impl VarFiles {
    pub fn new(inventory_folders: &[PathBuf], playbook_folder: Option<&Path>, templar: Templar) -> Self {
        let has_files = |folder: &Path| folder.join("group_vars").is_dir() || folder.join("host_vars").is_dir();
        Self {
            inventory_folders: inventory_folders
                .iter()
                .filter(|folder| has_files(folder) && Some(folder.as_path()) != playbook_folder)
                .cloned()
                .collect(),
            playbook_folder: playbook_folder.filter(|folder| has_files(folder)).map(Path::to_owned),
            plugins: plugins(&templar),
            sops: SopsFiles::new(templar.options()),
            templar,
            read: Mutex::default(),
        }
    }

    /// Everything that the inventory says about a host, weakest first.
    pub fn host_layers(&self, inventory: &Inventory, host: &str) -> Result<Vec<Layer>> {
        let mut layers = self.ranked(inventory, &[&[ALL.into()], &inventory.groups_of(host)])?;
        let own = |vars| Layer { group: None, vars };
        match inventory.hosts.get(host) {
            Some(listed) => layers.extend(listed.vars.iter().cloned().map(own)),
            None if inventory.find_host(host).is_some() => {
                layers.push(own(Arc::new([("ansible_connection", "local")].into_iter().collect())));
            }
            None => {}
        }
        for (folder, plugin) in self.passes() {
            layers.extend(self.files(folder, plugin, "host_vars", host)?.into_iter().map(own));
        }
        Ok(layers)
    }

    /// Whether a run would read this file of `group_vars` or `host_vars`, for a host that it applies to.
    pub fn would_read(&self, file: &Path) -> Result<bool> {
        Ok(!self.sops.claims(file) || sops_files::is_usable(file, self.templar.options())?)
    }

    /// One group's own variables, weakest first.
    pub fn group_layers(&self, inventory: &Inventory, group: &Name) -> Result<Vec<Layer>> {
        self.ranked(inventory, &[std::slice::from_ref(group)])
    }

    /// Every file outranks every source's own variables; after that the tier decides, then the folder, then the group.
    fn ranked(&self, inventory: &Inventory, tiers: &[&[Name]]) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        let of = |group: &Name, vars| Layer { group: Some(group.clone()), vars };
        for group in tiers.iter().copied().flatten() {
            layers.extend(inventory.group(group).into_iter().flat_map(|g| &g.vars).map(|vars| of(group, vars.clone())));
        }
        for tier in tiers {
            for (folder, plugin) in self.passes() {
                for group in *tier {
                    layers.extend(
                        self.files(folder, plugin, "group_vars", group)?.into_iter().map(|vars| of(group, vars)),
                    );
                }
            }
        }
        Ok(layers)
    }

    fn passes(&self) -> impl Iterator<Item = (&PathBuf, Plugin)> {
        let folders = self.inventory_folders.iter().chain(&self.playbook_folder);
        folders.flat_map(|folder| self.plugins.iter().map(move |plugin| (folder, *plugin)))
    }

    fn files(&self, folder: &Path, plugin: Plugin, kind: &str, name: &str) -> Result<Vec<Arc<Map>>> {
        // `add_host` and `group_by` can take a name from a host's facts.
        if name.contains('/') || name.chars().all(|character| character == '.') {
            return Ok(Vec::new());
        }
        let stem = folder.join(kind).join(name);
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (plugin, stem);
        if let Some(known) = read.get(&key) {
            return Ok(known.clone());
        }
        let files = match plugin {
            Plugin::Plain => {
                find_vars_files(&key.1, true)?.into_iter().filter(|file| !self.sops.claims(file)).collect()
            }
            Plugin::Sops => self.sops.find(&key.1, self.templar.options())?,
        };
        let maps = files.iter().map(|file| read_vars(file, &self.templar)).collect::<Result<Vec<_>>>()?;
        read.insert(key, maps.clone());
        Ok(maps)
    }
}

fn read_vars(path: &Path, templar: &Templar) -> Result<Arc<Map>> {
    let document = yaml::parse(&sops::read_source(path, templar.options())?)?;
    document.warnings.into_iter().for_each(|warning| (templar.options().warn)(warning));
    vars_of(&document.root)
}

/// The variables in a parsed file, which may be empty.
pub fn vars_of(root: &yaml::Node) -> Result<Arc<Map>> {
    match root.to_value() {
        Value::Map(vars) => Ok(vars),
        Value::Null => Ok(Arc::default()),
        Value::List(items) if items.is_empty() => Ok(Arc::default()),
        other if other.as_str().is_some_and(|text| vault::is_encrypted(text.as_bytes())) => {
            let error = Error::new("a vault's header must be the first line of its file");
            Err(error.at(&root.pos).hint("remove what stands above it"))
        }
        other => Err(Error::new(format!("a file of variables must hold a mapping, not a {}", other.type_name()))
            .at(&root.pos)
            .hint("write one `name: value` a line")),
    }
}
