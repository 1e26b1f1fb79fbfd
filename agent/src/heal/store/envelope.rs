//! The form of a stored message: a line with its kind, format version and SHA-256, then the protobuf.

use std::io::{self, ErrorKind};

use prost::Message;
use ring::digest::{SHA256, digest};

const VERSION: u32 = 1;

pub(super) fn seal(kind: &str, message: &impl Message) -> Vec<u8> {
    let body = message.encode_to_vec();
    let header = format!("hostwright {kind} {VERSION} {}\n", hex::encode(digest(&SHA256, &body)));
    [header.into_bytes(), body].concat()
}

/// Fails with `InvalidData` for a damaged file, and with `Unsupported` for one that a newer agent wrote.
pub(super) fn open<M: Message + Default>(kind: &str, bytes: &[u8]) -> io::Result<M> {
    let damaged = || io::Error::new(ErrorKind::InvalidData, "it is damaged");
    let (header, body) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)? + 1);
    let header = String::from_utf8_lossy(header);
    let ["hostwright", found, version, hash] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(damaged());
    };
    match version.parse::<u32>() {
        Ok(version) if version > VERSION => Err(too_new()),
        Ok(VERSION) if found == kind && hash == hex::encode(digest(&SHA256, body)) => decode_whole(body),
        _ => Err(damaged()),
    }
}

/// prost drops the fields that it does not know, and half of a task must never be applied.
pub(in crate::heal) fn decode_whole<M: Message + Default>(bytes: &[u8]) -> io::Result<M> {
    let message = M::decode(bytes)?;
    if message.encoded_len() == bytes.len() { Ok(message) } else { Err(too_new()) }
}

fn too_new() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "a newer hostwright wrote it: run `hostwright enroll` with that one")
}

#[cfg(test)]
mod tests {
    use hostwright_proto::{self as proto, Baseline, Entry, Handler, Holder, Ledger, ledger};

    use super::*;
    use crate::heal::claims::tests::claim;

    const BASELINE_1: &[u8] = include_bytes!("baseline-1.golden");
    const LEDGER_1: &[u8] = include_bytes!("ledger-1.golden");

    fn handler() -> Handler {
        let state = Some(proto::UnitState::Restarted.into());
        let unit = proto::Systemd { name: Some("app".into()), state, ..Default::default() };
        let task = Some(proto::Task { module: Some(proto::task::Module::Systemd(unit)) });
        let entry = Entry { task, user: "root".into(), claims: vec![claim("state app.service")], ..Entry::default() };
        Handler { title: "Restart".into(), order: 2, entries: vec![entry], barred: None }
    }

    fn baseline() -> Baseline {
        let blob = proto::Blob { sha256: vec![7; 32], size: 12, sha1: "ab".into() };
        let kind = Some(proto::source_entry::Kind::File(blob.clone()));
        let entries = vec![proto::SourceEntry { kind, ..Default::default() }];
        let copy = proto::Copy { dest: Some("/etc/app".into()), entries, ..Default::default() };
        let entry = Entry {
            key: "key".into(),
            title: "Configure".into(),
            task: Some(proto::Task { module: Some(proto::task::Module::Copy(copy)) }),
            environment: [("A".into(), "b".into())].into(),
            user: "ops".into(),
            blobs: vec![blob],
            handlers: vec![handler()],
            claims: vec![claim("file /etc/app")],
            class: proto::Class::Watched.into(),
            reason: "why".into(),
            tagged_heal: true,
            no_log: true,
            ..Entry::default()
        };
        Baseline { entries: vec![entry], kubelet: Some("Kubernetes v1.34.1".into()) }
    }

    fn ledger() -> Ledger {
        let (name, time) = (|| "node".to_owned(), 1_800_000_000);
        let by = Some(Holder { run: "r".into(), description: "a run".into(), brief: false });
        Ledger {
            baselines: vec![ledger::Current {
                name: name(),
                generation: 3,
                pinned_at: time,
                pinned_by: "a run".into(),
            }],
            generation: 3,
            suspensions: vec![ledger::Suspension { baseline: name(), claim: Some(claim("key /a b")), by, since: time }],
            owed: vec![ledger::Owed {
                baseline: name(),
                handler: Some(handler()),
                failures: 1,
                last_failure: "no".into(),
            }],
            paused_until: Some(time),
        }
    }

    #[test]
    fn the_first_formats_still_open() {
        assert_eq!(open::<Baseline>("baseline", BASELINE_1).unwrap(), baseline());
        assert_eq!(open::<Ledger>("ledger", LEDGER_1).unwrap(), ledger());
        assert_eq!((&*seal("baseline", &baseline()), &*seal("ledger", &ledger())), (BASELINE_1, LEDGER_1));
    }

    #[test]
    fn every_cut_and_every_flipped_byte_is_noticed() {
        for index in 0..BASELINE_1.len() {
            let mut flipped = BASELINE_1.to_vec();
            flipped[index] ^= 0x40;
            for bytes in [&BASELINE_1[..index], &flipped] {
                assert_eq!(open::<Baseline>("baseline", bytes).unwrap_err().kind(), ErrorKind::InvalidData, "{index}");
            }
        }
    }

    #[test]
    fn what_a_newer_agent_wrote_is_not_half_read() {
        assert_eq!(open::<Ledger>("ledger", b"hostwright ledger 2 00\n").unwrap_err().kind(), ErrorKind::Unsupported);
        let with_field_15 = [baseline().encode_to_vec(), vec![15 << 3, 1]].concat();
        assert_eq!(decode_whole::<Baseline>(&with_field_15).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
