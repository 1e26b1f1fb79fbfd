//! Copies of the files that repairs overwrite.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hostwright_host::journal::Keeper;

use super::blobs::{SIZE_LIMIT, copy_hashing, open_plain};
use crate::resident::paths;

/// No copy is removed sooner, so that it is there when somebody misses the file.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Older copies go when there are more than this.
const COUNT_LIMIT: usize = 500;
const TOTAL_LIMIT: u64 = 2 * SIZE_LIMIT;
/// Leaves room for the time within the 255 bytes of a name.
const NAME_LIMIT: usize = 200;

/// Lists the folder once for a whole check.
#[derive(Default)]
pub(in crate::heal) struct KeptFiles(Option<Stock>);

struct Stock {
    count: usize,
    total: u64,
    /// Those that may go, with their sizes. The oldest is the last.
    old: Vec<(PathBuf, u64)>,
}

impl Keeper for KeptFiles {
    fn keep(&mut self, original: &Path) -> io::Result<PathBuf> {
        let file = open_plain(original).map_err(paths::cannot("keep", original))?;
        let (size, folder) = (file.metadata()?.len(), super::path("kept"));
        if size > SIZE_LIMIT {
            return Err(io::Error::other(format!("{} is too large to keep a copy of", original.display())));
        }
        let stock = self.0.get_or_insert_with(|| Stock::of(&folder));
        stock.make_room(size);
        if stock.total + size > TOTAL_LIMIT {
            let (original, folder) = (original.display(), folder.display());
            return Err(io::Error::other(format!("there is no room to keep {original}: clear out {folder}")));
        }
        let name = original.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
        let copy = folder.join(format!("{time}{}", &name[name.len().saturating_sub(NAME_LIMIT)..]));
        paths::make_folder(&folder, 0o700)?;
        paths::replace_from(&copy, file.take(SIZE_LIMIT), 0o600)?;
        (stock.count, stock.total) = (stock.count + 1, stock.total + size);
        Ok(copy)
    }
}

impl KeptFiles {
    /// Removes a copy whose original still has that content. Says whether it did.
    pub(in crate::heal) fn drop_if_needless(&mut self, original: &Path, copy: &Path) -> bool {
        let hash = |file: io::Result<File>| copy_hashing(&file.ok()?, &mut io::sink()).ok();
        let is_needless = hash(open_plain(original)).is_some_and(|now| Some(now) == hash(File::open(copy)));
        if is_needless && let (Some(stock), Ok(found)) = (&mut self.0, copy.metadata()) {
            stock.remove(copy, found.len());
        }
        is_needless
    }
}

impl Stock {
    fn of(folder: &Path) -> Self {
        let mut stock = Self { count: 0, total: 0, old: Vec::new() };
        for copy in super::files_in(folder) {
            let Ok(found) = copy.metadata() else { continue };
            (stock.count, stock.total) = (stock.count + 1, stock.total + found.len());
            if copy.file_name().as_encoded_bytes().starts_with(b".") {
                // A crash has left it half written.
                stock.remove(&copy.path(), found.len());
            } else if found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                stock.old.push((copy.path(), found.len()));
            }
        }
        stock.old.sort_by(|a, b| b.cmp(a));
        stock
    }

    fn make_room(&mut self, size: u64) {
        while (self.count >= COUNT_LIMIT || self.total + size > TOTAL_LIMIT)
            && let Some((oldest, size)) = self.old.pop()
        {
            self.remove(&oldest, size);
        }
    }

    fn remove(&mut self, copy: &Path, size: u64) {
        if fs::remove_file(copy).is_ok() {
            (self.count, self.total) = (self.count.saturating_sub(1), self.total.saturating_sub(size));
        }
    }
}
