//! `disk` and `raid`. Their parts are `array` (for `raid` alone), `filesystem` and `mount`.
//!
//! `drive` says whether a device may be written to, `table` finds free space, `replacement` mends an array, and `action`
//! holds every write.

mod action;
mod array;
mod drive;
mod filesystem;
mod layout;
mod listing;
mod md;
mod mount;
mod replacement;
mod site;
mod table;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use hostwright_core_modules::driver::recipe::Recipe;
use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_proto as proto;
use proto::detail::Module as Detail;
use proto::volume_filesystem::Place;

use super::packages::{self, Need};
use crate::Nodes;

const MIB: u64 = 1 << 20;

impl Recipe<Nodes> for proto::Disk {
    type Returns = proto::DiskResult;

    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>> {
        let filesystem = proto::VolumeFilesystem {
            place: Some(Place::Device(self.device().into())),
            adopt: self.adopt(),
            ..filesystem::part(self.volume.as_ref(), context)?
        };
        let mut parts =
            packages::for_programs(self.source.as_ref(), "storage", &[filesystem::need(&filesystem)], context)?;
        parts.extend(formatted_and_mounted(filesystem));
        Ok(parts)
    }

    fn returns(&self, details: Vec<Detail>, _: &Context) -> Self::Returns {
        let mounted = |detail| if let Detail::VolumeMount(mounted) = detail { Some(mounted) } else { None };
        details.into_iter().find_map(mounted).unwrap_or_default()
    }
}

impl Recipe<Nodes> for proto::Raid {
    type Returns = proto::RaidResult;

    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>> {
        let layout = self.layout.clone().unwrap_or_default();
        let filesystem = proto::VolumeFilesystem {
            place: Some(Place::Array(layout.clone())),
            adopt: true,
            ..filesystem::part(self.volume.as_ref(), context)?
        };
        let mut needs = vec![Need { program: "mdadm", deb: "mdadm", rpm: "mdadm" }, filesystem::need(&filesystem)];
        if layout.size.is_some() {
            needs.push(Need { program: "sfdisk", deb: "fdisk", rpm: "util-linux" });
        }
        let mut parts = packages::for_programs(self.source.as_ref(), "storage", &needs, context)?;
        let (volume, known) = (filesystem.volume.clone(), filesystem.known.clone());
        let replacement = self.replacement.clone().filter(|device| !device.is_empty());
        parts.push(proto::RaidArray { layout: Some(layout), volume, known, replacement }.into_task());
        parts.extend(formatted_and_mounted(filesystem));
        Ok(parts)
    }

    fn returns(&self, details: Vec<Detail>, _: &Context) -> Self::Returns {
        let mut returns = proto::RaidResult::default();
        for detail in details {
            match detail {
                Detail::RaidArray(array) => returns = array,
                Detail::VolumeMount(mounted) => (returns.uuid, returns.mountpoint) = (mounted.uuid, mounted.mountpoint),
                _ => {}
            }
        }
        returns
    }
}

fn formatted_and_mounted(filesystem: proto::VolumeFilesystem) -> [proto::Task; 2] {
    [filesystem.clone().into_task(), proto::VolumeMount { filesystem: Some(filesystem) }.into_task()]
}

/// A value that the kernel shows as a file. It is empty if there is none.
pub(super) fn attribute(folder: &Path, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(name)).unwrap_or_default()).trim().to_owned()
}

pub(super) fn short_hash(text: &str, bytes: usize) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hostwright_host::files::checksum::hex(&hash.as_ref()[..bytes])
}
