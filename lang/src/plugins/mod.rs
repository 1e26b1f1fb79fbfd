//! Filters, tests, lookups and methods. Each is a row in a table: its names, its parameters and a function.

mod call;
mod collections;
mod filters;
mod functions;
pub(crate) mod lookups;
pub(crate) mod methods;
mod predicates;
mod version;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::LazyLock;

pub(crate) use call::Arguments;
use call::{Call, Plugin, lenient, settled, shallow};

use crate::template::Context;
use crate::{Error, ErrorKind, Result, Value};

const BUILTIN: &str = "ansible.builtin";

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

/// Tables of plugins, each with its collection. A short name means the first that has it.
type Tables = &'static [(&'static str, &'static [Plugin])];

struct Registry {
    by_name: HashMap<String, &'static Plugin>,
    /// Built-in names are short, and the others are fully qualified.
    listed: BTreeSet<String>,
}

impl Registry {
    fn new(tables: Tables) -> Registry {
        let mut registry = Registry { by_name: HashMap::new(), listed: BTreeSet::new() };
        for (collection, plugins) in tables {
            for (plugin, name) in plugins.iter().flat_map(|plugin| plugin.names().map(move |name| (plugin, name))) {
                let qualified = format!("{collection}.{name}");
                registry.listed.insert(if *collection == BUILTIN { name.into() } else { qualified.clone() });
                registry.by_name.entry(name.into()).or_insert(plugin);
                registry.by_name.insert(qualified, plugin);
            }
        }
        registry
    }

    fn of(kind: PluginKind) -> &'static Registry {
        static ALL: LazyLock<[Registry; 3]> =
            LazyLock::new(|| [filters::TABLES, predicates::TABLES, lookups::TABLES].map(Registry::new));
        &ALL[kind as usize]
    }

    /// `ansible.builtin` and `ansible.netcommon` forward names that have moved to other collections.
    fn get(&self, name: &str) -> Option<&'static Plugin> {
        let forwarders = ["ansible.builtin.", "ansible.legacy.", "ansible.netcommon."];
        self.by_name.get(forwarders.into_iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)).copied()
    }

    fn names(&'static self) -> Vec<&'static str> {
        self.listed.iter().map(String::as_str).collect()
    }
}

pub fn filter_names() -> Vec<&'static str> {
    Registry::of(PluginKind::Filter).names()
}

pub fn test_names() -> Vec<&'static str> {
    Registry::of(PluginKind::Test).names()
}

pub fn lookup_names() -> Vec<&'static str> {
    Registry::of(PluginKind::Lookup).names()
}

impl PluginKind {
    /// Whether there is such a plugin, by its short or fully qualified name.
    pub fn has(self, name: &str) -> bool {
        Registry::of(self).get(name).is_some()
    }

    /// The error for a name that there is no plugin for, with a suggestion.
    pub fn unknown(self, name: &str) -> Error {
        let known = move || Registry::of(self).by_name.keys().cloned().collect();
        Error::new(format!("no {self} named '{name}' is supported")).suggesting(name, known)
    }

    fn find(self, name: &str) -> Result<&'static Plugin> {
        Registry::of(self).get(name).ok_or_else(|| self.unknown(name))
    }
}

/// Something undefined passes through a filter, method or lookup, so that a later `default` can catch it.
fn deferring_undefined(result: Result<Value>) -> Result<Value> {
    result.or_else(|error| if error.kind() == ErrorKind::Undefined { Ok(Value::Undefined(error)) } else { Err(error) })
}

pub(crate) fn filter(context: &Context, name: &str, input: Value, arguments: Arguments) -> Result<Value> {
    let result = PluginKind::Filter.find(name)?.run(context, input, arguments, || format!("filter '{name}'"));
    deferring_undefined(result)
}

pub(crate) fn test(context: &Context, name: &str, input: Value, arguments: Arguments) -> Result<bool> {
    Ok(PluginKind::Test.find(name)?.run(context, input, arguments, || format!("test '{name}'"))?.is_truthy())
}

pub(crate) fn function(context: &Context, name: &str, arguments: Arguments) -> Result<Value> {
    let plugin =
        Plugin::named(functions::FUNCTIONS, name).ok_or_else(|| Error::new(format!("{name} is no function")))?;
    deferring_undefined(plugin.run(context, Value::Null, arguments, || format!("{name}()")))
}
