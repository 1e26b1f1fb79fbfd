//! Files, folders and links.
//!
//! `node` observes a path, `attributes` decides what its permissions should become, and `change` is the vocabulary
//! of changes that every module which writes files decides in. `write` replaces a file atomically, and `links`
//! decides which links root may follow on the way.

pub(crate) mod assemble;
pub(crate) mod attributes;
pub(crate) mod change;
pub(crate) mod checksum;
mod copy;
mod diff;
pub(crate) mod draft;
mod file;
mod find;
mod flags;
pub(crate) mod handle;
pub(crate) mod links;
pub(crate) mod mode;
pub(crate) mod node;
pub(crate) mod scratch;
pub(crate) mod selinux;
pub(crate) mod settle;
mod slurp;
mod stat;
mod temporary;
#[cfg(test)]
mod tests;
pub(crate) mod work_folder;
pub(crate) mod write;
