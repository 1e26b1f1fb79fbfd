//! The loaded playbook.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use hostwright_catalog::Module;
use hostwright_lang::{Map, Pos, Text, Value};
use hostwright_proto::ModuleSpec;
use hostwright_proto::module_spec::{Defines, Flow};

use super::Context;
use crate::callee::Bridged;
use crate::vars::PlayVars;

pub struct Play {
    pub pos: Pos,
    pub name: Option<Value>,
    pub hosts: Value,
    pub context: Arc<Context>,
    pub vars: PlayVars,
    pub prompts: Vec<Map>,
    /// `pre_tasks`, roles with `tasks`, and `post_tasks`. Handlers run after each.
    pub sections: [Items; 3],
    /// Every task of those, whether or not the tags select it.
    pub written: Arc<[Arc<Task>]>,
    pub gathering: Arc<Task>,
    /// For `validate_argspec`. It comes after that.
    pub validation: Option<Arc<Task>>,
    /// Whether all of it could be loaded.
    pub(crate) is_whole: bool,
    /// One list for each file or role that brought some.
    pub handlers: Vec<Vec<Arc<Task>>>,
}

pub type Items = Arc<[Item]>;

#[derive(Clone)]
pub enum Item {
    Task(Arc<Task>),
    Block(Arc<Block>),
    /// A role's own tasks. Those of its dependencies come before it.
    Role(Arc<Role>, Items),
    /// Runs the handlers that have been notified.
    Flush,
}

#[derive(Default)]
pub struct Block {
    pub body: Items,
    pub rescue: Items,
    pub always: Items,
}

pub struct Task {
    pub pos: Pos,
    pub name: Option<Value>,
    pub origin: Origin,
    pub action: Action,
    /// The module's name as it was written.
    pub written_action: String,
    /// Where that name stands.
    pub call_pos: Pos,
    pub arguments: Arguments,
    /// Its own keywords are the nearest level.
    pub context: Arc<Context>,
    pub register: Option<Register>,
    /// Whether its text mentions the variable `_task`.
    pub reads_own_result: bool,
    pub repeat: Option<Loop>,
    pub listen: Vec<Value>,
    /// `ansible_search_path` and the variables that describe its role.
    pub magic: Arc<Map>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Written,
    Handler,
    /// The task that gathers facts at the start of a play.
    Gathering,
}

pub enum Action {
    Module(&'static Module),
    /// `action: "{{ name }} a=b"`: the module's name, and the text after it.
    Templated(Value, Option<Text>),
    /// Ansible is asked about it when a host reaches it.
    Bridged(Bridged),
}

impl Action {
    pub(super) fn spec(&self) -> &'static ModuleSpec {
        static NOTHING: LazyLock<ModuleSpec> = LazyLock::new(ModuleSpec::default);
        match self {
            Self::Module(module) => module.spec,
            Self::Templated(..) | Self::Bridged(_) => &NOTHING,
        }
    }
}

#[derive(Clone, Default)]
pub struct Arguments {
    pub named: Map,
    /// Templates that each give a mapping of further arguments, which the named ones override.
    pub mappings: Vec<Value>,
}

pub enum Register {
    /// The variable for the whole result.
    Name(String),
    /// Variables, each with the template of its value. Those may read `_task`, and each other.
    Projections(Map),
}

pub struct Loop {
    /// The lookup of `with_*`; none for `loop`.
    pub lookup: Option<String>,
    pub terms: Value,
    /// The options of `loop_control`.
    pub control: Map,
}

/// One use of a role. The layers hold its dependencies' and its parents' variables too, weakest first.
pub struct Role {
    pub name: String,
    pub collection: Option<String>,
    pub folder: PathBuf,
    /// The role that depends on it or includes it.
    pub parent: Option<Arc<Role>>,
    /// Whether `include_role` or `import_role` brought it.
    pub(crate) by_task: bool,
    pub defaults: Vec<Arc<Map>>,
    pub vars: Vec<Arc<Map>>,
    pub(crate) parameters: Vec<Arc<Map>>,
    /// What the roles that it depends on or includes see of it and its parents.
    pub(super) chain_defaults: Vec<Arc<Map>>,
    pub(super) chain_vars: Vec<Arc<Map>>,
    /// Equal for uses that count as the same. A host runs only the first, unless `repeats`.
    pub identity: crate::RoleIdentity,
    pub repeats: bool,
}

impl Role {
    pub(crate) fn full_name(&self) -> String {
        self.collection.as_ref().map_or_else(|| self.name.clone(), |collection| format!("{collection}.{}", self.name))
    }

    /// It and the roles that led to it, nearest first.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |role| role.parent.as_deref())
    }
}

impl Task {
    pub fn module(&self) -> Option<&'static Module> {
        match self.action {
            Action::Module(module) => Some(module),
            _ => None,
        }
    }

    /// What its module declares. One that is bridged or not known yet declares nothing.
    pub fn spec(&self) -> &'static ModuleSpec {
        self.action.spec()
    }

    /// The variables that `register` sets.
    pub fn registered_names(&self) -> Vec<String> {
        match &self.register {
            Some(Register::Name(name)) => vec![name.clone()],
            Some(Register::Projections(projections)) => projections.keys().map(Value::to_string).collect(),
            None => Vec::new(),
        }
    }

    pub fn flow(&self) -> Flow {
        self.spec().flow()
    }

    /// Whether it is a dynamic include of tasks or of a role.
    pub fn is_include(&self) -> bool {
        matches!(self.flow(), Flow::IncludeTasks | Flow::IncludeRole)
    }

    /// Such a task says `changed` in every run, though nothing of it outlasts the run.
    pub fn edits_inventory(&self) -> bool {
        matches!(self.spec().defines(), Defines::NewHost | Defines::Groups)
    }

    /// What a `meta` task does, as it is written.
    pub fn meta_action(&self) -> Option<&Value> {
        self.arguments.named.get("action").filter(|_| self.flow() == Flow::Meta)
    }

    /// Where its files are looked for: `ansible_search_path`, then the playbook's folder.
    pub fn search_path(&self, top: &Path) -> Vec<PathBuf> {
        let listed = self.magic.get("ansible_search_path").and_then(Value::as_list).unwrap_or_default();
        listed.iter().map(|folder| folder.to_string().into()).chain([top.to_owned()]).collect()
    }

    /// Tells it from the playbook's other tasks, also after edits elsewhere. An include's, and a line break, begin
    /// those of its tasks.
    pub fn identity(&self) -> String {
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
    pub fn title(&self, name: Option<&Value>) -> String {
        let name = name.filter(|name| name.is_truthy()).map(Value::to_string);
        let role = self.arguments.named.get("name").filter(|_| self.flow() == Flow::IncludeRole);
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
pub fn walk<'a>(items: &'a [Item], visit: &mut dyn FnMut(&'a Arc<Task>)) {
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
