//! Hosts, groups, patterns and their variables.
//!
//! [`load`] reads the sources (`sources/`) into an [`Inventory`], which is plain data and cheap to copy when a play
//! adds a host. [`Inventory::select`] evaluates patterns. [`VarFiles`] reads `group_vars` and `host_vars` on demand
//! and orders everything that the inventory says about a host into [`Layer`]s. `address` expands ranges of hosts,
//! `folders` finds the files of sources and variables, and `sops_files` says which of those are encrypted.
//! Ansible's other inventory plugins and vars plugins are `foreign`.

mod address;
mod folders;
mod foreign;
mod model;
mod pattern;
mod sops_files;
mod sources;
#[cfg(test)]
mod tests;
mod var_files;

pub use address::split_port;
pub use folders::{files_below, find_vars_files};
pub use foreign::{Entity, ForeignPlugins, VarsPlugin};
pub use model::{Group, Inventory, Name};
pub use pattern::{Selection, split_pattern};
pub use sources::{LoadOptions, Loaded, load};
pub use var_files::{Layer, VarFiles, vars_of};
