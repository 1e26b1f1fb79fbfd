//! Disks, volumes, filesystems and mounts. `device` says what a device holds, before anything is written to it.

mod device;
mod filesystem;
mod fstab;
mod grow;
mod lvg;
pub(crate) mod lvm;
mod lvol;
mod mount;
mod mounted;
mod parted;
mod partitions;

const WATCHED: crate::Healing = crate::Healing::Watched("a disk's layout or content");
