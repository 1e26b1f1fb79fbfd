//! A cluster, through whichever of its control planes answers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hostwright_engine::Intent;
use hostwright_inventory::Name;
use hostwright_kubeapi as kubeapi;
use hostwright_lang::{Error, Result};
use hostwright_proto::kubeadm_step::{Act, PatchNode};
use hostwright_proto::{self as proto, detail, task};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::view::{self, CORDONED, Node, View};
use crate::context::ClusterContext;
use crate::kubeadm::survey;

/// For one request, while a control plane restarts or etcd elects a leader.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_secs(3);

pub(super) struct Control<'a> {
    pub(super) context: &'a ClusterContext<'a>,
    /// The step's own host comes last, since it is the one that is about to change.
    hosts: Vec<Name>,
    /// The one that answered last.
    through: Mutex<Option<Name>>,
    pub(super) cluster: proto::KubeadmCluster,
    pub(super) endpoint_addresses: Vec<String>,
}

/// Tries until it succeeds, or until the time is up, and then gives the last error.
pub(super) async fn patiently<T, F>(time: Duration, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let start = Instant::now();
    loop {
        match attempt().await {
            Err(_) if start.elapsed() < time => sleep(PAUSE).await,
            done => return done,
        }
    }
}

async fn find(
    context: &ClusterContext<'_>,
    hosts: &[Name],
    ca_hash: Option<&str>,
) -> Result<(Name, proto::KubeadmCluster, Vec<String>)> {
    // Any node's name will do.
    let question = proto::KubeadmSurvey { about: Some("none".into()), in_depth: true, ..Default::default() };
    let mut silences = Vec::new();
    for host in hosts {
        match survey::of_peer(context, host, question.clone()).await {
            Ok(proto::KubeadmSurveyResult { cluster: Some(cluster), endpoint_addresses, .. }) => {
                if ca_hash.is_none_or(|own| own == cluster.ca_hash) {
                    return Ok((host.clone(), cluster, endpoint_addresses));
                }
                silences.push(format!("{host} is in another cluster than this host"));
            }
            Ok(_) => silences.push(format!("{host} is not a control plane")),
            Err(why) => silences.push(why),
        }
    }
    let error = Error::new(format!("the cluster cannot be asked: {}", silences.join("; ")));
    Err(error.hint("control_plane must name a control plane of this host's cluster that is up, or a list with one"))
}

impl<'a> Control<'a> {
    /// `ca_hash` is the authority of the step's host, if it has one.
    pub(super) async fn open(context: &'a ClusterContext<'a>, hosts: &[Name], ca_hash: Option<&str>) -> Result<Self> {
        let mut hosts = hosts.to_vec();
        hosts.sort_by_key(|host| host == context.target());
        match find(context, &hosts, ca_hash).await {
            Ok((through, cluster, endpoint_addresses)) => {
                Ok(Self { context, hosts, through: Mutex::new(Some(through)), cluster, endpoint_addresses })
            }
            Err(error) => Err(lost_quorum(context, &hosts).await.unwrap_or(error)),
        }
    }

    fn current(&self) -> MutexGuard<'_, Option<Name>> {
        self.through.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on the step's own host is not asked. Says whether another one answers.
    pub(super) async fn do_without_own_host(&mut self) -> bool {
        self.hosts.retain(|host| host != self.context.target());
        self.current().take_if(|host| host == self.context.target());
        self.host().await.is_ok()
    }

    async fn host(&self) -> Result<Name> {
        if let Some(host) = self.current().clone() {
            return Ok(host);
        }
        let (host, ..) = find(self.context, &self.hosts, Some(&self.cluster.ca_hash)).await?;
        *self.current() = Some(host.clone());
        Ok(host)
    }

    fn silent(&self, why: impl Into<String>) -> Error {
        *self.current() = None;
        Error::new(why)
    }

    async fn reading(&self, paths: &[&str], with_etcd: bool) -> Result<(Vec<Value>, proto::KubeadmReadingResult)> {
        let host = self.host().await?;
        let reading = ask(self.context, &host, paths, with_etcd).await.map_err(|why| self.silent(why))?;
        if let Some(why) = reading.etcd_silence.as_ref().or(reading.silence.as_ref()) {
            let flaws = view::etcd_flaws(&reading.members).chain([format!("{host}: {why}")]);
            return Err(self.silent(Vec::from_iter(flaws).join("; ")));
        }
        // Null means that there is no such object, so an answer that cannot be read must not become that.
        let unread = |error| Error::new(format!("{host} gave an answer that is not JSON: {error}"));
        let answers = reading.answers.iter().map(|text| serde_json::from_str(text).map_err(unread));
        Ok((answers.collect::<Result<_>>()?, reading))
    }

    /// What is at a path of the API, or null.
    async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.reading(&[path], false).await?.0.pop().unwrap_or_default())
    }

    pub(super) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        kubeapi::read_list(&self.get(path).await?).map_err(|why| Error::new(why).context(path))
    }

    /// Without its static pods. One that the cluster lacks is not ready.
    pub(super) async fn node(&self, name: &str) -> Result<Node> {
        let found = kubeapi::read(&self.get(&format!("/api/v1/nodes/{name}")).await?).map_err(Error::new)?;
        Ok(Node::of(&found.unwrap_or_default(), &[]))
    }

    /// The cluster as it is now.
    pub(super) async fn view(&self) -> Result<Arc<View>> {
        let wanted = Instant::now();
        let mut last = self.context.turns.last_view.lock().await;
        if let Some((.., view)) = last.as_ref().filter(|(of, asked, _)| *of == self.cluster.ca_hash && *asked >= wanted)
        {
            return Ok(view.clone());
        }
        let asked = Instant::now();
        let (answers, reading) = self.reading(&view::PATHS, !self.cluster.has_external_etcd).await?;
        let answers = answers.try_into().map_err(|_| self.silent("a control plane left questions unanswered"))?;
        let view = Arc::new(View::of(&answers, reading.members).map_err(Error::new)?);
        *last = Some((self.cluster.ca_hash.clone(), asked, view.clone()));
        Ok(view)
    }

    /// For an act that is safe to repeat.
    pub(super) async fn act(&self, act: Act) -> Result<()> {
        let module = task::Module::KubeadmStep(proto::KubeadmStep { act: Some(act) });
        patiently(PATIENCE, || async {
            let outcome = self.context.call_on(&self.host().await?, module.clone(), Intent::Apply).await;
            if outcome.failed { Err(self.silent(outcome.msg())) } else { Ok(()) }
        })
        .await
    }

    /// Sets or removes one of our annotations, and with it cordons or uncordons the node.
    pub(super) async fn mark(&self, node: &str, mut annotations: Value, cordon: Option<bool>) -> Result<()> {
        let mut patch = json!({});
        if let Some(cordon) = cordon {
            annotations[CORDONED] = cordon.then_some("true").into();
            patch["spec"] = json!({ "unschedulable": cordon });
        }
        patch["metadata"] = json!({ "annotations": annotations });
        self.act(Act::PatchNode(PatchNode { name: node.into(), merge: patch.to_string() })).await
    }

    /// A control plane that answers now, and the address of its own API server.
    pub(super) async fn server(&self, patience: Duration) -> Result<(Name, String)> {
        let (_, reading) = patiently(patience, || self.reading(&["/version"], false)).await?;
        Ok((self.host().await?, reading.server))
    }
}

async fn ask(
    context: &ClusterContext<'_>,
    host: &Name,
    paths: &[&str],
    with_etcd: bool,
) -> std::result::Result<proto::KubeadmReadingResult, String> {
    let _permit = context.turns.questions.acquire().await;
    let question = proto::KubeadmReading { paths: paths.iter().map(|&path| path.into()).collect(), with_etcd };
    let outcome = context.call_on(host, task::Module::KubeadmReading(question), Intent::Preview).await;
    match outcome.detail.and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmReading(reading)) if !outcome.failed => Ok(reading),
        _ => Err(outcome.msg.unwrap_or_default()),
    }
}

/// The likeliest reason why no API server answers.
async fn lost_quorum(context: &ClusterContext<'_>, hosts: &[Name]) -> Option<Error> {
    for host in hosts {
        let members = ask(context, host, &[], true).await.unwrap_or_default().members;
        if !members.is_empty() && members.iter().all(|member| member.flaw.is_some()) {
            let error =
                Error::new(format!("etcd has no quorum: {}", Vec::from_iter(view::etcd_flaws(&members)).join("; ")));
            return Some(error.hint("bring enough control planes back for a majority, or restore a snapshot"));
        }
    }
    None
}
