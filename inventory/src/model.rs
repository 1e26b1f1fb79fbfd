//! The graph of groups and hosts.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use hashlink::LinkedHashSet;
use hostwright_lang::{Error, Map, Result, Value};
use indexmap::{IndexMap, IndexSet};

/// The name of a host or group.
pub type Name = Arc<str>;

pub(crate) const ALL: &str = "all";
pub(crate) const UNGROUPED: &str = "ungrouped";
const LOCALHOST_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Default)]
pub(crate) struct Host {
    /// Each definition that the sources gave, in order.
    pub(crate) vars: Vec<Arc<Map>>,
    groups: IndexSet<Name>,
}

#[derive(Clone)]
pub struct Group {
    pub(crate) vars: Vec<Arc<Map>>,
    /// Hosts leave `ungrouped` one at a time, so taking one out must not move the others.
    hosts: LinkedHashSet<Name>,
    children: IndexSet<Name>,
    parents: IndexSet<Name>,
    priority: i64,
    depth: usize,
}

impl Group {
    /// Its own members, without those of its children.
    pub fn hosts(&self) -> impl Iterator<Item = &Name> {
        self.hosts.iter()
    }

    pub fn children(&self) -> impl Iterator<Item = &Name> {
        self.children.iter()
    }
}

#[derive(Clone)]
pub struct Inventory {
    pub(crate) hosts: IndexMap<Name, Host>,
    pub(crate) groups: IndexMap<Name, Group>,
    /// What `reconcile` has yet to look at: the places of the hosts and groups that are new or have joined a group.
    changed_hosts: BTreeSet<usize>,
    changed_groups: BTreeSet<usize>,
}

impl Default for Inventory {
    fn default() -> Self {
        let mut inventory = Self {
            hosts: IndexMap::new(),
            groups: IndexMap::new(),
            changed_hosts: BTreeSet::new(),
            changed_groups: BTreeSet::new(),
        };
        let (all, ungrouped) = (inventory.add_group(ALL), inventory.add_group(UNGROUPED));
        inventory.link(all, ungrouped);
        inventory
    }
}

impl Inventory {
    pub fn host_names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.hosts.keys()
    }

    pub fn groups(&self) -> impl Iterator<Item = (&Name, &Group)> {
        self.groups.iter()
    }

    pub fn group(&self, name: &str) -> Option<&Group> {
        self.groups.get(name)
    }

    /// Whether a source or `add_host` names this host. The implicit localhost is not listed.
    pub fn lists(&self, host: &str) -> bool {
        self.hosts.contains_key(host)
    }

    /// The host that `name` means. Any name of this machine means the listed one, or else the implicit localhost.
    pub fn find_host(&self, name: &str) -> Option<Name> {
        let listed = |name: &str| self.hosts.get_key_value(name).map(|(name, _)| name.clone());
        let local = || LOCALHOST_NAMES.into_iter().find_map(listed).unwrap_or_else(|| name.into());
        listed(name).or_else(|| LOCALHOST_NAMES.contains(&name).then(local))
    }

    pub fn is_child(&self, parent: &str, child: &str) -> bool {
        self.groups.get(parent).is_some_and(|parent| parent.children.contains(child))
    }

    /// Every host in a group or below it, nearest first.
    pub fn members(&self, group: &str) -> Vec<Name> {
        let start = self.groups.get_key_value(group).map(|(name, _)| name);
        let groups = self.reach(start, |group| &group.children);
        let hosts: IndexSet<&Name> = groups.into_iter().flat_map(|name| &self.groups[name].hosts).collect();
        hosts.into_iter().cloned().collect()
    }

    /// A host's groups and their ancestors, without `all`, from the weakest claim on a variable to the strongest.
    pub fn groups_of(&self, host: &str) -> Vec<Name> {
        let own = self.hosts.get(host).into_iter().flat_map(|host| &host.groups);
        let mut groups: Vec<Name> =
            self.reach(own, |group| &group.parents).into_iter().filter(|name| &***name != ALL).cloned().collect();
        groups.sort_by_cached_key(|name| (self.groups[name].depth, self.groups[name].priority, name.clone()));
        groups
    }

    /// Whether a host is in a group, or in one below it.
    pub fn is_in(&self, host: &str, group: &str) -> bool {
        self.groups_of(host).iter().any(|own| **own == *group)
    }

    /// The variables that a host has by its name and its groups.
    pub fn names_of(&self, host: &str) -> [(&'static str, Value); 3] {
        let is_address = host.parse::<std::net::IpAddr>().is_ok();
        let short = host.split('.').next().filter(|_| !is_address).unwrap_or(host);
        [
            ("inventory_hostname", host.into()),
            ("inventory_hostname_short", short.into()),
            ("group_names", self.group_names(host)),
        ]
    }

    /// The value of the `group_names` variable.
    pub fn group_names(&self, host: &str) -> Value {
        let mut groups = self.groups_of(host);
        groups.sort();
        groups.iter().map(|name| Value::from(&**name)).collect()
    }

    pub fn add_group(&mut self, name: &str) -> Name {
        let entry = self.groups.entry(name.into());
        let name = entry.key().clone();
        let place = entry.index();
        entry.or_insert_with(|| {
            self.changed_groups.insert(place);
            let none = IndexSet::new;
            Group {
                vars: Vec::new(),
                hosts: LinkedHashSet::new(),
                children: none(),
                parents: none(),
                priority: 1,
                depth: 0,
            }
        });
        name
    }

    /// Adds a host if it is new, noting the file that brought it.
    pub fn add_host(&mut self, name: &str, source: Option<&Path>) -> Name {
        let entry = self.hosts.entry(name.into());
        let name = entry.key().clone();
        self.changed_hosts.insert(entry.index());
        entry.or_insert_with(|| {
            let text = |path: Option<&Path>| path.map_or(Value::Null, |path| path.display().to_string().into());
            let vars = [("inventory_file", text(source)), ("inventory_dir", text(source.and_then(Path::parent)))];
            Host { vars: vec![Arc::new(vars.into_iter().collect())], groups: IndexSet::new() }
        });
        name
    }

    /// Puts a listed host in a group, which is made if need be. Returns whether that is news.
    pub fn join(&mut self, host: &Name, group: &str) -> bool {
        let group = self.add_group(group);
        self.changed_hosts.extend(self.hosts.get_index_of(host));
        self.hosts.get_mut(host).is_some_and(|entry| entry.groups.insert(group.clone()))
            && self.groups[&group].hosts.replace(host.clone()).is_none()
    }

    /// Makes either group if need be. Returns whether the link is new.
    pub fn add_child(&mut self, parent: &str, child: &str) -> Result<bool> {
        let (parent, child) = (self.add_group(parent), self.add_group(child));
        if &*child == ALL || self.reach([&parent], |group| &group.parents).contains(&child) {
            return Err(Error::new(format!("making '{child}' a child of '{parent}' would put a group inside itself")));
        }
        Ok(self.link(parent, child))
    }

    /// Takes out the hosts, groups and links that `other` lacks.
    pub(crate) fn keep_only(&mut self, other: &Inventory) {
        self.hosts.retain(|name, _| other.hosts.contains_key(name));
        self.groups.retain(|name, _| other.groups.contains_key(name));
        (self.changed_hosts, self.changed_groups) = ((0..self.hosts.len()).collect(), (0..self.groups.len()).collect());
        for (name, host) in &mut self.hosts {
            host.groups.retain(|group| other.hosts[name].groups.contains(group));
        }
        for (name, group) in &mut self.groups {
            let kept = &other.groups[name];
            group.hosts.retain(|host| kept.hosts.contains(host));
            group.children.retain(|child| kept.children.contains(child));
            group.parents.retain(|parent| kept.parents.contains(parent));
        }
    }

    pub fn set_host_vars(&mut self, host: &Name, vars: Arc<Map>) {
        if let Some(host) = self.hosts.get_mut(host)
            && !vars.is_empty()
        {
            host.vars.push(vars);
        }
    }

    /// What the sources themselves, not `host_vars` files, say a host's variable is.
    pub fn inline_host_var(&self, host: &str, name: &str) -> Option<&Value> {
        self.hosts.get(host)?.vars.iter().rev().find_map(|vars| vars.get(name))
    }

    pub(crate) fn set_group_vars(&mut self, group: &str, mut vars: Map) -> Result<()> {
        let group = self.add_group(group);
        if let Some(priority) = vars.remove("ansible_group_priority") {
            let number = priority.as_int().or_else(|| priority.as_str()?.trim().parse().ok());
            self.groups[&group].priority = number
                .ok_or_else(|| Error::new(format!("ansible_group_priority is {}, not a number", priority.repr())))?;
        }
        self.groups[&group].vars.push(Arc::new(vars));
        Ok(())
    }

    /// Restores the rules after changes: every group is under `all`, and `ungrouped` holds just the hosts with no group.
    pub fn reconcile(&mut self) {
        self.reconcile_groups();
        let ungrouped = &mut self.groups[UNGROUPED].hosts;
        for place in std::mem::take(&mut self.changed_hosts) {
            let Some((name, host)) = self.hosts.get_index_mut(place) else { continue };
            if host.groups.iter().all(|group| [ALL, UNGROUPED].contains(&&**group)) {
                host.groups.insert(UNGROUPED.into());
                ungrouped.replace(name.clone());
            } else if host.groups.shift_remove(UNGROUPED) {
                ungrouped.remove(name);
            }
        }
    }

    fn reconcile_groups(&mut self) {
        let changed = self.changed_groups.iter().filter_map(|place| self.groups.get_index(*place));
        let mut round: IndexSet<Name> = changed.map(|(name, _)| name.clone()).collect();
        for name in &round {
            if self.groups[name].parents.is_empty() && &**name != ALL {
                self.link(ALL.into(), name.clone());
            }
        }
        self.changed_groups.clear();
        // A group's depth is its longest way down from `all`. Where that changes, its children's may.
        while !round.is_empty() {
            for name in std::mem::take(&mut round) {
                let ways = self.groups[&name].parents.iter().map(|parent| self.groups[parent].depth + 1);
                let depth = ways.max().unwrap_or(0);
                if std::mem::replace(&mut self.groups[&name].depth, depth) != depth {
                    round.extend(self.groups[&name].children.iter().cloned());
                }
            }
        }
    }

    fn link(&mut self, parent: Name, child: Name) -> bool {
        if self.groups[&child].parents.insert(parent.clone()) {
            self.changed_groups.extend(self.groups.get_index_of(&child));
        }
        self.groups[&parent].children.insert(child)
    }

    /// `start` and all that `next` leads to, breadth first.
    fn reach<'a>(
        &'a self,
        start: impl IntoIterator<Item = &'a Name>,
        next: fn(&Group) -> &IndexSet<Name>,
    ) -> IndexSet<&'a Name> {
        let mut seen: IndexSet<&Name> = start.into_iter().collect();
        let mut index = 0;
        while let Some(&name) = seen.get_index(index) {
            seen.extend(next(&self.groups[name]));
            index += 1;
        }
        seen
    }
}

/// Layers of variables as one, where the later win.
pub(crate) fn flattened(layers: &[Arc<Map>]) -> Map {
    layers.iter().flat_map(|layer| Map::clone(layer)).collect()
}
