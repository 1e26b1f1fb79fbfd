//! Paths on the controller.

use std::path::{Component, Path, PathBuf};

use hostwright_ostext::{from_os, to_path};

/// Expands `~` and `$VARIABLE`. A variable that is not set stays as it is written.
pub fn expand(path: &str) -> PathBuf {
    let home = || std::env::home_dir().map(from_os);
    to_path(&shellexpand::full_with_context_no_errors(path, home, |name| std::env::var_os(name).map(from_os)))
}

/// Makes a path absolute and removes `.` and `..`, without following links.
pub fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match part {
            Component::ParentDir => {
                clean.pop();
            }
            other => clean.push(other),
        }
    }
    clean
}

pub fn folder_of(file: &Path) -> PathBuf {
    absolute(file).parent().map(Path::to_owned).unwrap_or_default()
}

/// A path as a variable holds it.
pub fn to_value(path: &Path) -> hostwright_lang::Value {
    from_os(path).into()
}

/// The names in a folder, for suggestions.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| from_os(entry.file_name())).collect()
}

/// Makes the error of an operation on a path.
pub fn cannot<'a>(verb: &'a str, path: &'a Path) -> impl Fn(std::io::Error) -> hostwright_lang::Error + 'a {
    move |error| hostwright_lang::Error::new(format!("cannot {verb} {}: {error}", path.display()))
}
