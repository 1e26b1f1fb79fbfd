//! A property over generated hosts: whatever is decided writes only where nothing is, or to what `wipe` names.

use std::collections::BTreeMap;

use hostwright_core_modules::driver::kinds::StateModule;
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::device::{Device, RAID_MEMBER};
use hostwright_proto as proto;

use super::MIB;
use super::action::Action;
use super::array::{Observed, Room};
use super::drive::{Drive, Partition};
use super::filesystem::Target;
use super::layout::Layout;
use super::listing::Listing;
use super::md::Array;
use super::site::{Line, Site};
use super::table::{Entry, NewPartition, Remnant, Table};

const POINT: &str = "/srv/data";

/// What is so of a device, kept apart from what the code under test is shown.
#[derive(Clone, Debug, Default)]
struct Truth {
    holds_something: bool,
    /// In use, meant for another mount point, or the system's.
    is_off_limits: bool,
    is_named: bool,
    partitions: Vec<String>,
    /// Its partitions by the table or the kernel: number, start and size.
    extents: Vec<(u64, u64, u64)>,
    size: u64,
}

#[derive(Debug, Default)]
struct Host {
    state: u64,
    truths: BTreeMap<String, Truth>,
    wipe: Vec<String>,
}

impl Host {
    /// SplitMix64.
    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ (mixed >> 31)) % limit
    }

    fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Puts a name in `wipe`, sometimes.
    fn names(&mut self, id: &str, count: u64) -> bool {
        let is_named = self.one_in(count);
        if is_named {
            self.wipe.push(id.to_owned());
        }
        is_named
    }

    fn drive(&mut self, path: &str, size: u64) -> Drive {
        let device = Device { path: path.into(), size, ..Device::default() };
        let number = self.truths.len() as u64 + 1;
        let mut drive = Drive { name: path.into(), device, number, takes_partitions: true, ..Drive::default() };
        let mut truth = Truth { size, ..Truth::default() };
        while self.one_in(4) {
            let content = self.pick(&["xfs", "xfs", "ext4", "swap", "LVM2_member", "crypto_LUKS", RAID_MEMBER]);
            drive.device.contents.push(content.into());
            drive.label = self.pick(&["", "host:data", "host:other", "label"]).into();
            truth.holds_something = true;
            // A silent probe leaves only the magic, which has no UUID.
            if !self.one_in(5) {
                let id = format!("{}{}", self.pick(&["shared", "shared", path]), drive.ids.len());
                self.names(&id, 2);
                drive.device.uuid = Some(id.clone());
                drive.device.uuids.push(id.clone());
                drive.ids.push(id);
            }
        }
        drive.serials = vec![format!("serial{path}")];
        self.names(&drive.serials[0], 4);
        match self.below(30) {
            0 => drive.device.busy = Some("is in use by /dev/dm-0".into()),
            1 => (drive.device.busy, drive.device.mount_point) = (Some("is mounted".into()), Some("/x".into())),
            2 => drive.listed_at.push("/other".into()),
            3 => drive.is_system = true,
            4 => drive.unfit = Some("is read-only"),
            _ => {}
        }
        truth.is_off_limits =
            drive.device.busy.is_some() || !drive.listed_at.is_empty() || drive.is_system || drive.unfit.is_some();
        if self.one_in(10) {
            drive.listed_at.push(POINT.into());
        }
        self.truths.insert(path.into(), truth);
        drive
    }

    fn disk(&mut self, path: &str, has_table: bool) -> (Drive, Table) {
        let size = (200 + self.below(4000)) * MIB + self.below(2048) * 512;
        let (mut disk, mut table) = (self.drive(path, size), Table { sector: 512, ..Table::default() });
        if !has_table {
            return (disk, table);
        }
        table.kind = self.pick(&["gpt", "gpt", "gpt", "dos", "sun"]).into();
        disk.device.table = Some(table.kind.clone());
        disk.ids.push(format!("table{path}"));
        self.names(&format!("table{path}"), 2);
        let (mut end, mut truth) = (17_408, self.truths[path].clone());
        for number in 1..=self.below(6) {
            let is_ours = self.one_in(6);
            let (start, length) = match is_ours {
                true => ((end / MIB + 1) * MIB, 400 * MIB),
                false => (end + self.below(2) * self.below(1 << 20) * 512, (1 + self.below(1 << 20)) * 512),
            };
            end = start + length;
            if end > size || self.one_in(8) {
                continue;
            }
            let (kind, name) = match (is_ours, table.kind == "gpt") {
                (true, true) => ("A19D880F-05FC-4D3B-A006-743F0F84911E", "md-data"),
                (true, false) => ("fd", ""),
                (false, _) => ("83", ""),
            };
            // The table and the kernel can each lack a partition that the other has.
            let (view, node) = (self.below(8), format!("{path}{number}"));
            if view != 0 {
                table.entries.push(Entry { number, start, size: length, kind: kind.into(), name: name.into() });
            }
            if view != 1 {
                let drive = Drive { is_system: false, unfit: None, ..self.drive(&node, length) };
                let is_off_limits = drive.device.busy.is_some() || drive.listed_at.iter().any(|point| point != POINT);
                self.truths.get_mut(&node).unwrap().is_off_limits = is_off_limits;
                disk.device.partitions.push((number as i64, node.clone().into()));
                disk.partitions.push(Partition { number, start, drive });
                truth.partitions.push(node);
            }
            truth.extents.push((number, start, length));
        }
        self.truths.insert(path.into(), Truth { holds_something: true, ..truth });
        (disk, table)
    }

    /// Settles what `wipe` names, now that it is complete.
    fn note_names(&mut self, disk: &Drive) {
        let named = |drive: &Drive| {
            let all = !drive.ids.is_empty() && drive.ids.iter().all(|id| self.wipe.contains(id));
            all || self.wipe.contains(&drive.serials[0])
        };
        for drive in disk.with_partitions() {
            self.truths.get_mut(&drive.device.path).unwrap().is_named = named(drive);
        }
    }

    fn volume(&self) -> Option<proto::Volume> {
        Some(proto::Volume { mountpoint: Some(POINT.into()), wipe: self.wipe.clone(), ..Default::default() })
    }

    /// Plays the actions on the truths. `whole` says that a disk's name covers its partitions.
    fn play(&mut self, actions: &[Action], whole: bool, counts: &mut BTreeMap<&'static str, u32>) {
        let free = |truths: &BTreeMap<String, Truth>, path: &String| {
            let is_free = |path: &String| !truths[path].holds_something && !truths[path].is_off_limits;
            assert!(is_free(path) && truths[path].partitions.iter().all(is_free), "{path}: {actions:#?} {truths:#?}");
        };
        for action in actions {
            let kind = match action {
                Action::Wipe(path) => {
                    let disk = self.truths.values().find(|disk| whole && disk.partitions.contains(path));
                    let truth = &self.truths[path];
                    let inside = truth.partitions.iter().any(|partition| self.truths[partition].is_off_limits);
                    let named = disk.unwrap_or(truth);
                    assert!(named.is_named, "{path}: {actions:#?} {self:#?}");
                    assert!(!(named.is_off_limits || truth.is_off_limits || inside), "{path}: {actions:#?} {self:#?}");
                    self.truths.get_mut(path).unwrap().holds_something = false;
                    "wipe"
                }
                Action::Format { path, .. } => {
                    free(&self.truths, path);
                    "format"
                }
                Action::Create { members, .. } => {
                    members.iter().for_each(|member| free(&self.truths, member));
                    "create"
                }
                Action::Add { member, .. } => {
                    free(&self.truths, member);
                    "add"
                }
                Action::Partition(NewPartition { disk, table, entry }) => {
                    let truth = &self.truths[disk];
                    let clashes = |(number, start, size): &(u64, u64, u64)| {
                        *number == entry.number || (*start < entry.start + entry.size && entry.start < start + size)
                    };
                    assert!(!truth.extents.iter().any(clashes), "{entry:?} {truth:?}");
                    assert!(entry.start >= MIB && entry.start + entry.size + MIB <= truth.size, "{entry:?} {truth:?}");
                    assert!(!table.kind.is_empty() || !truth.holds_something, "{truth:?}");
                    "partition"
                }
                Action::Assemble(_) => "assemble",
                _ => continue,
            };
            *counts.entry(kind).or_default() += 1;
        }
    }
}

fn site() -> Site {
    Site { point: POINT.into(), ..Site::default() }
}

fn plan_disk(host: &mut Host) -> Option<Vec<Action>> {
    let has_table = host.one_in(3);
    let (disk, _) = host.disk("/dev/a", has_table);
    host.note_names(&disk);
    let part = proto::VolumeFilesystem { volume: host.volume(), adopt: host.one_in(4), ..Default::default() };
    part.decide(&(site(), Target::Present(disk.into())), &mut Report::default()).ok()
}

/// With `mend`, the first disk is all that is left of a running mirror, and the second is to replace the other.
fn plan_raid(host: &mut Host, whole: bool, mend: bool) -> Option<Vec<Action>> {
    let devices = vec!["/dev/a".to_owned(), "/dev/b".to_owned()];
    let (mut disks, mut tables) = (Vec::new(), Vec::new());
    for path in &devices {
        let has_table = host.one_in(5) == whole;
        let (disk, table) = host.disk(path, has_table);
        disks.push(disk);
        tables.push(table);
    }
    disks.iter().for_each(|disk| host.note_names(disk));
    if mend {
        let (contents, uuids) = (vec![RAID_MEMBER.into()], vec!["mirror".into()]);
        let member = Drive { device: Device { contents, uuids, ..Device::default() }, ..Drive::default() };
        disks[0] = match whole {
            true => member,
            false => Drive {
                number: 99,
                partitions: vec![Partition { drive: member, ..Default::default() }],
                ..Drive::default()
            },
        };
    }
    let size = (!whole).then(|| "400MiB".into());
    let given = proto::RaidLayout { devices, level: Some(1), size, ..Default::default() };
    let layout = Layout::of(&given, POINT).unwrap();
    let (missing, arrays, rooms, listing) = (Vec::new(), Vec::new(), Vec::new(), Listing::default());
    let mut seen = Observed { layout, site: site(), disks, missing, arrays, rooms, listing, is_path_taken: false };
    let uuids = seen.candidates().filter_map(Drive::array);
    seen.arrays = uuids.map(|uuid| Array { uuid: uuid.into(), ..Array::default() }).collect();
    if mend {
        let drive = Some(Drive { listed_at: vec![POINT.into()], ..Drive::default() });
        let (node, shape, working) = (Some("/dev/md1".into()), Some(("raid1".into(), 2)), vec!["/dev/a".into()]);
        seen.arrays[0] = Array { uuid: "mirror".into(), node, drive, shape, working, ..Array::default() };
    }
    for (disk, table) in seen.disks.iter().zip(tables).filter(|_| !whole).skip(mend.into()) {
        let entry = table.place(disk, "data", 400 * MIB).ok()?;
        assert!(disk.device.contents.is_empty() && disk.device.busy.is_none(), "{disk:?}");
        let (path, mut remnant) = (entry.path(&disk.name), None);
        if !host.truths.contains_key(&path) {
            let id = format!("remnant{path}");
            remnant = host.one_in(4).then(|| Remnant { content: "xfs".into(), ids: vec![id.clone()] });
            let is_named = host.names(&id, 2) || host.wipe.contains(&disk.serials[0]);
            host.truths.insert(path, Truth { holds_something: remnant.is_some(), is_named, ..Truth::default() });
        }
        seen.rooms.push(Room { table, entry, remnant });
    }
    let replacement = mend.then(|| "/dev/b".into());
    let part = proto::RaidArray { layout: Some(given), volume: host.volume(), known: None, replacement };
    part.decide(&seen, &mut Report::default()).ok()
}

#[test]
fn no_change_writes_to_a_device_that_holds_anything_unnamed() {
    for mode in ["disk", "whole members", "partitions", "a whole replacement", "a partition as replacement"] {
        let (whole, mend) = (!mode.contains("partition"), mode.contains("replacement"));
        let mut counts = BTreeMap::new();
        for seed in 0..10_000 {
            let mut host = Host { state: seed, ..Host::default() };
            let planned = if mode == "disk" { plan_disk(&mut host) } else { plan_raid(&mut host, whole, mend) };
            match planned {
                Some(actions) => host.play(&actions, whole, &mut counts),
                None => *counts.entry("refuse").or_default() += 1,
            }
        }
        // The property would also hold if nothing were ever planned.
        let expected: &[&str] = match mode {
            "disk" => &["refuse", "wipe", "format"],
            "whole members" => &["refuse", "wipe", "create"],
            "partitions" => &["refuse", "wipe", "create", "partition"],
            _ => &["refuse", "wipe", "add"],
        };
        assert!(expected.iter().all(|kind| counts.get(kind) > Some(&100)), "{mode}: {counts:?}");
    }
}

#[test]
fn a_blank_device_is_not_formatted_while_fstab_remembers_a_filesystem() {
    let array = || Some(proto::volume_filesystem::Place::Array(proto::RaidLayout::default()));
    for (source, wipe, place, formats) in [
        ("UUID=1a-2b", "", None, false),
        ("UUID=1a-2b", "serial", None, false),
        ("UUID=\"1a-2b\"", "1a-2b", None, true),
        ("LABEL=data", "data", None, false),
        ("UUID=1a-2b", "", array(), false),
        ("UUID=1a-2b", "an-earlier-array", array(), true),
    ] {
        let site = Site { lines: vec![Line { source: source.into(), point: POINT.into(), number: None }], ..site() };
        let device = Device { path: "/dev/a".into(), size: 400 * MIB, ..Device::default() };
        let drive = Drive { device, serials: vec!["serial".into()], ..Drive::default() };
        let volume = Host { wipe: wipe.split_whitespace().map(Into::into).collect(), ..Host::default() }.volume();
        let part = proto::VolumeFilesystem { volume, place, ..Default::default() };
        match part.decide(&(site, Target::Present(drive.into())), &mut Report::default()) {
            Ok(actions) => assert!(formats && matches!(actions[..], [Action::Format { .. }]), "{source} {wipe}"),
            Err(refusal) => assert!(!formats && refusal.msg.contains("has lost its filesystem"), "{refusal:?}"),
        }
    }
}

#[test]
fn a_new_array_takes_no_other_arrays_line() {
    for (text, is_refused) in [
        ("ARRAY /dev/md/data UUID=1a\n", true),
        ("ARRAY /dev/md/data devices=/dev/x,/dev/y\n", true),
        ("ARRAY /dev/md/data UUID=2b\n", false),
        ("ARRAY /dev/md0 devices=/dev/x,/dev/y\n", false),
    ] {
        let given = proto::RaidLayout { devices: vec![String::new(); 2], level: Some(1), ..Default::default() };
        let (layout, mut listing) = (Layout::of(&given, POINT).unwrap(), Listing::default());
        listing.text = text.into();
        let (disks, missing, arrays, rooms) = (vec![Drive::default(), Drive::default()], vec![], vec![], vec![]);
        let seen = Observed { layout, site: site(), disks, missing, arrays, rooms, listing, is_path_taken: false };
        let volume = Host { wipe: vec!["2b".into()], ..Host::default() }.volume();
        let planned = proto::RaidArray { layout: Some(given), volume, ..Default::default() }
            .decide(&seen, &mut Report::default());
        assert_eq!(planned.is_err_and(|refusal| refusal.msg.contains("not on these devices")), is_refused, "{text}");
    }
}
