//! A module that is a list of other tasks, its parts. All are previewed before any runs, and each is pinned alone.

use hostwright_host::claim::Claim;
use hostwright_host::effect::{Effect, Kind};
use hostwright_host::failure::Result;
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;

use super::report::Report;

pub trait Recipe<Crate> {
    type Returns: Default;

    /// Why its parts are never pinned, if they are not.
    const UNPINNED: Option<&'static str> = None;

    /// The tasks, in order. It is also asked for claims and by a pin, so it reads little, and nothing remote.
    ///
    /// A part that fails as [`hostwright_host::failure::Failure::missing`] waits for those before it. Any other refusal stops
    /// the task before its first write. A part that only reads, or is an act, is not pinned.
    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>>;

    /// The return values, from those of the parts that were reached.
    fn returns(&self, _details: Vec<proto::detail::Module>, _context: &Context) -> Self::Returns {
        Self::Returns::default()
    }
}

/// Runs a task of any module.
pub type Runner = fn(&proto::Task, &Context) -> proto::Outcome;

pub(super) fn converge<C, R: Recipe<C>>(
    recipe: &R,
    run: Runner,
    context: &Context,
    wrap: fn(R::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let (outcome, details) = match recipe.parts(context) {
        Ok(parts) => join(carry_out(&parts, run, context)),
        Err(failure) => (Report::default().finish(Err(failure), context, wrap), Vec::new()),
    };
    let module = Some(wrap(recipe.returns(details, context)));
    proto::Outcome { detail: Some(proto::Detail { module }), ..outcome }
}

fn carry_out(parts: &[proto::Task], run: Runner, context: &Context) -> Vec<proto::Outcome> {
    let mut outcomes: Vec<proto::Outcome> = Vec::new();
    for part in parts {
        let mut outcome = run(part, &Context { intent: Intent::Preview, ..*context });
        // A real run finds out for itself: fresh package lists may be all that is missing.
        let may_pass = context.intent == Intent::Apply || outcomes.iter().any(|earlier| earlier.changed);
        if outcome.lacks_prerequisite && may_pass {
            outcome = proto::Outcome { changed: true, effects: vec![waiting(outcome.msg())], ..Default::default() };
        } else if outcome.failed {
            return vec![outcome];
        } else if may_pass && let Some(outlook) = &mut outcome.outlook {
            outcome.effects.extend(outlook.needs.drain(..).map(|need| waiting(&need.msg)));
        }
        outcomes.push(outcome);
    }
    if context.intent == Intent::Apply
        && let Some(first) = outcomes.iter().position(|outcome| outcome.changed)
    {
        outcomes.truncate(first);
        for part in &parts[first..] {
            if outcomes.push_mut(run(part, context)).failed {
                break;
            }
        }
    }
    outcomes
}

fn waiting(why: &str) -> proto::Effect {
    Effect::unknown(format!("a step depends on this task's earlier ones: {why}")).into_parts().0
}

fn join(outcomes: Vec<proto::Outcome>) -> (proto::Outcome, Vec<proto::detail::Module>) {
    let (mut all, mut details) = (proto::Outcome::default(), Vec::new());
    for outcome in outcomes {
        all.changed |= outcome.changed;
        if outcome.failed {
            (all.failed, all.msg, all.lacks_prerequisite) = (true, outcome.msg, outcome.lacks_prerequisite);
        }
        all.warnings.extend(outcome.warnings);
        all.diffs.extend(outcome.diffs);
        if let Some(own) = outcome.outlook {
            let outlook = all.outlook.get_or_insert_default();
            outlook.needs.extend(own.needs);
            outlook.diff_claims.extend(own.diff_claims);
        }
        for effect in outcome.effects {
            add_effect(&mut all.effects, effect);
        }
        details.extend(outcome.detail.and_then(|detail| detail.module));
    }
    (all, details)
}

/// A file that several parts write gets one effect. A preview would otherwise have each of them create it.
fn add_effect(all: &mut Vec<proto::Effect>, effect: proto::Effect) {
    let writes_a_file = |effect: &proto::Effect| {
        !effect.failed
            && matches!(effect.kind(), Kind::Create | Kind::Update)
            && effect.claim.as_ref().is_some_and(|claim| matches!(claim.kind, Some(Claim::File(_))))
    };
    match all.iter_mut().rfind(|earlier| earlier.claim == effect.claim) {
        Some(earlier) if writes_a_file(earlier) && writes_a_file(&effect) => earlier.after.extend(effect.after),
        _ => all.push(effect),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_made_once_however_many_parts_write_it() {
        let file = |path: &str| Claim::File(path.into());
        let joined = |effects: Vec<Effect>| {
            let part = |effect: Effect| proto::Outcome { effects: vec![effect.into_parts().0], ..Default::default() };
            join(effects.into_iter().map(part).collect()).0.effects
        };
        let preview = joined(vec![Effect::create(file("/a")), Effect::create(file("/b")), Effect::create(file("/a"))]);
        let run = joined(vec![Effect::create(file("/a")), Effect::create(file("/b")), Effect::update(file("/a"))]);
        assert_eq!((preview.len(), &preview), (2, &run));

        let anew = joined(vec![Effect::update(file("/a")), Effect::delete(file("/a")), Effect::create(file("/a"))]);
        assert_eq!(Vec::from_iter(anew.iter().map(proto::Effect::kind)), [Kind::Update, Kind::Delete, Kind::Create]);
    }
}
