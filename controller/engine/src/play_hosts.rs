//! `ansible_play_hosts` and its kin. Each is listed only when it is read, and the batches of a play share it until it
//! changes.

use std::sync::{Arc, LazyLock};

use hostwright_common::fault::Outcome;
use hostwright_inventory::{Inventory, Name};
use hostwright_lang::{List, Scope, Value};
use indexmap::IndexSet;
use rpds::{HashTrieSetSync, VectorSync};

use crate::commit::change_inventory;
use crate::result::Directive;
use crate::run::Run;
use crate::selection::Selector;

pub(crate) struct PlayHosts {
    /// What the pattern gave at the batch's start. It is in the inventory's order, whatever `order` says.
    selected: Arc<Deferred>,
    /// By `add_host`, since then.
    added: VectorSync<Value>,
    /// Those that have failed, are unreachable, or have ended the play.
    absent: HashTrieSetSync<Name>,
    all: Arc<Deferred>,
    present: Option<Arc<Deferred>>,
    /// The inventory has changed since the batch's start.
    is_outdated: bool,
    replay: Option<Replay>,
}

/// Gives what the pattern meant at one moment. Keeping each batch's inventory would copy it each time.
#[derive(Clone)]
struct Replay {
    inventory: Arc<Inventory>,
    /// Those of each task since then.
    changes: VectorSync<Vec<(Name, Directive)>>,
    selector: Arc<Selector>,
}

struct Deferred(LazyLock<List, Box<dyn FnOnce() -> List + Send>>);

impl Deferred {
    fn new(list: impl FnOnce() -> List + Send + 'static) -> Arc<Self> {
        Arc::new(Self(LazyLock::new(Box::new(list))))
    }

    fn list(&self) -> List {
        List::clone(&self.0)
    }

    fn if_listed(&self) -> Option<&List> {
        LazyLock::get(&self.0)
    }
}

impl Scope for Deferred {
    fn get(&self, _: &str) -> Option<Value> {
        Some(self.list().into())
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Replay {
    fn selection(&self) -> List {
        let mut inventory = Inventory::clone(&self.inventory);
        for changes in &self.changes {
            // Each has succeeded on just this inventory.
            let _ = changes.iter().try_for_each(|(host, change)| change_inventory(&mut inventory, host, change));
            inventory.reconcile();
        }
        names(&self.selector.hosts_in(&inventory))
    }
}

pub(crate) fn names(hosts: &[Name]) -> List {
    hosts.iter().map(|host| Value::from(&**host)).collect()
}

impl PlayHosts {
    pub(crate) fn select(run: &Run, pattern: &Arc<[String]>, is_present: impl Fn(&Name) -> bool) -> Outcome<Self> {
        let hosts = run.hosts.select(&run.world, pattern)?;
        let absent = hosts.iter().filter(|host| !is_present(host)).cloned().collect();
        let selected = Deferred::new(move || names(&hosts));
        let (added, all) = (VectorSync::new_sync(), selected.clone());
        Ok(Self { selected, added, absent, all, present: None, is_outdated: false, replay: None })
    }

    /// For a play of several batches, before the first.
    pub(crate) fn keep_replay(&mut self, run: &Run, pattern: &Arc<[String]>) {
        // The pattern may come to name them.
        run.failed.iter().chain(&run.unreachable).for_each(|host| self.absent.insert_mut(host.clone()));
        self.replay = Some(Replay {
            inventory: run.world.inventory().clone(),
            changes: VectorSync::new_sync(),
            selector: Arc::new(run.hosts.selector(&run.world, pattern)),
        });
    }

    pub(crate) fn begin_batch(&mut self, run: &Run, pattern: &Arc<[String]>) -> Outcome<()> {
        if !std::mem::take(&mut self.is_outdated) {
            return Ok(());
        }
        // For a play that does read them, it is quicker to select at once.
        match self.replay.clone().filter(|_| self.selected.if_listed().is_none()) {
            Some(replay) => {
                self.selected = Deferred::new(move || replay.selection());
                (self.added, self.all, self.present) = (VectorSync::new_sync(), self.selected.clone(), None);
            }
            None => *self = Self::select(run, pattern, |host| run.is_sound(host))?,
        }
        Ok(())
    }

    /// Takes note of what one task has done to the inventory.
    pub(crate) fn note_changes(&mut self, changes: &[(Name, Directive)]) {
        self.is_outdated = true;
        if let Some(replay) = &mut self.replay {
            replay.changes.push_back_mut(changes.to_vec());
        }
    }

    pub(crate) fn add(&mut self, host: &Name, is_present: bool) {
        self.set_presence(host, is_present);
        let name = Value::from(&**host);
        self.added.push_back_mut(name.clone());
        self.present = None;
        if let Some(all) = self.all.if_listed() {
            let more = List::from_iter(all.position(&name).is_none().then_some(name));
            let all = all.concat(&more);
            self.all = Deferred::new(move || all);
            // So the next host is added to this list in turn.
            self.all.list();
            return;
        }
        let (selected, added) = (self.selected.clone(), self.added.clone());
        self.all = Deferred::new(move || {
            let selected = selected.list();
            IndexSet::<&Value>::from_iter(selected.iter().chain(&added)).into_iter().cloned().collect()
        });
    }

    /// Returns whether that is news.
    pub(crate) fn set_presence(&mut self, host: &Name, is_present: bool) -> bool {
        if self.absent.contains(host) != is_present {
            return false;
        }
        if is_present {
            self.absent.remove_mut(host);
        } else {
            self.absent.insert_mut(host.clone());
        }
        self.present = None;
        true
    }

    /// As [`hostwright_playbook::vars::PlayVars::magic`] has it.
    pub(crate) fn all(&self) -> Value {
        Value::Scope(self.all.clone())
    }

    pub(crate) fn present(&mut self) -> Value {
        if self.absent.is_empty() {
            return self.all();
        }
        let present = self.present.take().unwrap_or_else(|| self.present_of(self.all.clone()));
        Value::Scope(self.present.insert(present).clone())
    }

    /// `ansible_play_batch`, of a batch with these hosts.
    pub(crate) fn present_among(&self, batch: &List) -> Value {
        let batch = batch.clone();
        Value::Scope(self.present_of(Deferred::new(move || batch)))
    }

    fn present_of(&self, hosts: Arc<Deferred>) -> Arc<Deferred> {
        let absent = self.absent.clone();
        let is_present = move |host: &&Value| !absent.contains(host.as_str().unwrap_or_default());
        Deferred::new(move || hosts.list().iter().filter(is_present).cloned().collect())
    }
}
