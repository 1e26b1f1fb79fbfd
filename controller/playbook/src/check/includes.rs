//! Follows `include_tasks` and `include_role` into every file that they may mean.

use std::path::{Path, PathBuf};

use hostwright_catalog as catalog;
use hostwright_common::fault::exit;
use hostwright_lang::{Map, Value};
use hostwright_proto::module_spec::Flow;

use super::candidates::{self, Name, is_yaml, matching};
use super::tasks::Walk;
use super::{Checker, Severity};
use crate::{Inclusion, Loader, Task, role_folders, task_folders};

impl Checker<'_> {
    pub(super) fn follow(&mut self, walk: &mut Walk, task: &Task, certainty: Severity) {
        let (top, arguments) = (walk.vars.folder.clone(), &task.arguments.named);
        let is_role = task.flow() == Flow::IncludeRole;
        let key = if is_role { "name" } else { "file" };
        let Some(written) = arguments.get(key).or(arguments.get("role")) else { return };
        let mut targets = Vec::new();
        for name in candidates::names(self.project, &top, Some(task), written) {
            match name {
                Name::Exact(name) => targets.push((name, certainty)),
                Name::Pattern(pattern) => {
                    let folders = match is_role {
                        true => role_folders(self.project, &top),
                        false => {
                            task_folders(&top, &hostwright_common::paths::folder_of(task.pos.path()), &task.context)
                        }
                    };
                    let fits =
                        |path: &PathBuf| if is_role { path.join("tasks").is_dir() } else { self.holds_tasks(path) };
                    let found = matching(&folders, &pattern).into_iter().filter(fits);
                    targets.extend(found.map(|path| (path.display().to_string(), Severity::Warning)));
                    walk.has_gaps |= is_role;
                }
            }
        }
        for (target, certainty) in targets {
            let mut options: Map = arguments
                .iter()
                .filter(|(_, value)| !value.has_template())
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect();
            options.insert(key, target.as_str());
            let entry_points = match arguments.get("tasks_from").filter(|from| from.has_template()) {
                Some(from) => self.entry_points(&top, task, &target, from),
                None => vec![options.remove("tasks_from")],
            };
            for entry_point in entry_points {
                options.extend(entry_point.map(|file| ("tasks_from", file)));
                self.include(walk, task, &target, options.clone(), certainty);
            }
        }
    }

    fn entry_points(&self, top: &Path, task: &Task, role: &str, written: &Value) -> Vec<Option<Value>> {
        let folders: Vec<PathBuf> =
            role_folders(self.project, top).iter().map(|roles| roles.join(role).join("tasks")).collect();
        let patterns = candidates::names(self.project, top, Some(task), written).into_iter();
        let files = patterns.flat_map(|(Name::Exact(name) | Name::Pattern(name))| {
            [matching(&folders, &format!("{name}.y*ml")), matching(&folders, &name)]
        });
        files
            .flatten()
            .filter(|file| self.holds_tasks(file))
            .map(|file| Some(hostwright_common::paths::to_value(&file)))
            .collect()
    }

    /// Whether a file that a pattern happens to match is a list of tasks. A broken one counts if it is under `tasks`.
    fn holds_tasks(&self, path: &Path) -> bool {
        let is_play = |entry: &hostwright_lang::yaml::Node| {
            let mut keys = entry.as_map().unwrap_or_default().iter().filter_map(|(key, _)| key.as_str());
            keys.any(|key| ["hosts", "import_playbook", "src"].contains(&catalog::without_builtin_prefix(key)))
        };
        let is_under_tasks = path.iter().any(|part| part == "tasks");
        let is_other_part = |folder: &Path| {
            ["handlers", "vars", "defaults", "meta", "templates", "files"].iter().any(|part| folder.ends_with(part))
        };
        is_yaml(path)
            && !path.parent().is_some_and(is_other_part)
            && match self.project.files.yaml(path) {
                Ok(root) => root.as_list().is_some_and(|entries| {
                    let is_task = |entry: &hostwright_lang::yaml::Node| {
                        entry.as_map().is_some_and(|keys| keys.len() > 1 || is_under_tasks)
                    };
                    entries.iter().all(|entry| is_task(entry) && !is_play(entry))
                }),
                Err(_) => is_under_tasks && path.is_file(),
            }
    }

    fn include(&mut self, walk: &mut Walk, task: &Task, target: &str, arguments: Map, certainty: Severity) {
        let from = if task.flow() == Flow::IncludeRole {
            PathBuf::new()
        } else {
            hostwright_common::paths::folder_of(task.pos.path())
        };
        let is_sure = certainty == Severity::Error;
        if !walk.followed.insert(format!("{} {target} {:?} {is_sure}", from.display(), arguments.get("tasks_from"))) {
            return;
        }
        let is_guess = task.arguments.named.values().any(Value::has_template) && certainty == Severity::Warning;
        let inclusion = Inclusion { arguments, loop_vars: Map::new(), no_log: false };
        let loaded = Loader::new(self.project, walk.vars.clone()).include(task, &inclusion);
        for fault in loaded.faults {
            walk.has_gaps |= task.flow() == Flow::IncludeRole;
            match fault.status {
                // A file or role that only might be meant need not fit.
                _ if is_guess && fault.error.pos() == Some(&task.pos) => {}
                exit::ERROR if fault.error.pos() == Some(&task.pos) => {
                    self.lacks(walk, task, target, fault.error, certainty)
                }
                // In a run, the include's loop gives variables that `apply` or an import's name may use.
                _ if fault.error.kind() == hostwright_lang::ErrorKind::Undefined && task.repeat.is_some() => {}
                _ => self.findings.add(certainty, fault.error),
            }
        }
        walk.vars = loaded.vars;
        self.handlers(walk, &loaded.handlers, certainty);
        self.items(walk, &loaded.items, certainty);
    }
}
