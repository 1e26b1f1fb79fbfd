//! The swap areas that are in use.

use hostwright_host::Context;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing};
use crate::storage::fstab::unescape;
use crate::system::read_or_empty;

pub(super) struct Swap;

impl Kind for Swap {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::Resource(_)) && *claim == resource("host", "swap")
    }

    fn read(&self, _: &Subject, _: &Context) -> Result<Properties> {
        Ok(areas(&read_or_empty("/proc/swaps")?))
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            for (area, priority) in change.wanted.iter().filter(|(area, _)| !now.contains_key(*area)) {
                let priority = (priority != "default").then_some(priority);
                Step::new("swapon").option("--priority", priority).args(["--", area]).check(door)?;
            }
            for area in now.keys().filter(|area| !change.wanted.contains_key(*area)) {
                Step::new("swapoff --").arg(area).check(door)?;
            }
        }
        Ok(())
    }
}

/// Each area in `/proc/swaps`, with its priority. The kernel hands out the negative ones by itself.
fn areas(swaps: &str) -> Properties {
    let area = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, .., priority] => {
            Some((unescape(name), if priority.starts_with('-') { "default" } else { priority }.into()))
        }
        _ => None,
    };
    swaps.lines().skip(1).filter_map(area).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::properties;

    #[test]
    fn an_area_is_known_by_its_path_and_its_chosen_priority() {
        let swaps =
            "Filename Type Size Used Priority\n/swap\\040file  file\t1020\t4\t-2\n/dev/zram0 partition\t8\t0\t100\n";
        assert_eq!(areas(swaps), properties(&[("/swap file", "default"), ("/dev/zram0", "100")]));
    }
}
