//! What is mounted at a path, and with which options. An undo never forces an unmount, or makes a lazy one.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::files::node;
use hostwright_host::step::Step;
use hostwright_ostext::{from_os, to_path};
use hostwright_proto::mount::State;
use hostwright_proto::{self as proto, Subject};

use super::{Kind, Move, Obstacle, Properties, Undoing};
use super::{each_obstacle, is_resource, name, properties, resource_kind, value};
use crate::net::download::without_credentials;
use crate::storage::device::{self, entries};
use crate::storage::fstab;
use crate::storage::mount::{self, options};
use crate::storage::mounted::{Mounted, block_number};
use crate::system::read_or_empty;

const PROPAGATION: &str = "mount propagation of";
/// The filesystem's defaults. A remount has to name those that it is to bring back.
const IMPLIED: &str = "implied";
const IN_MEMORY: [&str; 2] = ["tmpfs", "ramfs"];

pub(super) struct Mounts;

impl Kind for Mounts {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &["mount", PROPAGATION])
    }

    fn read(&self, subject: &Subject, _: &Context) -> Result<Properties> {
        let Some(mounted) = Mounted::at(&point(subject))? else { return Ok(Properties::new()) };
        if resource_kind(subject) == PROPAGATION {
            return Ok(properties(&[("propagation", if mounted.is_shared { "shared" } else { "private" })]));
        }
        let (source, fstype) = match mounted.bound_from(&Mounted::all()?) {
            Some(folder) => (from_os(folder), "none".into()),
            None => (lasting_name(&mounted).unwrap_or(mounted.source.clone()), mounted.fstype.clone()),
        };
        let [options, implied] = mount::options_of(mounted, fstype == "none")?;
        Ok(properties(&[("src", &source), ("fstype", &fstype), ("opts", &options), (IMPLIED, &implied)]))
    }

    fn survey(&self, own: &[Move], _: &[Move], undoing: &Undoing, _: &Context) -> Vec<(usize, Obstacle)> {
        each_obstacle(own, &|change| obstacle(change, own, undoing))
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            if now == *change.wanted {
                continue;
            }
            if resource_kind(change.subject) == PROPAGATION {
                if !now.is_empty() && !change.wanted.is_empty() {
                    let option = format!("--make-{}", change.wants("propagation"));
                    Step::new("mount").args([&option, "--", change.name()]).check(door)?;
                }
                continue;
            }
            let task = |state: State| proto::Mount {
                path: Some(change.name().into()),
                state: Some(state.into()),
                ..Default::default()
            };
            let is_other = is_other(&now, change.wanted);
            if is_other && !now.is_empty() {
                undoing.perform(&task(State::Unmounted).into_task(), door)?;
            }
            if !change.wanted.is_empty() {
                let has = |option: &str| {
                    ["opts", IMPLIED].iter().any(|list| value(&now, list).split(',').any(|own| own == option))
                };
                let lost =
                    change.wants(IMPLIED).split(',').filter(|option| !is_other && !option.is_empty() && !has(option));
                let opts = Vec::from_iter([change.wants("opts")].into_iter().chain(lost)).join(",");
                let recorded = [change.wants("src").into(), change.wants("fstype").into(), opts];
                let [src, fstype, opts] = listed(*change)?.filter(|_| is_other).unwrap_or(recorded).map(Some);
                undoing.perform(&proto::Mount { src, fstype, opts, ..task(State::Ephemeral) }.into_task(), door)?;
            }
        }
        Ok(())
    }
}

pub(super) fn abridge(shown: &mut Properties) {
    shown.remove(IMPLIED);
    for (property, value) in shown {
        *value = if property == "opts" { options::masked(value) } else { without_credentials(value) };
    }
}

fn point(subject: &Subject) -> PathBuf {
    node::resolve(&to_path(name(subject)))
}

fn is_other(now: &Properties, wanted: &Properties) -> bool {
    ["src", "fstype"].iter().any(|property| value(now, property) != value(wanted, property))
}

/// A device may have another name after a boot, and a loop device that mount has made goes with its mount.
fn lasting_name(mounted: &Mounted) -> Option<String> {
    let number = mounted.device()?;
    let of_loop = |name: &str| fs::read_to_string(device::sysfs(number).join("loop").join(name)).ok();
    if of_loop("autoclear").is_some_and(|flag| flag.trim() == "1") {
        return Some(of_loop("backing_file")?.trim_end().into());
    }
    let link = entries("/dev/disk/by-uuid".as_ref()).find(|link| block_number(link) == Some(number))?;
    Some(format!("UUID={}", from_os(link.file_name()?)))
}

/// A share's line in fstab. The kernel shows neither its login nor the options of its helper.
fn listed(change: Move) -> Result<Option<[String; 3]>> {
    let table = read_or_empty("/etc/fstab")?;
    let is_share = ["nfs", "cifs", "smb3", "ceph", "fuse"].iter().any(|kind| change.wants("fstype").starts_with(kind));
    let mut lines = table.lines().filter_map(fstab::parse).map(|(entry, _)| entry);
    let own = lines.find(|entry| is_share && Path::new(&entry[1]) == Path::new(change.name()));
    Ok(own.map(|[source, _, fstype, options, ..]| [source, fstype, options]))
}

fn obstacle(change: Move, own: &[Move], undoing: &Undoing) -> Option<Obstacle> {
    let (name, point) = (change.name(), point(change.subject));
    if !is_other(change.now, change.wanted) {
        return None;
    }
    if change.now.is_empty() {
        let is_in_memory = IN_MEMORY.contains(&change.wants("fstype"));
        return is_in_memory.then(|| Obstacle::Leaves(format!("{name} was in memory, and its own files are gone")));
    }
    let goes = |mount: &Mounted| own.iter().any(|other| self::point(other.subject) == mount.point);
    if let Some(inner) = Mounted::all().ok()?.iter().find(|mount| mount.point.starts_with(&point) && !goes(mount)) {
        return Some(Obstacle::Refuses(format!(
            "{name} cannot be unmounted while {} is mounted",
            inner.point.display()
        )));
    }
    if !IN_MEMORY.contains(&value(change.now, "fstype")) {
        return None;
    }
    let mut lost = None;
    let walked = node::walk(&point, |path, node| {
        if node.kind == node::Kind::File && !undoing.paths.contains(&path) {
            lost.get_or_insert(path);
        }
        Ok(())
    });
    let lost = lost.map(|path| from_os(&path)).or(walked.err().map(|_| "files that cannot be listed".into()))?;
    Some(Obstacle::Refuses(format!("{name} is in memory, and unmounting it would lose {lost}")))
}
