//! The payloads that this process has been sent, by their hash. They stay in memory, so a host keeps no trace of them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result};
use hostwright_proto::Blob;
use rustix::fs::{MemfdFlags, memfd_create};

/// Each is an open file. Past this many, they are asked for again.
const MOST_KEPT: usize = 200;

static KEPT: Mutex<BTreeMap<Vec<u8>, Arc<File>>> = Mutex::new(BTreeMap::new());

pub(super) fn get(blob: &Blob, context: &Context) -> Result<Arc<File>> {
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(file) = kept().get(&blob.sha256) {
        return Ok(file.clone());
    }
    let mut file = in_memory().cannot("keep", "the module")?;
    context.link.fetch(blob, &mut file).cannot("fetch", "the module")?;
    let mut kept = kept();
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    Ok(kept.entry(blob.sha256.clone()).or_insert(Arc::new(file)).clone())
}

pub(super) fn in_memory() -> io::Result<File> {
    Ok(memfd_create("hostwright", MemfdFlags::CLOEXEC)?.into())
}

/// Leaves the file's position alone, which other threads and processes share.
pub(super) fn content(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len().try_into().map_err(io::Error::other)?];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(bytes)
}
