//! History and undo.

mod kills;
mod paths;
mod prune;
