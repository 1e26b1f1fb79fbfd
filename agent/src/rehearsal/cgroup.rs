//! The caps on a copy's memory and processes, under cgroup v1 or v2.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{fs, io};

use hostwright_host::program::SYSTEM_PATH;
use hostwright_proto::Rehearse;

use super::Step;

const ROOT: &str = "/sys/fs/cgroup";
const PREFIX: &str = "hostwright-rehearsal-";
const USUAL_MEMORY_MIB: u64 = 4096;
/// Less would not start a session.
const LEAST_MEMORY_MIB: u64 = 32;
const MOST_PROCESSES: &str = "4096";

/// Removes the cgroups when its input ends. It is a shell, so that it outlives a kill of every agent.
const REMOVER: &str = r#"trap '' HUP INT TERM; read -r _
for folder; do
    tries=0
    while [ -d "$folder" ] && ! rmdir "$folder" && [ $((tries += 1)) -lt 1200 ]; do sleep 0.05; done
done"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Caps {
    /// For programs and files together, since the files are in memory.
    pub(super) memory_mib: u64,
    pub(super) space_mib: u64,
}

impl Caps {
    pub(super) fn of(wanted: &Rehearse) -> io::Result<Self> {
        let table = fs::read_to_string("/proc/meminfo").cannot("read /proc/meminfo")?;
        let available_kib = number_after("MemAvailable:", &table).unwrap_or_default();
        Self::given(wanted, available_kib / 1024).map_err(io::Error::other)
    }

    fn given(wanted: &Rehearse, available_mib: u64) -> Result<Self, String> {
        let memory_mib = wanted.memory_mib.unwrap_or(USUAL_MEMORY_MIB.min(available_mib / 4 * 3));
        if memory_mib < LEAST_MEMORY_MIB {
            return Err(format!("it may take {memory_mib} MiB of memory, and needs at least {LEAST_MEMORY_MIB}"));
        }
        match wanted.space_mib.unwrap_or(memory_mib / 3 * 2) {
            // To tmpfs that means no limit.
            0 => Err("rehearsal_space must be at least 1".into()),
            space_mib => Ok(Self { memory_mib, space_mib: space_mib.min(memory_mib) }),
        }
    }
}

pub(super) struct Cgroup {
    /// The first has the memory controller.
    folders: Vec<PathBuf>,
    remover: Child,
    pub(super) caps: Caps,
}

impl Cgroup {
    pub(super) fn make(caps: Caps) -> io::Result<Self> {
        let own = fs::read_to_string("/proc/self/cgroup").cannot("read /proc/self/cgroup")?;
        let memory = parent_for("memory", &own);
        let memory = memory.ok_or_else(|| io::Error::other("no cgroup has the memory controller, to cap it with"))?;
        let pids = parent_for("pids", &own).filter(|pids| !is_unified(pids));
        let mut folders = Vec::new();
        for parent in [memory].into_iter().chain(pids) {
            remove_abandoned(&parent);
            folders.push(parent.join(format!("{PREFIX}{}", std::process::id())));
        }
        let mut remover = Command::new("/bin/sh");
        remover.args(["-c", REMOVER, "sh"]).args(&folders).env_clear().env("PATH", SYSTEM_PATH).process_group(0);
        let remover = remover.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let cgroup = Self { folders, remover: remover.cannot("start /bin/sh")?, caps };

        let bytes = caps.memory_mib.saturating_mul(1 << 20).to_string();
        for folder in &cgroup.folders {
            fs::create_dir_all(folder).cannot(format_args!("make {}", folder.display()))?;
            // In this order, since v1's limit with swap may not be below the one without.
            let limits = [
                ("memory.max", bytes.as_str()),
                ("memory.swap.max", "0"),
                ("memory.limit_in_bytes", &bytes),
                ("memory.memsw.limit_in_bytes", &bytes),
                ("pids.max", MOST_PROCESSES),
            ];
            for (file, value) in limits.map(|(name, value)| (folder.join(name), value)) {
                if file.exists() {
                    fs::write(&file, value).cannot(format_args!("write {}", file.display()))?;
                }
            }
        }
        Ok(cgroup)
    }

    pub(super) fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// How many processes the kernel has killed at the cap.
    pub(super) fn kills(&self) -> u64 {
        let files = self
            .folders
            .iter()
            .flat_map(|folder| ["memory.events", "memory.oom_control"].map(|name| folder.join(name)));
        files.flat_map(fs::read_to_string).find_map(|text| number_after("oom_kill", &text)).unwrap_or_default()
    }

    /// Waits for the last process to be gone.
    pub(super) fn remove(&mut self) {
        let _ = self.remover.wait();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.remove();
    }
}

fn is_unified(folder: &Path) -> bool {
    folder.join("cgroup.subtree_control").exists()
}

/// The nearest place to this process's own cgroup, so that the limits above that still hold.
fn parent_for(controller: &str, own: &str) -> Option<PathBuf> {
    let mut lines = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
    if let Some((name, path)) = lines.clone().find(|(names, _)| names.split(',').any(|name| name == controller)) {
        return Some(Path::new(ROOT).join(name).join(path)).filter(|folder| folder.is_dir());
    }
    // Under v2, a cgroup that has processes cannot hand a controller down.
    let own = Path::new(ROOT).join(lines.find(|(names, _)| names.is_empty())?.1);
    let hands_down = |folder: &&Path| {
        let enabled = fs::read_to_string(folder.join("cgroup.subtree_control")).unwrap_or_default();
        enabled.split_whitespace().any(|name| name == controller)
    };
    own.ancestors().find(hands_down).map(Path::to_owned)
}

/// Those of a rehearsal whose remover was killed too.
fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if let Some(owner) = entry.file_name().to_str().and_then(|name| name.strip_prefix(PREFIX))
            && !Path::new("/proc").join(owner).exists()
        {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

fn number_after(label: &str, table: &str) -> Option<u64> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines.find_map(|mut words| if words.next() == Some(label) { words.next()?.parse().ok() } else { None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caps_follow_from_what_is_free() {
        for (memory_mib, space_mib, available, expected) in [
            (None, None, 64_000, Some((4096, 2730))),
            (None, None, 800, Some((600, 400))),
            (Some(9000), None, 800, Some((9000, 6000))),
            (Some(100), Some(500), 800, Some((100, 100))),
            (None, Some(0), 800, None),
            (None, None, 20, None),
        ] {
            let caps = Caps::given(&Rehearse { memory_mib, space_mib, ..Rehearse::default() }, available);
            assert_eq!(caps.ok().map(|caps| (caps.memory_mib, caps.space_mib)), expected);
        }
    }
}
