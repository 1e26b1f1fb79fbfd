//! Tells a misspelt module from a real one that hostwright lacks.

use hostwright_lang::{Error, suggest};

/// The names of Ansible's own modules, and of those in its usual collections that look like a slip for one of ours.
const REAL_NAMES: &str = include_str!("foreign_names.txt");

pub enum Unknown {
    /// No such module exists, so Ansible would refuse the whole playbook.
    Misspelt(Error),
    Unsupported(Error),
}

pub fn explain_unknown(name: &str) -> Unknown {
    let bare = super::without_builtin_prefix(name);
    let short = super::short_name(name);
    let is_real = REAL_NAMES.lines().any(|real| real == short);
    let ours = || super::modules().iter().flat_map(|module| &module.spec.names).map(String::as_str);
    let near = if bare.contains('.') {
        // Only a slip in the namespace is certain: any collection may have a module whose name is close to one of ours.
        suggest(name, ours().filter(|full| super::short_name(full) == short && full.len().abs_diff(name.len()) <= 1))
    } else {
        // A playbook's own module may well be called `disks`, which is no slip for a node module.
        let of_ansible = super::modules().iter().filter(|module| !module.is_our_own());
        suggest(bare, of_ansible.flat_map(|module| &module.spec.names).map(|name| super::short_name(name)))
            .filter(|_| !is_real)
    };
    match near {
        Some(near) => Unknown::Misspelt(
            Error::new(format!("there is no module '{name}'")).hint(format!("did you mean '{near}'?")),
        ),
        None => Unknown::Unsupported(
            Error::new(format!("hostwright has no module '{name}' of its own"))
                .hint("`hostwright doc` lists those that it has, and `ansible-doc` describes the others"),
        ),
    }
}
