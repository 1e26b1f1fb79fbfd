//! `ansible_play_hosts` and `ansible_play_hosts_all`. The batches of a play share them until they change.

use std::collections::HashSet;

use hostwright_inventory::Name;
use hostwright_lang::{List, Value};
use indexmap::IndexMap;

#[derive(Default)]
pub(crate) struct PlayHosts {
    /// In the inventory's order, whatever `order` says.
    hosts: IndexMap<Name, Value>,
    /// Those that have failed, are unreachable, or have ended the play.
    absent: HashSet<Name>,
    all: Option<List>,
    present: Option<List>,
    /// Whether the play's pattern still gives these hosts.
    pub(crate) is_current: bool,
}

impl PlayHosts {
    pub(crate) fn new(hosts: Vec<Name>, is_present: impl Fn(&Name) -> bool) -> Self {
        Self {
            absent: hosts.iter().filter(|host| !is_present(host)).cloned().collect(),
            hosts: hosts.into_iter().map(|host| (host.clone(), Value::from(&*host))).collect(),
            is_current: true,
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, host: Name, is_present: bool) {
        self.set_presence(&host, is_present);
        let name = Value::from(&*host);
        if self.hosts.insert(host, name.clone()).is_some() {
            return;
        }
        let added = List::from(vec![name]);
        self.all = self.all.take().map(|all| all.concat(&added));
        if is_present {
            self.present = self.present.take().map(|present| present.concat(&added));
        }
    }

    /// Returns whether that is news.
    pub(crate) fn set_presence(&mut self, host: &Name, is_present: bool) -> bool {
        let is_news = if is_present { self.absent.remove(host) } else { self.absent.insert(host.clone()) };
        if is_news {
            self.present = None;
        }
        is_news
    }

    pub(crate) fn all(&mut self) -> List {
        self.all.get_or_insert_with(|| self.hosts.values().cloned().collect()).clone()
    }

    pub(crate) fn present(&mut self) -> List {
        let present = self.hosts.iter().filter(|(host, _)| !self.absent.contains(*host));
        self.present.get_or_insert_with(|| present.map(|(_, name)| name.clone()).collect()).clone()
    }
}
