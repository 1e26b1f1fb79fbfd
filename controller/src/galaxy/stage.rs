//! Keeps new roles and collections beside their places until all are complete, then renames them in.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_lang::{Error, Result};

use super::cannot;

/// One name, so that the next installation clears what a killed one has left.
const WORK: &str = ".hostwright-galaxy";

#[derive(Default)]
pub(super) struct Stage {
    /// Each work folder, with the lock on the folder that it is in.
    areas: Vec<(PathBuf, File)>,
    /// Those that did not exist, outermost first.
    made: Vec<PathBuf>,
    count: usize,
    moves: Vec<Move>,
}

struct Move {
    new: PathBuf,
    place: PathBuf,
    /// Where what is in the place goes.
    old: PathBuf,
    what: String,
}

impl Stage {
    /// An empty folder on the same filesystem as `home`.
    pub(super) fn scratch(&mut self, home: &Path) -> Result<PathBuf> {
        let work = home.join(WORK);
        if !self.areas.iter().any(|(known, _)| *known == work) {
            self.make(home)?;
            let lock = File::open(home).map_err(cannot("open", home))?;
            let identity = |file: &File| file.metadata().ok().map(|found| (found.dev(), found.ino()));
            // Roles and collections may share a folder under two names.
            if !self.areas.iter().any(|(_, held)| identity(held) == identity(&lock)) {
                lock.lock().map_err(cannot("lock", home))?;
                let _ = fs::remove_dir_all(&work);
            }
            self.areas.push((work.clone(), lock));
        }
        self.count += 1;
        let folder = work.join(self.count.to_string());
        fs::create_dir_all(&folder).map_err(cannot("make", &folder))?;
        Ok(folder)
    }

    fn make(&mut self, folder: &Path) -> Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        self.made.extend(missing.into_iter().rev());
        fs::create_dir_all(folder).map_err(cannot("make", folder))
    }

    /// `new` is in a scratch folder of `home`, and will be `name` there.
    pub(super) fn add(&mut self, new: PathBuf, home: &Path, name: &str, what: String) -> Result<()> {
        let place = home.join(name);
        if place.is_symlink() || place.join(".git").exists() {
            let error = Error::new(format!("{} is a link or a Git work tree, and is not replaced", place.display()));
            return Err(error.hint("move it away first"));
        }
        let old = self.scratch(home)?.join("old");
        self.moves.push(Move { new, place, old, what });
        Ok(())
    }

    /// Returns a line about each thing installed. If one rename fails, the others are undone.
    pub(super) fn commit(mut self) -> Result<Vec<String>> {
        let moves = std::mem::take(&mut self.moves);
        let mut done: Vec<(&Path, &Path)> = Vec::new();
        for Move { new, place, old, .. } in &moves {
            let renames = place.exists().then_some((place, old)).into_iter().chain([(new, place)]);
            let moved = self.make(place.parent().unwrap_or(place)).and_then(|()| {
                for (from, to) in renames {
                    fs::rename(from, to).map_err(cannot("replace", place))?;
                    done.push((from, to));
                }
                Ok(())
            });
            if let Err(error) = moved {
                done.iter().rev().for_each(|(from, to)| drop(fs::rename(to, from)));
                return Err(error);
            }
        }
        Ok(moves.iter().map(|one| format!("{} was installed in {}", one.what, one.place.display())).collect())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.areas.iter().for_each(|(work, _)| drop(fs::remove_dir_all(work)));
        // Only those that are still empty go.
        self.made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
