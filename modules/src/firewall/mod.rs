//! The host's firewall, by whichever program manages it.

mod firewalld;
mod firewalld_bus;
mod firewalld_claims;
mod iptables;
mod ufw;

pub(crate) use firewalld::{View, firewalld_runs};
pub use firewalld_claims::is_pruned_by;
pub(crate) use firewalld_claims::{DEFAULT_ZONE, OTHER_RULES, RUNNING, STORED, claimed_setting, setting_name};

const LOCKS_OUT: crate::Healing = crate::Healing::Guarded("a firewall that drops by default can lock people out");
