//! Who holds a lock, and whether that is a reason to wait.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::socket::UnixCredentials;
use nix::unistd::{geteuid, getppid};

use super::Lock;
use crate::names;

pub(super) struct Holder {
    pub(super) pid: i32,
    pub(super) uid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    /// It runs the command that runs us.
    Ancestor,
    /// Root, or our own user.
    Trusted,
    OtherUser,
    /// A user who could not change the path anyway, and so must not be able to hold up those who can.
    Outsider,
}

impl From<UnixCredentials> for Holder {
    fn from(peer: UnixCredentials) -> Self {
        Self { pid: peer.pid(), uid: peer.uid() }
    }
}

impl Holder {
    pub(super) fn standing(&self, lock: &Lock) -> Standing {
        if self.is_ancestor() {
            return Standing::Ancestor;
        }
        match lock {
            _ if self.uid == 0 || self.uid == geteuid().as_raw() => Standing::Trusted,
            Lock::Path(path) if !self.might_change(path) => Standing::Outsider,
            _ => Standing::OtherUser,
        }
    }

    fn is_ancestor(&self) -> bool {
        if self.pid == std::process::id().cast_signed() {
            return false;
        }
        let mut ancestors = std::iter::successors(Some(getppid().as_raw()), |pid| parent_of(*pid));
        self.pid != 0 && ancestors.any(|pid| pid == self.pid)
    }

    /// By the path itself or the nearest folder that exists. Groups and ACLs get the benefit of the doubt.
    fn might_change(&self, path: &Path) -> bool {
        let folder = path.ancestors().skip(1).find_map(|folder| folder.metadata().ok());
        folder.into_iter().chain(path.metadata()).any(|found| found.uid() == self.uid || found.mode() & 0o022 != 0)
    }
}

fn parent_of(pid: i32) -> Option<i32> {
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process's name comes first, in brackets, and may hold anything.
    let after_name = str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(1)?.parse().ok()
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = names::user_name(self.uid).unwrap_or_else(|| self.uid.to_string());
        write!(f, "process {} of the user {user}", self.pid)
    }
}
