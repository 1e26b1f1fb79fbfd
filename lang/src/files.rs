//! Finds the project's files, and reads them. Any of them may be a vault.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_ostext::to_path;

use crate::python::path;
use crate::vault::{self, Secrets};
use crate::{Error, Result, Source};

/// In bytes. A vault is four times the size of its text.
const MAX_FILE: u64 = 512 << 20;

impl Source {
    /// Reads a UTF-8 file, decrypting it if it is a vault and dropping a byte order mark.
    pub fn read(path: &Path, secrets: &Secrets) -> Result<Arc<Source>> {
        let (bytes, decrypted) = read_bytes(path, secrets)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            Error::new(format!("{} is not UTF-8 text (line {line})", path.display())).hint("save the file as UTF-8")
        })?;
        Ok(Source::of_file(path, &text, decrypted, secrets))
    }

    /// As [`Self::read`], for a template or settings, where a byte of another encoding is carried along.
    pub fn read_any_bytes(path: &Path, secrets: &Secrets) -> Result<Arc<Source>> {
        let (bytes, decrypted) = read_bytes(path, secrets)?;
        if [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| bytes.starts_with(*mark)) {
            return Err(Error::new(format!("{} is UTF-16 text", path.display())).hint("save the file as UTF-8"));
        }
        Ok(Source::of_file(path, &hostwright_ostext::from_bytes(&bytes), decrypted, secrets))
    }

    fn of_file(path: &Path, text: &str, decrypted: bool, secrets: &Secrets) -> Arc<Source> {
        if !decrypted && secrets.has_passwords() {
            secrets.mask.add_open_file(text);
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        if decrypted { Source::decrypted(path, text) } else { Source::new(path, text) }
    }
}

/// A file's content, and whether it had to be decrypted.
pub(crate) fn read_bytes(path: &Path, secrets: &Secrets) -> Result<(Vec<u8>, bool)> {
    crate::files_read::note(path);
    let bytes =
        read_within_limit(path).map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    if !vault::is_encrypted(&bytes) {
        return Ok((bytes, false));
    }
    Ok((secrets.decrypt(&bytes).map_err(|error| error.context(path.display()))?, true))
}

fn read_within_limit(path: &Path) -> io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // A pipe or a device has no size beforehand.
    if file.metadata()?.len() > MAX_FILE || file.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::other(format!("it is over {} MiB", MAX_FILE >> 20)));
    }
    Ok(bytes)
}

/// Where a name is looked for, in order: under `subfolder` and then directly, in each folder of the search path.
/// A role's `tasks` folder stands for the role as well.
pub(crate) fn candidates(search_path: &[PathBuf], subfolder: &str, name: &str) -> Vec<PathBuf> {
    if name.starts_with(['/', '~']) {
        return vec![to_path(&path::expand_user(name))];
    }
    let mut candidates = indexmap::IndexSet::new();
    for folder in search_path {
        let role = folder.parent().filter(|role| folder.ends_with("tasks") && is_role(role));
        if name.split('/').next() != Some(subfolder) {
            candidates.extend(
                role.into_iter().chain([folder.as_path()]).map(|base| base.join(subfolder).join(to_path(name))),
            );
        }
        candidates.insert(folder.join(to_path(name)));
    }
    candidates.into_iter().collect()
}

fn is_role(folder: &Path) -> bool {
    ["tasks/main.yml", "tasks/main.yaml", "meta/main.yml", "meta/main.yaml"]
        .iter()
        .any(|file| folder.join(file).exists())
}

/// Finds a file or folder as Ansible does. The search path should end with the playbook's folder.
pub fn find_file(search_path: &[PathBuf], subfolder: &str, name: &str) -> Result<PathBuf> {
    let candidates = candidates(search_path, subfolder, name);
    candidates.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
        let searched: String = candidates.iter().map(|path| format!("\n  {}", path.display())).collect();
        Error::new(format!("could not find '{name}'")).hint(format!("it was looked for as:{searched}"))
    })
}
