//! Whether this process is in a rehearsal's copy of its host.
//!
//! Nothing's safety rests on it: the copy has no way out. It lets a module leave out what would only fail there.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::LazyLock;

/// The rehearsal's own files. Only a copy has this folder, since its `/dev` is its own.
pub const FOLDER: &str = "/dev/hostwright-rehearsal";
/// The host's own `mountinfo`. The copy's has only overlays.
pub const MOUNTS_OF_HOST: &str = "/dev/hostwright-rehearsal/mountinfo";
/// Takes a unit's name, and answers with the state that the unit would have.
pub const UNIT_STATES: &str = "/dev/hostwright-rehearsal/unit-states";

pub fn is_inside() -> bool {
    static IS_INSIDE: LazyLock<bool> = LazyLock::new(|| Path::new(FOLDER).is_dir());
    *IS_INSIDE
}

/// What a module would ask systemd's own socket.
pub fn active_state(unit: &str) -> io::Result<String> {
    let mut socket = UnixStream::connect(UNIT_STATES)?;
    socket.write_all(unit.as_bytes())?;
    socket.shutdown(Shutdown::Write)?;
    io::read_to_string(socket)
}
