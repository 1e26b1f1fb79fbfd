//! Plans a kubelet's config and its flags.

use std::fs;

use hostwright_core_modules::system::read_or_empty;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::unit::invocation_link;
use hostwright_kubeapi::{self as kubeapi, Pod};
use serde_json::Value;

use super::components::{Plan, Wanted};
use super::registration::{Registration, SOCKET_FLAG};
use super::trial::{Edit, KUBELET, Restart};
use super::{overrides, shared};
use crate::kubeadm::cluster;
use crate::kubeadm::config::{self, Config};
use crate::kubeadm::dry_run::DryRun;
use crate::kubeadm::evidence::{KUBELET_CONFIG, KUBELET_FLAGS};
use crate::kubeadm::process::Process;
use crate::kubeadm::setting::{self, Path, at, is_same, items, name_of, path};

const ADDRESS_FLAG: &str = "--node-ip";
const VARIABLE: &str = "KUBELET_KUBEADM_ARGS=";
const USUAL_MAX_PODS: u64 = 110;

pub(super) fn plan(plan: &mut Plan, wanted: &Wanted, registration: &Registration, context: &Context) -> Result<()> {
    let (mut names, words) = registration.kubelet_flags();
    names.retain(|name| name != SOCKET_FLAG);
    let (mut edits, mut files) = (Vec::new(), Vec::new());
    let (running, text) = (Process::of(KUBELET), read_or_empty(KUBELET_FLAGS)?);

    if !wanted.paths.is_empty() || plan.has_patches() {
        let node_name = plan.host.node_name.clone();
        let dry_run = DryRun::new(&node_name, context)?;
        let (own, new) = (cluster::read(KUBELET_CONFIG)?, dry_run.kubelet(&wanted.settings, plan.folder())?);
        let patched = plan.patched(KUBELET, &new, &|folder| dry_run.kubelet(&wanted.settings, folder))?;
        if let Some(running) = &running {
            overrides::check_config(running, &new, &[&wanted.named[..], &patched].concat(), &names)?;
            // What kubeletExtraArgs once gave a node is its own choice over the cluster's.
            let chosen = words_of(&text).unwrap_or_default();
            let chosen = items(&chosen).iter().filter_map(name_of).map(String::from).chain(names.clone());
            overrides::check_config(running, &new, &wanted.paths, &Vec::from_iter(chosen))?;
        }
        if !patched.is_empty() {
            let mut config = Config::default();
            config.add(config::KUBELET, &new);
            config.check_spelling(context).map_err(|failure| format!("with this node's patches, {}", failure.msg))?;
        }
        let mut paths = setting::distinct([&wanted.paths[..], &patched].concat());
        if !paths.is_empty() {
            files.push(KUBELET_CONFIG);
        }
        paths.retain(|path| !is_same(&own, &new, path));
        if paths.contains(&path(&["maxPods"])) {
            check_room(new["maxPods"].as_u64().unwrap_or(USUAL_MAX_PODS), &node_name, context)?;
        }
        edits.extend(config_edit(&own, &new, &paths)?);
    }
    if !names.is_empty() {
        files.push(KUBELET_FLAGS);
        if let Some(running) = running.as_ref().filter(|_| !is_newer_than_the_kubelet(KUBELET_FLAGS)) {
            overrides::check_flags(running, &words_of(&text).unwrap_or_default(), &words)?;
        }
        // Naming the address that the node has anyway moves nothing.
        let keeps_address = match value(&words, ADDRESS_FLAG).filter(|_| !text.contains(ADDRESS_FLAG)) {
            Some(given) => cluster::node_as_kubelet(&plan.host.node_name, context)?.addresses().any(|own| own == given),
            None => false,
        };
        if let Some(edit) = flags_edit(&text, &names, &words, keeps_address)? {
            if let Some(most) = value(&words, "--max-pods").and_then(|most| most.parse().ok()) {
                check_room(most, &plan.host.node_name, context)?;
            }
            edits.push(edit);
        }
    }
    if !edits.is_empty() || files.into_iter().any(is_newer_than_the_kubelet) {
        plan.restarts.push(Restart { component: KUBELET, edits });
    }
    Ok(())
}

fn config_edit(own: &Value, new: &Value, paths: &[Path]) -> Result<Option<Edit>> {
    for key in paths.iter().filter_map(|path| path.first()) {
        if let Some(why) = shared::fixed_for_kubelet(key) {
            refuse!(
                "this node's kubelet cannot change its {key} ({why}): patch it to the node's own value, or leave it out"
            );
        }
    }
    if paths.is_empty() {
        return Ok(None);
    }
    let edited = shared::merged(own, new, paths);
    let lines = paths.iter().map(|path| setting::lines(own, &edited, path, &path.join("."))).collect();
    Ok(Some(Edit { path: KUBELET_CONFIG.into(), text: hostwright_yaml::to_text(&edited)?, lines }))
}

/// The last value of a flag in a list of words.
fn value<'a>(words: &'a Value, name: &str) -> Option<&'a str> {
    Some(at(words, &path(&[name])).pop()?.as_str()?.split_once('=')?.1)
}

fn fixed_flag(name: &str) -> Option<&'static str> {
    match name.trim_start_matches('-') {
        "node-labels" => Some("it counts only when the node registers: use the argument labels"),
        "register-with-taints" => Some("it counts only when the node registers: use the argument taints"),
        "hostname-override" | "node-ip" | "provider-id" | "cloud-provider" => Some("the cluster knows the node by it"),
        "root-dir" | "cgroup-driver" | "cgroup-root" | "pod-manifest-path" | "config" | "kubeconfig" => {
            Some("the kubelet would lose track of its pods")
        }
        "cpu-manager-policy" | "memory-manager-policy" => shared::fixed_for_kubelet("cpuManagerPolicy"),
        _ => None,
    }
}

fn line_of(text: &str) -> Option<&str> {
    text.lines().rev().find(|line| line.starts_with(VARIABLE))
}

fn words_of(text: &str) -> Option<Value> {
    Some(line_of(text)?[VARIABLE.len()..].trim().trim_matches(['"', '\'']).split_whitespace().collect())
}

/// `text` is kubeadm's file of flags.
fn flags_edit(text: &str, names: &[String], wanted: &Value, keeps_address: bool) -> Result<Option<Edit>> {
    let Some((line, own)) = line_of(text).zip(words_of(text)) else {
        refuse!("{KUBELET_FLAGS} has no {VARIABLE}, so the kubelet's flags cannot be set");
    };
    let mut paths = Vec::new();
    for name in names {
        match fixed_flag(name).filter(|_| name != ADDRESS_FLAG || !keeps_address) {
            _ if is_same(&own, wanted, &path(&[name])) => {}
            // `advertise_address` may have put one before it.
            Some(_) if value(&own, name) == value(wanted, name) => {}
            Some(why) => refuse!("a node that has joined cannot change the kubelet's {name} ({why})"),
            None => paths.push(path(&[name])),
        }
    }
    if paths.is_empty() {
        return Ok(None);
    }
    let edited = shared::merged(&own, wanted, &paths);
    let words = Vec::from_iter(items(&edited).iter().filter_map(Value::as_str));
    // systemd splits the variable at spaces, and reads quotes in it.
    let is_unsafe = |c: char| c.is_whitespace() || c.is_control() || "\"'\\`$".contains(c);
    let mut new_words = paths.iter().flat_map(|path| at(wanted, path));
    if let Some(name) =
        new_words.find(|word| word.as_str().is_some_and(|word| word.contains(is_unsafe))).and_then(name_of)
    {
        refuse!(
            "the kubelet's {name} has a space, a quote or a `$`, which a flag cannot hold: use the kubelet's config"
        );
    }
    let lines = paths.iter().map(|path| setting::lines(&own, &edited, path, "")).collect();
    let text = text.replacen(line, &format!("{VARIABLE}\"{}\"", words.join(" ")), 1);
    Ok(Some(Edit { path: KUBELET_FLAGS.into(), text, lines }))
}

/// A kubelet that starts ends the pods for which it has no room.
fn check_room(most: u64, node: &str, context: &Context) -> Result<()> {
    let pods = cluster::get_as_kubelet(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"), context)?;
    let count = kubeapi::read_list::<Pod>(&pods)?.iter().filter(|pod| !pod.has_ended()).count();
    if count as u64 > most {
        refuse!("{node} has {count} pods, and with maxPods {most} its kubelet would end some: drain it first");
    }
    Ok(())
}

fn is_newer_than_the_kubelet(file: &str) -> bool {
    let started = fs::symlink_metadata(invocation_link("kubelet.service")).and_then(|link| link.modified());
    let written = fs::metadata(file).and_then(|file| file.modified());
    matches!((written, started), (Ok(written), Ok(started)) if written > started)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn edits_only_the_flags_that_are_named() {
        let text = "# ours\nKUBELET_KUBEADM_ARGS=\"--node-ip=a --node-ip=a,b --v=1 --own=1\"\n";
        for (name, words, expected) in [
            ("--v", json!(["--v=1"]), "unchanged"),
            ("--v", json!(["--v=2"]), "# ours\nKUBELET_KUBEADM_ARGS=\"--node-ip=a --node-ip=a,b --v=2 --own=1\"\n"),
            ("--v", json!([]), "--node-ip=a,b --own=1\"\n"),
            ("--new", json!(["--new=a<1%"]), "--own=1 --new=a<1%\"\n"),
            ("--node-ip", json!(["--node-ip=a,b"]), "unchanged"),
            ("--node-ip", json!(["--node-ip=c"]), "cannot change the kubelet's --node-ip"),
            ("--node-labels", json!(["--node-labels=a=b"]), "use the argument labels"),
            ("--v", json!(["--v=2 --root-dir=/"]), "a flag cannot hold"),
            ("--v", json!(["--v=2\"\nOTHER=1"]), "a flag cannot hold"),
        ] {
            let found = match flags_edit(text, &[name.into()], &words, false) {
                Ok(edit) => edit.map_or("unchanged".into(), |edit| edit.text),
                Err(refusal) => refusal.msg,
            };
            assert!(found.contains(expected), "{words}: {found}");
        }
    }
}
