//! The user's SSH settings for one host, as `ssh -G` resolves them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::{Uid, User};
use tokio::process::Command;

use super::file_list;
use crate::{Result, Unreachable};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const ALGORITHM_LISTS: [&str; 4] = ["kexalgorithms", "hostkeyalgorithms", "ciphers", "macs"];

pub(super) struct Config {
    settings: HashMap<String, Vec<String>>,
    /// False only if it is certain that no option and no file names one of `ALGORITHM_LISTS`.
    pub(super) may_choose_algorithms: bool,
}

/// `said` is what `ssh -v` has said, which names each file that it has read.
fn may_choose_algorithms(arguments: &[String], said: &str) -> bool {
    let names_a_list = |text: &str| ALGORITHM_LISTS.iter().any(|list| text.to_ascii_lowercase().contains(list));
    // Other options can hide a `-c` or an `-m`, as in `-4c`.
    let is_other_option = |word: &String| word.starts_with('-') && !["-o", "-F"].contains(&word.as_str());
    let files =
        Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("debug1: Reading configuration data ")));
    let file_may_choose = |file: &&str| {
        let text =
            Some(file).filter(|file| Path::new(file).is_file()).and_then(|file| std::fs::read_to_string(file).ok());
        text.is_none_or(|text| text.lines().any(|line| !line.trim_start().starts_with('#') && names_a_list(line)))
    };
    arguments.iter().any(|word| is_other_option(word) || names_a_list(word))
        || files.is_empty()
        || files.iter().any(file_may_choose)
}

impl Config {
    /// Asks OpenSSH, the only program that gets every `Match` and `Include` right. It does not connect.
    pub(super) async fn resolve(program: &str, arguments: &[String], host: &str) -> Result<Self> {
        let output = Command::new(program)
            .args(["-G", "-T", "-v"])
            .args(arguments)
            .args(["--", host])
            .stdin(Stdio::null())
            .output()
            .await
            .map_err(|error| {
                Unreachable::new(format!(
                    "cannot run {program} to read the SSH settings: {error}; install the OpenSSH client"
                ))
            })?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let complaints = said.lines().filter(|line| !line.starts_with("debug") && !line.starts_with("OpenSSH_"));
            let cause = complaints.take_while(|line| !line.starts_with("usage:")).collect::<Vec<_>>().join("; ");
            return Err(Unreachable::new(format!("ssh refuses the settings for {host}: {cause}")));
        }
        let may_choose_algorithms = may_choose_algorithms(arguments, &said);
        Ok(Self { may_choose_algorithms, ..Self::parse(&String::from_utf8_lossy(&output.stdout)) })
    }

    /// What `program` does with no config. A wrapper that cannot say has no such settings.
    pub(super) async fn built_in(program: &str) -> Self {
        let arguments = ["-F", "/dev/null"].map(str::to_owned);
        Self::resolve(program, &arguments, "localhost").await.unwrap_or_else(|_| Self::parse(""))
    }

    pub(super) fn parse(text: &str) -> Self {
        let mut settings = HashMap::<String, Vec<String>>::new();
        for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
            settings.entry(key.to_ascii_lowercase()).or_default().push(value.to_owned());
        }
        Self { settings, may_choose_algorithms: true }
    }

    pub(super) fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.settings.get(key).into_iter().flatten().map(String::as_str).filter(|value| *value != "none")
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !matches!(value, "no" | "false"))
    }

    pub(super) fn hostname(&self) -> &str {
        self.get("hostname").unwrap_or_default()
    }

    pub(super) fn user(&self) -> &str {
        self.get("user").unwrap_or_default()
    }

    pub(super) fn port(&self) -> u16 {
        self.get("port").and_then(|port| port.parse().ok()).unwrap_or(22)
    }

    pub(super) fn timeout(&self) -> Duration {
        let seconds = self.get("connecttimeout").and_then(|seconds| seconds.parse().ok());
        seconds.filter(|seconds| *seconds > 0).map_or(DEFAULT_TIMEOUT, Duration::from_secs)
    }

    /// `ServerAliveInterval` and `ServerAliveCountMax`.
    pub(super) fn keepalive(&self) -> (Option<Duration>, usize) {
        let seconds = self.get("serveraliveinterval").and_then(|seconds| seconds.parse().ok());
        let count = self.get("serveralivecountmax").and_then(|count| count.parse().ok());
        (seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs), count.unwrap_or(3))
    }

    /// The name that known_hosts files use.
    pub(super) fn known_as(&self) -> String {
        match (self.get("hostkeyalias"), self.port()) {
            (Some(alias), _) => alias.to_owned(),
            (None, 22) => self.hostname().to_owned(),
            (None, port) => format!("[{}]:{port}", self.hostname()),
        }
    }

    pub(super) fn agent_socket(&self) -> Option<PathBuf> {
        match self.settings.get("identityagent").and_then(|values| values.first()).map(String::as_str) {
            None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK").map(PathBuf::from),
            Some("none") => None,
            Some(socket) => self.socket(socket),
        }
    }

    /// The agent that the host may use. One that is named never gives way to the login agent.
    pub(super) fn forwarded_agent(&self) -> Option<PathBuf> {
        match self.get("forwardagent")? {
            "no" | "false" => None,
            "yes" | "true" => self.agent_socket(),
            socket => self.socket(socket),
        }
    }

    /// A path, or `$VARIABLE`.
    fn socket(&self, written: &str) -> Option<PathBuf> {
        match written.strip_prefix('$') {
            Some(variable) => std::env::var_os(variable).map(PathBuf::from),
            None => Some(self.path(written)),
        }
    }

    /// `ssh -G` has expanded these already.
    pub(super) fn user_known_hosts(&self) -> Vec<PathBuf> {
        self.get("userknownhostsfile").map(|line| file_list::split(line, in_home)).unwrap_or_default()
    }

    pub(super) fn global_known_hosts(&self) -> Vec<PathBuf> {
        let split = |line| file_list::split(line, |file| self.path(file));
        self.get("globalknownhostsfile").map(split).unwrap_or_default()
    }

    /// Fills in `~`, `%h` and its kin, and `${VARIABLE}`. A variable that is not set stays as it is written.
    pub(super) fn path(&self, written: &str) -> PathBuf {
        let mut pieces = written.split("${");
        let mut expanded = self.expand(pieces.next().unwrap_or_default());
        for piece in pieces {
            expanded += &match piece.split_once('}').and_then(|(name, rest)| Some((std::env::var(name).ok()?, rest))) {
                Some((value, rest)) => value + &self.expand(rest),
                None => format!("${{{}", self.expand(piece)),
            };
        }
        in_home(&expanded)
    }

    /// Fills in `%h` and its kin.
    pub(super) fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            if character != '%' {
                expanded.push(character);
                continue;
            }
            expanded += &match characters.next() {
                Some('h') => self.hostname().to_owned(),
                Some('n') => self.get("host").unwrap_or(self.hostname()).to_owned(),
                Some('k') => self.get("hostkeyalias").map_or_else(|| self.expand("%n"), str::to_owned),
                Some('p') => self.port().to_string(),
                Some('r') => self.user().to_owned(),
                Some('u') => local_user().0,
                Some('d') => local_user().1.display().to_string(),
                Some('i') => Uid::current().to_string(),
                Some('l') => local_host(),
                Some('L') => local_host().split('.').next().unwrap_or_default().to_owned(),
                Some('%') | None => "%".to_owned(),
                Some(other) => format!("%{other}"),
            };
        }
        expanded
    }
}

/// Expands a leading `~/` or `~user/`.
fn in_home(path: &str) -> PathBuf {
    let expanded = path.strip_prefix('~').and_then(|rest| rest.split_once('/')).and_then(|(user, rest)| {
        let home = if user.is_empty() { local_user().1 } else { User::from_name(user).ok()??.dir };
        Some(home.join(rest))
    });
    expanded.unwrap_or_else(|| path.into())
}

fn local_host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

/// Name and home from the account database, which OpenSSH believes rather than `$HOME`.
fn local_user() -> (String, PathBuf) {
    User::from_uid(Uid::current()).ok().flatten().map(|user| (user.name, user.dir)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwards_only_the_agent_that_is_meant() {
        for (setting, expected) in [("no", None), ("yes", Some("/login")), ("/own", Some("/own")), ("$NOT_SET", None)] {
            let config = Config::parse(&format!("identityagent /login\nforwardagent {setting}\n"));
            assert_eq!(config.forwarded_agent(), expected.map(PathBuf::from), "{setting}");
        }
    }

    #[test]
    fn expands_tokens_and_names_the_host_as_known_hosts_does() {
        let config = Config::parse("host web\nhostname 192.0.2.7\nport 2200\nuser ops\nproxycommand none\n");
        assert_eq!(config.expand("nc %h %p # %r@%n 100%%"), "nc 192.0.2.7 2200 # ops@web 100%");
        assert_eq!(config.known_as(), "[192.0.2.7]:2200");
        assert_eq!(config.get("proxycommand"), None);
        assert_eq!(Config::parse("hostname a\nport 2200\nhostkeyalias b\n").known_as(), "b");
    }

    #[test]
    fn algorithms_count_as_chosen_wherever_they_may_be() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = format!("debug1: Reading configuration data {}\r\n", file.path().display());
        for (text, arguments, said, expected) in [
            ("#  Ciphers aes128-ctr\nPort 2222", "-o User=ops", read.as_str(), false),
            ("Host *\r\n\tMACS=hmac-sha2-256", "", &read, true),
            ("", "-o Ciphers=aes128-ctr", &read, true),
            ("", "-4caes128-ctr", &read, true),
            ("", "", "debug1: Reading configuration data /dev/fd/63", true),
            ("", "", "a wrapper that does not say what it reads", true),
        ] {
            std::fs::write(file.path(), text).unwrap();
            let words = Vec::from_iter(arguments.split_whitespace().map(str::to_owned));
            assert_eq!(may_choose_algorithms(&words, said), expected, "{text} {arguments} {said}");
        }
    }
}
