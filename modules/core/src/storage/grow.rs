//! How far a filesystem is from filling its device, and the command that grows it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::step::{Step, spelt};
use hostwright_proto::filesystem::Type;

use super::device::Device;
use super::lvm;

/// Less than this is rounding.
const LEAST: u64 = 1 << 20;

/// In bytes; zero if it is not worth growing.
pub(super) fn room(fstype: Type, device: &Device, context: &Context) -> Result<u64> {
    let ask = |tool: &str| Step::new(tool).arg(&device.path).check(context);
    let (size, least) = match fstype {
        Type::Ext2 | Type::Ext3 | Type::Ext4 | Type::Ext4dev => {
            let said = ask("tune2fs -l")?;
            (product(after(&said, "\nBlock count:"), after(&said, "\nBlock size:")), LEAST)
        }
        Type::Xfs => {
            let place = device.mount_point.as_ref().map_or(device.path.clone(), |point| point.display().to_string());
            let said = Step::new("xfs_info").arg(place).check(context)?;
            let data = said.lines().find(|line| line.starts_with("data")).unwrap_or_default();
            (product(after(data, "blocks="), after(data, "bsize=")), LEAST)
        }
        Type::Btrfs => {
            let said = ask("btrfs filesystem show --raw")?;
            let devices: Vec<_> = said.lines().filter(|line| line.trim_start().starts_with("devid")).collect();
            let [only] = devices[..] else { refuse!("resizefs needs a Btrfs filesystem on a single device") };
            (after(only, " size "), LEAST)
        }
        Type::Lvm => {
            let volumes = lvm::physical_volumes(context)?;
            let volume = volumes.iter().find(|volume| volume.path == device.path);
            (volume.map(|volume| volume.reach()), volume.map_or(0, |volume| volume.extent).max(LEAST))
        }
        Type::Vfat => {
            let sectors = Some(field(device, 19, 2)?).filter(|few| *few > 0).or(Some(field(device, 32, 4)?));
            (product(sectors, Some(field(device, 11, 2)?)), LEAST)
        }
        // It grows by whole sections, of 2 MiB at least.
        Type::F2fs => (product(Some(field(device, 1060, 8)?), Some(4096)), 4 * LEAST),
        _ => refuse!("resizefs cannot grow {}", spelt(fstype.as_str_name())),
    };
    let Some(size) = size else { refuse!("cannot tell the size of the filesystem on {}", device.path) };
    Ok(Some(device.size.saturating_sub(size)).filter(|room| *room >= least).unwrap_or(0))
}

/// For a type that [`room`] knows.
pub(super) fn step(fstype: Type, device: &Device) -> Result<Step> {
    let mounted = |tool| match &device.mount_point {
        Some(point) => Ok(Step::new(tool).arg(hostwright_ostext::from_os(point))),
        None => refuse!("{} must be mounted for its filesystem to grow", device.path),
    };
    let tool = match fstype {
        Type::Xfs => return mounted("xfs_growfs"),
        Type::Btrfs => return mounted("btrfs filesystem resize max"),
        Type::Lvm => "lvm pvresize",
        Type::Vfat => "fatresize -s max",
        Type::F2fs => "resize.f2fs",
        _ => "resize2fs",
    };
    Ok(Step::new(tool).arg(&device.path))
}

fn after(text: &str, label: &str) -> Option<u64> {
    text.split_once(label)?.1.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn product(count: Option<u64>, size: Option<u64>) -> Option<u64> {
    count?.checked_mul(size?)
}

/// A little-endian number in a superblock.
fn field(device: &Device, offset: u64, length: usize) -> Result<u64> {
    let mut bytes = [0; 8];
    File::open(&device.path)
        .and_then(|file| file.read_exact_at(&mut bytes[..length], offset))
        .cannot("read", &device.path)?;
    Ok(u64::from_le_bytes(bytes))
}
