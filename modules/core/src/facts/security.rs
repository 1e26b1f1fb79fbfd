//! Security modules and the host's SSH keys.

use std::path::Path;

use hostwright_host::files::selinux;
use hostwright_host::step::Step;
use serde_json::json;

use super::{Gathering, assigned, read};

pub(super) fn apparmor(gathering: &mut Gathering) {
    let enabled = Path::new("/sys/kernel/security/apparmor").exists();
    gathering.set("apparmor", json!({ "status": if enabled { "enabled" } else { "disabled" } }));
}

/// Playbooks see `capsh`'s own notation, cut at its equals sign and its commas.
pub(super) fn capabilities(gathering: &mut Gathering) {
    let printed = gathering.ask(&Step::new("capsh --print")).unwrap_or_default();
    let (listed, enforced) = match printed.lines().find_map(|line| line.strip_prefix("Current:")).map(str::trim) {
        None => (json!("N/A"), "N/A"),
        Some("=ep") => (json!([]), "False"),
        Some(current) => (current.split('=').nth(1).unwrap_or_default().split(',').map(str::trim).collect(), "True"),
    };
    gathering.set_all(json!({ "system_capabilities": listed, "system_capabilities_enforced": enforced }));
}

pub(super) fn fips(gathering: &mut Gathering) {
    gathering.set("fips", read("/proc/sys/crypto/fips_enabled").as_deref() == Some("1"));
}

pub(super) fn selinux(gathering: &mut Gathering) {
    // Playbooks read this as "the SELinux facts can be trusted".
    gathering.set("selinux_python_present", true);
    let config = read("/etc/selinux/config").filter(|_| selinux::enabled());
    gathering.set(
        "selinux",
        config.map_or(json!({ "status": "disabled" }), |config| {
            json!({
                "status": "enabled",
                "policyvers": read("/sys/fs/selinux/policyvers").and_then(|version| version.parse::<u32>().ok()),
                "config_mode": assigned(&config, "SELINUX").unwrap_or("unknown"),
                "mode": if read(selinux::ENFORCE).as_deref() == Some("1") { "enforcing" } else { "permissive" },
                "type": assigned(&config, "SELINUXTYPE").unwrap_or("unknown"),
            })
        }),
    );
}

pub(super) fn host_keys(gathering: &mut Gathering) {
    for algorithm in ["dsa", "rsa", "ecdsa", "ed25519"] {
        let Some(line) = read(format!("/etc/ssh/ssh_host_{algorithm}_key.pub")) else { continue };
        let mut words = line.split_whitespace();
        gathering.set(&format!("ssh_host_key_{algorithm}_public_keytype"), words.next());
        gathering.set(&format!("ssh_host_key_{algorithm}_public"), words.next());
    }
}
