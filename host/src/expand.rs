//! `~`, `$VARIABLE` and shell patterns in paths.

use std::env;
use std::path::{Path, PathBuf};

use hostwright_ostext::{from_os, to_path};
pub use hostwright_pyregex::glob;
use nix::unistd::{User, getuid};

use crate::Environment;
use crate::files::node;

/// A variable as the task sees it: its own `environment` over the agent's.
pub fn variable(name: &str, environment: &Environment) -> Option<String> {
    environment.get(name).cloned().or_else(|| env::var_os(name).map(from_os))
}

/// Expands variables and then a leading `~`. What is unknown stays as it is written.
pub fn text(text: &str, environment: &Environment) -> String {
    let text = variables(text, environment);
    let Some(after) = text.strip_prefix('~') else { return text };
    let (name, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let home_of = |user: nix::Result<Option<User>>| Some(from_os(user.ok()??.dir));
    let home = match name {
        "" => variable("HOME", environment).or_else(|| home_of(User::from_uid(getuid()))),
        name => home_of(User::from_name(name)),
    };
    match home {
        Some(home) if rest.is_empty() => home,
        Some(home) => format!("{}{rest}", home.trim_end_matches('/')),
        None => text,
    }
}

pub fn path(path: &str, environment: &Environment) -> PathBuf {
    to_path(&text(path, environment))
}

/// One spelling of a path, so that claims on it compare equal.
pub fn claimed(written: &str, environment: &Environment) -> String {
    canonical(&path(written, environment))
}

/// As [`claimed`], for a task that works on what a link points to.
pub fn claimed_through_link(written: &str, environment: &Environment) -> String {
    canonical(&node::followed(&path(written, environment)))
}

/// As [`without_linked_folders`], for a claim.
pub fn canonical(path: &Path) -> String {
    from_os(without_linked_folders(path))
}

/// An absolute path with no link among its folders, so that `/lib/x` and `/usr/lib/x` are one.
pub fn without_linked_folders(path: &Path) -> PathBuf {
    let path: PathBuf = path.components().collect();
    match path.file_name().filter(|_| path.is_absolute()) {
        Some(name) => node::resolve(node::parent(&path)).join(name),
        None => path,
    }
}

fn variables(text: &str, environment: &Environment) -> String {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let (name, tail) = after.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or_else(|| {
            after.split_at(after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len()))
        });
        match variable(name, environment) {
            Some(value) => expanded.push_str(&value),
            None => expanded.extend(["$", &after[..after.len() - tail.len()]]),
        }
        rest = tail;
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_what_is_known() {
        let environment = [("HOME", "/h"), ("A", "é")].map(|(name, value)| (name.into(), value.into())).into();
        for (written, expected) in [
            ("~/x", "/h/x"),
            ("~", "/h"),
            ("a/~", "a/~"),
            ("~no-such-user/x", "~no-such-user/x"),
            ("$A/${A}b/$Ab", "é/éb/$Ab"),
            ("$ $$ ${ ${} ${a=b} $é", "$ $$ ${ ${} ${a=b} $é"),
        ] {
            assert_eq!(text(written, &environment), expected);
        }
    }
}
