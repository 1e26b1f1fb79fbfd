//! Paths by shell patterns.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hostwright_ostext::{from_os, to_path};

use crate::fnmatch;

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// Wildcards pass over hidden names, and over folders that cannot be read.
    Shell,
    Exhaustive,
}

/// The paths that match, sorted, as Python has them. A relative pattern starts from `base`, which may be empty.
/// Wildcards pass over hidden names, and a final slash takes only folders.
pub fn glob(base: &Path, pattern: &str) -> Vec<PathBuf> {
    walk(base, pattern, Manner::Shell).unwrap_or_default()
}

/// As [`glob`], with hidden names too, as Go's programs have it. A folder that cannot be read is an error.
pub fn glob_all(base: &Path, pattern: &str) -> io::Result<Vec<PathBuf>> {
    walk(base, pattern, Manner::Exhaustive)
}

fn walk(base: &Path, pattern: &str, manner: Manner) -> io::Result<Vec<PathBuf>> {
    let start = if pattern.starts_with('/') { Path::new("/") } else { base };
    let mut found = vec![start.to_owned()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        if !part.contains(['*', '?', '[']) {
            found.iter_mut().for_each(|path| path.push(to_path(part)));
            continue;
        }
        for folder in std::mem::take(&mut found) {
            match matching_entries(&folder, part, manner) {
                Ok(entries) => found.extend(entries),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(_) if manner == Manner::Shell => {}
                Err(error) => return Err(error),
            }
        }
    }
    found.retain(|path| if pattern.ends_with('/') { path.is_dir() } else { path.symlink_metadata().is_ok() });
    found.sort();
    Ok(found)
}

fn matching_entries(folder: &Path, pattern: &str, manner: Manner) -> io::Result<Vec<PathBuf>> {
    let takes_hidden = manner == Manner::Exhaustive || pattern.starts_with('.');
    let mut matching = Vec::new();
    for entry in fs::read_dir(Path::new(".").join(folder))? {
        let file_name = entry?.file_name();
        let name = from_os(&file_name);
        if (takes_hidden || !name.starts_with('.')) && fnmatch(pattern, &name) {
            matching.push(folder.join(file_name));
        }
    }
    Ok(matching)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_a_shell_does() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("d")).unwrap();
        for file in ["b.conf", "a.conf", ".hidden.conf", "d/c.conf"] {
            fs::write(folder.path().join(file), "").unwrap();
        }
        let base = format!("{}/", folder.path().display());
        for (pattern, expected) in [
            ("*.conf", "a.conf b.conf"),
            (".*", ".hidden.conf"),
            ("*/*.conf", "d/c.conf"),
            ("*/", "d"),
            ("d/./[a-c].con?", "d/./c.conf"),
            ("a.conf", "a.conf"),
            ("missing", ""),
            (&format!("{base}a*"), "a.conf"),
        ] {
            let found = glob(folder.path(), pattern).into_iter().map(|path| from_os(path).replace(&base, ""));
            assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{pattern}");
        }
        assert_eq!(glob_all(folder.path(), "*.conf").unwrap()[0], folder.path().join(".hidden.conf"));
    }
}
