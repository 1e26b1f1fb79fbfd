//! `sefcontext`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::{self, Step, spelt};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;
use proto::sefcontext::Kind;

use super::policy::{Policy, records, reloads};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::value::to_value;

const NO_LABEL: &str = "<<none>>";

pub struct Observed {
    /// The label of the target's rule, and whether that rule is this host's own.
    rule: Option<(String, bool)>,
    substitute: Option<String>,
    reloads: bool,
}

impl StateModule for proto::Sefcontext {
    type Observed = Observed;
    type Change = Step;
    type Returns = proto::SefcontextResult;

    fn observe(&self, _: &Context) -> Result<Observed> {
        let target = step::name("target", self.target())?;
        let policy = Policy::configured(self.ignore_selinux_state())?;
        let last_word = |file: &str, kind: Option<&str>| {
            let text = policy.installed(&format!("contexts/files/file_contexts{file}"))?;
            Ok::<_, Failure>(records(&text).rev().find_map(|words| match words[..] {
                [own, ref middle @ .., last] if own == target && middle.first().copied() == kind => {
                    Some(last.to_owned())
                }
                _ => None,
            }))
        };
        let mut rule = None;
        for file in [".local", "", ".homedirs"] {
            if rule.is_none() {
                rule = last_word(file, mark(self.ftype()))?.map(|label| (label, file == ".local"));
            }
        }
        Ok(Observed { rule, substitute: last_word(".subs", None)?, reloads: reloads(self.reload) })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        let (target, absent) = (self.target(), self.state() == Presence::Absent);
        let semanage = |verb| Step::new("semanage fcontext").arg(verb).args((!seen.reloads).then_some("--noreload"));
        let verb = |exists| if exists { "--modify" } else { "--add" };
        let kind = ["--ftype".into(), spelt(self.ftype().as_str_name())];
        report.returns = proto::SefcontextResult {
            target: self.target.clone(),
            ftype: self.ftype,
            setype: self.setype.clone(),
            substitute: self.substitute.clone(),
            state: self.state,
            seuser: (!absent).then(Default::default),
            serange: (!absent).then(Default::default),
        };
        if absent {
            let mut steps = Vec::new();
            let is_named =
                |old: &&String| self.setype.is_none() && self.substitute.as_ref().is_none_or(|named| named == *old);
            steps.extend(
                seen.substitute
                    .as_ref()
                    .filter(is_named)
                    .map(|old| semanage("--delete").args(["--equal", old, target])),
            );
            match seen.rule.as_ref().filter(|_| self.substitute.is_none()) {
                Some((_, true)) => steps.push(semanage("--delete").args(kind).arg(target)),
                Some(_) => refuse!("the rule for {target} is the policy's own, and cannot be removed"),
                None => {}
            }
            return Ok(steps);
        }
        if let Some(wanted) = &self.substitute {
            let step =
                semanage(verb(seen.substitute.is_some())).args(["--equal", step::name("substitute", wanted)?, target]);
            return Ok(Vec::from_iter((seen.substitute.as_ref() != Some(wanted)).then_some(step)));
        }
        let Some(setype) = &self.setype else { refuse!("sefcontext needs setype or substitute") };
        let old = seen.rule.as_ref().map(|(label, _)| label.as_str());
        let part = |at| old.and_then(|label| label.splitn(4, ':').nth(at));
        let user = self.seuser.as_deref().or(part(0).filter(|user| *user != NO_LABEL)).unwrap_or("system_u");
        let range = self.selevel.as_deref().or(part(3)).unwrap_or("s0");
        (report.returns.seuser, report.returns.serange) = (Some(to_value(user.into())), Some(to_value(range.into())));
        let is_right = (part(0), part(2), part(3).unwrap_or(range)) == (Some(user), Some(setype), range);
        if is_right || (setype == NO_LABEL && old == Some(NO_LABEL)) {
            return Ok(Vec::new());
        }
        let mut step = semanage(verb(old.is_some())).args(kind).args(["--type", setype]);
        if setype != NO_LABEL {
            step = step.args(["--seuser", user, "--range", range]);
        }
        Ok(vec![step.arg(target)])
    }

    fn effects(&self, step: &Step, seen: &Observed, _: &Context) -> Vec<Effect> {
        let own_label = seen.rule.as_ref().filter(|(_, is_local)| *is_local).map(|(label, _)| label);
        let effect = match self.state() {
            Presence::Absent => Effect::delete(claim(self)),
            _ => Effect::create_or_update(own_label.is_some() || seen.substitute.is_some(), claim(self))
                .becomes_if_given("setype", self.setype.as_ref())
                .becomes_if_given("substitute", self.substitute.as_ref()),
        };
        let effect = effect.was_if_known("label", own_label).was_if_known("substitute", seen.substitute.as_ref());
        vec![effect.because(format!("the SELinux rule for {} is not as wanted", self.target())).shown_as(step.diff())]
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door).map(drop)
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![super::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![claim(self)]
    }
}

impl Healable for proto::Sefcontext {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn claim(task: &proto::Sefcontext) -> Claim {
    resource("SELinux file context", format!("{} {}", task.target(), mark(task.ftype()).unwrap_or_default()).trim_end())
}

/// How `file_contexts` marks a rule for one kind of file.
fn mark(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::A | Kind::Unspecified => return None,
        Kind::B => "-b",
        Kind::C => "-c",
        Kind::D => "-d",
        Kind::F => "--",
        Kind::L => "-l",
        Kind::P => "-p",
        Kind::S => "-s",
    })
}
