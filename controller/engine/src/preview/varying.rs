//! Follows values that differ from one run to the next, such as the time. A saved plan cannot hold a step to those.

use hostwright_lang::Value;
use hostwright_playbook::vars::Update;

use super::flow::keeps_backup;
use super::record::is_opaque;
use crate::context::Context;
use crate::result::{Directive, TaskResult};

/// Comes at the end of each step.
pub(crate) fn note_variation(context: &Context, result: &mut TaskResult) {
    if !context.options().keeps_ledger() {
        return;
    }
    result.varies_with = context.dependence().varies_with;
    // A preview has neither, and so has an unknown value in their place.
    let of_command = is_opaque(result).then_some("a command's result");
    let of_result = of_command.or(keeps_backup(result).then_some("a backup's name"));
    let Some(cause) = result.varies_with.or(of_result.filter(|_| context.options().rehearses)) else { return };
    let mut names = context.task().registered_names();
    for directive in &result.directives {
        if let Directive::Learn(None, Update::Set(vars) | Update::Cacheable(vars)) = directive {
            names.extend(vars.keys().map(Value::to_string));
        }
    }
    result.directives.push(Directive::Learn(None, Update::Varying { names, cause }));
}
