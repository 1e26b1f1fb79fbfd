//! Unpacks a stranger's tar archive so that nothing is written, and no link leads, outside its folder.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use hostwright_lang::{Error, Result};
use tar::EntryType;

use super::cannot;

pub(super) const MOST_BYTES: u64 = 2 << 30;
const MOST_MEMBERS: usize = 200_000;

/// Reads plain or gzipped tar into an empty folder. Only the executable bit of a mode is kept.
pub(super) fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    let mut file = BufReader::new(File::open(archive).map_err(cannot("read", archive))?);
    let is_zipped = file.fill_buf().map_err(cannot("read", archive))?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read> =
        if is_zipped { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut reader = tar::Archive::new(plain.take(MOST_BYTES));
    let damaged =
        |error| Error::new(format!("it is no whole tar or tar.gz archive, or unpacks to over 2 GiB: {error}"));
    let too_large = || Error::new("the archive unpacks to over 2 GiB");
    let mut links = Vec::new();
    for (count, entry) in reader.entries().map_err(damaged)?.enumerate() {
        if count >= MOST_MEMBERS {
            return Err(Error::new(format!("the archive has over {MOST_MEMBERS} members")));
        }
        let mut entry = entry.map_err(damaged)?;
        if entry.size() > MOST_BYTES {
            return Err(too_large());
        }
        let name = entry.path().map_err(damaged)?.into_owned();
        let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
        let path = inside(folder, &name)?;
        let is_executable = entry.header().mode().map_err(damaged)? & 0o100 != 0;
        let written = match entry.header().entry_type() {
            EntryType::XGlobalHeader => Ok(()),
            EntryType::Directory => fs::create_dir_all(&path),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                write(&path, is_executable, &mut entry)
            }
            EntryType::Link => {
                let original = inside(folder, &target)?;
                make_parent(&path).and_then(|()| fs::hard_link(original, &path))
            }
            EntryType::Symlink => {
                links.push((path.clone(), target));
                make_parent(&path)
            }
            _ => return Err(Error::new(format!("the archive's {} is a device or a pipe", name.display()))),
        };
        written.map_err(cannot("unpack", &name))?;
    }
    // gzip's own checksum is at the very end.
    let mut rest = reader.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
    if rest.limit() == 0 {
        return Err(too_large());
    }
    // Links come last and their folders exist already, so nothing is ever written through one.
    for (path, target) in links {
        std::os::unix::fs::symlink(target, &path)
            .map_err(cannot("unpack", path.strip_prefix(folder).unwrap_or(&path)))?;
    }
    Ok(())
}

fn inside(folder: &Path, name: &Path) -> Result<PathBuf> {
    match name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => Ok(folder.join(name).components().collect()),
        false => Err(Error::new(format!("the archive's {} would be outside its folder", name.display()))),
    }
}

fn make_parent(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
}

pub(super) fn write(path: &Path, is_executable: bool, content: &mut dyn Read) -> io::Result<()> {
    make_parent(path)?;
    let mode = if is_executable { 0o755 } else { 0o644 };
    io::copy(content, &mut File::options().write(true).create(true).truncate(true).mode(mode).open(path)?).map(drop)
}

/// A link must stay inside wherever the folder is moved, so it may not even pass through the folder's parent.
pub(super) fn refuse_escaping_links(root: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if entry.path_is_symlink() && follow(root, PathBuf::new(), name, &mut 40).is_none() {
            return Err(Error::new(format!(
                "its link {} leads outside its folder, or round in a circle",
                name.display()
            )));
        }
    }
    Ok(())
}

/// Where `path` leads from the folder `at`, both relative to `root`.
fn follow(root: &Path, mut at: PathBuf, path: &Path, hops: &mut u32) -> Option<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if at.pop() => {}
            Component::Normal(name) => match fs::read_link(root.join(&at).join(name)) {
                Ok(target) => {
                    *hops = hops.checked_sub(1)?;
                    at = follow(root, at, &target, hops)?;
                }
                Err(_) => at.push(name),
            },
            _ => return None,
        }
    }
    Some(at)
}
