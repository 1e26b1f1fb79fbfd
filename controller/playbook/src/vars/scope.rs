//! Variable precedence.

use std::sync::{Arc, LazyLock};

use hostwright_common::config::Setting;
use hostwright_common::paths;
use hostwright_inventory::Name;
use hostwright_lang::{Error, ErrorKind, Map, Result, Scope, Value};

use super::{HostVars, PlayVars, Reads, World};
use crate::shard::Shard;
use crate::{Context, Project, Task};

static NO_FACTS: LazyLock<Arc<Map>> = LazyLock::new(|| Arc::new([("ansible_facts", Map::new())].into_iter().collect()));

#[derive(Clone)]
pub struct Variables {
    /// Weakest first.
    layers: Vec<Arc<Map>>,
    /// The one among them that has the facts.
    facts: Option<Arc<Map>>,
    /// Below them all: see [`HostVars::weak_fact_vars`].
    weak_facts: Option<Arc<Map>>,
    world: Option<Arc<World>>,
    /// `hash_behaviour = merge`.
    merges: bool,
    reader: Option<Arc<Reader>>,
}

/// Where a scope tells what is read of one host.
struct Reader {
    reads: Arc<Reads>,
    host: Name,
    learnt: HostVars,
}

/// A host, with what it has learnt so far.
type Host<'a> = (&'a Name, &'a HostVars);

impl Variables {
    /// While a playbook loads. A `vars_files` entry that cannot be read yet is left out.
    pub(crate) fn without_host(project: &Project, play: &PlayVars, context: &Context) -> Self {
        let mut variables = Self::empty(project, None);
        let _ = variables.stack(project, None, play, context, false);
        variables.layers.push(Arc::new(super::role_magic(context)));
        variables
    }

    /// For a play's own keywords.
    pub fn for_play(world: &Arc<World>, play: &PlayVars, context: &Context) -> Result<Self> {
        let mut variables = Self::empty(&world.project, Some(world.clone()));
        variables.stack(&world.project, None, play, context, true)?;
        Ok(variables)
    }

    pub fn for_task(world: &Arc<World>, host: Host, play: &PlayVars, task: &Task) -> Result<Self> {
        let mut variables = Self::empty(&world.project, Some(world.clone()));
        variables.stack(&world.project, Some(host), play, &task.context, true)?;
        variables.layers.push(task.magic.clone());
        Ok(variables)
    }

    /// What `hostvars` shows of a host: nothing from the play or its roles.
    pub fn for_host(world: &Arc<World>, host: &Name) -> Result<Self> {
        let play = PlayVars { magic: world.magic.clone(), ..PlayVars::default() };
        let mut variables = Self::empty(&world.project, Some(world.clone()));
        variables.stack(&world.project, Some((host, &world.host(host))), &play, &Context::default(), true)?;
        Ok(variables)
    }

    fn empty(project: &Project, world: Option<Arc<World>>) -> Self {
        let merges = project.config.is(Setting::HashBehaviour, "merge");
        Self { layers: Vec::with_capacity(32), facts: None, weak_facts: None, world, merges, reader: None }
    }

    /// Lays out Ansible's order of precedence.
    fn stack(
        &mut self,
        project: &Project,
        host: Option<Host>,
        play: &PlayVars,
        context: &Context,
        strict: bool,
    ) -> Result<()> {
        let role = context.role.as_deref();
        let inventory =
            host.zip(self.world.as_ref()).map(|((name, _), world)| world.inventory_vars(name)).transpose()?;
        let learnt = host.map(|(_, learnt)| learnt);

        self.weak_facts = learnt.and_then(|learnt| learnt.weak_fact_vars.clone());
        self.layers.extend(play.role_defaults.iter().cloned());
        self.layers.extend(role.iter().flat_map(|role| &role.defaults).cloned());
        self.layers.extend(inventory.iter().flat_map(|inventory| &inventory.layers).cloned());
        self.layers.extend(inventory.map(|inventory| inventory.magic.clone()));
        self.facts = learnt.map(|learnt| learnt.fact_vars.clone());
        self.layers.extend(self.facts.clone());
        self.layers.extend(learnt.map(|learnt| learnt.fact_namespace.as_ref().unwrap_or(&NO_FACTS)).cloned());
        self.layers.extend(play.own.iter().cloned());
        let run_magic = self.world.as_ref().map_or(&project.magic, |world| &world.run_magic);
        let strongest = [project.extra_vars.clone(), run_magic.clone(), play.magic.clone()];
        for entry in &play.files {
            match self.vars_file(project, play, entry, &strongest) {
                Ok(vars) => self.layers.extend(vars),
                // Its name may need a fact that has not been gathered yet.
                Err(error) if error.kind() == ErrorKind::Undefined || !strict => {}
                Err(error) => return Err(error),
            }
        }
        self.layers.extend(play.role_vars.iter().cloned());
        self.layers.extend(role.iter().flat_map(|role| &role.vars).cloned());
        self.layers.extend(context.var_layers(false));
        self.layers.extend(learnt.iter().flat_map(|learnt| [learnt.included.clone(), learnt.set.clone()]));
        self.layers.extend(role.iter().flat_map(|role| &role.parameters).cloned());
        self.layers.extend(context.var_layers(true));
        self.layers.extend(strongest);
        Ok(())
    }

    /// The first of an entry's files that exists. Its name sees only the layers so far, and `strongest`.
    fn vars_file(
        &self,
        project: &Project,
        play: &PlayVars,
        entry: &Value,
        strongest: &[Arc<Map>],
    ) -> Result<Option<Arc<Map>>> {
        let mut tried = Vec::new();
        for name in entry.one_or_many() {
            let name = match name.has_template() {
                true => {
                    let scope = Self { layers: [&self.layers, strongest].concat(), ..self.clone() };
                    project.templar.render(name, &scope.into_scope())?.to_string()
                }
                false => name.to_string(),
            };
            let places =
                [play.folder.join("vars"), play.folder.clone()].map(|folder| folder.join(paths::expand(&name)));
            if let Some(path) = places.iter().find(|path| path.is_file()) {
                return project.files.vars(path).map(Some);
            }
            tried.push(name);
        }
        let error =
            Error::new(format!("the file {} in vars_files was not found, so it is passed over", tried.join(" or ")));
        let first = entry.as_list().and_then(<[Value]>::first).unwrap_or(entry);
        if self.layers.iter().any(|layer| layer.contains_key("inventory_hostname")) {
            (project.templar.options().warn)(error.at_any(first.pos()));
        }
        Ok(None)
    }

    /// Adds variables that outrank all others, such as a loop's item.
    pub fn with(mut self, strongest: Map) -> Self {
        if !strongest.is_empty() {
            self.layers.push(Arc::new(strongest));
        }
        self
    }

    /// Adds variables that any other definition overrides.
    pub fn over(mut self, weakest: Map) -> Self {
        self.layers.insert(0, Arc::new(weakest));
        self
    }

    /// Has what is read of this host, and through `hostvars` of others, noted.
    pub fn telling(mut self, reads: Option<&Arc<Reads>>, (host, learnt): Host) -> Self {
        self.reader =
            reads.map(|reads| Arc::new(Reader { reads: reads.clone(), host: host.clone(), learnt: learnt.clone() }));
        self
    }

    /// For a connection, which a host must not steer by giving a value to a variable that is optional.
    pub fn without_weak_facts(self) -> Self {
        Self { weak_facts: None, ..self }
    }

    /// Whether a fact that a bridged module returns from a host would lose to a variable with another value.
    pub fn hides_returned(&self, name: &str, value: &Value) -> bool {
        let defined = self.layers.iter().rev().find_map(|layer| Map::get(layer, name));
        !super::may_be_variable(name)
            && super::facts::may_be_returned(name)
            && defined.is_some_and(|defined| defined != value)
    }

    pub fn into_scope(self) -> Arc<dyn Scope> {
        Arc::new(self)
    }

    fn find(&self, name: &str) -> Option<Value> {
        match (name, &self.world) {
            ("hostvars", Some(world)) => {
                let reads = self.reader.as_ref().map(|reader| reader.reads.clone());
                return Some(Value::Scope(Arc::new(AllHosts(world.clone(), reads))));
            }
            ("groups", Some(world)) => return Some(world.groups()),
            _ => {}
        }
        let mut definitions = self.layers.iter().rev().filter_map(|layer| Map::get(layer, name));
        let Some(strongest) = definitions.next() else { return Map::get(self.weak_facts.as_ref()?, name).cloned() };
        if !self.merges || strongest.as_map().is_none() {
            return super::value_of(name, strongest);
        }
        let maps: Vec<&Map> = [strongest].into_iter().chain(definitions).map_while(Value::as_map).collect();
        let mut merged = Map::new();
        maps.into_iter().rev().for_each(|map| merged.merge_recursive(map));
        Some(merged.into())
    }
}

impl Scope for Variables {
    fn get(&self, name: &str) -> Option<Value> {
        let found = self.find(name);
        if let Some(Reader { reads, host, learnt }) = self.reader.as_deref() {
            reads.note_variable((host, learnt), name, found.as_ref());
        }
        found
    }

    fn is_fact(&self, name: &str) -> bool {
        match self.layers.iter().rev().find(|layer| layer.contains_key(name)) {
            Some(layer) => {
                self.facts.as_ref().is_some_and(|facts| Arc::ptr_eq(facts, layer)) && super::may_be_variable(name)
            }
            None => self.weak_facts.as_ref().is_some_and(|facts| facts.contains_key(name)),
        }
    }

    fn note_varying(&self, cause: &'static str) {
        if let Some(reader) = &self.reader {
            reader.reads.note_varying(cause);
        }
    }

    fn note_key(&self, map: &Arc<Map>, key: &Value) {
        if let Some(reader) = &self.reader {
            reader.reads.note_key(map, key);
        }
    }

    fn names(&self) -> Vec<String> {
        let keys = self.weak_facts.iter().chain(&self.layers).flat_map(|layer| layer.keys()).filter_map(Value::as_str);
        let names: indexmap::IndexSet<&str> = keys.chain(self.world.as_ref().map(|_| "groups")).collect();
        names.into_iter().map(str::to_owned).collect()
    }
}

/// `hostvars`.
struct AllHosts(Arc<World>, Option<Arc<Reads>>);

impl Scope for AllHosts {
    fn get(&self, name: &str) -> Option<Value> {
        let host = self.0.inventory().find_host(name)?;
        let scope = |variables: Variables| match self.0.shard.clone().filter(|shard| !shard.holds(&host)) {
            Some(shard) => Value::Scope(Arc::new(InAnotherShard { shard, host: host.clone(), variables })),
            None => Value::Scope(variables.into_scope()),
        };
        let telling = |variables: Variables| variables.telling(self.1.as_ref(), (&host, &self.0.host(&host)));
        Some(Variables::for_host(&self.0, &host).map(telling).map_or_else(Value::Undefined, scope))
    }

    fn names(&self) -> Vec<String> {
        self.0.inventory().host_names().map(ToString::to_string).collect()
    }

    fn lists(&self, name: &str) -> Result<bool> {
        Ok(self.0.inventory().lists(name))
    }

    fn count(&self) -> Result<usize> {
        Ok(self.0.inventory().host_names().len())
    }
}

pub(crate) const INVENTORY_MAGIC: [&str; 7] = [
    "group_names",
    "groups",
    "hostvars",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
];

struct InAnotherShard {
    shard: Arc<Shard>,
    host: Name,
    variables: Variables,
}

impl Scope for InAnotherShard {
    fn get(&self, name: &str) -> Option<Value> {
        let listed = self.variables.get(name);
        if self.is_fixed(name) || !self.shard.may_learn(name, listed.is_some()) {
            return listed;
        }
        Some(Shard::unknown(&format!("`{name}` of {}", self.host)))
    }

    fn names(&self) -> Vec<String> {
        self.variables.names()
    }

    fn all_names(&self) -> Result<Vec<String>> {
        Err(crate::shard::spans(&format!("the list of all variables of {}", self.host)))
    }
}

impl InAnotherShard {
    /// Nothing that a host learns outranks these, or is meant to.
    fn is_fixed(&self, name: &str) -> bool {
        let is_strongest = self.variables.world.as_ref().is_some_and(|world| {
            [&world.project.extra_vars, &world.run_magic, &world.magic].iter().any(|layer| layer.contains_key(name))
        });
        is_strongest || INVENTORY_MAGIC.contains(&name)
    }
}
