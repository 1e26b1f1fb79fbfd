//! A setting of the running kernel.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_proto::Subject;

use super::{Kind, Move, Obstacle, Properties, Undoing, each_obstacle, name, value};

const VALUE: &str = "value";
/// When the first is written, the kernel changes the second.
const COMPANIONS: [(&str, &str); 8] = [
    ("net.ipv4.ip_forward", "net.ipv4.conf.all.accept_redirects"),
    ("net.ipv4.conf.all.forwarding", "net.ipv4.conf.all.accept_redirects"),
    ("vm.dirty_bytes", "vm.dirty_ratio"),
    ("vm.dirty_ratio", "vm.dirty_bytes"),
    ("vm.dirty_background_bytes", "vm.dirty_background_ratio"),
    ("vm.dirty_background_ratio", "vm.dirty_background_bytes"),
    ("vm.overcommit_kbytes", "vm.overcommit_ratio"),
    ("vm.overcommit_ratio", "vm.overcommit_kbytes"),
];
/// The kernel never leaves these values.
const FINAL: [(&str, &str); 4] = [
    ("kernel.modules_disabled", "1"),
    ("kernel.kexec_load_disabled", "1"),
    ("kernel.unprivileged_bpf_disabled", "1"),
    ("kernel.yama.ptrace_scope", "3"),
];

pub(super) struct Sysctls;

impl Kind for Sysctls {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::Sysctl(_))
    }

    fn read(&self, subject: &Subject, _: &Context) -> Result<Properties> {
        let mut all = Properties::new();
        for (property, key) in keys(name(subject)) {
            all.extend(live(key)?.map(|value| (property.into(), value)));
        }
        Ok(all)
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        // One that has gone with its module or its interface has not been edited.
        !now.is_empty() && value(left, VALUE) != value(now, VALUE)
    }

    fn survey(&self, own: &[Move], _: &[Move], _: &Undoing, _: &Context) -> Vec<(usize, Obstacle)> {
        each_obstacle(own, &|change| {
            let is_final = FINAL.contains(&(change.name(), value(change.now, VALUE)));
            is_final.then(|| Obstacle::Stays(format!("the kernel keeps {} until the next boot", change.name())))
        })
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let mut refusal = Ok(());
            for (property, key) in keys(change.name()) {
                if let (Some(wanted), Some(now)) = (change.wanted.get(property), live(key)?)
                    && *wanted != now
                {
                    let written = door.tell_kernel(path(Path::new("/proc/sys"), key), &format!("{wanted}\n"));
                    refusal = refusal.and(written.cannot("set", key));
                }
            }
            // The kernel refuses a 0 that it then sets by itself, with the companion.
            if let (Some(wanted), Some(now)) = (change.wanted.get(VALUE), live(change.name())?)
                && *wanted != now
            {
                refusal?;
                refuse!("{} was set to '{wanted}', and the kernel has '{now}'", change.name());
            }
        }
        Ok(())
    }
}

/// Each property, with its setting.
fn keys(name: &str) -> Vec<(&str, &str)> {
    let companions = COMPANIONS.iter().filter(|(own, _)| *own == name).map(|(_, other)| (*other, *other));
    [(VALUE, name)].into_iter().chain(companions).collect()
}

fn live(key: &str) -> Result<Option<String>> {
    match fs::read_to_string(path(Path::new("/proc/sys"), key)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.cannot("read", key)?.trim_end_matches('\n').replace('\t', " "))),
    }
}

/// A claim has dots for the separators, and also inside the name of an interface such as `eth0.100`.
fn path(folder: &Path, key: &str) -> PathBuf {
    let splits = key.match_indices('.').map(|(at, _)| (folder.join(&key[..at]), &key[at + 1..]));
    let mut below = splits.filter(|(inner, _)| inner.is_dir() && inner.file_name().is_some());
    below.find_map(|(inner, rest)| Some(path(&inner, rest)).filter(|path| path.exists())).unwrap_or(folder.join(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_may_be_part_of_an_interface() {
        let root = tempfile::tempdir().unwrap();
        for file in ["conf/eth0/rp_filter", "conf/eth0.100/rp_filter"].map(|file| root.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, "").unwrap();
            let key = file.strip_prefix(root.path()).unwrap().to_str().unwrap().replace('/', ".");
            assert_eq!(path(root.path(), &key), file);
        }
    }
}
