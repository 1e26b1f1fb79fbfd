//! What a cluster cannot spare.

use std::collections::BTreeSet;

use hostwright_kubeapi::Metadata;
use hostwright_lang::{Error, Result};
use hostwright_proto::kubeadm_reading_result::Member;
use serde::Deserialize;

use super::super::view::{self, View};

pub(super) const REPLICAS: &str = "/apis/longhorn.io/v1beta2/replicas";
const VOLUMES_NAMED: usize = 10;

/// One copy of a Longhorn volume.
#[derive(Deserialize)]
pub(super) struct Replica {
    #[serde(default)]
    metadata: Metadata,
    spec: ReplicaSpec,
}

/// A time is empty until it has come.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReplicaSpec {
    volume_name: String,
    #[serde(rename = "nodeID")]
    node: String,
    healthy_at: String,
    last_healthy_at: String,
    failed_at: String,
}

impl Replica {
    fn has_data(&self) -> bool {
        [&self.spec.healthy_at, &self.spec.last_healthy_at, &self.spec.failed_at].iter().any(|time| !time.is_empty())
    }

    fn is_healthy(&self) -> bool {
        !self.spec.healthy_at.is_empty() && self.spec.failed_at.is_empty() && self.metadata.deletion_timestamp.is_none()
    }
}

/// A node's member of etcd. One that never started has no name, and one that was set up by hand may have another.
pub(super) fn member_of<'a>(view: &'a View, name: &str, addresses: &[String]) -> Option<&'a Member> {
    let own = || addresses.iter().chain(view.node(name).into_iter().flat_map(|node| &node.addresses));
    let is_there = |member: &&Member| {
        view.node(&member.name).is_none() && member.hosts().any(|host| own().any(|address| address == host))
    };
    view.members.iter().find(|member| member.name == name).or_else(|| view.members.iter().find(is_there))
}

/// Refuses to take away the last control plane, or etcd's majority.
pub(super) fn check_control_plane(view: &View, name: &str, member: Option<&Member>) -> Result<()> {
    let is_control_plane = member.is_some() || view.node(name).is_some_and(|node| node.is_control_plane);
    let voters = view.members.iter().filter(|other| !other.is_learner && Some(*other) != member);
    let (healthy, all) = (voters.clone().filter(|other| other.flaw.is_none()).count(), voters.count());
    let has_another = view.nodes.iter().any(|node| node.name != name && node.is_control_plane && node.is_ready());
    if is_control_plane && (!has_another || (member.is_some() && all == 0)) {
        let error =
            Error::new(format!("{name} is the last control plane that works, and the cluster would end with it"));
        return Err(error.hint("join another first. To destroy the cluster, run `kubeadm reset` on each host"));
    }
    if member.is_some() && healthy <= all / 2 {
        let flaws = Vec::from_iter(view::etcd_flaws(&view.members)).join("; ");
        let error = Error::new(format!("without {name}, etcd would lose its quorum, with {healthy} of {all}: {flaws}"));
        return Err(error.hint("mend the unhealthy member, or remove that one first"));
    }
    Ok(())
}

/// Whether the address by which all nodes reach the API leads to this one alone.
pub(super) fn is_the_endpoint(view: &View, name: &str, member: Option<&Member>, endpoint: &[String]) -> bool {
    let of_node = view.node(name).into_iter().flat_map(|node| &node.addresses).map(String::as_str);
    let own: Vec<_> = of_node.chain(member.into_iter().flat_map(Member::hosts)).collect();
    !endpoint.is_empty() && endpoint.iter().all(|address| own.contains(&address.as_str()))
}

/// Refuses if a Longhorn volume has data on the node, and no healthy replica on another that is ready.
pub(super) fn check_replicas(view: &View, name: &str, replicas: &[Replica]) -> Result<()> {
    let mut lost = BTreeSet::new();
    for replica in replicas.iter().filter(|replica| replica.spec.node == name && replica.has_data()) {
        lost.insert(replica.spec.volume_name.as_str());
    }
    for replica in replicas.iter().filter(|replica| replica.spec.node != name && replica.is_healthy()) {
        if view.node(&replica.spec.node).is_some_and(|node| node.is_ready()) {
            lost.remove(replica.spec.volume_name.as_str());
        }
    }
    if lost.is_empty() {
        return Ok(());
    }
    let named = Vec::from_iter(lost.iter().take(VOLUMES_NAMED).copied()).join(", ");
    let error = Error::new(format!("{name} has the last replica of {} of Longhorn's volumes: {named}", lost.len()));
    Err(error.hint("have Longhorn evict the node or rebuild those volumes elsewhere, or delete them, and run again"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::super::view::sample;
    use super::*;

    #[track_caller]
    fn assert_refusal(found: Result<()>, expected: &str, case: &str) {
        let said = found.err().map(|error| error.message().to_owned()).unwrap_or_default();
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{case}: {said}");
    }

    #[test]
    fn keeps_a_control_plane_and_a_quorum() {
        for (nodes, refusal) in [
            ("cp1, cp2, cp3", ""),
            ("cp1 down, cp2, cp3", ""),
            ("cp1, cp2", ""),
            ("cp1, cp2, cp3, cp4 down", ""),
            ("cp1 down, cp2 down, cp3, cp4, cp5", ""),
            ("cp1 unstarted, cp2", ""),
            ("cp1, cp2, cp3 unstarted", ""),
            ("w1, cp1, cp2, cp3 down", ""),
            ("cp1, cp2, cp3 down", "would lose its quorum, with 1 of 2"),
            ("cp1, cp2, cp3, cp4 sick, cp5 sick", "with 2 of 4"),
            ("cp1, w1", "the last control plane"),
            ("cp1 deleted, w1", "the last control plane"),
            ("cp1, cp2 unstarted", "the last control plane"),
        ] {
            let (view, name) = (sample("1.34.3", nodes), &nodes[..nodes.find([' ', ',']).unwrap()]);
            assert_refusal(check_control_plane(&view, name, member_of(&view, name, &[])), refusal, nodes);
        }
    }

    #[test]
    fn finds_a_member_by_address_only_if_it_is_no_other_nodes() {
        let view = sample("1.34.3", "cp1, cp2 unstarted deleted");
        let id = |name, address: &str| member_of(&view, name, &[address.into()]).map(|member| member.id.as_str());
        assert_eq!([id("cp2", "192.0.2.1"), id("cp2", "192.0.2.9"), id("old", "192.0.2.0")], [Some("1"), None, None]);
    }

    #[test]
    fn knows_the_endpoint_from_a_name_for_several() {
        let view = sample("1.34.3", "cp1, cp2");
        for (endpoint, expected) in
            [("192.0.2.0", true), ("192.0.2.0 192.0.2.1", false), ("192.0.2.99", false), ("", false)]
        {
            let addresses = Vec::from_iter(endpoint.split_whitespace().map(String::from));
            assert_eq!(is_the_endpoint(&view, "cp1", None, &addresses), expected, "{endpoint}");
        }
    }

    #[test]
    fn keeps_a_volumes_last_replica() {
        let view = sample("1.34.3", "w1, w2, w3 down");
        for (replicas, refusal) in [
            ("w1 healthyAt, w2 healthyAt", ""),
            ("w2 healthyAt", ""),
            ("w1", ""),
            ("w1 healthyAt", "the last replica of 1 of Longhorn's volumes: data"),
            ("w1 healthyAt failedAt", "the last replica"),
            ("w1 healthyAt, w1 healthyAt", "of 1 of"),
            ("w1 healthyAt, w2", "the last replica"),
            ("w1 healthyAt, w2 healthyAt failedAt", "the last replica"),
            ("w1 healthyAt, w3 healthyAt", "the last replica"),
            ("w1 healthyAt, gone healthyAt", "the last replica"),
        ] {
            let replica = |words: &str| {
                let mut words = words.split(' ');
                let mut spec = json!({"volumeName": "data", "nodeID": words.next(), "healthyAt": "", "failedAt": ""});
                words.for_each(|time| spec[time] = "2025-01-01T00:00:00Z".into());
                Replica::deserialize(&json!({"spec": spec})).unwrap()
            };
            let list = Vec::from_iter(replicas.split(", ").map(replica));
            assert_refusal(check_replicas(&view, "w1", &list), refusal, replicas);
        }
        assert_refusal(check_replicas(&view, "w1", &[]), "", "no Longhorn");
    }
}
