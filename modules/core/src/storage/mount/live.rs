//! Compares the options that a mount should have with those that the kernel shows.
//!
//! The kernel rewrites or leaves out many of a filesystem's own options, so only those that are known here are judged.

use std::fs;
use std::path::Path;

use hostwright_host::failure::Result;
use hostwright_host::files::node;

use super::options;
use crate::storage::device;
use crate::storage::mounted::Mounted;

/// Each flag that the kernel shows, and the option that turns it off.
const FLAGS: [(&str, &str); 7] = [
    ("ro", "rw"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noexec", "exec"),
    ("nosymfollow", "symfollow"),
    ("nodiratime", "diratime"),
    ("noatime", "atime"),
];
const DISKS: [&str; 5] = ["ext2", "ext3", "ext4", "xfs", "btrfs"];
/// Like [`DISKS`], these get no flag that was not asked for. The helpers of others, such as FUSE's, add some.
const PLAIN: [&str; 9] = ["tmpfs", "ramfs", "proc", "vfat", "f2fs", "nfs", "nfs4", "cifs", "smb3"];

#[derive(Clone)]
pub struct Live {
    pub(super) mounted: Mounted,
    /// Flags that a fresh mount would have unasked: for a bind mount, its source's.
    given: Vec<&'static str>,
    /// In bytes. A tmpfs may be a share of it.
    memory: u64,
    /// The device takes no discards, so the kernel drops that option.
    ignores_discard: bool,
}

impl Live {
    pub(super) fn observe(mut mounted: Mounted, bound_from: Option<&Path>) -> Result<Self> {
        let sysfs = mounted.device().map(device::sysfs);
        let given = if let Some(source) = bound_from {
            let mut way = Mounted::along(&node::resolve(source))?;
            // A folder may be bound onto itself.
            way.retain(|mount| mount.point != mounted.point);
            way.last().map(flags).unwrap_or_default()
        } else if !DISKS.iter().chain(&PLAIN).any(|fstype| *fstype == mounted.fstype) {
            flags(&mounted)
        } else if sysfs.as_ref().is_some_and(|sysfs| fs::read(sysfs.join("ro")).is_ok_and(|ro| ro.starts_with(b"1"))) {
            vec!["ro"]
        } else {
            Vec::new()
        };
        // A partition has its disk's queue.
        let limits = sysfs.iter().flat_map(|own| ["queue", "../queue"].map(|queue| own.join(queue)));
        let ignores_discard =
            limits.flat_map(|queue| fs::read(queue.join("discard_max_bytes"))).any(|limit| limit == b"0\n");
        // The table of mounts leaves out the options of ext4 that are the filesystem's defaults.
        if let Some(name) = sysfs.map(|sysfs| node::resolve(&sysfs)).as_deref().and_then(Path::file_name)
            && let Ok(all) = fs::read_to_string(Path::new("/proc/fs/ext4").join(name).join("options"))
        {
            mounted.options.extend(all.lines().map(Into::into));
        }
        let memory =
            nix::sys::sysinfo::sysinfo().map_err(|error| format!("cannot ask for the memory's size: {error}"))?;
        Ok(Self { mounted, given, memory: memory.ram_total(), ignores_discard })
    }

    /// The options that would have to come into force for the mount to be as `wanted` says.
    pub(super) fn unmet(&self, wanted: &str) -> Vec<String> {
        let (is_bind, wanted) = (options::is_bind(wanted), options::split(wanted));
        let mut unmet = Vec::from_iter(self.corrections(&wanted));
        for (index, option) in wanted.iter().enumerate() {
            let is_overruled = wanted[index + 1..].iter().any(|later| subject(later) == subject(option));
            let of_filesystem = || self.has_own(option).filter(|_| !is_bind);
            if !is_overruled && self.has_general(option, &wanted).or_else(of_filesystem) == Some(false) {
                unmet.push(option);
            }
        }
        unmet.into_iter().map(Into::into).collect()
    }

    /// What to give `mount -o` to get there. It spells out each flag to drop, since mount may keep one that it is not
    /// told about.
    pub(super) fn remount_options(&self, wanted: &str) -> String {
        let listed = options::split(wanted);
        let mut all = vec!["remount"];
        if options::is_bind(wanted) {
            all.push("bind");
            all.extend(flags(&self.mounted).into_iter().filter(|flag| self.wants(flag, &listed)));
        }
        all.extend(listed.iter().filter(|option| !["bind", "rbind"].contains(option)));
        for correction in self.corrections(&listed) {
            if !all.contains(&correction) {
                all.push(correction);
            }
            // The kernel keeps its way with access times unless it is given another.
            if correction == "atime" && !listed.contains(&"strictatime") {
                all.push("relatime");
            }
        }
        all.join(",")
    }

    /// Options that describe it as it is, so that it can be put back.
    pub(super) fn as_options(&self, is_bind: bool) -> String {
        let own = self.mounted.options.iter().filter(|option| self.has_own(option).is_some() && !is_bind);
        let all = is_bind.then_some("bind").into_iter().chain(flags(&self.mounted)).chain(own.map(String::as_str));
        let has_size = self.mounted.fstype != "tmpfs" || is_bind || self.value("size").is_some();
        Vec::from_iter(all.chain((!has_size).then_some("size=50%"))).join(",")
    }

    fn corrections<'a>(&'a self, wanted: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let has = flags(&self.mounted);
        FLAGS.into_iter().filter_map(move |(flag, opposite)| match (has.contains(&flag), self.wants(flag, wanted)) {
            (true, false) => Some(opposite),
            (false, true) => Some(flag),
            _ => None,
        })
    }

    /// The last word about a flag counts. Without one, a flag that comes unasked may stay.
    fn wants(&self, flag: &str, wanted: &[&str]) -> bool {
        let has = flags(&self.mounted).contains(&flag);
        // Which of these wins differs between releases of mount.
        if flag == "noatime" && atime_modes(wanted) > 1 {
            return has;
        }
        let said = wanted.iter().rev().find_map(|option| match *option {
            _ if *option == flag => Some(true),
            _ if FLAGS.contains(&(flag, option)) => Some(false),
            "relatime" | "strictatime" if flag == "noatime" => Some(false),
            "user" | "users" if ["nosuid", "nodev", "noexec"].contains(&flag) => Some(true),
            "owner" | "group" if ["nosuid", "nodev"].contains(&flag) => Some(true),
            _ => None,
        });
        said.unwrap_or(has && self.given.contains(&flag))
    }

    /// Whether an option that any mount can have is in force. `None` for any other.
    fn has_general(&self, option: &str, wanted: &[&str]) -> Option<bool> {
        let has = |flag: &str| self.mounted.flags.iter().any(|own| own == flag);
        match option {
            "relatime" | "strictatime" if atime_modes(wanted) > 1 => None,
            "relatime" => Some(has("relatime")),
            "strictatime" => Some(!has("relatime") && !has("noatime")),
            "shared" | "rshared" => Some(self.mounted.is_shared),
            "private" | "rprivate" => Some(!self.mounted.is_shared),
            _ => None,
        }
    }

    /// Whether one of the filesystem's own options is in force. `None` if the kernel does not tell.
    fn has_own(&self, option: &str) -> Option<bool> {
        let shows = |word: &str| self.mounted.options.iter().any(|own| own == word);
        let fstype = self.mounted.fstype.as_str();
        let Some((name, value)) = option.split_once('=') else {
            return match (fstype, option) {
                (_, "discard") if self.ignores_discard => None,
                ("xfs", "discard") | (_, "lazytime") => Some(shows(option)),
                ("xfs", "quota" | "uquota" | "usrquota") => Some(shows("usrquota")),
                ("xfs", "gquota" | "grpquota") => Some(shows("grpquota")),
                ("xfs", "pquota" | "prjquota") => Some(shows("prjquota")),
                ("nfs" | "nfs4", "hard" | "soft" | "noac") => Some(shows(option)),
                _ if !DISKS.contains(&fstype) && fstype != "tmpfs" => None,
                (_, "sync" | "async") => Some(shows("sync") == (option == "sync")),
                // The mounts of one Btrfs share their options, and the first has its way.
                ("btrfs", _) => None,
                _ if shows(option) => (!["ro", "rw"].contains(&option)).then_some(true),
                _ => {
                    shows(&option.strip_prefix("no").map_or_else(|| format!("no{option}"), Into::into)).then_some(false)
                }
            };
        };
        let own = self.value(if name == "nfsvers" { "vers" } else { name });
        Some(match (fstype, name) {
            ("tmpfs", "size") => {
                let (wanted, own) = (self.amount(value)?, self.amount(own.unwrap_or("50%"))?);
                // The kernel rounds up to a page, and a share was taken of the memory that there was then.
                wanted.abs_diff(own) < if value.ends_with('%') { self.memory / 200 } else { 64 << 10 }
            }
            ("tmpfs", "nr_inodes") => self.amount(value)? == self.amount(own?)?,
            ("tmpfs", "mode") => {
                u32::from_str_radix(value, 8).ok()? == u32::from_str_radix(own.unwrap_or("1777"), 8).ok()?
            }
            ("tmpfs", "uid" | "gid") => value.parse::<u32>().ok()? == own.unwrap_or("0").parse::<u32>().ok()?,
            ("ext2" | "ext3" | "ext4", "errors" | "data" | "commit") if value != "0" => own? == value,
            ("nfs" | "nfs4", "vers" | "nfsvers") => own?.starts_with(value),
            ("btrfs", "subvol") => own?.trim_matches('/') == value.trim_matches('/'),
            ("proc", "hidepid") => hidepid(own.unwrap_or("0")) == hidepid(value),
            _ => return None,
        })
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.mounted.options.iter().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// A number as tmpfs takes it.
    fn amount(&self, text: &str) -> Option<u64> {
        let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let number: u64 = digits.parse().ok()?;
        if unit == "%" {
            return Some(number.checked_mul(self.memory)? / 100);
        }
        let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| known.eq_ignore_ascii_case(unit))?;
        number.checked_mul(1 << (10 * power))
    }
}

/// A filesystem that is read-only makes each of its mounts so.
pub(super) fn flags(mount: &Mounted) -> Vec<&'static str> {
    let has = |flag: &&str| mount.flags.iter().chain(mount.options.first()).any(|own| own == flag);
    FLAGS.into_iter().map(|(flag, _)| flag).filter(has).collect()
}

fn atime_modes(wanted: &[&str]) -> usize {
    ["noatime", "relatime", "strictatime"].iter().filter(|mode| wanted.contains(mode)).count()
}

/// What an option and its opposite have in common.
fn subject(option: &str) -> &str {
    match options::name(option) {
        "soft" => "hard",
        "async" => "sync",
        name => name.strip_prefix("no").unwrap_or(name),
    }
}

fn hidepid(value: &str) -> &str {
    match value {
        "0" => "off",
        "1" => "noaccess",
        "2" => "invisible",
        "4" => "ptraceable",
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live(shown: &str, given: &[&'static str]) -> Live {
        Live {
            mounted: Mounted::parse(&format!("2 1 0:9 / /m {shown}")).unwrap(),
            given: given.into(),
            memory: 1 << 30,
            ignores_discard: false,
        }
    }

    #[test]
    fn names_what_is_not_in_force() {
        for (shown, wanted, unmet) in [
            ("rw,relatime - xfs d rw,noquota", "defaults,nofail,logbsize=256k", ""),
            ("rw,nosuid,noatime - xfs d ro", "defaults,nodev", "rw,suid,nodev,atime"),
            ("rw,nosuid,nodev - ext4 d rw", "user,exec,ro,rw", ""),
            ("rw,relatime - xfs d rw,noquota", "pquota,discard,strictatime", "pquota,discard,strictatime"),
            ("rw - ext4 d rw,nodiscard,errors=continue", "discard,errors=remount-ro", "discard,errors=remount-ro"),
            ("rw - ext4 d rw,nodiscard", "discard,nodiscard,acl", ""),
            ("rw - tmpfs t rw,size=32768k,mode=700", "size=32M,mode=0700,uid=0", ""),
            ("rw - tmpfs t rw,size=32768k", "size=64m,mode=755,gid=wheel", "size=64m,mode=755"),
            ("rw - tmpfs t rw", "size=50%,size=99999999999p", ""),
            ("rw - nfs4 s:/ rw,vers=4.2,rsize=524288,hard", "nfsvers=4,rsize=1048576,intr", ""),
            ("rw - nfs4 s:/ rw,vers=4.2,hard", "vers=3,soft", "vers=3,soft"),
            ("rw - proc p rw,hidepid=invisible", "hidepid=2", ""),
            ("ro - xfs d rw,noquota", "bind,pquota,rshared", "rw,rshared"),
        ] {
            assert_eq!(live(shown, &[]).unmet(wanted).join(","), unmet, "{shown} {wanted}");
        }
    }

    #[test]
    fn discard_is_not_asked_of_a_disk_that_has_none() {
        let plain = Live { ignores_discard: true, ..live("rw - xfs d rw,noquota", &[]) };
        assert_eq!(plain.unmet("discard,nodev"), ["nodev"]);
    }

    #[test]
    fn a_bind_mount_keeps_the_flags_of_its_source() {
        let bound = live("ro,nosuid,noatime - xfs d rw", &["nosuid"]);
        assert_eq!(bound.remount_options("rbind,noexec"), "remount,bind,nosuid,noexec,rw,atime,relatime");
        assert_eq!(bound.as_options(true), "bind,ro,nosuid,noatime");
    }
}
