//! Foresees a drain that a disruption budget will hold up.

use hostwright_kubeapi::{DisruptionBudget, Pod};
use hostwright_lang::Result;

use super::control::Control;

/// Only warnings, since an operator such as Longhorn lifts its budgets once a node is cordoned.
pub(super) async fn warnings(control: &Control<'_>, node: &str) -> Result<Vec<String>> {
    let mut budgets: Vec<DisruptionBudget> = control.list("/apis/policy/v1/poddisruptionbudgets").await?;
    budgets.retain(DisruptionBudget::allows_no_eviction);
    if budgets.is_empty() {
        return Ok(Vec::new());
    }
    let pods: Vec<Pod> = control.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await?;
    budgets.retain(|budget| pods.iter().any(|pod| budget.covers(pod)));
    let warning = |budget: &DisruptionBudget| {
        let name = budget.metadata.full_name();
        format!("the disruption budget {name} allows no eviction now, so the drain of {node} may not finish")
    };
    Ok(budgets.iter().map(warning).collect())
}
