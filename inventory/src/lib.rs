//! Hosts, groups, patterns and their variables.
//!
//! [`load`] reads the sources (`sources/`) into an [`Inventory`], which is plain data and cheap to copy when a play
//! adds a host. [`Inventory::select`] evaluates patterns. [`VarFiles`] reads `group_vars` and `host_vars` on demand
//! and orders everything that the inventory says about a host into [`Layer`]s. `address` expands ranges of hosts, and
//! `sops_files` finds their encrypted variables.

mod address;
mod model;
mod pattern;
mod sops_files;
mod sources;
#[cfg(test)]
mod tests;
mod var_files;

pub use address::split_port;
pub use model::{Group, Inventory, Name};
pub use pattern::{Selection, split_pattern};
pub use sources::{LoadOptions, Loaded, load};
pub use var_files::{Layer, VarFiles, files_below, find_vars_files, vars_of};
