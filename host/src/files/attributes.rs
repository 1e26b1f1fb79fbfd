//! Ownership, permissions, labels, flags and times: what is wanted, what differs, and setting it.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;

use hostwright_proto as proto;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, utimensat};

use super::handle::Handle;
use super::mode::Mode;
use super::node::{self, Kind, Node, Time};
use super::{flags, links, selinux};
use crate::claim::Claim;
use crate::failure::{Attempt, Failure, Result};
use crate::{Context, names};

/// A task's attributes, with its names looked up.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub mode: Option<Mode>,
    pub(crate) uid: Option<u32>,
    pub(crate) gid: Option<u32>,
    /// `None` too where SELinux is off.
    label: Option<selinux::Parts>,
    flags: Option<flags::Request>,
    pub accessed: Option<When>,
    pub modified: Option<When>,
    pub unsafe_writes: bool,
    /// The owner and the group by name, where they do not exist.
    pub(crate) unknown_owner: Option<String>,
    pub(crate) unknown_group: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Now,
    At(Time),
}

/// The attributes of one node that have to change, with their new values.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Differences {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
    pub label: Option<String>,
    pub flags: Option<u32>,
    pub accessed: Option<When>,
    pub modified: Option<When>,
}

impl Wanted {
    pub fn look_up(attributes: Option<&proto::FileAttributes>) -> Result<Self> {
        let Some(given) = attributes else { return Ok(Self::default()) };
        let number = |name: &str, look_up: fn(&str) -> Option<u32>| match (!name.is_empty()).then(|| look_up(name)) {
            Some(None) => (None, Some(name.to_owned())),
            // To chown, the highest number means "leave it".
            found => (found.flatten().filter(|number| *number != u32::MAX), None),
        };
        let (uid, unknown_owner) = number(given.owner(), names::uid);
        let (gid, unknown_group) = number(given.group(), names::gid);
        let parts = [&given.seuser, &given.serole, &given.setype, &given.selevel].map(Clone::clone);
        Ok(Self {
            mode: Mode::given(given.mode.as_ref())?,
            uid,
            gid,
            label: Some(parts).filter(|parts| parts.iter().any(Option::is_some) && selinux::enabled()),
            flags: given.attributes.as_deref().map(flags::Request::parse).transpose()?,
            unsafe_writes: given.unsafe_writes(),
            unknown_owner,
            unknown_group,
            ..Self::default()
        })
    }

    /// Reports an owner or group that does not exist. As in Ansible, even a preview fails if it would have to
    /// compare them with those of something that is there.
    pub fn check_names(&self, compared: bool, unmet: &mut Vec<Failure>) -> Result<()> {
        let owner = self.unknown_owner.iter().map(|name| {
            Failure::lacks(Claim::User(name.clone()), format!("chown failed: failed to look up user {name}"))
        });
        let group = self.unknown_group.iter().map(|name| {
            Failure::lacks(Claim::Group(name.clone()), format!("chgrp failed: failed to look up group {name}"))
        });
        let mut unknown = owner.chain(group);
        if compared && let Some(first) = unknown.next() {
            unmet.extend(unknown);
            return Err(first);
        }
        unmet.extend(unknown);
        Ok(())
    }

    /// The same, with other permissions and no flags: for the folders and links that come with a file.
    pub fn beside(&self, mode: Option<Mode>) -> Self {
        Self { mode, flags: None, ..self.clone() }
    }

    /// The node at a path, with everything that [`Self::differences`] will ask about.
    pub fn observe(&self, path: &Path, context: &Context) -> Result<Option<Node>> {
        links::check(node::parent(path))?;
        Ok(Node::at(path)?.map(|node| self.complete(node, path, path, context)))
    }

    /// Adds the label and the flags, read from `source`, to a node that is or will be at `path`.
    pub fn complete(&self, mut node: Node, source: &Path, path: &Path, context: &Context) -> Node {
        if let Some(parts) = &self.label {
            node.label = selinux::label(source);
            if parts.iter().flatten().any(|part| part == "_default") {
                node.default_label = selinux::default_label(path, node.kind, context);
            }
        }
        if self.flags.is_some() && matches!(node.kind, Kind::File | Kind::Folder) {
            node.flags = flags::get(source).unwrap_or_default();
        }
        node
    }

    pub fn differences(&self, node: &Node) -> Differences {
        let uid = self.uid.filter(|uid| *uid != node.uid);
        let gid = self.gid.filter(|gid| *gid != node.gid);
        // A new owner costs a file its set-ID bits, so wanted ones have to be set again.
        let dropped = if (uid.is_some() || gid.is_some()) && node.kind != Kind::Folder { 0o6000 } else { 0 };
        let mode = self.mode.as_ref().filter(|_| node.kind != Kind::Link);
        let mode = mode.map(|mode| mode.on(node.mode & !dropped, node.kind == Kind::Folder));
        let label = self.label.as_ref().zip(node.label.as_ref());
        let label = label.map(|(parts, label)| selinux::relabel(label, parts, node.default_label.as_deref()));
        let flags = self.flags.filter(|_| matches!(node.kind, Kind::File | Kind::Folder));
        Differences {
            uid,
            gid,
            mode: mode.filter(|mode| *mode != node.mode || mode & dropped != 0),
            label: label.filter(|label| Some(label) != node.label.as_ref()),
            flags: flags.map(|request| request.on(node.flags)).filter(|flags| *flags != node.flags),
            accessed: self.accessed.filter(|when| *when != When::At(node.accessed)),
            modified: self.modified.filter(|when| *when != When::At(node.modified)),
        }
    }

    /// Gives something that was just made at `source`, and belongs at `path`, its attributes.
    pub(crate) fn set_on(&self, handle: &Handle, source: &Path, path: &Path, context: &Context) -> Result<()> {
        let node = self.complete(handle.node().cannot("look at", path)?, source, path, context);
        self.differences(&node).apply(handle, path)
    }
}

impl Differences {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn apply(&self, handle: &Handle, path: &Path) -> Result<()> {
        let inode = handle.path();
        let set_flags = |flags| flags::set(&inode, flags).cannot("set the flags of", path);
        if let Some(flags) = self.flags {
            set_flags(flags & !flags::LOCKS)?;
        }
        if let Some(label) = &self.label {
            match selinux::set_label(&inode, label) {
                // NFS and the like have one label for the whole mount.
                Err(error) if error.kind() == ErrorKind::Unsupported => {}
                result => result.cannot(&format!("set the label {label} on"), path)?,
            }
        }
        if self.uid.is_some() || self.gid.is_some() {
            chown(&inode, self.uid, self.gid).cannot("change the owner of", path)?;
        }
        if let Some(mode) = self.mode {
            fs::set_permissions(&inode, Permissions::from_mode(mode)).cannot("change the mode of", path)?;
        }
        if self.accessed.is_some() || self.modified.is_some() {
            let time = |when| match when {
                None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
                Some(When::Now) => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
                Some(When::At((tv_sec, tv_nsec))) => Timespec { tv_sec, tv_nsec },
            };
            let times = Timestamps { last_access: time(self.accessed), last_modification: time(self.modified) };
            utimensat(CWD, &inode, &times, AtFlags::empty()).cannot("set the times of", path)?;
        }
        self.flags.filter(|flags| flags & flags::LOCKS != 0).map_or(Ok(()), set_flags)
    }
}
