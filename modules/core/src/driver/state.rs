//! Drives a state, for a run and for the healer. Both go by one decision and its effects.

use std::time::Duration;

use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood};
use hostwright_host::failure::{Failure, Result};
use hostwright_host::journal::Unnamed;
use hostwright_host::locks::{HEALER_PATIENCE, RUN_PATIENCE};
use hostwright_host::{Context, Intent, refuse_if_looking};
use hostwright_proto as proto;

use super::healing::Health;
use super::kinds::{Healable, StateModule};
use super::pass::{AnyPass, HealersPass, Pass};
use super::report::EFFECTS_LISTED;

const DRIFTS_NAMED: usize = 5;

/// The effects of each of a pass's current changes.
type Planned = Vec<Vec<Effect>>;

pub fn converge<C, M: StateModule<C>>(
    module: &M,
    context: &Context,
    wrap: fn(M::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut pass = Pass::new(module);
    let result = run(&mut pass, context);
    if let Err(Failure { output: Some(output), .. }) = &result {
        M::describe_failure(output, &mut pass.report.returns);
    }
    pass.report.finish(result, context, wrap)
}

fn run(pass: &mut dyn AnyPass, context: &Context) -> Result<()> {
    let door = open_door(pass, RUN_PATIENCE, context)?;
    let preliminaries = pass.preliminaries();
    carry_out(pass, preliminaries, door.as_ref(), context)?;
    pass.observe(context)?;
    let result = change(pass, door.as_ref(), context);
    let counts = result.is_ok() || pass.is_changed_after_failure();
    pass.report().changed = counts && !(pass.report().effects.is_empty() && pass.report().unmet.is_empty());
    pass.report().failed = result.is_err();
    pass.describe(context);
    result
}

fn change(pass: &mut dyn AnyPass, door: Option<&Door>, context: &Context) -> Result<()> {
    let planned = pass.plan(context)?;
    if context.intent == Intent::Apply && !pass.report().unmet.is_empty() {
        return Err(pass.report().unmet.remove(0));
    }
    if context.intent == Intent::Apply && planned.iter().flatten().any(is_expected) {
        if context.link.asks_first() {
            let expected = planned.iter().flatten().filter(|effect| is_expected(effect));
            context.link.propose(expected.map(|effect| effect.clone().into_parts().0).collect())?;
        }
        context.link.before_change()?;
    }
    carry_out(pass, planned, door, context)
}

/// Looks for drift. With [`Intent::Apply`] it also repairs it, unless the module withholds a change.
pub fn reconcile<C, M: Healable<C>>(module: &M, context: &Context) -> Result<Health> {
    if module.is_plainly_right() {
        return Ok(Health::Right);
    }
    let narrowed = module.narrowed();
    heal(&mut Pass::new(narrowed.as_ref().unwrap_or(module)), context)
}

fn heal(pass: &mut dyn HealersPass, context: &Context) -> Result<Health> {
    let door = open_door(pass, HEALER_PATIENCE, context)?;
    if door.is_some() {
        // Without a network the package lists stay as they are, and may still do.
        let preliminaries = pass.preliminaries();
        let _ = carry_out(pass, preliminaries, door.as_ref(), context);
    }
    pass.observe(&Context { intent: Intent::Preview, ..*context })?;
    let planned = pass.plan(context)?;
    if let Some(unmet) = pass.report().unmet.pop() {
        return Err(unmet);
    }
    let effects = Vec::from_iter(planned.iter().flatten().filter(|effect| is_expected(effect)));
    if effects.is_empty() {
        let Some((what, why)) = pass.tolerated() else { return Ok(Health::Right) };
        return Ok(Health::Drifted { what, withheld: Some(why.into()), touched: Vec::new() });
    }
    let withheld = pass.withheld();
    let health = drifted(&effects, withheld);
    if door.is_some() && withheld.is_none() {
        carry_out(pass, planned, door.as_ref(), context)?;
    }
    Ok(health)
}

fn drifted(effects: &[&Effect], withheld: Option<&str>) -> Health {
    let mut reasons = Vec::from_iter(effects.iter().map(|effect| effect.reason()).filter(|reason| !reason.is_empty()));
    reasons.dedup();
    reasons.truncate(DRIFTS_NAMED);
    let claims = effects.iter().filter_map(|effect| effect.claim()).take(EFFECTS_LISTED);
    let touched = claims.map(|claim| proto::Claim { kind: Some(claim.clone()) }).collect();
    Health::Drifted { what: reasons.join("; "), withheld: withheld.map(Into::into), touched }
}

fn open_door<'a>(pass: &dyn AnyPass, patience: Duration, context: &Context<'a>) -> Result<Option<Door<'a>>> {
    let door = super::open_door(&|| pass.locks(context), patience, context)?;
    Ok(door.map(|door| if pass.keeps_journal() { door.with_journal(Unnamed::default()) } else { door }))
}

fn is_expected(effect: &Effect) -> bool {
    effect.likelihood() != Likelihood::Unlikely
}

fn carry_out(pass: &mut dyn AnyPass, planned: Planned, door: Option<&Door>, context: &Context) -> Result<()> {
    if context.intent == Intent::Apply && !planned.is_empty() {
        refuse_if_looking(context)?;
    }
    for (change, mut effects) in planned.into_iter().enumerate() {
        if !pass.is_undoable() {
            effects = effects.into_iter().map(Effect::irreversible).collect();
        }
        let Some(door) = door else {
            effects.retain(is_expected);
            pass.report().effects.append(&mut effects);
            continue;
        };
        if let Some(witness) = context.link.witness() {
            if pass.is_undoable() {
                let mut stakes = pass.at_stake(change, context);
                stakes.extend(effects.iter().filter_map(Effect::stake));
                door.expect_change(&stakes)?;
            } else {
                witness.look_away();
            }
        }
        pass.report().has_acted = true;
        let applied = pass.apply(change, door);
        let is_certain = |effect: &Effect| effect.likelihood() == Likelihood::Certain;
        if !effects.iter().all(is_certain) && !pass.took_effect(change, context) {
            effects.retain(is_certain);
        }
        if applied.is_err() {
            effects = effects.into_iter().map(Effect::failed).collect();
        }
        pass.report().effects.append(&mut effects);
        applied?;
    }
    Ok(())
}
