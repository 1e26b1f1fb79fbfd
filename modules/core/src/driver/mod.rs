//! The one place that turns a module's decision into a preview or a change, and its effects into an outcome.
//!
//! `kinds` has the shapes of a module, and `state` and `act` drive two of them. A `recipe` is made of other tasks.
//! `pass` hides a state's types from its driver, and `any` gives all kinds one face.
//! Only these files can write a report's effects, so no module has the last word on `changed`.

mod act;
pub mod any;
pub mod healing;
pub mod kinds;
mod pass;
pub mod recipe;
pub mod report;
pub mod state;

use std::time::Duration;

use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::locks::Lock;
use hostwright_host::{Context, Intent, refuse_if_looking};
use hostwright_proto as proto;

use kinds::QueryModule;
use report::Report;

fn answer<C, Q: QueryModule<C>>(
    query: &Q,
    context: &Context,
    wrap: fn(Q::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut report = Report::default();
    let result = query.read(context, &mut report);
    report.finish(result, context, wrap)
}

/// A preview has no door. Nor has a look, which gives up before it would need one.
fn open_door<'a>(locks: &dyn Fn() -> Vec<Lock>, patience: Duration, context: &Context<'a>) -> Result<Option<Door<'a>>> {
    if context.intent == Intent::Preview {
        return Ok(None);
    }
    let locks = locks();
    if !context.link.only_looks() {
        return Door::open(&locks, patience, context).map(Some);
    }
    if Door::would_clear_away(&locks) {
        refuse_if_looking(context)?;
    }
    Ok(None)
}
