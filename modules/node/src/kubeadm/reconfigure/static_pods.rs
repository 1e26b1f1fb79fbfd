//! Plans a control plane's manifests, and refuses what is sure to fail before any of them is touched.

use std::path::Path as FilePath;
use std::time::Duration;

use hostwright_core_modules::storage::device::entries;
use hostwright_host::Context;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use serde_json::{Value, json};

use super::components::{Plan, Wanted};
use super::shared::{self, Extra, SECTIONS};
use super::trial::{Edit, Restart};
use crate::kubeadm::cluster::{self, Api};
use crate::kubeadm::dry_run::DryRun;
use crate::kubeadm::evidence::{self, MANIFESTS};
use crate::kubeadm::process::Process;
use crate::kubeadm::setting::{self, Path, at, is_same, path, steps};

/// How Kubernetes' programs and etcd complain of a flag.
const COMPLAINTS: [&str; 6] = [
    "bad flag syntax",
    "unknown flag",
    "invalid argument \"",
    "flag provided but not defined",
    "invalid value \"",
    "invalid boolean value",
];
const HELP_PATIENCE: Duration = Duration::from_secs(20);

pub(super) fn plan(plan: &mut Plan, wanted: &Wanted, context: &Context) -> Result<()> {
    let node_name = plan.host.node_name.clone();
    for (pod, _) in SECTIONS {
        let is_its_own = |path: &&Path| Extra::of(path).is_some_and(|extra| extra.pod == pod);
        let extras = Vec::from_iter(wanted.paths.iter().filter(is_its_own));
        let is_kubeadms = pod != "etcd" || !wanted.settings["etcd"]["external"].is_object();
        if !plan.host.static_pods.contains(&pod) || !is_kubeadms || (extras.is_empty() && !plan.has_patches()) {
            continue;
        }
        let (file, dry_run) = (evidence::manifest(pod), DryRun::new(&node_name, context)?);
        let (own, new) = (cluster::read(&file)?, dry_run.static_pod(pod, &wanted.settings, plan.folder())?);
        let mut paths = Vec::from_iter(extras.iter().filter_map(|path| Extra::of(path)).flat_map(places));
        paths.extend(plan.patched(pod, &new, &|folder| dry_run.static_pod(pod, &wanted.settings, folder))?);
        if paths.iter().all(|path| is_same(&own, &new, path)) {
            check_running(pod, &own, &paths)?;
            continue;
        }
        // A flag may also move a probe, or displace another flag.
        let present = with_flags_of(&own, &wanted.settings, &extras);
        paths.extend(setting::differing(&dry_run.static_pod(pod, &present, plan.folder())?, &new));
        paths = setting::distinct(paths);
        paths.retain(|path| !is_same(&own, &new, path));

        let edited = shared::merged(&own, &new, &paths);
        check_alone(pod)?;
        check_flags(pod, &edited, &paths, context)?;
        check_issuers(&own, &edited)?;
        check_valid(pod, &edited, context)?;
        plan.unmet.extend(missing_volumes(pod, &edited, &paths));
        let label = |path: &Path| path.join(".").replace(&format!("spec.containers.{pod}."), "").replace("spec.", "");
        let lines = paths.iter().map(|path| setting::lines(&own, &edited, path, &label(path))).collect();
        let edit = Edit { path: file, text: hostwright_yaml::to_text(&edited)?, lines };
        plan.restarts.push(Restart { component: pod, edits: vec![edit] });
    }
    Ok(())
}

fn in_container(pod: &str, list: &str, name: &str) -> Path {
    path(&["spec", "containers", pod, list, name])
}

/// Where a setting of the cluster is in a manifest.
fn places(Extra { pod, list, name }: Extra) -> Vec<Path> {
    match list {
        "extraArgs" => vec![in_container(pod, "command", &format!("--{name}"))],
        "extraEnvs" => vec![in_container(pod, "env", name)],
        _ => vec![path(&["spec", "volumes", name]), in_container(pod, "volumeMounts", name)],
    }
}

/// The cluster's settings, with those of these flags that a manifest has now.
fn with_flags_of(manifest: &Value, settings: &Value, extras: &[&Path]) -> Value {
    let mut settings = settings.clone();
    for path in extras {
        let Some(extra @ Extra { list: "extraArgs", name, .. }) = Extra::of(path) else { continue };
        let words =
            places(extra).iter().flat_map(|place| at(manifest, place)).filter_map(Value::as_str).collect::<Vec<_>>();
        let value = |word: &str| word.split_once('=').map_or("true", |(_, value)| value).to_owned();
        let list = Value::from_iter(words.into_iter().map(|word| json!({ "name": name, "value": value(word) })));
        let document = path[..path.len() - 1].iter().rev().fold(list, |inner, key| json!({ key: inner }));
        setting::copy(&mut settings, &document, path);
    }
    settings
}

/// The names of the flags among these paths, each with its words in a manifest.
fn flags<'a>(manifest: &'a Value, paths: &'a [Path]) -> Vec<(&'a str, Vec<&'a str>)> {
    let flag = |path: &'a Path| match steps(path)[..] {
        ["spec", "containers", _, "command", name] => {
            Some((name, at(manifest, path).into_iter().filter_map(Value::as_str).collect()))
        }
        _ => None,
    };
    paths.iter().filter_map(flag).collect()
}

/// A manifest that is right proves nothing while the kubelet has not acted on it.
fn check_running(pod: &str, manifest: &Value, paths: &[Path]) -> Result<()> {
    let Some(process) = Process::of(pod) else { return Ok(()) };
    let running = Value::from(process.arguments);
    for (name, words) in flags(manifest, paths) {
        let own = at(&running, &path(&[name]));
        if own != words.iter().collect::<Vec<_>>() && !words.iter().any(|word| word.contains('$')) {
            check_alone(pod)?;
            refuse!("the running {pod} does not have its manifest's {name}: see `journalctl -u kubelet`");
        }
    }
    Ok(())
}

/// The kubelet reads every file in the folder, and so may prefer a backup to the manifest.
fn check_alone(pod: &str) -> Result<()> {
    for file in entries(MANIFESTS.as_ref()) {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let name = file.to_string_lossy();
        if !is_hidden
            && name != evidence::manifest(pod)
            && cluster::read(&name).is_ok_and(|own| own["metadata"]["name"] == pod)
        {
            refuse!("{name} is a second manifest of {pod}, which the kubelet may run in its place: move it away");
        }
    }
    Ok(())
}

/// The running program is asked for its help with the new flags. It reads them, and starts nothing.
fn check_flags(pod: &str, manifest: &Value, paths: &[Path], context: &Context) -> Result<()> {
    let of_pod = Vec::from_iter(paths.iter().filter(|path| path.get(2).is_some_and(|name| name == pod)).cloned());
    let changed = flags(manifest, &of_pod);
    if let Some((name, why)) = changed.iter().find_map(|(name, _)| Some((name, shared::fixed_flag(pod, name)?))) {
        refuse!("{pod} cannot change its {name} ({why}): give the task this node's own value, or leave it out");
    }
    // Without a value, a flag might take `--help` for one. The kubelet fills in `$(NAME)`.
    let is_plain = |word: &&str| word.contains('=') && !word.contains('$');
    let words = Vec::from_iter(changed.into_iter().flat_map(|(_, words)| words).filter(is_plain));
    let is_same_program = !of_pod.contains(&path(&["spec", "containers", pod, "image"]));
    let Some(process) = Process::of(pod).filter(|_| is_same_program && !words.is_empty()) else { return Ok(()) };
    let program = Program::users(format!("/proc/{}/exe", process.id), context).args(words).arg("--help");
    // A host may forbid a container's program outside it. The trial still finds the fault.
    let Ok(output) = program.timeout(HELP_PATIENCE).try_run() else { return Ok(()) };
    let complaint = output.stderr.lines().find(|line| COMPLAINTS.iter().any(|words| line.contains(words)));
    match complaint.filter(|_| output.rc != 0) {
        Some(line) => refuse!("{pod} would not start, so nothing is changed: {}", line.trim_start_matches("Error: ")),
        None => Ok(()),
    }
}

/// Every pod's token names an issuer, and is worthless once no flag does.
fn check_issuers(own: &Value, new: &Value) -> Result<()> {
    let flag = in_container("kube-apiserver", "command", "--service-account-issuer");
    let (old, new) = (at(own, &flag), at(new, &flag));
    match old.first().and_then(|word| word.as_str()) {
        Some(signing) if !new.contains(&old[0]) => refuse!(
            "pods hold tokens of {signing}, which would stop working: list it after the new issuer, \
             and drop it in a later run, once their tokens have been renewed"
        ),
        _ => Ok(()),
    }
}

/// The kubelet would stop the old pod, and never start one that is not valid.
fn check_valid(pod: &str, manifest: &Value, context: &Context) -> Result<()> {
    let kubectl =
        Api::local(context)?.kubectl()?.args(["create", "--dry-run=server", "--validate=false", "--filename=-"]);
    let said = kubectl.input(manifest.to_string()).run()?.stderr;
    // What admission says of an ordinary pod does not hold for a static one.
    match said.split_once("is invalid:") {
        Some((_, why)) => refuse!("the manifest of {pod} would not be valid, so nothing is changed: {}", why.trim()),
        None => Ok(()),
    }
}

fn missing_volumes(pod: &str, manifest: &Value, paths: &[Path]) -> Vec<Failure> {
    let volumes = paths.iter().filter(|path| steps(path).starts_with(&["spec", "volumes"]) && path.len() > 2);
    let mut missing = Vec::new();
    for source in volumes.flat_map(|path| at(manifest, &path[..3])).map(|volume| &volume["hostPath"]) {
        let [place, kind] = ["path", "type"].map(|key| source[key].as_str().unwrap_or_default());
        let is_there = match kind {
            "File" => FilePath::new(place).is_file(),
            "Directory" => FilePath::new(place).is_dir(),
            "Socket" | "CharDevice" | "BlockDevice" => FilePath::new(place).exists(),
            _ => true,
        };
        let lack = Failure::lacks_file(place, format!("{pod} is to mount the {kind} {place}, which this host lacks"));
        if !is_there && !missing.contains(&lack) {
            missing.push(lack);
        }
    }
    missing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issuer_is_replaced_in_two_steps() {
        let server = |issuers: &str| {
            let command = Vec::from_iter(issuers.chars().map(|issuer| format!("--service-account-issuer={issuer}")));
            json!({ "spec": { "containers": [{ "name": "kube-apiserver", "command": command }] } })
        };
        for (old, new, is_safe) in [("a", "b", false), ("a", "ba", true), ("ba", "b", true), ("ab", "b", false)] {
            assert_eq!(check_issuers(&server(old), &server(new)).is_ok(), is_safe, "{old} {new}");
        }
    }

    #[test]
    fn the_present_flags_go_in_place_of_the_new_ones() {
        let manifest =
            json!({ "spec": { "containers": [{ "name": "etcd", "command": ["etcd", "--a=old=1", "--gone"] }] } });
        let flag = |name: &str, value: &str| json!({ "name": name, "value": value });
        let settings = |flags: &[Value]| json!({ "etcd": { "local": { "dataDir": "/d", "extraArgs": flags } } });
        let paths = ["a", "added", "gone"].map(|name| path(&["etcd", "local", "extraArgs", name]));
        let new = settings(&[flag("a", "new"), flag("added", "1"), flag("other", "1")]);
        let expected = settings(&[flag("a", "old=1"), flag("other", "1"), flag("gone", "true")]);
        assert_eq!(with_flags_of(&manifest, &new, &paths.each_ref()), expected);
    }
}
