//! Python's `os.path` and `glob`, on the controller.

use std::path::{Path, PathBuf};

use hostwright_ostext::to_path;
use hostwright_pyregex::glob;

pub(crate) fn text(path: &Path) -> String {
    hostwright_ostext::from_os(path)
}

/// `dirname` and `basename`.
pub(crate) fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (head, tail) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    let trimmed = head.trim_end_matches(separators);
    (if trimmed.is_empty() { head } else { trimmed }, tail)
}

pub(crate) fn split_extension(path: &str) -> (&str, &str) {
    let name = split(path, &['/']).1.trim_start_matches('.');
    path.split_at(name.rfind('.').map_or(path.len(), |at| path.len() - name.len() + at))
}

pub(crate) fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

pub(crate) fn normalize(path: &str) -> String {
    let root = match path.bytes().take_while(|byte| *byte == b'/').count() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut parts: Vec<&str> = Vec::new();
    for part in components(path) {
        if part != ".." || (root.is_empty() && parts.last().is_none_or(|last| *last == "..")) {
            parts.push(part);
        } else {
            parts.pop();
        }
    }
    if root.is_empty() && parts.is_empty() { ".".into() } else { root.to_owned() + &parts.join("/") }
}

pub(crate) fn absolute(path: &str) -> String {
    normalize(&text(&std::env::current_dir().unwrap_or_default().join(to_path(path))))
}

pub(crate) fn relative(path: &str, start: &str) -> String {
    let (path, start) = (absolute(path), absolute(start));
    let shared = components(&path).zip(components(&start)).take_while(|(a, b)| a == b).count();
    let parts: Vec<&str> =
        components(&start).skip(shared).map(|_| "..").chain(components(&path).skip(shared)).collect();
    normalize(&parts.join("/"))
}

/// Resolves links as far as the path exists.
pub(crate) fn real(path: &str) -> String {
    let whole = std::env::current_dir().unwrap_or_default().join(to_path(path));
    let resolved =
        whole.ancestors().find_map(|base| Some(base.canonicalize().ok()?.join(whole.strip_prefix(base).ok()?)));
    normalize(&text(&resolved.unwrap_or(whole)))
}

/// Replaces a leading `~` or `~name` by that home folder.
pub fn expand_user(path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.to_owned() };
    let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match user {
        "" => std::env::home_dir(),
        _ => nix::unistd::User::from_name(user).ok().flatten().map(|user| user.dir),
    };
    home.map_or_else(|| path.to_owned(), |home| text(&home) + rest)
}

/// `$NAME` and `${NAME}`. One that is not set stays as written.
pub(crate) fn expand_variables(path: &str) -> String {
    let mut pieces = path.split('$');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let bare = piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        let (name, rest) = piece.strip_prefix('{').and_then(|piece| piece.split_once('}')).unwrap_or(bare);
        out += &std::env::var_os(name)
            .map_or_else(|| format!("${piece}"), |value| hostwright_ostext::from_os(value) + rest);
    }
    out
}

/// The files that a pattern matches, sorted. Wildcards pass over hidden names.
pub(crate) fn glob_files(pattern: &str) -> Vec<PathBuf> {
    let mut found = glob(Path::new(""), pattern);
    found.retain(|path| path.is_file());
    found
}

/// What a folder holds, sorted. Nothing if it cannot be read.
pub(crate) fn names(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| hostwright_ostext::from_os(entry.file_name())).collect();
    names.sort();
    names
}
