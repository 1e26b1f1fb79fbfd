//! The part that has mounts shared, without which a container cannot mount a volume for the host.

use std::path::PathBuf;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::mounted::Mounted;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::node;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use crate::Nodes;

impl StateModule<Nodes> for proto::SharedMounts {
    /// The mount points that are not shared.
    type Observed = Vec<PathBuf>;
    type Change = PathBuf;
    type Returns = proto::PartResult;

    fn observe(&self, _: &Context) -> Result<Vec<PathBuf>> {
        let mut private = Vec::new();
        for path in &self.paths {
            if !path.starts_with('/') {
                refuse!("'{path}' must be a full path");
            }
            let innermost = Mounted::along(&node::resolve(path.as_ref()))?.pop();
            if let Some(mount) = innermost.filter(|mount| !mount.is_shared && !private.contains(&mount.point)) {
                private.push(mount.point);
            }
        }
        Ok(private)
    }

    fn decide(&self, private: &Vec<PathBuf>, _: &mut Report<Self::Returns>) -> Result<Vec<PathBuf>> {
        Ok(private.clone())
    }

    fn effects(&self, point: &PathBuf, _: &Vec<PathBuf>, _: &Context) -> Vec<Effect> {
        let effect = Effect::update(resource("mount propagation of", hostwright_ostext::from_os(point)))
            .changing("shared", false, true);
        vec![effect.because(format!("the mount at {} is not shared", point.display())).shown_as(step(point).diff())]
    }

    fn apply(&self, point: &PathBuf, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step(point).check(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        self.paths.iter().map(|path| resource("mount propagation of", path)).collect()
    }
}

impl Healable<Nodes> for proto::SharedMounts {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn step(point: &std::path::Path) -> Step {
    Step::new("mount --make-shared").arg(hostwright_ostext::from_os(point))
}
