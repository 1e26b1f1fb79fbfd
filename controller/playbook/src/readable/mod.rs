//! What a run's templates and conditions could read, so that hosts need not get the costly values that none can.
//!
//! It goes through all authored text before the first task, and `paths` notes what each text names. There is no
//! answer if the run could come by more text, or could read a variable without naming it.

mod paths;

use std::collections::HashSet;
use std::sync::Arc;

use hostwright_catalog::{self as catalog, Module};
use hostwright_common::config::Setting;
use hostwright_inventory::Name;
use hostwright_lang::{Map, Value, find_file};
use hostwright_proto::arg_spec::Syntax;
use hostwright_proto::module_spec::{Defines, Flow};
use hostwright_python::Kind;
pub use paths::Opaque;
use paths::Paths;

use crate::vars::World;
use crate::{Keyword, Play, Project, Register, Task, Transport, walk};

const CONDITIONS: [Keyword; 4] = [Keyword::When, Keyword::ChangedWhen, Keyword::FailedWhen, Keyword::Until];
/// A task that works on the controller could rewrite a file that has been gone through.
const SIGNS_OF_LOCAL_WORK: [&str; 5] = ["localhost", "127.0.0.1", "::1", "local", "ansible.builtin.local"];

pub struct Readable(Paths);

impl Readable {
    /// `hosts` are those of the first play, whose variables have been loaded. The error says what is in the way.
    pub fn of(world: &World, plays: &[&Play], hosts: &[Name]) -> Result<Self, Opaque> {
        let project = &*world.project;
        let mut survey = Survey { project, paths: Paths::default(), templates: HashSet::new() };
        survey.settings()?;
        for play in plays {
            survey.play(play, plays[0])?;
        }
        project.files.loaded().iter().try_for_each(|root| survey.value(&root.to_value()))?;
        survey.map(&project.extra_vars)?;

        let mut seen = HashSet::new();
        for host in hosts {
            let vars = world.inventory_vars(host).map_err(|_| Opaque("variables that cannot be loaded"))?;
            let mut unseen = vars.layers.iter().filter(|layer| seen.insert(Arc::as_ptr(layer)));
            unseen.try_for_each(|layer| survey.map(layer))?;
        }
        let has_other_hosts = hosts.len() < world.inventory().host_names().count();
        if has_other_hosts && (plays.len() > 1 || survey.paths.reaches_other_hosts) {
            return Err(Opaque("the variables of hosts outside the first play"));
        }
        Ok(Self(survey.paths))
    }

    /// Those of the task's `costly_values` that nothing reads.
    pub fn unread_values(&self, task: &Task) -> Vec<String> {
        let spec = if task.spec().gathers_facts { catalog::builtin("setup").spec } else { task.spec() };
        // A result that a condition turns into a failure may be shown. So may the items of a loop.
        let is_judged = || CONDITIONS[1..].iter().any(|keyword| task.context.has(*keyword));
        if spec.costly_values.is_empty() || task.reads_own_result || task.repeat.is_some() || is_judged() {
            return Vec::new();
        }
        let is_read = |value: &str| match &task.register {
            None => spec.gathers_facts && self.0.reads_fact(value),
            Some(Register::Name(name)) if !spec.gathers_facts => self.0.reads(&format!("{name}.{value}")),
            Some(_) => true,
        };
        spec.costly_values.iter().filter(|value| !is_read(value)).cloned().collect()
    }
}

struct Survey<'a> {
    project: &'a Project,
    paths: Paths,
    templates: HashSet<std::path::PathBuf>,
}

impl Survey<'_> {
    fn settings(&self) -> Result<(), Opaque> {
        let (config, folders) = (&self.project.config, &self.project.python.folders);
        if [Kind::Filter, Kind::Test, Kind::Lookup].into_iter().any(|kind| folders.has_any(kind)) {
            return Err(Opaque("a plugin in Python"));
        }
        let transport = crate::transport(config.text(Setting::Transport).unwrap_or_default());
        if !matches!(transport, Ok(Transport::Ssh | Transport::Agent)) {
            return Err(Opaque("work on the controller"));
        }
        Ok(())
    }

    fn play(&mut self, play: &Play, first: &Play) -> Result<(), Opaque> {
        if !play.prompts.is_empty() || play.validation.is_some() {
            return Err(Opaque("a play's prompts or argument specification"));
        }
        let pattern = play.hosts.to_string();
        if play.hosts.has_template() || SIGNS_OF_LOCAL_WORK.iter().any(|sign| pattern.contains(sign)) {
            return Err(Opaque("work on the controller"));
        }
        // Those of the first play have been loaded.
        let is_loaded = |file: &Value| !file.has_template() && first.vars.files.contains(file);
        if play.vars.folder != first.vars.folder || !play.vars.files.iter().all(is_loaded) {
            return Err(Opaque("a file of variables that is loaded later"));
        }
        let mut tasks = Vec::from_iter(play.handlers.iter().flatten());
        play.sections.iter().for_each(|items| walk(items, &mut |task| tasks.push(task)));
        tasks.into_iter().chain([&play.gathering]).try_for_each(|task| self.task(play, task))
    }

    /// Its templates are among those of its file. This is for what is evaluated without being one.
    fn task(&mut self, play: &Play, task: &Task) -> Result<(), Opaque> {
        let module = task.module().ok_or(Opaque("a module that is bridged or chosen by a template"))?;
        let spec = module.spec;
        let reloads = task
            .meta_action()
            .is_some_and(|action| action.has_template() || action.as_str() == Some("refresh_inventory"));
        let is_meta_unseen = spec.flow() == Flow::Meta && task.meta_action().is_none();
        if task.is_include()
            || reloads
            || is_meta_unseen
            || !matches!(spec.defines(), Defines::Unspecified | Defines::Arguments)
        {
            return Err(Opaque("a task that loads tasks or variables, or changes the inventory"));
        }
        if spec.writes_on_controller || task.context.has(Keyword::DelegateTo) {
            return Err(Opaque("delegation, or a task that writes on the controller"));
        }
        for (_, conditions) in task.context.all_values().filter(|(keyword, _)| CONDITIONS.contains(keyword)) {
            self.expressions(conditions)?;
        }
        if let Some(repeat) = &task.repeat {
            repeat.lookup.as_deref().map_or(Ok(()), paths::check_lookup)?;
            repeat.control.get("break_when").map_or(Ok(()), |conditions| self.expressions(conditions))?;
        }
        if let Some(Register::Projections(projections)) = &task.register {
            self.map(projections)?;
        }
        let is_rendered_here = spec.sources.iter().any(|source| source.folder != "files");
        if module.bare_task().is_none() || is_rendered_here {
            self.arguments(play, task, module)?;
        }
        Ok(())
    }

    /// Those of a module that the controller runs may be expressions, or name a template.
    fn arguments(&mut self, play: &Play, task: &Task, module: &Module) -> Result<(), Opaque> {
        let named = &task.arguments.named;
        let has_defaults = task.context.has(Keyword::ModuleDefaults);
        if has_defaults || !task.arguments.mappings.is_empty() || named.keys().any(Value::has_template) {
            return Err(Opaque("arguments that are not written in their task"));
        }
        for (name, value) in named.iter() {
            let Some(argument) = name.as_str().and_then(|name| module.arg(name)) else { continue };
            if argument.spec.syntax() != Syntax::Unspecified {
                self.expressions(value)?;
            }
            match module.spec.sources.iter().find(|source| source.argument == argument.name) {
                Some(source) if source.folder == "templates" => self.template(play, task, value)?,
                Some(source) if source.folder != "files" => {
                    return Err(Opaque("a file of variables that is loaded later"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn template(&mut self, play: &Play, task: &Task, name: &Value) -> Result<(), Opaque> {
        let unknown = Opaque("a template file that cannot be read beforehand");
        let name = name.as_str().filter(|_| !name.has_template()).ok_or(unknown)?;
        let path = find_file(&task.search_path(&play.vars.folder), "templates", name).map_err(|_| unknown)?;
        if !path.is_file() {
            return Err(unknown);
        }
        if !self.templates.insert(path.clone()) {
            return Ok(());
        }
        // An encrypted one is not opened early, since that may ask for a password.
        let text = std::fs::read_to_string(&path).ok().filter(|text| !text.starts_with("$ANSIBLE_VAULT"));
        self.paths.add(&text.ok_or(unknown)?)
    }

    fn expressions(&mut self, expressions: &Value) -> Result<(), Opaque> {
        for expression in expressions.one_or_many() {
            // What such a template gives is evaluated in its turn.
            if expression.has_template() {
                return Err(Opaque("a template in place of an expression"));
            }
            expression.as_str().map_or(Ok(()), |text| self.paths.add(text))?;
        }
        Ok(())
    }

    fn map(&mut self, map: &Map) -> Result<(), Opaque> {
        map.iter().try_for_each(|(key, value)| self.value(key).and_then(|()| self.value(value)))
    }

    fn value(&mut self, value: &Value) -> Result<(), Opaque> {
        match value {
            Value::Str(text) if text.is_template() => self.paths.add(text),
            Value::Str(text) if SIGNS_OF_LOCAL_WORK.contains(&text.as_str()) => Err(Opaque("work on the controller")),
            Value::List(items) => items.iter().try_for_each(|item| self.value(item)),
            Value::Map(map) => self.map(map),
            _ => Ok(()),
        }
    }
}
