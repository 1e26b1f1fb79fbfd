//! The acts of an upgrade or a removal. The controller has decided on them, and previews them itself.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::time::Duration;

use hostwright_proto as proto;
use proto::kubeadm_step::{Act, Upgrade};

use super::cluster::{Api, flag};
use super::{addresses, etcd, launch};
use crate::driver::{Claim, Module, Report};
use crate::failure::{Attempt, Result, refuse};
use crate::files::scratch::Scratch;
use crate::host::program::Program;
use crate::host::step::Step;
use crate::host::wait;
use crate::node::kubernetes::Version;
use crate::{Context, Environment, Healing};

const FOLDER: &str = "/etc/kubernetes";

impl Module for proto::KubeadmStep {
    type Observed = ();
    type Change = ();
    type Returns = proto::PartResult;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn decide(&self, (): &(), _: &mut Report<Self::Returns>) -> Result<Vec<()>> {
        Ok(vec![()])
    }

    fn apply(&self, (): &(), context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        let node = |name| Ok::<_, crate::failure::Failure>(format!("node/{}", addresses::node_name(name)?));
        match self.act.as_ref().ok_or("the step names no act")? {
            Act::Upgrade(wanted) => upgrade(wanted, context),
            Act::Reset(wanted) => reset(wanted.with_etcd_data, context),
            Act::PatchNode(patch) => Api::local(context)?.patch(&node(&patch.name)?, &patch.merge),
            Act::DeleteNode(name) => {
                let delete = ["delete", "--ignore-not-found", "--wait=false", &node(name)?];
                Api::local(context)?.kubectl()?.args(delete).check().map(drop)
            }
            Act::RemoveMember(id) => etcd::remove(id, context),
        }
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("a deed, which the healer never repeats")
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

/// kubeadm goes on when its run is killed, and the next run must not start a second one beside it.
pub(in crate::node) fn alone(context: &Context) -> Result<File> {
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
    let config = wanted.configuration.as_ref().map(|text| Scratch::in_memory(text.as_bytes())).transpose()?;
    let flag = config.iter().map(|file| format!("--config={}", file.path().display()));
    launch::judge(&words, &Program::tool("kubeadm", context)?.args(words.split(' ')).args(flag).live().run()?)
}

fn reset(with_etcd_data: bool, context: &Context) -> Result<()> {
    let _alone = alone(context)?;
    let data = flag("etcd", "--data-dir=").ok().filter(|folder| folder.starts_with('/'));
    let member = format!("{}/member", data.as_deref().unwrap_or("/var/lib/etcd"));
    // The member is gone already, and without a kubeconfig kubeadm does not wait for an API that may be too.
    let words = "reset --force --skip-phases=remove-etcd-member --kubeconfig=/proc/none";
    launch::judge("reset", &Program::tool("kubeadm", context)?.args(words.split(' ')).live().run()?)?;
    if with_etcd_data {
        match fs::remove_dir_all(&member) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.cannot("remove", &member)?,
        }
    }
    // Where it exists, it has an address in the old node's pod subnet, with which no pod of a new one starts.
    let _ = Step::new("ip link delete cni0").run(context);
    launch::last_failure().map_or(Ok(()), |_| launch::forget())
}
