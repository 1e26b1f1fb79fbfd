//! Which collectors `gather_subset` asks for.

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};

use super::{
    Gathering, devices, distribution, hardware, local, lsb, network, platform, python, security, virtualization,
    volumes,
};

pub(super) type Collect = fn(&mut Gathering);

struct Collector {
    /// Its own name, and then the facts that stand for it in `gather_subset`.
    names: &'static str,
    minimal: bool,
    collect: Collect,
    /// All the facts that it gives, if they are among the `costly_values` of `setup`.
    costly: &'static [&'static str],
}

impl Collector {
    const fn giving(self, costly: &'static [&'static str]) -> Self {
        Self { costly, ..self }
    }

    fn is_read(&self, context: &Context) -> bool {
        self.costly.is_empty() || context.reads_any(self.costly.iter().copied())
    }
}

const fn minimal(names: &'static str, collect: Collect) -> Collector {
    Collector { names, minimal: true, collect, costly: &[] }
}

const fn further(names: &'static str, collect: Collect) -> Collector {
    Collector { names, minimal: false, collect, costly: &[] }
}

/// One subset, which three collectors share so that they run side by side.
const HARDWARE: &str = "hardware devices mounts processor processor_cores processor_count";

const COLLECTORS: [Collector; 28] = [
    minimal("apparmor", security::apparmor),
    minimal("caps system_capabilities system_capabilities_enforced", security::capabilities)
        .giving(&["ansible_system_capabilities", "ansible_system_capabilities_enforced"]),
    minimal("cmdline", platform::cmdline),
    minimal("date_time", platform::date_time).giving(&["ansible_date_time"]),
    minimal(
        "distribution distribution_major_version distribution_release distribution_version os_family",
        distribution::collect,
    ),
    minimal("dns", network::dns),
    minimal("env", platform::env),
    minimal("fips", security::fips),
    minimal("local", local::collect),
    minimal("lsb", lsb::collect).giving(&["ansible_lsb"]),
    minimal("pkg_mgr", distribution::pkg_mgr),
    minimal("platform architecture kernel kernel_version machine machine_id system", platform::collect),
    minimal("python python_version", python::collect).giving(&["ansible_python", "ansible_python_version"]),
    minimal("selinux", security::selinux),
    minimal("service_mgr", platform::service_mgr),
    minimal(
        "ssh_pub_keys ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_ecdsa_public \
         ssh_host_key_ed25519_public ssh_host_key_rsa_public",
        security::host_keys,
    ),
    minimal(
        "user user_dir user_gecos user_gid user_id user_shell user_uid real_user_id effective_user_id \
         effective_group_ids",
        platform::user,
    ),
    further("chroot is_chroot", virtualization::chroot),
    further("fibre_channel_wwn", devices::fibre_channel),
    further(HARDWARE, hardware::collect),
    further(HARDWARE, devices::collect).giving(&["ansible_devices", "ansible_device_links"]),
    further(HARDWARE, volumes::collect).giving(&["ansible_lvm"]),
    further("iscsi", |gathering| hardware::initiator(gathering, "iscsi_iqn", "/etc/iscsi/initiatorname.iscsi")),
    further("loadavg", hardware::loadavg),
    further("network all_ipv4_addresses all_ipv6_addresses default_ipv4 default_ipv6 interfaces", network::collect),
    further("nvme", |gathering| hardware::initiator(gathering, "hostnqn", "/etc/nvme/hostnqn")),
    further("systemd", platform::systemd).giving(&["ansible_systemd"]),
    further(
        "virtual virtualization_role virtualization_type virtualization_tech_guest virtualization_tech_host",
        virtualization::collect,
    ),
];

/// A subset, and another that Ansible always gathers with it.
const COMPANIONS: [(&str, &str); 6] = [
    ("hardware", "platform"),
    ("network", "platform"),
    ("network", "distribution"),
    ("pkg_mgr", "distribution"),
    ("service_mgr", "platform"),
    ("service_mgr", "distribution"),
];

/// Subsets that Ansible has and we do not gather.
const UNGATHERED: [&str; 2] = ["facter", "ohai"];

pub(super) fn select(subsets: &[String], context: &Context, warnings: &mut Vec<String>) -> Result<Vec<Collect>> {
    let subsets: Vec<_> = subsets.iter().map(|subset| subset.trim()).collect();
    let is_named = |collector: &Collector, name: &str| collector.names.split_whitespace().any(|own| own == name);
    for subset in subsets.iter().filter(|subset| !subset.starts_with('!') && !["all", "min"].contains(subset)) {
        if UNGATHERED.contains(subset) {
            warnings.push(format!("gather_subset: hostwright does not gather '{subset}'"));
        } else if !COLLECTORS.iter().any(|collector| is_named(collector, subset)) {
            let mut known: Vec<_> =
                COLLECTORS.iter().filter_map(|collector| collector.names.split(' ').next()).collect();
            known.dedup();
            refuse!("Bad subset '{subset}' given: the subsets are all, min, {}", known.join(", "));
        }
    }
    let has = |subset: &str| subsets.contains(&subset);
    // Ansible starts from `min`, and from `all` only if it is named.
    let everything = (subsets.is_empty() || has("all")) && !has("!all");
    let wanted = |collector: &&Collector| {
        let asked = subsets.iter().any(|subset| is_named(collector, subset));
        let mut exclusions = subsets.iter().filter_map(|subset| subset.strip_prefix('!'));
        let excluded = exclusions.any(|name| is_named(collector, name));
        asked || (!excluded && if collector.minimal { !has("!min") } else { everything })
    };
    let is_wanted = |name| COLLECTORS.iter().filter(wanted).any(|collector| is_named(collector, name));
    let comes_along =
        |collector| COMPANIONS.iter().any(|(subset, companion)| is_named(collector, companion) && is_wanted(subset));
    let chosen = COLLECTORS.iter().filter(|collector| wanted(collector) || comes_along(collector));
    Ok(chosen.filter(|collector| collector.is_read(context)).map(|collector| collector.collect).collect())
}
