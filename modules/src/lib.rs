//! What hostwright runs on a host. It knows no playbook, template or transport.
//!
//! [`run`] and [`claims`] look a task up in the `registry`, and hand it to the `driver`, which has the three kinds of
//! module. Modules reach the system through `hostwright_host`, and servers through `net`. `healing` is what the
//! resident agent needs to pin and repair a task. `value` and `mask` serve what a task returns.
//! The other folders are subjects.

// Tests set their scenes without the door.
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod accounts;
mod archives;
mod certificates;
mod cluster;
mod commands;
mod driver;
mod edits;
mod facts;
mod files;
mod firewall;
mod healing;
mod kernel;
mod mask;
#[cfg(test)]
mod meeting_tests;
mod net;
mod node;
mod openstack;
mod packages;
mod registry;
mod storage;
mod system;
#[cfg(test)]
mod testing;
mod transfers;
mod value;

pub use driver::healing::{Healing, Health};
pub use facts::facts_now;
pub use firewall::is_pruned_by;
pub use healing::{
    Folding, Pinnable, Source, agree, command_words, edits_from_nothing, folding, idle_among, inherits_from,
    named_by_command, pinned_form, reconcile_together, source, survives, unit_wishes,
};
pub use hostwright_host::files::draft::Draft;
pub use hostwright_host::{Context, Intent, Link, Stream};
pub use mask::{MASK, mask_spans};
pub use node::{KubernetesVersion, RKE2_CONFIG, node_status};
pub use registry::{claims, healing, may_be_look, parts, reconcile, restarts, run};
pub use storage::fstab::unescape as unescape_mount_field;
