//! How a host stands with a cluster, and which of those states are for a person to sort out.

use hostwright_proto::KubeadmCluster;
use hostwright_proto::kubeadm_join_result::Found;

use super::evidence::{Evidence, STATIC_PODS};

const RESET: &str = "run `kubeadm reset` on it, which destroys what it has of a cluster, and run again";
const REJOIN: &str = "kubeadm_join with `rejoin: true` resets it and joins it afresh";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) found: Found,
    /// Why nothing may be done to the host, and what to do.
    pub(super) refusal: Option<String>,
}

pub(super) fn of(host: &Evidence, cluster: &KubeadmCluster, wants_control_plane: bool) -> Standing {
    let name = &host.node_name;
    let (found, refusal) = if host.ca_hash.as_ref().is_some_and(|own| *own != cluster.ca_hash) {
        (
            Found::OtherCluster,
            Some(format!(
                "this host belongs to another cluster: its certificate authority is not that of {}. To move it, {RESET}",
                cluster.endpoint
            )),
        )
    } else if !host.has_kubelet_conf {
        before_kubelet(host, cluster, wants_control_plane)
    } else if host.ca_hash.is_none() {
        (Found::HalfJoined, Some(half(host, "it has kubelet.conf but no ca.crt", false)))
    } else if host.is_expired {
        (
            Found::Deleted,
            Some(format!(
                "the kubelet's certificate has expired: make it a new kubelet.conf with `kubeadm kubeconfig user --org system:nodes --client-name system:node:{name}` on a control plane. Or {REJOIN}"
            )),
        )
    } else if host.is_control_plane() || cluster.node.is_some_and(|node| node.is_control_plane) {
        as_control_plane(host, cluster)
    } else if wants_control_plane {
        (
            Found::Joined,
            Some(format!("{name} is a worker. To make it a control plane, first remove it with `state: absent`")),
        )
    } else if cluster.node.is_none() {
        (Found::Deleted, None)
    } else {
        (Found::Joined, None)
    };
    Standing { found, refusal }
}

impl Standing {
    /// Whether it is refused for something that a reset, and the removal of its member of etcd, put right.
    pub(super) fn needs_reset(&self, cluster: &KubeadmCluster, wants_control_plane: bool) -> bool {
        let has_stale_member = wants_control_plane
            && cluster.is_etcd_member == Some(true)
            && !cluster.node.is_some_and(|node| node.is_ready);
        self.refusal.is_some()
            && match self.found {
                Found::HalfJoined | Found::Deleted => true,
                Found::Clean => has_stale_member,
                _ => false,
            }
    }
}

fn before_kubelet(host: &Evidence, cluster: &KubeadmCluster, wants_control_plane: bool) -> (Found, Option<String>) {
    let name = &host.node_name;
    if let Some(remains) = remains(host) {
        return (Found::HalfJoined, Some(half(host, &remains, cluster.is_etcd_member != Some(false))));
    }
    let refusal = if cluster.node.is_some_and(|node| node.is_ready) {
        Some(format!("a ready node has the name {name} already: give this host another host name or node_name"))
    } else if wants_control_plane && cluster.is_etcd_member == Some(true) {
        Some(format!(
            "etcd still has a member {name} from an earlier host: kubeadm_join removes it, with `state: absent` or `rejoin: true`"
        ))
    } else if wants_control_plane && !cluster.has_shared_endpoint {
        Some("the cluster was made without controlPlaneEndpoint, so it takes no further control plane".into())
    } else {
        None
    };
    (if host.ca_hash.is_some() || host.has_bootstrap_conf { Found::HalfJoined } else { Found::Clean }, refusal)
}

/// What a host with no kubelet.conf has of a control plane.
pub(super) fn remains(host: &Evidence) -> Option<String> {
    if host.is_control_plane() {
        Some(format!("it has the manifests of {}", host.static_pods.join(", ")))
    } else {
        host.has_etcd_data.then(|| "it has etcd's data in /var/lib/etcd".into())
    }
}

fn as_control_plane(host: &Evidence, cluster: &KubeadmCluster) -> (Found, Option<String>) {
    let is_wanted = |pod: &&str| *pod != "etcd" || !cluster.has_external_etcd;
    let lacking: Vec<_> =
        STATIC_PODS.into_iter().filter(is_wanted).filter(|pod| !host.static_pods.contains(pod)).collect();
    let flaw = match cluster.node {
        _ if !lacking.is_empty() => format!("it lacks the manifest of {}", lacking.join(", ")),
        _ if cluster.is_etcd_member == Some(false) => "it is not a member of etcd".into(),
        None => {
            let remedy = format!("restart its kubelet, and give it the label {}", hostwright_kubeapi::CONTROL_PLANE);
            return (
                Found::Deleted,
                Some(format!(
                    "the control plane {} was deleted from the cluster: {remedy}. Or {REJOIN}",
                    host.node_name
                )),
            );
        }
        Some(node) if !node.is_control_plane => "its node is not marked as a control plane".into(),
        Some(_) => return (Found::Joined, None),
    };
    (Found::HalfJoined, Some(half(host, &flaw, cluster.is_etcd_member != Some(false))))
}

/// The refusal of a half-joined host that may hold something of value.
pub(super) fn half(host: &Evidence, flaw: &str, may_be_in_etcd: bool) -> String {
    let member = if may_be_in_etcd { "remove its etcd member if it has one, then " } else { "" };
    let earlier = host.failure.as_ref().map(|failure| format!("\nEarlier, {failure}")).unwrap_or_default();
    format!(
        "this host is half-joined: {flaw}. Nothing was reset. Mend that; or, to start it afresh, {member}{RESET}. If the cluster has another control plane, {REJOIN}{earlier}"
    )
}

#[cfg(test)]
mod tests {
    use hostwright_proto::kubeadm_cluster::Node;

    use super::*;

    #[test]
    fn tells_the_states_apart() {
        use Found::*;
        for (facts, expected, refusal) in [
            ("", Clean, ""),
            ("node", Clean, ""),
            ("node ready", Clean, "a ready node has the name"),
            ("wants member", Clean, "etcd still has a member"),
            ("wants no-endpoint", Clean, "without controlPlaneEndpoint"),
            ("ca", HalfJoined, ""),
            ("bootstrap", HalfJoined, ""),
            ("wants ca three failed", HalfJoined, "Earlier, it broke"),
            ("wants etcd-data", HalfJoined, "etcd's data"),
            ("other-ca", OtherCluster, "another cluster"),
            ("other-ca kubelet node ready", OtherCluster, "another cluster"),
            ("ca kubelet node", Joined, ""),
            ("ca kubelet", Deleted, ""),
            ("ca kubelet node expired", Deleted, "has expired"),
            ("wants ca kubelet node", Joined, "is a worker"),
            ("wants ca kubelet node three", HalfJoined, "lacks the manifest of etcd"),
            ("wants ca kubelet node three marked external", Joined, ""),
            ("wants ca kubelet node four member", HalfJoined, "not marked"),
            ("wants ca kubelet node four marked", HalfJoined, "not a member of etcd"),
            ("wants ca kubelet four member", Deleted, "was deleted"),
            ("ca kubelet node four marked member", Joined, ""),
        ] {
            let has = |fact: &str| facts.split(' ').any(|own| own == fact);
            let host = Evidence {
                node_name: "n".into(),
                ca_hash: ["ca", "other-ca"].into_iter().find(|ca| has(ca)).map(Into::into),
                has_kubelet_conf: has("kubelet"),
                has_bootstrap_conf: has("bootstrap"),
                static_pods: STATIC_PODS[..3 * usize::from(has("three")) + 4 * usize::from(has("four"))].into(),
                has_etcd_data: has("etcd-data"),
                is_expired: has("expired"),
                failure: has("failed").then(|| "it broke".into()),
            };
            let cluster = KubeadmCluster {
                ca_hash: "ca".into(),
                has_shared_endpoint: !has("no-endpoint"),
                has_external_etcd: has("external"),
                node: has("node").then(|| Node { is_ready: has("ready"), is_control_plane: has("marked") }),
                is_etcd_member: (!has("external")).then(|| has("member")),
                ..Default::default()
            };
            let standing = of(&host, &cluster, has("wants"));
            assert_eq!(standing.found, expected, "{facts}");
            let is_beyond_a_reset =
                ["", "a ready node has the name", "without controlPlaneEndpoint", "another cluster", "is a worker"];
            assert_eq!(standing.needs_reset(&cluster, has("wants")), !is_beyond_a_reset.contains(&refusal), "{facts}");
            let said = standing.refusal.unwrap_or_default();
            assert!(said.contains(refusal) && said.is_empty() == refusal.is_empty(), "{facts}: {said}");
        }
    }
}
