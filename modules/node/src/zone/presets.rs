//! What the parts of a cluster need of a node's firewall.

use hostwright_core_modules::firewall::rule::{self, Rule};
use hostwright_proto::firewall_zone::Preset;

/// Pod traffic is forwarded, so open ports do nothing for it: its interfaces must be in this zone.
const TRUSTED: &str = "trusted";
const CALICO_PODS: &str = "calico-pods";

pub(super) fn rules(preset: Preset, zone: &str) -> Vec<Rule> {
    // A final `+` is a wildcard.
    let (ports, protocols, interfaces) = match preset {
        Preset::Unspecified => ("", "", ""),
        Preset::ControlPlane => ("6443/tcp 2379-2380/tcp 10250/tcp 10257/tcp 10259/tcp", "", ""),
        Preset::Worker => ("10250/tcp 10256/tcp 30000-32767/tcp 30000-32767/udp", "", ""),
        Preset::Flannel => ("8472/udp", "", "flannel.1 cni0"),
        Preset::Calico => (
            "179/tcp 5473/tcp 4789/udp 51820-51821/udp",
            // IP in IP, whose name differs between distributions.
            "4",
            "tunl0 vxlan.calico vxlan-v6.calico wireguard.cali wg-v6.cali",
        ),
        Preset::Cilium => (
            "4240/tcp 4244/tcp 6081/udp 8472/udp 51871/udp",
            "",
            "cilium_host cilium_net cilium_vxlan cilium_geneve cilium_wg0 lxc+",
        ),
        Preset::Longhorn => ("2049/tcp 3260/tcp 9500-9503/tcp", "", ""),
    };
    let lists = [(zone, rule::PORT, ports), (zone, "protocol", protocols), (TRUSTED, rule::INTERFACE, interfaces)];
    let each = |(zone, kind, values): (_, _, &'static str)| {
        values.split_whitespace().map(move |one| rule::new(zone, kind, one))
    };
    let mut rules = Vec::from_iter(lists.into_iter().flat_map(each));
    if preset == Preset::Calico {
        rules.extend(calico_pods());
    }
    rules
}

/// Within a subnet Calico uses no tunnel, so what other nodes and their pods send arrives on the node's own interface.
/// Only a policy forwards that to another zone. It must not be `trusted`, which may hold a way into other networks.
fn calico_pods() -> [Rule; 5] {
    let policy = format!("{}to-{CALICO_PODS}", rule::POLICY);
    [
        rule::new(CALICO_PODS, rule::TARGET, "ACCEPT"),
        rule::new(CALICO_PODS, rule::INTERFACE, "cali+"),
        rule::new(&policy, rule::TARGET, "ACCEPT"),
        rule::new(&policy, "ingress-zone", "ANY"),
        rule::new(&policy, "egress-zone", CALICO_PODS),
    ]
}
