//! A node's labels, annotations and taints, and the wait for it. It runs on a control plane.

use std::collections::BTreeMap;
use std::time::Duration;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::value::from_value;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, Environment, Intent, wait};
use hostwright_kubeapi::{self as kubeapi, CONTROL_PLANE, Node};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::cluster::{Api, until};
use crate::Nodes;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
/// For a kubelet to register, and for a patch to get in between the controllers' own.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) enum Change {
    /// What differs, as the lines of a diff.
    Patch(String),
    Wait,
}

impl StateModule<Nodes> for proto::KubeadmNode {
    type Observed = Node;
    type Change = Change;
    type Returns = proto::PartResult;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Node> {
        let api = Api::local(context)?;
        if context.intent == Intent::Preview {
            // It may be about to join.
            return Ok(api.node(&self.name)?.unwrap_or_default());
        }
        until(PATIENCE, context, &mut || registered(&api, &self.name))
    }

    fn decide(&self, node: &Node, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let settings = self.settings.clone().unwrap_or_default();
        let (_, lines) = Wanted::of(&settings)?.patch(node);
        let mut changes = Vec::new();
        if !lines.is_empty() {
            changes.push(Change::Patch(lines));
        }
        if settings.wait_timeout() > 0 && !node.is_ready() {
            changes.push(Change::Wait);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Node, _: &Context) -> Vec<Effect> {
        let Change::Patch(lines) = change else { return Vec::new() };
        vec![Effect::update(resource("node", &self.name)).shown_as_text(format!("node {}\n{lines}", self.name))]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let (api, settings) = (Api::local(door)?, self.settings.clone().unwrap_or_default());
        let wanted = Wanted::of(&settings)?;
        match change {
            Change::Patch(_) => until(PATIENCE, door, &mut || {
                api.patch(&format!("node/{}", self.name), &wanted.patch(&registered(&api, &self.name)?).0)
            }),
            Change::Wait => until(wait::seconds(settings.wait_timeout()), door, &mut || check_ready(&api, &self.name)),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Nodes> for proto::KubeadmNode {
    fn healing(&self) -> Healing {
        super::NOT_PINNED
    }
}

fn registered(api: &Api, name: &str) -> Result<Node> {
    match api.node(name)? {
        Some(node) => Ok(node),
        None => refuse!("the cluster has no node {name}: see `journalctl -u kubelet` there"),
    }
}

fn check_ready(api: &Api, name: &str) -> Result<()> {
    let node = registered(api, name)?;
    let why = node.status.conditions.ready_message();
    // The pod network is installed after the first nodes have joined.
    let is_early = || -> Result<bool> {
        let all: Vec<Node> = kubeapi::read_list(&api.get("/api/v1/nodes?limit=50")?)?;
        Ok(why.contains("NetworkPluginNotReady") && !all.iter().any(Node::is_ready))
    };
    if !node.is_ready() && !is_early()? {
        refuse!("the node {name} is not ready: {why}");
    }
    Ok(())
}

/// Checked settings. `None` is to be removed.
pub(super) struct Wanted {
    labels: BTreeMap<String, Option<String>>,
    annotations: BTreeMap<String, Option<String>>,
    /// Each with whether it is to be there.
    taints: Vec<(Value, bool)>,
}

impl Wanted {
    pub(super) fn of(settings: &proto::NodeSettings) -> Result<Self> {
        let texts = |given: &BTreeMap<String, proto::Value>| -> BTreeMap<_, _> {
            let text = |value: Value| value.as_str().map(Into::into).or((!value.is_null()).then(|| value.to_string()));
            given.iter().map(|(key, value)| (key.clone(), text(from_value(value)))).collect()
        };
        let (labels, annotations) = (texts(&settings.labels), texts(&settings.annotations));
        if let Some(key) = labels.keys().chain(annotations.keys()).find(|key| !is_key(key)) {
            refuse!("{key:?} cannot be the key of a label or an annotation");
        }
        if let Some(value) = labels.values().flatten().find(|value| !value.is_empty() && !is_word(value)) {
            refuse!("{value:?} cannot be a label's value: use at most 63 letters, digits, '-', '_' and '.'");
        }
        let taints = settings.taints.iter().map(|text| {
            taint(text).ok_or_else(|| {
                format!("a taint is KEY[=VALUE]:EFFECT, with one of {}, and not {text:?}", EFFECTS.join(", "))
            })
        });
        let taints = taints.collect::<std::result::Result<_, _>>()?;
        Ok(Self { labels, annotations, taints })
    }

    /// The taints that a node has from the start.
    pub(super) fn first_taints(&self, keeps_pods_off: bool) -> Vec<Value> {
        self.over(Vec::from_iter(keeps_pods_off.then(|| json!({ "key": CONTROL_PLANE, "effect": EFFECTS[0] }))))
    }

    fn over(&self, mut taints: Vec<Value>) -> Vec<Value> {
        for (wanted, is_present) in &self.taints {
            let is_same_kind = |own: &Value| {
                own["key"] == wanted["key"] && wanted.get("effect").is_none_or(|effect| own["effect"] == *effect)
            };
            if !is_present || !taints.iter().any(|own| is_same_kind(own) && own["value"] == wanted["value"]) {
                taints.retain(|own| !is_same_kind(own));
                if *is_present {
                    taints.push(wanted.clone());
                }
            }
        }
        taints
    }

    /// A merge patch, and what it changes. It is refused if the node has changed since.
    fn patch(&self, node: &Node) -> (Value, String) {
        let mut patch = json!({ "metadata": { "resourceVersion": node.metadata.resource_version } });
        let mut lines = String::new();
        for (kind, own, wanted) in [
            ("labels", &node.metadata.labels, &self.labels),
            ("annotations", &node.metadata.annotations, &self.annotations),
        ] {
            for (key, value) in wanted {
                let old = own.get(key);
                if old != value.as_ref() {
                    patch["metadata"][kind][key] = value.clone().into();
                    lines.extend(old.map(|old| format!("- {kind}: {key}={old}\n")));
                    lines.extend(value.as_ref().map(|value| format!("+ {kind}: {key}={value}\n")));
                }
            }
        }
        let old = node.spec.taints.clone();
        let new = self.over(old.clone());
        for (sign, these, those) in [('-', &old, &new), ('+', &new, &old)] {
            lines.extend(
                these.iter().filter(|taint| !those.contains(taint)).map(|taint| format!("{sign} taints: {taint}\n")),
            );
        }
        if new != old {
            patch["spec"] = json!({ "taints": new });
        }
        (patch, lines)
    }
}

fn is_word(text: &str) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
}

fn is_key(text: &str) -> bool {
    text.split_once('/')
        .map_or(is_word(text), |(domain, name)| super::addresses::node_name(domain).is_ok() && is_word(name))
}

fn taint(text: &str) -> Option<(Value, bool)> {
    let (text, is_present) = text.strip_suffix('-').map_or((text, true), |text| (text, false));
    let (pair, effect) = text.split_once(':').map_or((text, None), |(pair, effect)| (pair, Some(effect)));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let mut taint = json!({ "key": key });
    if !value.is_empty() {
        taint["value"] = value.into();
    }
    if let Some(effect) = effect {
        taint["effect"] = effect.into();
    }
    let has_effect = effect.map_or(!is_present, |effect| EFFECTS.contains(&effect));
    (is_key(key) && (value.is_empty() || is_word(value)) && has_effect).then_some((taint, is_present))
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostwright_core_modules::value::to_value;

    fn settings(labels: Value, taints: &[&str]) -> proto::NodeSettings {
        let labels = labels.as_object().unwrap().iter().map(|(key, value)| (key.clone(), to_value(value.clone())));
        proto::NodeSettings {
            labels: labels.collect(),
            taints: taints.iter().map(|&taint| taint.into()).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn patches_only_what_differs() {
        let node = json!({
            "metadata": { "resourceVersion": "7", "labels": { "a": "1", "b": "x", "c": "kept" } },
            "spec": { "taints": [
                { "key": "k", "value": "old", "effect": "NoSchedule" },
                { "key": "k", "effect": "NoExecute", "timeAdded": "then" },
                { "key": "gone", "effect": "NoSchedule" },
            ] },
        });
        let node = kubeapi::read(&node).unwrap().unwrap();
        let wanted =
            settings(json!({ "a": 1, "b": null, "x.io/d": true }), &["k=new:NoSchedule", "k:NoExecute", "gone-"]);
        let expected = json!({
            "metadata": { "resourceVersion": "7", "labels": { "b": null, "x.io/d": "true" } },
            "spec": { "taints": [
                { "key": "k", "effect": "NoExecute", "timeAdded": "then" },
                { "key": "k", "value": "new", "effect": "NoSchedule" },
            ] },
        });
        assert_eq!(Wanted::of(&wanted).unwrap().patch(&node).0, expected);
        assert_eq!(
            Wanted::of(&settings(json!({ "a": "1", "z": null }), &["k:NoExecute", "z-"])).unwrap().patch(&node).1,
            ""
        );
    }

    #[test]
    fn refuses_what_the_api_would() {
        for (labels, taint) in
            [(json!({ "a b": 1 }), "k-"), (json!({ "a": "x y" }), "k-"), (json!({}), "k"), (json!({}), "k:Never")]
        {
            assert!(Wanted::of(&settings(labels, &[taint])).is_err(), "{taint}");
        }
    }
}
