//! Runs the controller on the lab's network, and reads what it printed.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::{Lab, eventually};

/// How a host should end, and for a failure some words of its message.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expect {
    Works,
    Failed(&'static str),
    Unreachable(&'static str),
}

/// An inventory name, its variables, and how it should end.
pub(crate) type Case<'a> = (&'a str, &'a str, Expect);

pub(crate) struct Run<'a> {
    lab: &'a Lab,
    command: Command,
}

pub(crate) struct Running<'a> {
    lab: &'a Lab,
    log: File,
    child: Child,
}

pub(crate) struct Finished {
    pub(crate) status: Option<i32>,
    /// Both streams.
    pub(crate) output: String,
}

impl Lab {
    /// `hostwright run`.
    pub(crate) fn controller(&self, arguments: &[&str]) -> Run<'_> {
        self.command(&["run"]).args(arguments)
    }

    /// Any command of `hostwright`, with nothing from this machine's environment.
    pub(crate) fn command(&self, arguments: &[&str]) -> Run<'_> {
        self.program(env!("CARGO_BIN_EXE_hostwright")).args(arguments)
    }

    pub(crate) fn program(&self, program: &str) -> Run<'_> {
        let mut command = self.hosts_command();
        command
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOSTWRIGHT_AGENT_DIR"));
        command.env("NAME", &self.name).env("HOME", self.folder()).current_dir(self.folder());
        command.args(["ctl", program]);
        Run { lab: self, command }
    }

    /// Runs a playbook's text. Unless its variables say otherwise, each name is `root` with a key, on the host
    /// that it ends with (`full-h2`) or else on `h1`.
    pub(crate) fn play<'a>(&self, text: &str, hosts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Run<'_> {
        self.write("play.yml", text);
        self.play_file("play.yml", hosts)
    }

    pub(crate) fn play_file<'a>(&self, file: &str, hosts: impl IntoIterator<Item = (&'a str, &'a str)>) -> Run<'_> {
        self.inventory(hosts);
        self.controller(&["-i", "hosts.ini", file])
    }

    /// Writes `hosts.ini`, with names as [`Self::play`] takes them.
    pub(crate) fn inventory<'a>(&self, hosts: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let line = |(name, variables): (&str, &str)| {
            let number = name.rsplit_once('h').and_then(|(_, number)| number.parse().ok()).unwrap_or(1);
            format!("{name} ansible_host=10.77.0.{} {variables}\n", 10 + number)
        };
        let lines: String = hosts.into_iter().map(line).collect();
        self.write("hosts.ini", &format!("{lines}[all:vars]\nansible_user=root\nansible_private_key_file=key\n"));
    }

    /// Runs all the cases side by side, and checks how each ends.
    pub(crate) fn check(&self, play: &str, cases: &[Case]) -> Finished {
        self.check_with(play, cases, |run| run)
    }

    pub(crate) fn check_with(&self, play: &str, cases: &[Case], adjust: impl FnOnce(Run) -> Run) -> Finished {
        let finished = adjust(self.play(play, cases.iter().map(|(name, variables, _)| (*name, *variables)))).finish();
        finished.assert_ends(cases.iter().map(|(name, _, expect)| (*name, *expect)));
        finished
    }
}

impl<'a> Run<'a> {
    pub(crate) fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn stdin(mut self, text: &str) -> Self {
        self.lab.write("stdin", text);
        self.command.stdin(File::open(self.lab.path("stdin")).unwrap());
        self
    }

    pub(crate) fn start(mut self) -> Running<'a> {
        // A command that is still running keeps its own file.
        let _ = std::fs::remove_file(self.lab.path("output"));
        let log = File::create(self.lab.path("output")).unwrap();
        self.command.stdout(log.try_clone().unwrap()).stderr(log).process_group(0);
        let log = File::open(self.lab.path("output")).unwrap();
        Running { lab: self.lab, log, child: self.command.spawn().unwrap() }
    }

    pub(crate) fn finish(self) -> Finished {
        self.start().finish()
    }
}

impl Running<'_> {
    /// Signals the whole process group, as a terminal does.
    pub(crate) fn signal(&self, signal: Signal) {
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), signal);
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for a moment that must come before the run ends.
    #[track_caller]
    pub(crate) fn until(mut self, has_come: impl Fn() -> bool) -> Self {
        let mut is_over = || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            has_come() || self.has_ended()
        };
        let came = (0..3).any(|_| eventually(&mut is_over)) && !self.has_ended();
        assert!(came, "the moment never came:\n{}", self.lab.read("output"));
        self
    }

    /// As [`Self::finish`], for a run that may take three times the hang limit.
    pub(crate) fn finish_slowly(mut self) -> Finished {
        let _ = (0..2).any(|_| eventually(|| self.has_ended()));
        self.finish()
    }

    pub(crate) fn finish(mut self) -> Finished {
        let ended = eventually(|| self.has_ended());
        let output = std::io::read_to_string(&self.log).unwrap();
        assert!(ended, "the controller hangs:\n{output}");
        Finished { status: self.child.wait().unwrap().code(), output }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

impl Finished {
    /// A host's counters that are not zero, such as `ok=2 changed=1`.
    pub(crate) fn recap(&self, host: &str) -> String {
        let recap = self.output.rsplit_once("PLAY RECAP").map_or("", |(_, recap)| recap);
        let line = recap.lines().find(|line| line.starts_with(&format!("{host} ")) && line.contains(" ok="));
        let words = line.unwrap_or_else(|| panic!("no recap for {host}:\n{}", self.output)).split_whitespace();
        words.skip(2).filter(|counter| !counter.ends_with("=0")).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub(crate) fn assert_recap(&self, hosts: &[&str], expected: &str) {
        for host in hosts {
            assert_eq!(self.recap(host), expected, "{host}:\n{}", self.output);
        }
        assert_eq!(self.status, Some(0), "{}", self.output);
    }

    /// Checks each host's recap and message, and the exit status that Ansible gives for them together.
    #[track_caller]
    pub(crate) fn assert_ends<'a>(&self, hosts: impl IntoIterator<Item = (&'a str, Expect)>) {
        let (mut wrong, mut status) = (Vec::new(), 0);
        for (host, expect) in hosts {
            let recap = self.recap(host);
            let after = self.output.split_once(&format!("fatal: [{host}]")).map_or("", |(_, after)| after);
            let message = after.split("\nfatal: ").next().unwrap().split("\n\n").next().unwrap();
            let (right, least_status) = match expect {
                Expect::Works => (recap.contains("ok=") && !recap.contains("failed") && !recap.contains("unreach"), 0),
                Expect::Failed(words) => (recap.contains("failed=1") && message.contains(words), 2),
                Expect::Unreachable(words) => (recap.contains("unreachable=1") && message.contains(words), 4),
            };
            status = status.max(least_status);
            if !right {
                wrong.push(format!("{host}: expected {expect:?}, got {recap}"));
            }
        }
        assert!(wrong.is_empty(), "{}\n{}", wrong.join("\n"), self.output);
        assert_eq!(self.status, Some(status), "{}", self.output);
    }
}
