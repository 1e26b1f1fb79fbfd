//! `k8s_drain`.

use std::rc::Rc;
use std::time::Duration;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::wait::seconds;
use hostwright_host::{Context, Environment};
use hostwright_kubeapi::{self as kubeapi, Node, Object, Pod};
use hostwright_proto as proto;
use hostwright_proto::k8s_drain::{Options, State};
use serde_json::json;

use super::api::{self, Api, Pace, Rejection};
use crate::Clusters;

/// How long a disruption budget may hold an eviction up, when the task gives no time.
const BUDGET_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Observed {
    api: Rc<Api>,
    is_cordoned: bool,
    pods: Vec<Pod>,
}

pub(crate) enum Change {
    Cordon(Rc<Api>, bool),
    /// With whether this task has cordoned the node.
    Evict(Rc<Api>, Vec<Pod>, bool),
}

fn name_of(pod: &Pod) -> String {
    pod.metadata.full_name()
}

fn path_of(pod: &Pod) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", pod.metadata.namespace, pod.metadata.name)
}

/// The pods that must go. It refuses if one would be lost, or lose data, without its option.
fn leaving(pods: &[Pod], options: &Options, expects_daemons: bool, warnings: &mut Vec<String>) -> Result<Vec<Pod>> {
    let (mut leaving, mut refusals) = (Vec::new(), Vec::new());
    for pod in pods.iter().filter(|pod| !pod.is_mirror()) {
        let controller = pod.metadata.controller();
        let is_daemon = !pod.has_ended() && controller.is_some_and(|owner| owner.kind == "DaemonSet");
        for (applies, is_allowed, why, option) in [
            (
                is_daemon && !expects_daemons,
                options.ignore_daemonsets(),
                "belongs to a DaemonSet, and stays",
                "ignore_daemonsets",
            ),
            (
                !is_daemon && pod.has_empty_dir(),
                options.delete_emptydir_data(),
                "loses the data in its emptyDir",
                "delete_emptydir_data",
            ),
            (controller.is_none(), options.force(), "has no controller to make it again", "force"),
        ] {
            match is_allowed {
                _ if pod.has_ended() || !applies => {}
                true => warnings.push(format!("the pod {} {why}", name_of(pod))),
                false => refusals.push(format!("{} {why} (allow it with delete_options.{option})", name_of(pod))),
            }
        }
        if !is_daemon {
            leaving.push(pod.clone());
        }
    }
    if refusals.is_empty() { Ok(leaving) } else { refuse!("the node was left as it is: {}", refusals.join("; ")) }
}

fn node_path(task: &proto::K8sDrain) -> String {
    format!("/api/v1/nodes/{}", api::escape(task.name()))
}

fn evict(task: &proto::K8sDrain, api: &Api, pods: &[Pod], has_cordoned: bool, context: &Context) -> Result<()> {
    let cordoned = if has_cordoned { ". The node stays cordoned" } else { "" };
    let given = task.delete_options.unwrap_or_default();
    let limit = given.wait_timeout.map(|time| if time > 0 { seconds(time) } else { Duration::MAX });
    let (mut pace, mut left) = (Pace::new(given.wait_sleep()), pods.to_vec());
    while !left.is_empty() {
        let mut held = None;
        for pod in std::mem::take(&mut left) {
            let options =
                json!({"gracePeriodSeconds": given.terminate_grace_period, "preconditions": {"uid": pod.metadata.uid}});
            let metadata = json!({"name": pod.metadata.name});
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
            let answer = match given.disable_eviction() {
                true => api.send("DELETE", &path_of(&pod), Some(("json", &options)), context),
                false => api.send("POST", &format!("{}/eviction", path_of(&pod)), Some(("json", &eviction)), context),
            };
            match answer {
                Ok(_) | Err(Rejection { code: 404 | 409, .. }) => {}
                Err(Rejection { code: 429, message }) => {
                    held = Some(format!("{}: {message}", name_of(&pod)));
                    left.push(pod);
                }
                Err(rejection) => refuse!("cannot evict {}: {}", name_of(&pod), rejection.message),
            }
        }
        if let Some(held) = held
            && !pace.again(limit.unwrap_or(BUDGET_PATIENCE), "a disruption budget", context)?
        {
            refuse!("{held} Make room for its pods elsewhere, or raise delete_options.wait_timeout{cordoned}");
        }
    }
    let Some(limit) = limit else { return Ok(()) };
    for pod in pods {
        let is_the_same = |found: Object| found.metadata.uid == pod.metadata.uid;
        while kubeapi::read(&api.get(&path_of(pod), context)?)?.is_some_and(is_the_same) {
            if !pace.again(limit, &format!("the pod {} to go", name_of(pod)), context)? {
                refuse!("the pod {} is still there after {} s{cordoned}", name_of(pod), limit.as_secs());
            }
        }
    }
    Ok(())
}

impl StateModule<Clusters> for proto::K8sDrain {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::K8sDrainResult;

    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let api = Api::open(&self.access, &self.login, context)?;
        let answer = api.get(&node_path(self), context)?;
        // With no name, the answer is a list.
        if answer["kind"] != "Node" {
            return Err(Failure::missing(format!(
                "the node {} was not found; `kubectl get nodes` lists them",
                self.name()
            )));
        }
        let query = api::selecting("field", &[format!("spec.nodeName={}", self.name())])
            + &api::selecting("label", &self.pod_selectors);
        let mut pods = Vec::new();
        if self.state() == State::Drain
            && let Some(resource) = api.resource("v1", "Pod", context)?
        {
            for pod in api.list(&resource, "", &query, context)? {
                pods.extend(kubeapi::read::<Pod>(&pod)?);
            }
        }
        let node: Node = kubeapi::read(&answer)?.unwrap_or_default();
        Ok(Observed { api: api.into(), is_cordoned: node.spec.unschedulable, pods })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let mut options = self.delete_options.unwrap_or_default();
        options.force = options.force.or(self.force);
        options.ignore_daemonsets = options.ignore_daemonsets.or(self.ignore_daemonsets);
        options.delete_emptydir_data = options.delete_emptydir_data.or(self.delete_emptydir_data);
        let pods = leaving(&seen.pods, &options, self.is_part, &mut report.warnings)?;
        let cordons = self.state() != State::Uncordon;
        let (already, not) =
            (if cordons == seen.is_cordoned { "already " } else { "" }, if cordons { "un" } else { "" });
        let deleted =
            if pods.is_empty() { String::new() } else { format!(" {} Pod(s) deleted from node.", pods.len()) };
        report.returns.result = Some(format!("node {} {already}marked {not}schedulable.{deleted}", self.name()));
        let mut changes = Vec::new();
        if cordons != seen.is_cordoned {
            changes.push(Change::Cordon(seen.api.clone(), cordons));
        }
        if !pods.is_empty() {
            changes.push(Change::Evict(seen.api.clone(), pods, !seen.is_cordoned));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        match change {
            Change::Cordon(_, cordons) => {
                let effect = Effect::update(resource("node", self.name())).changing("unschedulable", !cordons, cordons);
                if self.is_part {
                    return vec![effect];
                }
                vec![effect.shown_as_text(format!("{}cordon {}", if *cordons { "" } else { "un" }, self.name()))]
            }
            Change::Evict(_, pods, _) => {
                let lines: String = pods.iter().map(|pod| format!("evict {}\n", name_of(pod))).collect();
                shown_together(pods.iter().map(|pod| Effect::delete(resource("pod", name_of(pod)))), summary(lines))
            }
        }
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let done = match change {
            Change::Cordon(api, cordons) => {
                let (path, patch) = (
                    format!("{}?fieldManager={}", node_path(self), super::owners::MANAGER),
                    json!({"spec": {"unschedulable": cordons}}),
                );
                api.send("PATCH", &path, Some(("merge-patch+json", &patch)), door).map(drop).map_err(Into::into)
            }
            Change::Evict(api, pods, has_cordoned) => evict(self, api, pods, *has_cordoned, door),
        };
        done.inspect_err(|_| report.returns.result = None)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Clusters> for proto::K8sDrain {
    fn healing(&self) -> Healing {
        super::UNCOVERED
    }
}
