//! The part that lets an SELinux domain use a capability. The kernel is asked, so a rule from any module counts.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::selinux;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::locks::Lock;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use crate::Nodes;
use crate::disks::attribute;

const KERNEL: &str = "/sys/fs/selinux";

impl StateModule<Nodes> for proto::SelinuxCapability {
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

    fn effects(&self, rule: &String, _: &bool, _: &Context) -> Vec<Effect> {
        let effect = Effect::create(resource("SELinux module", &self.module))
            .because(format!("SELinux denies {} to {}", self.capability, self.domain));
        vec![effect.shown_as_text(format!("+ semodule --install {}.cil\n+ {rule}", self.module))]
    }

    fn apply(&self, rule: &String, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        // The file's name becomes the module's.
        let folder = WorkFolder::private()?;
        let file = folder.write(&format!("{}.cil", self.module), rule)?;
        Step::new("semodule --install").arg(file.to_string_lossy()).check(door)?;
        if self.observe(door)? {
            refuse!(
                "SELinux still denies {} to {}: see whether {} is disabled",
                self.capability,
                self.domain,
                self.module
            );
        }
        Ok(())
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![hostwright_core_modules::kernel::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("SELinux module", &self.module)]
    }
}

impl Healable<Nodes> for proto::SelinuxCapability {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

/// A question is written to `access`, and the answer begins with the permissions that are granted, as a mask.
#[expect(clippy::disallowed_methods, reason = "a question changes nothing")]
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
