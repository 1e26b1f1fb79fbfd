//! The addresses and groups of an OpenStack instance.

use hostwright_lang::Value;

use super::state::{Instance, State, items, text};

pub(super) const INSTANCE: &str = "openstack_compute_instance_v2";
/// The metadata that lists groups, separated by commas.
const GROUP_KEYS: [&str; 4] = ["group", "groups", "ansible_groups", "kubespray_groups"];

/// The address on the named network, or else the one that the provider chose. IPv4 comes first.
pub(super) fn fixed_address<'i>(server: &'i Instance, network: Option<&str>) -> Option<&'i str> {
    let is_wanted = |nic: &&Value| network.is_none_or(|name| text(nic, "name") == Some(name));
    let of_family = |chosen, fixed| {
        let listed = || items(&server.attributes, "network").iter().filter(is_wanted).find_map(|nic| text(nic, fixed));
        server.text(chosen).filter(|_| network.is_none()).or_else(listed)
    };
    let address = of_family("access_ip_v4", "fixed_ip_v4").or_else(|| of_family("access_ip_v6", "fixed_ip_v6"))?;
    Some(address.trim_matches(['[', ']']))
}

/// A floating address is another resource, tied to the instance itself or to one of its ports.
pub(super) fn floating_address<'s>(state: &'s State, server: &'s Instance) -> Option<&'s str> {
    let id = server.text("id")?;
    let nics = items(&server.attributes, "network");
    let tied = |kind, key| state.of_kind(kind).filter(move |other| other.text(key) == Some(id));
    // A port that was made before its instance has no `device_id` until the next refresh.
    let is_own = |port: &&Instance| {
        let has_mac = |mac| nics.iter().any(|nic| text(nic, "mac") == Some(mac));
        port.text("device_id") == Some(id) || port.text("mac_address").is_some_and(has_mac)
    };
    let mut ports: Vec<&str> = nics.iter().filter_map(|nic| text(nic, "port")).collect();
    ports.extend(state.of_kind("openstack_networking_port_v2").filter(is_own).filter_map(|port| port.text("id")));
    ports.extend(tied("openstack_compute_interface_attach_v2", "instance_id").filter_map(|link| link.text("port_id")));

    let associations = || state.of_kind("openstack_networking_floatingip_associate_v2");
    let on_port = |port: &str| {
        let is_on = |other: &&Instance| other.text("port_id") == Some(port);
        // An address that has been moved still names its old port until the next refresh.
        let is_unmoved = |address: &&str| associations().all(|link| link.text("floating_ip") != Some(address));
        let own = state.of_kind("openstack_networking_floatingip_v2").filter(is_on);
        (associations().filter(is_on).find_map(|link| link.text("floating_ip")))
            .or_else(|| own.filter_map(|floating| floating.text("address")).find(is_unmoved))
    };
    (tied("openstack_compute_floatingip_associate_v2", "instance_id").find_map(|link| link.text("floating_ip")))
        .or_else(|| ports.into_iter().find_map(on_port))
        .or_else(|| nics.iter().chain([&server.attributes]).find_map(|part| text(part, "floating_ip")))
}

pub(super) fn groups(server: &Instance) -> Vec<String> {
    let mut groups = Vec::new();
    for (key, value) in server.attributes.get("metadata").and_then(Value::as_map).into_iter().flatten() {
        let (key, value) = (key.to_string(), value.to_string());
        if GROUP_KEYS.contains(&key.as_str()) {
            groups.extend(value.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned));
        } else if !super::reference::is_secret(&key) {
            groups.push(format!("meta_{key}_{value}"));
        }
    }
    groups.extend(items(&server.attributes, "tags").iter().map(|tag| format!("tag_{tag}")));
    groups
}
