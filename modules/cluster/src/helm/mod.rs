//! Helm's modules, for Helm 3.13 and later, and 4.

mod chart;
mod fingerprint;
mod info;
mod logins;
mod plugin;
mod program;
mod release;
mod repository;
mod rivals;
mod set_values;
mod template;
