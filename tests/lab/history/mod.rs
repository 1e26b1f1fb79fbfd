//! History and undo.

mod commands;
mod commits;
mod kills;
mod live;
mod paths;
mod prune;
mod seeded;
pub(crate) mod snapshot;
mod twins;
