//! Keeps a restart of containerd from costing a node its pods, or at least from doing so unnoticed.

use std::path::Path;

use super::config::Config;
use super::cri::{self, Sandbox};
use super::daemon::Unit;
use super::runtimes;
use crate::failure::{Result, refuse};
use crate::storage::device::entries;

const FOLDERS: [(&str, &str); 2] = [("state", "/run/containerd"), ("root", "/var/lib/containerd")];
const PODS_NAMED: usize = 10;

/// Why a restart with the new config would end containers that run now. `kubelet_cgroups` is whether the kubelet is
/// set to systemd's, if there is a kubelet.
pub(super) fn hazard(old: &Config, new: &Config, unit: &Unit, kubelet_cgroups: Option<bool>) -> Option<String> {
    let [state, _] = FOLDERS.map(|(key, default)| old.text_or(key, default));
    // Each running container has a bundle, in a folder for its namespace.
    let namespaces = entries(&Path::new(state).join("io.containerd.runtime.v2.task"));
    let count = namespaces.flat_map(|namespace| entries(&namespace)).count();
    if count == 0 {
        return None;
    }
    let moved = FOLDERS.iter().find(|(key, default)| old.text_or(key, default) != new.text_or(key, default));
    let cgroups = runtimes::default_cgroups(new);
    let cause = if !unit.spares_containers() {
        format!("its unit has KillMode={}. Give it KillMode=process", unit.kill_mode)
    } else if let Some((key, _)) = moved {
        format!("it would not find them under another `{key}`. Stop them first")
    } else if cgroups != runtimes::default_cgroups(old) && kubelet_cgroups == Some(!cgroups) {
        format!(
            "the kubelet has the other cgroupDriver. Set systemd_cgroup to {}, or change the kubelet first",
            !cgroups
        )
    } else {
        return None;
    };
    Some(format!("containerd needs a restart, which would cost the host its running containers ({count}): {cause}"))
}

/// Fails if a pod that was ready before the restart is not any more.
pub(super) fn check_survived(before: &[Sandbox], socket: &str) -> Result<()> {
    if before.is_empty() {
        return Ok(());
    }
    let now = cri::ready_sandboxes(socket)
        .map_err(|error| format!("containerd has restarted, and does not say whether its pods are left: {error}"))?;
    let lost = before.iter().filter(|old| now.iter().all(|sandbox| sandbox.id != old.id));
    let mut names = Vec::from_iter(lost.map(|Sandbox { pod, .. }| format!("{}/{}", pod.namespace, pod.name)));
    let count = names.len();
    if count == 0 {
        return Ok(());
    }
    names.sort();
    names.truncate(PODS_NAMED);
    refuse!(
        "containerd runs with the new config, but {count} of {} pods did not survive its restart: {}. \
         The kubelet starts them anew, and `journalctl -u containerd` has the cause",
        before.len(),
        names.join(", ")
    )
}
