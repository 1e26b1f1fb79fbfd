//! Walks a play: its keywords, its tasks, and the handlers that they notify.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use hostwright_catalog as catalog;
use hostwright_common::config::Setting;
use hostwright_common::fault::with_suggestion;
use hostwright_lang::{Error, ErrorKind, Map, Pos, Value};
use hostwright_proto::module_spec::Defines;
use hostwright_pyregex::fnmatch;

use super::candidates::{self, Name, is_yaml, matching};
use super::doubt::{may_be_empty, may_never_change};
use super::{Checker, Severity};
use crate::vars::PlayVars;
use crate::{Context, Handlers, Item, Keyword, Play, Strategy, Task, become_method, transport};

/// What is gathered over one play.
pub(super) struct Walk {
    pub(super) vars: PlayVars,
    pub(super) is_local: bool,
    /// Whether the task at hand is in a block with a `rescue`.
    pub(super) is_rescued: bool,
    handlers: Handlers,
    /// Handlers are looked into last, when it is known what notifies them.
    waiting_handlers: Vec<(Arc<Task>, Severity)>,
    /// Handlers whose names depend on variables.
    handler_patterns: Vec<String>,
    notifications: Vec<(Value, Pos, Severity)>,
    pub(super) followed: HashSet<String>,
    /// Whether a role could not be read, so that its handlers are unknown.
    pub(super) has_gaps: bool,
}

impl Checker<'_> {
    pub(super) fn play(&mut self, play: &Play) {
        let is_local = ["localhost", "127.0.0.1"].iter().any(|name| play.hosts.to_string().contains(name));
        let mut walk = Walk {
            vars: play.vars.clone(),
            is_local,
            is_rescued: false,
            handlers: Handlers::default(),
            waiting_handlers: Vec::new(),
            handler_patterns: Vec::new(),
            notifications: Vec::new(),
            followed: HashSet::new(),
            has_gaps: !play.is_whole,
        };
        self.value(&play.hosts, Some(Severity::Error));
        self.keywords(&play.context, &play.pos, play.hosts.as_str() == Some("localhost"));
        play.vars.own.iter().for_each(|vars| self.names.define_all(vars));
        play.prompts.iter().filter_map(|prompt| prompt.get("name")).for_each(|name| self.names.define(name));
        play.vars.files.iter().for_each(|entry| self.play_vars_file(play, entry));

        play.validation.iter().for_each(|task| self.definitions(task));
        self.handlers(&mut walk, &play.handlers, Severity::Error);
        play.sections.iter().for_each(|section| self.items(&mut walk, section, Severity::Error));
        self.notified_handlers(&mut walk);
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
        let alternatives = entry.one_or_many();
        let names = alternatives.iter().flat_map(|name| candidates::names(self.project, &play.vars.folder, None, name));
        let mut is_found = entry.has_template();
        for name in names.collect::<Vec<_>>() {
            let (Name::Exact(pattern) | Name::Pattern(pattern)) = &name;
            for file in matching(&folders, &hostwright_common::paths::expand(pattern).to_string_lossy()) {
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

    /// A file that only might be meant is read if it holds variables, or is kept where they are.
    pub(super) fn maybe_vars_file(&mut self, file: &Path, name: &Name) {
        let is_among_vars = || file.parent().is_some_and(|folder| folder.ends_with("vars"));
        match name {
            Name::Exact(_) => self.vars_file(file),
            Name::Pattern(_) if !is_yaml(file) => {}
            Name::Pattern(_) => match self.project.files.vars(file) {
                Ok(vars) => self.names.define_all(&vars),
                Err(error) if error.kind() == ErrorKind::Vault || is_among_vars() => {
                    self.findings.add(Severity::Warning, error)
                }
                Err(_) => {}
            },
        }
    }

    pub(super) fn handlers(&mut self, walk: &mut Walk, groups: &[Vec<Arc<Task>>], certainty: Severity) {
        for group in groups {
            walk.handlers.add(group, &|_, name| (!name.has_template()).then(|| name.to_string()));
            let templated =
                group.iter().flat_map(|task| task.name.iter().chain(&task.listen)).filter(|name| name.has_template());
            walk.handler_patterns
                .extend(templated.map(|name| format!("*{}", candidates::as_pattern(&name.to_string()))));
            walk.waiting_handlers.extend(group.iter().map(|task| (task.clone(), certainty)));
        }
    }

    /// A handler is sure to run only if something is sure to notify it, which may be another handler.
    fn notified_handlers(&mut self, walk: &mut Walk) {
        while !walk.waiting_handlers.is_empty() {
            let sure = walk.notifications.iter().filter(|(.., severity)| *severity == Severity::Error);
            let answering = sure.flat_map(|(name, ..)| walk.handlers.answering(&name.to_string()));
            let notified: HashSet<_> = answering.map(|index| Arc::as_ptr(walk.handlers.get(index))).collect();
            let mut next: Vec<_> =
                walk.waiting_handlers.extract_if(.., |(task, _)| notified.contains(&Arc::as_ptr(task))).collect();
            if next.is_empty() {
                next.extend(walk.waiting_handlers.drain(..).map(|(task, _)| (task, Severity::Warning)));
            }
            next.iter().for_each(|(task, certainty)| self.task(walk, task, *certainty));
        }
    }

    /// `certainty` is Warning in a file that only might be included.
    pub(super) fn items(&mut self, walk: &mut Walk, items: &[Item], certainty: Severity) {
        for item in items {
            match item {
                Item::Task(task) => self.task(walk, task, certainty),
                Item::Block(block) => {
                    let outer = walk.is_rescued;
                    walk.is_rescued |= !block.rescue.is_empty();
                    self.items(walk, &block.body, certainty);
                    walk.is_rescued = outer;
                    [&block.rescue, &block.always].into_iter().for_each(|part| self.items(walk, part, certainty));
                }
                Item::Role(_, items) => self.items(walk, items, certainty),
                Item::Flush => {}
            }
        }
    }

    fn task(&mut self, walk: &mut Walk, task: &Task, certainty: Severity) {
        let role = task.context.role.as_ref().map(|role| role.folder.clone());
        let conditions = task.context.accumulated(Keyword::When);
        let is_conditional = conditions.iter().any(|condition| condition.as_bool() != Some(true));
        let is_doubtful = certainty == Severity::Warning;
        let outer_doubt = std::mem::replace(&mut self.findings.is_in_doubt, is_doubtful || is_conditional);
        if let Some(repeat) = &task.repeat
            && self.is_unseen(format!("{} loop", task.pos), role.clone())
        {
            self.repeat(task, repeat);
        }
        // Only the first condition is sure to be asked, and only if there is an item.
        self.findings.is_in_doubt = is_doubtful || task.repeat.as_ref().is_some_and(may_be_empty);
        conditions.iter().take(1).for_each(|first| self.conditions(first));
        self.findings.is_in_doubt |= is_conditional;
        let certainty = self.findings.at_most(certainty);

        let notify = task.context.values(Keyword::Notify).next();
        let names = notify.iter().flat_map(|names| names.one_or_many());
        let names = names.filter(|name| !name.has_template());
        let severity = if may_never_change(task) { Severity::Warning } else { certainty };
        walk.notifications.extend(names.map(|name| (name.clone(), place_of(name, &task.pos).clone(), severity)));
        self.definitions(task);
        if self.is_unseen(task.pos.to_string(), role) {
            self.keywords(&task.context, &task.pos, false);
            self.call(walk, task);
            self.sources(walk, task, certainty);
        }
        if task.is_include() {
            self.follow(walk, task, certainty);
        }
        self.findings.is_in_doubt = outer_doubt;
    }

    fn definitions(&mut self, task: &Task) {
        let of_role =
            task.context.role.iter().flat_map(|role| [&role.defaults, &role.vars, &role.parameters]).flatten();
        of_role.chain(&task.context.var_layers(false)).for_each(|vars| self.names.define_all(vars));
        let arguments = &task.arguments.named;
        let mut names: Vec<Value> = task.registered_names().into_iter().map(Value::from).collect();
        match task.spec().defines() {
            Defines::Arguments | Defines::NewHost => names.extend(arguments.keys().cloned()),
            Defines::File => names.extend(arguments.get("name").cloned()),
            Defines::Specified => {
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

    fn module_defaults(&mut self, levels: &Value, place: &Pos) {
        let levels = levels.one_or_many().iter().filter_map(Value::as_map);
        for (name, defaults) in levels.flat_map(Map::iter) {
            if let Some((module, defaults)) = catalog::find(&name.to_string()).zip(defaults.as_map()) {
                // Its tasks may go through the bridge.
                if !matches!(crate::callee::substitute(self.project, module, defaults), Ok(Some(_))) {
                    self.arguments(module, defaults, false, place);
                }
            }
        }
    }

    /// The implicit localhost has a connection variable of its own, which outranks its play's keyword.
    fn keywords(&mut self, context: &Context, pos: &Pos, is_localhosts: bool) {
        for (keyword, value) in context.all_values() {
            let first = value.as_list().and_then(<[Value]>::first).unwrap_or(value);
            let place = place_of(first.as_map().and_then(|map| map.keys().next()).unwrap_or(first), pos);
            if !self.is_unseen(format!("{place} {}", keyword.name()), None) {
                continue;
            }
            if keyword.is_condition() {
                if value.one_or_many().iter().any(|one| one.as_map().is_some()) {
                    let warning = Error::new("this condition is a mapping, so it always holds").at(place);
                    self.findings.add(Severity::Warning, warning.hint("quote a condition that holds `: `"));
                }
                self.conditions(value);
                continue;
            }
            self.value(value, Some(Severity::Error));
            if *keyword == Keyword::ModuleDefaults {
                self.module_defaults(value, place);
            }
            let checked = match (keyword, value.as_str().filter(|_| !value.has_template())) {
                (Keyword::Strategy, Some(name)) => Strategy::named(name).map(drop),
                (Keyword::Connection, Some("localhost")) if is_localhosts => {
                    let slip =
                        Error::new("there is no connection 'localhost', so this has no effect").hint("write `local`");
                    self.findings.add(Severity::Warning, slip.at(place));
                    Ok(())
                }
                (Keyword::Connection, Some(name)) => transport(name).map(drop),
                (Keyword::BecomeMethod, Some(name)) => become_method(name).map(drop),
                _ => Ok(()),
            };
            checked.unwrap_or_else(|error| self.findings.add(Severity::Error, error.at(place)));
        }
    }
}

pub(super) fn place_of<'a>(value: &'a Value, fallback: &'a Pos) -> &'a Pos {
    value.pos().unwrap_or(fallback)
}
