//! Unpacking and making archives. `tar` and `zip` each list, compare and unpack their kind.

mod inflate;
mod pack;
mod tar;
#[cfg(test)]
mod tests;
mod unpack;
mod zip;

use std::path::PathBuf;

/// One entry of an archive, under the name that it will be given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Member {
    name: PathBuf,
    is_link: bool,
    /// Unpacking would change it, apart from the attributes that the task sets itself.
    differs: bool,
    /// The other name of a hard link.
    same_as: Option<PathBuf>,
    /// In seconds since 1970.
    modified: Option<i64>,
}
