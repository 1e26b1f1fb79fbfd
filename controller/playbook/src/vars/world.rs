//! What is known about every host at one moment. Tasks read a snapshot; only the strategy writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hostwright_inventory::{Inventory, Name, VarFiles};
use hostwright_lang::{Map, Result, Value};

use super::{Dependence, Unforeseen, facts};
use crate::Project;
use crate::shard::Shard;

/// What the run has learnt about one host.
#[derive(Clone, Default)]
pub struct HostVars {
    /// Under the names that the module gave them.
    pub facts: Arc<Map>,
    /// `ansible_facts` itself, and the facts that are also top-level variables.
    pub(super) fact_vars: Arc<Map>,
    /// The facts that only count where nothing else defines their names.
    pub(super) weak_fact_vars: Option<Arc<Map>>,
    pub(super) included: Arc<Map>,
    /// `set_fact` and `register`.
    pub(super) set: Arc<Map>,
    /// In a run that pins: the variables whose values the host has had a say in.
    pub(super) dependences: Arc<HashMap<String, Arc<Dependence>>>,
    /// In a preview: the variables and facts that may be otherwise in the real run.
    pub(super) unforeseen: Arc<HashMap<String, Unforeseen>>,
    /// The variables that differ from one run to the next, each with the cause.
    pub(super) varying: Arc<HashMap<String, &'static str>>,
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

    pub fn apply(&mut self, update: &Update, project: &Project) {
        let add = |to: &mut Arc<Map>, new: &Map| Arc::make_mut(to).extend(new.clone());
        if let Update::Set(vars) | Update::Facts(vars) = update
            && !self.unforeseen.is_empty()
        {
            Arc::make_mut(&mut self.unforeseen).retain(|name, _| !vars.contains_key(name));
        }
        match update {
            Update::Varying { names, cause } => {
                Arc::make_mut(&mut self.varying).extend(names.iter().map(|name| (name.clone(), *cause)));
            }
            Update::Unforeseen { names, value } => {
                Arc::make_mut(&mut self.unforeseen).extend(names.iter().map(|name| (name.clone(), value.clone())));
            }
            Update::Included(vars) if project.config.is(hostwright_common::config::Setting::HashBehaviour, "merge") => {
                Arc::make_mut(&mut self.included).merge_recursive(vars);
            }
            Update::Included(vars) => add(&mut self.included, vars),
            Update::Set(vars) => add(&mut self.set, vars),
            Update::Depends { names, dependence, replaces } => {
                let all = Arc::make_mut(&mut self.dependences);
                for name in names {
                    let mut joined = dependence.clone();
                    if let Some(earlier) = all.get(name).filter(|_| !replaces) {
                        Arc::make_mut(&mut joined).add(earlier);
                    }
                    all.insert(name.clone(), joined);
                }
            }
            Update::ClearFacts => (self.facts, self.fact_vars, self.weak_fact_vars) = Default::default(),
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

    fn add_facts(&mut self, new: Map, project: &Project) {
        Arc::make_mut(&mut self.facts).extend(new);
        let inject = project.config.flag(hostwright_common::config::Setting::InjectFactsAsVars);
        let returned = self.facts.get(facts::RETURNED).and_then(Value::as_map).cloned().unwrap_or_default();
        let all = || self.facts.iter().filter_map(|(name, value)| Some((name.as_str()?, name, value)));
        let named = || all().filter(|(name, ..)| ![facts::GATHERED, facts::RETURNED].contains(name));
        let injected = named().filter(|(name, ..)| *name == "ansible_local" || inject);
        let mut vars: Map = injected.map(|(_, key, value)| (key.clone(), value.clone())).collect();
        // A returned `hostname` must not pass for the gathered one.
        let mut namespace = returned.clone();
        namespace.extend(named().map(|(name, _, value)| (facts::namespaced(name), value.clone())));
        vars.insert("ansible_facts", namespace);
        self.fact_vars = Arc::new(vars);
        self.weak_fact_vars = (inject && !returned.is_empty()).then(|| Arc::new(returned));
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
    hosts: HashMap<Name, HostVars>,
}

impl World {
    pub fn new(project: Arc<Project>, inventory: Inventory, files: VarFiles) -> Self {
        let (inventory, files) = (Arc::new(inventory), Arc::new(files));
        project.inventory.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&inventory);
        Self {
            run_magic: project.magic.clone(),
            project,
            shard: None,
            inventory,
            files,
            magic: Arc::default(),
            derived: Arc::default(),
            hosts: HashMap::new(),
        }
    }

    /// A copy of a world in which nothing has run yet, for one pass through the playbooks.
    pub fn for_pass(&self, is_check_mode: bool) -> Self {
        self.project.inventory.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&self.inventory);
        let mut run_magic = self.run_magic.clone();
        Arc::make_mut(&mut run_magic).insert("ansible_check_mode", is_check_mode);
        Self { run_magic, derived: Arc::default(), ..self.clone() }
    }

    pub fn inventory(&self) -> &Arc<Inventory> {
        &self.inventory
    }

    pub fn inventory_mut(&mut self) -> &mut Inventory {
        self.derived = Arc::default();
        Arc::make_mut(&mut self.inventory)
    }

    /// Ends a series of changes to the inventory.
    pub fn reconcile_inventory(&mut self) {
        self.inventory_mut().reconcile();
        self.project.inventory.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&self.inventory);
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
        self.hosts.entry(host.clone()).or_default().apply(update, &self.project);
    }

    pub(super) fn groups(&self) -> Value {
        let members = |group: &str| Value::list(self.inventory.members(group).iter().map(|host| &**host));
        let all = || Value::map(self.inventory.groups().map(|(name, _)| (&**name, members(name))));
        self.derived.groups.get_or_init(all).clone()
    }

    pub(crate) fn inventory_vars(&self, host: &Name) -> Result<Arc<InventoryVars>> {
        let known = || self.derived.hosts.lock().unwrap_or_else(PoisonError::into_inner);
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
