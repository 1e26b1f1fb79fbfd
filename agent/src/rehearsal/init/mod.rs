//! The copy's first process, and the handle to it. When it ends, the kernel ends the copy's processes and mounts.
//!
//! As the host's root it makes the namespaces, with the host's files (`overlays`) and the `kernel`'s. Last of all it
//! makes a user namespace, which owns nothing but the host name. So root in there has every user's files and processes,
//! and no say over mounts, devices, the network, the clock or the kernel.

mod kernel;
mod overlays;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::thread;

use hostwright_host::rehearsal::FOLDER;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use overlays::Builder;
pub(super) use overlays::Layer;
use serde::{Deserialize, Serialize};

use super::{Step, systemctl};
use crate::SELF;

pub(crate) const ARGUMENT: &str = "rehearsal-init";
const SYSLOG: &str = "/dev/log";
/// The source of a mount that has none.
const NONE: Option<&str> = None;

/// What the first process says when the copy is ready.
#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    /// Its descriptor of the tmpfs that holds all that the copy writes.
    scratch: RawFd,
    pub(super) layers: Vec<Layer>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Init {
    process: Child,
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
    scratch: File,
}

impl Init {
    pub(super) fn start(space_mib: u64) -> io::Result<(Self, Layout)> {
        // The first process can have no thread to wait with until it has made its user namespace.
        let silent_mounts =
            overlays::silent_mounts(&fs::read("/proc/self/mountinfo").cannot("read the host's mounts")?);
        let spawn = move || {
            unshare(CloneFlags::CLONE_NEWPID).cannot("make a PID namespace")?;
            let mut command = Command::new(SELF);
            command.arg0("hostwright-agent").args([ARGUMENT, &space_mib.to_string()]).args(silent_mounts).env_clear();
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
        };
        // The namespace is for all later children of a thread.
        let mut process = thread::spawn(spawn).join().map_err(|_| io::ErrorKind::Other)??;
        match Self::meet(&mut process) {
            Ok((orders, answers, scratch, layout)) => Ok((Self { process, orders, answers, scratch }, layout)),
            Err(error) => {
                let _ = process.kill().and_then(|()| process.wait());
                Err(error)
            }
        }
    }

    fn meet(process: &mut Child) -> io::Result<(ChildStdin, BufReader<ChildStdout>, File, Layout)> {
        let (orders, answers) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::NotConnected)?;
        let mut answers = BufReader::new(answers);
        let layout: Layout = read_answer(&mut answers)?;
        let folder = PathBuf::from(format!("/proc/{}", process.id()));
        for map in ["uid_map", "gid_map"] {
            let own = fs::read_to_string(Path::new("/proc/self").join(map))?;
            fs::write(folder.join(map), unchanged_ids(&own)).cannot("give the copy the host's users")?;
        }
        let scratch = File::open(folder.join(format!("fd/{}", layout.scratch)))?;
        Ok((orders, answers, scratch, layout))
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The way to the copy's tmpfs from outside.
    pub(super) fn scratch(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.scratch.as_raw_fd()).into()
    }

    /// The way to what the copy sees as [`FOLDER`].
    pub(super) fn own_folder(&self) -> PathBuf {
        self.scratch().join(kernel::OWN_FOLDER)
    }

    /// It is done from inside, where no link can lead to the host.
    pub(super) fn replace_systemctl(&mut self) -> io::Result<()> {
        self.orders.write_all(b"\n")?;
        read_answer(&mut self.answers)
    }

    pub(super) fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A map in which each of the ids of `own` stands for itself.
fn unchanged_ids(own: &str) -> String {
    let ranges = own.lines().filter_map(|line| {
        let mut fields = line.split_whitespace();
        fields.next().zip(fields.nth(1))
    });
    ranges.map(|(first, count)| format!("{first} {first} {count}\n")).collect()
}

fn read_answer<T: for<'a> Deserialize<'a>>(answers: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    if answers.read_line(&mut line)? == 0 {
        return Err(io::Error::other("the copy's first process has ended"));
    }
    serde_json::from_str::<Result<T, String>>(&line)?.map_err(io::Error::other)
}

fn answer<T: Serialize>(result: Result<&T, &io::Error>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(&result.map_err(ToString::to_string))?)
}

/// The first process itself. It lasts until its input ends, as that does when the agent is killed.
pub(crate) fn run(space_mib: u64, silent_mounts: &[PathBuf]) -> io::Result<()> {
    if std::process::id() != 1 {
        return Err(io::Error::other("only the agent starts this"));
    }
    let made = make_copy(space_mib, silent_mounts);
    answer(made.as_ref().map(|(layout, _)| layout))?;
    let mut scratch = Some(made?.1);
    SigSet::from(Signal::SIGCHLD).thread_block()?;
    thread::spawn(reap_orphans);
    while io::stdin().read(&mut [0])? == 1 {
        // By its first order the agent has its own, and has given the copy its users.
        if scratch.take().is_some() {
            discard_syslog()?;
        }
        answer(systemctl::install().as_ref())?;
    }
    Ok(())
}

fn make_copy(space_mib: u64, silent_mounts: &[PathBuf]) -> io::Result<(Layout, File)> {
    // Programs tell the host's init system by this name.
    let name = fs::read_to_string("/proc/1/comm").unwrap_or_default();
    unshare(CloneFlags::CLONE_NEWNS).cannot("make a mount namespace")?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).cannot("part the mounts from the host's")?;
    nix::sys::stat::umask(nix::sys::stat::Mode::from_bits_truncate(0o022));

    let table = fs::read("/proc/self/mountinfo").cannot("read the host's mounts")?;
    let program = File::open(SELF)?;
    let mounts = overlays::open_mounts(&table, silent_mounts);
    let (in_dev, others): (Vec<_>, Vec<_>) = mounts.into_iter().partition(|(mount, _)| mount.point.starts_with("/dev"));
    let mut builder = Builder::new(space_mib)?;
    builder.add_files_of_host(others)?;
    kernel::add_sys(&builder)?;
    kernel::add_proc(&mut builder)?;
    kernel::add_dev(&mut builder, program, &table)?;
    builder.add_files_of_host(in_dev)?;
    unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWIPC).cannot("make network and IPC namespaces")?;
    kernel::start_loopback(&builder)?;

    let scratch = builder.open_scratch()?;
    std::env::set_current_dir(builder.path_of("/"))?;
    nix::unistd::pivot_root(".", ".").cannot("enter the copy")?;
    umount2(".", MntFlags::MNT_DETACH).cannot("leave the host's mounts")?;
    std::env::set_current_dir("/")?;
    if !Path::new(FOLDER).is_dir() {
        return Err(io::Error::other("the copy is not the root"));
    }
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWUTS)
        .cannot("make a user namespace, which the sysctl user.max_user_namespaces must allow")?;
    nix::sys::prctl::set_name(&std::ffi::CString::new(name.trim())?)?;
    Ok((Layout { scratch: scratch.as_raw_fd(), layers: builder.layers, warnings: builder.warnings }, scratch))
}

/// `logger` fails where nothing listens.
fn discard_syslog() -> io::Result<()> {
    let socket = UnixDatagram::bind(SYSLOG)?;
    fs::set_permissions(SYSLOG, PermissionsExt::from_mode(0o666))?;
    thread::spawn(move || while socket.recv(&mut [0]).is_ok() {});
    Ok(())
}

fn reap_orphans() {
    while SigSet::from(Signal::SIGCHLD).wait().is_ok() {
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status != WaitStatus::StillAlive) {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_is_a_container_keeps_its_own_ids() {
        assert_eq!(unchanged_ids("         0          0 4294967295\n"), "0 0 4294967295\n");
        assert_eq!(unchanged_ids("0 100000 1000\n1000 1000 1\n"), "0 0 1000\n1000 1000 1\n");
    }
}
