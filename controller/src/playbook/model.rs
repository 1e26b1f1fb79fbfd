//! The loaded playbook.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_lang::{Error, Map, Pos, Text, Value};

use super::Context;
use crate::catalog::Module;
use crate::vars::PlayVars;

pub(crate) struct Play {
    pub(crate) pos: Pos,
    pub(crate) name: Option<Value>,
    pub(crate) hosts: Value,
    pub(crate) context: Arc<Context>,
    pub(crate) vars: PlayVars,
    pub(crate) prompts: Vec<Map>,
    /// `pre_tasks`, roles with `tasks`, and `post_tasks`. Handlers run after each.
    pub(crate) sections: [Items; 3],
    /// Every task of those, whether or not the tags select it.
    pub(crate) written: Arc<[Arc<Task>]>,
    pub(crate) gathering: Arc<Task>,
    /// Whether all of it could be loaded.
    pub(crate) is_whole: bool,
    /// One list for each file or role that brought some.
    pub(crate) handlers: Vec<Vec<Arc<Task>>>,
}

pub(crate) type Items = Arc<[Item]>;

#[derive(Clone)]
pub(crate) enum Item {
    Task(Arc<Task>),
    Block(Arc<Block>),
    /// A role's own tasks. Those of its dependencies come before it.
    Role(Arc<Role>, Items),
    /// Runs the handlers that have been notified.
    Flush,
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) body: Items,
    pub(crate) rescue: Items,
    pub(crate) always: Items,
}

pub(crate) struct Task {
    pub(crate) pos: Pos,
    pub(crate) name: Option<Value>,
    pub(crate) origin: Origin,
    pub(crate) action: Action,
    /// The module's name as it was written.
    pub(crate) written_action: String,
    pub(crate) arguments: Arguments,
    /// Its own keywords are the nearest level.
    pub(crate) context: Arc<Context>,
    pub(crate) register: Option<String>,
    pub(crate) repeat: Option<Loop>,
    pub(crate) listen: Vec<Value>,
    /// `ansible_search_path` and the variables that describe its role.
    pub(crate) magic: Arc<Map>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Written,
    Handler,
    /// The task that gathers facts at the start of a play.
    Gathering,
}

pub(crate) enum Action {
    Module(&'static Module),
    /// `action: "{{ name }} a=b"`: the module's name, and the text after it.
    Templated(Value, Option<Text>),
    /// Fails the host that reaches it. What was written for it is kept, unparsed, in `Arguments::mappings`.
    Unsupported(Error),
}

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub(crate) named: Map,
    /// Templates that each give a mapping of further arguments, which the named ones override.
    pub(crate) mappings: Vec<Value>,
}

pub(crate) struct Loop {
    /// The lookup of `with_*`; none for `loop`.
    pub(crate) lookup: Option<String>,
    pub(crate) terms: Value,
    /// The options of `loop_control`.
    pub(crate) control: Map,
}

/// One use of a role. The layers hold its dependencies' and its parents' variables too, weakest first.
pub(crate) struct Role {
    pub(crate) name: String,
    pub(crate) collection: Option<String>,
    pub(crate) folder: PathBuf,
    /// The role that depends on it or includes it.
    pub(crate) parent: Option<Arc<Role>>,
    /// Whether `include_role` or `import_role` brought it.
    pub(crate) by_task: bool,
    pub(crate) defaults: Vec<Arc<Map>>,
    pub(crate) vars: Vec<Arc<Map>>,
    pub(crate) parameters: Vec<Arc<Map>>,
    /// What the roles that it depends on or includes see of it and its parents.
    pub(super) chain_defaults: Vec<Arc<Map>>,
    pub(super) chain_vars: Vec<Arc<Map>>,
    /// Equal for uses that count as the same. A host runs only the first, unless `repeats`.
    pub(crate) identity: Arc<str>,
    pub(crate) repeats: bool,
}

impl Role {
    pub(crate) fn full_name(&self) -> String {
        self.collection.as_ref().map_or_else(|| self.name.clone(), |collection| format!("{collection}.{}", self.name))
    }

    /// It and the roles that led to it, nearest first.
    pub(crate) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }
}

impl Task {
    pub(crate) fn module(&self) -> Option<&'static Module> {
        match self.action {
            Action::Module(module) => Some(module),
            _ => None,
        }
    }

    pub(crate) fn is(&self, short_name: &str) -> bool {
        self.module().is_some_and(|module| module.short_name() == short_name)
    }

    /// Where its files are looked for: `ansible_search_path`, then the playbook's folder.
    pub(crate) fn search_path(&self, top: &Path) -> Vec<PathBuf> {
        let listed = self.magic.get("ansible_search_path").and_then(Value::as_list).unwrap_or_default();
        listed.iter().map(|folder| folder.to_string().into()).chain([top.to_owned()]).collect()
    }

    /// Tells it from the playbook's other tasks, also after edits elsewhere. An include's, and a line break, begin
    /// those of its tasks.
    pub(crate) fn identity(&self) -> String {
        let written = self.name.clone().unwrap_or_else(|| self.arguments.named.clone().into()).to_inert().to_string();
        let role = self.context.role.as_ref().map(|role| role.full_name());
        let tags = self.context.tags.iter().filter(|tag| !["heal", "no_heal"].contains(&tag.as_str()));
        let file = self.pos.path().file_name().unwrap_or_default().display().to_string();
        let parts =
            [role.unwrap_or_default(), file, self.written_action.clone(), written].into_iter().chain(tags.cloned());
        let digest = ring::digest::digest(&ring::digest::SHA256, Vec::from_iter(parts).join("\0").as_bytes());
        let outer = self.context.included_by.as_ref().map(|include| format!("{include}\n"));
        outer.unwrap_or_default() + &hex::encode(&digest.as_ref()[..8])
    }

    /// How it is announced, given its rendered name.
    pub(crate) fn title(&self, name: Option<&Value>) -> String {
        let name = name.filter(|name| name.is_truthy()).map(Value::to_string);
        let role = self.arguments.named.get("name").filter(|_| self.is("include_role"));
        match (name, &self.context.role, role) {
            (None, _, Some(included)) => format!("{} : {included}", self.written_action),
            (Some(name), _, Some(_)) => name,
            (name, Some(role), _) => {
                format!("{} : {}", role.full_name(), name.as_ref().unwrap_or(&self.written_action))
            }
            (name, None, _) => name.unwrap_or_else(|| self.written_action.clone()),
        }
    }
}

/// Visits every task, in the order of the file.
pub(crate) fn walk<'a>(items: &'a [Item], visit: &mut dyn FnMut(&'a Arc<Task>)) {
    for item in items {
        match item {
            Item::Task(task) => visit(task),
            Item::Block(block) => {
                [&block.body, &block.rescue, &block.always].into_iter().for_each(|part| walk(part, visit))
            }
            Item::Role(_, items) => walk(items, visit),
            Item::Flush => {}
        }
    }
}
