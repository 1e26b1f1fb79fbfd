//! The form of a stored message: a line with its kind, format version and SHA-256, then the protobuf.

use std::io::{self, ErrorKind};

use hostwright_proto::{Baseline, Ledger, Memory, Notifications, Snapshot};
use prost::Message;
use ring::digest::{SHA256, digest};

/// Each version only adds fields, so the newest reader opens them all.
pub(crate) trait Stored: Message + Default {
    const KIND: &str;
    const NEWEST: u32 = 1;

    /// The version that it is written as.
    fn version(&self) -> u32 {
        Self::NEWEST
    }
}

impl Stored for Baseline {
    const KIND: &str = "baseline";
    const NEWEST: u32 = 2;
}

impl Stored for Ledger {
    const KIND: &str = "ledger";
    const NEWEST: u32 = 3;

    /// An ordinary run writes it too, and must not stop a resident agent that is yet to be upgraded.
    fn version(&self) -> u32 {
        if self.baselines.iter().any(|current| current.commit.is_some()) {
            return 3;
        }
        let fits_the_first = self.pauses.is_empty()
            && self.trials.is_empty()
            && self.suspensions.iter().all(|suspension| suspension.taken_back.is_empty())
            && self.owed.iter().all(|owed| owed.at_once == 0);
        if fits_the_first { 1 } else { 2 }
    }
}

impl Stored for Notifications {
    const KIND: &str = "notifications";
}

impl Stored for Snapshot {
    const KIND: &str = "snapshot";
}

impl Stored for hostwright_proto::Discretion {
    const KIND: &str = "discretion";
}

impl Stored for hostwright_proto::Footprints {
    const KIND: &str = "footprints";
}

impl Stored for Memory {
    const KIND: &str = "memory";
}

pub(crate) fn seal<M: Stored>(message: &M) -> Vec<u8> {
    let body = message.encode_to_vec();
    let header = format!("hostwright {} {} {}\n", M::KIND, message.version(), hex::encode(digest(&SHA256, &body)));
    [header.into_bytes(), body].concat()
}

/// Fails with `InvalidData` for a damaged file, and with `Unsupported` for one that a newer agent wrote.
pub(in crate::heal) fn open<M: Stored>(bytes: &[u8]) -> io::Result<M> {
    let (header, body) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)? + 1);
    let header = String::from_utf8_lossy(header);
    let ["hostwright", found, version, hash] = header.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(damaged());
    };
    match version.parse::<u32>() {
        Ok(version) if version > M::NEWEST => Err(too_new()),
        Ok(1..) if found == M::KIND && hash == hex::encode(digest(&SHA256, body)) => decode_whole(body),
        _ => Err(damaged()),
    }
}

/// prost drops the fields that it does not know, and half of a task must never be applied.
pub(crate) fn decode_whole<M: Message + Default>(bytes: &[u8]) -> io::Result<M> {
    let message = M::decode(bytes)?;
    if message.encoded_len() == bytes.len() { Ok(message) } else { Err(too_new()) }
}

pub(crate) fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is damaged")
}

pub(crate) fn too_new() -> io::Error {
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
        Handler { title: "Restart".into(), order: 2, entries: vec![entry], ..Handler::default() }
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
        Baseline { entries: vec![entry], kubelet: Some("Kubernetes v1.34.1".into()), ..Baseline::default() }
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
                commit: None,
            }],
            generation: 3,
            suspensions: vec![ledger::Suspension {
                baseline: name(),
                claim: Some(claim("key /a b")),
                by,
                since: time,
                ..Default::default()
            }],
            owed: vec![ledger::Owed {
                baseline: name(),
                handler: Some(handler()),
                failures: 1,
                last_failure: "no".into(),
                at_once: 0,
            }],
            paused_until: Some(time),
            ..Ledger::default()
        }
    }

    #[test]
    fn the_first_formats_still_open() {
        assert_eq!(open::<Baseline>(BASELINE_1).unwrap(), baseline());
        assert_eq!(open::<Ledger>(LEDGER_1).unwrap(), ledger());
        assert_eq!(seal(&ledger()), LEDGER_1);
    }

    #[track_caller]
    fn assert_golden<M: Stored + PartialEq + std::fmt::Debug>(message: M, golden: &[u8]) {
        assert_eq!(open::<M>(golden).unwrap(), message);
        assert_eq!(seal(&message), golden);
    }

    #[test]
    fn the_newest_formats_are_as_released() {
        let mut second = baseline();
        let entry = &mut second.entries[0];
        entry.facts = vec![proto::Fact { name: "ansible_hostname".into(), sha256: vec![9; 32] }];
        (entry.at_once, entry.handlers[0].at_once, entry.download) = (2, 1, entry.task.clone());
        (entry.source, entry.playbooks) = ("/srv/source".into(), vec!["site.yml".into()]);
        let of_handler = &mut entry.handlers[0].entries[0];
        (of_handler.retries, of_handler.delay, of_handler.may_fail) = (3, 5, true);
        assert_golden(second, include_bytes!("baseline-2.golden"));

        let mut second = ledger();
        (second.owed[0].at_once, second.suspensions[0].taken_back) = (1, "app.service has failed".into());
        second.pauses = vec![ledger::Pause { only: "/a".into(), until: 5, by: "ops".into(), reason: "why".into() }];
        let (kind, path, content) = (proto::former::Kind::File.into(), "/a".into(), "/kept/a".into());
        second.trials = vec![proto::Trial {
            baseline: "node".into(),
            claims: vec![claim("file /a")],
            formers: vec![proto::Former { kind, path, content, uid: 1, gid: 2, mode: 0o640 }],
            handlers: vec![handler()],
            units: vec!["app.service".into()],
            working: vec!["app.service".into()],
            others: vec!["cron.service".into()],
        }];
        assert_golden(second, include_bytes!("ledger-2.golden"));

        let mut third = ledger();
        third.baselines[0].commit = Some(proto::Commit { id: "ab".repeat(20), is_dirty: true, ancestors: vec![1, 2] });
        assert_golden(third, include_bytes!("ledger-3.golden"));

        let [playbook, play, notification, title, user] =
            ["site.yml", "Web", "restart", "re***", "ops"].map(Into::into);
        let owed = vec![proto::Notified { playbook, play, notification, title, user, since: 5 }];
        assert_golden(Notifications { owed, settled: Vec::new() }, include_bytes!("notifications-1.golden"));

        let intention = Some(proto::Intention { baseline: "node".into(), take_over: Vec::new() });
        let (holder, user, boot) = (ledger().suspensions.remove(0).by, "ops".into(), "b".into());
        let snapshot =
            Snapshot { holder, intention, user, boot, is_job: true, marks: vec![1, 2], named: vec![claim("file /a")] };
        assert_golden(snapshot, include_bytes!("snapshot-1.golden"));
    }

    #[test]
    fn every_cut_and_every_flipped_byte_is_noticed() {
        for index in 0..BASELINE_1.len() {
            let mut flipped = BASELINE_1.to_vec();
            flipped[index] ^= 0x40;
            for bytes in [&BASELINE_1[..index], &flipped] {
                assert_eq!(open::<Baseline>(bytes).unwrap_err().kind(), ErrorKind::InvalidData, "{index}");
            }
        }
    }

    #[test]
    fn what_a_newer_agent_wrote_is_not_half_read() {
        assert_eq!(open::<Ledger>(b"hostwright ledger 4 00\n").unwrap_err().kind(), ErrorKind::Unsupported);
        let with_field_15 = [baseline().encode_to_vec(), vec![15 << 3, 1]].concat();
        assert_eq!(decode_whole::<Baseline>(&with_field_15).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
