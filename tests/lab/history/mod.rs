//! History and undo.

mod kills;
mod paths;
