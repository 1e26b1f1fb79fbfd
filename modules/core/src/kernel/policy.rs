//! The SELinux policy's files. Reading them spares a start of `semanage`, which takes a second or more.

use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::selinux;
use hostwright_host::text::assigned;

use crate::system::read_or_empty;

pub(super) const CONFIG: &str = "/etc/selinux/config";

/// The policy that the host is set to use, by its name.
pub(super) struct Policy(String);

impl Policy {
    pub(super) fn configured(ignore_selinux_state: bool) -> Result<Self> {
        if !ignore_selinux_state && !selinux::enabled() {
            refuse!("SELinux is disabled on this host.");
        }
        match assigned(&read_or_empty(CONFIG)?, "SELINUXTYPE") {
            Some(name) => Ok(Self(name.into())),
            None => refuse!("{CONFIG} names no SELINUXTYPE"),
        }
    }

    /// A file that is installed for the running system. One that is missing is empty.
    pub(super) fn installed(&self, file: &str) -> Result<String> {
        read_or_empty(format!("/etc/selinux/{}/{file}", self.0))
    }

    /// A file of this host's own changes, in the policy's store.
    pub(super) fn local(&self, file: &str) -> Result<String> {
        read_or_empty(format!("/var/lib/selinux/{}/active/{file}", self.0))
    }
}

/// Whether a change should be loaded into the kernel.
pub(super) fn reloads(asked: Option<bool>) -> bool {
    asked.unwrap_or(true) && selinux::enabled()
}

/// The words of each line that is not a comment.
pub(super) fn records(text: &str) -> impl DoubleEndedIterator<Item = Vec<&str>> {
    text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_whitespace().collect())
}
