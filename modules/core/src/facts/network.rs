//! Interfaces, addresses, default routes and the resolver's settings.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use hostwright_host::program;
use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::{InterfaceFlags, if_indextoname};
use nix::sys::socket::{AddressFamily, SockaddrStorage};
use serde_json::{Value, json};

use super::{Facts, Gathering, read, route};

/// The addresses whose routes Ansible calls the default ones. They are only looked up in the routing table.
const FAR_AWAY: [(&str, IpAddr); 2] = [
    ("default_ipv4", IpAddr::V4(Ipv4Addr::new(8, 8, 8, 8))),
    ("default_ipv6", IpAddr::V6(Ipv6Addr::new(0x2404, 0x6800, 0x400a, 0x800, 0, 0, 0, 0x1012))),
];

struct Address {
    /// The interface, or an alias such as `eth0:1`.
    label: String,
    ip: IpAddr,
    facts: Value,
}

/// The addresses and networks that the host takes for its own. As in Ansible, a host without `ip` lists none.
fn locally_reachable(gathering: &Gathering) -> Value {
    let ip = program::find("ip", gathering.context);
    let of = |family| {
        let mut own = ip.as_ref().and_then(|_| route::local_destinations(family)).unwrap_or_default();
        own.dedup();
        own
    };
    json!({ "ipv4": of(AddressFamily::Inet), "ipv6": of(AddressFamily::Inet6) })
}

pub(super) fn collect(gathering: &mut Gathering) {
    gathering.set("locally_reachable_ips", locally_reachable(gathering));
    let entries: Vec<_> = getifaddrs().into_iter().flatten().collect();
    let addresses: Vec<_> = entries.iter().filter_map(address).collect();
    let mut interfaces = Facts::new();
    for entry in &entries {
        interfaces.entry(&entry.interface_name).or_insert_with(|| interface(entry));
    }
    for Address { label, ip, facts } in &addresses {
        let Some(interface) = interfaces.get_mut(label) else { continue };
        match ip {
            IpAddr::V4(_) if interface.get("ipv4").is_none() => interface["ipv4"] = facts.clone(),
            IpAddr::V4(_) => push(&mut interface["ipv4_secondaries"], facts.clone()),
            IpAddr::V6(_) => push(&mut interface["ipv6"], facts.clone()),
        }
    }
    for (name, destination) in FAR_AWAY {
        gathering.set(name, default_route(destination, &addresses, &interfaces).unwrap_or(json!({})));
    }
    for (name, v4) in [("all_ipv4_addresses", true), ("all_ipv6_addresses", false)] {
        let ips = addresses.iter().map(|address| address.ip).filter(|ip| ip.is_ipv4() == v4 && !ip.is_loopback());
        gathering.set(name, ips.map(|ip| ip.to_string()).collect::<Value>());
    }
    gathering.set("interfaces", interfaces.keys().map(|name| name.replace(':', "_")).collect::<Value>());
    for (name, facts) in interfaces {
        gathering.set(&name.replace(':', "_"), facts);
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn address(entry: &InterfaceAddress) -> Option<Address> {
    let ip = |address: Option<SockaddrStorage>| {
        let address = address?;
        address.as_sockaddr_in().map(|v4| IpAddr::from(v4.ip())).or(address.as_sockaddr_in6().map(|v6| v6.ip().into()))
    };
    let own = ip(entry.address)?;
    let facts = match (own, ip(entry.netmask)?) {
        (IpAddr::V4(address), IpAddr::V4(mask)) => json!({
            "address": address,
            // With no broadcast address set, the C library repeats the address itself.
            "broadcast": ip(entry.broadcast).filter(|ip| *ip != own && !ip.is_unspecified()).map_or(String::new(), |ip| ip.to_string()),
            "netmask": mask,
            "network": address & mask,
            "prefix": mask.to_bits().count_ones().to_string(),
        }),
        (IpAddr::V6(address), IpAddr::V6(mask)) => json!({
            "address": address,
            "prefix": mask.to_bits().count_ones().to_string(),
            "scope": if address.is_loopback() { "host" } else if address.is_unicast_link_local() { "link" } else { "global" },
        }),
        _ => return None,
    };
    Some(Address { label: entry.interface_name.clone(), ip: own, facts })
}

fn interface(entry: &InterfaceAddress) -> Value {
    let name = &entry.interface_name;
    let folder = Path::new("/sys/class/net").join(name);
    let text = |file: &str| read(folder.join(file));
    let number = |file: &str| text(file)?.parse::<i64>().ok();
    let link_name = |link: &str| Some(folder.join(link).canonicalize().ok()?.file_name()?.display().to_string());
    let kind = match number("type") {
        _ if folder.join("bridge").exists() => "bridge",
        _ if folder.join("bonding").exists() => "bonding",
        Some(1) => "ether",
        Some(32) => "infiniband",
        Some(512) => "ppp",
        Some(772) => "loopback",
        Some(65534) => "tunnel",
        _ => "unknown",
    };
    let mut facts = json!({
        "device": name,
        "macaddress": text("address").filter(|address| address != "00:00:00:00:00:00"),
        "mtu": number("mtu"),
        "active": text("operstate").map(|state| state != "down"),
        "module": link_name("device/driver/module"),
        "type": kind,
        "pciid": link_name("device"),
        "speed": number("speed"),
        "promisc": entry.flags.contains(InterfaceFlags::IFF_PROMISC),
    });
    if kind == "bridge" {
        let ports = fs::read_dir(folder.join("brif")).into_iter().flatten().flatten();
        facts["interfaces"] = ports.map(|port| port.file_name().display().to_string()).collect();
        facts["id"] = text("bridge/bridge_id").into();
        facts["stp"] = (number("bridge/stp_state") == Some(1)).into();
    }
    if kind == "bonding" {
        facts["slaves"] = text("bonding/slaves").unwrap_or_default().split_whitespace().collect();
        for setting in ["mode", "miimon", "lacp_rate", "primary"] {
            facts[setting] =
                text(&format!("bonding/{setting}")).as_deref().and_then(|value| value.split(' ').next()).into();
        }
    }
    without_nulls(facts)
}

fn without_nulls(mut facts: Value) -> Value {
    facts.as_object_mut().into_iter().for_each(|facts| facts.retain(|_, value| !value.is_null()));
    facts
}

fn default_route(destination: IpAddr, addresses: &[Address], interfaces: &Facts) -> Option<Value> {
    let route = route::towards(destination)?;
    let name = if_indextoname(route.interface).ok()?.into_string().ok()?;
    let address = addresses.iter().find(|address| Some(address.ip) == route.source)?;
    let mut facts = address.facts.clone();
    for property in ["macaddress", "mtu", "type"] {
        facts[property] = interfaces.get(&name)?[property].clone();
    }
    facts["gateway"] = json!(route.gateway);
    facts["alias"] = destination.is_ipv4().then(|| address.label.clone()).into();
    facts["interface"] = name.into();
    Some(without_nulls(facts))
}

pub(super) fn dns(gathering: &mut Gathering) {
    gathering.set("dns", resolver(&read("/etc/resolv.conf").unwrap_or_default()));
}

pub(super) fn resolver(resolv_conf: &str) -> Value {
    let mut dns = json!({});
    for mut words in resolv_conf.lines().map(str::split_whitespace) {
        match words.next().unwrap_or_default() {
            "nameserver" => words.for_each(|server| push(&mut dns["nameservers"], server.into())),
            "domain" => dns["domain"] = words.next().into(),
            list @ ("search" | "sortlist") => dns[list] = words.collect(),
            "options" => {
                let options = words
                    .map(|word| word.split_once(':').map_or((word, json!(true)), |(name, value)| (name, json!(value))));
                dns["options"] = options.collect();
            }
            _ => {}
        }
    }
    dns
}
