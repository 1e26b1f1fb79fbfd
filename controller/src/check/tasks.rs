//! Walks a play, into its includes, and checks each task.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_inventory::files_below;
use hostwright_lang::{Error, FileOptions, Map, PluginKind, Pos, Value, find_file};
use hostwright_pyregex::fnmatch;

use super::candidates::{self, Name, is_yaml, matching};
use super::{Checker, Severity};
use crate::catalog::{self, short_name};
use crate::config::Setting;
use crate::engine::{Handlers, Strategy, become_method, transport};
use crate::fault::{exit, with_suggestion};
use crate::playbook::{
    Action, Context, Inclusion, Item, Keyword, Loader, Play, Task, role_folders, task_folders, walk,
};
use crate::vars::PlayVars;

/// Modules for systems that hostwright does not run on. Their tasks sit in branches that are never taken.
const FOREIGN_SYSTEMS: [&str; 13] = [
    "zypper*",
    "pacman*",
    "apk",
    "portage",
    "pkgng",
    "openbsd_pkg",
    "homebrew*",
    "macports",
    "apt_rpm",
    "win_*",
    "rpm_ostree*",
    "redhat_subscription",
    "rhsm_*",
];

/// What is gathered over one play.
struct Walk {
    vars: PlayVars,
    is_local: bool,
    handlers: Handlers,
    /// Handlers whose names depend on variables.
    handler_patterns: Vec<String>,
    notifications: Vec<(Value, Pos, Severity)>,
    followed: HashSet<String>,
    /// Whether a role could not be read, so that its handlers are unknown.
    has_gaps: bool,
}

impl Checker<'_> {
    pub(super) fn play(&mut self, play: &Play) {
        self.names.top.clone_from(&play.vars.folder);
        let is_local = ["localhost", "127.0.0.1"].iter().any(|name| play.hosts.to_string().contains(name));
        let mut walk = Walk {
            vars: play.vars.clone(),
            is_local,
            handlers: Handlers::default(),
            handler_patterns: Vec::new(),
            notifications: Vec::new(),
            followed: HashSet::new(),
            has_gaps: !play.is_whole,
        };
        self.value(&play.hosts, &play.context, Some(Severity::Error));
        self.keywords(&play.context, &play.pos);
        play.vars.own.iter().for_each(|vars| self.names.define_all(vars));
        play.prompts.iter().filter_map(|prompt| prompt.get("name")).for_each(|name| self.names.define(name));
        play.vars.files.iter().for_each(|entry| self.play_vars_file(play, entry));

        self.handlers(&mut walk, &play.handlers, Severity::Error);
        play.sections.iter().for_each(|section| self.items(&mut walk, section, Severity::Error));
        walk.vars.role_defaults.iter().chain(&walk.vars.role_vars).for_each(|vars| self.names.define_all(vars));

        let tolerated = walk.has_gaps || !self.project.config.flag(Setting::ErrorOnMissingHandler);
        for (notification, pos, severity) in &walk.notifications {
            let name = notification.to_string();
            if walk.handlers.answering(&name).is_empty()
                && !walk.handler_patterns.iter().any(|pattern| fnmatch(pattern, &name))
            {
                let error = Error::new(format!("no handler is named '{name}' or listens to it")).at(pos);
                let error = with_suggestion(error, &name, walk.handlers.names());
                self.findings.add(if tolerated { Severity::Warning } else { *severity }, error);
            }
        }
    }

    fn play_vars_file(&mut self, play: &Play, entry: &Value) {
        let folders = [play.vars.folder.join("vars"), play.vars.folder.clone()];
        let alternatives = entry.as_list().unwrap_or(std::slice::from_ref(entry));
        let names = alternatives.iter().flat_map(|name| candidates::names(self.project, &play.vars.folder, None, name));
        let mut is_found = entry.has_template();
        for name in names.collect::<Vec<_>>() {
            let (Name::Exact(pattern) | Name::Pattern(pattern)) = &name;
            for file in matching(&folders, &crate::paths::expand(pattern).to_string_lossy()) {
                is_found = true;
                self.maybe_vars_file(&file, &name);
            }
        }
        if let Some(first) = alternatives.first().filter(|_| !is_found) {
            let error =
                Error::new(format!("the file {first} in vars_files was not found")).at(place_of(first, &play.pos));
            self.findings.add(Severity::Warning, error);
        }
    }

    /// A file that only might be meant is read if it holds variables, and otherwise is none of our business.
    fn maybe_vars_file(&mut self, file: &Path, name: &Name) {
        if matches!(name, Name::Exact(_)) || (is_yaml(file) && self.project.files.vars(file).is_ok()) {
            self.vars_file(file, Severity::Error);
        }
    }

    fn handlers(&mut self, walk: &mut Walk, groups: &[Vec<Arc<Task>>], certainty: Severity) {
        for group in groups {
            walk.handlers.add(group, &|_, name| (!name.has_template()).then(|| name.to_string()));
            let templated =
                group.iter().flat_map(|task| task.name.iter().chain(&task.listen)).filter(|name| name.has_template());
            walk.handler_patterns
                .extend(templated.map(|name| format!("*{}", candidates::as_pattern(&name.to_string()))));
            group.iter().for_each(|task| self.task(walk, task, certainty));
        }
    }

    /// `certainty` is Warning in a file that only might be included, where the context may be wrong.
    fn items(&mut self, state: &mut Walk, items: &[Item], certainty: Severity) {
        walk(items, &mut |task| self.task(state, task, certainty));
    }

    fn task(&mut self, walk: &mut Walk, task: &Task, certainty: Severity) {
        let notify = task.context.values(Keyword::Notify).next();
        let names = notify.iter().flat_map(|names| names.as_list().unwrap_or(std::slice::from_ref(names)));
        let names = names.filter(|name| !name.has_template());
        walk.notifications.extend(names.map(|name| (name.clone(), place_of(name, &task.pos).clone(), certainty)));
        self.definitions(task);
        if self.checked.insert((task.pos.to_string(), task.context.role.as_ref().map(|role| role.folder.clone()))) {
            self.keywords(&task.context, &task.pos);
            self.call(walk, task);
            self.sources(walk, task, certainty);
        }
        if task.is("include_tasks") || task.is("include_role") {
            self.follow(walk, task, certainty);
        }
    }

    fn definitions(&mut self, task: &Task) {
        let of_role =
            task.context.role.iter().flat_map(|role| [&role.defaults, &role.vars, &role.parameters]).flatten();
        of_role.chain(&task.context.var_layers(false)).for_each(|vars| self.names.define_all(vars));
        let arguments = &task.arguments.named;
        let mut names: Vec<Value> = task.register.iter().map(|name| name.as_str().into()).collect();
        match task.module().map_or("", |module| module.short_name()) {
            "set_fact" | "add_host" => names.extend(arguments.keys().cloned()),
            "include_vars" => names.extend(arguments.get("name").cloned()),
            "validate_argument_spec" => {
                names.extend(
                    arguments.get("argument_spec").and_then(Value::as_map).into_iter().flat_map(Map::keys).cloned(),
                );
            }
            _ => {}
        }
        if let Some(repeat) = &task.repeat {
            names.push(repeat.control.get("loop_var").cloned().unwrap_or_else(|| "item".into()));
            names.extend(repeat.control.get("index_var").cloned());
        }
        names.iter().for_each(|name| self.names.define(name));
    }

    fn keywords(&mut self, context: &Context, pos: &Pos) {
        for (keyword, value) in context.all_values() {
            let place = place_of(value.as_list().and_then(<[Value]>::first).unwrap_or(value), pos);
            if !self.checked.insert((format!("{place} {}", keyword.name()), None)) {
                continue;
            }
            if keyword.is_condition() {
                self.conditions(value, context);
                continue;
            }
            self.value(value, context, Some(Severity::Error));
            let checked = match (keyword, value.as_str().filter(|_| !value.has_template())) {
                (Keyword::Strategy, Some(name)) => Strategy::named(name).map(drop),
                (Keyword::Connection, Some(name)) => transport(name).map(drop),
                (Keyword::BecomeMethod, Some(name)) => become_method(name).map(drop),
                _ => Ok(()),
            };
            checked.unwrap_or_else(|error| self.findings.add(Severity::Error, error.at(place)));
        }
    }

    fn call(&mut self, walk: &Walk, task: &Task) {
        let (context, arguments) = (&task.context, &task.arguments);
        match &task.action {
            Action::Module(module) => {
                let has_defaults = context.values(Keyword::ModuleDefaults).next().is_some();
                for mistake in module.mistakes_in(&arguments.named, arguments.mappings.is_empty() && !has_defaults) {
                    self.findings.add(Severity::Error, mistake.at(&task.pos));
                }
            }
            Action::Unsupported(error)
                if FOREIGN_SYSTEMS.iter().any(|name| fnmatch(name, short_name(&task.written_action))) =>
            {
                let hint = "it is for another operating system, and fails only on a host that reaches it";
                self.findings.add(Severity::Warning, error.clone().hint(hint));
            }
            Action::Unsupported(error) => self.findings.add(Severity::Error, error.clone()),
            Action::Templated(name, _) => self.value(name, context, Some(Severity::Error)),
        }
        for (name, value) in &arguments.named {
            match name.as_str() {
                Some("that") if task.is("assert") => self.conditions(value, context),
                _ => self.value(value, context, Some(Severity::Error)),
            }
        }
        arguments.mappings.iter().for_each(|value| self.value(value, context, Some(Severity::Error)));
        task.name.iter().for_each(|name| self.value(name, context, None));
        if let Some(repeat) = &task.repeat {
            // first_found passes over the names that cannot be rendered.
            let is_needed = repeat.lookup.as_deref().map(short_name) != Some("first_found");
            self.value(&repeat.terms, context, is_needed.then_some(Severity::Error));
            repeat.control.get("break_when").into_iter().for_each(|conditions| self.conditions(conditions, context));
            if let Some(lookup) = repeat.lookup.as_ref().filter(|lookup| !PluginKind::Lookup.has(lookup)) {
                self.findings
                    .add(Severity::Error, self.unknown_plugin(PluginKind::Lookup, lookup, context).at(&task.pos));
            }
        }
        let is_elsewhere =
            [Keyword::DelegateTo, Keyword::Connection].iter().any(|keyword| context.values(*keyword).next().is_some());
        if walk.is_local || is_elsewhere || ["fetch", "synchronize"].contains(&short_name(&task.written_action)) {
            let is_source = |name: &Value| name.as_str() == Some("src") && (task.is("copy") || task.is("template"));
            let values = arguments.named.iter().filter(|(name, _)| !is_source(name)).map(|(_, value)| value);
            let is_own_name = |value: &&Value| task.is("include_vars") || task.is("include_tasks") || value.is_null();
            self.local_work.extend(
                values.chain(&arguments.mappings).filter(|value| !is_own_name(value)).map(|value| format!("{value}\n")),
            );
        }
    }

    /// The files on the controller that `template`, `copy` and `include_vars` read.
    fn sources(&mut self, walk: &Walk, task: &Task, certainty: Severity) {
        let arguments = &task.arguments.named;
        let (subfolder, argument) = match task.module().map_or("", |module| module.short_name()) {
            "template" => ("templates", "src"),
            "copy" if arguments.get("remote_src").is_none_or(|remote| remote.to_bool() == Some(false)) => {
                ("files", "src")
            }
            "include_vars" if arguments.contains_key("dir") => ("vars", "dir"),
            "include_vars" => ("vars", "file"),
            _ => return,
        };
        let Some(written) = arguments.get(argument).filter(|written| !written.is_null()) else { return };
        let search_path = task.search_path(&walk.vars.folder);
        let folders: Vec<PathBuf> =
            search_path.iter().flat_map(|folder| [folder.join(subfolder), folder.clone()]).collect();
        for name in candidates::names(self.project, &walk.vars.folder, Some(task), written) {
            let files = match &name {
                Name::Pattern(_) if subfolder == "files" => continue,
                Name::Pattern(pattern) if subfolder == "templates" => matching(&folders[..1], pattern),
                Name::Pattern(pattern) => matching(&folders, pattern),
                Name::Exact(exact) => match find_file(&search_path, subfolder, exact) {
                    Ok(file) => vec![file],
                    Err(error) => {
                        self.lacks(task, exact, error.at(place_of(written, &task.pos)), certainty);
                        continue;
                    }
                },
            };
            for file in files {
                match argument {
                    "dir" => files_below(&file, &|_| true)
                        .iter()
                        .flatten()
                        .for_each(|file| self.maybe_vars_file(file, &Name::Pattern(String::new()))),
                    _ if !file.is_file() => {}
                    "file" => self.maybe_vars_file(&file, &name),
                    _ if subfolder == "templates" => self.template(task, &file, matches!(name, Name::Exact(_))),
                    _ => {}
                }
            }
        }
    }

    fn lacks(&mut self, task: &Task, name: &str, error: Error, certainty: Severity) {
        let may_fail = [Keyword::IgnoreErrors, Keyword::FailedWhen]
            .iter()
            .any(|keyword| task.context.values(*keyword).next().is_some());
        if certainty == Severity::Error && !may_fail {
            self.missing.push((name.to_owned(), error));
        } else {
            self.findings.add(Severity::Warning, error);
        }
    }

    fn template(&mut self, task: &Task, file: &Path, is_certain: bool) {
        let mut options = FileOptions::default();
        let delimiters = [
            ("block_start_string", &mut options.block_start),
            ("block_end_string", &mut options.block_end),
            ("variable_start_string", &mut options.variable_start),
            ("variable_end_string", &mut options.variable_end),
            ("comment_start_string", &mut options.comment_start),
            ("comment_end_string", &mut options.comment_end),
        ];
        for (name, delimiter) in delimiters {
            *delimiter = task.arguments.named.get(name).map_or_else(|| delimiter.clone(), Value::to_string);
        }
        if self.names.inspected_files.insert((file.to_owned(), is_certain)) {
            self.note(
                self.project.templar.inspect_file(file, &options),
                &task.context,
                is_certain.then_some(Severity::Error),
            );
        }
    }

    fn follow(&mut self, walk: &mut Walk, task: &Task, certainty: Severity) {
        let (top, arguments) = (walk.vars.folder.clone(), &task.arguments.named);
        let is_role = task.is("include_role");
        let key = if is_role { "name" } else { "file" };
        let Some(written) = arguments.get(key).or(arguments.get("role")) else { return };
        let mut targets = Vec::new();
        for name in candidates::names(self.project, &top, Some(task), written) {
            match name {
                Name::Exact(name) => targets.push((name, certainty)),
                Name::Pattern(pattern) => {
                    let folders = match is_role {
                        true => role_folders(self.project, &top),
                        false => task_folders(&top, &crate::paths::folder_of(task.pos.path()), &task.context),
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
        files.flatten().filter(|file| self.holds_tasks(file)).map(|file| Some(crate::paths::to_value(&file))).collect()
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
        let from = if task.is("include_role") { PathBuf::new() } else { crate::paths::folder_of(task.pos.path()) };
        if !walk.followed.insert(format!("{} {target} {:?}", from.display(), arguments.get("tasks_from"))) {
            return;
        }
        let is_guess = task.arguments.named.values().any(Value::has_template) && certainty == Severity::Warning;
        let inclusion = Inclusion { arguments, loop_vars: Map::new(), no_log: false };
        let loaded = Loader::new(self.project, walk.vars.clone()).include(task, &inclusion);
        for fault in loaded.faults {
            walk.has_gaps |= task.is("include_role");
            match fault.status {
                // A file or role that only might be meant need not fit.
                _ if is_guess && fault.error.pos() == Some(&task.pos) => {}
                exit::ERROR if fault.error.pos() == Some(&task.pos) => self.lacks(task, target, fault.error, certainty),
                // In a run, the include's loop gives variables that `apply` or an import's name may use.
                _ if fault.error.kind() == hostwright_lang::ErrorKind::Undefined && task.repeat.is_some() => {}
                exit::ERROR => self.findings.add(certainty, fault.error),
                _ => self.findings.add(Severity::Error, fault.error),
            }
        }
        walk.vars = loaded.vars;
        self.handlers(walk, &loaded.handlers, certainty);
        self.items(walk, &loaded.items, certainty);
    }
}

fn place_of<'a>(value: &'a Value, fallback: &'a Pos) -> &'a Pos {
    value.as_text().and_then(|text| text.pos()).unwrap_or(fallback)
}
