//! The form of one operation's journal: a line, and then entries that are only ever added to.
//!
//! The line has the format's version, how far the file is written, how far that is known to be on the disk, and the
//! boot in which it was last written. So an entry that a kill or a power cut has torn is told from damage.
//! An entry is its length and the start of its SHA-256, four bytes each, and then the protobuf.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use hostwright_proto::JournalEntry;
use prost::Message;
use ring::digest::{SHA256, digest};

use crate::heal::store::envelope::{damaged, decode_whole, too_new};

const VERSION: u32 = 1;
const HEAD_LENGTH: usize = 56;
const FRAME_LENGTH: usize = 8;

struct Head {
    written: usize,
    synced: usize,
    boot: String,
}

fn this_boot() -> String {
    format!("{:0<8.8}", std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default())
}

impl Head {
    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let line = String::from_utf8_lossy(bytes.get(..HEAD_LENGTH).ok_or_else(damaged)?);
        let words = Vec::from_iter(line.split_whitespace());
        let ["hostwright", "history", version, rest @ ..] = &words[..] else { return Err(damaged()) };
        let length = |word: &str| word.parse().ok().filter(|length| *length >= HEAD_LENGTH).ok_or_else(damaged);
        match (version.parse::<u32>(), rest) {
            (Ok(VERSION), [written, synced, boot]) => {
                Ok(Self { written: length(written)?, synced: length(synced)?, boot: (*boot).into() })
            }
            (Ok(version), _) if version > VERSION => Err(too_new()),
            _ => Err(damaged()),
        }
    }

    fn line(&self) -> String {
        format!("hostwright history {VERSION} {:012} {:012} {}\n", self.written, self.synced, self.boot)
    }
}

fn frame(entry: &JournalEntry) -> io::Result<Vec<u8>> {
    let body = entry.encode_to_vec();
    let length = u32::try_from(body.len()).map_err(|_| ErrorKind::FileTooLarge)?;
    Ok([&length.to_le_bytes(), &digest(&SHA256, &body).as_ref()[..4], &body].concat())
}

/// The body of the entry that these bytes begin with, if it is whole.
fn unframe(bytes: &[u8]) -> Option<&[u8]> {
    let (length, rest) = bytes.split_first_chunk::<4>()?;
    let (hash, rest) = rest.split_first_chunk::<4>()?;
    let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
    digest(&SHA256, body).as_ref().starts_with(hash).then_some(body)
}

/// A new journal's bytes.
pub(super) fn begin(first: &JournalEntry) -> io::Result<Vec<u8>> {
    let frame = frame(first)?;
    let head = Head { written: HEAD_LENGTH + frame.len(), synced: HEAD_LENGTH, boot: this_boot() };
    Ok([head.line().into_bytes(), frame].concat())
}

/// The entries, and where they end. It fails with `InvalidData` for damage, and with `Unsupported` for a later format.
fn parse(bytes: &[u8], boot: &str) -> io::Result<(Vec<JournalEntry>, usize)> {
    let head = Head::parse(bytes)?;
    let (mut entries, mut end) = (Vec::new(), HEAD_LENGTH);
    while let Some(body) = bytes.get(end..head.written.min(bytes.len())).and_then(unframe) {
        entries.push(decode_whole(body)?);
        end += FRAME_LENGTH + body.len();
    }
    let certain = if head.boot == boot { head.written } else { head.synced };
    if end < certain { Err(damaged()) } else { Ok((entries, end)) }
}

pub(super) fn read(path: &Path) -> io::Result<Vec<JournalEntry>> {
    let mut file = File::open(path)?;
    file.lock_shared()?;
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut file, &mut bytes)?;
    Ok(parse(&bytes, &this_boot())?.0)
}

/// Returns how much longer the file is. Several processes may add to one journal.
pub(super) fn append(path: &Path, entry: &JournalEntry, is_durable: bool) -> io::Result<u64> {
    let file = File::options().read(true).write(true).open(path)?;
    file.lock()?;
    let mut line = [0; HEAD_LENGTH];
    file.read_exact_at(&mut line, 0)?;
    let (mut head, frame, boot) = (Head::parse(&line)?, frame(entry)?, this_boot());
    if head.boot != boot {
        (head.written, head.boot) = (parse(&std::fs::read(path)?, &boot)?.1, boot);
    }
    file.write_all_at(&frame, head.written as u64)?;
    head.written += frame.len();
    file.write_all_at(head.line().as_bytes(), 0)?;
    if is_durable {
        file.sync_data()?;
        head.synced = head.written;
        file.write_all_at(head.line().as_bytes(), 0)?;
    }
    Ok(frame.len() as u64)
}
