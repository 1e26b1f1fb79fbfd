//! Actions that are one function.

use hostwright_catalog::Bound;
use hostwright_engine::{Action, Context, Execution, Forecast, Request, Stop, TaskResult};
use hostwright_lang::Result;

/// It has its result at once, on the controller.
pub(crate) struct Immediate(pub(crate) fn(&Context, &Bound) -> Result<TaskResult>);

impl Action for Immediate {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        at_once(self.0(context, bound))
    }
}

/// As [`Immediate`], and it has no effect beyond its result. So look-ahead can work that out too.
pub(crate) struct Foreseeable(pub(crate) fn(&Context, &Bound) -> Result<TaskResult>);

impl Action for Foreseeable {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        at_once(self.0(context, bound))
    }

    fn foresee(&self, context: &Context, bound: &Bound) -> Option<Forecast> {
        Some(Forecast::Result(self.0(context, bound).ok()?.into()))
    }
}

/// It waits, or talks to hosts as it sees fit.
pub(crate) struct Interactive(pub(crate) for<'a> fn(&'a Context<'a>, &'a Bound) -> Execution<'a>);

impl Action for Interactive {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        self.0(context, bound)
    }
}

/// It prepares one request from the project's files. No look could answer it, so look-ahead does not read them.
pub(crate) struct Offering(pub(crate) fn(&Context, &Bound) -> Result<Request>);

impl Action for Offering {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        self.0(context, bound).map(Some)
    }

    fn foresee(&self, _: &Context, _: &Bound) -> Option<Forecast> {
        None
    }
}

pub(crate) fn at_once(result: Result<TaskResult>) -> Execution<'static> {
    Box::pin(std::future::ready(result.map_err(Stop::Failed)))
}

/// As a result and not a stop, a mistake is open to `failed_when` and `until`.
pub(crate) fn or_failure(result: Result<TaskResult>) -> TaskResult {
    result.unwrap_or_else(|error| Stop::Failed(error).into())
}
