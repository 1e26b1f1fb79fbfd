//! The host's processes, as far as an undo must mind them.

use std::fs;
use std::path::Path;

use crate::storage::device::entries;

fn field(process: &Path, name: &str) -> Option<String> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next())?.into())
}

/// The names of the programs that this one was started by, such as sudo and sshd.
pub(super) fn ancestors() -> Vec<String> {
    let (mut names, mut process) = (Vec::new(), Path::new("/proc/self").to_owned());
    while let Some(parent) = field(&process, "PPid") {
        process = Path::new("/proc").join(parent);
        names.extend(field(&process, "Name"));
    }
    names
}

/// A process of this user that is neither a service's nor one of our own workers, by its name and number.
pub(super) fn of_login(uid: &str) -> Option<String> {
    let is_foreign = |process: &Path| {
        let groups = fs::read_to_string(process.join("cgroup")).unwrap_or_default();
        let is_service = groups.contains(".service") && !groups.contains("/ssh.service") && !groups.contains("/sshd.");
        let line = fs::read(process.join("cmdline")).unwrap_or_default();
        let is_worker = line.starts_with(b"hostwright-agent\0")
            || field(process, "Name").is_some_and(|name| name.starts_with("hostwright"));
        // A process that has ended has no command line.
        !is_service && !is_worker && !line.is_empty()
    };
    let mut own = entries("/proc".as_ref()).filter(|process| field(process, "Uid").as_deref() == Some(uid));
    let process = own.find(|process| is_foreign(process))?;
    Some(format!("{} ({})", field(&process, "Name")?, field(&process, "Pid")?))
}
