//! Sources that one of Ansible's inventory plugins reads, or one of the project's.

use std::path::Path;
use std::sync::Arc;

use hostwright_lang::{Error, Map, Result, Value};

use super::Reader;
use crate::model::{Inventory, flattened};

/// These read whatever they can, so an enabled plugin that is listed after them only gets what they fail at.
const GENERAL: [&str; 3] = ["auto", "yaml", "ini"];
const OTHERS_OF_OURS: [&str; 6] =
    ["host_list", "script", "toml", "constructed", super::terraform::PLUGIN, super::terraform::PROVIDER_PLUGIN];

impl Reader<'_> {
    /// For a file that names its plugin.
    pub(super) fn read_with_plugin(&mut self, plugin: &str, source: &Path) -> Result<()> {
        let unsupported = || Error::new(format!("the inventory plugin '{plugin}' is not supported"));
        let foreign = self.options.foreign.as_ref().ok_or_else(unsupported)?;
        if self.options.skip_scripts {
            return foreign.load_inventory_plugin(plugin).map(drop);
        }
        if self.try_plugin(plugin, source)? {
            return Ok(());
        }
        let error = Error::new(format!("the inventory plugin '{plugin}' does not take {}", source.display()));
        Err(error
            .hint(format!("most want a certain ending of the file's name: see `ansible-doc -t inventory {plugin}`")))
    }

    /// Has `read_ourselves` read a source, in its turn among the plugins of `enable_plugins`.
    pub(super) fn read_among_enabled(
        &mut self,
        source: &Path,
        read_ourselves: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some(foreign) = self.options.foreign.clone() else { return read_ourselves(self) };
        let short = |name: &String| name.strip_prefix("ansible.builtin.").unwrap_or(name).to_owned();
        let enabled = Vec::from_iter(foreign.enabled_inventory_plugins().iter().map(short));
        let is_foreign = |name: &&String| !GENERAL.contains(&name.as_str()) && !OTHERS_OF_OURS.contains(&name.as_str());
        if !enabled.iter().any(|name| is_foreign(&name)) {
            return read_ourselves(self);
        }
        let so_far = self.inventory.clone();
        if self.options.skip_scripts {
            // One of them may be what reads it.
            if read_ourselves(self).is_err() {
                self.inventory = so_far;
                enabled.iter().filter(is_foreign).try_for_each(|name| foreign.load_inventory_plugin(name).map(drop))?;
            }
            return Ok(());
        }
        let turn = enabled.iter().position(|name| GENERAL.contains(&name.as_str())).unwrap_or(enabled.len());
        let (before, after) = enabled.split_at(turn);
        let mut failure = None;
        for plugin in before.iter().filter(is_foreign) {
            match self.try_plugin(plugin, source) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        // Our INI reader could make hosts of anything, which would hide the failure.
        let Err(ours) = failure.map_or_else(|| read_ourselves(self), Err) else { return Ok(()) };
        self.inventory = so_far;
        for plugin in after.iter().filter(is_foreign) {
            if self.try_plugin(plugin, source)? {
                return Ok(());
            }
        }
        Err(ours)
    }

    /// Whether the plugin has taken the source.
    fn try_plugin(&mut self, plugin: &str, source: &Path) -> Result<bool> {
        let Some(foreign) = &self.options.foreign else { return Ok(false) };
        let Some(added) = foreign.parse(plugin, source, listing(&self.inventory), self.options.trusts_caches)? else {
            return Ok(false);
        };
        let entries = |name| added.get(name).and_then(Value::as_map).into_iter().flat_map(Map::iter);
        // The plugin may also have removed what earlier sources gave.
        let mut left = Inventory::default();
        for (name, vars) in entries("hosts") {
            let host = self.add_host(&name.to_string(), None);
            left.add_host(&host, None);
            self.inventory.set_host_vars(&host, Arc::new(vars.as_map().cloned().unwrap_or_default()));
        }
        for (name, _) in entries("groups") {
            left.add_group(&self.inventory.add_group(&name.to_string()));
        }
        for (name, group) in entries("groups") {
            let name = name.to_string();
            let names =
                |part| group.get(part).and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string);
            for host in names("hosts") {
                left.join(&host.as_str().into(), &name);
                self.inventory.join(&host.as_str().into(), &name);
            }
            for child in names("children") {
                left.add_child(&name, &child)?;
                self.inventory.add_child(&name, &child)?;
            }
            self.inventory
                .set_group_vars(&name, group.get("vars").and_then(Value::as_map).cloned().unwrap_or_default())?;
        }
        self.inventory.keep_only(&left);
        Ok(true)
    }
}

fn listing(inventory: &Inventory) -> Value {
    let hosts = inventory.hosts.iter().map(|(name, host)| (&**name, flattened(&host.vars)));
    let groups = inventory.groups().map(|(name, group)| {
        let parts = [
            ("hosts", Value::list(group.hosts().map(|host| &**host))),
            ("children", Value::list(group.children().map(|child| &**child))),
            ("vars", flattened(&group.vars).into()),
        ];
        (&**name, Value::map(parts))
    });
    Value::map([("hosts", Value::map(hosts)), ("groups", Value::map(groups))])
}
