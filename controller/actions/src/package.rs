//! `package`: hands its arguments to the module of the host's package manager.

use hostwright_catalog::{Bound, short_name};
use hostwright_engine::{Action, Context, Execution, Request, Status};
use hostwright_lang::{Error, Result, Value};

use crate::forward::request_for;

/// A fact comes from the host, so it may choose among these but never an arbitrary module.
const MANAGERS: [&str; 5] = ["apt", "dnf", "dnf4", "dnf5", "yum"];

pub(crate) struct Package;

impl Action for Package {
    fn prepare(&self, context: &Context, bound: &Bound) -> Result<Option<Request>> {
        request(context, bound, known_manager(context, bound)?).map(Some)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        Box::pin(async move {
            let mut manager = known_manager(context, bound)?;
            if manager.is_none() {
                let subset = [("gather_subset", "!all,!min,pkg_mgr")].into_iter().collect();
                let asked = context.run(request_for(context, "setup", subset)?).await?;
                if asked.status != Status::Ok {
                    return Ok(asked);
                }
                manager = asked.values.get("ansible_facts").and_then(|facts| facts.get("ansible_pkg_mgr")).cloned();
            }
            context.run(request(context, bound, manager)?).await
        })
    }
}

/// Without asking the host.
fn known_manager(context: &Context, bound: &Bound) -> Result<Option<Value>> {
    if let Some(given) = bound.values.get("use").filter(|name| name.as_str() != Some("auto")) {
        return Ok(Some(given.clone()));
    }
    match context.scope().get("ansible_package_use") {
        Some(name) => context.render(&name).map(Some),
        None => Ok(context.facts_of_target().get("ansible_pkg_mgr").cloned()),
    }
}

fn request(context: &Context, bound: &Bound, manager: Option<Value>) -> Result<Request> {
    let manager = manager.as_ref().map(Value::to_string).unwrap_or_default();
    if !MANAGERS.contains(&short_name(&manager)) {
        return Err(Error::new(format!("the package manager '{manager}' is not supported")));
    }
    request_for(context, &manager.replace("dnf4", "dnf"), bound.rest.clone())
}
