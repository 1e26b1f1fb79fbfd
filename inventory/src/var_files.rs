//! `group_vars` and `host_vars`, and the order in which a host's inventory variables apply.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_lang::{Error, Map, Result, Templar, Value, vault, yaml};
use hostwright_secrets::sops;

use crate::folders::find_vars_files;
use crate::foreign::{Entity, ForeignPlugins};
use crate::model::{ALL, Inventory, Name, flattened};
use crate::sops_files::{self, SopsFiles};

/// One set of variables, and whose they are.
#[derive(Clone)]
pub struct Layer {
    /// None for the host's own.
    pub group: Option<Name>,
    pub vars: Arc<Map>,
}

/// A vars plugin. Each reads all the groups of a tier before the next one starts.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Plugin {
    Plain,
    Sops,
    Foreign(String),
}

/// In the order of `vars_plugins_enabled`. SOPS files are read even if that does not name them.
fn plugins(templar: &Templar) -> Vec<Plugin> {
    let named = templar.options().config.get("VARS_PLUGINS_ENABLED").map(Value::to_string).unwrap_or_default();
    match (named.find("host_group_vars"), named.find("community.sops.sops")) {
        (None, _) if named.contains(char::is_alphabetic) => vec![Plugin::Sops],
        (Some(plain), Some(sops)) if sops < plain => vec![Plugin::Sops, Plugin::Plain],
        _ => vec![Plugin::Plain, Plugin::Sops],
    }
}

type Read = HashMap<(Plugin, PathBuf), Vec<Arc<Map>>>;

/// Reads each file once, and only when a host needs it: an unrelated group's vault file needs no password.
pub struct VarFiles {
    /// The inventory's and then the playbook's, each with whether it has `group_vars` or `host_vars`.
    folders: Vec<(PathBuf, bool)>,
    foreign: Option<Arc<dyn ForeignPlugins>>,
    templar: Templar,
    plugins: Vec<Plugin>,
    sops: SopsFiles,
    read: Mutex<Read>,
}

impl VarFiles {
    pub fn new(inventory_folders: &[PathBuf], playbook_folder: Option<&Path>, templar: Templar) -> Self {
        let has_files = |folder: &Path| folder.join("group_vars").is_dir() || folder.join("host_vars").is_dir();
        let of_inventory =
            inventory_folders.iter().map(PathBuf::as_path).filter(|folder| Some(*folder) != playbook_folder);
        Self {
            folders: of_inventory.chain(playbook_folder).map(|folder| (folder.to_owned(), has_files(folder))).collect(),
            foreign: None,
            plugins: plugins(&templar),
            sops: SopsFiles::new(templar.options()),
            templar,
            read: Mutex::default(),
        }
    }

    /// Has other vars plugins run too.
    pub fn with_foreign(mut self, foreign: Option<Arc<dyn ForeignPlugins>>) -> Self {
        let all = foreign.iter().flat_map(|foreign| foreign.vars_plugins());
        let (first, last): (Vec<_>, Vec<_>) = all.partition(|plugin| plugin.comes_first);
        self.plugins.splice(0..0, first.into_iter().map(|plugin| Plugin::Foreign(plugin.name)));
        self.plugins.extend(last.into_iter().map(|plugin| Plugin::Foreign(plugin.name)));
        Self { foreign, ..self }
    }

    /// Everything that the inventory says about a host, weakest first.
    pub fn host_layers(&self, inventory: &Inventory, host: &str) -> Result<Vec<Layer>> {
        let mut layers = self.ranked(inventory, &[&[ALL.into()], &inventory.groups_of(host)])?;
        let own = |vars| Layer { group: None, vars };
        match inventory.hosts.get(host) {
            Some(listed) => layers.extend(listed.vars.iter().cloned().map(own)),
            None if inventory.find_host(host).is_some() => {
                let mut vars = Map::from_iter([("ansible_connection", "local")]);
                let python = self.foreign.as_ref().and_then(|foreign| foreign.python());
                vars.extend(python.map(|python| ("ansible_python_interpreter", python.display().to_string())));
                layers.push(own(Arc::new(vars)));
            }
            None => {}
        }
        for (folder, plugin) in self.passes() {
            layers.extend(self.files(inventory, (folder, plugin), "host_vars", host)?.into_iter().map(own));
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
                        self.files(inventory, (folder, plugin), "group_vars", group)?
                            .into_iter()
                            .map(|vars| of(group, vars)),
                    );
                }
            }
        }
        Ok(layers)
    }

    fn passes(&self) -> impl Iterator<Item = (&Path, &Plugin)> {
        self.folders.iter().flat_map(|(folder, has_files)| {
            let plugins = self.plugins.iter().filter(move |plugin| *has_files || matches!(plugin, Plugin::Foreign(_)));
            plugins.map(move |plugin| (folder.as_path(), plugin))
        })
    }

    fn files(
        &self,
        inventory: &Inventory,
        (folder, plugin): (&Path, &Plugin),
        kind: &str,
        name: &str,
    ) -> Result<Vec<Arc<Map>>> {
        // `add_host` and `group_by` can take a name from a host's facts.
        if name.contains('/') || name.chars().all(|character| character == '.') {
            return Ok(Vec::new());
        }
        let stem = folder.join(kind).join(name);
        let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (plugin.clone(), stem);
        if let Some(known) = read.get(&key) {
            return Ok(known.clone());
        }
        let read_all = |files: Vec<PathBuf>| files.iter().map(|file| read_vars(file, &self.templar)).collect();
        let maps: Result<Vec<Arc<Map>>> = match plugin {
            Plugin::Plain => {
                read_all(find_vars_files(&key.1, true)?.into_iter().filter(|file| !self.sops.claims(file)).collect())
            }
            Plugin::Sops => read_all(self.sops.find(&key.1, self.templar.options())?),
            Plugin::Foreign(plugin) => {
                let ask =
                    |foreign: &Arc<dyn ForeignPlugins>| foreign.vars(plugin, folder, entity(inventory, kind, name));
                self.foreign.iter().map(ask).collect()
            }
        };
        Ok(read.entry(key).or_insert(maps?).clone())
    }
}

fn entity<'a>(inventory: &Inventory, kind: &str, name: &'a str) -> Entity<'a> {
    if kind == "host_vars" {
        let vars = inventory.hosts.get(name).map(|host| flattened(&host.vars)).unwrap_or_default();
        return Entity { name, is_host: true, vars, relatives: [vec![ALL.into()], inventory.groups_of(name)].concat() };
    }
    let vars = inventory.group(name).map(|group| flattened(&group.vars)).unwrap_or_default();
    Entity { name, is_host: false, vars, relatives: inventory.members(name) }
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
