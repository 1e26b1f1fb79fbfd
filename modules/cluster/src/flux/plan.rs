//! Compares the cluster's Flux with the task's, and refuses a move that nobody asked for.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostwright_core_modules::driver::report::Report;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use hostwright_proto::flux_bootstrap::Provider;
use serde_json::Value;

use super::repository::{Repository, folder};
use super::{Live, ready, token};
use crate::json::{text, title};
use crate::owners::{self, Owner, Tool};

type Said = Report<proto::FluxBootstrapResult>;

pub(super) struct Plan {
    /// The settings as they are, and as they should be.
    pub(super) lines: [String; 2],
    pub(super) version: String,
    /// The controllers differ, and not only what they follow.
    pub(super) installs: bool,
    /// Another repository or path was followed.
    pub(super) repoints: bool,
    /// Another tool that installed the controllers.
    pub(super) former: Option<Owner>,
}

pub(super) fn make(
    task: &proto::FluxBootstrap,
    live: &Live,
    program: Option<&str>,
    report: &mut Said,
) -> Result<Option<Plan>> {
    let wanted = Repository::given(task.url())?;
    let asks_provider = task.provider() != Provider::Git && !task.read_only();
    if asks_provider && !wanted.path.contains('/') {
        refuse!("`url` must name the repository's owner too, as in https://HOST/OWNER/NAME");
    }
    if asks_provider && wanted.scheme == "http" {
        refuse!("Flux talks to GitLab and Gitea only over https or ssh: for an http `url`, use `provider: git`");
    }
    let own = Owner { tool: Tool::FluxKustomization, name: format!("{0}/{0}", task.namespace()) };
    let (repoints, former) = (repoints(task, live, &wanted, &own, report)?, former_owner(task, live, &own, report)?);

    let version =
        task.version.as_deref().map(|version| version.trim_start_matches('v')).or(program).unwrap_or(live.version());
    let mut lines = compare_controllers(task, live, version);
    if task.read_only() && !repoints && owners::of(live.controller()).contains(&own) {
        if lines[0] != lines[1] {
            report
                .warnings
                .push("the repository holds Flux's controllers, so their version and settings come from there".into());
        }
        lines[1] = lines[0].clone();
    } else if task.version.is_none() && numbers(version) < numbers(live.version()) {
        refuse!(
            "the cluster has Flux {}, and this host's flux is {version}: update the program, or name a `version`",
            live.version()
        );
    }
    let installs = former.is_some() || lines[0] != lines[1];
    compare_source(task, live, &wanted, &mut lines);
    if program.is_none() {
        report.unmet.push(Failure::lacks_program("flux", "the program flux is not installed on this host".into()));
    }
    if former.is_none() && lines[0] == lines[1] {
        let all = live.controllers.iter().chain([&live.source, &live.sync]);
        for object in all.filter(|object| ready(object)["status"] == "False") {
            report.warnings.push(format!("{} is not ready: {}", title(object), text(&ready(object)["message"])));
        }
        return Ok(None);
    }
    match (asks_provider || !wanted.is_ssh(), task.read_only()) {
        (true, false) if token(task).is_none() => {
            refuse!("Flux has to push to {}, and `token` is empty", wanted.shown())
        }
        (false, false) if task.private_key_file.is_none() => {
            refuse!("Flux has to push to {}: give `private_key_file`", wanted.shown())
        }
        _ if wanted.scheme == "http" && token(task).is_some() => {
            report.warnings.push("over http, the token is not encrypted".into())
        }
        _ => {}
    }
    Ok(Some(Plan { lines, version: version.into(), installs, repoints, former }))
}

/// Flux would delete all that the new place lacks, so a move has to be asked for.
fn repoints(
    task: &proto::FluxBootstrap,
    live: &Live,
    wanted: &Repository,
    own: &Owner,
    report: &mut Said,
) -> Result<bool> {
    let (old, path) = (Repository::of(text(&live.source["spec"]["url"])), folder(text(&live.sync["spec"]["path"])));
    let followed = match &live.sync["spec"]["sourceRef"] {
        Value::Null if live.source.is_null() || old.is(wanted) => return Ok(false),
        Value::Null => old.shown(),
        other if other["kind"] != "GitRepository" || other["name"] != task.namespace() => {
            format!("the {} {}", text(&other["kind"]), text(&other["name"]))
        }
        _ if (live.source.is_null() || old.is(wanted)) && path == folder(task.path()) => return Ok(false),
        _ => format!("{path} of {}", old.shown()),
    };
    if !own.is_among(&task.take_over) && !task.take_over.iter().any(|word| Repository::of(word).is(&old)) {
        refuse!("Flux follows {followed}, so pointing it elsewhere is refused: pass --take-over {}", own.id());
    }
    report
        .warnings
        .push(format!("Flux stops following {followed}. What it made from there stays, and is yours to delete"));
    Ok(true)
}

fn former_owner(task: &proto::FluxBootstrap, live: &Live, own: &Owner, report: &mut Said) -> Result<Option<Owner>> {
    let Some(owner) = owners::of(live.controller()).into_iter().find(|owner| owner != own) else { return Ok(None) };
    if !owner.is_among(&task.take_over) {
        refuse!("{}", owner.refusal("Flux", "installing it again"));
    }
    report.warnings.push(owner.parting("Flux"));
    Ok(Some(owner))
}

/// One setting as a line of the diff, as it is and as it should be.
fn compare(lines: &mut [String; 2], name: &str, values: [&str; 2]) {
    for (text, value) in lines.iter_mut().zip(values).filter(|(_, value)| !value.is_empty()) {
        text.push_str(&format!("{name}: {value}\n"));
    }
}

fn compare_controllers(task: &proto::FluxBootstrap, live: &Live, version: &str) -> [String; 2] {
    let mut lines = <[String; 2]>::default();
    let names = live.controllers.iter().map(|one| text(&one["metadata"]["name"]));
    let wanted = BTreeSet::from_iter(task.components.iter().map(String::as_str));
    // `flux install` removes nothing.
    let found = Vec::from_iter(names.filter(|name| !task.read_only() || wanted.contains(name)));
    compare(&mut lines, "version", [live.version(), version]);
    compare(&mut lines, "components", [&found.join(","), &Vec::from_iter(wanted).join(",")]);
    let pod = &live.controller()["spec"]["template"]["spec"];
    if let Some(registry) = &task.registry {
        let found = text(&pod["containers"][0]["image"]).rsplit_once('/').unwrap_or_default().0;
        compare(&mut lines, "registry", [found, registry.trim_end_matches('/')]);
    }
    if let Some(secret) = &task.image_pull_secret {
        compare(&mut lines, "image_pull_secret", [text(&pod["imagePullSecrets"][0]["name"]), secret]);
    }
    lines
}

fn compare_source(task: &proto::FluxBootstrap, live: &Live, wanted: &Repository, lines: &mut [String; 2]) {
    let url = live.source["spec"]["url"].as_str().map(|url| Repository::of(url).shown()).unwrap_or_default();
    let path = if live.sync.is_null() { String::new() } else { folder(text(&live.sync["spec"]["path"])) };
    compare(lines, "url", [&url, &wanted.shown()]);
    compare(lines, "branch", [text(&live.source["spec"]["ref"]["branch"]), task.branch()]);
    compare(lines, "path", [&path, &folder(task.path())]);
    let stored = text(&live.secret["data"][if wanted.is_ssh() { "identity" } else { "password" }]);
    match token(task).filter(|_| !wanted.is_ssh()) {
        Some(token) if !stored.is_empty() && stored != BASE64_STANDARD.encode(token) => {
            compare(lines, "token", ["(another)", "(the task's)"])
        }
        None if task.private_key_file.is_none() && (task.read_only() || !wanted.is_ssh()) => {}
        _ => compare(lines, "credential", [if stored.is_empty() { "" } else { "stored" }, "stored"]),
    }
    if live.is_read_only() && !task.read_only() {
        compare(lines, "read_only", ["yes", "no"]);
    }
    // A bootstrap that was cut short, or timed out, is not done.
    compare(lines, "applied", [if live.sync["status"]["lastAppliedRevision"].is_null() { "" } else { "yes" }, "yes"]);
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}
