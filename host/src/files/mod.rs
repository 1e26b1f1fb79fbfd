//! Files, folders and links.
//!
//! `node` observes a path, `attributes` decides what its permissions should become, and `change` is the vocabulary
//! of changes that every module which writes files decides in. `write` replaces a file atomically, and `links`
//! decides which links root may follow on the way.

pub mod attributes;
pub mod change;
pub mod checksum;
pub mod compare;
pub mod diff;
pub mod draft;
mod effect;
pub mod flags;
pub mod handle;
pub mod links;
pub mod mode;
pub mod node;
pub mod scratch;
pub mod selinux;
pub mod state;
pub mod work_folder;
mod write;
