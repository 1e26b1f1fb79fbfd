//! Waiting for an object to be ready, or gone.

use std::time::Duration;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::wait::seconds;
use hostwright_proto as proto;
use serde_json::Value;

use crate::api::{Api, Pace, Rejection, Resource};
use crate::json::{self, items, text};

#[derive(Default)]
pub(super) enum Goal {
    #[default]
    None,
    Ready,
    Condition(proto::object_wait::Condition),
    Replicas(i64),
}

pub(super) struct Wait {
    pub(super) goal: Goal,
    pub(super) sleep: i64,
    pub(super) timeout: Duration,
}

pub(super) struct Waited {
    /// As it was last seen.
    pub(super) object: Value,
    pub(super) seconds: u64,
    /// What it still lacked when the time was up.
    pub(super) unmet: Option<String>,
}

impl Default for Wait {
    fn default() -> Self {
        Self { goal: Goal::None, sleep: 5, timeout: Duration::from_secs(120) }
    }
}

impl Wait {
    pub(super) fn of(given: &Option<proto::ObjectWait>) -> Self {
        let Some(given) = given else { return Self::default() };
        let goal = match &given.wait_condition {
            _ if !given.wait() => Goal::None,
            Some(condition) if !condition.r#type().is_empty() => Goal::Condition(condition.clone()),
            _ => Goal::Ready,
        };
        Self { goal, sleep: given.wait_sleep(), timeout: seconds(given.wait_timeout()) }
    }

    pub(super) fn is_wanted(&self) -> bool {
        !matches!(self.goal, Goal::None)
    }

    pub(super) fn for_object(
        &self,
        api: &Api,
        resource: &Resource,
        object: &Value,
        to_go: bool,
        context: &Context,
    ) -> Result<Waited> {
        let (mut pace, subject) = (Pace::new(self.sleep), json::title(object));
        loop {
            let (now, lack) = match api.get(&resource.path_of(object), context) {
                Ok(now) if to_go => {
                    let is_there = !now.is_null() && now["metadata"]["uid"] == object["metadata"]["uid"];
                    let finalizers =
                        items(&now["metadata"]["finalizers"]).iter().map(|name| format!(", held by {}", text(name)));
                    (Value::Null, is_there.then(|| format!("it is still there{}", String::from_iter(finalizers))))
                }
                Ok(now) => (now.clone(), self.lack(&now)),
                // The API server itself may be what is restarting.
                Err(Rejection { code: 0 | 429 | 500.., message }) => (object.clone(), Some(message)),
                Err(rejection) => return Err(rejection.into()),
            };
            if lack.is_none() || !pace.again(self.timeout, &subject, context)? {
                api.warnings.borrow_mut().extend(self.warning(&now));
                let unmet = lack.map(|lack| self.timed_out(&subject, &lack));
                return Ok(Waited { object: now, seconds: pace.elapsed().as_secs(), unmet });
            }
        }
    }

    /// As in kubernetes.core, a Job that has failed ends the wait, and the playbook may look at its status.
    pub(super) fn warning(&self, object: &Value) -> Option<String> {
        let failed = holds(object, "Failed").filter(|_| matches!(self.goal, Goal::Ready) && object["kind"] == "Job")?;
        let (subject, why) = (json::title(object), text(&failed["message"]));
        Some(format!("{subject} has failed: {why}; for the task to fail too, wait for the condition Complete"))
    }

    pub(super) fn timed_out(&self, subject: &str, lack: &str) -> String {
        format!(
            "Timed out waiting on {subject} after {} s: {lack}; `kubectl describe` says more",
            self.timeout.as_secs()
        )
    }

    /// What keeps an object from the goal.
    pub(super) fn lack(&self, object: &Value) -> Option<String> {
        let (spec, status) = (&object["spec"], &object["status"]);
        let count = |key: &str| status[key].as_i64().unwrap_or(0);
        let of = |keys: &[&str], wanted: i64| {
            let short = keys.iter().find(|key| count(key) != wanted);
            short.map(|key| format!("{key} is {}, not {wanted}", count(key)))
        };
        let replicas = spec["replicas"].as_i64().unwrap_or(1);
        let is_behind = count("observedGeneration") < object["metadata"]["generation"].as_i64().unwrap_or(0);
        match (&self.goal, text(&object["kind"])) {
            _ if object.is_null() => Some("it does not exist".into()),
            (Goal::None, _) | (Goal::Replicas(_), "Job") => None,
            (Goal::Replicas(wanted), _) => of(&["readyReplicas"], *wanted),
            (Goal::Condition(wanted), _) => {
                let found = items(&status["conditions"]).iter().find(|condition| condition["type"] == wanted.r#type());
                let Some(found) = found else { return Some(format!("it has no condition {}", wanted.r#type())) };
                let is_met = text(&found["status"]).eq_ignore_ascii_case(wanted.status())
                    && (wanted.reason().is_empty() || found["reason"] == wanted.reason());
                let said = ["type", "status", "reason", "message"].map(|key| text(&found[key]));
                (!is_met).then(|| format!("its condition is {}", said.join(" ").trim_end()))
            }
            (Goal::Ready, "Deployment" | "DaemonSet" | "StatefulSet") if is_behind => {
                Some("its controller has not seen it".into())
            }
            (Goal::Ready, "Deployment") => of(&["updatedReplicas", "availableReplicas", "replicas"], replicas),
            (Goal::Ready, "DaemonSet" | "StatefulSet") => {
                let (keys, wanted) = match object["kind"] == "DaemonSet" {
                    true => (["numberReady", "updatedNumberScheduled"], count("desiredNumberScheduled")),
                    false => (["readyReplicas", "updatedReplicas"], replicas),
                };
                let strategy = &spec["updateStrategy"];
                let updates_all =
                    strategy["type"] != "OnDelete" && strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0) == 0;
                of(&keys[..if updates_all { 2 } else { 1 }], wanted)
            }
            (Goal::Ready, "Pod") => match items(&status["containerStatuses"]) {
                [] => Some(format!("it is {}, and no container has started", text(&status["phase"]))),
                containers => containers.iter().find(|container| container["ready"] != true).map(|container| {
                    let why = json::entries(&container["state"])
                        .map(|(state, detail)| format!("{state} {}", text(&detail["reason"])));
                    format!(
                        "the container {} is not ready: {}",
                        text(&container["name"]),
                        String::from_iter(why).trim_end()
                    )
                }),
            },
            (Goal::Ready, "Job") if holds(object, "Complete").or(holds(object, "Failed")).is_none() => {
                Some(format!("it has not ended: {} of its pods are active", count("active")))
            }
            (Goal::Ready, _) => None,
        }
    }
}

fn holds<'a>(object: &'a Value, condition: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|one| one["type"] == condition && one["status"] == "True")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_empty_reason_asks_for_none() {
        let object = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Up"}]}});
        for (reason, is_met) in [("", true), ("Up", true), ("Other", false)] {
            let [r#type, status, reason] = ["Ready", "True", reason].map(|word| Some(word.to_owned()));
            let goal = Goal::Condition(proto::object_wait::Condition { r#type, status, reason });
            assert_eq!(Wait { goal, ..Wait::default() }.lack(&object).is_none(), is_met);
        }
    }

    #[test]
    fn a_workload_is_ready_only_when_all_of_it_is_new() {
        let wait = Wait { goal: Goal::Ready, ..Wait::default() };
        let ended = |how: &str, status: &str| json!({"conditions": [{"type": how, "status": status}]});
        let on_delete = json!({"replicas": 2, "updateStrategy": {"type": "OnDelete"}});
        for (kind, spec, status, lack) in [
            ("Deployment", json!({"replicas": 0}), json!({}), None),
            ("Deployment", json!({}), json!({"observedGeneration": 1}), Some("its controller has not seen it")),
            (
                "Deployment",
                json!({}),
                json!({"updatedReplicas": 1, "availableReplicas": 1, "replicas": 2}),
                Some("replicas is 2, not 1"),
            ),
            (
                "DaemonSet",
                json!({}),
                json!({"desiredNumberScheduled": 1, "numberReady": 1}),
                Some("updatedNumberScheduled is 0, not 1"),
            ),
            ("DaemonSet", json!({}), json!({"desiredNumberScheduled": 0}), None),
            ("StatefulSet", on_delete, json!({"readyReplicas": 2}), None),
            ("Job", json!({}), json!({"active": 1}), Some("it has not ended: 1 of its pods are active")),
            ("Job", json!({}), ended("Complete", "False"), Some("it has not ended: 0 of its pods are active")),
            ("Job", json!({}), ended("Complete", "True"), None),
            ("Job", json!({}), ended("Failed", "True"), None),
            ("Pod", json!({}), json!({"phase": "Pending"}), Some("it is Pending, and no container has started")),
        ] {
            let mut object =
                json!({"kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": {"observedGeneration": 2}});
            json::merge(&mut object["status"], &status);
            assert_eq!(wait.lack(&object).as_deref(), lack, "{object}");
        }
    }
}
