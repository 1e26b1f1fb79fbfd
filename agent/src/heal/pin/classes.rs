//! Which class a task falls in, and which handlers the agent may run.

use std::collections::HashMap;
use std::path::Path;

use hostwright_modules::{self as modules, Healing, Purpose};
use hostwright_proto::claim::Kind;
use hostwright_proto::{Claim, Class, Entry, Handler, Task};

use crate::heal::claims::{self, path_of, unit_of};
use crate::heal::plan::Step;
use crate::heal::store::blobs::SIZE_LIMIT;
use crate::heal::units;
use crate::resident::{paths, service};

const TEMPORARY: [&str; 5] = ["/tmp", "/var/tmp", "/dev/shm", "/run", "/var/run"];
const OUR_OWN: [&str; 3] = [paths::CONFIG, paths::STATE, service::PROGRAM];
/// What can lock people out or break a cluster, by the paths and the units that hold it.
const GUARDED: [(&str, &str, &str); 6] = [
    ("accounts", "/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/nsswitch.conf /etc/sssd", "sssd"),
    ("sshd", "/etc/ssh /etc/default/ssh /etc/sysconfig/sshd /etc/hosts.allow /etc/hosts.deny", "ssh sshd"),
    ("sudoers", "/etc/sudoers /etc/sudoers.d /etc/sudo.conf", ""),
    ("PAM", "/etc/pam.d /etc/pam.conf /etc/authselect /etc/security/access.conf /etc/security/faillock.conf", ""),
    (
        "network settings",
        "/etc/netplan /etc/network /etc/NetworkManager /etc/sysconfig/network /etc/sysconfig/network-scripts \
         /etc/systemd/network /etc/resolv.conf /etc/systemd/resolved.conf /etc/systemd/resolved.conf.d",
        "NetworkManager networking network systemd-networkd systemd-resolved",
    ),
    (
        "kubeadm's own files",
        "/etc/kubernetes/manifests /etc/kubernetes/pki /etc/kubernetes/admin.conf /etc/kubernetes/super-admin.conf \
         /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/scheduler.conf \
         /etc/kubernetes/controller-manager.conf /var/lib/kubelet/config.yaml /var/lib/kubelet/instance-config.yaml \
         /var/lib/kubelet/kubeadm-flags.env /var/lib/kubelet/pki /var/lib/etcd",
        "",
    ),
];
const QUORUM_UNITS: [&str; 5] = ["etcd", "etcd-events", "etcd-member", "k3s", "rke2-server"];
const REBOOTS: [&str; 7] = ["reboot", "soft-reboot", "shutdown", "poweroff", "halt", "kexec", "ctrl-alt-del"];

/// Why an entry cannot be pinned, going by its module alone.
pub(super) fn never_pinned(entry: &Entry) -> Option<&'static str> {
    match modules::healing(entry.task.as_ref()?) {
        Healing::Reads => Some("it only reads"),
        Healing::Act(why) | Healing::Uncovered(why) => Some(why),
        Healing::Command if !entry.tagged_heal => Some("a command that is not tagged heal"),
        _ => reboots(entry).then_some("the agent never reboots"),
    }
}

/// For an entry in its pinned form, whose handlers have been through [`vet`].
pub(super) fn of(entry: &Entry) -> (Class, String) {
    let mut paths = entry.claims.iter().filter_map(path_of);
    if let Some(why) = never_pinned(entry).or_else(|| paths.find_map(unpinnable)) {
        return (Class::Uncovered, why.into());
    }
    let healing = entry.task.as_ref().map(modules::healing);
    let barred = |handler: &Handler| Some(format!("its handler '{}' {}", handler.title, handler.barred.as_ref()?));
    let guarded = match healing {
        Some(Healing::Watched(why)) => return (Class::Watched, why.into()),
        _ if is_too_large(entry) => return (Class::Watched, format!("a file over {} MiB", SIZE_LIMIT >> 20)),
        _ if !entry.depends_on.is_empty() => return (Class::Watched, format!("it depends on {}", entry.depends_on)),
        _ if entry.tagged_heal => None,
        Some(Healing::Guarded(why)) => Some(why.to_owned()),
        _ => entry.claims.iter().find_map(guard).map(Into::into).or_else(|| entry.handlers.iter().find_map(barred)),
    };
    guarded.map_or((Class::Repaired, String::new()), |why| (Class::Watched, why))
}

/// Without the `copy` that it builds on, an edit would bring a lost file back as a stub, and have it loaded.
pub(super) fn watch_orphaned_edits(entries: &mut [Entry]) {
    let mut is_written_by_uncovered: HashMap<String, bool> = HashMap::new();
    for entry in entries {
        let (Some(task), Some(path)) = (&entry.task, entry.claims.iter().find_map(path_of)) else { continue };
        if modules::writes_whole_file(task) {
            is_written_by_uncovered.insert(path.into(), entry.class() == Class::Uncovered);
        } else if entry.class() == Class::Repaired
            && is_written_by_uncovered.get(path) == Some(&true)
            && modules::edits_from_nothing(task)
        {
            entry.set_class(Class::Watched);
            entry.reason = "the task that writes its file is uncovered".into();
        }
    }
}

/// Whether a repair of the step can take a running service down.
pub(super) fn may_restart(step: &Step) -> bool {
    let restarts = units::Restarts::of(step.entries(), step.entries().flat_map(|entry| &entry.handlers));
    restarts.is_opaque || !restarts.units.is_empty()
}

fn is_too_large(entry: &Entry) -> bool {
    entry.blobs.iter().any(|blob| blob.size > SIZE_LIMIT)
}

fn unpinnable(path: &str) -> Option<&'static str> {
    let is_in = |folders: &[&str]| folders.iter().any(|folder| Path::new(path).starts_with(folder));
    if !path.starts_with('/') || path.contains('$') {
        Some("a path that depends on how the task was started")
    } else if is_in(&TEMPORARY) {
        Some("a temporary path")
    } else if is_in(&OUR_OWN) {
        Some("the agent's own files")
    } else {
        None
    }
}

/// `etcd` for `etcd@1.service` and for `etcd.service.d`.
fn stem(unit: &str) -> &str {
    unit.split(['.', '@']).next().unwrap_or(unit)
}

fn guard(claim: &Claim) -> Option<&'static str> {
    let path = path_of(claim).map(Path::new);
    if path.is_some_and(|path| path.iter().any(|part| part == ".ssh") || path.ends_with("authorized_keys")) {
        return Some("SSH keys");
    }
    let unit_file = path_of(claim).and_then(|path| path.split_once("/systemd/system/")).map(|(_, file)| file);
    let unit = unit_of(claim).or(unit_file).map(stem);
    let is_tree = matches!(claim.kind, Some(Kind::File(_)));
    let reaches =
        |own: &str| path.is_some_and(|path| path.starts_with(own) || (is_tree && Path::new(own).starts_with(path)));
    let found = GUARDED.iter().find(|(_, paths, units)| {
        paths.split_whitespace().any(reaches) || units.split_whitespace().any(|name| Some(name) == unit)
    });
    found.map(|(why, ..)| *why)
}

fn reboots(entry: &Entry) -> bool {
    let line = entry.task.as_ref().and_then(modules::command_line);
    let words = line.iter().flat_map(|line| line.argv.iter().map(String::as_str).chain([line.text]));
    let words = words.flat_map(|text| text.split(|c: char| c.is_whitespace() || ";&|()`'\"".contains(c)));
    let programs = words.map(|word| word.rsplit('/').next().unwrap_or(word).trim_end_matches(".target"));
    let claims = claims::of(entry);
    let started = claims.iter().filter(|claim| matches!(claim.kind, Some(Kind::UnitState(_))));
    let units = started.filter_map(unit_of).map(|unit| stem(unit).trim_start_matches("systemd-"));
    programs.chain(units).any(|name| REBOOTS.contains(&name))
}

/// Leaves out a handler's reads, gives the rest their claims, and bars it if the agent may not run one of them.
pub(super) fn vet(handler: &mut Handler) {
    // A wait keeps the next host from its turn until this one is ready.
    let matters =
        |task: &Task| modules::healing(task) != Healing::Reads || modules::purpose(task) == Some(Purpose::Wait);
    handler.entries.retain(|entry| entry.task.as_ref().is_some_and(matters));
    for entry in &mut handler.entries {
        entry.claims = claims::of(entry);
    }
    handler.barred = handler.barred.take().or_else(|| handler.entries.iter().find_map(bar));
    if handler.barred.is_some() {
        handler.entries.clear();
    }
}

fn bar(entry: &Entry) -> Option<String> {
    let quorum = || entry.claims.iter().filter_map(unit_of).map(stem).find(|unit| QUORUM_UNITS.contains(unit));
    match modules::healing(entry.task.as_ref()?) {
        _ if reboots(entry) => Some("reboots the host".into()),
        _ if is_too_large(entry) => Some("sends a very large file".into()),
        Healing::Watched(why) | Healing::Uncovered(why) => Some(format!("is not for the agent ({why})")),
        _ if entry.tagged_heal => None,
        Healing::Command => Some("is a command that is not tagged heal".into()),
        Healing::Guarded(why) => Some(format!("is not tagged heal ({why})")),
        _ => quorum().map(|unit| format!("restarts {unit} and is not tagged heal")),
    }
}

#[cfg(test)]
mod tests {
    use hostwright_proto::task::Module;
    use hostwright_proto::{self as proto, UnitState};

    use super::*;
    use crate::heal::claims::tests::claim;

    fn entry(module: Module, tagged_heal: bool) -> Entry {
        Entry { task: Some(Task { module: Some(module) }), tagged_heal, ..Entry::default() }
    }

    #[test]
    fn sensitive_and_temporary_claims() {
        use Class::*;
        for (text, untagged, tagged) in [
            ("file /etc/app.conf", Repaired, Repaired),
            ("key /etc/security/limits.conf a", Repaired, Repaired),
            ("path /etc", Repaired, Repaired),
            ("file /etc/sshfs", Repaired, Repaired),
            ("file /etc", Watched, Repaired),
            ("key /etc/ssh/sshd_config Port", Watched, Repaired),
            ("file /home/a/.ssh/authorized_keys", Watched, Repaired),
            ("file /etc/systemd/system/ssh.socket.d/port.conf", Watched, Repaired),
            ("file /etc/kubernetes/manifests/etcd.yaml", Watched, Repaired),
            ("state sshd.service", Watched, Repaired),
            ("file /tmp/a", Uncovered, Uncovered),
            ("file notes", Uncovered, Uncovered),
        ] {
            for (tagged_heal, expected) in [(false, untagged), (true, tagged)] {
                let entry = Entry { claims: vec![claim(text)], ..entry(Module::Copy(Default::default()), tagged_heal) };
                assert_eq!(of(&entry).0, expected, "{text}");
            }
        }
    }

    #[test]
    fn handlers_that_are_barred() {
        let restart = |name: &str| {
            let state = Some(UnitState::Restarted.into());
            Module::Systemd(proto::Systemd { name: Some(name.into()), state, ..Default::default() })
        };
        let shell = |text: &str| Module::Shell(proto::Shell { cmd: Some(text.into()), ..Default::default() });
        for (module, untagged, tagged) in [
            (restart("containerd"), false, false),
            (restart("k3s-agent"), false, false),
            (restart("k3s"), true, false),
            (restart("etcd@1.service"), true, false),
            (restart("reboot.target"), true, true),
            (Module::Raw(proto::Raw { cmd: Some("reboot".into()), ..Default::default() }), true, true),
            (shell("rm /run/reboot-required"), true, false),
            (shell("sleep 2&&/sbin/shutdown -r now"), true, true),
        ] {
            for (tagged_heal, expected) in [(false, untagged), (true, tagged)] {
                let mut handler = Handler { entries: vec![entry(module.clone(), tagged_heal)], ..Handler::default() };
                vet(&mut handler);
                assert_eq!(handler.barred.is_some(), expected, "{module:?}");
            }
        }
    }
}
