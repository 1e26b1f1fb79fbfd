//! History and undo.

mod commands;
mod commits;
mod kills;
mod live;
mod paths;
mod prune;
mod seeded;
mod snapshot;
mod twins;
