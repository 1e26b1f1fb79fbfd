//! Has one module do the work of another, as `setup` does for `gather_facts`.

use std::sync::Arc;

use hostwright_catalog::Bound;
use hostwright_engine::{Context, Directive, Performed, Request};
use hostwright_lang::{Map, Result};
use hostwright_playbook::vars::{GATHERED, Update};

/// The other module takes its own `module_defaults`.
pub(crate) fn request_for(context: &Context, name: &str, arguments: Map) -> Result<Request> {
    let module = hostwright_catalog::require(name)?;
    let mut all = context.module_defaults(module)?;
    all.extend(arguments);
    Ok(Request::plain(module.bind(&all)?.task()?))
}

/// Unlike `setup`, it counts for `gathering = smart`.
pub(crate) async fn gather_facts(context: &Context<'_>, bound: &Bound) -> Performed {
    let mut result = context.run(request_for(context, "setup", bound.rest.clone())?).await?;
    for directive in &mut result.directives {
        if let Directive::Learn(_, Update::Facts(facts)) = directive {
            Arc::make_mut(facts).insert(GATHERED, true);
        }
    }
    Ok(result)
}
