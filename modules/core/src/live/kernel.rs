//! Whether a kernel module is loaded, and a file of `/sys` that holds one value.

use std::fs;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::step::Step;
use hostwright_proto::Subject;

use super::{Kind, Move, Obstacle, Properties, Undoing, each_obstacle, is_resource, name, properties, resource_kind};
use crate::kernel::modprobe::is_loaded;
use crate::system::read_or_empty;

pub(crate) const KERNEL_FILE: &str = "kernel's";
const MODULE: &str = "kernel module";

pub(super) struct Kernel;

impl Kind for Kernel {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &[MODULE, KERNEL_FILE])
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        if resource_kind(subject) == KERNEL_FILE {
            return Ok(properties(&[("value", read_or_empty(name(subject))?.trim())]));
        }
        Ok(properties(&[("state", if is_loaded(name(subject), context)? { "loaded" } else { "" })]))
    }

    fn survey(&self, own: &[Move], _: &[Move], _: &Undoing, _: &Context) -> Vec<(usize, Obstacle)> {
        let unloads = |change: &Move| resource_kind(change.subject) == MODULE && change.wanted.is_empty();
        let going = Vec::from_iter(own.iter().filter(|change| unloads(change)).map(Move::name));
        let loaded = fs::read_to_string("/proc/modules").unwrap_or_default();
        each_obstacle(own, &|change| {
            let is_in_use = unloads(&change) && is_in_use(&loaded, change.name(), &going);
            is_in_use.then(|| Obstacle::Stays(format!("the kernel module {} is in use", change.name())))
        })
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let now = self.read(change.subject, door)?;
            if now == *change.wanted {
                continue;
            }
            if resource_kind(change.subject) == MODULE {
                let step = if change.wanted.is_empty() { "modprobe -r --" } else { "modprobe --" };
                Step::new(step).arg(change.name()).check(door)?;
            } else if !now.is_empty() && !change.wanted.is_empty() {
                door.tell_kernel(change.name(), change.wants("value")).cannot("write", change.name())?;
            }
        }
        Ok(())
    }
}

/// Whether anything holds a module but those that are `going` and are free themselves. `loaded` is `/proc/modules`.
fn is_in_use(loaded: &str, module: &str, going: &[&str]) -> bool {
    loaded.lines().any(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [own, _, count, holders, ..] if own == module => {
            let leaving =
                holders.split(',').filter(|holder| going.contains(holder) && !is_in_use(loaded, holder, going));
            count.parse::<usize>().is_ok_and(|count| count > leaving.count())
        }
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_free_if_its_holders_go_too() {
        let loaded =
            "br_netfilter 32768 0 - Live 0x0\nbridge 311296 1 br_netfilter, Live 0x0\noverlay 163840 2 - Live 0x0\n";
        assert!(is_in_use(loaded, "bridge", &["bridge"]));
        assert!(!is_in_use(loaded, "bridge", &["bridge", "br_netfilter"]));
        assert!(is_in_use(loaded, "overlay", &["overlay"]));
    }
}
