//! ufw keeps all that it is told in files, which go back as paths. The kernel then follows them.

use std::path::{Path, PathBuf};

use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::text::assigned;
use hostwright_host::{Context, program};

use crate::system::read_or_empty;

pub(crate) const FILES: [&str; 4] =
    ["/etc/ufw/ufw.conf", "/etc/default/ufw", "/etc/ufw/user.rules", "/etc/ufw/user6.rules"];

pub(super) fn refresh(paths: &[PathBuf], context: &Context) -> Result<()> {
    let is_touched = paths.iter().any(|path| FILES.iter().any(|file| path == Path::new(file)));
    if !is_touched || program::find("ufw", context).is_none() {
        return Ok(());
    }
    let is_enabled = assigned(&read_or_empty(FILES[0])?, "ENABLED") == Some("yes");
    // A disabled ufw leaves its first chains in the kernel, and takes this one away.
    let is_active = Step::new("iptables -w -S ufw-user-input").run(context)?.rc == 0;
    let step = match (is_enabled, is_active) {
        (true, true) => "ufw reload",
        (true, false) => "ufw --force enable",
        (false, true) => "ufw disable",
        (false, false) => return Ok(()),
    };
    Step::new(step).check(context).map(drop)
}
