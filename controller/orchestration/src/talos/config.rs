//! `talos_config`.

use std::path::PathBuf;
use std::time::Duration;

use hostwright_catalog::Bound;
use hostwright_engine::{Context, Performed, TaskResult};
use hostwright_lang::{Error, Result, Value};
use hostwright_proto as proto;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::guards;
use super::install_disk::{self, Disk};
use super::machine::Machine;
use super::talosctl::{self, Node, patiently};

/// Control planes that reboot together cost etcd its majority. It holds whether one has failed to come back.
static REBOOTING: Mutex<bool> = Mutex::const_new(false);

pub(crate) async fn config(context: &Context<'_>, bound: &Bound) -> Performed {
    let task: proto::TalosConfig = bound.typed()?;
    let file = talosctl::locate(context, task.file())?;
    let talosconfig = task
        .talosconfig
        .as_ref()
        .map_or(Ok(file.with_file_name("talosconfig")), |name| talosctl::locate(context, name))?;
    let new = Machine::parse(&talosctl::read(&file)?).map_err(|error| error.context(file.display()))?;
    let after = shown(context, &new)?;
    let file_option = format!("--file={}", file.display());
    talosctl::run(&["validate", "--mode=metal", &format!("--config={}", file.display())]).await?;
    let address = task.address.as_deref().or(new.addresses().first().copied());
    let address = address.ok_or_else(|| Error::new("the config has no fixed address: give address"))?;
    let others = Vec::from_iter(Machine::beside(&file).into_iter().filter(|(path, _)| *path != file));
    guards::virtual_address(&new, &own_addresses(context, &new, &others, address))?;

    let home = Node::at(address, &talosconfig);
    let (node, old) = find(&task, &home).await?;
    let apply = ["apply-config", &file_option, if task.reboot() { "--mode=auto" } else { "--mode=no-reboot" }];
    let rehearse = async |node: &Node| Ok::<_, Error>(node.call(&[&apply[..], &["--dry-run"]].concat()).await?.stderr);
    let is_idle = |said: &str| said.lines().any(|line| line.trim() == "No changes.");
    let before = old.as_ref().map_or(Ok(String::new()), |old| shown(context, old))?;
    let (changed, reboots) = match &old {
        Some(old) => {
            guards::same_node(old, &node.address, &others)?;
            guards::dropped_manifests(old, &new, &task.drop_manifests)?;
            let said = rehearse(&node).await?;
            (!is_idle(&said), !is_idle(&said) && said.contains("with a reboot"))
        }
        None => {
            install_disk::check(&new, &node.get(&["disks"]).await?, task.allow_removable())?;
            (true, true)
        }
    };
    let returns = [("address", Value::from(address)), ("fresh", old.is_none().into()), ("rebooted", reboots.into())];
    let mut result = TaskResult { changed, ..TaskResult::of(returns) };
    if changed && context.request(proto::Task::default())?.diff {
        let prepared = (before == after).then(|| "only secrets, or files for the node, differ\n".into());
        let (before_header, after_header) = (node.address.clone(), file.display().to_string());
        result.diffs.push(proto::Diff { before_header, after_header, before, after, prepared });
    }
    if !changed || context.is_preview()? {
        return Ok(result);
    }

    let mut turn = if reboots && old.is_some() && new.is_control_plane() { Some(REBOOTING.lock().await) } else { None };
    if turn.as_deref() == Some(&true) {
        return Err(Error::new("another control plane has not come back, so this one is not rebooted").into());
    }
    let had_etcd = turn.is_some() && node.has_etcd().await;
    if had_etcd {
        check_other_members(&node, &[&node.address, address]).await?;
    }
    node.call(if old.is_some() { &apply } else { &apply[..2] }).await?;
    let is_back = || async {
        if !is_idle(&rehearse(&home).await?) {
            return Err(Error::new("it still has its earlier config"));
        }
        if had_etcd && !home.has_etcd().await {
            return Err(Error::new("its etcd does not answer"));
        }
        Ok(())
    };
    let back = patiently(Instant::now() + Duration::from_secs(task.timeout().into()), is_back).await;
    turn.iter_mut().for_each(|turn| **turn = back.is_err());
    back.map_err(|error| {
        error.context(format!("the node took its config, but is not up at {address} after {} s", task.timeout()))
    })?;
    Ok(result)
}

/// An earlier run may have left one of them down.
async fn check_other_members(node: &Node, own: &[&str]) -> Result<()> {
    let members = node.call(&["etcd", "members"]).await?.stdout;
    let peers = members.split([' ', ',', '\n']).filter_map(|url| url.strip_prefix("https://")?.strip_suffix(":2380"));
    for address in peers.map(|host| host.trim_matches(['[', ']'])).filter(|address| !own.contains(address)) {
        if !(Node { address: address.into(), ..node.clone() }).has_etcd().await {
            let error = Error::new(format!("etcd's member at {address} does not answer, so this node is not rebooted"));
            return Err(error.hint("bring it back, or take it out with `talosctl etcd remove-member`"));
        }
    }
    Ok(())
}

fn shown(context: &Context, machine: &Machine) -> Result<String> {
    let (text, secrets) = machine.shown()?;
    // talosctl's complaints can quote them. A short one is rather a taint's or a label's key.
    secrets
        .iter()
        .filter(|secret| secret.len() > 20 && !secret.contains(".io/"))
        .for_each(|secret| context.screen().hide(secret));
    Ok(text)
}

/// Those of this node, of the configs beside its own, and of the play's other hosts.
fn own_addresses(
    context: &Context,
    new: &Machine,
    others: &[(PathBuf, Machine)],
    address: &str,
) -> Vec<(String, String)> {
    let own = new.addresses().into_iter().chain([address]);
    let mut all = Vec::from_iter(own.map(|own| (own.to_owned(), context.host().to_string())));
    for (path, machine) in others {
        all.extend(machine.addresses().into_iter().map(|own| (own.to_owned(), path.display().to_string())));
    }
    let inventory = context.inventory();
    let given = |host: &hostwright_inventory::Name| {
        Some((inventory.inline_host_var(host, "ansible_host")?.to_string(), host.to_string()))
    };
    all.extend(inventory.host_names().filter_map(given));
    all
}

/// The node where it answers, with its config unless it is fresh.
async fn find(task: &proto::TalosConfig, home: &Node) -> Result<(Node, Option<Machine>)> {
    let mut causes = Vec::new();
    for address in [&home.address].into_iter().chain(&task.current_address) {
        let node = Node { address: address.clone(), ..home.clone() };
        match node.get::<String>(&["machineconfig", "v1alpha1"]).await {
            Ok(specs) => {
                let text = specs.first().map_or("", String::as_str);
                let old = Machine::parse(text).map_err(|error| error.context(format!("the config of {address}")))?;
                return Ok((node, Some(old)));
            }
            Err(error) => causes.push(error.message().to_owned()),
        }
        let fresh = Node { talosconfig: None, fingerprint: task.cert_fingerprint.clone(), ..node };
        if fresh.get::<Disk>(&["disks"]).await.is_ok() {
            return Ok((fresh, None));
        }
    }
    let error = Error::new(format!("no Talos node answers: {}", causes.join("; ")));
    Err(error.hint("give a fresh node's lease as current_address; a node of another cluster needs `talosctl reset`"))
}
