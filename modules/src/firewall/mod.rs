//! The host's firewall, by whichever program manages it.

mod firewalld;
mod firewalld_bus;
mod iptables;
mod ufw;

const LOCKS_OUT: crate::Healing = crate::Healing::Guarded("a firewall that drops by default can lock people out");
