//! The mistakes in a machine config that Talos accepts, and that cost etcd or a cluster's objects.

use hostwright_lang::{Error, Result};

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
