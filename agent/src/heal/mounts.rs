//! The file systems under pinned paths. While one is not mounted, a repair would write to the disk beneath it.

use std::path::Path;

use hostwright_proto::Entry;

use super::claims::path_of;

pub(super) struct Mounts(Vec<String>);

impl Mounts {
    pub(super) fn now() -> Self {
        Self::parse(&String::from_utf8_lossy(&std::fs::read("/proc/self/mounts").unwrap_or_default()))
    }

    fn parse(table: &str) -> Self {
        Self(
            table
                .lines()
                .filter_map(|line| line.split(' ').nth(1))
                .map(hostwright_modules::unescape_mount_field)
                .collect(),
        )
    }

    /// The innermost mount point of each of the entry's paths.
    pub(super) fn under(&self, entry: &Entry) -> Vec<String> {
        let innermost = |path: &str| {
            self.0.iter().filter(|point| Path::new(path).starts_with(point)).max_by_key(|point| point.len())
        };
        let paths = entry.claims.iter().filter_map(path_of).chain(created_by(entry));
        paths.filter_map(innermost).filter(|point| *point != "/").cloned().collect()
    }

    pub(super) fn missing<'e>(&self, mut entries: impl Iterator<Item = &'e Entry>) -> Option<&'e String> {
        entries.find_map(|entry| entry.mount_points.iter().find(|point| !self.0.contains(point)))
    }
}

fn created_by(entry: &Entry) -> Option<&str> {
    hostwright_modules::command_line(entry.task.as_ref()?)?.creates
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heal::claims::tests::claim;

    #[test]
    fn finds_the_innermost_mount() {
        let mounts = Mounts::parse("a / ext4 rw 0 0\nb /d/e xfs rw 0 0\nc /d xfs rw 0 0\nd /f\\011g xfs rw 0 0\n");
        for (path, expected) in [("/d/e/a", "/d/e"), ("/d", "/d"), ("/d/ee", "/d"), ("/dd", ""), ("/f\tg/a", "/f\tg")] {
            let entry = Entry { claims: vec![claim(&format!("file {path}"))], ..Entry::default() };
            assert_eq!(mounts.under(&entry).concat(), expected, "{path}");
        }
    }
}
