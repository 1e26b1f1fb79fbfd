//! The part that has mounts shared, without which a container cannot mount a volume for the host.

use std::path::PathBuf;

use hostwright_proto as proto;

use crate::driver::{Claim, Module, Report, resource};
use crate::failure::{Result, refuse};
use crate::files::node;
use crate::host::step::Step;
use crate::storage::mounted::Mounted;
use crate::{Context, Environment, Healing};

impl Module for proto::SharedMounts {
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

    fn apply(&self, point: &PathBuf, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        step(point).check(context).map(drop)
    }

    fn diff(&self, point: &PathBuf, _: &Context) -> Option<proto::Diff> {
        step(point).diff()
    }

    fn drift(&self, point: &PathBuf) -> Option<String> {
        Some(format!("the mount at {} is not shared", point.display()))
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        self.paths.iter().map(|path| resource("mount propagation of", path)).collect()
    }
}

fn step(point: &std::path::Path) -> Step {
    Step::new("mount --make-shared").arg(hostwright_ostext::from_os(point))
}
