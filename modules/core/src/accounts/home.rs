//! Where a home folder goes, and making one for an account that exists without, which `usermod` cannot do.

use std::path::{Path, PathBuf};

use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::{links, node};
use hostwright_host::program::Program;
use hostwright_host::text::assigned;
use nix::unistd::User;

use crate::system::read_or_empty;

/// Where `useradd` puts it unless it is told.
pub(super) fn usual(user: &str) -> PathBuf {
    let defaults = read_or_empty("/etc/default/useradd").unwrap_or_default();
    Path::new(assigned(&defaults, "HOME").unwrap_or("/home")).join(user)
}

pub(super) fn make(user: &User, skeleton: Option<&str>, door: &Door) -> Result<()> {
    let home = &user.dir;
    links::check(home)?;
    let mode = mode(&read_or_empty("/etc/login.defs")?);
    door.make_folders(node::parent(home), 0o777).cannot("make the folder", node::parent(home))?;
    // Closed until it is filled, so that nobody can put a link in the way.
    door.make_folder(home, 0o700).cannot("make the folder", home)?;
    let skeleton = Path::new(skeleton.unwrap_or("/etc/skel"));
    if skeleton.is_dir() {
        let cp = Program::tool("cp", door)?.args(["-RPT", "--preserve=mode,timestamps", "--"]);
        cp.arg(skeleton.join(".")).arg(home).check()?;
    }
    door.set_mode(home, mode).cannot("change the mode of", home)?;
    let owner = format!("+{}:+{}", user.uid, user.gid);
    Program::tool("chown", door)?.args(["-hR", &owner, "--"]).arg(home).check().map(drop)
}

fn mode(login_defs: &str) -> u32 {
    let setting = |name: &str| {
        let value = login_defs.lines().filter_map(|line| line.strip_prefix(name)).next_back()?;
        u32::from_str_radix(value.trim(), 8).ok()
    };
    setting("HOME_MODE").unwrap_or_else(|| 0o777 & !setting("UMASK").unwrap_or(0o022))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_mode_follows_login_defs() {
        for (text, mode) in
            [("", 0o755), ("UMASK\t\t027\n#HOME_MODE 0700\n", 0o750), ("UMASK 022\nHOME_MODE\t0700\n", 0o700)]
        {
            assert_eq!(super::mode(text), mode);
        }
    }
}
