//! Foresees a drain that a disruption budget will hold up.

use hostwright_lang::Result;
use serde_json::Value;

use super::control::Control;
use super::view::{items, text};

/// Only warnings, since an operator such as Longhorn lifts its budgets once a node is cordoned.
pub(super) async fn warnings(control: &Control<'_>, node: &str) -> Result<Vec<String>> {
    let budgets = control.get("/apis/policy/v1/poddisruptionbudgets").await?;
    let strict: Vec<_> =
        items(&budgets["items"]).iter().filter(|one| one["status"]["disruptionsAllowed"] == 0).collect();
    if strict.is_empty() {
        return Ok(Vec::new());
    }
    let pods = control.get(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await?;
    let holding = strict.into_iter().filter(|budget| items(&pods["items"]).iter().any(|pod| covers(budget, pod)));
    let warning = |budget: &Value| {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&budget["metadata"][key]));
        format!(
            "the disruption budget {namespace}/{name} allows no eviction now, so the drain of {node} may not finish"
        )
    };
    Ok(holding.map(warning).collect())
}

fn covers(budget: &Value, pod: &Value) -> bool {
    let (selector, labels) = (&budget["spec"]["selector"], &pod["metadata"]["labels"]);
    let holds = |rule: &Value| {
        let label = &labels[text(&rule["key"])];
        match text(&rule["operator"]) {
            "In" => items(&rule["values"]).contains(label),
            "NotIn" => !items(&rule["values"]).contains(label),
            operator => label.is_null() != (operator == "Exists"),
        }
    };
    selector.is_object()
        && budget["metadata"]["namespace"] == pod["metadata"]["namespace"]
        && selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
            assert_eq!(covers(&budget, &pod), expected, "{budget}");
        }
    }
}
