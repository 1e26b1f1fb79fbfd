//! `sefcontext`.

use hostwright_proto as proto;
use proto::Presence;
use proto::sefcontext::Kind;

use super::policy::{Policy, records, reloads};
use crate::driver::{Claim, Module, Report, resource};
use crate::failure::{Failure, Result, refuse};
use crate::host::step::{self, Step, spelt};
use crate::locks::Lock;
use crate::value::to_value;
use crate::{Context, Environment, Healing};

const NO_LABEL: &str = "<<none>>";

pub(crate) struct Observed {
    /// The label of the target's rule, and whether that rule is this host's own.
    rule: Option<(String, bool)>,
    substitute: Option<String>,
    reloads: bool,
}

impl Module for proto::Sefcontext {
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
        let label = ["--seuser", user, "--range", range].into_iter().filter(|_| setype != NO_LABEL);
        Ok(vec![semanage(verb(old.is_some())).args(kind).args(["--type", setype]).args(label).arg(target)])
    }

    fn apply(&self, step: &Step, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(context).map(drop)
    }

    fn diff(&self, step: &Step, _: &Context) -> Option<proto::Diff> {
        step.diff()
    }

    fn drift(&self, _: &Step) -> Option<String> {
        Some(format!("the SELinux rule for {} is not as pinned", self.target()))
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![super::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource(
            "SELinux file context",
            format!("{} {}", self.target(), mark(self.ftype()).unwrap_or_default()).trim_end(),
        )]
    }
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
