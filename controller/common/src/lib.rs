//! What every part of the controller needs: its `config`, the `fault`s that end it, `paths` on its machine, the
//! `file_version` that tells whether a file is still the same, whether a thread is only `guessing`, and questions at
//! the `terminal`.

pub mod config;
pub mod fault;
pub mod file_version;
pub mod guessing;
pub mod paths;
pub mod terminal;
