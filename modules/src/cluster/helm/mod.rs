//! Helm's modules, for Helm 3.13 and later, and 4.

mod chart;
mod info;
mod plugin;
mod program;
mod release;
mod repository;
mod rivals;
mod template;
