//! Follows values that differ from one run to the next, such as the time. A saved plan cannot hold a step to those.

use hostwright_lang::Value;
use hostwright_playbook::vars::Update;

use crate::context::Context;
use crate::result::{Directive, TaskResult};

/// Comes at the end of each step.
pub(crate) fn note_variation(context: &Context, result: &mut TaskResult) {
    if !context.options().check {
        return;
    }
    let Some(cause) = context.dependence().varies_with else { return };
    let mut names = context.task().registered_names();
    for directive in &result.directives {
        if let Directive::Learn(None, Update::Set(vars) | Update::Cacheable(vars)) = directive {
            names.extend(vars.keys().map(Value::to_string));
        }
    }
    result.directives.push(Directive::Learn(None, Update::Varying { names, cause }));
    result.varies_with = Some(cause);
}
