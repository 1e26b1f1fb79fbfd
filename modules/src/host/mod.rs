//! How modules reach the system.

pub(crate) mod download;
pub(crate) mod expand;
pub(crate) mod names;
pub(crate) mod program;
pub(crate) mod words;
