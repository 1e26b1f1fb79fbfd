//! A plain copy of a gzipped tar archive. tar goes through an archive up to three times, and would inflate it each time.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use hostwright_host::files::scratch::Scratch;
use hostwright_proto as proto;
use nix::sys::statvfs::fstatvfs;

/// A larger copy would go to the disk and back.
const MOST_BYTES: u64 = 512 << 20;
/// The copy takes at most one part in so many of the free space.
const SHARE_OF_FREE_SPACE: u64 = 8;
const BUFFER_BYTES: usize = 256 << 10;
/// Options of tar's that have nothing to do with how the archive is read.
const INDIFFERENT_OPTIONS: [&str; 10] = [
    "--exclude",
    "--no-same-",
    "--overwrite",
    "--show-",
    "--strip",
    "--touch",
    "--transform",
    "--verbose",
    "--wildcards",
    "--xform",
];

/// `None` leaves the archive to tar, which also says what is wrong with a damaged one.
pub(super) fn plain_copy(task: &proto::Unarchive, archive: &Path) -> Option<Scratch> {
    let is_indifferent =
        |word: &String| !word.starts_with('-') || INDIFFERENT_OPTIONS.iter().any(|start| word.starts_with(start));
    if !task.extra_opts.iter().all(is_indifferent) {
        return None;
    }
    let copy = Scratch::near(&std::env::temp_dir()).ok()?;
    let space = fstatvfs(&copy.0).ok()?;
    let limit = MOST_BYTES.min(space.blocks_available().saturating_mul(space.fragment_size()) / SHARE_OF_FREE_SPACE);
    let is_whole = inflate(archive, &copy.0, limit).ok()?;
    (is_whole && is_tar(&copy.0)).then_some(copy)
}

/// False if it holds `limit` bytes or more.
fn inflate(archive: &Path, into: &File, limit: u64) -> io::Result<bool> {
    let file = File::open(archive)?;
    // An archive ends with its plain size, up to a multiple of 4 GiB.
    let (length, mut size) = (file.metadata()?.len(), [0; 4]);
    file.read_exact_at(&mut size, length.saturating_sub(4))?;
    if length.max(u32::from_le_bytes(size).into()) >= limit {
        return Ok(false);
    }
    let mut plain = MultiGzDecoder::new(BufReader::with_capacity(BUFFER_BYTES, file)).take(limit);
    let mut into = BufWriter::with_capacity(BUFFER_BYTES, into);
    let written = io::copy(&mut plain, &mut into)?;
    into.flush()?;
    Ok(written < limit)
}

/// tar would take off a second layer of compression from the copy, as it does not from the archive.
fn is_tar(file: &File) -> bool {
    let mut magic = [0; 5];
    file.read_exact_at(&mut magic, 257).is_ok() && magic == *b"ustar"
}
