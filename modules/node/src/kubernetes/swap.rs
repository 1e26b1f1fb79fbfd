//! Swap off, and kept from coming back through fstab or a unit.

use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::system::read_or_empty;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, expand, text};
use hostwright_proto as proto;

use crate::Nodes;

const FSTAB: &str = "/etc/fstab";
/// Swap units, and the services that call `swapon` themselves.
const UNITS: [&str; 4] = ["*.swap", "zramswap.service", "zram-config.service", "dphys-swapfile.service"];

pub(crate) struct Observed {
    fstab: ConfigFile,
    enabled: Vec<String>,
    swaps: String,
    meminfo: String,
}

pub(crate) enum Change {
    Fstab(Box<FileChange>),
    Disable(Step),
    TurnOff(Step),
}

impl StateModule<Nodes> for proto::SwapOff {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let units = Path::new("/etc/systemd/system");
        let folders = ["*.wants", "*.requires"].into_iter().flat_map(|pattern| expand::glob(units, pattern));
        let links = folders.flat_map(|folder| UNITS.map(|unit| expand::glob(&units.join(&folder), unit))).flatten();
        Ok(Observed {
            fstab: ConfigFile::observe(FSTAB, None, context)?,
            enabled: links.filter_map(|link| Some(link.file_name()?.to_str()?.to_owned())).collect(),
            swaps: read_or_empty("/proc/swaps")?,
            meminfo: read_or_empty("/proc/meminfo")?,
        })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let is_on = seen.swaps.lines().nth(1).is_some();
        if is_on {
            check_room(&seen.meminfo)?;
        }
        let edited = without_swap(seen.fstab.text());
        let writes = if edited == seen.fstab.text() { Vec::new() } else { seen.fstab.write(&edited)? };
        let mut changes: Vec<_> = writes.into_iter().map(|write| Change::Fstab(write.into())).collect();
        if !seen.enabled.is_empty() {
            changes.push(Change::Disable(Step::new("systemctl disable --").args(&seen.enabled)));
        }
        if is_on {
            changes.push(Change::TurnOff(Step::new("swapoff --all")));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        match change {
            Change::Fstab(write) => vec![write.effect(context).because("/etc/fstab lists swap")],
            Change::Disable(step) => {
                let disabled = |unit: &String| {
                    let effect = Effect::update(Claim::UnitEnabled(unit.clone())).changing("enabled", true, false);
                    effect.because("a unit turns swap on at boot")
                };
                shown_together(seen.enabled.iter().map(disabled), step.diff())
            }
            Change::TurnOff(step) => {
                vec![
                    Effect::update(resource("host", "swap"))
                        .changing("on", true, false)
                        .because("swap is on")
                        .shown_as(step.diff()),
                ]
            }
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Fstab(write) => write.apply(door).map(drop),
            Change::Disable(step) => step.check(door).map(drop),
            Change::TurnOff(step) => {
                step.check(door)?;
                match read_or_empty("/proc/swaps")?.lines().nth(1).and_then(|line| line.split_whitespace().next()) {
                    Some(area) => refuse!("{area} is still in use as swap after swapoff"),
                    None => Ok(()),
                }
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::FileKey(proto::FileKey { path: FSTAB.into(), key: "swap".into() }), resource("host", "swap")]
    }
}

impl Healable<Nodes> for proto::SwapOff {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        Some(Ok(content.map(|content| text::encode(&without_swap(&text::decode(content))))))
    }
}

fn without_swap(fstab: &str) -> String {
    let edit = |line: &str| {
        let (mark, rest) = line.split_at(line.len() - line.trim_start_matches('\u{feff}').len());
        let is_swap = !rest.trim_start().starts_with('#') && rest.split_whitespace().nth(2) == Some("swap");
        format!("{mark}{}{rest}", if is_swap { "# " } else { "" })
    };
    fstab.split_inclusive('\n').map(edit).collect()
}

/// Turning swap off reads all of it back, and the kernel kills processes to make room.
fn check_room(meminfo: &str) -> Result<()> {
    let mebibytes = |name: &str| {
        let value = meminfo.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        value.and_then(|value| value.parse::<u64>().ok()).unwrap_or(0) >> 10
    };
    let (used, available) =
        (mebibytes("SwapTotal:").saturating_sub(mebibytes("SwapFree:")), mebibytes("MemAvailable:"));
    if used > available {
        refuse!(
            "swap holds {used} MiB and only {available} MiB of memory is available: stop something, or reboot first"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_out_only_swap() {
        for (before, after) in [
            (
                "UUID=1 / xfs defaults 0 0\r\n/swap.img\tnone\tswap\tsw 0 0",
                "UUID=1 / xfs defaults 0 0\r\n# /swap.img\tnone\tswap\tsw 0 0",
            ),
            ("\u{feff}/dev/sda2 none swap sw\n", "\u{feff}# /dev/sda2 none swap sw\n"),
            (
                "#/dev/sda2 none swap sw\n/dev/swap /swap xfs defaults\n",
                "#/dev/sda2 none swap sw\n/dev/swap /swap xfs defaults\n",
            ),
        ] {
            assert_eq!(without_swap(before), after);
        }
    }

    #[test]
    fn swap_that_does_not_fit_in_memory_stays() {
        let meminfo = |free: u32| format!("MemAvailable: 204800 kB\nSwapTotal: 1048576 kB\nSwapFree: {free} kB\n");
        assert!(check_room(&meminfo(1_000_000)).is_ok());
        assert!(check_room(&meminfo(0)).unwrap_err().msg.starts_with("swap holds 1024 MiB and only 200 MiB"));
    }
}
