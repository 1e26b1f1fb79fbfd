//! A scratch folder of files, and the program run in it with a bare environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_hostwright");

/// A file in `tests/sources`, or the one that `tests/sources/run.sh` has just made in its place.
pub(crate) fn sample(name: &str) -> String {
    let fresh = std::env::var_os("FRESH_SAMPLES").map(|folder| PathBuf::from(folder).join(name));
    let kept = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tests/sources").join(name);
    fs::read_to_string(fresh.filter(|file| file.exists()).unwrap_or(kept)).unwrap()
}

pub(crate) struct Project(TempDir);

pub(crate) struct Ran {
    pub(crate) status: i32,
    /// Standard output, then standard error, without the project's own path or the stars of banners.
    pub(crate) text: String,
}

impl Project {
    /// Has the local hosts `a` and `b`. A file that starts with `#!` is executable.
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("ansible.cfg", "[defaults]\ninventory = hosts.ini\n");
        project.write("hosts.ini", "[web]\na\nb\n[all:vars]\nansible_connection=local\n");
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// `play.yml` runs these tasks on `a`. Their first line is line 4.
    pub(crate) fn with_tasks(tasks: &str) -> Self {
        Self::new(&[("play.yml", &format!("- hosts: a\n  gather_facts: false\n  tasks:\n{tasks}\n"))])
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    /// Writes one of the files that outside programs made.
    pub(crate) fn write_sample(&self, name: &str, source: &str) {
        self.write(name, &sample(source));
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shell_words::split(line).unwrap()).current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", "/usr/bin:/bin").env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        // Whatever Ansible this machine has must not take part.
        command.env("HOSTWRIGHT_PYTHON", "/no/python");
        // Root's usual place would be this machine's own.
        command.env("HOSTWRIGHT_HISTORY_FOLDER", self.0.path().join(".history"));
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.finish(&mut self.command(PROGRAM, line))
    }

    /// Runs a shell script in which `$H` is the program.
    pub(crate) fn shell(&self, script: &str) -> Ran {
        self.finish(self.command("sh", "-c").arg(script).env("H", PROGRAM))
    }

    fn finish(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let text = text.replace(&self.path("").display().to_string(), "");
        let is_banner = |line: &str| line.starts_with(|c: char| c.is_ascii_uppercase()) && line.ends_with("*********");
        let lines = text.lines().map(|line| if is_banner(line) { line.trim_end_matches('*') } else { line }.trim_end());
        Ran { status: output.status.code().unwrap_or(-1), text: lines.map(|line| format!("{line}\n")).collect() }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn expect(&self, status: i32, pieces: &[&str]) -> &Self {
        for piece in pieces {
            assert!(self.text.contains(piece), "this is missing:\n{piece}\nfrom:\n{}", self.text);
        }
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub(crate) fn lacks(&self, piece: &str) -> &Self {
        assert!(!self.text.contains(piece), "'{piece}' is in:\n{}", self.text);
        self
    }
}

/// Waits for something that must happen, for long enough that only a hang fails.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < limit, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}
