//! Copies of the files that repairs overwrite.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::blobs::{SIZE_LIMIT, open_plain, pour};
use crate::resident::paths;

const COUNT_LIMIT: usize = 500;
const TOTAL_LIMIT: u64 = 2 * SIZE_LIMIT;
/// Leaves room for the time within the 255 bytes of a name.
const NAME_LIMIT: usize = 200;

pub(in crate::heal) struct Kept {
    original: PathBuf,
    pub(in crate::heal) copy: PathBuf,
}

/// None if there is no regular file at the path.
pub(in crate::heal) fn keep(original: &Path) -> io::Result<Option<Kept>> {
    if !original.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Ok(None);
    }
    let file = open_plain(original).map_err(paths::cannot("keep", original))?;
    if file.metadata()?.len() > SIZE_LIMIT {
        return Err(io::Error::other(format!("{} is too large to keep a copy of", original.display())));
    }
    let name = original.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
    let folder = super::path("kept");
    let copy = folder.join(format!("{time}{}", &name[name.len().saturating_sub(NAME_LIMIT)..]));
    paths::make_folder(&folder, 0o700)?;
    paths::replace_from(&copy, file.take(SIZE_LIMIT), 0o600)?;
    Ok(Some(Kept { original: original.into(), copy }))
}

impl Kept {
    /// Drops the copy if the repair left the content as it was.
    pub(in crate::heal) fn if_needed(self) -> Option<Self> {
        let hash = |file: io::Result<File>| pour(&file.ok()?, &mut io::sink()).ok();
        if hash(open_plain(&self.original)).is_some_and(|now| Some(now) == hash(File::open(&self.copy))) {
            let _ = fs::remove_file(&self.copy);
            return None;
        }
        Some(self)
    }
}

/// Removes the oldest copies that are over the limits.
pub(in crate::heal) fn prune() {
    let mut copies: Vec<fs::DirEntry> = super::files_in(&super::path("kept")).collect();
    copies.sort_by_key(|copy| std::cmp::Reverse(copy.file_name()));
    let mut total = 0;
    for (index, copy) in copies.iter().enumerate() {
        total += copy.metadata().map_or(0, |found| found.len());
        if index >= COUNT_LIMIT || total > TOTAL_LIMIT || copy.file_name().as_encoded_bytes().starts_with(b".") {
            let _ = fs::remove_file(copy.path());
        }
    }
}
