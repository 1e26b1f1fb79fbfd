//! The arguments of `raid`, checked.

use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;

use super::MIB;

/// What mdadm keeps at the start of a small member.
pub(super) const RESERVED: u64 = 2 * MIB;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) level: u32,
    pub(super) count: usize,
    /// Of each new partition, in whole MiB.
    pub(super) size: Option<u64>,
    /// As the superblock has it: `1` for `/dev/md1`.
    pub(super) name: String,
}

impl Layout {
    pub(super) fn of(given: &proto::RaidLayout, point: &str) -> Result<Self> {
        let (level, count) = (given.level(), given.devices.len());
        let least = match level {
            0 | 1 | 10 => 2,
            5 => 3,
            6 => 4,
            _ => refuse!("level must be 0, 1, 5, 6 or 10, not {level}"),
        };
        if count < least {
            refuse!("level {level} needs {least} devices, and devices has {count}");
        }
        let name = short_name(given.name.as_deref().unwrap_or(point.rsplit('/').next().unwrap_or_default()));
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || name.len() > 32 {
            refuse!("'{name}' cannot name an array: give name up to 32 letters, digits, '.', '_' and '-'");
        }
        Ok(Self { level, count, size: given.size.as_deref().map(bytes).transpose()?, name: name.into() })
    }

    pub(super) fn path(&self) -> String {
        Self::path_of(&self.name)
    }

    pub(super) fn path_of(name: &str) -> String {
        format!("/dev/md{}{name}", if name.bytes().all(|byte| byte.is_ascii_digit()) { "" } else { "/" })
    }

    /// About what the array holds, if its smallest member has this size.
    pub(super) fn capacity(&self, smallest: u64) -> u64 {
        let (each, count) = (smallest.saturating_sub(RESERVED), self.count as u64);
        match self.level {
            1 => each,
            5 => each.saturating_mul(count - 1),
            6 => each.saturating_mul(count - 2),
            10 => each.saturating_mul(count) / 2,
            _ => each.saturating_mul(count),
        }
    }
}

/// `1` for `md1`, `/dev/md1` and `/dev/md/1`; `models` for `/dev/md/models`.
pub(super) fn short_name(name: &str) -> &str {
    let name = name.strip_prefix("/dev/md/").or(name.strip_prefix("/dev/")).unwrap_or(name);
    name.strip_prefix("md").filter(|number| number.parse::<u32>().is_ok()).unwrap_or(name)
}

/// `GB` counts in thousands, and `G` and `GiB` in 1024s.
fn bytes(size: &str) -> Result<u64> {
    let (number, unit) = size.split_at(size.find(char::is_alphabetic).unwrap_or(size.len()));
    let unit = unit.trim().to_lowercase();
    let factor = unit.split_at_checked(1).and_then(|(prefix, rest)| {
        let base = match rest {
            "b" => 1000.0_f64,
            "" | "ib" => 1024.0,
            _ => return None,
        };
        Some(base.powi(2 + i32::try_from("mgt".find(prefix)?).ok()?))
    });
    match number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor / MIB as f64) {
        Some(mebibytes) if (8.0..1e12).contains(&mebibytes) => Ok(mebibytes as u64 * MIB),
        _ => refuse!("size must be 8 MiB or more, with its unit, such as 1000GB or 500GiB, and '{size}' is not"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes_and_names() {
        let sizes = [("1000 GB", 953_674), ("400MiB", 400), ("1.5g", 1536), ("1TB", 953_674)];
        sizes.iter().for_each(|(size, mebibytes)| assert_eq!(bytes(size), Ok(mebibytes * MIB)));
        ["1000", "-1G", "1é", "G", "50%", "9e99T", "1k"].iter().for_each(|size| assert!(bytes(size).is_err()));
        for (name, path) in [
            (None, Some("/dev/md/models")),
            (Some("md1"), Some("/dev/md1")),
            (Some("/dev/md/1"), Some("/dev/md1")),
            (Some("/dev/md/mdx"), Some("/dev/md/mdx")),
            (Some("a b"), None),
            (Some("--run"), None),
        ] {
            let (name, devices) = (name.map(Into::into), vec![String::new(); 2]);
            let layout = Layout::of(&proto::RaidLayout { name, devices, ..Default::default() }, "/srv/models");
            assert_eq!(layout.ok().map(|layout| layout.path()).as_deref(), path);
        }
    }
}
