//! The modules for files, folders and links. `pinned_copy` is the form in which the healer keeps a `copy`.

mod acl;
mod assemble;
mod capabilities;
mod copy;
mod file;
mod find;
pub(crate) mod pinned_copy;
pub(crate) mod returned_diff;
mod slurp;
mod stat;
mod temporary;
#[cfg(test)]
mod tests;
