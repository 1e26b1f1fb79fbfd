//! The filters, tests and lookups that need nothing but this crate. Each is a row in a table.

mod collections;
mod filters;
mod lookups;
mod predicates;
mod version;

use crate::plugin::{Plugin, PluginKind, Registry, Table};

/// Tables of plugins, each with its collection. A short name means the first that has it.
type Tables = &'static [(&'static str, &'static [Plugin])];

/// A registry of the built-in plugins, to which others can be added.
pub fn builtin_plugins() -> Registry {
    let mut table = Table::default();
    for (kind, tables) in [
        (PluginKind::Filter, filters::TABLES),
        (PluginKind::Test, predicates::TABLES),
        (PluginKind::Lookup, lookups::TABLES),
    ] {
        for (collection, plugins) in tables {
            table.add(kind, collection, plugins);
        }
    }
    Registry::default().with(table)
}
