//! The project as a plan knows it: the files that were read, the inventory and the extra variables.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hostwright_common::paths;
use hostwright_inventory::Inventory;
use hostwright_lang::files_read;
use hostwright_ostext::{from_os, to_path};
use hostwright_playbook::vars::World;

use super::key::{Key, Seal};
use crate::secret_names::is_named_as_secret;

/// The working folder. A plan names what lies in it from there, so that another checkout can apply it.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| paths::absolute(Path::new(".")));

pub(super) type Files = BTreeMap<String, Seal>;

/// Each host's groups.
pub(super) type Groups = BTreeMap<String, BTreeSet<String>>;

pub(super) fn name_of(path: &Path) -> String {
    let path = paths::absolute(path);
    from_os(path.strip_prefix(&*ROOT).unwrap_or(&path))
}

pub(super) fn without_root(text: &str) -> String {
    if ROOT.parent().is_some() { text.replace(&from_os(&*ROOT), "\0project") } else { text.to_owned() }
}

pub(super) fn files_read(key: &Key) -> Files {
    files_read::so_far().iter().map(|(path, digest)| (name_of(path), key.seal(digest))).collect()
}

/// How the files differ from the plan's, in words. It takes them as they are now, and as they were when they were read.
pub(super) fn changed_files(planned: &Files, key: &Key) -> Vec<String> {
    let (read, mut changes) = (files_read(key), Vec::new());
    for (name, seal) in planned {
        let path = to_path(name);
        match files_read::digest_of(&path).map(|digest| key.seal(digest)) {
            Ok(now) if now == *seal && read.get(name).is_none_or(|then| then == seal) => {}
            Ok(_) => changes.push(format!("{name} has changed")),
            // A job's File variables and its installed roles may lie elsewhere each time.
            Err(_) if path.is_absolute() => {}
            Err(_) => changes.push(format!("{name} is gone")),
        }
    }
    let is_relocated = |name: &str, seal: &Seal| name.starts_with('/') && planned.values().any(|known| known == seal);
    let new = read.iter().filter(|(name, seal)| !planned.contains_key(*name) && !is_relocated(name, seal));
    changes.extend(new.map(|(name, _)| format!("{name} is read now, and was not then")));
    changes
}

/// What a plan keeps of a project besides its files.
pub(crate) struct Given {
    pub(super) groups: Groups,
    /// The extra variables as one text. Credentials may differ from job to job.
    pub(super) variables: String,
}

impl Given {
    pub(crate) fn of(world: &World) -> Self {
        let all = world.project.extra_vars.iter().map(|(name, value)| (name.to_string(), value.to_inert().repr()));
        let is_credential =
            |name: &str| name.starts_with("ansible_") && (is_named_as_secret(name) || name.contains("_key_"));
        let variables = BTreeMap::from_iter(all.filter(|(name, _)| !is_credential(name)));
        let variables = String::from_iter(variables.iter().map(|(name, value)| format!("{name}\0{value}\0")));
        Self { groups: groups_of(world.inventory()), variables: without_root(&variables) }
    }
}

fn groups_of(inventory: &Inventory) -> Groups {
    let groups =
        |host| inventory.groups_of(host).iter().map(ToString::to_string).filter(|name| name != "all").collect();
    inventory.host_names().map(|host| (host.to_string(), groups(host))).collect()
}

pub(super) fn changed_hosts(planned: &Groups, now: &Groups) -> Vec<String> {
    let mut changes = Vec::new();
    for (host, groups) in now {
        match planned.get(host) {
            None => changes.push(format!("the inventory has gained {host}")),
            Some(known) if known != groups => changes.push(format!("{host} is in other groups")),
            Some(_) => {}
        }
    }
    let lost = planned.keys().filter(|host| !now.contains_key(*host));
    changes.extend(lost.map(|host| format!("the inventory has lost {host}")));
    changes
}
