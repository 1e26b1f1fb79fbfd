//! Downloads that are made before their task's turn. Each is known by its checksum, so it is what the task would get.
//!
//! They have no name on the disk, and so go with the process.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::statvfs::statvfs;
use nix::unistd::User;

use crate::door::Door;
use crate::failure::{Attempt, Result};
use crate::files::checksum;
use crate::files::draft::Draft;
use crate::files::work_folder::WorkFolder;
use crate::{Context, wait};

/// `/tmp` is often in memory.
const PLACES: [&str; 2] = ["/var/tmp", "/var/cache"];
/// Each takes a descriptor.
const MOST_FILES: usize = 256;
/// All that is kept takes at most one part in so many of the free space.
const SHARE_OF_FREE_SPACE: u64 = 4;
/// A task waits for a download only while that grows. An earlier task may have opened a better way.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(10);

static STORE: Mutex<Store> = Mutex::new(Store { kept: BTreeMap::new(), asked_for: BTreeSet::new(), underway: None });

struct Store {
    kept: BTreeMap<String, Prefetched>,
    /// By their own tasks, so it is too late for these.
    asked_for: BTreeSet<String>,
    underway: Option<Underway>,
}

struct Underway {
    keys: BTreeSet<String>,
    folder: PathBuf,
    bytes: u64,
    grown: Instant,
}

pub struct Prefetched {
    pub file: File,
    /// What the server said.
    pub summary: String,
    bytes: u64,
}

/// The downloads of one task, while they are made.
pub struct Batch {
    folder: WorkFolder,
    keys: BTreeSet<String>,
}

fn store() -> MutexGuard<'static, Store> {
    STORE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One that is no mount of its own, since an open file would keep a task from unmounting that.
fn place() -> Option<&'static Path> {
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    PLACES.map(Path::new).into_iter().find(|place| device(place) == device("/var".as_ref()))
}

/// How many more bytes may be downloaded.
pub fn room() -> u64 {
    let space = place().and_then(|place| statvfs(place).ok());
    let free = space.map_or(0, |space| space.blocks_available().saturating_mul(space.fragment_size()));
    let kept: u64 = store().kept.values().map(|kept| kept.bytes).sum();
    (free.saturating_add(kept) / SHARE_OF_FREE_SPACE).saturating_sub(kept)
}

/// Whether there can be anything to [`take`].
pub fn has_any() -> bool {
    let store = store();
    !store.kept.is_empty() || store.underway.is_some()
}

/// `None` leaves the download to the task.
pub fn take(key: &str, context: &Context) -> Option<Prefetched> {
    loop {
        let mut store = store();
        store.asked_for.insert(key.into());
        if let Some(kept) = store.kept.remove(key) {
            tracing::debug!(bytes = kept.bytes, "downloaded ahead");
            return Some(kept);
        }
        let underway = store.underway.as_mut().filter(|underway| underway.keys.contains(key))?;
        if underway.has_stalled() {
            return None;
        }
        drop(store);
        wait::sleep(TICK, context).ok()?;
    }
}

impl Underway {
    fn has_stalled(&mut self) -> bool {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let bytes = files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
        if bytes != self.bytes {
            (self.bytes, self.grown) = (bytes, Instant::now());
        }
        self.grown.elapsed() > PATIENCE
    }
}

impl Batch {
    /// For those of `keys` that are still needed, the most useful first. The caller runs one batch at a time.
    pub fn begin(keys: impl IntoIterator<Item = String>) -> Result<Option<Self>> {
        let mut store = store();
        let is_needed = |key: &String| !store.kept.contains_key(key) && !store.asked_for.contains(key);
        let keys: BTreeSet<String> =
            keys.into_iter().filter(is_needed).take(MOST_FILES.saturating_sub(store.kept.len())).collect();
        let Some(place) = place().filter(|_| !keys.is_empty()) else { return Ok(None) };
        let folder = WorkFolder::inside(place)?;
        let path = folder.path().join("partial");
        folder.make_folder("partial")?;
        store.underway = Some(Underway { keys: keys.clone(), folder: path, bytes: 0, grown: Instant::now() });
        Ok(Some(Self { folder, keys }))
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("partial").join(name)
    }

    pub fn create(&self, name: &str) -> Result<File> {
        File::create_new(self.path(name)).cannot("write", self.path(name))
    }

    /// For a program that downloads as an account of its own, if the host has that.
    pub fn open_to(&self, user: &str) -> Result<()> {
        let Ok(Some(user)) = User::from_name(user) else { return Ok(()) };
        let partial = self.path("");
        std::os::unix::fs::chown(&partial, Some(user.uid.as_raw()), None)
            .and_then(|()| fs::set_permissions(&partial, PermissionsExt::from_mode(0o700)))
            .and_then(|()| fs::set_permissions(self.folder.path(), PermissionsExt::from_mode(0o711)))
            .cannot("hand over", partial)
    }

    pub fn keep(&self, key: &str, name: &str, summary: String) -> Result<()> {
        let path = self.path(name);
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path);
        let file = file.cannot("read", &path)?;
        let bytes = file.metadata().cannot("read", &path)?.len();
        store().kept.insert(key.into(), Prefetched { file, summary, bytes });
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        store().underway = None;
    }
}

impl Prefetched {
    /// Puts it where a package manager would have downloaded it, if it has this SHA-256. No history covers such a cache.
    pub fn put_in_cache(mut self, path: &Path, sha256: &str, _: &Door) -> Result<()> {
        let mut draft = Draft::of(path, 0o600).cannot("write", path)?;
        let found = checksum::copy_hashing(&mut self.file, &mut draft.file()).cannot("write", path)?;
        if checksum::hex(&found) != sha256 {
            return Err(format!("the download for {} has another checksum", path.display()).into());
        }
        draft
            .file()
            .set_permissions(PermissionsExt::from_mode(0o644))
            .and_then(|()| draft.replace())
            .cannot("write", path)
    }
}
