//! What a module has to say, gathered as it goes so that a failure keeps it.

use std::mem::take;

use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;
use proto::detail::Module as Detail;

/// A tree can have millions of paths. Those past the limit become one opaque effect.
pub(super) const EFFECTS_LISTED: usize = 10_000;

#[derive(Default)]
pub struct Report<R: ?Sized> {
    pub skipped: bool,
    pub msg: Option<String>,
    pub warnings: Vec<String>,
    /// Missing things that stop a real run. A preview goes on, since an earlier task may have made them by then.
    pub unmet: Vec<Failure>,
    /// A registered result's `diff`, if that has another shape than the effects' own.
    pub returned_diff: Option<proto::Value>,
    pub(super) effects: Vec<Effect>,
    pub(super) changed: bool,
    pub(super) failed: bool,
    /// A change was applied, whether or not it had an effect.
    pub(super) has_acted: bool,
    pub returns: R,
}

/// Any module's report. Through it the drivers are compiled once, and not for each module.
pub(super) type AnyReport<'a> = Report<dyn AnyReturns + 'a>;

pub(super) trait AnyReturns {}

impl<R> AnyReturns for R {}

impl<R> Report<R> {
    pub fn skip(&mut self, why: &str) {
        (self.skipped, self.msg) = (true, Some(why.into()));
    }

    /// Whether the task is reported as changed. It is known by the time of `describe`.
    pub fn changed(&self) -> bool {
        self.changed
    }

    /// It is known by the time of `describe` too.
    pub fn failed(&self) -> bool {
        self.failed
    }

    pub(super) fn finish(&mut self, result: Result<()>, context: &Context, wrap: fn(R) -> Detail) -> proto::Outcome
    where
        R: Default,
    {
        let detail = wrap(take(&mut self.returns));
        AnyReport::take_outcome(self, result, detail, context)
    }
}

impl AnyReport<'_> {
    /// Takes all but the return values, which are in `detail`.
    pub(super) fn take_outcome(&mut self, result: Result<()>, detail: Detail, context: &Context) -> proto::Outcome {
        let mut outcome = proto::Outcome {
            changed: self.changed,
            skipped: self.skipped,
            msg: self.msg.take(),
            warnings: take(&mut self.warnings),
            detail: Some(proto::Detail { module: Some(detail) }),
            returned_diff: self.returned_diff.take(),
            idle: !self.has_acted,
            ..Default::default()
        };
        let effects = take(&mut self.effects);
        let unlisted = effects.len().saturating_sub(EFFECTS_LISTED);
        let mut outlook = proto::Outlook::default();
        for (effect, diff) in effects.into_iter().map(Effect::into_parts) {
            if let Some(diff) = diff.filter(|_| context.diff) {
                outcome.diffs.push(diff);
                if context.intent == Intent::Preview {
                    outlook.diff_claims.push(effect.claim.clone().unwrap_or_default());
                }
            }
            if outcome.effects.len() < EFFECTS_LISTED {
                outcome.effects.push(effect);
            }
        }
        if unlisted > 0 {
            outcome.effects.push(Effect::opaque().because(format!("{unlisted} more changes")).into_parts().0);
        }
        if let Err(failure) = result {
            outlook.needs.extend(failure.missing.then(|| failure.to_need()));
            (outcome.failed, outcome.idle) = (true, false);
            (outcome.msg, outcome.lacks_prerequisite) = (Some(failure.msg), failure.missing);
        }
        outlook.needs.extend(self.unmet.iter().map(Failure::to_need));
        outcome.outlook = (outlook != proto::Outlook::default()).then(|| outlook.into());
        outcome
    }
}
