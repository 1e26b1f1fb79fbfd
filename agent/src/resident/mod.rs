//! The agent that stays on an enrolled host.

#![allow(dead_code)]

pub(crate) mod paths;
pub(crate) mod settings;
