//! Python's `glob`.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_ostext::{from_os, to_path};

use crate::fnmatch;

/// The paths that match a shell pattern, sorted. A relative pattern starts from `base`, which may be empty.
/// Wildcards pass over hidden names, and a final slash takes only folders.
pub fn glob(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let start = if pattern.starts_with('/') { Path::new("/") } else { base };
    let mut found = vec![start.to_owned()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        if part.contains(['*', '?', '[']) {
            found = found.iter().flat_map(|folder| matching_entries(folder, part)).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(to_path(part)));
        }
    }
    found.retain(|path| if pattern.ends_with('/') { path.is_dir() } else { path.symlink_metadata().is_ok() });
    found.sort();
    found
}

/// A folder that cannot be read has none.
fn matching_entries(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(Path::new(".").join(folder)) else { return Vec::new() };
    let mut matching = Vec::new();
    for entry in entries.flatten() {
        let name = from_os(entry.file_name());
        if (pattern.starts_with('.') || !name.starts_with('.')) && fnmatch(pattern, &name) {
            matching.push(folder.join(entry.file_name()));
        }
    }
    matching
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
    }
}
