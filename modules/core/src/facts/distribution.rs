//! Which Linux this is.

use std::path::Path;

use serde_json::{Value, json};

use super::{Gathering, assigned, read};

/// The `ID` in os-release, and Ansible's names for the distribution and its family.
const KNOWN: [(&str, &str, &str); 15] = [
    ("almalinux", "AlmaLinux", "RedHat"),
    ("alpine", "Alpine", "Alpine"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Archlinux", "Archlinux"),
    ("centos", "CentOS", "RedHat"),
    ("debian", "Debian", "Debian"),
    ("fedora", "Fedora", "RedHat"),
    ("flatcar", "Flatcar", "Flatcar"),
    ("ol", "OracleLinux", "RedHat"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("raspbian", "Debian", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("ubuntu", "Ubuntu", "Debian"),
];

pub fn os_release() -> String {
    read("/etc/os-release").or_else(|| read("/usr/lib/os-release")).unwrap_or_default()
}

pub(super) fn collect(gathering: &mut Gathering) {
    gathering.set_all(describe(
        &os_release(),
        read("/etc/debian_version").as_deref(),
        read("/etc/redhat-release").as_deref(),
    ));
}

/// The distribution's name and its family's.
pub fn identify(os_release: &str) -> (&str, &str) {
    let field = |name| assigned(os_release, name).unwrap_or_default();
    let known = |id: &str| KNOWN.iter().find(|known| known.0 == id);
    let name = known(field("ID")).map_or(assigned(os_release, "NAME").unwrap_or("OtherLinux"), |known| known.1);
    let family = [field("ID")].into_iter().chain(field("ID_LIKE").split(' ')).find_map(known);
    (name, family.map_or(name, |known| known.2))
}

pub(super) fn describe(os_release: &str, debian_version: Option<&str>, redhat_release: Option<&str>) -> Value {
    let field = |name| assigned(os_release, name).filter(|value| !value.is_empty());
    let (name, family) = identify(os_release);
    let point_release =
        debian_version.filter(|version| name == "Debian" && version.starts_with(|c: char| c.is_ascii_digit()));
    let version = point_release.or(field("VERSION_ID")).unwrap_or("NA");
    fn bracketed(text: &str) -> Option<&str> {
        text.rsplit_once('(')?.1.strip_suffix(')')
    }
    let stream = field("NAME").filter(|name| name.ends_with(" Stream")).map(|_| "Stream");
    let codename = stream
        .or(field("VERSION_CODENAME"))
        .or(field("VERSION").and_then(bracketed))
        .or(redhat_release.and_then(bracketed));
    let (variety, path) =
        if redhat_release.is_some() { ("RedHat", "/etc/redhat-release") } else { (family, "/etc/os-release") };
    let mut facts = json!({
        "distribution": name,
        "distribution_cpe_name": field("CPE_NAME"),
        "distribution_file_parsed": true,
        "distribution_file_path": path,
        "distribution_file_variety": variety,
        "distribution_major_version": version.split('.').next(),
        "distribution_release": codename.unwrap_or("NA"),
        "distribution_version": version,
        "os_family": family,
    });
    if let Some((_, minor)) = point_release.and_then(|version| version.split_once('.')) {
        facts["distribution_minor_version"] = minor.into();
    }
    facts
}

pub(super) fn pkg_mgr(gathering: &mut Gathering) {
    let has = |program: &str| Path::new("/usr/bin").join(program).exists();
    let manager = match identify(&os_release()).1 {
        "Debian" => "apt",
        "RedHat" if Path::new("/run/ostree-booted").exists() => "atomic_container",
        "RedHat" if Path::new("/usr/bin/dnf").canonicalize().is_ok_and(|dnf| dnf.ends_with("dnf5")) => "dnf5",
        "RedHat" if has("dnf") || has("microdnf") => "dnf",
        _ => ["zypper", "pacman", "apk", "dnf", "yum", "apt"]
            .into_iter()
            .find(|program| has(program))
            .unwrap_or("unknown"),
    };
    gathering.set("pkg_mgr", manager);
}
