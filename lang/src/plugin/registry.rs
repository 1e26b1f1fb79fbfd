//! Finds a plugin by its kind and name.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use super::Plugin;
use super::memo::Memo;
use crate::{Error, Result, suggest};

/// The collection whose plugins are listed by their short names.
pub const BUILTIN: &str = "ansible.builtin";
/// These forward names that have moved to other collections.
const FORWARDERS: [&str; 3] = ["ansible.builtin.", "ansible.legacy.", "ansible.netcommon."];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PluginKind {
    Filter,
    Test,
    Lookup,
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PluginKind::Filter => "filter",
            PluginKind::Test => "test",
            PluginKind::Lookup => "lookup",
        })
    }
}

/// A source of plugins.
pub trait Provider: Send + Sync {
    /// `name` is short or fully qualified. This is asked at each use of the name. An error is for a plugin that is
    /// there and cannot be used.
    fn find(&self, kind: PluginKind, name: &str) -> Option<Result<Plugin>>;
    /// The names to list: short for [`BUILTIN`], and otherwise fully qualified.
    fn names(&self, kind: PluginKind) -> Vec<String>;
    /// What to try for a name that no provider has.
    fn advice(&self, _name: &str) -> Option<String> {
        None
    }
}

/// Plugins that are all known beforehand. A short name means the first that was added with it.
#[derive(Default)]
pub struct Table {
    by_name: [HashMap<String, Plugin>; 3],
    listed: [Vec<String>; 3],
}

impl Table {
    pub fn add(&mut self, kind: PluginKind, collection: &str, plugins: &[Plugin]) {
        let (by_name, listed) = (&mut self.by_name[kind as usize], &mut self.listed[kind as usize]);
        for plugin in plugins {
            for name in plugin.names() {
                let qualified = format!("{collection}.{name}");
                listed.push(if collection == BUILTIN { name.into() } else { qualified.clone() });
                by_name.entry(name.into()).or_insert_with(|| plugin.clone());
                by_name.insert(qualified, plugin.clone());
            }
        }
    }
}

impl Provider for Table {
    fn find(&self, kind: PluginKind, name: &str) -> Option<Result<Plugin>> {
        let name = FORWARDERS.into_iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        self.by_name[kind as usize].get(name).cloned().map(Ok)
    }

    fn names(&self, kind: PluginKind) -> Vec<String> {
        self.listed[kind as usize].clone()
    }
}

/// All the plugins of a templar. A provider is asked only for names that the earlier ones lack.
#[derive(Default)]
pub struct Registry {
    providers: Vec<Box<dyn Provider>>,
    pub(super) memo: Memo,
}

impl Registry {
    pub fn with(mut self, provider: impl Provider + 'static) -> Registry {
        self.providers.push(Box::new(provider));
        self
    }

    /// Adds a provider that is asked before all others.
    pub fn under(mut self, provider: impl Provider + 'static) -> Registry {
        self.providers.insert(0, Box::new(provider));
        self
    }

    fn all(&self, kind: PluginKind, name: &str) -> impl Iterator<Item = Result<Plugin>> {
        self.providers.iter().filter_map(move |provider| provider.find(kind, name))
    }

    pub fn find(&self, kind: PluginKind, name: &str) -> Result<Plugin> {
        self.all(kind, name).next().unwrap_or_else(|| Err(self.unknown(kind, name)))
    }

    /// The plugin that the first of this name hides. It may do what the first does not support.
    pub(crate) fn substitute(&self, kind: PluginKind, name: &str) -> Option<Plugin> {
        self.all(kind, name).nth(1)?.ok()
    }

    /// Whether there is such a plugin, by its short or fully qualified name.
    pub fn has(&self, kind: PluginKind, name: &str) -> bool {
        matches!(self.all(kind, name).next(), Some(Ok(_)))
    }

    /// Sorted.
    pub fn names(&self, kind: PluginKind) -> Vec<String> {
        let names: BTreeSet<String> = self.providers.iter().flat_map(|provider| provider.names(kind)).collect();
        names.into_iter().collect()
    }

    /// The error for a name that there is no plugin for, with a suggestion.
    fn unknown(&self, kind: PluginKind, name: &str) -> Error {
        let listed = self.names(kind).into_iter();
        let spellings = Vec::from_iter(listed.flat_map(|name| [other_spelling(&name), name]));
        let near = suggest(name, spellings.iter().map(String::as_str)).map(|near| format!("did you mean '{near}'?"));
        let hint = near.or_else(|| self.providers.iter().find_map(|provider| provider.advice(name)));
        hint.into_iter().fold(Error::new(format!("no {kind} named '{name}' is supported")), Error::hint)
    }
}

/// The short name for a fully qualified one, and the reverse.
fn other_spelling(listed: &str) -> String {
    match listed.rsplit_once('.') {
        Some((_, short)) => short.to_owned(),
        None => format!("{BUILTIN}.{listed}"),
    }
}
