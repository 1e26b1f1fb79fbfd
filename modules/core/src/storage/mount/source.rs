//! Whether what is mounted at a path is what a task names.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_host::step::Step;
use hostwright_host::{Context, rehearsal};
use hostwright_proto as proto;

use super::options;
use crate::storage::fstab::source_path;
use crate::storage::mounted::{Mounted, block_number};

/// Types whose name in fstab is the one that the kernel shows, but for the number after `ext`.
const TYPES: [&str; 5] = ["ext", "xfs", "btrfs", "vfat", "tmpfs"];

/// True only when it is certain. `listed` are the sources that fstab has for the path now.
pub(super) fn is_other(task: &proto::Mount, mounted: &Mounted, listed: &[&str], context: &Context) -> bool {
    let source = task.src();
    // An automount stands for its filesystem, and a rehearsal has no device to compare.
    if mounted.fstype == "autofs" || rehearsal::is_inside() {
        return false;
    }
    if options::is_bind(task.opts()) {
        let identity = |path: &Path| fs::metadata(path).ok().map(|node| (node.dev(), node.ino()));
        return identity(source.as_ref()) != identity(&mounted.point);
    }
    let known = |fstype: &str| TYPES.iter().position(|known| *known == fstype.trim_end_matches(['2', '3', '4']));
    if known(task.fstype()).zip(known(&mounted.fstype)).is_some_and(|(wanted, found)| wanted != found) {
        return true;
    }
    if let Some(wanted) = share(source) {
        // A server may have several names, unless fstab shows that the task has moved to another.
        let has_moved = listed.contains(&mounted.source.as_str()) && !listed.contains(&source);
        return match share(&mounted.source) {
            Some(found) => !found.1.eq_ignore_ascii_case(wanted.1) || (has_moved && found.0 != wanted.0),
            None => known(&mounted.fstype).is_some(),
        };
    }
    match (block_number(source_path(source).as_ref()), mounted.device()) {
        (Some(wanted), found) if Some(wanted) == found => false,
        // Btrfs answers to any of its devices, which have one UUID.
        (Some(_), _) if mounted.fstype == "btrfs" => {
            differ(tag(&source_path(source), "UUID", context), tag(&mounted.source, "UUID", context))
        }
        (Some(_), _) => true,
        (None, found) => match source.split_once('=') {
            // udev has no link for it, or there is no udev.
            Some((name @ ("UUID" | "LABEL"), value)) if found.is_some() => {
                differ(Some(value.trim_matches('"').into()), tag(&mounted.source, name, context))
            }
            _ => source.starts_with("/dev/"),
        },
    }
}

fn differ(one: Option<String>, other: Option<String>) -> bool {
    one.zip(other).is_some_and(|(one, other)| !one.eq_ignore_ascii_case(&other))
}

fn tag(device: &str, name: &str, context: &Context) -> Option<String> {
    let said = Step::new("blkid --probe --output value --match-tag").args([name, "--", device]).check(context).ok()?;
    Some(said.trim_end().to_owned()).filter(|value| !value.is_empty())
}

/// The server and the folder of `//server/folder` or `server:/folder`.
fn share(source: &str) -> Option<(&str, &str)> {
    let (server, folder) = match source.strip_prefix("//") {
        Some(rest) => rest.split_once('/')?,
        None => source.split_once(":/").filter(|(server, _)| !server.starts_with('/') && !source.contains("://"))?,
    };
    Some((server, folder.trim_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Bench;
    use hostwright_host::Intent;

    #[test]
    fn another_share_or_type_is_told_from_another_name() {
        let bench = Bench::new();
        for (src, fstype, shown, listed, expected) in [
            ("nas:/a/", "nfs", "nfs4 192.0.2.1:/a", "", false),
            ("nas:/a", "nfs", "nfs4 nas:/b", "nas:/a", true),
            ("new:/a", "nfs", "nfs4 old:/a", "old:/a", true),
            ("//nas/Data", "cifs", "cifs //nas/data", "", false),
            ("//nas/data", "cifs", "tmpfs tmpfs", "", true),
            ("nas:/a", "nfs", "autofs systemd-1", "", false),
            ("shm", "tmpfs", "tmpfs tmpfs", "", false),
            ("UUID=1", "xfs", "tmpfs tmpfs", "", true),
        ] {
            let task = proto::Mount { src: Some(src.into()), fstype: Some(fstype.into()), ..Default::default() };
            let mounted = Mounted::parse(&format!("2 1 0:9 / /m rw - {shown} rw")).unwrap();
            assert_eq!(is_other(&task, &mounted, &[listed], &bench.context(Intent::Preview)), expected, "{src}");
        }
    }
}
