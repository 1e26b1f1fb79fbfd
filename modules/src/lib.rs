//! All of hostwright's modules as one. It knows no playbook, template or transport.
//!
//! The modules are in three crates beside this one: `core`, `node` and `cluster`. `registry` finds a task's module
//! among them. `healing` is what the resident agent needs to pin and repair tasks that bear on each other.

// Tests set their scenes without the door.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod healing;
mod registry;
#[cfg(test)]
#[path = "../core/src/testing.rs"]
#[allow(dead_code)]
mod testing;

pub use healing::{
    Folding, agree, command_words, edits_from_nothing, folding, idle_among, inherits_from, named_by_command,
    paths_in_command, reconcile_together, survives, unit_wishes, writes_whole_file,
};
pub use hostwright_core_modules::driver::healing::{CommandLine, Healing, Health, Pinnable, Purpose, Source};
pub use hostwright_core_modules::facts::facts_now;
pub use hostwright_core_modules::firewall::{View as FirewalldView, is_pruned_by};
pub use hostwright_core_modules::live;
pub use hostwright_core_modules::storage::fstab::unescape as unescape_mount_field;
pub use hostwright_core_modules::system::unit_state::active_state;
pub use hostwright_node_modules::{KubernetesVersion, RKE2_CONFIG, kubeadm_cert_sans, node_status};
#[cfg(test)]
use registry::find;
pub use registry::{
    claims, command_line, healing, may_be_look, may_prefetch, parts, pinned_form, prefetch, purpose, reconcile, replay,
    restarts, run, source, unit_wish, unpinned,
};
