//! The part that keeps multipathd off one make of disk. It has a file of its own, so every other setting stays.

use std::path::PathBuf;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::device::entries;
use hostwright_host::claim::Claim;
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::step::Step;
use hostwright_host::unit::invocation_link;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::sessions::{self, Session};
use crate::Nodes;
use crate::disks::attribute;

pub(crate) struct Observed {
    file: ConfigFile,
    is_running: bool,
    /// Another target whose disks are of that make, and under multipathd.
    lookalike: Option<String>,
}

pub(crate) enum Change {
    File(Box<FileChange>),
    Reload(Step),
}

impl StateModule<Nodes> for proto::MultipathBlacklist {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let is_mapped = |device: &PathBuf| {
            let mut holders = entries(&device.join("block")).flat_map(|disk| entries(&disk.join("holders")));
            (attribute(device, "vendor"), attribute(device, "model")) == (self.vendor.clone(), self.product.clone())
                && holders.any(|holder| attribute(&holder, "dm/uuid").starts_with("mpath-"))
        };
        let looks_alike = |session: &Session| {
            !session.target.starts_with(&self.target_prefix) && session.devices.iter().any(is_mapped)
        };
        Ok(Observed {
            file: ConfigFile::observe(path(self), None, context)?,
            is_running: invocation_link("multipathd.service").is_symlink(),
            lookalike: sessions::live().into_iter().find(looks_alike).map(|session| session.target),
        })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let Self { vendor, product, .. } = self;
        let text =
            format!("blacklist {{\n  device {{\n    vendor \"^{vendor}\"\n    product \"^{product}\"\n  }}\n}}\n");
        let mut changes: Vec<_> = seen.file.write(&text)?.into_iter().map(|write| Change::File(write.into())).collect();
        if let Some(target) = seen.lookalike.as_ref().filter(|_| !changes.is_empty()) {
            refuse!(
                "multipathd serves the disks of {target}, which are {vendor} {product} like Longhorn's, and would drop \
                 them: give multipath_blacklist: false, and list them by WWID in multipath.conf"
            );
        }
        if seen.is_running && !changes.is_empty() {
            changes.push(Change::Reload(Step::new("multipathd reconfigure")));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![match change {
            Change::File(write) => write.effect(context),
            Change::Reload(step) => {
                Effect::restart(Claim::UnitState("multipathd.service".into())).shown_as(step.diff())
            }
        }]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(write) => write.apply(door).map(drop),
            // Without the file, the next run tries again.
            Change::Reload(step) => step.check(door).map(drop).inspect_err(|_| drop(door.remove_file(path(self)))),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(path(self))]
    }
}

impl Healable<Nodes> for proto::MultipathBlacklist {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn path(part: &proto::MultipathBlacklist) -> String {
    let settings = attribute("/etc".as_ref(), "multipath.conf");
    let moved = settings.lines().find_map(|line| line.trim().strip_prefix("config_dir")?.split_whitespace().next());
    let folder = moved.map(|folder| folder.trim_matches('"')).filter(|folder| folder.starts_with('/'));
    format!("{}/hostwright-{}.conf", folder.unwrap_or("/etc/multipath/conf.d").trim_end_matches('/'), part.name)
}
