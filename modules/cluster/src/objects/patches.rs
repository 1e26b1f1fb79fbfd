//! `k8s_json_patch`, `k8s_scale` and `k8s_taint`: each patches an object that must exist.

use std::rc::Rc;

use hostwright_core_modules::driver::report::Report;
use hostwright_host::Context;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::wait::seconds;
use hostwright_proto as proto;
use hostwright_proto::k8s_taint::{State, Taint};
use serde_json::{Value, json};

use super::edit::{Edit, MERGE, Write};
use super::plan::{Plan, Rules, Shape, Wanted, planned};
use super::readiness::{Goal, Wait};
use super::{definitions, k8s};
use crate::api::Api;
use crate::json::{self, items, text};

planned!(proto::K8sJsonPatch, json_patch);
planned!(proto::K8sScale, scale);
planned!(proto::K8sTaint, taint);

fn existing(api: &Api, object: &Value, context: &Context) -> Result<Value> {
    let (_, live) = api.live(object, "", context)?;
    let why = format!("{} was not found; check its name, `namespace` and `api_version`", json::title(object));
    if live.is_null() { Err(Failure::missing(why)) } else { Ok(live) }
}

fn json_patch(task: &proto::K8sJsonPatch, context: &Context) -> Result<Rc<Plan>> {
    let api = Api::open(&task.access, &task.login, context)?;
    let operations = task.patch.iter().map(|operation| json::parse(&operation.text)).collect::<Result<_>>()?;
    let wanted = match existing(&api, &definitions::named(&task.object)?, context) {
        Ok(live) => Wanted::Edit(Edit::of(live, Write::Patch("json-patch+json", Value::Array(operations)))),
        Err(failure) if failure.missing => Wanted::Missing(failure),
        Err(failure) => return Err(failure),
    };
    let (take_over, hidden_fields) = (task.take_over.clone(), task.hidden_fields.clone());
    let rules =
        Rules { take_over, hidden_fields, wait: Wait::of(&task.waiting), returns_status: true, ..Rules::default() };
    Plan::new(api, vec![wanted], rules, context)
}

fn scale(task: &proto::K8sScale, context: &Context) -> Result<Rc<Plan>> {
    let api = Api::open(&task.access, &task.login, context)?;
    let mut wanted = Vec::new();
    for object in definitions::all(&task.definitions, &task.object, context)? {
        let found = match object["metadata"]["name"].is_null() {
            true if task.label_selectors.is_empty() => refuse!("k8s_scale needs a name or `label_selectors`"),
            true => k8s::matching(&api, &object, &task.label_selectors, context),
            false => existing(&api, &object, context).map(|live| vec![live]),
        };
        match found.and_then(|found| found.into_iter().map(|live| scaled(task, live)).collect::<Result<Vec<_>>>()) {
            Err(Failure { msg, .. }) if task.continue_on_error() => {
                wanted.push(Wanted::Done(json!({"changed": false, "result": {}, "error": {"msg": msg}})));
            }
            edits => wanted.extend(edits?),
        }
    }
    let goal = if task.wait() { Goal::Replicas(task.replicas()) } else { Goal::None };
    let wait = Wait { goal, sleep: task.wait_sleep(), timeout: seconds(task.wait_timeout()) };
    let rules = Rules {
        take_over: task.take_over.clone(),
        continue_on_error: task.continue_on_error(),
        wait,
        ..Rules::default()
    };
    Plan::new(api, wanted, rules, context)
}

fn scaled(task: &proto::K8sScale, live: Value) -> Result<Wanted> {
    let field = if live["kind"] == "Job" { "parallelism" } else { "replicas" };
    let Some(now) = live["spec"][field].as_i64() else { refuse!("{} has no {field} to scale", json::title(&live)) };
    let [name, namespace, version] = ["name", "namespace", "resourceVersion"].map(|key| text(&live["metadata"][key]));
    let (expected, actual) = match (&task.resource_version, task.current_replicas) {
        (Some(expected), _) if expected != version => {
            (format!("expected resource version {expected}"), version.to_owned())
        }
        (_, Some(expected)) if expected != now => (format!("current replicas {expected}"), now.to_string()),
        _ => return Ok(Wanted::Edit(Edit::of(live, Write::Patch(MERGE, json!({"spec": {field: task.replicas()}}))))),
    };
    let subject = format!("kind={} name={name} namespace={namespace}", text(&live["kind"]));
    let warning = format!("{expected} does not match with actual {actual} for object {subject}.");
    Ok(Wanted::Done(json!({"changed": false, "result": {}, "warning": warning})))
}

fn taint(task: &proto::K8sTaint, context: &Context) -> Result<Rc<Plan>> {
    let api = Api::open(&task.access, &task.login, context)?;
    let name = proto::ObjectName {
        api_version: Some("v1".into()),
        kind: Some("Node".into()),
        name: task.name.clone(),
        namespace: None,
    };
    let node = existing(&api, &definitions::named(&Some(name))?, context)?;
    let patch = json!({"spec": {"taints": taints_after(task, items(&node["spec"]["taints"]))}});
    let shape = Shape::Converted(if task.state() == State::Absent { |_| json!({}) } else { in_snake_case });
    let rules = Rules { take_over: task.take_over.clone(), shape, ..Rules::default() };
    Plan::new(api, vec![Wanted::Edit(Edit::of(node, Write::Patch(MERGE, patch)))], rules, context)
}

fn taints_after(task: &proto::K8sTaint, now: &[Value]) -> Vec<Value> {
    let names = |given: &Taint, taint: &Value| {
        taint["key"] == given.key() && given.effect.as_ref().is_none_or(|effect| taint["effect"] == *effect)
    };
    let equals = |given: &Taint, taint: &Value| {
        given.effect.is_some() && names(given, taint) && text(&taint["value"]) == given.value()
    };
    let is_present = task.state() != State::Absent;
    let stays = |taint: &&Value| match task.taints.iter().find(|given| names(given, taint)) {
        Some(given) => is_present && equals(given, taint),
        None => !(is_present && task.replace()),
    };
    let missing = task.taints.iter().filter(|given| is_present && !now.iter().any(|taint| equals(given, taint)));
    let added = missing.map(|given| json!({"key": given.key, "value": given.value, "effect": given.effect}));
    now.iter().filter(stays).cloned().chain(added).collect()
}

/// A node as Python's client spells it, which is what playbooks read from `k8s_taint`.
fn in_snake_case(value: &Value) -> Value {
    let field = |(key, inner): (&String, &Value)| {
        let letters: Vec<char> = key.chars().collect();
        let is_lower =
            |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(|letter| letter.is_lowercase());
        let spelt = letters.iter().enumerate().flat_map(|(at, letter)| {
            let begins_word =
                at > 0 && letter.is_uppercase() && (is_lower(at.checked_sub(1)) || is_lower(Some(at + 1)));
            begins_word.then_some('_').into_iter().chain(letter.to_lowercase())
        });
        let is_open = ["labels", "annotations", "capacity", "allocatable", "fieldsV1"].contains(&&**key);
        (String::from_iter(spelt), if is_open { inner.clone() } else { in_snake_case(inner) })
    };
    match value {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(list) => list.iter().map(in_snake_case).collect(),
        other => other.clone(),
    }
}
