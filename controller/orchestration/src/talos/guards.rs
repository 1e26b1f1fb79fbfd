//! The mistakes in a machine config that Talos accepts, and that cost a disk, etcd or a cluster's objects.

use hostwright_lang::{Error, Result};
use hostwright_pyregex::fnmatch;
use serde_json::Value;

use super::machine::Machine;

/// `own` has every address that some node has for itself, with that node's name.
pub(super) fn virtual_address(machine: &Machine, own: &[(String, String)]) -> Result<()> {
    let is_same = |one: &str, other: &str| one.parse::<std::net::IpAddr>().is_ok_and(|one| other.parse() == Ok(one));
    for shared in machine.virtual_addresses() {
        if let Some((_, node)) = own.iter().find(|(address, _)| is_same(address, shared)) {
            let error =
                Error::new(format!("the virtual IP {shared} is also the own address of {node}, which stalls etcd"));
            return Err(error.hint("choose an address that no node has"));
        }
    }
    Ok(())
}

pub(super) fn dropped_manifests(old: &Machine, new: &Machine, consent: &[String]) -> Result<()> {
    let (mut dropped, kept) = (old.manifests(), new.manifests());
    dropped.retain(|name| !kept.contains(name) && !consent.iter().any(|named| named == name));
    if dropped.is_empty() {
        return Ok(());
    }
    let error = Error::new(format!(
        "the config no longer has the manifest {}, and the next `talosctl upgrade-k8s` would delete its objects",
        dropped.join(", ")
    ));
    Err(error.hint(format!(
        "give drop_manifests: {dropped:?}. If the objects are to stay, upgrade with --manifests-no-prune"
    )))
}

/// `disks` are as `talosctl get disks` has them.
pub(super) fn install_disk(machine: &Machine, disks: &[Value], allow_removable: bool) -> Result<()> {
    let (name, selector) = (&machine.install()["disk"], machine.install()["diskSelector"].as_object());
    let is_real = |disk: &&Value| disk["readonly"] != true && disk["cdrom"] != true;
    let is_meant = |disk: &&Value| match selector {
        Some(selector) => selector.iter().all(|(key, wanted)| may_match(disk, key, wanted)),
        None => disk["dev_path"] == *name || disk["symlinks"].as_array().is_some_and(|links| links.contains(name)),
    };
    let describe = |disk: &Value| {
        let facts = ["dev_path", "pretty_size", "transport", "model"].iter().filter_map(|key| disk[key].as_str());
        Vec::from_iter(facts).join(" ")
    };
    let meant = Vec::from_iter(disks.iter().filter(is_real).filter(is_meant));
    let fault = match meant.iter().find(|disk| disk["transport"] == "usb" && !allow_removable) {
        Some(stick) => format!("the install disk could be {}, which is removable", describe(stick)),
        None if meant.is_empty() && (selector.is_some() || name.is_string()) => {
            "the node has no such install disk".into()
        }
        None => return Ok(()),
    };
    let all = Vec::from_iter(disks.iter().filter(is_real).map(describe)).join("; ");
    Err(Error::new(fault).hint(format!("name one by its serial in machine.install.diskSelector. It has: {all}")))
}

/// A term that is not understood rules no disk out.
fn may_match(disk: &Value, key: &str, wanted: &Value) -> bool {
    let wanted = wanted.as_str().map_or_else(|| wanted.to_string(), Into::into);
    let like = |field: &str| fnmatch(&wanted, disk[field].as_str().unwrap_or_default());
    match (key, wanted.as_str()) {
        ("model" | "serial" | "modalias" | "uuid" | "wwid", _) => like(key),
        ("busPath", _) => like("bus_path"),
        ("type", "nvme") => disk["transport"] == "nvme",
        ("type", "sd") => disk["transport"] == "mmc",
        ("type", "hdd" | "ssd") => (disk["rotational"] == true) == (wanted == "hdd"),
        ("size", _) => has_size(disk["size"].as_f64().unwrap_or_default(), &wanted).unwrap_or(true),
        _ => true,
    }
}

/// As in `>= 100GB`.
fn has_size(size: f64, term: &str) -> Option<bool> {
    let (comparison, rest) = term.split_at(term.find(|c: char| c.is_ascii_digit())?);
    let (number, unit) = rest.split_at(rest.find(char::is_alphabetic)?);
    let unit = unit.to_lowercase();
    let power = i32::try_from("bkmgt".find(unit.chars().next()?)?).ok()?;
    let limit = number.trim().parse::<f64>().ok()? * if unit.contains('i') { 1024.0_f64 } else { 1000.0 }.powi(power);
    Some(match comparison.trim() {
        ">" => size > limit,
        ">=" => size >= limit,
        "<" => size < limit,
        "<=" => size <= limit,
        _ => size == limit,
    })
}

/// A typo or a lease that was given out again can lead to another node of the same cluster.
pub(super) fn same_node(found: &Machine, at: &str, others: &[(std::path::PathBuf, Machine)]) -> Result<()> {
    let is_its = |machine: &Machine| machine.addresses().iter().any(|address| found.addresses().contains(address));
    match others.iter().find(|(_, machine)| is_its(machine)) {
        Some((path, _)) => {
            let error =
                Error::new(format!("the node at {at} has an address of {}, so it is not this one", path.display()));
            Err(error.hint("check current_address, and that no two configs in that folder share an address"))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_way_of_naming_a_disk_reaches_the_stick() {
        let disks = [
            json!({"dev_path": "/dev/loop0", "size": 70e6, "readonly": true}),
            json!({"dev_path": "/dev/sda", "size": 32e9, "transport": "usb", "model": "Stick", "symlinks": ["/dev/disk/by-id/a"]}),
            json!({"dev_path": "/dev/sdb", "size": 500e9, "transport": "sata", "model": "Fast SSD", "serial": "S1"}),
        ];
        for (install, expected) in [
            ("disk: /dev/sdb", ""),
            ("disk: /dev/sda", "is removable"),
            ("disk: /dev/disk/by-id/a", "is removable"),
            ("disk: /dev/nvme0n1", "no such install disk"),
            ("disk: /dev/sda, diskSelector: {serial: S1}", ""),
            ("diskSelector: {model: 'Fast*'}", ""),
            ("diskSelector: {size: '>= 100GB'}", ""),
            ("diskSelector: {size: '> 16 GiB'}", "is removable"),
            ("diskSelector: {type: ssd}", "is removable"),
            ("diskSelector: {name: unknown}", "is removable"),
        ] {
            let machine = Machine::parse(&format!("machine: {{install: {{{install}}}}}")).unwrap();
            let said = install_disk(&machine, &disks, false).err().map(|error| error.message().to_owned());
            assert!(
                said.as_deref().map_or(expected.is_empty(), |said| !expected.is_empty() && said.ends_with(expected)),
                "{install}: {said:?}"
            );
        }
    }
}
