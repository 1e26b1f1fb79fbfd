//! `talos_bootstrap`. Talos guards only the node that is asked, so a second bootstrap elsewhere would split the cluster.

use std::path::Path;
use std::time::Duration;

use hostwright_catalog::Bound;
use hostwright_engine::{Context, Performed, TaskResult};
use hostwright_lang::{Error, Result, Value, yaml};
use hostwright_proto as proto;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::machine::Machine;
use super::talosctl::{self, Node, patiently};
use crate::kubeconfig::hide_kubeconfig;

/// Without `run_once`, each host of the play comes here.
static DECIDING: Mutex<()> = Mutex::const_new(());

pub(crate) async fn bootstrap(context: &Context<'_>, bound: &Bound) -> Performed {
    let task: proto::TalosBootstrap = bound.typed()?;
    let talosconfig = talosctl::locate(context, task.talosconfig())?;
    let addresses =
        if task.control_planes.is_empty() { control_planes(&talosconfig)? } else { task.control_planes.clone() };
    let nodes = Vec::from_iter(addresses.iter().map(|address| Node::at(address, &talosconfig)));
    let first = nodes.first().ok_or_else(|| Error::new("talosconfig has no endpoints: give control_planes"))?;
    let (_deciding, is_preview) = (DECIDING.lock().await, context.is_preview()?);
    let deadline = Instant::now() + Duration::from_secs(if is_preview { 0 } else { task.timeout().into() });

    let (node, changed) = match patiently(deadline, || with_data(&nodes)).await {
        Ok(Some(node)) => (node, false),
        found if is_preview => {
            let doubt = found.err().map(|error| format!("{}; a real run waits for it", error.message()));
            return Ok(TaskResult { changed: true, warnings: Vec::from_iter(doubt), ..TaskResult::default() });
        }
        Ok(None) => {
            // Talos turns it down until its clock is set.
            patiently(deadline, || async {
                first.call(&["bootstrap"]).await.map(drop).or_else(|error| {
                    match error.message().contains("AlreadyExists") {
                        true => Ok(()),
                        false => Err(error),
                    }
                })
            })
            .await?;
            patiently(deadline, || first.call(&["etcd", "members"]))
                .await
                .map_err(|error| error.context("etcd has not started"))?;
            (first, true)
        }
        Err(error) => {
            return Err(error.hint("bring it up, or leave a node that is gone for good out of control_planes").into());
        }
    };
    let kubeconfig = patiently(deadline, || node.call(&["kubeconfig", "-"])).await?.stdout;
    hide_kubeconfig(&kubeconfig, context.screen());
    Ok(TaskResult { changed, ..TaskResult::of([("kubeconfig", kubeconfig)]) })
}

/// A control plane that has etcd's data. `None` only if each has shown its empty folder.
async fn with_data(nodes: &[Node]) -> Result<Option<&Node>> {
    let mut doubt = None;
    for node in nodes {
        match node.call(&["list", "/var/lib/etcd"]).await {
            Ok(said) if said.stdout.split_whitespace().any(|name| name == "member") => return Ok(Some(node)),
            Ok(said) if said.stderr.contains("error") => doubt = Some(Error::new(said.stderr.trim().to_owned())),
            Ok(_) => {}
            Err(error) => doubt = Some(error),
        }
    }
    doubt.map_or(Ok(None), |error| {
        Err(error.context("a control plane may have etcd's data, so nothing is bootstrapped"))
    })
}

/// A talosconfig often lists only some of them, so the configs beside it count too.
fn control_planes(talosconfig: &Path) -> Result<Vec<String>> {
    let (mut all, configs) = (endpoints(talosconfig)?, Machine::beside(talosconfig));
    let addresses = configs
        .iter()
        .filter(|(_, own)| own.is_control_plane())
        .filter_map(|(_, own)| own.addresses().first().copied());
    let addresses = Vec::from_iter(addresses.map(String::from));
    if all.len() == 1 && addresses.is_empty() {
        let error =
            Error::new("talosconfig has one endpoint, which does not show whether there are other control planes");
        return Err(error.hint("give control_planes"));
    }
    all.retain(|endpoint| !addresses.contains(endpoint));
    Ok([addresses, all].concat())
}

fn endpoints(talosconfig: &Path) -> Result<Vec<String>> {
    let unreadable = |_| Error::new(format!("{} is not YAML", talosconfig.display()));
    let config = yaml::load(&talosctl::read(talosconfig)?).map_err(unreadable)?;
    let at = |value: &Value, key: &str| value.as_map()?.get(key).cloned();
    let context = at(&config, "context").and_then(|name| at(&at(&config, "contexts")?, name.as_str()?));
    let endpoints = context.and_then(|context| at(&context, "endpoints")).unwrap_or(Value::Null);
    Ok(endpoints.as_list().unwrap_or_default().iter().map(Value::to_string).collect())
}
