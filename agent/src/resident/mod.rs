//! The agent that stays on an enrolled host.
//!
//! `enrol` installs it as a `service` with its `settings` and its `trust`, and opens the `firewall`; `unenrol` undoes
//! that. The service is the `daemon`, whose `timer` starts the checks and whose `listener` lets controllers in.
//! `needrestart`, `fapolicyd` and `sudo_link` fit it to the programs around it.

pub mod bundle;
pub(crate) mod child;
pub(crate) mod daemon;
pub(crate) mod enrol;
mod fapolicyd;
mod firewall;
mod handshakes;
mod listener;
mod needrestart;
pub(crate) mod paths;
pub(crate) mod service;
pub(crate) mod settings;
mod spares;
mod stored;
mod sudo_link;
pub(crate) mod timer;
pub(crate) mod tool;
mod trust;
pub(crate) mod unenrol;
pub(crate) mod user_socket;
mod zone;
