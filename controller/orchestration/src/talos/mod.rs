//! `talos_config` and `talos_bootstrap`. They run `talosctl` here; `machine` reads a config, and `guards` judges it.

mod bootstrap;
mod config;
mod guards;
mod install_disk;
mod machine;
mod talosctl;

pub(super) use bootstrap::bootstrap;
pub(super) use config::config;
