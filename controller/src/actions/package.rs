//! `package`: hands its arguments to the module of the host's package manager.

use hostwright_lang::{Error, Value};

use super::{Performed, host};
use crate::catalog::{Bound, short_name};
use crate::engine::{Status, Step};

/// A fact comes from the host, so it may choose among these but never an arbitrary module.
const MANAGERS: [&str; 5] = ["apt", "dnf", "dnf4", "dnf5", "yum"];

pub(super) async fn package(step: &Step<'_>, bound: Bound) -> Performed {
    let mut manager = bound.values.get("use").filter(|name| name.as_str() != Some("auto")).cloned();
    if manager.is_none() {
        manager = step.scope.get("ansible_package_use").map(|name| step.render(&name)).transpose()?;
    }
    if manager.is_none() {
        let facts =
            step.delegate.as_ref().map_or_else(|| step.learnt.facts.clone(), |host| step.job.world.host(host).facts);
        manager = facts.get("ansible_pkg_mgr").cloned();
    }
    if manager.is_none() {
        let asked = host::run_as(step, "setup", [("gather_subset", "!all,!min,pkg_mgr")].into_iter().collect()).await?;
        if asked.status != Status::Ok {
            return Ok(asked);
        }
        manager = asked.values.get("ansible_facts").and_then(|facts| facts.get("ansible_pkg_mgr")).cloned();
    }
    let manager = manager.as_ref().map(Value::to_string).unwrap_or_default();
    if !MANAGERS.contains(&short_name(&manager)) {
        return Err(Error::new(format!("the package manager '{manager}' is not supported")).into());
    }
    host::run_as(step, &manager.replace("dnf4", "dnf"), bound.rest).await
}
