//! What a skipped task would have set. A rerun, or the real run after a preview, may not skip it.

use hostwright_lang::Result;
use hostwright_playbook::callee::Callee;
use hostwright_playbook::{Inclusion, Loader, Task};
use hostwright_proto::module_spec::Defines;

use crate::context::Context;

/// As far as that can be told without running it.
#[derive(Default)]
pub struct Forgone {
    pub variables: Vec<String>,
    /// Paths, units and sysctls.
    pub subjects: Vec<String>,
}

impl Forgone {
    pub fn of(context: &Context) -> Self {
        let mut forgone = Self::default();
        forgone.add(context, context.task());
        // A condition often guards a name that cannot be rendered, or a file that is not there.
        let _ = forgone.add_included(context);
        forgone
    }

    fn add(&mut self, context: &Context, task: &Task) {
        self.variables.extend(variables_of(context, task));
        self.subjects.extend(subject_of(context, task).filter(|_| !context.no_log()));
    }

    fn add_included(&mut self, context: &Context) -> Result<()> {
        let task = context.task();
        if !task.is_include() && !task.spec().only_loads {
            return Ok(());
        }
        let (Callee::Own(module), arguments) = context.arguments()? else { return Ok(()) };
        let bound = module.bind(&arguments)?;
        if !task.is_include() {
            self.variables.extend(context.action_of(module).would_load(context, &bound)?);
            return Ok(());
        }
        let inclusion =
            Inclusion { arguments: bound.values, loop_vars: context.loop_vars().clone(), no_log: context.no_log() };
        for inner in Loader::new(context.project(), context.play().clone()).include(task, &inclusion).written {
            self.add(context, &inner);
        }
        Ok(())
    }
}

pub fn variables_of(context: &Context, task: &Task) -> Vec<String> {
    let mut names = Vec::new();
    if task.spec().defines() == Defines::Arguments {
        names.extend(task.arguments.named.keys().filter_map(|key| Some(context.render(key).ok()?.to_string())));
    }
    names.extend(task.registered_names());
    names
}

fn subject_of(context: &Context, task: &Task) -> Option<String> {
    let subject = &task.spec().subject;
    if subject.is_empty() {
        return None;
    }
    let rendered = |argument: &str| Some(context.render(task.arguments.named.get(argument)?).ok()?.to_string());
    if rendered("state").is_some_and(|state| ["restarted", "reloaded", "touch"].contains(&state.as_str())) {
        return None;
    }
    subject.split(' ').find_map(rendered)
}
