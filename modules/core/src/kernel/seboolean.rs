//! `seboolean`.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::file_name;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::files::selinux;
use hostwright_host::locks::Lock;
use hostwright_host::step::{self, Step};
use hostwright_host::text::assigned;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::policy::{Policy, records};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    /// The policy's present name for it.
    name: String,
    /// `None` where SELinux is not running.
    pub(crate) running: Option<bool>,
    /// `None` if it was not asked for, or cannot be told.
    pub(crate) stored: Option<bool>,
}

impl StateModule for proto::Seboolean {
    type Observed = Observed;
    type Change = Step;
    type Returns = proto::SebooleanResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let given = file_name("name", step::name("name", self.name())?)?;
        let policy = Policy::configured(self.ignore_selinux_state())?;
        let renames = policy.installed("booleans.subs_dist")?;
        let renamed =
            records(&renames).find(|words| words.first() == Some(&given)).and_then(|words| words.get(1).copied());
        let name = renamed.unwrap_or(given);
        let running = selinux::enabled().then(|| fs::read(format!("/sys/fs/selinux/booleans/{name}"))).transpose();
        let running =
            running.map_err(|_| Failure::missing(format!("SELinux boolean {name} is not defined in the policy")))?;
        // Only semanage knows the policy's own default. It prints `name (running , stored) description`.
        let default = || {
            let listing = Step::new("semanage boolean --list --noheading").check(context).ok()?;
            let line = listing.lines().find(|line| line.split_whitespace().next() == Some(name))?;
            Some(line.split([',', ')']).nth(1)?.trim() == "on")
        };
        let mut stored = None;
        if self.persistent() {
            stored = assigned(&policy.local("booleans.local")?, name).map(|value| value == "1").or_else(default);
        }
        Ok(Observed { name: name.into(), running: running.map(|values| values.starts_with(b"1")), stored })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        let wanted = self.state();
        report.returns = proto::SebooleanResult {
            name: Some(seen.name.clone()),
            state: Some(wanted),
            persistent: Some(self.persistent()),
        };
        let tool = match seen.running {
            None if self.persistent() && seen.stored != Some(wanted) => "setsebool -P -N",
            Some(_) if self.persistent() && seen.stored != Some(wanted) => "setsebool -P",
            Some(running) if running != wanted => "setsebool",
            _ => return Ok(Vec::new()),
        };
        Ok(vec![Step::new(tool).args([seen.name.as_str(), if wanted { "on" } else { "off" }])])
    }

    fn effects(&self, step: &Step, seen: &Observed, _: &Context) -> Vec<Effect> {
        let effect = Effect::update(resource("SELinux boolean", self.name()))
            .was_if_known("running", seen.running)
            .was_if_known("stored", seen.stored)
            .becomes_if_given("running", seen.running.map(|_| self.state()))
            .becomes_if_given("stored", self.persistent().then(|| self.state()));
        vec![
            effect
                .because(format!("{} is {}", self.name(), if self.state() { "off" } else { "on" }))
                .shown_as(step.diff()),
        ]
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door).map(drop)
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![super::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("SELinux boolean", self.name())]
    }
}

impl Healable for proto::Seboolean {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}
