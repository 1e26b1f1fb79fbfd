//! `group`.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto as proto;
use nix::unistd::Group;
use proto::Presence;

use super::{Call, check_name, record};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

impl StateModule for proto::Group {
    /// The group's number, if it exists.
    type Observed = Option<u32>;
    type Change = Call;
    type Returns = proto::GroupResult;

    fn observe(&self, _: &Context) -> Result<Option<u32>> {
        check_name(self.name())?;
        if self.local() {
            return Ok(record("/etc/group", self.name())?.and_then(|fields| fields.get(2)?.parse().ok()));
        }
        Ok(Group::from_name(self.name()).cannot("look up the group", self.name())?.map(|group| group.gid.as_raw()))
    }

    fn decide(&self, gid: &Option<u32>, _: &mut Report<Self::Returns>) -> Result<Vec<Call>> {
        if self.non_unique() && self.gid.is_none() {
            refuse!("non_unique needs a gid");
        }
        if self.local() && (self.force() || self.gid_min.is_some() || self.gid_max.is_some()) {
            refuse!("force, gid_min and gid_max cannot be used with local");
        }
        let program = match (self.state(), gid) {
            (Presence::Absent, None) => return Ok(Vec::new()),
            (Presence::Absent, Some(_)) => "groupdel",
            (_, None) => "groupadd",
            (_, Some(gid)) if self.gid.is_some_and(|wanted| wanted != *gid) => "groupmod",
            _ => return Ok(Vec::new()),
        };
        let mut call = Call::new(program, self.local(), self.name());
        if self.state() == Presence::Absent {
            call.flag("-f", self.force());
        } else {
            call.option("-g", self.gid).flag("-o", self.non_unique());
        }
        if gid.is_none() {
            call.flag("-r", self.system()).setting("GID_MIN", self.gid_min).setting("GID_MAX", self.gid_max);
        }
        Ok(vec![call])
    }

    fn effects(&self, _: &Call, gid: &Option<u32>, _: &Context) -> Vec<Effect> {
        let claim = Claim::Group(self.name().into());
        vec![match (self.state(), gid) {
            (Presence::Absent, _) => Effect::delete(claim).was_if_known("gid", *gid),
            (_, Some(gid)) => Effect::update(claim).changing("gid", gid, self.gid()),
            (_, None) => Effect::create(claim).becomes_if_given("gid", self.gid),
        }]
    }

    fn apply(&self, call: &Call, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let output = call.run(door)?;
        if output.rc == 0 { Ok(()) } else { Err(output.complaint().into()) }
    }

    fn describe(&self, seen: &Option<u32>, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns.name.clone_from(&self.name);
            return;
        }
        if report.changed() && context.intent == Intent::Preview && (seen.is_none() || self.state() == Presence::Absent)
        {
            return;
        }
        let gid = if report.changed() { self.observe(context).ok().flatten() } else { *seen };
        let state = Some(if self.state() == Presence::Absent { "absent" } else { "present" }.into());
        report.returns = proto::GroupResult { name: self.name.clone(), state, gid, system: gid.map(|_| self.system()) };
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::Group(self.name().into())]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Group {
    fn healing(&self) -> Healing {
        Healing::Guarded("an account")
    }
}
