//! Which files the command has read, and what they held then. A saved plan keeps that.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use ring::digest::{Context, SHA256};

/// The SHA-256 of each file, by its absolute path.
pub type Digests = BTreeMap<PathBuf, Vec<u8>>;

static NOTED: OnceLock<Mutex<Digests>> = OnceLock::new();

/// Until this is called, noting a file costs nothing.
pub fn start() {
    NOTED.get_or_init(Mutex::default);
}

/// A file that is read several times counts as it was at first.
pub fn note(path: &Path) {
    let (Some(_), Ok(path)) = (NOTED.get(), std::path::absolute(path)) else { return };
    // A pipe can be read only once, and the kernel's files are no part of a project.
    let is_kept =
        path.is_file() && !path.starts_with("/proc") && !path.starts_with("/sys") && !path.starts_with("/dev");
    if !is_kept || noted().contains_key(&path) {
        return;
    }
    if let Ok(digest) = digest_of(&path) {
        noted().insert(path, digest);
    }
}

pub fn so_far() -> Digests {
    noted().clone()
}

pub fn digest_of(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut hash, mut buffer) = (std::fs::File::open(path)?, Context::new(&SHA256), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hash.finish().as_ref().to_vec()),
            count => hash.update(&buffer[..count]),
        }
    }
}

fn noted() -> MutexGuard<'static, Digests> {
    NOTED.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
}
