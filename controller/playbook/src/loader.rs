//! Loads lists of tasks for one play: with the playbook, or when an include is reached.
//!
//! A mistake is recorded and loading goes on, so that one pass finds them all.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_catalog::keywords::Place;
use hostwright_catalog::{self as catalog, Unknown};
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, with_suggestion};
use hostwright_common::paths;
use hostwright_lang::yaml::{Kind, Node};
use hostwright_lang::{Error, Map, Pos, Result, Value};
use hostwright_proto::module_spec::Flow;

use super::{Block, Context, Item, Items, Keyword, Origin, Project, Task, locate};
use crate::vars::{PlayVars, Variables};

/// How deeply imports and role dependencies may nest.
const IMPORT_DEPTH_LIMIT: usize = 100;
/// How many tasks one play or include may hold, after imports.
const TASK_LIMIT: usize = 200_000;

pub struct Loader<'a> {
    pub(super) project: &'a Project,
    /// Grows as roles make their variables public.
    pub(super) vars: PlayVars,
    pub(super) origin: Origin,
    pub(super) handlers: Vec<Vec<Arc<Task>>>,
    /// How many of those the play lists.
    listed_groups: usize,
    pub(super) faults: Vec<Fault>,
    /// Whether something that may hold handlers could not be read.
    pub(super) has_gaps: bool,
    /// The files and roles being imported, outermost first.
    importing: Vec<PathBuf>,
    /// As [`Loaded::written`].
    pub(super) written: Vec<Arc<Task>>,
    pub(super) task_count: usize,
    pub(super) role_count: usize,
}

/// What a dynamic include asks for, once its arguments are rendered. Hosts with equal inclusions share one load.
#[derive(Clone, PartialEq)]
pub struct Inclusion {
    pub arguments: Map,
    pub loop_vars: Map,
    pub no_log: bool,
}

impl Inclusion {
    /// The loop's item, if the include has a loop.
    pub fn item(&self) -> Option<&Value> {
        self.loop_vars.get_key(self.loop_vars.get("ansible_loop_var")?)
    }
}

pub struct Loaded {
    pub items: Items,
    /// Every task that is no handler, whether or not the tags select it.
    pub written: Vec<Arc<Task>>,
    /// The file or role, for the announcement.
    pub what: String,
    pub handlers: Vec<Vec<Arc<Task>>>,
    /// The play's variables, with those of any role that is now public.
    pub vars: PlayVars,
    pub faults: Vec<Fault>,
}

impl<'a> Loader<'a> {
    pub fn new(project: &'a Project, vars: PlayVars) -> Self {
        let (origin, handlers, faults, importing) = (Origin::Written, Vec::new(), Vec::new(), Vec::new());
        Self {
            project,
            vars,
            origin,
            handlers,
            listed_groups: 0,
            faults,
            has_gaps: false,
            importing,
            written: Vec::new(),
            task_count: 0,
            role_count: 0,
        }
    }

    /// Loads what an `include_tasks` or `include_role` names.
    pub fn include(mut self, task: &Task, inclusion: &Inclusion) -> Loaded {
        self.origin = task.origin;
        let loaded = self.load_inclusion(task, inclusion);
        let (items, what) = self.recover(loaded, &task.pos).unwrap_or_default();
        let Self { written, handlers, vars, faults, .. } = self;
        Loaded { items: items.into(), written, what, handlers, vars, faults }
    }

    fn load_inclusion(&mut self, task: &Task, inclusion: &Inclusion) -> Outcome<(Vec<Item>, String)> {
        // The include's own keywords stay with it; only its variables go down.
        let mut context = task.context.parent.clone().unwrap_or_default().child();
        let mut vars = task.context.vars.as_deref().cloned().unwrap_or_default();
        // The parameters of a role outrank the variables that it gives to a role that it includes.
        if task.flow() == Flow::IncludeRole {
            for parameters in task.context.role.iter().flat_map(|role| &role.parameters) {
                vars.extend(Map::clone(parameters));
            }
        }
        vars.extend(inclusion.loop_vars.clone());
        (context.vars, context.vars_are_parameters) = (Some(Arc::new(vars)), true);
        context.including_folder = Some(paths::folder_of(task.pos.path()));
        context.included_by = Some(task.identity().into());
        let mut context = Arc::new(context);
        if let Some(apply) = task.arguments.named.get("apply").filter(|apply| !apply.is_null()) {
            let entries = apply.as_map().ok_or_else(|| Error::new("`apply` must be a mapping of keywords"))?;
            let entries: Vec<(Node, Node)> =
                entries.iter().map(|(k, v)| (node(k, &task.pos), node(v, &task.pos))).collect();
            context = Arc::new(self.level(&entries, Place::Block, &context));
        }
        let text = |name| inclusion.arguments.get(name).map(Value::to_string).unwrap_or_default();
        if task.flow() == Flow::IncludeRole {
            return Ok((self.role_by_task(task, &inclusion.arguments, &context)?, text("name")));
        }
        let (items, path) = self.named_file(task, &text("file"), &context)?;
        Ok((items, path.display().to_string()))
    }

    /// Finds and loads the file of an `include_tasks` or `import_tasks`.
    pub(super) fn named_file(
        &mut self,
        task: &Task,
        name: &str,
        outer: &Arc<Context>,
    ) -> Outcome<(Vec<Item>, PathBuf)> {
        let top = &self.vars.folder;
        let preferred = locate::preferred_task_folders(top, &task.context, task.flow() == Flow::ImportTasks);
        let usual = locate::task_folders(top, &paths::folder_of(task.pos.path()), &task.context);
        let path = locate::file(&preferred, name).or_else(|_| locate::file(&usual, name))?;
        let context = Context { written_folder: Path::new(name).parent().map(Path::to_owned), ..outer.child() };
        Ok((self.file(&path, &Arc::new(context))?, path))
    }

    pub(super) fn file(&mut self, path: &Path, context: &Arc<Context>) -> Outcome<Vec<Item>> {
        let root = self.project.files.yaml(path)?;
        self.nested(path, |loader| Ok(loader.items(Some(&root), context)))
    }

    /// Runs `load`, unless `path` is already being imported.
    pub(super) fn nested<T>(&mut self, path: &Path, load: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.importing.iter().any(|open| open == path) {
            let error = Error::new(format!("{} imports itself", path.display()));
            return Err(Fault::failed(
                error.hint("use include_tasks or include_role, with a `when` that ends the loop"),
            ));
        }
        if self.importing.len() >= IMPORT_DEPTH_LIMIT || self.task_count > TASK_LIMIT {
            let cause = format!("imports go over the limit of {IMPORT_DEPTH_LIMIT} levels or {TASK_LIMIT} tasks");
            return Err(Error::new(cause).into());
        }
        self.task_count += 1;
        self.importing.push(path.to_owned());
        let loaded = load(self);
        self.importing.pop();
        loaded
    }

    pub(super) fn items(&mut self, list: Option<&Node>, context: &Arc<Context>) -> Vec<Item> {
        let mut items = Vec::new();
        for entry in self.list(list, "tasks") {
            let loaded = match entry.as_map() {
                _ if entry.is_null() => continue,
                Some(keys) if ["block", "rescue", "always"].iter().any(|part| entry.get(part).is_some()) => {
                    self.block(entry, keys, context)
                }
                Some(keys) => self.task(entry, keys, context),
                None => {
                    Err(Error::new("a task must be a mapping").hint("write `module: arguments`, with a space").into())
                }
            };
            items.extend(self.recover(loaded, &entry.pos).into_iter().flatten());
        }
        items
    }

    /// Loads handlers as one group. Blocks only lend them their keywords. Those that the play lists, itself or through
    /// `roles`, come before those of any imported role.
    pub(super) fn add_handlers(&mut self, list: Option<&Node>, context: &Arc<Context>, is_listed: bool) {
        let outer = std::mem::replace(&mut self.origin, Origin::Handler);
        let (mut group, faults_before) = (Vec::new(), self.faults.len());
        super::walk(&self.items(list, context), &mut |task| group.push(task.clone()));
        self.origin = outer;
        self.has_gaps |= self.faults.len() > faults_before;
        if !group.is_empty() {
            self.handlers.insert(if is_listed { self.listed_groups } else { self.handlers.len() }, group);
            self.listed_groups += usize::from(is_listed);
        }
    }

    fn block(&mut self, entry: &Node, keys: &[(Node, Node)], context: &Arc<Context>) -> Outcome<Vec<Item>> {
        if entry.get("block").is_none() {
            return Err(Error::new("`rescue` and `always` need a `block` beside them").into());
        }
        let context = Arc::new(self.level(keys, Place::Block, context));
        let [body, rescue, always] =
            ["block", "rescue", "always"].map(|part| self.items(entry.get(part), &context).into());
        Ok(vec![Item::Block(Arc::new(Block { body, rescue, always }))])
    }

    /// Reads the keywords that are passed down, and refuses those that do not belong in `place`.
    pub(super) fn level(&mut self, keys: &[(Node, Node)], place: Place, parent: &Arc<Context>) -> Context {
        let mut context = parent.child();
        let mut tags = None;
        for (key, node) in keys {
            let name = key.as_str().unwrap_or_default();
            let read = match (name, place.valued(name)) {
                _ if !place.allows(name) => self.misplaced(&key.to_value().to_string(), place),
                _ if node.is_null() => Ok(()),
                ("vars", _) => variables(node).map(|vars| context.vars = Some(vars)),
                ("tags", _) => {
                    tags = Some(node);
                    Ok(())
                }
                (_, Some(keyword)) => self.keyword(keyword, node).map(|value| context.keywords.push((keyword, value))),
                (_, None) => Ok(()),
            };
            self.recover(read.map_err(Fault::from), &key.pos);
        }
        if let Some(node) = tags {
            let tags = self.render(&node.to_value(), &context).map_err(Fault::from);
            let own = self.recover(tags, &node.pos).iter().flat_map(tag_names).collect::<Vec<_>>();
            context.tags = context.tags.iter().cloned().chain(own).collect();
        }
        context
    }

    pub(super) fn misplaced(&self, name: &str, place: Place) -> Result<()> {
        let error = Error::new(format!("'{name}' is not a keyword of {}", place.noun()));
        let error = match place {
            Place::Include if Place::Task.allows(name) => error.hint("put it under `apply`, or use an import"),
            Place::Block if name == "loop" || name.starts_with("with_") => error.hint("loop over an include_tasks"),
            Place::Play if catalog::find(name).is_some() => error.hint("tasks go under `tasks:` in a play"),
            _ => with_suggestion(error, name, place.keywords()),
        };
        if matches!(place, Place::Task | Place::Include)
            && !self.project.config.flag(Setting::InvalidTaskAttributeFailed)
        {
            self.warn(error);
            return Ok(());
        }
        Err(error)
    }

    fn keyword(&self, keyword: Keyword, node: &Node) -> Result<Value> {
        let value = node.to_value();
        if !value.as_text().is_some_and(|text| text.is_template()) {
            keyword.check(&value)?;
        }
        if keyword == Keyword::ModuleDefaults {
            check_module_defaults(node)?;
        }
        if keyword == Keyword::Debugger && value.as_str() != Some("never") {
            self.warn(Error::new("there is no task debugger, so `debugger` has no effect").at(&node.pos));
        }
        Ok(value)
    }

    /// The entries of a list that may be missing or empty.
    pub(super) fn list<'n>(&mut self, node: Option<&'n Node>, of: &str) -> &'n [Node] {
        let Some(node) = node.filter(|node| !node.is_null()) else { return &[] };
        node.as_list().unwrap_or_else(|| {
            let error = Error::new(format!("expected a list of {of}")).hint("start each with `- `");
            self.faults.push(error.at(&node.pos).into());
            &[]
        })
    }

    /// Renders what must be known while loading, and so cannot depend on a host.
    pub(super) fn render(&self, value: &Value, context: &Context) -> Result<Value> {
        if !value.has_template() {
            return Ok(value.clone());
        }
        let scope = Variables::without_host(self.project, &self.vars, context).into_scope();
        self.project.templar.render(value, &scope).map_err(|error| match error.kind() {
            hostwright_lang::ErrorKind::Undefined if error.help().is_none() => error
                .hint("this is read with the playbook, when no host's variables are known; an include can use them"),
            _ => error,
        })
    }

    pub(super) fn recover<T>(&mut self, outcome: Outcome<T>, pos: &Pos) -> Option<T> {
        outcome.map_err(|fault| self.faults.push(Fault { error: fault.error.at(pos), ..fault })).ok()
    }

    /// Records that one of a role's files is broken, so that the others are still read.
    pub(super) fn pass_over<T>(&mut self, read: std::result::Result<T, impl Into<Fault>>) -> Option<T> {
        self.has_gaps |= read.is_err();
        read.map_err(|error| self.faults.push(error.into())).ok()
    }

    pub(super) fn warn(&self, warning: Error) {
        (self.project.templar.options().warn)(warning);
    }
}

/// A `vars` mapping. A list of mappings is an old spelling of it.
pub(super) fn variables(node: &Node) -> Result<Arc<Map>> {
    let mut vars = Map::new();
    for part in node.one_or_many() {
        for (name, value) in part.as_map().ok_or_else(|| Error::new("`vars` must be a mapping").at(&part.pos))? {
            crate::vars::check_name(&name.to_value()).map_err(|error| error.at(&name.pos))?;
            vars.insert(name.to_value(), value.to_value());
        }
    }
    Ok(Arc::new(vars))
}

/// Defaults in the wrong shape, or for a misspelt module, would never apply.
fn check_module_defaults(node: &Node) -> Result<()> {
    let mapping = |node: &Node, message| match node.as_map() {
        None if !node.is_null() && !node.to_value().has_template() => Err(Error::new(message).at(&node.pos)),
        _ => Ok(()),
    };
    for level in node.one_or_many() {
        mapping(level, "`module_defaults` must map modules to their arguments")?;
        for (module, defaults) in level.as_map().unwrap_or_default() {
            mapping(defaults, "a module's defaults must be a mapping")?;
            let name = module.to_value().to_string();
            if catalog::find(&name).is_none()
                && !name.starts_with("group/")
                && let Unknown::Misspelt(error) = catalog::explain_unknown(&name)
            {
                return Err(error.at(&module.pos));
            }
        }
    }
    Ok(())
}

fn tag_names(tags: &Value) -> Vec<String> {
    match tags {
        Value::List(items) => items
            .iter()
            .flat_map(|item| item.as_str().map_or_else(|| tag_names(item), |tag| vec![tag.into()]))
            .collect(),
        Value::Null | Value::Omit => Vec::new(),
        other => other.to_string().split(',').map(|tag| tag.trim().to_owned()).collect(),
    }
}

/// A value as a node again, at its own position if it has one.
pub fn node(value: &Value, fallback: &Pos) -> Node {
    let pos = value.pos().unwrap_or(fallback).clone();
    let kind = match value {
        Value::List(items) => Kind::List(items.iter().map(|item| node(item, &pos)).collect()),
        Value::Map(map) => Kind::Map(map.iter().map(|(key, item)| (node(key, &pos), node(item, &pos))).collect()),
        scalar => Kind::Scalar(scalar.clone()),
    };
    Node { pos, kind }
}
