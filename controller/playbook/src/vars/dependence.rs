//! What a host has had a say in. A pin must know it, since the healer cannot ask the playbook again.
//! A preview must know whether a step has read a value that the real run will not have.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hostwright_inventory::Name;
use hostwright_lang::{Map, Value};

use super::{HostVars, facts};

/// They change from one moment to the next.
const FLEETING_FACTS: [&str; 8] =
    ["date_time", "loadavg", "lvm", "memfree_mb", "memory_mb", "mounts", "swapfree_mb", "uptime_seconds"];
/// Those of them that have no lasting part, such as a total. A plan holds a task to the others.
const VARYING_FACTS: [(&str, &str); 5] = [
    ("date_time", "the time"),
    ("uptime_seconds", "the time"),
    ("loadavg", "the host's load"),
    ("memfree_mb", "the host's load"),
    ("swapfree_mb", "the host's load"),
];
/// They stay as the host was installed, or describe the login rather than the host.
const FIXED_FACTS: [&str; 9] = [
    "architecture",
    "distribution",
    "env",
    "gather_subset",
    "is_chroot",
    "machine",
    "module_setup",
    "os_family",
    "system",
];
const FIXED_FAMILIES: [&str; 10] = [
    "discovered_",
    "effective_",
    "pkg_mgr",
    "python",
    "real_",
    "service_mgr",
    "system_capabilities",
    "user_",
    "userspace_",
    "virtualization_",
];

/// What a task, or a variable's value, would have to be worked out from again.
#[derive(Clone, Default)]
pub struct Dependence {
    /// The first thing that only a rerun can tell, in words.
    pub cause: Option<Arc<str>>,
    /// Facts that seldom change, and that the host can compare by itself. `None` for one that it lacks.
    pub facts: BTreeMap<String, Option<Value>>,
    /// Only a preview has it. A pin does not count it.
    pub unforeseen: Option<Unforeseen>,
    /// The first thing that differs from one run to the next, such as "the time". Only a plan counts it.
    pub varies_with: Option<&'static str>,
}

/// Why a value in a preview may not be that of the real run.
#[derive(Clone)]
pub struct Unforeseen {
    /// It follows "it depends on".
    pub cause: Arc<str>,
    /// What the value has is right, but it may lack keys.
    pub is_partial: bool,
}

impl Unforeseen {
    pub fn wholly(cause: String) -> Self {
        Self { cause: cause.into(), is_partial: false }
    }

    /// Keeps the first cause, unless this one weighs more.
    pub fn add_to(&self, so_far: &mut Option<Self>) {
        if so_far.as_ref().is_none_or(|earlier| earlier.is_partial && !self.is_partial) {
            *so_far = Some(self.clone());
        }
    }
}

impl Dependence {
    pub fn on(cause: String) -> Self {
        Self { cause: Some(cause.into()), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.cause.is_none() && self.facts.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        self.cause = self.cause.take().or_else(|| other.cause.clone());
        self.facts.extend(other.facts.clone());
        self.varies_with = self.varies_with.or(other.varies_with);
        if let Some(value) = &other.unforeseen {
            value.add_to(&mut self.unforeseen);
        }
    }
}

/// Stands among a host's unforeseen variables for any that is not defined. No variable can have this name.
pub const UNDEFINED: &str = "any undefined";

/// Stands among a host's variables for its being in a group. No variable can have this name.
pub fn group_key(group: &str) -> String {
    format!("group {group}")
}

/// Gathers the dependence of one step, as its templates read variables.
pub struct Reads {
    host: Name,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    dependence: Dependence,
    /// Each `ansible_facts` that was handed out, with whether it is that of the step's own host.
    fact_maps: Vec<(Arc<Map>, HostVars, bool)>,
    /// `groups`, if the host has had a say in its own.
    groups: Option<(Arc<Map>, HostVars)>,
    /// How often `ansible_facts` was handed out and then not asked for a key, which means that all of it was used.
    used_whole: usize,
}

impl Reads {
    pub fn new(host: Name, inherited: Dependence) -> Self {
        Self { host, state: Mutex::new(State { dependence: inherited, ..State::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn dependence(&self) -> Dependence {
        let state = self.state();
        let mut dependence = state.dependence.clone();
        if state.used_whole > 0 {
            dependence.add(&Dependence::on("all of ansible_facts".into()));
        }
        dependence
    }

    pub(super) fn note_variable(&self, (host, learnt): (&Name, &HostVars), name: &str, found: Option<&Value>) {
        let (mut state, is_own) = (self.state(), *host == self.host);
        state.note_unforeseen(learnt, name);
        if found.is_none() || name == "ansible_facts" {
            state.note_unforeseen(learnt, UNDEFINED);
        }
        if name == "ansible_check_mode" && found.is_some_and(Value::is_truthy) {
            let cause = "ansible_check_mode, which is false in the real run";
            Unforeseen::wholly(cause.into()).add_to(&mut state.dependence.unforeseen);
        }
        match found {
            _ if learnt.dependences.contains_key(name) => state.note_derived(learnt, name, is_own),
            Some(Value::Map(map)) if name == "groups" && is_own && learnt.dependences.contains_key("group_names") => {
                state.groups = Some((map.clone(), learnt.clone()));
            }
            _ if name.starts_with("ansible_failed_") => state.note_cause("a failure in its block".into()),
            Some(Value::Map(map)) if name == "ansible_facts" && !learnt.facts.is_empty() => {
                state.used_whole += 1;
                if !state.fact_maps.iter().any(|(known, ..)| Arc::ptr_eq(known, map)) {
                    state.fact_maps.push((map.clone(), learnt.clone(), is_own));
                }
            }
            // Another layer has given it.
            _ if found != learnt.facts.get(name) => {}
            Some(_) => state.note_fact(learnt, name, is_own),
            None if name.starts_with("ansible_") && facts::may_be_variable(name) => {
                state.note_fact(learnt, name, is_own)
            }
            None => {}
        }
    }

    pub fn forget_varying(&self) {
        self.state().dependence.varies_with = None;
    }

    pub(super) fn note_varying(&self, cause: &'static str) {
        self.state().dependence.varies_with.get_or_insert(cause);
    }

    pub(super) fn note_key(&self, map: &Arc<Map>, key: &Value) {
        let mut state = self.state();
        if let Some((groups, learnt)) = state.groups.clone().filter(|(groups, _)| Arc::ptr_eq(groups, map)) {
            // A group that is not there is one that the host might have joined.
            let name = if groups.get_key(key).is_some() { group_key(&key.to_string()) } else { "group_names".into() };
            state.note_derived(&learnt, &name, true);
        }
        let Some((_, learnt, is_own)) = state.fact_maps.iter().find(|(known, ..)| Arc::ptr_eq(known, map)).cloned()
        else {
            return;
        };
        state.used_whole = state.used_whole.saturating_sub(1);
        let key = key.to_string();
        state.note_unforeseen(&learnt, &key);
        if learnt.dependences.contains_key(&key) {
            state.note_derived(&learnt, &key, is_own);
        } else if learnt.facts.contains_key(&key) {
            state.note_fact(&learnt, &key, is_own);
        } else {
            state.note_fact(&learnt, &format!("ansible_{key}"), is_own);
        }
    }
}

impl State {
    fn note_unforeseen(&mut self, learnt: &HostVars, name: &str) {
        if let Some(value) = learnt.unforeseen.get(name) {
            value.add_to(&mut self.dependence.unforeseen);
        }
        self.dependence.varies_with = self.dependence.varies_with.or(learnt.varying.get(name).copied());
    }

    fn note_cause(&mut self, cause: String) {
        self.dependence.cause.get_or_insert_with(|| cause.into());
    }

    /// Another host's lasting facts count as the inventory does: the healer cannot see either change.
    fn note_derived(&mut self, learnt: &HostVars, name: &str, is_own: bool) {
        match learnt.dependences.get(name) {
            Some(derived) if is_own => self.dependence.add(derived),
            Some(derived) => self.dependence.cause = self.dependence.cause.take().or_else(|| derived.cause.clone()),
            None => {}
        }
    }

    fn note_fact(&mut self, learnt: &HostVars, name: &str, is_own: bool) {
        let (short, value) = (name.trim_start_matches("ansible_"), learnt.facts.get(name));
        if let Some((_, cause)) = VARYING_FACTS.iter().find(|(name, _)| *name == short) {
            self.dependence.varies_with.get_or_insert(cause);
        }
        if FIXED_FACTS.contains(&short) || FIXED_FAMILIES.iter().any(|family| short.starts_with(family)) {
            return;
        }
        // The others come from modules such as `package_facts`.
        if value.is_some() && (FLEETING_FACTS.contains(&short) || short == name) {
            self.note_cause(format!("the changing fact {name}"));
        } else if is_own && (value.is_some() || learnt.facts.contains_key(facts::GATHERED)) {
            self.dependence.facts.insert(name.into(), value.cloned());
        }
    }
}
