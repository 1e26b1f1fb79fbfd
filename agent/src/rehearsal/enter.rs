//! Starts a session in the copy, as the user who has logged in. `become` works from there as it does on the host.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{io, thread};

use hostwright_ostext::{from_os, to_os};
use hostwright_proto::LoginState;
use nix::sched::{CloneFlags, setns};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, getegid, geteuid, getgroups, setgid, setgroups, setuid};
use tokio::process::Command;
use tokio::sync::oneshot;

use super::sockets::{self, Network};
use super::{Step, seccomp};
use crate::SELF;
use crate::launch::{self, Pipes, Started};
use crate::worker::Process;

pub(crate) const ARGUMENT: &str = "rehearsal-session";
const START_LIMIT: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub(super) struct Entrance {
    /// The copy's first process.
    pub(super) init: u32,
    pub(super) cgroups: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    init: u32,
    uid: u32,
    gid: u32,
    umask: u32,
    folder: PathBuf,
    #[arg(long)]
    group: Vec<u32>,
    #[arg(long)]
    cgroup: Vec<PathBuf>,
}

pub(super) fn own_login() -> LoginState {
    // `umask` can only be read by setting it, which other threads would feel.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    LoginState {
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
        groups: getgroups().unwrap_or_default().into_iter().map(Gid::as_raw).collect(),
        umask: mask.unwrap_or(0o022),
        folder: from_os(std::env::current_dir().unwrap_or_else(|_| "/".into())),
        environment: std::env::vars_os().map(|(name, value)| (from_os(name), from_os(value))).collect(),
    }
}

pub(super) async fn start(
    entrance: Entrance,
    login: LoginState,
    network: Network,
) -> Result<(Started, Process), String> {
    let mut command = std::process::Command::new(SELF);
    command.arg0("hostwright-agent").arg(ARGUMENT);
    command.args([entrance.init, login.uid, login.gid, login.umask].map(|number| number.to_string()));
    command.arg(to_os(&login.folder)).args(login.groups.iter().map(|group| format!("--group={group}")));
    for folder in &entrance.cgroups {
        command.arg("--cgroup").arg(folder);
    }
    command.env_clear().envs(login.environment.iter().map(|(name, value)| (to_os(name), to_os(value))));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

    // The PID namespace and the filter are for all later children of a thread.
    let (runtime, (sender, spawned)) = (tokio::runtime::Handle::current(), oneshot::channel());
    let spawn = move || {
        let _runtime = runtime.enter();
        join(entrance.init, "pid")?;
        let listener = seccomp::confine_thread().cannot("install a seccomp filter")?;
        Ok::<_, io::Error>((Command::from(command).spawn()?, listener))
    };
    thread::spawn(move || drop(sender.send(spawn())));
    let started = async {
        let (mut child, listener) = spawned.await.map_err(io::Error::other)??;
        thread::spawn(move || sockets::serve(&listener, network));
        let started = launch::start(Pipes::of(&mut child)?, None, None, START_LIMIT).await?;
        Ok::<_, launch::Error>((started, Process::plain(child)))
    };
    started.await.map_err(|error| format!("cannot enter the rehearsal's copy: {error}"))
}

fn join(init: u32, kind: &str) -> io::Result<()> {
    let namespace = File::open(format!("/proc/{init}/ns/{kind}")).cannot("find the copy")?;
    setns(namespace, CloneFlags::empty()).cannot(format_args!("join the {kind} namespace"))
}

/// The new process's own first steps. It must have no other thread.
pub(crate) fn confine_self(arguments: &Arguments) -> io::Result<()> {
    for folder in &arguments.cgroup {
        fs::write(folder.join("cgroup.procs"), "0").cannot(format_args!("join {}", folder.display()))?;
    }
    // When the host itself runs out of memory, the rehearsal goes first.
    fs::write("/proc/self/oom_score_adj", "1000")?;
    // With the mounts comes another /proc, and with the user namespace the right to join the rest is gone.
    let user = File::open(format!("/proc/{}/ns/user", arguments.init))?;
    ["net", "ipc", "uts", "mnt"].iter().try_for_each(|kind| join(arguments.init, kind))?;
    setns(user, CloneFlags::CLONE_NEWUSER).cannot("join the user namespace")?;

    setgroups(&Vec::from_iter(arguments.group.iter().copied().map(Gid::from_raw)))?;
    setgid(arguments.gid.into())?;
    setuid(arguments.uid.into())?;
    nix::sys::prctl::set_dumpable(true)?;
    umask(Mode::from_bits_truncate(arguments.umask));
    std::env::set_current_dir(&arguments.folder).or_else(|_| std::env::set_current_dir("/"))
}
