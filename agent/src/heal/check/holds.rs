//! The times when the healer only reports.

use std::cell::OnceCell;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_host::step::Step;
use hostwright_proto::Ledger;

use crate::heal::now;
use crate::heal::report::time;
use crate::resident::paths;
use crate::resident::settings::{HealMode, Settings};
use crate::resident::tool;

/// As the kernel names them, in at most 15 bytes.
const BUSY_PROGRAMS: [&str; 13] = [
    "kubeadm",
    "apt",
    "apt-get",
    "aptitude",
    "dpkg",
    "unattended-upgr",
    "dnf",
    "dnf-3",
    "dnf5",
    "dnf-automatic",
    "microdnf",
    "yum",
    "rpm",
];

/// Asks the slow questions once, and only when there is something to repair.
#[derive(Default)]
pub(super) struct Holds {
    booting: OnceCell<Option<String>>,
    kubelet: OnceCell<Option<String>>,
}

impl Holds {
    pub(super) fn reason(&self, settings: &Settings, ledger: &Ledger, pinned_kubelet: Option<&str>) -> Option<String> {
        if settings.heal_mode == HealMode::Report {
            return Some("the host is enrolled to report only".into());
        } else if let Some(end) = ledger.paused_until.filter(|end| *end > now()) {
            return Some(format!("healing is paused until {}", time(end)));
        }
        let upgraded = || {
            let (then, now) = (pinned_kubelet?, self.kubelet.get_or_init(kubelet_version).as_deref()?);
            (then != now).then(|| format!("the kubelet went from {then} to {now} since the pin: pin again"))
        };
        let busy = || busy_program().map(|name| format!("{name} is running"));
        self.booting.get_or_init(booting).clone().or_else(busy).or_else(upgraded)
    }
}

fn first_line(program: &str, argument: &str) -> Option<String> {
    tool::printed(Step::new(program).arg(argument)).lines().next().map(Into::into)
}

pub(in crate::heal) fn kubelet_version() -> Option<String> {
    first_line("kubelet", "--version")?.split_whitespace().last().map(Into::into)
}

pub(in crate::heal) fn is_shutting_down() -> bool {
    first_line("systemctl", "is-system-running").is_some_and(|state| state == "stopping")
}

fn booting() -> Option<String> {
    match first_line("systemctl", "is-system-running")?.as_str() {
        "initializing" | "starting" => Some("the host is booting".into()),
        "stopping" => Some("the host is shutting down".into()),
        "maintenance" => Some("the host is in rescue mode".into()),
        _ => None,
    }
}

/// Only root's count, and not those in containers: neither a user nor a pod may stop the healing.
fn busy_program() -> Option<String> {
    let namespace = |process: &Path| fs::read_link(process.join("ns/pid")).ok();
    let own = namespace("/proc/self".as_ref());
    paths::files_in("/proc".as_ref()).map(|entry| entry.path()).find_map(|process| {
        let name = fs::read_to_string(process.join("comm")).ok()?.trim_end().to_owned();
        if !BUSY_PROGRAMS.contains(&name.as_str()) || process.metadata().ok()?.uid() != 0 || namespace(&process) != own
        {
            return None;
        }
        // Ubuntu has one that does nothing but wait for the host to shut down.
        let line = fs::read(process.join("cmdline")).ok()?;
        (!String::from_utf8_lossy(&line).contains("unattended-upgrade-shutdown")).then_some(name)
    })
}
