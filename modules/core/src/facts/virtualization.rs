//! Whether the host is a guest, and of what.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde_json::json;

use super::{Gathering, read};

/// A DMI file, how its text begins, and the hypervisor that this shows.
const FIRMWARE_SIGNS: [(&str, &str, &str); 19] = [
    ("product_name", "OpenStack", "openstack"),
    ("product_name", "VMware", "VMware"),
    ("product_name", "RHEV Hypervisor", "RHEV"),
    ("sys_vendor", "oVirt", "oVirt"),
    ("product_name", "KVM", "kvm"),
    ("product_name", "Bochs", "kvm"),
    ("product_name", "AHV", "kvm"),
    ("bios_vendor", "Xen", "xen"),
    ("bios_vendor", "innotek GmbH", "virtualbox"),
    ("sys_vendor", "KubeVirt", "KubeVirt"),
    ("sys_vendor", "QEMU", "kvm"),
    ("sys_vendor", "Amazon EC2", "kvm"),
    ("sys_vendor", "DigitalOcean", "kvm"),
    ("sys_vendor", "Google", "kvm"),
    ("sys_vendor", "Hetzner", "kvm"),
    ("sys_vendor", "Scaleway", "kvm"),
    ("sys_vendor", "Nutanix", "kvm"),
    ("product_name", "Virtual Machine", "VirtualPC"),
    ("sys_vendor", "Parallels", "parallels"),
];

pub(super) fn collect(gathering: &mut Gathering) {
    let declared = read("/run/systemd/container").or_else(|| {
        let environment = read("/proc/1/environ")?;
        environment.split('\0').find_map(|variable| variable.strip_prefix("container=")).map(Into::into)
    });
    let container = declared.as_deref().or(Path::new("/.dockerenv").exists().then_some("docker"));
    let mut guest = Vec::new();
    match container {
        Some(known @ ("docker" | "lxc" | "podman")) => guest.extend([known, "container"]),
        Some(other) => guest.extend(["container", other]),
        None => {}
    }
    let shows = |(file, start, _): &&(&str, &str, &str)| {
        read(Path::new("/sys/class/dmi/id").join(file)).is_some_and(|text| text.starts_with(start))
    };
    guest.extend(FIRMWARE_SIGNS.iter().find(shows).map(|sign| sign.2));
    let mut host = Vec::new();
    if Path::new("/proc/xen").exists() && !guest.contains(&"xen") {
        let controls = read("/proc/xen/capabilities").is_some_and(|capabilities| capabilities.contains("control_d"));
        if controls { &mut host } else { &mut guest }.push("xen");
    }
    let modules = [("kvm", "kvm"), ("vboxdrv", "virtualbox")].into_iter();
    host.extend(
        modules
            .filter(|(module, _)| Path::new(&format!("/sys/module/{module}/initstate")).exists())
            .map(|(_, name)| name),
    );
    if guest.is_empty() && host.is_empty() && Path::new("/sys/module/virtio/initstate").exists() {
        guest.push("kvm");
    }
    let (kind, role) =
        guest.first().map(|kind| (*kind, "guest")).or(host.first().map(|kind| (*kind, "host"))).unwrap_or(("NA", "NA"));
    gathering.set_all(json!({
        "virtualization_type": kind,
        "virtualization_role": role,
        "virtualization_tech_guest": guest,
        "virtualization_tech_host": host,
    }));
}

pub(super) fn chroot(gathering: &mut Gathering) {
    let identity = |path: &str| Path::new(path).metadata().ok().map(|root| (root.dev(), root.ino()));
    let differs = identity("/proc/1/root/.").is_some_and(|first| Some(first) != identity("/"));
    gathering.set("is_chroot", differs || std::env::var_os("debian_chroot").is_some());
}
