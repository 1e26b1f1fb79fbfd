//! Lets a root process act as another user, as a login would, with no sudo in between.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::io;
use std::path::Path;

use hostwright_host::program::SYSTEM_PATH;
use nix::unistd::{User, initgroups, setgid, setuid};

/// Where a login gets the system's own variables: the locale on Rocky and on Ubuntu, then everything else.
const ENVIRONMENT_FILES: [&str; 3] = ["/etc/locale.conf", "/etc/default/locale", "/etc/environment"];

/// An account by its name, or by its number with or without sudo's `#`.
pub(crate) fn find(user: &str) -> io::Result<User> {
    let numbered = || User::from_uid(user.trim_start_matches('#').parse::<u32>().ok()?.into()).ok()?;
    let missing = || io::Error::new(io::ErrorKind::NotFound, format!("there is no user {user} on this host"));
    User::from_name(user)?.or_else(numbered).ok_or_else(missing)
}

/// Makes this whole process that user's, for good.
pub(crate) fn assume(user: &str) -> io::Result<()> {
    let account = find(user)?;
    initgroups(&CString::new(account.name)?, account.gid)?;
    setgid(account.gid)?;
    Ok(setuid(account.uid)?)
}

/// As [`assume`], and as after a login the user's programs can open this process's files through `/proc`.
pub(crate) fn log_in(user: &str) -> io::Result<()> {
    assume(user)?;
    Ok(nix::sys::prctl::set_dumpable(true)?)
}

/// All the variables that the user's login starts with, for `command.env_clear().envs(..)`.
pub(crate) fn login_environment(user: &str) -> io::Result<BTreeMap<String, OsString>> {
    let account = find(user)?;
    let mut environment = BTreeMap::from([("PATH".to_owned(), SYSTEM_PATH.into())]);
    for text in ENVIRONMENT_FILES.iter().filter_map(|file| std::fs::read(file).ok()) {
        let text = hostwright_ostext::from_bytes(&text);
        environment
            .extend(assignments(&text).map(|(name, value)| (name.into(), hostwright_ostext::to_path(value).into())));
    }
    let runtime = format!("/run/user/{}", account.uid);
    if Path::new(&runtime).is_dir() {
        environment.insert("XDG_RUNTIME_DIR".to_owned(), runtime.into());
    }
    let own = [
        ("HOME", account.dir.into()),
        ("SHELL", account.shell.into()),
        ("USER", account.name.clone().into()),
        ("LOGNAME", account.name.into()),
    ];
    environment.extend(own.map(|(name, value)| (name.to_owned(), value)));
    Ok(environment)
}

fn assignments(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let usable = pairs.filter(move |(name, value)| is_name(name) && !value.contains('\0'));
    usable.map(|(name, value)| (name, value.trim_matches(['"', '\''])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_variables_as_people_write_them() {
        let text = "# A=comment\nPATH=\"/a:/b\"\r\n  export http_proxy='http://p/?a=b'\nno value\n=x\nEMPTY=";
        let expected = [("PATH", "/a:/b"), ("http_proxy", "http://p/?a=b"), ("EMPTY", "")];
        assert_eq!(Vec::from_iter(assignments(text)), expected);
    }

    #[test]
    fn finds_a_user_by_name_or_number() {
        for user in ["root", "0", "#0"] {
            assert_eq!(login_environment(user).unwrap()["LOGNAME"], "root");
        }
        assert_eq!(find("no such").unwrap_err().to_string(), "there is no user no such on this host");
    }
}
