//! Inventory plugins and vars plugins.
//!
//! As in Ansible, text that such a plugin has read from the project's files can be a template. All other text is data.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_common::paths;
use hostwright_inventory::{Entity, ForeignPlugins, VarsPlugin};
use hostwright_lang::{Error, Map, Pos, Result, Source, Value};

use crate::bridge::fields;
use crate::{Bridge, Kind};

const OWN_VARS_PLUGINS: [&str; 3] = ["host_group_vars", "ansible.builtin.host_group_vars", "community.sops.sops"];

/// The bridge, as the inventory sees it.
struct Plugins(Arc<Bridge>);

impl Bridge {
    pub fn for_inventory(self: &Arc<Self>) -> Arc<dyn ForeignPlugins> {
        Arc::new(Plugins(self.clone()))
    }
}

impl Plugins {
    fn file_of(&self, kind: &str, name: &str, own: Option<PathBuf>) -> Result<PathBuf> {
        let place = own.map(|file| format!(" ({})", file.display())).unwrap_or_default();
        self.0.start().map_err(|error| error.context(format!("the {kind} plugin '{name}'{place} needs Ansible")))?;
        let file = self.0.locate(kind, name)?.ok_or_else(|| {
            let error = Error::new(format!("there is no {kind} plugin '{name}', in hostwright or in Ansible"));
            crate::modules::how_to_install(name).into_iter().fold(error, Error::hint)
        })?;
        self.0.announce(format!("the {kind} plugin '{name}' ({})", file.display()));
        Ok(file)
    }
}

fn written_in(file: &Path) -> Option<Pos> {
    Some(Pos::new(Source::new(file, ""), 1, 1))
}

impl ForeignPlugins for Plugins {
    fn python(&self) -> Option<PathBuf> {
        self.0.installation().map(|found| found.python.clone())
    }

    fn enabled_inventory_plugins(&self) -> &[String] {
        &self.0.enabled_inventory_plugins
    }

    fn is_projects_own(&self, inventory_plugin: &str) -> bool {
        self.0.folders.named(Kind::Inventory, inventory_plugin).is_some()
    }

    fn load_inventory_plugin(&self, name: &str) -> Result<PathBuf> {
        self.file_of("inventory", name, self.0.folders.named(Kind::Inventory, name))
    }

    fn parse(&self, plugin: &str, source: &Path, so_far: Value, trusts_cache: bool) -> Result<Option<Value>> {
        let request = fields([
            ("file", paths::to_value(&self.load_inventory_plugin(plugin)?)),
            ("plugin", plugin.into()),
            ("source", paths::to_value(source)),
            ("inventory", so_far),
            ("trusts_cache", trusts_cache.into()),
        ]);
        Ok(Some(self.0.converse("parse", request, written_in(source), None)?).filter(|added| !added.is_null()))
    }

    fn vars_plugins(&self) -> Vec<VarsPlugin> {
        let files = self.0.folders.files(Kind::Vars);
        let beside = files.iter().filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned()));
        let enabled = &self.0.enabled_vars_plugins;
        let mut plugins: Vec<VarsPlugin> = Vec::new();
        for name in beside.filter(|name| !enabled.contains(name)) {
            if !plugins.iter().any(|known| known.name == name) {
                plugins.push(VarsPlugin { name, comes_first: true });
            }
        }
        let mut comes_first = true;
        for name in enabled {
            if OWN_VARS_PLUGINS.contains(&name.as_str()) {
                comes_first = false;
            } else {
                plugins.push(VarsPlugin { name: name.clone(), comes_first });
            }
        }
        plugins
    }

    fn load_vars_plugin(&self, name: &str) -> Result<PathBuf> {
        self.file_of("vars", name, self.0.folders.named(Kind::Vars, name))
    }

    fn vars(&self, plugin: &str, folder: &Path, entity: Entity) -> Result<Arc<Map>> {
        let file = self.load_vars_plugin(plugin)?;
        let request = fields([
            ("file", paths::to_value(&file)),
            ("plugin", plugin.into()),
            ("is_enabled", self.0.enabled_vars_plugins.iter().any(|name| name == plugin).into()),
            ("folder", paths::to_value(folder)),
            ("name", entity.name.into()),
            ("is_host", entity.is_host.into()),
            ("vars", entity.vars.into()),
            ("relatives", Value::list(entity.relatives.iter().map(|name| &**name))),
        ]);
        match self.0.converse("variables", request, written_in(&file), None)? {
            Value::Map(vars) => Ok(vars),
            other => Err(Error::new(format!("{} gave a {}, and not a mapping", file.display(), other.type_name()))),
        }
    }
}
