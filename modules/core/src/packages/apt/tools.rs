//! Running apt's programs: their locks, their caches, and keeping services from starting.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Instant;

use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, Intent, wait};
use hostwright_proto as proto;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

pub(super) const DPKG_LOCK: &str = "/var/lib/dpkg/lock-frontend";
pub(crate) const ARCHIVES_LOCK: &str = "/var/cache/apt/archives/lock";
/// In seconds, for the modules that have no argument for it.
pub(crate) const LOCK_TIMEOUT: i64 = 600;
const LISTS_LOCK: &str = "/var/lib/apt/lists/lock";
const POLICY: &str = "/usr/sbin/policy-rc.d";
const KEPT_POLICY: &str = "/usr/sbin/policy-rc.d.hostwright-kept";
const OUR_POLICY: &str = "#!/bin/sh\n# For the duration of one hostwright task.\n";

pub(crate) fn tool<'a>(name: &str, context: &Context<'a>) -> Result<Program<'a>> {
    let program =
        Program::tool(name, context)?.env("DEBIAN_FRONTEND", "noninteractive").env("DEBIAN_PRIORITY", "critical");
    // Even a query renews apt's caches and logs if it may.
    let unwritten = ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache=", "-oDir::Log::Planner="];
    Ok(if context.intent == Intent::Preview { program.args(unwritten) } else { program })
}

/// When the package lists were last refreshed, in seconds and nanoseconds.
pub(super) fn refreshed_at() -> (i64, i64) {
    let stamp = ["/var/lib/apt/periodic/update-success-stamp", "/var/lib/apt/lists"]
        .iter()
        .find_map(|path| fs::metadata(path).ok());
    stamp.map_or((0, 0), |stamp| (stamp.mtime(), stamp.mtime_nsec()))
}

pub(crate) fn refresh(task: &proto::Apt, context: &Context, warnings: &mut Vec<String>) -> Result<()> {
    let mut tries = 0;
    loop {
        wait_for(LISTS_LOCK, task, context)?;
        let output = tool("apt-get", context)?.args(["-oAPT::Update::Error-Mode=any", "update"]).live().run()?;
        tries += 1;
        if output.rc == 0 {
            return Ok(());
        }
        if tries >= task.update_cache_retries() || output.stderr.contains("Permission denied") {
            refuse!("Failed to update apt cache after {tries} tries: {}", output.complaint());
        }
        let seconds = (1 << (tries - 1).min(16)).min(task.update_cache_retry_max_delay()).max(0);
        warnings.push(format!("Failed to update apt cache, trying again in {seconds} s: {}", output.complaint()));
        wait::sleep(wait::seconds(seconds), context)?;
    }
}

pub(crate) fn wait_for_dpkg(context: &Context) -> Result<()> {
    wait_for(DPKG_LOCK, &proto::Apt { lock_timeout: Some(LOCK_TIMEOUT), ..Default::default() }, context)
}

/// Waits until no other process holds one of apt's locks.
pub(crate) fn wait_for(lock: &str, task: &proto::Apt, context: &Context) -> Result<()> {
    let Some(first) = holder(lock) else { return Ok(()) };
    context.link.notice(&format!("Waiting for process {first} to release {lock}"));
    let start = Instant::now();
    while let Some(process) = holder(lock) {
        if start.elapsed().as_secs().cast_signed() >= task.lock_timeout() {
            let remedy = if task.lock_timeout() == LOCK_TIMEOUT { "" } else { "; raise lock_timeout to wait longer" };
            refuse!("Failed to lock apt for exclusive operation: process {process} holds {lock}{remedy}");
        }
        wait::sleep(wait::TICK, context)?;
    }
    Ok(())
}

fn holder(lock: &str) -> Option<i32> {
    let mut query = libc::flock { l_type: libc::F_WRLCK as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(File::open(lock).ok()?, FcntlArg::F_GETLK(&mut query)).ok()?;
    (query.l_type != libc::F_UNLCK as i16).then_some(query.l_pid)
}

/// Runs a transaction while `policy-rc.d` exits with `status`.
pub(super) fn with_policy<T>(status: Option<i64>, door: &Door, transaction: impl FnOnce() -> Result<T>) -> Result<T> {
    // A task that was killed may have left its own behind.
    restore_policy(door)?;
    let Some(status) = status else { return transaction() };
    if Path::new(POLICY).symlink_metadata().is_ok() {
        door.rename(POLICY, KEPT_POLICY).cannot("set aside", POLICY)?;
    }
    let file = door.create_file(POLICY, 0o755);
    let written = file.and_then(|mut file| file.write_all(format!("{OUR_POLICY}exit {status}\n").as_bytes()));
    let result = written.cannot("write", POLICY).and_then(|()| transaction());
    restore_policy(door).and(result)
}

fn restore_policy(door: &Door) -> Result<()> {
    if Path::new(KEPT_POLICY).symlink_metadata().is_ok() {
        return door.rename(KEPT_POLICY, POLICY).cannot("restore", POLICY);
    }
    if fs::read(POLICY).is_ok_and(|script| script.starts_with(OUR_POLICY.as_bytes())) {
        return door.remove_file(POLICY).map(drop).cannot("remove", POLICY);
    }
    Ok(())
}
