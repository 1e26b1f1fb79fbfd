//! What has changed in one overlay since it was last asked. Only its upper folder is walked.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::libc;
use ring::digest::{SHA256, digest};

/// A larger file counts as changed when it has been written.
const HASH_LIMIT: u64 = 4 << 20;
const TEXT_LIMIT: usize = 64 << 10;
/// What packages put there would use up the budget for text, and commands seldom edit it.
const OF_PACKAGES: [&str; 4] = ["/usr/include", "/usr/lib", "/usr/share", "/usr/src"];
/// The kernel's clock for files is coarse, so a file that is this fresh may change again under the same time.
const CLOCK_TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Content {
    Folder,
    Link(PathBuf),
    Hashed(Vec<u8>),
    Large { size: u64, modified: (i64, i64) },
    Special,
}

/// What is at a path.
#[derive(Clone, Debug)]
pub(super) struct State {
    pub(super) content: Content,
    pub(super) mode: u32,
    pub(super) uid: u32,
    pub(super) gid: u32,
    /// Only of a small text that every user can read.
    pub(super) text: Option<String>,
}

pub(super) struct Change {
    pub(super) path: PathBuf,
    pub(super) before: Option<State>,
    pub(super) after: Option<State>,
}

pub(super) struct Overlay {
    point: PathBuf,
    upper: PathBuf,
    lower: PathBuf,
    /// Every user can reach its point.
    is_public: bool,
    root: Option<Node>,
}

/// A path that the copy has touched.
#[derive(Default)]
struct Node {
    /// `None` if it is deleted.
    state: Option<State>,
    /// Its inode and the time of its last change, if those can be trusted to show the next.
    version: Option<(u64, i64, i64)>,
    /// The lower folder's other members show through.
    is_merged: bool,
    members: HashMap<OsString, Node>,
}

/// One walk.
pub(super) struct Scan<'a> {
    pub(super) changes: Vec<Change>,
    /// How much text may still be kept for diffs.
    text_budget: &'a mut usize,
    is_for_command: bool,
    began: SystemTime,
}

/// A path in each layer, and what its folder says of it.
struct Place {
    path: PathBuf,
    upper: PathBuf,
    lower: PathBuf,
    /// Whether the lower layer showed through here at the last walk, and whether it does now.
    was_merged: bool,
    is_merged: bool,
    /// Every user can reach it.
    is_public: bool,
}

impl Overlay {
    pub(super) fn new(point: PathBuf, upper: PathBuf, lower: PathBuf) -> Self {
        let is_open = |folder: &Path| fs::metadata(folder).is_ok_and(|found| found.mode() & 0o001 != 0);
        Self { is_public: point.ancestors().skip(1).all(is_open), point, upper, lower, root: None }
    }

    pub(super) fn scan(&mut self, scan: &mut Scan) {
        let Ok(found) = fs::metadata(&self.upper) else { return };
        let place = Place {
            path: self.point.clone(),
            upper: self.upper.clone(),
            lower: self.lower.clone(),
            was_merged: true,
            is_merged: true,
            is_public: self.is_public,
        };
        self.root = Some(scan.visit(&place, &found, self.root.take()));
    }
}

impl<'a> Scan<'a> {
    pub(super) fn new(text_budget: &'a mut usize, is_for_command: bool) -> Self {
        Self { changes: Vec::new(), text_budget, is_for_command, began: SystemTime::now() }
    }

    /// Compares a path of the upper folder with what was there.
    fn visit(&mut self, place: &Place, found: &Metadata, known: Option<Node>) -> Node {
        let mut known = known.unwrap_or_else(|| self.in_lower(place));
        let version = (found.ino(), found.ctime(), found.ctime_nsec());
        let was_merged = known.is_merged;
        if known.version != Some(version) {
            let is_whiteout = found.file_type().is_char_device() && found.rdev() == 0;
            let state = if is_whiteout { None } else { Some(self.read(&place.upper, found, place)) };
            known.is_merged = found.is_dir() && place.is_merged && !is_opaque(&place.upper) && is_folder(&place.lower);
            let before = std::mem::replace(&mut known.state, state.clone());
            self.note(&place.path, before, state);
            let changed_at = UNIX_EPOCH + Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
            known.version = (changed_at + CLOCK_TICK < self.began).then_some(version);
        }
        if found.is_dir() {
            self.visit_members(place, &mut known, was_merged);
        } else {
            known.members.clear();
        }
        known
    }

    fn visit_members(&mut self, folder: &Place, node: &mut Node, was_merged: bool) {
        let is_public = folder.is_public && node.state.as_ref().is_some_and(|state| state.mode & 0o001 != 0);
        let is_merged = node.is_merged;
        let place_of = |name: &OsString| Place {
            path: folder.path.join(name),
            upper: folder.upper.join(name),
            lower: folder.lower.join(name),
            was_merged,
            is_merged,
            is_public,
        };
        let mut gone = std::mem::take(&mut node.members);
        for entry in fs::read_dir(&folder.upper).into_iter().flatten().flatten() {
            let (name, Ok(found)) = (entry.file_name(), entry.metadata()) else { continue };
            let version = Some((found.ino(), found.ctime(), found.ctime_nsec()));
            let member = match gone.remove(&name) {
                Some(known) if known.version == version && !found.is_dir() => known,
                known => self.visit(&place_of(&name), &found, known),
            };
            node.members.insert(name, member);
        }
        // It was removed and made anew, which hides all that it had below.
        if was_merged && !is_merged {
            for name in fs::read_dir(&folder.lower).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
                if !node.members.contains_key(&name) && !gone.contains_key(&name) {
                    let hidden = self.in_lower(&place_of(&name));
                    gone.insert(name, hidden);
                }
            }
        }
        for (name, member) in gone {
            self.note(&folder.path.join(name), member.state, None);
        }
    }

    fn in_lower(&mut self, place: &Place) -> Node {
        let Some(found) = fs::symlink_metadata(&place.lower).ok().filter(|_| place.was_merged) else {
            return Node::default();
        };
        let state = Some(self.read(&place.lower, &found, place));
        Node { state, is_merged: found.is_dir(), ..Node::default() }
    }

    fn note(&mut self, path: &Path, before: Option<State>, after: Option<State>) {
        fn essence(state: &Option<State>) -> Option<(&Content, u32, u32, u32)> {
            state.as_ref().map(|state| (&state.content, state.mode, state.uid, state.gid))
        }
        *self.text_budget += before.as_ref().and_then(|state| state.text.as_ref()).map_or(0, String::len);
        if essence(&before) != essence(&after) {
            self.changes.push(Change { path: path.to_owned(), before, after });
        }
    }

    fn read(&mut self, path: &Path, found: &Metadata, place: &Place) -> State {
        let mut text = None;
        let content = if found.is_dir() {
            Content::Folder
        } else if found.is_symlink() {
            Content::Link(fs::read_link(path).unwrap_or_default())
        } else if !found.is_file() {
            Content::Special
        } else if let Some(bytes) = read_small(path, found) {
            let hash = digest(&SHA256, &bytes).as_ref().to_vec();
            let fits = bytes.len() <= TEXT_LIMIT.min(*self.text_budget);
            let is_wanted = self.is_for_command || !OF_PACKAGES.iter().any(|folder| place.path.starts_with(folder));
            if fits && is_wanted && place.is_public && found.mode() & 0o004 != 0 && !bytes.contains(&0) {
                text = String::from_utf8(bytes).ok();
                *self.text_budget -= text.as_ref().map_or(0, String::len);
            }
            Content::Hashed(hash)
        } else {
            Content::Large { size: found.len(), modified: (found.mtime(), found.mtime_nsec()) }
        };
        State { content, mode: found.mode() & 0o7777, uid: found.uid(), gid: found.gid(), text }
    }
}

fn read_small(path: &Path, found: &Metadata) -> Option<Vec<u8>> {
    if found.len() > HASH_LIMIT {
        return None;
    }
    // A daemon in the copy may have put something else there by now.
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    file.take(HASH_LIMIT).read_to_end(&mut bytes).ok().map(|_| bytes)
}

fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "trusted.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// Whiteouts and opaque folders take root, so the lab tests those.
    #[test]
    fn reports_each_change_once_and_keeps_only_public_text() {
        let folder = tempfile::tempdir().unwrap();
        let [lower, upper] = ["lower", "upper"].map(|name| folder.path().join(name));
        let write = |path: PathBuf, text: &str, mode| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            fs::set_permissions(path.parent().unwrap(), PermissionsExt::from_mode(0o755)).unwrap();
            fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
        };
        for (name, old, new, mode) in [("same", "a", "a", 0o644), ("edited", "a", "b", 0o644), ("key", "a", "b", 0o640)]
        {
            write(lower.join(name), old, mode);
            write(upper.join(name), new, mode);
        }
        write(upper.join("closed/new"), "c", 0o644);
        fs::set_permissions(upper.join("closed"), PermissionsExt::from_mode(0o750)).unwrap();

        let (mut overlay, mut budget) = (Overlay::new("/".into(), upper.clone(), lower), 1000);
        let mut changes = || {
            let mut scan = Scan::new(&mut budget, true);
            overlay.scan(&mut scan);
            let side = |state: Option<State>| state.map_or("none".into(), |state| state.text.unwrap_or("?".into()));
            let line =
                |change: Change| format!("{} {} {}", change.path.display(), side(change.before), side(change.after));
            let mut lines = Vec::from_iter(scan.changes.into_iter().map(line));
            lines.sort();
            lines
        };
        assert_eq!(changes(), ["/closed none ?", "/closed/new none ?", "/edited a b", "/key ? ?"]);
        assert_eq!(changes(), [""; 0]);
        write(upper.join("edited"), "c", 0o644);
        fs::remove_dir_all(upper.join("closed")).unwrap();
        assert_eq!(changes(), ["/closed ? none", "/edited b c"]);
    }
}
