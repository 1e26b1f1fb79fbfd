//! One test's own hosts, and a scratch folder that the controller runs in.

mod cluster;
mod converge;
mod effects;
mod enroll;
mod gitlab_config;
mod host;
mod pipeline;
mod run;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

pub(crate) use cluster::{Cluster, KUBECTL, MANIFESTS, OLDER, assert_changes};
pub(crate) use host::{Host, KEPT, assert_says, unit};
pub(crate) use pipeline::{Pipeline, Trigger};
pub(crate) use run::{Expect, Finished, Run, Running};
use tempfile::TempDir;

/// Only a hang reaches this.
const HANG_LIMIT: Duration = Duration::from_secs(300);
pub(crate) const PING: &str = "[{hosts: all, gather_facts: false, tasks: [ping: ]}]";
/// Variables for `ops` with a key, whose sudo asks for the password.
pub(crate) const OPS: &str = "ansible_user=ops ansible_become_password=labpass";

pub(crate) struct Lab {
    name: String,
    scratch: TempDir,
}

/// A path in the repository's `tests` folder.
pub(crate) fn tests_path(path: &str) -> String {
    format!("{}/../tests/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn lab_folder() -> PathBuf {
    std::env::var_os("LAB").expect("LAB is not set: run this suite with tests/lab/run.sh").into()
}

impl Lab {
    /// Boots `h1` to `hN`. The scratch folder gets their `key` and `known_hosts`, and an `ssh_config` that stands in
    /// for the user's and the system's.
    pub(crate) fn up(count: usize) -> Self {
        Self::of_kinds(&vec!["debian"; count])
    }

    /// As [`Self::up`], with one host of each of these kinds: `debian`, or a file in `kinds/`.
    pub(crate) fn of_kinds(kinds: &[&str]) -> Self {
        static NUMBER: AtomicU32 = AtomicU32::new(0);
        assert!(nix::unistd::geteuid().is_root(), "the lab suite needs root: see tests/lab/README.md");
        let prefix = std::env::var("LAB_PREFIX").unwrap_or_else(|_| format!("suite{}", std::process::id()));
        let name = format!("{prefix}-{}", NUMBER.fetch_add(1, Ordering::Relaxed));
        let state = lab_folder().join("run").join(&name);
        let lab = Self { name, scratch: TempDir::new().unwrap() };
        output_of(lab.hosts_command().env("KINDS", kinds.join(" ")).args(["up", &kinds.len().to_string()]));
        fs::copy(state.join("id_ed25519"), lab.path("key")).unwrap();
        fs::copy(state.join("known_hosts"), lab.path("known_hosts")).unwrap();
        lab.write("ansible.cfg", "[ssh_connection]\nssh_args = -F ssh_config\ntimeout = 120\n");
        lab.ssh_config("");
        lab
    }

    /// `hosts.sh` with these arguments. It must succeed.
    pub(crate) fn hosts(&self, arguments: &[&str]) -> String {
        output_of(self.hosts_command().args(arguments))
    }

    /// Another of the lab's scripts, for these hosts. It must succeed.
    pub(crate) fn script(&self, name: &str, arguments: &[&str]) -> String {
        output_of(self.script_command(name).args(arguments))
    }

    fn hosts_command(&self) -> Command {
        self.script_command("hosts.sh")
    }

    fn script_command(&self, name: &str) -> Command {
        let mut command = Command::new(tests_path(&format!("lab/{name}")));
        command.env("NAME", &self.name).stdin(Stdio::null());
        command
    }

    /// Runs a script as root on a host. It must succeed.
    pub(crate) fn on(&self, host: &str, script: &str) -> String {
        self.hosts(&["exec", host, "sh", "-ec", script])
    }

    /// Runs a script in the scratch folder. It must succeed.
    pub(crate) fn here(&self, script: &str) -> String {
        output_of(Command::new("sh").args(["-ec", script]).current_dir(self.folder()).stdin(Stdio::null()))
    }

    /// Whether a script succeeds on a host.
    pub(crate) fn holds(&self, host: &str, script: &str) -> bool {
        self.hosts_command().args(["exec", host, "sh", "-ec", script]).output().unwrap().status.success()
    }

    pub(crate) fn wait_until(&self, host: &str, script: &str) {
        assert!(eventually(|| self.holds(host, script)), "never true on {host}: {script}\n{}", self.on(host, "ps -ef"));
    }

    /// Copies a small text file from the scratch folder to a host.
    pub(crate) fn put(&self, host: &str, file: &str, path: &str) {
        self.put_text(host, &self.read(file), path);
    }

    pub(crate) fn put_text(&self, host: &str, text: &str, path: &str) {
        self.hosts(&["exec", host, "sh", "-ec", r#"printf %s "$1" >"$2""#, "-", text, path]);
    }

    /// Copies a program from this machine to a host.
    pub(crate) fn put_program(&self, host: &str, file: &Path, path: &str) {
        let content = fs::File::open(file).unwrap();
        output_of(self.hosts_command().args(["exec", host, "install", "-D", "/dev/stdin", path]).stdin(content));
    }

    /// Gives a host's sshd more settings, and lets one address log in, or fail to, many times at once.
    pub(crate) fn sshd(&self, host: &str, settings: &str) {
        self.write("sshd.conf", &format!("MaxStartups 100\nPerSourcePenalties no\n{settings}\n"));
        self.put(host, "sshd.conf", "/etc/ssh/sshd_config.d/00-test.conf");
        self.on(host, "systemctl restart ssh");
    }

    pub(crate) fn ssh_config(&self, first: &str) {
        let last = "Match all\nIdentityFile /nonexistent\nGlobalKnownHostsFile /dev/null\n";
        self.write(
            "ssh_config",
            &format!("{first}\n{last}UserKnownHostsFile {}\n", self.path("known_hosts").display()),
        );
    }

    pub(crate) fn folder(&self) -> &Path {
        self.scratch.path()
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder().join(file)
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    pub(crate) fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(file)).unwrap()).into_owned()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var_os("KEEP").is_some() {
            self.scratch.disable_cleanup(true);
            return eprintln!("kept: NAME={} and {}", self.name, self.folder().display());
        }
        let down = self.hosts_command().arg("down").status().is_ok_and(|status| status.success());
        assert!(down || std::thread::panicking(), "the lab {} did not go down", self.name);
    }
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed ({}):\n{stdout}{stderr}", output.status);
    stdout.trim_end().to_owned()
}

/// Whether something comes true before the hang limit.
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > HANG_LIMIT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    true
}
