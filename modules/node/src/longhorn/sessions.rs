//! The host's live iSCSI sessions.

use std::path::PathBuf;

use hostwright_core_modules::storage::device::entries;

use crate::disks::attribute;

pub(super) struct Session {
    pub(super) target: String,
    pub(super) initiator: String,
    /// The folders of its SCSI devices in `/sys`.
    pub(super) devices: Vec<PathBuf>,
}

pub(super) fn live() -> Vec<Session> {
    let session = |folder: PathBuf| Session {
        target: attribute(&folder, "targetname"),
        initiator: attribute(&folder, "initiatorname"),
        devices: entries(&folder.join("device")).flat_map(|target| entries(&target)).collect(),
    };
    entries("/sys/class/iscsi_session".as_ref()).map(session).collect()
}
