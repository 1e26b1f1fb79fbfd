//! The resources that are machines, as hosts with their groups and variables.

use hostwright_lang::{Error, Map, Result, Value};

use super::recipe::Recipe;
use super::state::{Instance, State};
use super::{openstack, reference};
use crate::sources::clean_group_name;

pub(super) struct Machine<'s> {
    pub instance: &'s Instance,
    pub name: String,
    pub groups: Vec<String>,
    /// Without `ansible_host` if it has no address yet.
    pub vars: Map,
}

/// `None` if the instance is no machine.
pub(super) fn machine<'s>(state: &State, instance: &'s Instance, recipe: &Recipe) -> Result<Option<Machine<'s>>> {
    let text = |path: &str| reference::attribute(instance, path)?.as_str().filter(|text| !text.is_empty());
    let mut vars: Map = [
        ("terraform_resource", instance.address().into()),
        ("terraform_index", instance.index.clone()),
        ("terraform_attributes", instance.attributes.clone()),
    ]
    .into_iter()
    .collect();
    let mut groups = named_groups(instance);
    let (name, address) = match recipe.host_kinds.iter().find(|host| host.kind == instance.kind) {
        Some(host) => (text(&host.name), text(&host.address)),
        None if instance.kind == openstack::INSTANCE && !recipe.only_declared => {
            let fixed = openstack::fixed_address(instance, recipe.network.as_deref());
            let floating = openstack::floating_address(state, instance);
            vars.extend([("terraform_fixed_ip", fixed), ("terraform_floating_ip", floating)]);
            groups.extend(openstack::groups(instance));
            (text("name"), floating.filter(|_| !recipe.prefers_fixed).or(fixed))
        }
        None => return Ok(None),
    };
    let fault = |what: &str| Error::new(format!("{} {what}", instance.address()));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".:-_%".contains(c);
    if address.is_some_and(|address| address.starts_with('-') || !address.chars().all(is_plain)) {
        return Err(fault("has an address that is neither an IP address nor a host name"));
    }
    vars.extend(address.map(|address| ("ansible_host", address)));
    let name = name.ok_or_else(|| fault("has no name"))?.to_owned();
    Ok(Some(Machine { instance, name, groups: groups.iter().map(|group| clean_group_name(group)).collect(), vars }))
}

/// The resource's name. In a module, also the module's name, and the two joined.
fn named_groups(instance: &Instance) -> Vec<String> {
    let unquoted: String = instance.module.split('"').step_by(2).collect();
    let names = unquoted.split('.').skip(1).step_by(2).filter_map(|name| name.split('[').next());
    let module = names.collect::<Vec<_>>().join("_");
    let own = instance.name.clone();
    if module.is_empty() { vec![own] } else { vec![format!("{module}_{own}"), module, own] }
}

pub(super) fn variables(instance: &Instance) -> Map {
    instance.attributes.get("variables").and_then(Value::as_map).cloned().unwrap_or_default()
}
