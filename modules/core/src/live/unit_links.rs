//! Whether a unit is enabled or masked, as the links that make it so.
//!
//! `systemctl enable` would not bring back a link that was made by hand, and needs the unit's file.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::node;
use hostwright_host::{Context, expand};
use hostwright_ostext::{from_os, to_path};
use hostwright_proto::{Subject, UnitScope};

use super::{Kind, Move, Properties, Undoing, claim, name, properties, units};
use crate::storage::device::entries;

const COUNT: &str = "links";
const MASK: &str = "/dev/null";

pub(super) struct UnitLinks;

impl Kind for UnitLinks {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::UnitEnabled(_) | Claim::UnitMasked(_))
    }

    /// Each link's path, with its target.
    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        let unit = units::task(name(subject));
        let wants_masks = matches!(claim(subject), Some(Claim::UnitMasked(_)));
        let mut links = Properties::new();
        for folder in folders(unit.scope(), context) {
            collect(&folder, unit.name(), &mut links);
        }
        links.retain(|_, target| (target == MASK) == wants_masks);
        if !wants_masks && unit.scope() == UnitScope::System {
            collect_runlevels(unit.name().trim_end_matches(".service"), &mut links);
        }
        // A unit with no link exists all the same.
        links.insert(COUNT.into(), links.len().to_string());
        Ok(links)
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        let mut scopes = Vec::new();
        for change in moves {
            let now = self.read(change.subject, door)?;
            for (link, _) in links(&now).filter(|(link, target)| change.wants(link) != *target) {
                let link = to_path(link);
                door.remove_file(&link).cannot("remove", &link)?;
                if is_dependency_folder(node::parent(&link)) {
                    // As systemctl does. It fails for a folder that has other links.
                    let _ = door.remove_empty_folder(node::parent(&link));
                }
            }
            for (link, target) in links(change.wanted).filter(|(link, target)| now.get(*link) != Some(target)) {
                let link = to_path(link);
                door.make_folders(node::parent(&link), 0o755).cannot("make the folder of", &link)?;
                door.make_link(&link, to_path(target)).cannot("make the link", &link)?;
            }
            scopes.push(units::task(change.name()).scope());
        }
        scopes.dedup();
        scopes.into_iter().try_for_each(|scope| units::reload_manager(scope, door))
    }
}

fn links(state: &Properties) -> impl Iterator<Item = (&String, &String)> {
    state.iter().filter(|(name, _)| *name != COUNT)
}

/// In the words of the `systemd` module. A link that starts an init script begins with `S`, and one that stops it with `K`.
pub(super) fn summary(property: &str, state: &Properties) -> Properties {
    let is_on = links(state).any(|(link, _)| !link.starts_with("/etc/rc") || link.contains(".d/S"));
    properties(&[(property, if is_on { "true" } else { "false" })])
}

fn folders(scope: UnitScope, context: &Context) -> [PathBuf; 2] {
    match scope {
        UnitScope::User => {
            let config = expand::variable("XDG_CONFIG_HOME", context.environment).unwrap_or_else(|| "~/.config".into());
            let runtime = format!("/run/user/{}", nix::unistd::geteuid());
            [config, runtime].map(|base| expand::path(&base, context.environment).join("systemd/user"))
        }
        UnitScope::Global => ["/etc/systemd/user", "/run/systemd/user"].map(Into::into),
        UnitScope::System | UnitScope::Unspecified => ["/etc/systemd/system", "/run/systemd/system"].map(Into::into),
    }
}

fn is_dependency_folder(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "wants" || end == "requires" || end == "upholds")
}

/// The links that have the unit's name, and its aliases.
fn collect(folder: &Path, unit: &str, links: &mut Properties) {
    for path in entries(folder) {
        if is_dependency_folder(&path) && !path.is_symlink() {
            collect(&path, unit, links);
        } else if let Ok(target) = fs::read_link(&path) {
            if path.ends_with(unit) || target.ends_with(unit) {
                links.insert(from_os(&path), from_os(&target));
            }
        } else if path.ends_with(unit) && path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
            links.insert(from_os(&path), MASK.into());
        }
    }
}

/// systemctl keeps an init script's links in step with its unit's.
fn collect_runlevels(service: &str, links: &mut Properties) {
    if !Path::new("/etc/init.d").join(service).exists() {
        return;
    }
    for path in "0123456S".chars().flat_map(|level| Vec::from_iter(entries(format!("/etc/rc{level}.d").as_ref()))) {
        if let Some(target) = fs::read_link(&path).ok().filter(|target| target.ends_with(service)) {
            links.insert(from_os(&path), from_os(&target));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_unit_has_its_own_links_and_its_aliases() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::create_dir(path("multi-user.target.wants")).unwrap();
        symlink("/lib/ssh.service", path("multi-user.target.wants/ssh.service")).unwrap();
        symlink("/lib/ssh.service", path("sshd.service")).unwrap();
        symlink("/lib/not-ssh.service", path("multi-user.target.wants/not-ssh.service")).unwrap();
        fs::write(path("ssh.service"), "[Unit]").unwrap();
        let mut links = Properties::new();
        collect(folder.path(), "ssh.service", &mut links);
        let expected = ["multi-user.target.wants/ssh.service", "sshd.service"].map(|name| from_os(path(name)));
        assert_eq!(Vec::from_iter(links.into_keys()), expected);
    }
}
