//! What is known about every host at one moment. Tasks read a snapshot; only the strategy writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use hostwright_inventory::{Inventory, Name, VarFiles};
use hostwright_lang::sync::lock;
use hostwright_lang::{Map, Result, Value};
use rpds::{HashTrieMapSync, RedBlackTreeMapSync};

use super::{Dependence, Unforeseen, facts};
use crate::Project;
use crate::shard::Shard;

/// What the run has learnt about one host.
#[derive(Clone, Default)]
pub struct HostVars {
    /// Under the names that the module gave them.
    pub facts: Arc<Map>,
    /// The facts that are also top-level variables.
    pub(super) fact_vars: Arc<Map>,
    /// The one variable `ansible_facts`.
    pub(super) fact_namespace: Option<Arc<Map>>,
    /// The facts that only count where nothing else defines their names.
    pub(super) weak_fact_vars: Option<Arc<Map>>,
    pub(super) included: Arc<Map>,
    /// `set_fact` and `register`.
    pub(super) set: Arc<Map>,
    /// In a run that pins: the variables whose values the host has had a say in.
    pub(super) dependences: RedBlackTreeMapSync<String, Arc<Dependence>>,
    /// In a preview: the variables and facts that may be otherwise in the real run.
    pub(super) unforeseen: RedBlackTreeMapSync<String, Unforeseen>,
    /// The variables that differ from one run to the next, each with the cause.
    pub(super) varying: RedBlackTreeMapSync<String, &'static str>,
}

#[derive(Clone)]
pub enum Update {
    /// What a host reported.
    Facts(Arc<Map>),
    /// What a bridged plugin returned, whose names may be any. `is_controllers` says that no host had a hand in it.
    Returned {
        facts: Arc<Map>,
        is_controllers: bool,
    },
    /// Facts that the playbook set, now or in the run that cached them.
    Cacheable(Arc<Map>),
    Included(Arc<Map>),
    Set(Arc<Map>),
    ClearFacts,
    /// What these variables now depend on. Unless it `replaces`, that adds to what they did.
    Depends {
        names: Vec<String>,
        dependence: Arc<Dependence>,
        replaces: bool,
    },
    /// It holds for each of these until that is set again.
    Unforeseen {
        names: Vec<String>,
        value: Unforeseen,
    },
    Varying {
        names: Vec<String>,
        cause: &'static str,
    },
}

impl HostVars {
    pub fn dependence_of(&self, name: &str) -> Option<&Arc<Dependence>> {
        self.dependences.get(name)
    }

    pub fn has_dependences(&self) -> bool {
        !self.dependences.is_empty()
    }

    pub fn apply(&mut self, update: &Update, project: &Project) {
        let add = |to: &mut Arc<Map>, new: &Map| Arc::make_mut(to).extend(new);
        if let Update::Set(vars) | Update::Facts(vars) = update
            && !self.unforeseen.is_empty()
        {
            for name in vars.keys().filter_map(Value::as_str) {
                self.unforeseen.remove_mut(name);
            }
        }
        match update {
            Update::Varying { names, cause } => {
                names.iter().for_each(|name| self.varying.insert_mut(name.clone(), *cause));
            }
            Update::Unforeseen { names, value } => {
                names.iter().for_each(|name| self.unforeseen.insert_mut(name.clone(), value.clone()));
            }
            Update::Included(vars) if project.config.is(hostwright_common::config::Setting::HashBehaviour, "merge") => {
                Arc::make_mut(&mut self.included).merge_recursive(vars);
            }
            Update::Included(vars) => add(&mut self.included, vars),
            Update::Set(vars) => add(&mut self.set, vars),
            Update::Depends { names, dependence, replaces } => {
                for name in names {
                    let mut joined = dependence.clone();
                    if let Some(earlier) = self.dependences.get(name).filter(|_| !replaces) {
                        Arc::make_mut(&mut joined).add(earlier);
                    }
                    self.dependences.insert_mut(name.clone(), joined);
                }
            }
            Update::ClearFacts => {
                (self.facts, self.fact_vars, self.fact_namespace, self.weak_fact_vars) = Default::default()
            }
            Update::Cacheable(new) => self.add_facts(Map::clone(new), project),
            // The others are dropped here and not when they are read, so that they never reach the cache either.
            Update::Facts(new) => {
                self.add_facts(named(new, |name| name == facts::GATHERED || facts::may_be_variable(name)), project);
            }
            Update::Returned { facts: new, is_controllers } => {
                let mut kept = named(new, facts::may_be_variable);
                let others = named(new, |name| !facts::may_be_variable(name) && facts::may_be_returned(name));
                if *is_controllers {
                    kept.extend(others);
                } else if !others.is_empty() {
                    let mut returned =
                        self.facts.get(facts::RETURNED).and_then(Value::as_map).cloned().unwrap_or_default();
                    returned.extend(others);
                    kept.insert(facts::RETURNED, returned);
                }
                self.add_facts(kept, project);
            }
        }
    }

    fn add_facts(&mut self, mut new: Map, project: &Project) {
        Arc::make_mut(&mut self.facts).extend(&new);
        let inject = project.config.flag(hostwright_common::config::Setting::InjectFactsAsVars);
        let earlier = self.fact_namespace.take().and_then(|layer| layer.get("ansible_facts").cloned());
        let mut namespace = if let Some(Value::Map(earlier)) = earlier { earlier } else { Arc::default() };
        // Where two facts have one key in `ansible_facts`, the order of all facts says which one counts.
        let has_rival = |name: &str| self.facts.contains_key(&facts::other_spelling(name));
        if new.contains_key(facts::RETURNED) || new.keys().filter_map(Value::as_str).any(has_rival) {
            // A returned `hostname` must not pass for the gathered one, so those come first.
            let returned = self.facts.get(facts::RETURNED).and_then(Value::as_map).cloned().unwrap_or_default();
            namespace = Arc::new(returned);
            self.weak_fact_vars = (inject && !namespace.is_empty()).then(|| namespace.clone());
            new = Map::clone(&self.facts);
        }
        for (key, value) in &new {
            let Some(name) = key.as_str().filter(|name| ![facts::GATHERED, facts::RETURNED].contains(name)) else {
                continue;
            };
            if inject || name == "ansible_local" {
                Arc::make_mut(&mut self.fact_vars).insert(key, value);
            }
            Arc::make_mut(&mut namespace).insert(facts::namespaced(name), value);
        }
        self.fact_namespace = Some(Arc::new(Map::from_iter([("ansible_facts", Value::Map(namespace))])));
    }
}

fn named(facts: &Map, is_wanted: impl Fn(&str) -> bool) -> Map {
    facts.iter().filter(|(name, _)| name.as_str().is_some_and(&is_wanted)).collect()
}

/// A host's inventory variables, weakest first, and the magic variables that the inventory gives it.
pub(crate) struct InventoryVars {
    pub(crate) layers: Vec<Arc<Map>>,
    pub(super) magic: Arc<Map>,
}

/// What follows from the inventory. It is dropped whenever that changes.
#[derive(Default)]
struct Derived {
    groups: OnceLock<Value>,
    by_address: OnceLock<HashMap<String, Name>>,
    hosts: Mutex<HashMap<Name, Arc<InventoryVars>>>,
}

#[derive(Clone)]
pub struct World {
    pub project: Arc<Project>,
    pub shard: Option<Arc<Shard>>,
    inventory: Arc<Inventory>,
    files: Arc<VarFiles>,
    /// `playbook_dir`, which `hostvars` has too.
    pub(super) magic: Arc<Map>,
    /// The project's, with the `ansible_check_mode` of this pass.
    pub(super) run_magic: Arc<Map>,
    derived: Arc<Derived>,
    /// Under `free`, some task holds a snapshot whenever a host learns something.
    hosts: HashTrieMapSync<Name, HostVars>,
}

impl World {
    pub fn new(project: Arc<Project>, inventory: Inventory, files: VarFiles) -> Self {
        let (inventory, files) = (Arc::new(inventory), Arc::new(files));
        lock(&project.inventory).clone_from(&inventory);
        Self {
            run_magic: project.magic.clone(),
            project,
            shard: None,
            inventory,
            files,
            magic: Arc::default(),
            derived: Arc::default(),
            hosts: HashTrieMapSync::new_sync(),
        }
    }

    /// A copy of a world in which nothing has run yet, for one pass through the playbooks.
    pub fn for_pass(&self, is_check_mode: bool) -> Self {
        lock(&self.project.inventory).clone_from(&self.inventory);
        let mut run_magic = self.run_magic.clone();
        Arc::make_mut(&mut run_magic).insert("ansible_check_mode", is_check_mode);
        Self { run_magic, derived: Arc::default(), ..self.clone() }
    }

    pub fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    /// Makes a series of changes, and reconciles the inventory after them.
    pub fn edit_inventory<T>(&mut self, edit: impl FnOnce(&mut Inventory) -> T) -> T {
        self.derived = Arc::default();
        // The project lets go of it meanwhile, or it would be copied each time.
        let mut published = lock(&self.project.inventory);
        *published = Arc::default();
        let inventory = Arc::make_mut(&mut self.inventory);
        let result = edit(inventory);
        inventory.reconcile();
        published.clone_from(&self.inventory);
        result
    }

    /// Moves to another playbook folder, with its own `group_vars` and `host_vars`.
    pub fn move_to(&mut self, folder: &std::path::Path, files: VarFiles) {
        self.magic = super::PlayVars::new(folder, Vec::new()).magic;
        (self.files, self.derived) = (Arc::new(files), Arc::default());
    }

    pub fn host(&self, host: &str) -> HostVars {
        self.hosts.get(host).cloned().unwrap_or_default()
    }

    pub fn update(&mut self, host: &Name, update: &Update) {
        if !self.hosts.contains_key(host) {
            self.hosts.insert_mut(host.clone(), HostVars::default());
        }
        if let Some(learnt) = self.hosts.get_mut(host) {
            learnt.apply(update, &self.project);
        }
    }

    /// The first host whose source gives it this `ansible_host`.
    pub fn host_at(&self, address: &str) -> Option<Name> {
        let index = || {
            let mut hosts = HashMap::new();
            for host in self.inventory.host_names() {
                if let Some(address) = self.inventory.inline_host_var(host, "ansible_host").and_then(Value::as_str) {
                    hosts.entry(address.to_owned()).or_insert_with(|| host.clone());
                }
            }
            hosts
        };
        self.derived.by_address.get_or_init(index).get(address).cloned()
    }

    pub(super) fn groups(&self) -> Value {
        let members = |group: &str| Value::list(self.inventory.members(group).iter().map(|host| &**host));
        let all = || Value::map(self.inventory.groups().map(|(name, _)| (&**name, members(name))));
        self.derived.groups.get_or_init(all).clone()
    }

    pub(crate) fn inventory_vars(&self, host: &Name) -> Result<Arc<InventoryVars>> {
        let known = || lock(&self.derived.hosts);
        if let Some(vars) = known().get(host) {
            return Ok(vars.clone());
        }
        let layers = self.files.host_layers(&self.inventory, host)?.into_iter().map(|layer| layer.vars).collect();
        let vars =
            Arc::new(InventoryVars { layers, magic: Arc::new(self.inventory.names_of(host).into_iter().collect()) });
        known().insert(host.clone(), vars.clone());
        Ok(vars)
    }
}
