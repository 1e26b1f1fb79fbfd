//! Keeps a restart of containerd from costing a node its pods, or at least from doing so unnoticed.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_core_modules::storage::device::entries;
use hostwright_core_modules::system::read_or_empty;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};

use super::config::Config;
use super::cri::{self, Sandbox};
use super::daemon::Unit;
use super::runtimes;

const FOLDERS: [(&str, &str); 2] = [("state", "/run/containerd"), ("root", "/var/lib/containerd")];
const PODS_NAMED: usize = 10;

/// Each running container has a bundle, in a folder for its namespace.
pub(super) fn bundles(config: &Config) -> Vec<PathBuf> {
    let [state, _] = FOLDERS.map(|(key, default)| config.text_or(key, default));
    let namespaces = entries(&Path::new(state).join("io.containerd.runtime.v2.task"));
    namespaces.flat_map(|namespace| entries(&namespace)).collect()
}

/// With cgroup v1, systemd at times moves a container's process out of its cgroup in the `devices` hierarchy. runc
/// then lists no process for it, and a containerd that starts drops it as a leaked shim. So each is put back.
pub(super) fn return_to_cgroups(bundles: &[PathBuf], door: &Door) -> Result<()> {
    for bundle in bundles {
        let Ok(process) = read_or_empty(bundle.join("init.pid"))?.trim().parse::<u32>() else { continue };
        let table = format!("/proc/{process}/cgroup");
        let Ok(cgroups) = fs::read_to_string(&table) else { continue };
        let id = hostwright_ostext::from_os(bundle.file_name().unwrap_or_default());
        let Some(own) = cgroup_left(&cgroups, &id) else { continue };
        let members = format!("/sys/fs/cgroup/devices{own}/cgroup.procs");
        let moved = door.tell_kernel(&members, &process.to_string());
        // It may have ended meanwhile.
        if Path::new(&table).exists() {
            moved.cannot("keep a container through containerd's restart, by adding it to", &members)?;
        }
    }
    Ok(())
}

/// The container's cgroup, if a process is in it in one hierarchy and has left it in `devices`.
fn cgroup_left<'a>(cgroups: &'a str, id: &str) -> Option<&'a str> {
    let of = |hierarchy: &str| cgroups.lines().find_map(|line| Some(line.split_once(hierarchy)?.1));
    let (devices, own) = (of(":devices:")?, of(":freezer:")?);
    let is_the_containers = own.rsplit('/').next()?.contains(id);
    (is_the_containers && devices != own).then_some(own)
}

/// Why a restart with the new config would end containers that run now. `kubelet_cgroups` is whether the kubelet is
/// set to systemd's, if there is a kubelet.
pub(super) fn hazard(old: &Config, new: &Config, unit: &Unit, kubelet_cgroups: Option<bool>) -> Option<String> {
    let count = bundles(old).len();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_containers_own_process_is_put_back() {
        for (cgroups, expected) in [
            ("6:freezer:/pod/cri-abc.scope\n5:devices:/pod\n", Some("/pod/cri-abc.scope")),
            ("6:freezer:/pod/cri-abc.scope\n5:devices:/pod/cri-abc.scope\n", None),
            ("6:freezer:/pod/cri-abc.scope/inner\n5:devices:/pod/cri-abc.scope\n", None),
            ("6:freezer:/\n5:devices:/system.slice/other.service\n", None),
            ("0::/pod/cri-abc.scope\n", None),
        ] {
            assert_eq!(cgroup_left(cgroups, "abc"), expected, "{cgroups}");
        }
    }
}
