//! The part that lets an SELinux domain use a capability. The kernel is asked, so a rule from any module counts.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use hostwright_proto as proto;

use crate::driver::{Claim, Module, Report, resource};
use crate::failure::{Attempt, Result, refuse};
use crate::files::selinux;
use crate::host::step::Step;
use crate::locks::Lock;
use crate::node::disks::attribute;
use crate::{Context, Environment, Healing};

const KERNEL: &str = "/sys/fs/selinux";

impl Module for proto::SelinuxCapability {
    /// Whether the policy denies it.
    type Observed = bool;
    /// The rule, in CIL.
    type Change = String;
    type Returns = proto::PartResult;

    fn observe(&self, _: &Context) -> Result<bool> {
        match selinux::enabled().then(|| is_allowed(self)) {
            None => Ok(false),
            // The policy does not confine the program.
            Some(Err(error)) if error.kind() == ErrorKind::InvalidInput => Ok(false),
            Some(allowed) => Ok(!allowed.cannot("ask SELinux through", KERNEL)?),
        }
    }

    fn decide(&self, is_denied: &bool, _: &mut Report<Self::Returns>) -> Result<Vec<String>> {
        Ok(Vec::from_iter(
            is_denied.then(|| format!("(allow {} self (capability ({})))\n", self.domain, self.capability)),
        ))
    }

    fn apply(&self, rule: &String, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        // The file's name becomes the module's.
        let folder = tempfile::tempdir().cannot("make a folder in", std::env::temp_dir())?;
        let file = folder.path().join(format!("{}.cil", self.module));
        fs::write(&file, rule).cannot("write", &file)?;
        Step::new("semodule --install").arg(file.to_string_lossy()).check(context)?;
        if self.observe(context)? {
            refuse!(
                "SELinux still denies {} to {}: see whether {} is disabled",
                self.capability,
                self.domain,
                self.module
            );
        }
        Ok(())
    }

    fn diff(&self, rule: &String, _: &Context) -> Option<proto::Diff> {
        let prepared = Some(format!("+ semodule --install {}.cil\n+ {rule}", self.module));
        Some(proto::Diff { prepared, ..Default::default() })
    }

    fn drift(&self, _: &String) -> Option<String> {
        Some(format!("SELinux denies {} to {}", self.capability, self.domain))
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![crate::kernel::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("SELinux module", &self.module)]
    }
}

/// A question is written to `access`, and the answer begins with the permissions that are granted, as a mask.
fn is_allowed(part: &proto::SelinuxCapability) -> io::Result<bool> {
    let (kernel, class) = (Path::new(KERNEL), Path::new(KERNEL).join("class/capability"));
    let label =
        format!("system_u:system_r:{}{}", part.domain, if attribute(kernel, "mls") == "1" { ":s0" } else { "" });
    let mut access = OpenOptions::new().read(true).write(true).open(kernel.join("access"))?;
    access.write_all(format!("{label} {label} {}", attribute(&class, "index")).as_bytes())?;
    let mut answer = String::new();
    access.read_to_string(&mut answer)?;
    let granted = answer.split(' ').next().and_then(|mask| u32::from_str_radix(mask, 16).ok());
    let place = attribute(&class.join("perms"), &part.capability).parse::<u32>().ok();
    let bit = place.and_then(|place| 1_u32.checked_shl(place.checked_sub(1)?));
    granted.zip(bit).map(|(granted, bit)| granted & bit != 0).ok_or_else(|| ErrorKind::InvalidData.into())
}
