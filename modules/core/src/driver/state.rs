//! Drives a state, for a run and for the healer. Both go by one decision and its effects.

use std::time::Duration;

use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood};
use hostwright_host::failure::Result;
use hostwright_host::journal::Unnamed;
use hostwright_host::locks::{HEALER_PATIENCE, RUN_PATIENCE};
use hostwright_host::{Context, Intent, refuse_if_looking};
use hostwright_proto as proto;

use super::healing::Health;
use super::kinds::{Healable, StateModule};
use super::report::{EFFECTS_LISTED, Report};

const DRIFTS_NAMED: usize = 5;

/// Each change with its effects.
type Planned<Change> = Vec<(Change, Vec<Effect>)>;

pub fn converge<C, M: StateModule<C>>(
    module: &M,
    context: &Context,
    wrap: fn(M::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut report = Report::default();
    let result = open_door(module, RUN_PATIENCE, context).and_then(|door| {
        carry_out(module, module.preliminaries(), door.as_ref(), context, &mut report)?;
        let seen = module.observe(context)?;
        let result = plan(module, &seen, context, &mut report).and_then(|planned| {
            check_unmet(context, &mut report)?;
            if context.intent == Intent::Apply && planned.iter().flat_map(|(_, effects)| effects).any(is_expected) {
                context.link.before_change()?;
            }
            carry_out(module, planned, door.as_ref(), context, &mut report)
        });
        report.changed = !report.effects.is_empty() && (result.is_ok() || M::IS_CHANGED_AFTER_FAILURE);
        module.describe(&seen, context, &mut report);
        result
    });
    report.into_outcome(result, context, wrap)
}

/// Looks for drift. With [`Intent::Apply`] it also repairs it, unless the module withholds a change.
pub fn reconcile<C, M: Healable<C>>(module: &M, context: &Context) -> Result<Health> {
    if module.is_plainly_right() {
        return Ok(Health::Right);
    }
    let narrowed = module.narrowed();
    let module = narrowed.as_ref().unwrap_or(module);
    let mut report = Report::default();
    let door = open_door(module, HEALER_PATIENCE, context)?;
    if door.is_some() {
        // Without a network the package lists stay as they are, and may still do.
        let _ = carry_out(module, module.preliminaries(), door.as_ref(), context, &mut report);
    }
    let seen = module.observe(&Context { intent: Intent::Preview, ..*context })?;
    let planned = plan(module, &seen, context, &mut report)?;
    if let Some(unmet) = report.unmet.pop() {
        return Err(unmet.into());
    }
    let effects = Vec::from_iter(planned.iter().flat_map(|(_, effects)| effects).filter(|effect| is_expected(effect)));
    if effects.is_empty() {
        let Some((what, why)) = module.tolerated(&seen) else { return Ok(Health::Right) };
        return Ok(Health::Drifted { what, withheld: Some(why.into()), touched: Vec::new() });
    }
    let withheld = planned.iter().find_map(|(change, _)| module.withheld(change, &seen));
    let health = drifted(&effects, withheld);
    if door.is_some() && withheld.is_none() {
        carry_out(module, planned, door.as_ref(), context, &mut report)?;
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

fn open_door<'a, C, M: StateModule<C>>(
    module: &M,
    patience: Duration,
    context: &Context<'a>,
) -> Result<Option<Door<'a>>> {
    let door = super::open_door(&|| module.locks(context), patience, context)?;
    Ok(door.map(|door| if M::KEEPS_JOURNAL { door.with_journal(Unnamed::default()) } else { door }))
}

fn is_expected(effect: &Effect) -> bool {
    effect.likelihood() != Likelihood::Unlikely
}

fn plan<C, M: StateModule<C>>(
    module: &M,
    seen: &M::Observed,
    context: &Context,
    report: &mut Report<M::Returns>,
) -> Result<Planned<M::Change>> {
    let mut planned = Vec::new();
    for change in module.decide(seen, report)? {
        let effects = module.effects(&change, seen, context);
        planned.push((change, effects));
    }
    Ok(planned)
}

fn check_unmet<R>(context: &Context, report: &mut Report<R>) -> Result<()> {
    for unmet in std::mem::take(&mut report.unmet) {
        if context.intent == Intent::Apply {
            return Err(unmet.into());
        }
        report.warnings.push(format!("{unmet}; a real run fails here unless an earlier task makes it"));
        report.effects.push(Effect::unknown(unmet));
    }
    Ok(())
}

fn carry_out<C, M: StateModule<C>>(
    module: &M,
    planned: Planned<M::Change>,
    door: Option<&Door>,
    context: &Context,
    report: &mut Report<M::Returns>,
) -> Result<()> {
    if context.intent == Intent::Apply && !planned.is_empty() {
        refuse_if_looking(context)?;
    }
    for (change, mut effects) in planned {
        let Some(door) = door else {
            effects.retain(is_expected);
            report.effects.append(&mut effects);
            continue;
        };
        report.has_acted = true;
        let applied = module.apply(&change, door, report);
        let is_certain = |effect: &Effect| effect.likelihood() == Likelihood::Certain;
        if !effects.iter().all(is_certain) && !module.took_effect(&change, context, report) {
            effects.retain(is_certain);
        }
        if applied.is_err() {
            // It may be partly made, so it is listed. Its diff would claim too much.
            effects = effects.into_iter().map(|effect| effect.shown_as(None)).collect();
        }
        report.effects.append(&mut effects);
        applied?;
    }
    Ok(())
}
