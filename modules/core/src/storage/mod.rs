//! Disks, volumes, filesystems and mounts. `device` says what a device holds, before anything is written to it.

pub mod device;
mod filesystem;
pub mod fstab;
mod grow;
mod lvg;
pub(crate) mod lvm;
mod lvol;
pub mod mount;
pub mod mounted;
mod parted;
mod partitions;

pub const WATCHED: crate::driver::healing::Healing =
    crate::driver::healing::Healing::Watched("a disk's layout or content");
