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

#[cfg(test)]
mod tests {
    use hostwright_proto::{self as proto, baseline_change, footprints};

    use super::*;
    use crate::heal::store::envelope;
    use crate::history::readings;

    const JOURNAL_1: &[u8] = include_bytes!("journal-1.golden");
    const GOLDEN_BOOT: &str = "0123abcd";

    fn reading() -> proto::Reading {
        let state = proto::PathState {
            mode: 0o100640,
            uid: 1,
            gid: 2,
            sha256: vec![7; 32],
            size: 3,
            extended_attributes: [("user.a".into(), vec![1])].into(),
            flags: 0x10,
            modified_seconds: -4,
            stamp: 5,
            ..Default::default()
        };
        proto::Reading { intended: vec![8; 32], ..readings::of_path("/etc/app".as_ref(), Some(state)) }
    }

    fn doing() -> Option<proto::Doing> {
        Some(proto::Doing {
            title: "Configure".into(),
            key: "key".into(),
            at_once: 2,
            no_log: true,
            ..Default::default()
        })
    }

    fn entries() -> Vec<JournalEntry> {
        let [id, operator, commit] = ["ab12", "ops@ci", "c0ffee"].map(Into::into);
        let operation = proto::Operation { id, operator, commit, is_dirty: true, started: 1, ..Default::default() };
        let claim = proto::Claim { kind: Some(proto::claim::Kind::Sysctl("vm.swappiness".into())) };
        let subject = Some(proto::Subject { claim: Some(claim.clone()), task: None });
        let live = proto::Reading { subject, properties: [("value".into(), "60".into())].into(), ..Default::default() };
        let restart = proto::Systemd { name: Some("app".into()), ..Default::default() }.into_task();
        let side = Some(baseline_change::Side { sha256: vec![9; 32], current: vec![1], blobs: vec![vec![6; 32]] });
        let step = JournalEntry { time: 3, uid: 1000, step: 77, ..Default::default() };
        vec![
            JournalEntry { time: 2, operation: Some(operation), ..Default::default() },
            JournalEntry { doing: doing(), before: vec![reading(), live.clone()], ..step.clone() },
            JournalEntry {
                after: vec![live],
                effects: vec![proto::Effect::default()],
                repeats: vec![restart],
                claims: vec![claim],
                ends: true,
                ..step
            },
            JournalEntry {
                baseline: Some(proto::BaselineChange { name: "web".into(), before: side, after: None }),
                ..Default::default()
            },
            JournalEntry { progress: 4, ..Default::default() },
        ]
    }

    #[track_caller]
    fn assert_golden(name: &str, bytes: &[u8], golden: &[u8]) {
        assert_eq!(bytes, golden, "{name} is released, so a change to it needs a new version");
    }

    #[test]
    fn the_formats_are_as_released() {
        let frames = Vec::from_iter(entries().iter().flat_map(|entry| frame(entry).unwrap()));
        let synced = HEAD_LENGTH + frame(&entries()[0]).unwrap().len();
        let head = Head { written: HEAD_LENGTH + frames.len(), synced, boot: GOLDEN_BOOT.into() };
        assert_golden("journal-1", &[head.line().into_bytes(), frames].concat(), JOURNAL_1);
        assert_eq!(parse(JOURNAL_1, GOLDEN_BOOT).unwrap().0, entries());

        let rule =
            proto::discretion::Rule { subjects: vec!["/a".into()], secrets: vec!["s".into()], hides: true, time: 1 };
        let discretion = proto::Discretion { rules: vec![rule] };
        assert_golden("discretion-1", &envelope::seal(&discretion), include_bytes!("discretion-1.golden"));

        let hunk = footprints::Hunk { removed: vec![vec![1]], added: vec![vec![2]], preceding: vec![3] };
        let print = footprints::Print {
            doing: doing(),
            before: Some(reading()),
            afters: vec![reading()],
            hunks: vec![hunk],
            made_by: "ab12".into(),
            place: 1,
            ..Default::default()
        };
        let footprints = proto::Footprints { prints: vec![print], gathered: 2, written: Vec::new() };
        assert_golden("footprints-1", &envelope::seal(&footprints), include_bytes!("footprints-1.golden"));
    }

    #[test]
    fn every_cut_and_every_flipped_entry_is_noticed() {
        for index in 0..JOURNAL_1.len() {
            assert_eq!(parse(&JOURNAL_1[..index], GOLDEN_BOOT).unwrap_err().kind(), ErrorKind::InvalidData, "{index}");
            let mut flipped = JOURNAL_1.to_vec();
            flipped[index] ^= 0x40;
            // Some of the first line says only how strictly to read.
            let read = parse(&flipped, GOLDEN_BOOT).map(|(entries, _)| entries);
            assert!(read.is_err() || (index < HEAD_LENGTH && read.unwrap() == entries()), "{index}");
        }
        let later = [b"hostwright history 2", &JOURNAL_1[20..]].concat();
        assert_eq!(parse(&later, GOLDEN_BOOT).unwrap_err().kind(), ErrorKind::Unsupported);
    }

    #[test]
    fn a_power_cut_loses_only_what_was_not_synced() {
        let folder = tempfile::tempdir().unwrap();
        let (path, all) = (folder.path().join("journal"), entries());
        std::fs::write(&path, &JOURNAL_1[..JOURNAL_1.len() - 3]).unwrap();
        assert_eq!(read(&path).unwrap(), all[..4]);
        append(&path, &all[4], true).unwrap();
        assert_eq!(read(&path).unwrap(), all);

        std::fs::write(&path, &JOURNAL_1[..HEAD_LENGTH + 3]).unwrap();
        assert_eq!(read(&path).unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
