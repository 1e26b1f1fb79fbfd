//! The part that makes or adopts an array. An array is known by its members' superblocks, never by `/dev/mdN`.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::WATCHED;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto as proto;

use super::action::Action;
use super::drive::{self, Drive, same_id};
use super::filesystem::Target;
use super::layout::Layout;
use super::listing::{self, Listing, as_mdadm_writes};
use super::md::{self, Array};
use super::site::{self, Site};
use super::table::{Entry, NewPartition, Remnant, Table};
use crate::Nodes;

pub(crate) struct Observed {
    pub(super) layout: Layout,
    pub(super) site: Site,
    pub(super) disks: Vec<Drive>,
    /// The devices that do not exist.
    pub(super) missing: Vec<String>,
    /// Those that have a superblock on a disk, or with `size` on one of its partitions.
    pub(super) arrays: Vec<Array>,
    /// With `size`: where each disk's member goes while there is no array, or else where the replacement's does.
    pub(super) rooms: Vec<Room>,
    pub(super) listing: Listing,
    /// Some array has the node that a new one would get.
    pub(super) is_path_taken: bool,
}

pub(super) struct Room {
    pub(super) table: Table,
    pub(super) entry: Entry,
    pub(super) remnant: Option<Remnant>,
}

impl StateModule<Nodes> for proto::RaidArray {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::RaidResult;

    /// An array that has lost its line in `mdadm.conf` may not come up at boot.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let (given, volume) = (self.layout.clone().unwrap_or_default(), self.volume.clone().unwrap_or_default());
        let (layout, site) = (Layout::of(&given, volume.mountpoint())?, Site::observe(&volume, context)?);
        let (mut disks, mut missing) = (Vec::new(), Vec::new());
        for name in &given.devices {
            match Drive::observe(name, &site, context)? {
                Some(disk) => disks.push(disk),
                None => missing.push(name.clone()),
            }
        }
        let (listing, is_path_taken) = (Listing::observe(context)?, md::is_at(layout.path().as_ref()));
        let mut seen =
            Observed { layout, site, disks, missing, arrays: Vec::new(), rooms: Vec::new(), listing, is_path_taken };
        seen.check_distinct()?;
        let mut arrays: Vec<Array> = Vec::new();
        for uuid in seen.candidates().filter_map(Drive::array) {
            if arrays.iter().all(|array| array.uuid != uuid) {
                arrays.push(Array::observe(uuid, &seen.members(uuid), &seen.site, context)?);
            }
        }
        seen.arrays = arrays;
        let is_new = |disk: &&Drive| match seen.ours(&volume.wipe) {
            Some(array) => self.replacement.as_ref() == Some(&disk.name) && !array.has_member_on(disk),
            None => seen.missing.is_empty(),
        };
        let mut rooms = Vec::new();
        if let Some(size) = seen.layout.size {
            for disk in seen.disks.iter().filter(is_new) {
                let table = Table::read(&disk.device.path, context)?;
                let entry = table.place(disk, &seen.layout.name, size)?;
                rooms.push(Room { remnant: entry.remnant(&disk.device.path, context)?, table, entry });
            }
        }
        Ok(Observed { rooms, ..seen })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let (given, wipe) = (self.layout.clone().unwrap_or_default(), wipe(self));
        if let Some(name) = self.replacement.as_ref().filter(|name| !given.devices.contains(name)) {
            refuse!("the replacement {name} is not one of devices: list it there, in place of the failed disk");
        }
        let array = seen.ours(wipe);
        let (mut actions, member) = match array {
            Some(array) => {
                let mending = self.replacement.as_ref().map(|name| seen.replace(array, name, wipe)).transpose()?;
                seen.adopt(array, mending.unwrap_or_default(), &mut report.warnings)?
            }
            None => seen.create(wipe)?,
        };
        let uuid = array.map(|array| array.uuid.as_str());
        let (mut path, name) = (seen.layout.path(), seen.layout.name.as_str());
        for listed in seen.listing.arrays() {
            let is_ours = uuid.is_some_and(|uuid| same_id(uuid, listed.uuid));
            // An entry may go by its members or its name alone, and then only a new array is surely another.
            let is_other =
                if listed.uuid.is_empty() { uuid.is_none() } else { !is_ours && !drive::names(wipe, listed.uuid) };
            if is_ours && given.name.is_none() && !listed.name.starts_with('<') && !listed.name.is_empty() {
                path = Layout::path_of(listed.name);
            } else if is_other && listed.name == name {
                refuse!(
                    "{} has {path} as an array that is not on these devices: give another name, or remove that line \
                     if the array is gone",
                    seen.listing.path
                );
            }
        }
        actions.extend(seen.listing.plan(&path, uuid, &member, given.initramfs())?);
        Ok(actions)
    }

    fn effects(&self, action: &Action, seen: &Observed, context: &Context) -> Vec<Effect> {
        vec![action.effect(resource("array", seen.layout.path()), context)]
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        action.apply(door)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let fresh = (report.changed() && context.intent == Intent::Apply).then(|| self.observe(context).ok()).flatten();
        let Some(array) = fresh.as_ref().unwrap_or(seen).ours(wipe(self)) else { return };
        if let Some(percent) = array.rebuilt.filter(|_| self.replacement.is_some()) {
            let node = array.node.as_deref().unwrap_or_default();
            report.warnings.push(format!("{node} is being rebuilt, and {percent}% is done. It can be used meanwhile"));
        }
        report.returns = proto::RaidResult {
            rebuild_percent: array.rebuilt,
            device: array.node.clone(),
            array_uuid: Some(as_mdadm_writes(&array.uuid)),
            members: array.working.clone(),
            degraded: Some(array.is_degraded()),
            sync_action: Some(if array.sync_action.is_empty() { "idle" } else { &array.sync_action }.into()),
            ..Default::default()
        };
    }

    /// No other task may take its devices for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        let devices = self.layout.iter().flat_map(|layout| &layout.devices);
        let devices = devices.flat_map(|device| Lock::on_argument(device, context));
        devices.chain(Lock::on_claims(self.claims(context.environment), context)).collect()
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let (given, volume) = (self.layout.clone().unwrap_or_default(), self.volume.clone().unwrap_or_default());
        let array = Layout::of(&given, volume.mountpoint()).map(|layout| resource("array", layout.path()));
        let whole = if given.size.is_none() { &given.devices[..] } else { &[] };
        array.into_iter().chain(whole.iter().map(|device| resource("filesystem on", device))).collect()
    }
}

impl Healable<Nodes> for proto::RaidArray {
    fn healing(&self) -> Healing {
        WATCHED
    }

    fn is_plainly_right(&self) -> bool {
        let uuid = self.known.as_ref().and_then(site::by_udev).and_then(md::healthy);
        let initramfs = self.layout.as_ref().is_some_and(proto::RaidLayout::initramfs);
        uuid.is_some_and(|uuid| listing::is_plainly_right(&uuid, initramfs))
    }

    fn tolerated(&self, seen: &Observed) -> Option<(String, &'static str)> {
        let array = seen.ours(wipe(self)).filter(|array| array.is_degraded())?;
        Some((degraded(array), "replacing a disk is for a person"))
    }
}

fn wipe(part: &proto::RaidArray) -> &[String] {
    part.volume.as_ref().map_or(&[], |volume| &volume.wipe)
}

fn degraded(array: &Array) -> String {
    let (node, slots) = (array.node.as_deref().unwrap_or_default(), array.shape.as_ref().map_or(0, |shape| shape.1));
    format!("{node} is degraded: of its {slots} members it has only {}", array.working.join(" and "))
}

/// The array as the place for a filesystem.
pub(super) fn target(layout: &proto::RaidLayout, volume: &proto::Volume, context: &Context) -> Result<Target> {
    let part = proto::RaidArray { layout: Some(layout.clone()), volume: Some(volume.clone()), ..Default::default() };
    let mut seen = part.observe(context)?;
    let path = seen.layout.path();
    let Some(uuid) = seen.ours(&volume.wipe).map(|array| array.uuid.clone()) else {
        let smallest = seen.layout.size.or(seen.disks.iter().map(|disk| disk.device.size).min());
        return Ok(Target::Planned { path, size: seen.layout.capacity(smallest.unwrap_or(0)) });
    };
    match seen.arrays.iter_mut().find(|array| array.uuid == uuid).and_then(|array| array.drive.take()) {
        Some(drive) => Ok(Target::Present(drive.into())),
        None => Err(Failure::missing(format!("what {path} holds cannot be seen until it is assembled"))),
    }
}

impl Observed {
    fn check_distinct(&self) -> Result<()> {
        for (index, one) in self.disks.iter().enumerate() {
            let has = |disk: &Drive, part: &Drive| disk.with_partitions().any(|own| own.number == part.number);
            let is_same =
                |other: &&Drive| has(one, other) || has(other, one) || (one.wwid.is_some() && one.wwid == other.wwid);
            if let Some(other) = self.disks[..index].iter().find(is_same) {
                refuse!("devices lists one disk twice: as {} and as {}", other.name, one.name);
            }
        }
        Ok(())
    }

    /// The devices that could be members.
    pub(super) fn candidates(&self) -> impl Iterator<Item = &Drive> {
        let is_whole = self.layout.size.is_none();
        self.disks
            .iter()
            .flat_map(move |disk| disk.with_partitions().filter(move |drive| (drive.number == disk.number) == is_whole))
    }

    fn members(&self, uuid: &str) -> Vec<&Drive> {
        self.candidates().filter(|drive| drive.array() == Some(uuid)).collect()
    }

    /// Whether the host's own files say that this is the task's array.
    pub(super) fn is_on_record(&self, array: &Array) -> bool {
        let mut names = self.listing.arrays().filter(|listed| same_id(listed.uuid, &array.uuid));
        names.any(|listed| listed.name == self.layout.name || self.layout.size.is_none())
            || array.drive.as_ref().is_some_and(|drive| self.site.is_home_of(drive))
    }

    fn ours(&self, wipe: &[String]) -> Option<&Array> {
        let is_named = |array: &&Array| {
            self.members(&array.uuid).iter().any(|member| member.label.rsplit(':').next() == Some(&self.layout.name))
        };
        // A serial number stays true after the wipe, so it gives up only an array that nothing else speaks for.
        let is_left = |array: &&Array| {
            let is_given_up = |member: &&Drive| member.serials.iter().any(|serial| drive::names(wipe, serial));
            self.layout.size.is_none() && !self.members(&array.uuid).iter().any(is_given_up)
        };
        let arrays = self.arrays.iter().filter(|array| self.layout.size.is_some() || !drive::names(wipe, &array.uuid));
        let on_record = arrays.clone().find(|array| self.is_on_record(array));
        on_record.or_else(|| arrays.clone().find(is_named)).or_else(|| arrays.clone().find(is_left))
    }

    /// The actions, which begin with those that add a member, and a member.
    fn adopt(
        &self,
        array: &Array,
        mut actions: Vec<Action>,
        warnings: &mut Vec<String>,
    ) -> Result<(Vec<Action>, String)> {
        let (members, uuid, path) = (self.members(&array.uuid), as_mdadm_writes(&array.uuid), self.layout.path());
        let shown = array.node.as_deref().unwrap_or("the array");
        let paths: Vec<&str> = members.iter().map(|member| member.device.path.as_str()).collect();
        let is_out = |disk: &&Drive| !array.has_member_on(disk);
        let outsider = self.missing.first().or(self.disks.iter().find(is_out).map(|disk| &disk.name));
        match outsider {
            Some(_) if !actions.is_empty() || (array.is_degraded() && self.is_on_record(array)) => {}
            Some(name) if self.missing.contains(name) => return Err(drive::missing(name).into()),
            Some(name) => refuse!(
                "{} holds linux_raid_member of the array {uuid}, and {name} does not. No array is made over a member: \
                 complete this one with mdadm, or stop it and give wipe: [\"{uuid}\"] to destroy it",
                paths.join(" and ")
            ),
            None => {}
        }
        let Layout { level, count, .. } = self.layout;
        // Spares are listed or not, as the user likes.
        if let Some((own, slots)) = &array.shape
            && (*own != format!("raid{level}") || *slots > count)
        {
            refuse!("{shown} is a {own} of {slots} devices, not a raid{level} of {count}, and it is never reshaped");
        }
        if let Some((wanted, own)) = self.layout.size.zip(members.first().map(|member| member.device.size))
            && own.abs_diff(wanted) > wanted / 100
        {
            warnings.push(format!(
                "the members of {shown} have {} MiB and not {}, and stay so",
                own >> 20,
                wanted >> 20
            ));
        }
        if array.is_degraded() && actions.is_empty() {
            warnings.push(degraded(array) + ". Put a blank disk in devices, and name it as replacement");
        }
        if array.drive.is_none() {
            self.site.check_not_in_use(&path)?;
            actions.extend(array.node.as_ref().map(|node| Action::Assemble(Step::new("mdadm --stop").arg(node))));
            actions.push(Action::Assemble(Step::new("mdadm --assemble").args([&path, "--uuid", &uuid]).args(&paths)));
        }
        Ok((actions, paths.first().copied().unwrap_or_default().into()))
    }

    /// The actions, and a member.
    fn create(&self, wipe: &[String]) -> Result<(Vec<Action>, String)> {
        let (Layout { level, count, name, .. }, path) = (&self.layout, self.layout.path());
        if let Some(name) = self.missing.first() {
            return Err(drive::missing(name).into());
        }
        let (mut actions, mut members) = (Vec::new(), Vec::new());
        for (index, disk) in self.disks.iter().enumerate() {
            members.push(match self.rooms.get(index) {
                Some(room) => room.prepare(disk, wipe, &mut actions)?,
                None => {
                    actions.extend(disk.release(wipe, &self.site.point)?.into_iter().map(Action::Wipe));
                    disk.device.path.clone()
                }
            });
        }
        if self.is_path_taken {
            refuse!("{path} is an array of other devices: give another name");
        }
        let step = Step::new("mdadm --create")
            .args([&path, "--run", "--metadata=1.2", &format!("--level={level}"), &format!("--raid-devices={count}")])
            .arg(format!("--name={name}"))
            .args((*level != 0).then_some("--bitmap=internal"))
            .args(&members);
        let (member, wiped) = (members[0].clone(), actions.iter().any(|action| matches!(action, Action::Wipe(_))));
        actions.push(Action::Create { step, path, members, wiped });
        Ok((actions, member))
    }
}

impl Room {
    /// Adds what it takes to have a blank partition here, and gives its path.
    pub(super) fn prepare(&self, disk: &Drive, wipe: &[String], actions: &mut Vec<Action>) -> Result<String> {
        let (Entry { number, start, size, .. }, whole) = (&self.entry, &disk.device.path);
        let overlaps = |partition: &&drive::Partition| {
            partition.start < start + size && *start < partition.start + partition.drive.device.size
        };
        if let Some(known) = disk.partitions.iter().find(|partition| partition.number == *number || overlaps(partition))
        {
            if (known.number, known.start, known.drive.device.size) != (*number, *start, *size) {
                refuse!("the kernel and the table of {} disagree about partition {}: reboot", disk.name, known.number);
            }
            actions.extend(known.drive.release(wipe, "")?.into_iter().map(Action::Wipe));
            return Ok(known.drive.device.path.clone());
        }
        if let Some(Remnant { content, ids }) = &self.remnant {
            let seen = format!("the free space of {} holds {content} at {} MiB", disk.name, start >> 20);
            drive::check_named(&seen, ids, &disk.serials, wipe)?;
        }
        if !self.table.entries.contains(&self.entry) {
            let (table, entry) = (self.table.clone(), self.entry.clone());
            actions.push(Action::Partition(NewPartition { disk: whole.clone(), table, entry }));
        }
        let path = self.entry.path(whole);
        actions.push(Action::Announce { disk: whole.clone(), number: *number, path: path.clone() });
        actions.extend(self.remnant.as_ref().map(|_| Action::Wipe(path.clone())));
        Ok(path)
    }
}
