//! What carries out a call of a module.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use hostwright_catalog::{Bound, Module};
use hostwright_lang::{Map, Result};
use hostwright_python::Resolved;

use crate::context::Context;
use crate::request::Request;
use crate::result::{Performed, TaskResult};

pub type Execution<'a> = BoxFuture<'a, Performed>;

/// What look-ahead can expect of a call.
pub enum Forecast {
    Request(Box<Request>),
    /// The call needs no host, and has no effect beyond this result.
    Result(Box<TaskResult>),
}

/// A module's work on the controller. The provided methods send the bound arguments to the host as they are.
pub trait Action: Send + Sync {
    /// Sees the arguments before they are bound, and may give others.
    fn adjust(&self, _context: &Context, _arguments: &Map) -> Option<Map> {
        None
    }

    /// The one request that does the work, found without asking any host. It is also what a pinned handler holds.
    /// `None` if a host that runs the task by itself has nothing to do.
    fn prepare(&self, _context: &Context, bound: &Bound) -> Result<Option<Request>> {
        Ok(Some(Request::plain(bound.task()?)))
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            match self.prepare(context, bound)? {
                Some(request) => context.run(request).await,
                None => Ok(TaskResult::default()),
            }
        })
    }

    /// For a task that may never run, so it must be cheap and have no effect. `None` ends the look-ahead.
    fn foresee(&self, context: &Context, bound: &Bound) -> Option<Forecast> {
        Some(match self.prepare(context, bound).ok()? {
            Some(request) => Forecast::Request(request.into()),
            None => Forecast::Result(Box::default()),
        })
    }

    /// The variables that a call would load, for a module that declares `only_loads`.
    fn would_load(&self, _context: &Context, _bound: &Bound) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

struct OnHost;

impl Action for OnHost {}

/// Runs a task through Ansible, with these arguments.
pub type Bridging = for<'a> fn(&'a Context<'a>, &'a Resolved, &'a Map) -> Execution<'a>;

/// Each module's action. A module without one goes straight to the host.
#[derive(Default)]
pub struct Actions {
    by_module: HashMap<&'static str, Arc<dyn Action>>,
    pub bridging: Option<Bridging>,
}

impl Actions {
    pub fn add(&mut self, module: &'static Module, action: Arc<dyn Action>) {
        self.by_module.insert(module.name(), action);
    }

    pub(crate) fn of(&self, module: &Module) -> &dyn Action {
        match self.by_module.get(module.name()) {
            Some(action) => action.as_ref(),
            None => &OnHost,
        }
    }
}
