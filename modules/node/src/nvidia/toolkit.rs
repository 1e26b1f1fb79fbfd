//! The toolkit's runtime program, and its unit that describes the GPUs for CDI.

use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, program};
use hostwright_proto as proto;

use crate::Nodes;

const RUNTIME: &str = "nvidia-container-runtime";
/// From 1.18. The first starts the second when the driver changes, which also runs at boot.
const CDI_UNITS: [&str; 2] = ["nvidia-cdi-refresh.path", "nvidia-cdi-refresh.service"];
const CDI_FOLDERS: [&str; 2] = ["/etc/cdi", "/var/run/cdi"];

/// Where the packages put it, unless it was installed in another way.
pub(super) fn runtime_path(is_packaged: bool, context: &Context) -> String {
    let found = program::find(RUNTIME, context).filter(|_| !is_packaged);
    found.map_or_else(|| format!("/usr/bin/{RUNTIME}"), |path| path.display().to_string())
}

pub(crate) struct Observed {
    /// Each CDI unit that the toolkit has, and whether it is disabled.
    units: Vec<(&'static str, bool)>,
    is_described: bool,
}

impl StateModule<Nodes> for proto::NvidiaToolkit {
    type Observed = Observed;
    /// A unit, and what enables it.
    type Change = (&'static str, Step);
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if program::find(RUNTIME, context).is_none() {
            return Err(Failure::missing(format!("NVIDIA's container toolkit is not installed: {RUNTIME} is missing")));
        }
        let mut units = Vec::new();
        if self.cdi {
            for unit in CDI_UNITS {
                match Step::new("systemctl is-enabled").arg(unit).run(context)?.stdout.trim() {
                    "" | "not-found" | "masked" => {}
                    state => units.push((unit, state == "disabled")),
                }
            }
        }
        let files = CDI_FOLDERS.iter().flat_map(|folder| Path::new(folder).read_dir()).flatten().flatten();
        let is_described = files.map(|file| file.file_name()).any(|name| name.to_string_lossy().contains("nvidia"));
        Ok(Observed { units, is_described })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Self::Change>> {
        if self.cdi && seen.units.is_empty() && !seen.is_described {
            report.warnings.push(
                "nothing describes the GPUs for CDI: use a toolkit from 1.18, \
                 or run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` after each change of driver"
                    .into(),
            );
        }
        // A reload of systemd can cut running containers off from their GPUs.
        let enable =
            |(unit, _): &(&'static str, bool)| (*unit, Step::new("systemctl enable --no-reload --now").arg(unit));
        Ok(seen.units.iter().filter(|(_, is_disabled)| *is_disabled).map(enable).collect())
    }

    fn effects(&self, (unit, step): &Self::Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let effect = Effect::update(Claim::UnitEnabled((*unit).into())).changing("enabled", false, true);
        vec![effect.because("the toolkit's unit for CDI is disabled").shown_as(step.diff())]
    }

    fn apply(&self, (_, step): &Self::Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        if self.cdi { CDI_UNITS.map(|unit| Claim::UnitEnabled(unit.into())).into() } else { Vec::new() }
    }
}

impl Healable<Nodes> for proto::NvidiaToolkit {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}
