//! Decides whether a named disk may take the place of an array's failed member.

use hostwright_host::failure::{Result, refuse};

use super::action::Action;
use super::array::Observed;
use super::md::Array;
use super::{MIB, drive};

impl Observed {
    /// What makes the disk a member. Nothing, if it is one that works.
    pub(super) fn replace(&self, array: &Array, name: &str, wipe: &[String]) -> Result<Vec<Action>> {
        let Some(disk) = self.disks.iter().find(|disk| disk.name == name) else {
            return Err(drive::missing(name).into());
        };
        let Some(node) = array.node.as_ref().filter(|_| array.drive.is_some()) else {
            if array.has_member_on(disk) {
                return Ok(Vec::new());
            }
            refuse!("the array is not running, so {name} is not added: start it with mdadm --run, and check its data");
        };
        if disk.with_partitions().any(|drive| array.working.contains(&drive.device.path)) {
            return Ok(Vec::new());
        } else if array.has_member_on(disk) {
            refuse!(
                "the replacement {name} is itself a member that {node} has dropped: use another disk, or mdadm \
                 --re-add if the fault was elsewhere"
            );
        } else if !self.is_on_record(array) {
            refuse!("neither mdadm.conf nor fstab has {node} for this task, so {name} is not added: mount it first");
        } else if array.working.len() >= self.layout.count {
            refuse!(
                "no member of {node} has failed, so {name} is not added: it runs on {}. To retire one, first use \
                 mdadm --fail",
                array.working.join(" and ")
            );
        }
        // md keeps at least a MiB before the data.
        let (size, needed) = (self.layout.size.unwrap_or(disk.device.size), array.member_size + MIB);
        if size < needed {
            refuse!("a member of {node} needs {} MiB, and {name} would give it {}", needed.div_ceil(MIB), size / MIB);
        }
        let mut actions = Vec::new();
        let member = match self.rooms.first() {
            Some(room) => room.prepare(disk, wipe, &mut actions)?,
            None => {
                actions.extend(disk.release(wipe, "")?.into_iter().map(Action::Wipe));
                disk.device.path.clone()
            }
        };
        actions.extend([Action::DropFailed(node.clone()), Action::Add { array: node.clone(), member }]);
        Ok(actions)
    }
}
