//! An array as the kernel has it, or as a member's superblock describes it.

use std::path::Path;

use hostwright_core_modules::storage::device::{self, entries};
use hostwright_core_modules::storage::mounted::block_number;
use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::text::assigned;

use super::attribute;
use super::drive::Drive;
use super::site::Site;

#[derive(Debug, Default)]
pub(super) struct Array {
    pub(super) uuid: String,
    /// The kernel's node. An array can have one without running, while it waits for members.
    pub(super) node: Option<String>,
    /// The array as a device, if it runs.
    pub(super) drive: Option<Drive>,
    /// As in `raid1`, and the members that it should have. `None` if it is stopped and the host has no mdadm yet.
    pub(super) shape: Option<(String, usize)>,
    pub(super) working: Vec<String>,
    pub(super) sync_action: String,
    /// The bytes that it uses of each member.
    pub(super) member_size: u64,
    /// The percentage done, while a member is being rebuilt.
    pub(super) rebuilt: Option<u32>,
}

impl Array {
    /// `members` are those of the task's devices that have this array's superblock.
    pub(super) fn observe(uuid: &str, members: &[&Drive], site: &Site, context: &Context) -> Result<Self> {
        let mut holders = members.iter().flat_map(|member| entries(&device::sysfs(member.number).join("holders")));
        let mut array = Self { uuid: uuid.into(), ..Self::default() };
        if let Some(holder) = holders.find(|holder| holder.join("md").is_dir()) {
            let node = device::node(&holder).display().to_string();
            if is_running(&holder) {
                array.drive = Drive::observe(&node, site, context)?;
                array.shape = Some((attribute(&holder, "md/level"), slots(&holder)));
                (array.working, array.sync_action) = (working(&holder), attribute(&holder, "md/sync_action"));
                array.member_size = attribute(&holder, "md/component_size").parse().map_or(0, |kib: u64| kib << 10);
                // The kernel counts a member that is being rebuilt as missing.
                let lacks_one = attribute(&holder, "md/degraded").parse().is_ok_and(|count: u32| count > 0);
                array.rebuilt = (lacks_one && !array.is_degraded()).then(|| percent_done(&holder));
            }
            array.node = Some(node);
        }
        if let (None, Some(member)) = (&array.shape, members.first()) {
            let told = Step::new("mdadm --examine --export").arg(&member.device.path).check(context)?;
            let count = assigned(&told, "MD_DEVICES").and_then(|count| count.parse().ok());
            array.shape = assigned(&told, "MD_LEVEL").map(String::from).zip(count);
        }
        Ok(array)
    }

    /// Whether the disk or one of its partitions has this array's superblock.
    pub(super) fn has_member_on(&self, disk: &Drive) -> bool {
        disk.with_partitions().any(|drive| drive.array() == Some(&self.uuid))
    }

    /// A member that is being rebuilt counts as there, as the last of a new RAID 5 is.
    pub(super) fn is_degraded(&self) -> bool {
        self.drive.is_some() && self.shape.as_ref().is_some_and(|(_, slots)| self.working.len() < *slots)
    }
}

/// The UUID of the array with this number, as udev has it, if it runs with all its members.
pub(super) fn healthy(number: u64) -> Option<String> {
    let sysfs = device::sysfs(number);
    let udev = attribute("/run/udev/data".as_ref(), &format!("b{}", attribute(&sysfs, "dev")));
    let is_whole = is_running(&sysfs) && working(&sysfs).len() >= slots(&sysfs);
    assigned(&udev, "E:MD_UUID").filter(|_| is_whole).map(Into::into)
}

/// A node can outlive its array.
pub(super) fn is_at(path: &Path) -> bool {
    block_number(path).is_some_and(|number| entries(&device::sysfs(number).join("slaves")).next().is_some())
}

fn is_running(sysfs: &Path) -> bool {
    !["", "clear", "inactive"].contains(&attribute(sysfs, "md/array_state").as_str())
}

/// During a reshape, the old count follows in brackets.
fn slots(sysfs: &Path) -> usize {
    attribute(sysfs, "md/raid_disks").split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// The file has `none` or `delayed` until the work begins.
fn percent_done(sysfs: &Path) -> u32 {
    let told = attribute(sysfs, "md/sync_completed");
    let sectors = told.split_once(" / ").and_then(|(done, all)| done.parse::<u64>().ok().zip(all.parse().ok()));
    sectors.and_then(|(done, all)| done.saturating_mul(100).checked_div(all)?.try_into().ok()).unwrap_or(0)
}

fn working(sysfs: &Path) -> Vec<String> {
    // Each `rdN` is a link to one of the folders.
    let members = entries(&sysfs.join("md")).filter(|member| !member.is_symlink());
    let members = members.filter(|member| !attribute(member, "state").contains("faulty"));
    let devices = members.filter_map(|member| member.join("block").canonicalize().ok());
    let mut nodes: Vec<String> = devices.map(|device| device::node(&device).display().to_string()).collect();
    nodes.sort();
    nodes
}
