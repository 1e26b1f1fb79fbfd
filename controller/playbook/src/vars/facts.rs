//! Which of a host's facts are kept. They become variables, and a host must not steer a connection, or replace a
//! variable of the playbook's, by what it reports.

/// Among a host's stored facts once a play has gathered them, as in Ansible's cache. It is no variable.
pub const GATHERED: &str = "_ansible_facts_gathered";
/// Among them too: those of other names that bridged modules have returned. As variables they are the weakest of all.
pub(super) const RETURNED: &str = "_hostwright_returned";
const LANGUAGES_OWN: [&str; 8] = ["environment", "lookup", "now", "omit", "q", "query", "undef", "vars"];
/// Facts that Ansible injects although their names lack the `ansible_` prefix.
const UNPREFIXED: [&str; 7] = [
    "gather_subset",
    "module_setup",
    "discovered_interpreter_python",
    "packages",
    "services",
    "mount_points",
    "aggregate_mounts",
];
const CONNECTION_NAMES: [&str; 13] = [
    "connection",
    "executable",
    "host",
    "port",
    "user",
    "password",
    "timeout",
    "remote_tmp",
    "async_dir",
    "host_key_checking",
    "pipelining",
    "facts",
    "managed",
];
const CONNECTION_FAMILIES: [&str; 10] = [
    "hashi_vault_",
    "interpreter_",
    "ssh_",
    "become",
    "sudo",
    "su_",
    "private_key",
    "shell_",
    "package_use",
    "search_path",
];

pub(crate) fn may_be_variable(name: &str) -> bool {
    let Some(rest) = name.strip_prefix("ansible_") else {
        return UNPREFIXED.contains(&name) || name.starts_with("getent_");
    };
    let steers = CONNECTION_NAMES.contains(&rest)
        || rest.ends_with("_interpreter")
        || CONNECTION_FAMILIES.iter().any(|family| rest.starts_with(family));
    !steers || rest.starts_with("ssh_host_key_") && rest.contains("_public")
}

/// Whether a bridged module's fact of another name may be a variable at all.
pub(super) fn may_be_returned(name: &str) -> bool {
    !LANGUAGES_OWN.contains(&name) && !["ansible_", "hostwright_", "_"].iter().any(|start| name.starts_with(start))
}

/// A fact's key in `ansible_facts`.
pub(super) fn namespaced(name: &str) -> &str {
    name.strip_prefix("ansible_").filter(|rest| *rest != "local").unwrap_or(name)
}

/// The name with the `ansible_` prefix if it lacks that, and otherwise without.
pub(super) fn other_spelling(name: &str) -> String {
    name.strip_prefix("ansible_").map_or_else(|| format!("ansible_{name}"), str::to_owned)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_host_cannot_steer_by_its_facts() {
        for name in [
            "ansible_host",
            "ansible_ssh_common_args",
            "ansible_become_exe",
            "ansible_ssh_host_key_checking",
            "ansible_hashi_vault_addr",
            "mirror",
        ] {
            assert!(!super::may_be_variable(name), "{name}");
        }
        for name in ["ansible_hostname", "ansible_user_id", "ansible_ssh_host_key_rsa_public", "module_setup"] {
            assert!(super::may_be_variable(name), "{name}");
        }
    }
}
