//! A PodDisruptionBudget.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Metadata, Pod};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DisruptionBudget {
    pub metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
struct Spec {
    /// An empty one selects every pod, and a missing one none.
    selector: Option<Selector>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    disruptions_allowed: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl DisruptionBudget {
    pub fn allows_no_eviction(&self) -> bool {
        self.status.disruptions_allowed == Some(0)
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self.spec.selector.as_ref().is_some_and(|selector| selector.selects(&pod.metadata.labels))
    }
}

impl Selector {
    fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        let is_met = |rule: &Requirement| {
            let label = labels.get(&rule.key);
            let is_listed = label.is_some_and(|label| rule.values.contains(label));
            match rule.operator {
                Operator::In => is_listed,
                Operator::NotIn => !is_listed,
                Operator::Exists => label.is_some(),
                Operator::DoesNotExist => label.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(is_met)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn selects_as_the_api_does() {
        let pod = json!({"metadata": {"namespace": "n", "labels": {"app": "web"}}});
        let rule = |key, operator| json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]});
        for (namespace, selector, expected) in [
            ("n", json!({}), true),
            ("n", Value::Null, false),
            ("other", json!({}), false),
            ("n", json!({"matchLabels": {"app": "web"}}), true),
            ("n", json!({"matchLabels": {"app": "web", "tier": "a"}}), false),
            ("n", rule("app", "In"), true),
            ("n", rule("app", "NotIn"), false),
            ("n", rule("tier", "NotIn"), true),
            ("n", rule("tier", "Exists"), false),
            ("n", rule("tier", "DoesNotExist"), true),
        ] {
            let budget = json!({"metadata": {"namespace": namespace}, "spec": {"selector": selector}});
            let covers = DisruptionBudget::deserialize(&budget).unwrap().covers(&Pod::deserialize(&pod).unwrap());
            assert_eq!(covers, expected, "{budget}");
        }
    }
}
