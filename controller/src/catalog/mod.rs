//! The modules, as their `.proto` descriptions give them, and the binder between values and their messages.

mod bind;
pub(crate) mod coerce;
mod foreign;
mod outline;
pub(crate) mod reference;
#[cfg(test)]
mod released;
mod returns;
pub(crate) mod schema;
mod spec;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(crate) use bind::Bound;
pub(crate) use foreign::{Unknown, explain_unknown};
use prost_reflect::DescriptorPool;
pub(crate) use returns::{detail_to_values, unknown_words};
pub(crate) use spec::Module;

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

pub(crate) fn modules() -> &'static [Module] {
    &CATALOG.modules
}

pub(crate) fn reply() -> prost_reflect::MessageDescriptor {
    POOL.get_message_by_name("hostwright.v1.Reply").expect("the contract has this message")
}

/// The modules again, with their comments.
pub(crate) fn documented_modules() -> Vec<Module> {
    Module::all(Some(&decode(hostwright_proto::DOCUMENTED_DESCRIPTORS)))
}

/// Finds a module by any name that Ansible would accept for it.
pub(crate) fn find(name: &str) -> Option<&'static Module> {
    CATALOG.by_name.get(without_builtin_prefix(name)).map(|index| &CATALOG.modules[*index])
}

/// A module that the controller itself names.
pub(crate) fn builtin(name: &str) -> &'static Module {
    find(name).expect("the controller names only modules that it has")
}

/// Ansible's own namespaces also lead to the modules that have moved to collections.
pub(crate) fn without_builtin_prefix(name: &str) -> &str {
    let short = ["ansible.builtin.", "ansible.legacy."].iter().find_map(|prefix| name.strip_prefix(prefix));
    short.filter(|short| !short.contains('.')).unwrap_or(name)
}

pub(crate) fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
