//! Hosts, groups and variables from the state of Terraform or OpenTofu.
//!
//! `recipe` reads the source file, `state` the two formats, and `machines` finds the hosts, with `openstack`'s help.
//! `reference` picks single values. All that comes from a state is data, and never a template.

mod machines;
mod openstack;
mod recipe;
mod reference;
mod state;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use hostwright_lang::yaml::Node;
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_secrets::sops;
use indexmap::IndexSet;
use machines::Machine;
use recipe::{Origin, Recipe};
pub(super) use recipe::{PLUGIN, PROVIDER_PLUGIN};
pub(super) use state::looks_like_state;
use state::{Instance, State, items};

use super::{Reader, clean_group_name};
use crate::model::{ALL, Name};

impl Reader<'_> {
    pub(super) fn read_state(&mut self, path: &Path, text: &str) -> Result<()> {
        let added = State::parse(text).and_then(|state| self.add_states(&[state], &Recipe::default()));
        added.map(drop).map_err(|error| error.context(path.display()))
    }

    pub(super) fn read_terraform(&mut self, root: &Node, is_provider: bool) -> Result<()> {
        let recipe = Recipe::parse(root, is_provider)?;
        let mut states = Vec::new();
        for origin in &recipe.origins {
            let (path, state) = match origin {
                // A pipeline checks the playbooks before there is a state.
                Origin::File(file) if self.options.skip_scripts && !file.exists() => return Ok(()),
                Origin::Project(_) if self.options.skip_scripts => return Ok(()),
                Origin::File(file) => {
                    (file, State::parse(&sops::read_source(file, self.options.templar.options())?.text))
                }
                Origin::Project(folder) => (folder, recipe.pull(folder).and_then(|text| State::parse(&text))),
            };
            states.push(state.map_err(|error| error.context(path.display()))?);
        }
        let hosts = self.add_states(&states, &recipe).map_err(|error| error.at(&root.pos))?;
        self.construct_for(root, hosts)
    }

    fn hide(&self, secret: &Value) {
        self.options.templar.options().secrets.remember(secret);
    }

    /// Returns the hosts. Whatever can be wrong with the machines is found before the first is added.
    fn add_states(&mut self, states: &[State], recipe: &Recipe) -> Result<Vec<Name>> {
        let is_wanted = |one: &&Instance| one.is_managed && (one.module.is_empty() || !recipe.only_root_module);
        let wanted = |kind| states.iter().flat_map(move |state| state.of_kind(kind)).filter(is_wanted);
        let mut found = Vec::new();
        for state in states {
            for instance in state.instances.iter().filter(is_wanted) {
                found.extend(machines::machine(state, instance, recipe)?);
            }
        }
        let declared: Vec<&Instance> = wanted("ansible_host").collect();
        refuse_namesakes(found.iter().map(|machine| (machine.name.as_str(), machine.instance)))?;
        refuse_namesakes(declared.iter().filter_map(|host| Some((host.text("name")?, *host))))?;
        let found = self.with_addresses(found, &declared, recipe)?;
        let vars = self.shared_variables(states, recipe)?;

        self.inventory.set_group_vars(ALL, vars)?;
        let mut hosts = IndexSet::new();
        for Machine { instance, name, groups, vars } in found {
            if instance.is_tainted {
                self.warn(Error::new(format!("{} ({name}) is tainted, and will be replaced", instance.address())));
            }
            hosts.insert(self.add_instance(instance, &name, groups, vars));
        }
        for host in declared {
            let groups = items(&host.attributes, "groups").iter().map(|group| self.group_name(&group.to_string()));
            hosts.insert(self.add_instance(host, name_of(host)?, groups.collect(), machines::variables(host)));
        }
        for group in wanted("ansible_group") {
            let name = self.group_name(name_of(group)?);
            self.hide(&reference::secrets(group));
            self.inventory.set_group_vars(&name, machines::variables(group))?;
            for child in items(&group.attributes, "children") {
                self.inventory.add_child(&name, &self.group_name(&child.to_string()))?;
            }
        }
        Ok(hosts.into_iter().collect())
    }

    fn add_instance(&mut self, instance: &Instance, name: &str, groups: Vec<String>, vars: Map) -> Name {
        self.hide(&reference::secrets(instance));
        let host = self.add_host(name, None);
        for group in groups {
            self.inventory.join(&host, &group);
        }
        self.inventory.set_host_vars(&host, Arc::new(vars));
        host
    }

    /// Leaving a machine out makes another the first of its group, so that takes consent.
    fn with_addresses<'s>(
        &self,
        all: Vec<Machine<'s>>,
        declared: &[&Instance],
        recipe: &Recipe,
    ) -> Result<Vec<Machine<'s>>> {
        let (ready, lacking): (Vec<_>, Vec<_>) = all.into_iter().partition(|machine| {
            let mut namesakes = declared.iter().filter(|host| host.text("name") == Some(&machine.name));
            machine.vars.contains_key("ansible_host")
                || namesakes.any(|host| machines::variables(host).get("ansible_host").is_some_and(Value::is_truthy))
        });
        let names: Vec<_> = lacking.iter().map(|one| format!("{} ({})", one.instance.address(), one.name)).collect();
        let network = recipe.network.as_ref().map(|name| format!(" on the network '{name}'")).unwrap_or_default();
        let error = Error::new(format!("there is no address yet{network} for {}", names.join(", ")));
        match (names.is_empty(), recipe.skips_without_address) {
            (true, _) => {}
            (false, true) => self.warn(error.hint("the inventory goes without them")),
            (false, false) => {
                return Err(error.hint("finish `tofu apply`, or set skip_without_address in a source file"));
            }
        }
        Ok(ready)
    }

    fn shared_variables(&self, states: &[State], recipe: &Recipe) -> Result<Map> {
        let mut vars = Map::new();
        if !recipe.skips_outputs {
            for output in states.iter().flat_map(|state| &state.outputs) {
                if output.is_sensitive {
                    self.hide(&output.value);
                }
                vars.insert(clean_group_name(&output.name), output.value.clone());
            }
        }
        for chosen in &recipe.chosen {
            let found = states.iter().find_map(|state| reference::resolve(state, &chosen.reference).transpose());
            let missing = || {
                Error::new(format!("the state has no resource for {}", chosen.reference))
                    .hint("`tofu state list` shows the addresses; one with `count` needs [0] or [*]")
            };
            let (value, secrets) = found.unwrap_or_else(|| Err(missing())).map_err(|error| error.at(&chosen.pos))?;
            self.hide(&secrets);
            if chosen.is_secret {
                self.hide(&value);
            }
            vars.insert(&chosen.name, value);
        }
        Ok(vars)
    }
}

fn name_of(instance: &Instance) -> Result<&str> {
    instance.text("name").ok_or_else(|| Error::new(format!("{} has no name", instance.address())))
}

/// Two machines under one name would be one host, and the other would never be set up.
fn refuse_namesakes<'s>(hosts: impl Iterator<Item = (&'s str, &'s Instance)>) -> Result<()> {
    let mut seen = HashMap::new();
    for (name, instance) in hosts {
        if let Some(first) = seen.insert(name, instance) {
            return Err(Error::new(format!("{} and {} are both named '{name}'", first.address(), instance.address())));
        }
    }
    Ok(())
}
