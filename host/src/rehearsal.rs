//! Whether this process is in a rehearsal's copy of its host.
//!
//! Nothing's safety rests on it: the copy has no way out. It lets a module leave out what would only fail there.

use std::path::Path;
use std::sync::LazyLock;

/// The rehearsal's own files. Only a copy has this folder, since its `/dev` is its own.
pub const FOLDER: &str = "/dev/hostwright-rehearsal";
/// The host's own `mountinfo`. The copy's has only overlays.
pub const MOUNTS_OF_HOST: &str = "/dev/hostwright-rehearsal/mountinfo";

pub fn is_inside() -> bool {
    static IS_INSIDE: LazyLock<bool> = LazyLock::new(|| Path::new(FOLDER).is_dir());
    *IS_INSIDE
}
