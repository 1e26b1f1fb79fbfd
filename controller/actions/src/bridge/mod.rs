//! Tasks that run through Ansible.
//!
//! A plain `module` needs Python on the controller only to build its payload, once. An action `plugin` runs in the
//! helper, and has what it wants done on its `host` done here.

mod host;
mod module;
mod plugin;

use hostwright_engine::{Context, Execution};
use hostwright_lang::Map;
use hostwright_proto::{Bridged, task};
use hostwright_python::Resolved;

pub(crate) use self::host::run_module;

pub(crate) fn execute<'a>(context: &'a Context<'a>, resolved: &'a Resolved, arguments: &'a Map) -> Execution<'a> {
    Box::pin(async move {
        let mut result = match &resolved.action {
            Some(action) => plugin::run(context, action, arguments).await?,
            None => module::run(context, (resolved, &context.task().written_action), arguments, false).await?,
        };
        // Whatever it has run on the way, a pin can keep none of it.
        let whole = Bridged { name: resolved.name().into(), ..Bridged::default() };
        result.notes = context.note_instead(task::Module::Bridged(whole)).await?;
        Ok(result)
    })
}
