//! The part that keeps NetworkManager off the interfaces of Calico and Flannel, whose routes it would disturb.

use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::{ConfigFile, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::change::Change;
use hostwright_host::step::Step;
use hostwright_host::unit::invocation_link;
use hostwright_host::{Context, Environment, program};
use hostwright_proto as proto;

use crate::Nodes;

/// It sorts last, since a later file that sets the list would replace what this one adds.
const PATH: &str = "/etc/NetworkManager/conf.d/zz-hostwright-pods.conf";
const INTERFACES: [&str; 7] =
    ["cali*", "tunl0", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali", "flannel*"];
/// Exists from before the file is written until the reload, in case the agent is killed in between.
const RELOAD_OWED: &str = "/run/hostwright-network-manager-reload";
const RELOAD: &str = "nmcli general reload conf";

/// `None` on a host without NetworkManager.
pub(crate) fn part(context: &Context) -> Option<proto::Task> {
    program::find("NetworkManager", context).map(|_| proto::UnmanagedPodInterfaces {}.into_task())
}

pub(crate) struct Observed {
    file: ConfigFile,
    is_running: bool,
    reload_is_owed: bool,
}

pub(crate) enum Action {
    OweReload,
    File(Box<Change>),
    Reload,
}

impl StateModule<Nodes> for proto::UnmanagedPodInterfaces {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        Ok(Observed {
            file: ConfigFile::observe(PATH, Some(&with_mode(0o644)), context)?,
            // systemd has this link for as long as the unit runs.
            is_running: invocation_link("NetworkManager.service").is_symlink(),
            reload_is_owed: Path::new(RELOAD_OWED).exists(),
        })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let matches = INTERFACES.map(|name| format!("interface-name:{name}")).join(",");
        let text = format!("# Written by hostwright.\n[keyfile]\nunmanaged-devices+={matches}\n");
        let mut actions = Vec::from_iter(seen.file.write(&text)?.into_iter().map(|change| Action::File(change.into())));
        if seen.is_running && (seen.file.text() != text || seen.reload_is_owed) {
            actions.insert(0, Action::OweReload);
            actions.push(Action::Reload);
        }
        Ok(actions)
    }

    fn effects(&self, action: &Action, _: &Observed, context: &Context) -> Vec<Effect> {
        match action {
            Action::OweReload => Vec::new(),
            Action::File(change) => vec![change.effect(context)],
            Action::Reload => {
                let effect = Effect::update(resource("NetworkManager", "unmanaged interfaces")).journalled();
                vec![effect.because(format!("NetworkManager has not read {PATH}")).shown_as(Step::new(RELOAD).diff())]
            }
        }
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match action {
            Action::OweReload => door.leave_mark(RELOAD_OWED, "").cannot("write", RELOAD_OWED),
            Action::File(change) => change.apply(door).map(drop),
            Action::Reload => {
                Step::new(RELOAD).check(door)?;
                door.remove_mark(RELOAD_OWED).map(drop).cannot("remove", RELOAD_OWED)
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(PATH.into())]
    }
}

impl Healable<Nodes> for proto::UnmanagedPodInterfaces {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}
