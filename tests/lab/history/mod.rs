//! History and undo.

mod commands;
mod commits;
mod kills;
mod paths;
mod prune;
