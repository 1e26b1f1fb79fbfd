//! A node leaves its cluster: for good with `state: absent`, or to join afresh with `rejoin`.
//!
//! Nodes leave one at a time, so that the `guards` of each see the cluster without those before it.

mod guards;

use std::time::Duration;

use hostwright_engine::{Performed, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::kubeadm_join::Role;
use hostwright_proto::kubeadm_reading_result::Member;
use hostwright_proto::kubeadm_step::{Act, Reset};
use hostwright_proto::{self as proto, steer, task};
use hostwright_transport::Unreachable;
use serde_json::json;

use super::control::{Control, patiently};
use super::journal::Journal;
use super::view::{self, Node, View};
use crate::context::ClusterContext;
use crate::kubeadm::survey;

/// For the cluster to notice that a kubelet has stopped.
const PATIENCE: Duration = Duration::from_secs(300);

pub(super) async fn remove(context: &ClusterContext<'_>, task: &proto::KubeadmJoin, hosts: &[Name]) -> Performed {
    if task.rejoin() {
        return Err(Error::new("`rejoin` cannot go with `state: absent`").into());
    }
    let mut journal = Journal::new(context)?;
    let ending = leave(&mut journal, task, hosts, false).await;
    if journal.result.changed {
        let membership = proto::Resource { kind: "cluster".into(), name: "membership".into() };
        let claim = Some(proto::Claim { kind: Some(proto::claim::Kind::Resource(membership)) });
        let removal = proto::Effect { claim, kind: proto::effect::Kind::Delete.into(), ..Default::default() };
        journal.result.effects.insert(0, removal);
    }
    Ok(journal.close(ending))
}

/// Leaves the host blank and its node not ready, as a join needs them. The node keeps its labels, and the host its pins.
pub(super) async fn start_afresh(
    journal: &mut Journal<'_>,
    task: &proto::KubeadmJoin,
    hosts: &[Name],
) -> Result<(), Stop> {
    leave(journal, task, hosts, true).await
}

async fn leave(
    journal: &mut Journal<'_>,
    task: &proto::KubeadmJoin,
    hosts: &[Name],
    rejoins: bool,
) -> Result<(), Stop> {
    let context = journal.context;
    let given = task.registration.as_ref().and_then(|given| given.node_name.clone());
    let question = proto::KubeadmSurvey { node_name: given.clone(), in_depth: true, ..Default::default() };
    let own = match survey::of_own_host(context, question).await {
        Err(Stop::Unreachable(cause)) if !rejoins => Err(cause),
        own => Ok(own?),
    };
    let mut foreseen = context.turns.departures.lock().await;
    let mut control = Control::open(context, hosts, own.as_ref().ok().and_then(|own| own.ca_hash.as_deref())).await?;
    let mut view = View::clone(&*control.view().await?);
    if journal.is_preview {
        let is_gone = |name: &String| foreseen.contains(&(control.cluster.ca_hash.clone(), name.clone()));
        view.nodes.retain(|node| !is_gone(&node.name));
        view.members.retain(|member| !is_gone(&member.name));
    }

    let addresses = match &own {
        Ok(own) => own.addresses.clone(),
        Err(_) => vec![context.address()?],
    };
    let name = name_of(context, given, own.as_ref().ok(), &addresses, &view);
    journal.set("node_name", name.as_str());
    let (node, member) = (view.node(&name), guards::member_of(&view, &name, &addresses));
    let departure = Departure { task, view: &view, name: &name, node, member, own: &own, rejoins };
    journal.set("reset", false);
    if node.is_none() && member.is_none() && !departure.has_remains() {
        if let Err(cause) = &own {
            journal
                .warn(format!("the cluster has no node {name}, and the host cannot be reached for a reset: {cause}"));
        }
        return Ok(());
    }
    departure.check(journal, &mut control).await?;
    departure.carry_out(journal, &control).await?;
    if journal.is_preview && !rejoins {
        foreseen.push((control.cluster.ca_hash.clone(), name));
    }
    Ok(())
}

/// A member knows its name. Of any other host it is the first likely name that the cluster has, or else its address's.
fn name_of(
    context: &ClusterContext,
    given: Option<String>,
    own: Option<&proto::KubeadmSurveyResult>,
    addresses: &[String],
    view: &View,
) -> String {
    if let Some(name) = given.or(own.filter(|own| own.is_member).map(|own| own.node_name.clone())) {
        return name;
    }
    let likely =
        Vec::from_iter(own.map(|own| own.node_name.clone()).into_iter().chain([context.target().to_lowercase()]));
    let is_known = |name: &&String| view.node(name).is_some() || view.members.iter().any(|one| one.name == **name);
    let at_address = || view.nodes.iter().find(|node| node.addresses.iter().any(|one| addresses.contains(one)));
    likely.iter().find(is_known).or_else(|| at_address().map(|node| &node.name)).unwrap_or(&likely[0]).clone()
}

struct Departure<'a> {
    task: &'a proto::KubeadmJoin,
    view: &'a View,
    name: &'a str,
    node: Option<&'a Node>,
    member: Option<&'a Member>,
    /// What the host has, unless it cannot be reached.
    own: &'a Result<proto::KubeadmSurveyResult, Unreachable>,
    rejoins: bool,
}

impl Departure<'_> {
    fn has_remains(&self) -> bool {
        self.own.as_ref().is_ok_and(|own| own.has_remains)
    }

    /// No pod leaves a node whose kubelet is down. Its pods go with the reset, and their objects with the node's.
    fn to_drain(&self) -> Option<&Node> {
        self.node.filter(|node| node.is_ready() && self.task.drain.unwrap_or(true))
    }

    async fn check(&self, journal: &mut Journal<'_>, control: &mut Control<'_>) -> Result<(), Stop> {
        let Self { view, name, member, .. } = *self;
        let is_alive = self.node.is_some_and(Node::is_ready) || member.is_some_and(|member| member.flaw.is_none());
        match self.own {
            Err(cause) if is_alive => {
                let error =
                    Error::new(format!("the host cannot be reached, but {name} is alive in the cluster: {cause}"));
                return Err(error
                    .hint("mend the connection, or turn the host off and wait until it is not ready")
                    .into());
            }
            Ok(own) if is_alive && !own.is_member && !own.is_control_plane => {
                let error = Error::new(format!("this host is in no cluster, so the live node {name} is another's"));
                return Err(error.hint("if the host has only just been reset, run again in a minute").into());
            }
            _ => {}
        }
        if control.cluster.has_external_etcd && self.own.as_ref().is_ok_and(|own| own.runs_etcd) {
            let error =
                Error::new("a static pod of this host runs the cluster's external etcd, and a reset would end it");
            return Err(error.hint("move that member to another host first").into());
        }
        guards::check_control_plane(view, name, member)?;
        if guards::is_the_endpoint(view, name, member, &control.endpoint_addresses) {
            let fact = format!("all nodes reach the API at {}, which is {name} alone", control.cluster.endpoint);
            if self.has_remains() {
                return Err(Error::new(fact)
                    .hint("make that name or address lead to the other control planes first")
                    .into());
            }
            journal.warn(format!("{fact}: make it lead to the other control planes"));
        }
        if !control.do_without_own_host().await {
            let error = Error::new("no other control plane answers, and a host cannot take itself out of the cluster");
            return Err(error.hint("name all of them in control_plane").into());
        }
        if !self.rejoins {
            guards::check_replicas(view, name, &control.list(guards::REPLICAS).await?)?;
        }
        if let Some(node) = self.to_drain().filter(|_| !journal.is_preview) {
            control.check_drain(node, self.task.delete_options).await?;
        }
        Ok(())
    }

    /// Each step leaves what the next run needs to find the rest, so the node's object goes last.
    async fn carry_out(&self, journal: &mut Journal<'_>, control: &Control<'_>) -> Result<(), Stop> {
        let name = self.name;
        let is_cordoned_by_us = match self.to_drain() {
            Some(node) => self.drain(journal, control, node).await?,
            None => self.node.is_some_and(|node| node.is_cordoned_by_us),
        };
        if let Some(member) = self.member
            && journal.begin(&format!("remove etcd's member {}", view::title(member)))
        {
            control.act(Act::RemoveMember(member.id.clone())).await?;
        }
        match self.own {
            Ok(own) => self.reset(journal, own, control).await?,
            Err(cause) => journal.warn(format!(
                "the host is taken for dead, so it is neither reset nor unpinned. If it comes back, run this again: {cause}"
            )),
        }
        if self.node.is_none() {
            return Ok(());
        } else if !self.rejoins {
            if journal.begin(&format!("delete the node {name}")) {
                control.act(Act::DeleteNode(name.into())).await?;
            }
            return Ok(());
        }
        if !journal.is_preview {
            patiently(PATIENCE, || async {
                if control.node(name).await?.is_ready() {
                    Err(Error::new(format!("the node {name} is still ready after its reset")))
                } else {
                    Ok(())
                }
            })
            .await?;
        }
        if is_cordoned_by_us && journal.begin(&format!("uncordon {name}")) {
            control.mark(name, json!({}), Some(false)).await?;
        }
        Ok(())
    }

    /// Says whether the cordon is ours.
    async fn drain(&self, journal: &mut Journal<'_>, control: &Control<'_>, node: &Node) -> Result<bool, Error> {
        let (name, is_ours) = (self.name, !node.is_cordoned || node.is_cordoned_by_us);
        if !node.is_cordoned && journal.begin(&format!("cordon {name}")) {
            control.mark(name, json!({}), Some(true)).await?;
        }
        let Err(error) = control.evict(journal, node, self.task.delete_options).await else { return Ok(is_ours) };
        if is_ours && !journal.is_preview && journal.begin(&format!("uncordon {name}")) {
            control.mark(name, json!({}), Some(false)).await?;
        }
        Err(error.hint("then run again, or set `drain: false` to end its pods without notice"))
    }

    async fn reset(
        &self,
        journal: &mut Journal<'_>,
        own: &proto::KubeadmSurveyResult,
        control: &Control<'_>,
    ) -> Result<(), Stop> {
        // First, or the healer would start the kubelet again.
        if !self.rejoins {
            unpin(journal).await?;
        }
        if !own.has_remains && !self.rejoins {
            return Ok(());
        }
        let with_etcd_data = !control.cluster.has_external_etcd
            && (own.runs_etcd || self.member.is_some() || (self.rejoins && self.task.role() == Role::ControlPlane));
        journal.set("reset", true);
        if journal.begin(if with_etcd_data { "kubeadm reset, and delete etcd's data here" } else { "kubeadm reset" }) {
            let act = Some(Act::Reset(Reset { with_etcd_data }));
            journal.run(task::Module::KubeadmStep(proto::KubeadmStep { act })).await?;
        }
        Ok(())
    }
}

async fn unpin(journal: &mut Journal<'_>) -> Result<(), Stop> {
    let context = journal.context;
    if !context.is_enrolled().await? {
        return Ok(());
    }
    let status = context.steer(steer::Verb::Status(steer::Status {})).await?.status.unwrap_or_default();
    let names = Vec::from_iter(status.baselines.into_iter().map(|baseline| baseline.name));
    if !names.is_empty() && journal.begin(&format!("unpin {}", names.join(", "))) {
        context.steer(steer::Verb::Unpin(steer::Unpin { baselines: names, all: false })).await?;
    }
    Ok(())
}
