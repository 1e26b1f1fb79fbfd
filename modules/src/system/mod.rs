//! Services and kernel settings.

mod ping;
mod sysctl;
mod systemd;
