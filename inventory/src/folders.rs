//! Finds the files that a folder, or a name without its extension, stands for.

use std::path::{Path, PathBuf};

use hostwright_lang::{Error, Result};

const EXTENSIONS: [&str; 3] = ["yml", "yaml", "json"];
/// Stops a link that leads back to its own folder.
const FOLDER_DEPTH_LIMIT: usize = 32;

/// The files that a name without its extension stands for: the first that exists, or all in a folder of that name.
pub fn find_vars_files(stem: &Path, bare_name_first: bool) -> Result<Vec<PathBuf>> {
    let mut candidates: Vec<PathBuf> =
        EXTENSIONS.iter().map(|extension| stem.with_added_extension(extension)).collect();
    candidates.insert(if bare_name_first { 0 } else { candidates.len() }, stem.to_owned());
    let Some(found) = candidates.into_iter().find(|path| path.exists()) else { return Ok(Vec::new()) };
    files_below(&found, &|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let known = |extension: &std::ffi::OsStr| path.is_file() && EXTENSIONS.iter().any(|known| extension == *known);
        !name.starts_with('.') && !name.ends_with('~') && path.extension().is_none_or(known)
    })
}

/// `path` itself if it is a file, or the files below it in order of name. `wanted` also decides which folders to enter.
pub fn files_below(path: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![(path.to_owned(), 0)];
    while let Some((path, depth)) = pending.pop() {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        if depth >= FOLDER_DEPTH_LIMIT {
            return Err(Error::new(format!("{} is over {FOLDER_DEPTH_LIMIT} folders deep", path.display())));
        }
        let entries = std::fs::read_dir(&path).and_then(|list| list.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> =
            entries.map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
        entries.sort();
        pending.extend(entries.into_iter().rev().filter(|entry| wanted(entry)).map(|entry| (entry, depth + 1)));
    }
    Ok(files)
}
