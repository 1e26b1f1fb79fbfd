//! Has one module do the work of another, as `setup` does for `gather_facts`.

use hostwright_engine::{Context, Request};
use hostwright_lang::{Map, Result};

/// The other module takes its own `module_defaults`.
pub(crate) fn request_for(context: &Context, name: &str, arguments: Map) -> Result<Request> {
    let module = hostwright_catalog::require(name)?;
    let mut all = context.module_defaults(module)?;
    all.extend(arguments);
    Ok(Request::plain(module.bind(&all)?.task()?))
}
