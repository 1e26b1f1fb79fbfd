//! Disks, volumes, filesystems and mounts. `device` says what a device holds, before anything is written to it.

pub(crate) mod device;
mod filesystem;
pub(crate) mod fstab;
mod grow;
mod lvg;
pub(crate) mod lvm;
mod lvol;
pub(crate) mod mount;
pub(crate) mod mounted;
mod parted;
mod partitions;

pub(crate) const WATCHED: crate::driver::healing::Healing =
    crate::driver::healing::Healing::Watched("a disk's layout or content");
