//! The modules, as their `.proto` descriptions give them, and the binder between values and their messages.
//!
//! `outline` decodes the descriptors on demand, and `spec` reads a [`Module`]'s annotations from them. `bind` and
//! `coerce` turn arguments into its message, and `returns` turns its result into values. `secrets` finds what must be
//! masked in arguments. `reference` and `schema` describe the modules, and `foreign` explains a name that is none of
//! them. `keywords` lists the other words that a task may hold.

mod bind;
pub mod coerce;
mod flat_record;
mod foreign;
pub mod keywords;
mod outline;
pub mod reference;
#[cfg(test)]
mod released;
mod returns;
pub mod schema;
mod secrets;
mod spec;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use bind::Bound;
pub use foreign::{Unknown, explain_unknown};
use hostwright_lang::Result;
use prost_reflect::DescriptorPool;
pub use returns::{detail_to_values, open as open_value, unknown_words};
pub use secrets::password_in;
pub use spec::{Arg, Module};

struct Catalog {
    modules: Vec<Module>,
    by_name: HashMap<String, usize>,
}

/// Every descriptor. An ordinary run does without it.
static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| decode(hostwright_proto::DESCRIPTORS));

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let modules = Module::all(None);
    let mut by_name = HashMap::new();
    for (index, module) in modules.iter().enumerate() {
        for name in &module.spec.names {
            by_name.extend([(name.clone(), index), (short_name(name).to_owned(), index)]);
        }
    }
    Catalog { modules, by_name }
});

fn decode(descriptors: &[u8]) -> DescriptorPool {
    DescriptorPool::decode(descriptors).expect("the build compiled these descriptors")
}

pub fn modules() -> &'static [Module] {
    &CATALOG.modules
}

/// The modules again, with their comments.
pub fn documented_modules() -> Vec<Module> {
    Module::all(Some(&decode(hostwright_proto::DOCUMENTED_DESCRIPTORS)))
}

/// Finds a module by any name that Ansible would accept for it.
pub fn find(name: &str) -> Option<&'static Module> {
    CATALOG.by_name.get(without_builtin_prefix(name)).map(|index| &CATALOG.modules[*index])
}

/// As [`find`], with an error that says why there is none.
pub fn require(name: &str) -> Result<&'static Module> {
    find(name).ok_or_else(|| match explain_unknown(name) {
        Unknown::Misspelt(error) | Unknown::Unsupported(error) => error,
    })
}

/// A module that the controller itself names.
pub fn builtin(name: &str) -> &'static Module {
    find(name).expect("the controller names only modules that it has")
}

/// Ansible's own namespaces also lead to the modules that have moved to collections.
pub fn without_builtin_prefix(name: &str) -> &str {
    let short = ["ansible.builtin.", "ansible.legacy."].iter().find_map(|prefix| name.strip_prefix(prefix));
    short.filter(|short| !short.contains('.')).unwrap_or(name)
}

pub fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
