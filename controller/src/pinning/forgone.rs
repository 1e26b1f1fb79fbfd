//! What a skipped task would have set. A rerun may not skip it.

use hostwright_lang::{Result, Value};

use crate::engine::{Effect, Step};
use crate::playbook::{Inclusion, Loader, Task};
use crate::vars::Update;

/// The modules whose tasks may contest a pinned thing, each with the arguments that can name it.
const SUBJECTS: [(&str, &[&str]); 3] = [
    ("assemble blockinfile copy file get_url ini_file lineinfile replace template", &["dest", "path", "name"]),
    ("service systemd systemd_service", &["name", "service", "unit"]),
    ("sysctl", &["name", "key"]),
];

/// As far as that can be told without running it.
#[derive(Default)]
pub(super) struct Forgone {
    pub(super) variables: Vec<String>,
    /// Paths, units and sysctls.
    pub(super) subjects: Vec<String>,
}

impl Forgone {
    pub(super) fn of(step: &Step) -> Self {
        let mut forgone = Self::default();
        forgone.add(step, &step.job.task);
        // A condition often guards a name that cannot be rendered, or a file that is not there.
        let _ = forgone.add_included(step);
        forgone
    }

    fn add(&mut self, step: &Step, task: &Task) {
        self.variables.extend(variables_of(step, task));
        self.subjects.extend(subject_of(step, task).filter(|_| !step.no_log()));
    }

    fn add_included(&mut self, step: &Step) -> Result<()> {
        let task = &step.job.task;
        if !["include_role", "include_tasks", "include_vars"].iter().any(|module| task.is(module)) {
            return Ok(());
        }
        let (module, arguments) = step.call()?;
        let bound = module.bind(&arguments)?;
        if task.is("include_vars") {
            for effect in crate::actions::include_vars(step, &bound)?.effects {
                if let Effect::Learn(_, Update::Included(vars)) = effect {
                    self.variables.extend(vars.keys().map(Value::to_string));
                }
            }
            return Ok(());
        }
        let inclusion = Inclusion { arguments: bound.values, loop_vars: step.loop_vars.clone(), no_log: step.no_log() };
        for inner in Loader::new(&step.job.world.project, (*step.job.play).clone()).include(task, &inclusion).written {
            self.add(step, &inner);
        }
        Ok(())
    }
}

pub(super) fn variables_of(step: &Step, task: &Task) -> Vec<String> {
    let keys = task.arguments.named.keys().filter(|_| task.is("set_fact"));
    keys.filter_map(|key| Some(step.render(key).ok()?.to_string())).chain(task.register.clone()).collect()
}

fn subject_of(step: &Step, task: &Task) -> Option<String> {
    let module = task.module()?.short_name();
    let (_, arguments) = SUBJECTS.iter().find(|(modules, _)| modules.split(' ').any(|name| name == module))?;
    let rendered = |argument: &str| Some(step.render(task.arguments.named.get(argument)?).ok()?.to_string());
    if rendered("state").is_some_and(|state| ["restarted", "reloaded", "touch"].contains(&state.as_str())) {
        return None;
    }
    arguments.iter().find_map(|argument| rendered(argument))
}
