//! The variables that any host may get during a run, as far as the playbooks' text shows.

use std::collections::HashSet;

use hostwright_lang::{Map, Value};
use hostwright_proto::module_spec::Defines;

use crate::vars::PlayVars;
use crate::{Action, Inclusion, Item, Loader, Play, Project, Task, walk};

/// A file may include itself, under a condition.
const DEEPEST_INCLUDE: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Learnable {
    pub(super) names: HashSet<String>,
    /// A host may get a variable of any name.
    pub(super) is_open: bool,
}

impl Learnable {
    pub(super) fn of(project: &Project, plays: &[&Play]) -> Self {
        let mut learnable = Self::default();
        for play in plays {
            play.sections.iter().for_each(|items| learnable.items(project, &play.vars, items, 0));
            play.handlers.iter().flatten().for_each(|task| learnable.task(project, &play.vars, task, 0));
        }
        learnable
    }

    fn items(&mut self, project: &Project, vars: &PlayVars, items: &[Item], depth: usize) {
        walk(items, &mut |task| self.task(project, vars, task, depth));
    }

    fn task(&mut self, project: &Project, vars: &PlayVars, task: &Task, depth: usize) {
        if self.is_open {
            return;
        }
        self.names.extend(task.registered_names());
        self.is_open = matches!(task.action, Action::Templated(..) | Action::Bridged(_));
        let (named, has_more) = (&task.arguments.named, !task.arguments.mappings.is_empty());
        match task.spec().defines() {
            Defines::Arguments if has_more || named.keys().any(Value::has_template) => self.is_open = true,
            Defines::Arguments => self.names.extend(named.keys().map(Value::to_string)),
            // The file may be another on each shard's machine, so only `name` says what it sets.
            Defines::File => match named.get("name").filter(|name| name.is_truthy() && !name.has_template()) {
                Some(name) => self.names.extend([name.to_string()]),
                None => self.is_open = true,
            },
            _ if !task.is_include() => {}
            _ if has_more || named.values().any(Value::has_template) => self.is_open = true,
            _ => self.include(project, vars, task, depth + 1),
        }
    }

    fn include(&mut self, project: &Project, vars: &PlayVars, task: &Task, depth: usize) {
        let inclusion = Inclusion { arguments: task.arguments.named.clone(), loop_vars: Map::new(), no_log: false };
        let loaded = Loader::new(project, vars.clone()).include(task, &inclusion);
        self.is_open = depth > DEEPEST_INCLUDE || !loaded.faults.is_empty();
        self.items(project, &loaded.vars, &loaded.items, depth);
        loaded.handlers.iter().flatten().for_each(|task| self.task(project, &loaded.vars, task, depth));
    }
}
