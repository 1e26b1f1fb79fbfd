//! Drives an act.

use hostwright_host::effect::Effect;
use hostwright_host::failure::Result;
use hostwright_host::locks::{HEALER_PATIENCE, RUN_PATIENCE};
use hostwright_host::{Context, Intent, refuse_if_looking};
use hostwright_proto as proto;

use super::healing::{Healing, Health};
use super::kinds::{ActModule, Ending, Forecast};
use super::open_door;
use super::report::Report;

pub(super) fn perform<C, A: ActModule<C>>(
    act: &A,
    context: &Context,
    wrap: fn(A::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut report = Report::default();
    let result = attempt(act, context, &mut report);
    report.finish(result, context, wrap)
}

/// A pinned act is right while its guard stops it. With [`Intent::Apply`], one that nothing stops is run.
pub(super) fn reconcile<C, A: ActModule<C>>(act: &A, context: &Context) -> Result<Health> {
    let mut report = Report::default();
    let door = open_door(&|| act.locks(context), HEALER_PATIENCE, context)?;
    let Some(prepared) = act.prepare(context, &mut report)? else { return Ok(Health::Right) };
    if let Some(door) = door
        && let Ending::Failed(failure) = act.run(&prepared, &door, &mut report)?
    {
        return Err(failure);
    }
    Ok(Health::Drifted { what: String::new(), withheld: None, touched: Vec::new() })
}

fn attempt<C, A: ActModule<C>>(act: &A, context: &Context, report: &mut Report<A::Returns>) -> Result<()> {
    let door = open_door(&|| act.locks(context), RUN_PATIENCE, context)?;
    let Some(prepared) = act.prepare(context, report)? else { return Ok(()) };
    let may_change = act.healing() != Healing::Reads;
    if context.intent == Intent::Apply {
        refuse_if_looking(context)?;
    }
    let Some(door) = door else {
        let forecast = act.forecast(&prepared, context, report)?;
        if may_change && !matches!(forecast, Forecast::NoChange) {
            report.effects.push(Effect::opaque());
        }
        report.changed = matches!(forecast, Forecast::Change);
        report.skipped = matches!(forecast, Forecast::Unknown);
        return Ok(());
    };
    if may_change {
        if context.link.asks_first() {
            let preview = Context { intent: Intent::Preview, ..*context };
            if !matches!(act.forecast(&prepared, &preview, &mut Report::default())?, Forecast::NoChange) {
                context.link.propose(vec![Effect::opaque().into_parts().0])?;
            }
        }
        context.link.before_change()?;
    }
    report.has_acted = true;
    let ending = act.run(&prepared, &door, report);
    if may_change && !matches!(ending, Ok(Ending::Unchanged)) {
        report.effects.push(Effect::opaque());
    }
    report.changed = matches!(ending, Ok(Ending::Changed | Ending::Failed(_)));
    if let Ending::Failed(failure) = ending? { Err(failure) } else { Ok(()) }
}
