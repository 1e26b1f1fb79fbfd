//! The acts of an upgrade or a removal. The controller has decided on them, and previews them itself.

use std::fs::{File, TryLockError};
use std::time::Duration;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{ActModule, Ending, Forecast};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::program::Program;
use hostwright_host::step::Step;
use hostwright_host::{Context, wait};
use hostwright_proto as proto;
use proto::kubeadm_step::{Act, Upgrade};
use serde_json::json;

use super::cluster::{self, Api, flag};
use super::config::KUBEADM;
use super::patches::Patches;
use super::{addresses, etcd, launch};
use crate::Nodes;
use crate::kubernetes::Version;

const FOLDER: &str = "/etc/kubernetes";

impl ActModule<Nodes> for proto::KubeadmStep {
    type Prepared = ();
    type Returns = proto::PartResult;

    fn prepare(&self, _: &Context, _: &mut Report<Self::Returns>) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn forecast(&self, (): &(), _: &Context, _: &mut Report<Self::Returns>) -> Result<Forecast> {
        Ok(Forecast::Change)
    }

    fn run(&self, (): &(), door: &Door, _: &mut Report<Self::Returns>) -> Result<Ending> {
        // The cluster would not go back with the files.
        if let Some(witness) = door.link.witness() {
            witness.look_away();
        }
        carry_out(self, door).map(|()| Ending::Changed)
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("an act, which the healer never repeats")
    }
}

fn carry_out(task: &proto::KubeadmStep, door: &Door) -> Result<()> {
    let node = |name| Ok::<_, hostwright_host::failure::Failure>(format!("node/{}", addresses::node_name(name)?));
    match task.act.as_ref().ok_or("the step names no act")? {
        Act::Upgrade(wanted) => upgrade(wanted, door),
        Act::Reset(wanted) => reset(wanted.with_etcd_data, door),
        Act::PatchNode(patch) => Api::local(door)?.patch(&node(&patch.name)?, &patch.merge),
        Act::DeleteNode(name) => {
            let delete = ["delete", "--ignore-not-found", "--wait=false", &node(name)?];
            Api::local(door)?.kubectl()?.args(delete).check().map(drop)
        }
        Act::RemoveMember(id) => etcd::remove(id, door),
    }
}

/// kubeadm goes on when its run is killed, and the next run must not start a second one beside it.
pub(crate) fn alone(context: &Context) -> Result<File> {
    let (folder, mut has_told) = (File::open(FOLDER).cannot("open", FOLDER)?, false);
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        if !std::mem::replace(&mut has_told, true) {
            context.link.notice("waiting for the kubeadm of an earlier run");
        }
        wait::sleep(Duration::from_secs(1), context)?;
    }
    Ok(folder)
}

fn upgrade(wanted: &Upgrade, context: &Context) -> Result<()> {
    let _alone = alone(context)?;
    let version = &wanted.version;
    match Version::of_program("kubeadm", context)? {
        Some(own) if Some(own) != Version::parse(version) => refuse!("the kubeadm on the path is {own}, not {version}"),
        _ => {}
    }
    let words = if wanted.is_first { format!("upgrade apply v{version} --yes") } else { "upgrade node".into() };
    let config = with_patches(wanted.configuration.as_deref(), Patches::recorded()?.directory)?;
    let config = config.map(|text| Scratch::in_memory(text.as_bytes())).transpose()?;
    let flag = config.iter().map(|file| format!("--config={}", file.path().display()));
    launch::judge(&words, &Program::tool("kubeadm", context)?.args(words.split(' ')).args(flag).live().run()?)
}

/// The `UpgradeConfiguration`, with the node's own folder of patches unless it names one.
fn with_patches(given: Option<&str>, recorded: Option<String>) -> Result<Option<String>> {
    let Some(folder) = recorded else { return Ok(given.map(Into::into)) };
    let mut document = match given {
        Some(text) => cluster::parse(text, "configuration")?,
        None => json!({ "apiVersion": KUBEADM, "kind": "UpgradeConfiguration" }),
    };
    for verb in ["apply", "node"] {
        if document[verb]["patches"].is_null() && (document[verb].is_object() || document[verb].is_null()) {
            document[verb]["patches"] = json!({ "directory": folder });
        }
    }
    Ok(Some(format!("---\n{document:#}\n")))
}

fn reset(with_etcd_data: bool, door: &Door) -> Result<()> {
    let _alone = alone(door)?;
    let data = flag("etcd", "--data-dir=").ok().filter(|folder| folder.starts_with('/'));
    let member = format!("{}/member", data.as_deref().unwrap_or("/var/lib/etcd"));
    // The member is gone already, and without a kubeconfig kubeadm does not wait for an API that may be too.
    let words = "reset --force --skip-phases=remove-etcd-member --kubeconfig=/proc/none";
    launch::judge("reset", &Program::tool("kubeadm", door)?.args(words.split(' ')).live().run()?)?;
    if with_etcd_data {
        door.remove_tree(&member).cannot("remove", &member)?;
    }
    // Where it exists, it has an address in the old node's pod subnet, with which no pod of a new one starts.
    let _ = Step::new("ip link delete cni0").run(door);
    launch::forget_settings(door)?;
    launch::last_failure().map_or(Ok(()), |_| launch::forget(door))
}
