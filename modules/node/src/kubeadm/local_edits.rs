//! What an upgrade would drop. kubeadm writes the static pods and the kubelet's config anew from the cluster's
//! settings, and keeps no record of the patches that a node was made with. So the node's files are compared with
//! what kubeadm writes without any.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hostwright_core_modules::storage::device::entries;
use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::program::Program;
use serde_json::{Value, json};

use super::cluster::{self, Api};
use super::config::{CLUSTER, Config, INIT};
use super::difference::lacking;
use super::evidence::{self, Evidence};
use super::launch;
use crate::kubernetes::{KUBELET_CONF, Version};

const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
/// kubeadm works these out on each host.
const OF_THE_HOST: [&str; 2] = ["containerRuntimeEndpoint", "resolvConf"];
/// They differ from one control plane to the next, or from one upgrade to the next.
const VARYING: [&str; 6] =
    [".image", ".--initial-cluster", ".--initial-cluster-state", "_proxy", "_PROXY", "component-config.hash"];
/// A kubeadm of a later minor version writes these in its own way.
const OF_THE_RELEASE: [&str; 4] = ["Probe.", ".ports", ".--experimental-", ".--feature-gates"];

pub(super) fn find(host: &Evidence, context: &Context) -> Result<Vec<String>> {
    let mut edits = if host.is_control_plane() { of_static_pods(host, context)? } else { Vec::new() };

    let map = if host.is_control_plane() {
        Api::local(context)?.config_map("kubelet-config")?
    } else {
        let path = &cluster::config_map_path("kubelet-config");
        let ask =
            ["--kubeconfig", KUBELET_CONF, "--cache-dir=/proc/none", "--request-timeout=20s", "get", "--raw", path];
        let answer = Program::tool("kubectl", context)?.args(ask).check()?.stdout;
        serde_json::from_str(&answer).map_err(|error| format!("kubelet-config: {error}"))?
    };
    let shared = cluster::parse(map.data.get("kubelet").ok_or("the cluster has no kubelet-config")?, "kubelet-config")?;
    let mut own = cluster::read(KUBELET_CONFIG)?;
    if let Some(own) = own.as_object_mut() {
        own.retain(|key, _| !OF_THE_HOST.contains(&key.as_str()));
    }
    edits.extend(lacking(&own, &shared, "kubelet"));
    Ok(edits)
}

fn of_static_pods(host: &Evidence, context: &Context) -> Result<Vec<String>> {
    let api = Api::local(context)?;
    let (_, mut settings) = api.config()?;
    let kubeadm = Version::of_program("kubeadm", context)?;
    let server = cluster::read(&evidence::manifest("kube-apiserver"))?;
    let tag = server.pointer("/spec/containers/0/image").and_then(|image| image.as_str()?.rsplit(':').next());
    let is_other_release = tag.and_then(Version::parse).map(|own| own.minor) != kubeadm.map(|own| own.minor);
    // A kubeadm refuses a later version than its own, which the cluster has once its first control plane has moved.
    if let (Some(kubeadm), Some(settings)) = (kubeadm, settings.as_object_mut()) {
        settings.insert("kubernetesVersion".into(), format!("v{kubeadm}").into());
    }
    let mut config = Config::default();
    config.add(CLUSTER, &settings);
    // With a socket, kubeadm does not look for a runtime.
    let node = json!({ "name": host.node_name, "criSocket": "unix:///run/containerd/containerd.sock" });
    config.add(INIT, &json!({ "localAPIEndpoint": api.local_endpoint(), "nodeRegistration": node }));

    let work = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir();
    let (work, file) = (work.cannot("make", "a temporary folder")?, Scratch::in_memory(config.text().as_bytes())?);
    let has_etcd = host.static_pods.contains(&"etcd") && !settings["etcd"]["external"].is_object();
    for phase in ["control-plane all"].into_iter().chain(has_etcd.then_some("etcd local")) {
        let words = format!("init phase {phase} --dry-run");
        let kubeadm = Program::tool("kubeadm", context)?.env("KUBEADM_INIT_DRYRUN_DIR", work.path());
        launch::judge(&words, &kubeadm.args(words.split(' ')).arg("--config").arg(file.path()).run()?)?;
    }
    let mut edits = Vec::new();
    for pod in host.static_pods.iter().filter(|pod| has_etcd || **pod != "etcd") {
        let own = cluster::read(&evidence::manifest(pod))?;
        edits.extend(compare(&own, &cluster::parse(&written(work.path(), pod)?, pod)?, pod, is_other_release));
    }
    Ok(edits)
}

/// Before 1.32, each dry run makes a folder of its own.
fn written(work: &Path, pod: &str) -> Result<String> {
    let name = format!("{pod}.yaml");
    let file = entries(work).map(|folder| folder.join(&name)).find(|file| file.is_file()).unwrap_or(work.join(name));
    fs::read_to_string(&file).cannot("read kubeadm's", &file)
}

fn compare(own: &Value, plain: &Value, pod: &str, is_other_release: bool) -> Vec<String> {
    let mut edits = lacking(own, plain, "");
    // A patch can also take a flag away.
    let flags = |manifest: &Value| manifest.pointer("/spec/containers/0/command").cloned().unwrap_or_default();
    if !is_other_release {
        edits.extend(lacking(&flags(plain), &flags(own), "command"));
    }
    edits.retain(|path| !VARYING.iter().any(|end| path.ends_with(end)));
    edits.retain(|path| !is_other_release || !OF_THE_RELEASE.iter().any(|part| path.contains(part)));
    let container = format!("spec.containers.{pod}.");
    let mut edits = Vec::from_iter(edits.iter().map(|path| format!("{pod}.{}", path.trim_start_matches(&container))));
    edits.sort();
    edits.dedup();
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_is_told_from_what_kubeadm_varies() {
        let pod = |more: Value| {
            let mut container =
                json!({ "name": "etcd", "image": "etcd:1", "command": ["etcd", "--a=1", "--initial-cluster=a"] });
            more.as_object().unwrap().iter().for_each(|(key, value)| container[key] = value.clone());
            json!({ "spec": { "containers": [container] } })
        };
        for (more, is_other_release, expected) in [
            (json!({ "image": "etcd:0", "command": ["etcd", "--a=1", "--initial-cluster=a,b"] }), false, ""),
            (json!({ "resources": { "limits": { "memory": "1Gi" } } }), true, "etcd.resources.limits.memory"),
            (json!({ "command": ["etcd", "--b=2"] }), false, "etcd.command.--a etcd.command.--b"),
            (json!({ "command": ["etcd", "--experimental-b=2"] }), true, ""),
        ] {
            assert_eq!(compare(&pod(more), &pod(json!({})), "etcd", is_other_release).join(" "), expected);
        }
    }
}
