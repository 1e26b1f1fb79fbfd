//! The shell script that finds or receives the program on the far side, and becomes it.

use std::path::Path;

use shell_words::quote;

use super::{MARK, Program};

const USER: &str = "u=$(id -u)";
const HOME: &str = r#""$HOME/.hostwright""#;
/// Anyone can create these names first, so the script uses one only if it is a real folder that the user owns.
const SHARED: &str = r#""/var/tmp/.hostwright-$u" "/tmp/.hostwright-$u" "/dev/shm/.hostwright-$u""#;
/// Hardening guides leave programs allowed here. It comes last, since it is emptied when the user logs out.
const RUNTIME: &str = r#""/run/user/$u/.hostwright-$u""#;
/// Where the .deb and the .rpm put the agent. fapolicyd trusts it there.
const PACKAGED: &str = "/usr/bin/hostwright-agent";

const FUNCTIONS: [&str; 2] = [
    r#"mine() { [ -L "$1" ] && return 1; [ -d "$1" ] && [ -O "$1" ]; }"#,
    // A file's mode and mount do not tell whether a policy lets it run.
    r#"denied() { "$@" </dev/null >/dev/null 2>&1; [ $? = 126 ]; }"#,
];

/// Starts `program` from the first folder that holds it, or stores it in the first that has room and allows programs.
pub struct Script {
    role: Role,
    /// `ansible_remote_tmp`, as a word of the shell.
    preferred: Option<String>,
    key: String,
    keyed_bytes: u64,
    size: u64,
    reuse: bool,
    machine: Option<&'static str>,
}

enum Role {
    Agent,
    Worker { own_file: String },
}

impl Script {
    /// For a login. `preferred` is tried first; it may have a leading `~`, and variables.
    pub fn for_agent(program: &Program, preferred: Option<&str>) -> Self {
        Self::new(Role::Agent, program, preferred)
    }

    /// For another user, who can usually run the agent's own file.
    pub(crate) fn for_worker(program: &Program, preferred: Option<&str>, own_file: &Path) -> Self {
        Self::new(Role::Worker { own_file: own_file.to_string_lossy().into_owned() }, program, preferred)
    }

    fn new(role: Role, program: &Program, preferred: Option<&str>) -> Self {
        Self {
            role,
            preferred: preferred.map(folder_word),
            key: program.key.clone(),
            keyed_bytes: program.keyed_bytes,
            size: program.size,
            reuse: true,
            machine: None,
        }
    }

    /// Uploads the program even if a copy is there, for a copy that would not start.
    pub fn replacing(self) -> Self {
        Self { reuse: false, ..self }
    }

    /// Lets a host of another architecture say so before it looks for room, which it may not have for two agents.
    pub fn only_on(self, machine: &'static str) -> Self {
        Self { machine: Some(machine), ..self }
    }

    /// One line with no `!`, so that it also passes through a csh or fish login shell.
    pub fn text(&self) -> String {
        let Self { key, keyed_bytes, size, .. } = self;
        let mut lines = Vec::new();
        match &self.role {
            Role::Agent => {
                lines.extend(self.opening());
                lines.extend([
                    format!(r#"p={PACKAGED}; packaged() {{ [ -L $p ] && return 1; $p --version >/dev/null 2>&1; }}"#),
                    format!(r#"same() {{ packaged && [ $(wc -c <$p) -eq {size} ] && case $(head -c {keyed_bytes} $p | sha256sum) in {key}*) exec $p $a;; esac; }}"#),
                    // Root may start any copy there, but an untrusted program cannot open scripts or start itself.
                    "[ -e /run/fapolicyd.pid ] && same".to_owned(),
                ]);
                // The usual folder needs no program to name it.
                lines.extend(self.preferred.is_none().then(|| self.stored_copies(HOME)));
                lines.extend([USER.to_owned(), self.stored_copies(&self.folders())]);
                lines.extend(self.machine.map(|machine| {
                    format!(r#"[ "$(uname -sm)" = "Linux {machine}" ] || {{ echo {MARK}send $(uname -sm); exit 1; }}"#)
                }));
                lines.push("same".to_owned());
                lines.extend(self.upload());
                lines.push(format!("packaged && echo {MARK}packaged && exec $p $a"));
            }
            Role::Worker { own_file } => {
                if self.reuse {
                    let (file, argument) = (quote(own_file), crate::WORK_ARGUMENT);
                    lines.push(format!("[ -x {file} ] && echo {MARK}cached && exec {file} {argument}"));
                }
                lines.extend(self.opening());
                lines.extend([USER.to_owned(), self.stored_copies(&self.folders())]);
                lines.extend(self.upload());
            }
        }
        lines.push(format!("echo {MARK}nowhere; exit 1"));
        lines.join("; ")
    }

    fn opening(&self) -> [String; 2] {
        let argument = if matches!(self.role, Role::Agent) { crate::SERVE_ARGUMENT } else { crate::WORK_ARGUMENT };
        [format!("n=hostwright-agent-{}; a={argument}", self.key), FUNCTIONS.join("; ")]
    }

    fn folders(&self) -> String {
        let preferred = self.preferred.as_ref().map(|folder| format!(r#"{folder}"/.hostwright-$u" "#));
        let preferred = preferred.unwrap_or_default();
        match self.role {
            Role::Agent => format!("{preferred}{HOME} {SHARED} {RUNTIME}"),
            // A service account's home often holds its data.
            Role::Worker { .. } => format!("{preferred}{SHARED} {HOME} {RUNTIME}"),
        }
    }

    /// Starts the first. When they are being replaced, it removes those that the next run would try in vain.
    fn stored_copies(&self, folders: &str) -> String {
        let action = match self.reuse {
            true => format!(r#"echo {MARK}cached && exec "$d/$n" $a"#),
            false => r#"denied "$d/$n" --version && rm -f "$d/$n""#.to_owned(),
        };
        format!(r#"for d in {folders}; do mine "$d" && [ -x "$d/$n" ] && {action}; done"#)
    }

    /// Every fault of a folder is found before the upload has begun, when another folder can still be tried.
    fn upload(&self) -> Vec<String> {
        let size = self.size;
        let next_folder = |cause: &str| format!(r#"{{ rm -f "$t"; echo "$d: {cause}" >&2; continue; }}"#);
        let full = next_folder("full or read-only");
        let mut lines = Vec::from_iter(
            self.preferred.iter().map(|folder| format!("(umask 077; mkdir -p -- {folder}) 2>/dev/null")),
        );
        lines.extend([
            format!(r#"for d in {}; do t="$d/upload.$$""#, self.folders()),
            r#"(umask 077; mkdir "$d") 2>/dev/null"#.to_owned(),
            r#"mine "$d" && chmod 700 "$d" 2>/dev/null || { echo "$d: cannot be made, or is not a folder of this user" >&2; continue; }"#
                .to_owned(),
            // The folder keeps others out. The mode lets a worker run the file through a descriptor.
            format!(r#"{{ cat /bin/sh >"$t" && chmod 755 "$t"; }} 2>/dev/null || {full}"#),
            format!(r#"[ -x "$t" ] || {}"#, next_folder("mounted noexec")),
            format!(r#"denied "$t" -c : && {}"#, next_folder("a policy such as fapolicyd denies programs there")),
            format!(r#"{{ head -c {size} /dev/zero >"$t"; }} 2>/dev/null || {full}"#),
            format!(r#"echo {MARK}send $(uname -sm)"#),
            format!(
                r#"head -c {size} >"$t" && [ $(wc -c <"$t") -eq {size} ] && mv -f "$t" "$d/$n" || {{ rm -f "$t"; exit 1; }}"#
            ),
            r#"find "$d" -type f "(" -name "hostwright-agent-*" -o -name "upload.*" ")" -mtime +7 -delete 2>/dev/null"#
                .to_owned(),
            r#"exec "$d/$n" $a; done"#.to_owned(),
        ]);
        lines
    }
}

/// A word in which the shell expands a leading `~`, `$NAME` and `${NAME}`, and nothing else.
fn folder_word(folder: &str) -> String {
    let (mut word, mut rest) = match folder.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (r#""$HOME""#.to_owned(), rest),
        _ => (String::new(), folder),
    };
    let mut literal = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        literal += before;
        rest = match leading_variable(after) {
            Some((name, after)) => {
                word += &format!(r#"{}"${name}""#, quote(&std::mem::take(&mut literal)));
                after
            }
            None => {
                literal.push('$');
                after
            }
        };
    }
    word + &quote(&(literal + rest))
}

/// `NAME` or `{NAME}`, and what follows it.
fn leading_variable(text: &str) -> Option<(&str, &str)> {
    let is_of_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (name, rest) = match text.strip_prefix('{') {
        Some(inner) => inner.split_once('}')?,
        None => text.split_at(text.find(|c| !is_of_name(c)).unwrap_or(text.len())),
    };
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_of_name);
    is_name.then_some((name, rest))
}

/// A command for any login shell that runs `script` in the POSIX one.
pub fn shell_command(script: &str) -> String {
    format!("/bin/sh -c {}", quote(script))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folders_variables_are_expanded_and_the_rest_stays_text() {
        for (folder, expected) in [
            ("~", "/home/a b"),
            ("~/.ansible/tmp", "/home/a b/.ansible/tmp"),
            ("$HOME/x", "/home/a b/x"),
            ("/tmp/.ansible-${USER}x/$USER", "/tmp/.ansible-opsx/ops"),
            ("/it's/$(id)/`id`/${USER:-x}/$1/*/$", "/it's/$(id)/`id`/${USER:-x}/$1/*/$"),
        ] {
            let mut shell = std::process::Command::new("/bin/sh");
            shell.args(["-c", &format!("printf '[%s]' {}", folder_word(folder))]);
            let printed = shell.env("HOME", "/home/a b").env("USER", "ops").output().unwrap().stdout;
            assert_eq!(String::from_utf8_lossy(&printed), format!("[{expected}]"));
        }
    }
}
