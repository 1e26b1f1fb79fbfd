//! `package`, which hands its arguments to the module of the host's package manager; and `dnf5`, which is `dnf` there.

use hostwright_catalog::{Bound, Module};
use hostwright_engine::{Action, Context, Execution, Request, Status};
use hostwright_lang::{Error, Result, Value};
use hostwright_proto::dnf::Backend;
use hostwright_proto::{self as proto, task};

use crate::forward::request_for;

pub(crate) struct Dnf5;

impl Action for Dnf5 {
    fn prepare(&self, _: &Context, bound: &Bound) -> Result<Option<Request>> {
        through_dnf5(bound).map(Some)
    }
}

fn through_dnf5(bound: &Bound) -> Result<Request> {
    let mut dnf = bound.typed::<proto::Dnf5>()?.dnf.unwrap_or_default();
    if dnf.use_backend() == Backend::Dnf4 {
        return Err(Error::new("dnf5 has no other backend").hint("use the module dnf"));
    }
    dnf.set_use_backend(Backend::Dnf5);
    Ok(Request::plain(proto::Task { module: Some(task::Module::Dnf(dnf)) }))
}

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
    // The fact may give dnf's version too.
    let name = manager.replace("dnf4", "dnf");
    // It comes from the host, so it may choose among the managers but never an arbitrary module.
    let is_manager = |module: &Module| bound.module.spec.forwards_to.iter().any(|own| own == module.short_name());
    let Some(module) = hostwright_catalog::find(&name).filter(|module| is_manager(module)) else {
        return Err(Error::unsupported(format!("the package manager '{manager}' is not supported")));
    };
    if module.short_name() == "dnf5" {
        let mut arguments = context.module_defaults(module)?;
        arguments.extend(bound.rest.clone());
        return through_dnf5(&module.bind(&arguments)?);
    }
    request_for(context, &name, bound.rest.clone())
}
