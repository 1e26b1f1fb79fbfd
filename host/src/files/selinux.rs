//! SELinux labels, which are extended attributes.

use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, lgetxattr, setxattr};

use super::node::{self, Kind};
use crate::Context;
use crate::program::Program;

const ATTRIBUTE: &str = "security.selinux";
pub const ENFORCE: &str = "/sys/fs/selinux/enforce";

/// The user, role, type and level that a task asks for.
pub type Parts = [Option<String>; 4];

pub fn enabled() -> bool {
    Path::new(ENFORCE).exists()
}

pub fn label(path: &Path) -> Option<String> {
    read_label(|buffer| lgetxattr(path, ATTRIBUTE, buffer))
}

/// Of what a link leads to.
pub fn label_behind(link: &Path) -> Option<String> {
    read_label(|buffer| rustix::fs::getxattr(link, ATTRIBUTE, buffer))
}

fn read_label(read: impl FnOnce(&mut [u8]) -> rustix::io::Result<usize>) -> Option<String> {
    let mut buffer = [0; 4096];
    let length = enabled().then(|| read(&mut buffer).ok())??;
    Some(String::from_utf8_lossy(&buffer[..length]).trim_end_matches('\0').to_owned())
}

pub(crate) fn set_label(path: &Path, label: &str) -> io::Result<()> {
    Ok(setxattr(path, ATTRIBUTE, format!("{label}\0").as_bytes(), XattrFlags::empty())?)
}

/// The label that the policy gives a path.
pub fn default_label(path: &Path, kind: Kind, context: &Context) -> Option<String> {
    let class = match kind {
        Kind::Folder => "dir",
        Kind::Link => "lnk_file",
        Kind::File | Kind::Special => "file",
    };
    let path = node::resolve(node::parent(path)).join(path.file_name()?);
    let output = Program::tool("matchpathcon", context).ok()?.args(["-n", "-m", class]).arg(path).check().ok()?;
    Some(output.stdout.trim().to_owned()).filter(|label| label.contains(':'))
}

/// A label with some of its parts replaced.
pub fn relabel(current: &str, wanted: &Parts, default: Option<&str>) -> String {
    let mut defaults = default.unwrap_or(current).splitn(4, ':');
    let parts = current.splitn(4, ':').zip(wanted).map(|(current, wanted)| {
        let default = defaults.next().unwrap_or(current);
        match wanted.as_deref() {
            None => current,
            Some("_default") => default,
            Some(wanted) => wanted,
        }
    });
    parts.collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    #[test]
    fn replaces_only_the_parts_given() {
        let wanted = [Some("_default".into()), None, Some("etc_t".into()), None];
        let label = super::relabel("u:r:tmp_t:s0:c1,c2", &wanted, Some("system_u:object_r:usr_t:s0"));
        assert_eq!(label, "system_u:r:etc_t:s0:c1,c2");
    }
}
