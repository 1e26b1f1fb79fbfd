//! `helm`. Helm's own dry run tells what the chart and the values come to.

use std::rc::Rc;
use std::time::Duration;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::checksum;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, Environment, Intent, wait};
use hostwright_proto::helm::{ServerSide, State};
use hostwright_proto::{self as proto, ChecksumAlgorithm};
use serde_json::{Value, json};

use super::chart::{self, Chart};
use super::fingerprint;
use super::program::{self, EVERY_STATE, Helm, NO_CRDS, Name, output_of};
use super::rivals::{self, Members};
use crate::Clusters;
use crate::api::{self, KIND_PATIENCE, Pace};
use crate::json::{self, items, text};

/// The release's label for its chart's content, which shows an edit that came with no new version.
const CONTENT: &str = "hostwright-chart";
/// The same for all of its files, where [`CONTENT`] cannot show every edit.
const FILES: &str = "hostwright-files";
/// Helm 4 would otherwise keep to the client's side for a release that Helm 3 made, and refuse the first flag.
const OVERRULE: [&str; 2] = ["--force-conflicts", "--server-side=true"];
/// Helm 4 replaces objects only from the client's side.
const REPLACE: [&str; 2] = ["--force-replace", "--server-side=false"];
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(120);
/// Each try leaves a revision, so they are few.
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

pub(crate) struct Observed {
    helm: Helm,
    chart: Chart,
    /// The release's status, or null.
    current: Value,
    /// The dry run's release. Null when there is none, as for `absent`.
    coming: Value,
    /// Why the dry run failed, where a real run may not.
    unforeseen: Option<String>,
    /// The coming objects, if they are known.
    manifest: Option<String>,
    /// The labels that the coming revision gets.
    labels: Vec<(&'static str, String)>,
    differs: bool,
    has_kubectl: bool,
    /// Looked at only when something is to change, and kubectl is there.
    members: Option<Members>,
}

pub(crate) enum Change {
    Refresh,
    Upgrade(Rc<Observed>),
    Uninstall(Rc<Observed>),
}

fn content_of(release: &Value) -> String {
    let chart = &release["chart"];
    let files = ["templates", "files"]
        .map(|part| Vec::from_iter(items(&chart[part]).iter().map(|file| [&file["name"], &file["data"]])));
    let whole = json!([files, chart["values"], chart["metadata"], chart["lock"]["digest"]]);
    checksum::of_bytes(whole.to_string().as_bytes(), ChecksumAlgorithm::Sha1)
}

fn chart_of(release: &Value) -> String {
    format!("{}-{}", text(&release["chart"]["metadata"]["name"]), text(&release["chart"]["metadata"]["version"]))
}

fn name_of(task: &proto::Helm) -> Name<'_> {
    (task.release_namespace(), task.release_name())
}

fn patience(task: &proto::Helm) -> impl Iterator<Item = String> {
    let given = task.timeout.as_ref().or(task.wait_timeout.as_ref());
    given.map(|time| format!("--timeout={time}{}", if time.parse::<u64>().is_ok() { "s" } else { "" })).into_iter()
}

fn check_switches(task: &proto::Helm, helm: &Helm) -> Result<()> {
    if task.cleanup_on_fail() && task.replace() {
        refuse!("`cleanup_on_fail` is for upgrades, and cannot be used with `replace`");
    }
    if task.force_conflicts() && task.server_side() == ServerSide::False {
        refuse!("`force_conflicts` cannot be used with `server_side: false`");
    }
    if helm.version < (4, 0) && (task.force_conflicts() || task.server_side() != ServerSide::Unspecified) {
        refuse!("`server_side` and `force_conflicts` need Helm 4");
    }
    Ok(())
}

fn way_to_apply(task: &proto::Helm, is_4: bool) -> &'static [&'static str] {
    match task.server_side() {
        _ if task.force() && is_4 => &REPLACE,
        _ if task.force() => &["--force"],
        _ if task.force_conflicts() => &OVERRULE,
        ServerSide::True => &["--server-side=true"],
        ServerSide::False => &["--server-side=false"],
        ServerSide::Auto | ServerSide::Unspecified => &[],
    }
}

fn upgrade_command<'a>(
    task: &proto::Helm,
    helm: &Helm,
    chart: &Chart,
    more: &[&str],
    context: &Context<'a>,
) -> Result<Program<'a>> {
    let is_4 = helm.version >= (4, 0);
    let switches = [
        (task.reset_values(), "--reset-values"),
        (task.reuse_values(), "--reuse-values"),
        (task.reset_then_reuse_values(), "--reset-then-reuse-values"),
        (task.create_namespace(), "--create-namespace"),
        (task.skip_crds(), "--skip-crds"),
        (task.skip_schema_validation(), "--skip-schema-validation"),
        (task.take_ownership(), "--take-ownership"),
        (task.wait(), "--wait"),
        (task.wait() && task.wait_for_jobs(), "--wait-for-jobs"),
        (task.cleanup_on_fail(), "--cleanup-on-fail"),
        (task.atomic(), if is_4 { "--rollback-on-failure" } else { "--atomic" }),
    ];
    let upgrade =
        chart.flags_for(helm.within(task.release_namespace(), &["upgrade", "--install"], context)?).args(more);
    let upgrade = upgrade.args(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag)).args(patience(task));
    let upgrade = upgrade.args(way_to_apply(task, is_4));
    let upgrade = upgrade.args(task.post_renderer.iter().map(|name| format!("--post-renderer={name}")));
    Ok(upgrade.args(task.history_max.iter().map(|count| format!("--history-max={count}"))).args([
        "--",
        task.release_name(),
        &chart.reference,
    ]))
}

fn foresee(task: &proto::Helm, seen: &mut Observed, context: &Context) -> Result<()> {
    // Then Helm lists what it would refuse to adopt, and the refusal can name the owner.
    let adopts = (seen.has_kubectl && seen.helm.version >= (3, 17)).then_some("--take-ownership");
    let flags = Vec::from_iter(["--dry-run=server", "--output=json"].into_iter().chain(adopts));
    let dry_run = || output_of(upgrade_command(task, &seen.helm, &seen.chart, &flags, context)?);
    let is_first = !is_installed(&seen.current);
    let answer = if is_first { dry_run() } else { patiently(context, &dry_run) };
    match answer {
        // A line such as `Pulled: ...` may come first.
        Ok(said) => {
            seen.coming = json::parse(said.lines().rfind(|line| line.starts_with('{')).unwrap_or(&said))?;
            seen.manifest = Some(text(&seen.coming["manifest"]).into());
        }
        // A chart's own CRDs are not installed in a dry run.
        Err(failure) if failure.missing && (context.intent == Intent::Preview || is_first) => {
            if failure.msg.contains(NO_CRDS) && seen.has_kubectl {
                seen.manifest = rendered(task, seen, context).ok();
            }
            // Nothing may be adopted without a look at its owners.
            if seen.manifest.is_none() && seen.has_kubectl && task.take_ownership() && context.intent == Intent::Apply {
                return Err(failure);
            }
            seen.unforeseen = Some(failure.msg);
        }
        Err(failure) => return Err(failure),
    }
    Ok(())
}

/// The manifest, made with no check that the cluster serves its kinds.
fn rendered(task: &proto::Helm, seen: &Observed, context: &Context) -> Result<String> {
    let api = rivals::open_as_helm(&task.access, context)?;
    let version = format!("--kube-version={}", text(&api.get("/version", context)?["gitVersion"]));
    let served = api.versions(context)?.into_iter().map(|(served, _)| format!("--api-versions={served}"));
    let template = seen.helm.within(task.release_namespace(), &["template", "--no-hooks", &version], context)?;
    let template = template.args(served).args(task.skip_schema_validation().then_some("--skip-schema-validation"));
    let template = template.args(task.post_renderer.iter().map(|name| format!("--post-renderer={name}")));
    let said = output_of(seen.chart.flags_for(template).args(["--", task.release_name(), &seen.chart.reference]))?;
    // A line such as `Pulled: ...` may come first.
    Ok(said.split_once("---\n").unwrap_or_default().1.into())
}

fn is_installed(current: &Value) -> bool {
    current.is_object() && current["status"] != "uninstalled"
}

fn labels_of(task: &proto::Helm, seen: &Observed, context: &Context) -> Result<Vec<(&'static str, String)>> {
    let mut labels = Vec::new();
    // With `reuse_values`, Helm puts the last release's values in the chart's place.
    let reuses = task.reuse_values() && !task.reset_values();
    if seen.coming.is_object() && !(reuses && is_installed(&seen.current)) {
        labels.push((CONTENT, content_of(&seen.coming)));
    }
    // A chart that has to be downloaded again is spared that if the dry run shows all of it.
    let is_local = std::path::Path::new(&seen.chart.reference).exists();
    let has_subcharts = seen.coming["chart"]["metadata"]["dependencies"].is_array() || seen.coming.is_null();
    let is_readable = seen.unforeseen.as_ref().is_none_or(|why| why.contains(NO_CRDS));
    if is_readable && (is_local || reuses || has_subcharts) {
        labels.push((FILES, fingerprint::of(&seen.chart, &seen.helm, context)?));
    }
    Ok(labels)
}

fn needs_upgrade(task: &proto::Helm, seen: &Observed, context: &Context) -> Result<bool> {
    let Observed { current, coming, .. } = seen;
    let is_same = current["status"] == "deployed"
        && current["chart"] == chart_of(coming)
        && text(&current["app_version"]) == text(&coming["chart"]["metadata"]["appVersion"])
        && current["values"] == program::mapping(&coming["config"]);
    if !is_same {
        return Ok(true);
    }
    for (name, hash) in &seen.labels {
        if seen.helm.listed(name_of(task), &[&format!("--selector={name},{name}!={hash}")], context)?.is_object() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn hands_over(seen: &Observed) -> bool {
    seen.members.as_ref().is_some_and(Members::has_rival)
}

fn stuck(task: &proto::Helm, current: &Value) -> String {
    let ((namespace, name), status) = (name_of(task), text(&current["status"]));
    let remedy = if status == "pending-install" || status == "uninstalling" { "uninstall" } else { "rollback" };
    format!(
        "the release {namespace}/{name} is in the state {status}: another Helm is at work on it, or was cut off. If none is running, run `helm {remedy} {name} --namespace {namespace}` and try again"
    )
}

/// Tries again while a webhook or a kind is not there yet.
fn patiently<T>(context: &Context, attempt: &dyn Fn() -> Result<T>) -> Result<T> {
    let mut pace = Pace::new(1);
    loop {
        let outcome = attempt();
        let (limit, awaited) = match &outcome {
            Err(_) if context.intent == Intent::Preview => return outcome,
            Err(failure) if api::awaits_webhook(&failure.msg) => (WEBHOOK_PATIENCE, "a webhook"),
            Err(failure) if failure.msg.contains(NO_CRDS) => (KIND_PATIENCE, "a kind to be served"),
            _ => return outcome,
        };
        if !pace.again(limit, awaited, context)? {
            return outcome;
        }
        wait::sleep(BETWEEN_TRIES, context)?;
    }
}

impl StateModule<Clusters> for proto::Helm {
    type Observed = Rc<Observed>;
    type Change = Change;
    type Returns = proto::HelmResult;

    const IS_UNDOABLE: bool = false;

    fn preliminaries(&self) -> Vec<(Change, Vec<Effect>)> {
        Vec::from_iter(
            (chart::needs_refresh(&self.chart) && self.release_state() != State::Absent)
                .then_some((Change::Refresh, Vec::new())),
        )
    }

    fn observe(&self, context: &Context) -> Result<Rc<Observed>> {
        let helm = Helm::find(&self.binary_path, &self.access, context)?;
        check_switches(self, &helm)?;
        let (current, chart) =
            (helm.status(name_of(self), &EVERY_STATE, false, context)?, Chart::new(&self.chart, &helm, context)?);
        let is_installed = is_installed(&current);
        let has_kubectl = api::locate_kubectl(context).is_ok();
        let mut seen = Observed {
            helm,
            chart,
            current,
            coming: Value::Null,
            unforeseen: None,
            manifest: None,
            labels: Vec::new(),
            differs: is_installed,
            has_kubectl,
            members: None,
        };
        if self.release_state() != State::Absent {
            if is_installed && !["deployed", "failed", "superseded"].contains(&text(&seen.current["status"])) {
                refuse!("{}", stuck(self, &seen.current));
            }
            foresee(self, &mut seen, context)?;
            seen.labels = labels_of(self, &seen, context)?;
            seen.differs = needs_upgrade(self, &seen, context)?;
        }
        let is_known = seen.unforeseen.is_none() || seen.manifest.is_some();
        if has_kubectl && is_known && (seen.differs || !self.take_over.is_empty()) {
            let installed =
                if is_installed { seen.helm.ask(name_of(self), &["get", "manifest"], context)? } else { String::new() };
            let members = Members::look(
                &self.access,
                name_of(self),
                [&installed, seen.manifest.as_deref().unwrap_or_default()],
                context,
            )?;
            seen.differs |= members.has_named_rival(&self.take_over);
            seen.members = Some(members);
        }
        Ok(seen.into())
    }

    fn decide(&self, seen: &Rc<Observed>, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.returns = program::silence();
        let uninstalls = self.release_state() == State::Absent;
        if !seen.differs {
            let purges = uninstalls && self.purge() && seen.current.is_object();
            return Ok(Vec::from_iter(purges.then(|| Change::Uninstall(seen.clone()))));
        }
        let changes = vec![if uninstalls { Change::Uninstall(seen.clone()) } else { Change::Upgrade(seen.clone()) }];
        if let Some(members) = &seen.members {
            let verb = if uninstalls {
                "uninstalling"
            } else if seen.current.is_null() {
                "installing"
            } else {
                "upgrading"
            };
            let is_hand_over = !uninstalls && hands_over(seen);
            let warnings = members.judge(verb, self.take_ownership(), &self.take_over)?;
            if uninstalls {
                members.refuse_to_delete_kept()?;
            } else if is_hand_over && seen.helm.version < (3, 17) {
                refuse!("a hand-over needs Helm 3.17 or later");
            }
            report.warnings.extend(warnings);
        } else if !seen.has_kubectl {
            report.warnings.push(
                "kubectl is not installed on this host, so other owners of the release were not looked for".into(),
            );
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Rc<Observed>, _: &Context) -> Vec<Effect> {
        let claim = resource("Helm release", format!("{}/{}", self.release_namespace(), self.release_name()));
        let (release, is_hand_over) = match change {
            Change::Refresh => return Vec::new(),
            Change::Uninstall(_) => {
                (Effect::delete(claim).irreversible().shown_as(diff(self, seen, String::new())), false)
            }
            Change::Upgrade(_) => {
                let effect = Effect::create_or_update(!seen.current.is_null(), claim)
                    .was_if_known("revision", seen.current["revision"].as_str());
                (effect.shown_as(diff(self, seen, after_upgrade(seen))), hands_over(seen))
            }
        };
        let mut effects = vec![release];
        if let Some(members) = &seen.members
            && seen.differs
        {
            effects.extend(members.effects(is_hand_over));
        }
        effects
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Refresh => chart::refresh(&Helm::find(&self.binary_path, &self.access, door)?, &self.chart, door),
            Change::Uninstall(seen) => {
                let no_hooks = self.chart.as_ref().is_some_and(proto::HelmChart::disable_hook);
                let switches = [(!self.purge(), "--keep-history"), (self.wait(), "--wait"), (no_hooks, "--no-hooks")];
                let uninstall = seen.helm.within(self.release_namespace(), &["uninstall"], door)?.args(patience(self));
                let uninstall = uninstall.args(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag));
                program::perform(uninstall.args(["--", self.release_name()]), &mut report.returns)
            }
            Change::Upgrade(seen) => {
                let labels = Vec::from_iter(seen.labels.iter().map(|(name, hash)| format!("--labels={name}={hash}")));
                let mut flags = Vec::from_iter(labels.iter().map(String::as_str));
                let rivals = seen.members.as_ref().filter(|_| hands_over(seen));
                if let Some(members) = rivals {
                    flags.push("--take-ownership");
                    let is_on_server = !self.force() && self.server_side() != ServerSide::False;
                    if seen.helm.version >= (4, 0) && is_on_server {
                        flags.extend(OVERRULE);
                    }
                    members.keep_dropped(door)?;
                }
                let returns = std::cell::RefCell::new(&mut report.returns);
                patiently(door, &|| {
                    program::perform(
                        upgrade_command(self, &seen.helm, &seen.chart, &flags, door)?,
                        &mut returns.borrow_mut(),
                    )
                })?;
                rivals.map_or(Ok(()), |members| members.dismiss_rivals(door))
            }
        }
    }

    fn describe(&self, seen: &Rc<Observed>, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        let status = match context.intent {
            Intent::Preview => {
                let inexact = |why| {
                    format!("the release depends on a change that is not applied, so its preview is not exact: {why}")
                };
                report.warnings.extend(seen.unforeseen.as_ref().map(inexact));
                let values = json!({"current": {}, "declared": program::mapping(&seen.current)});
                json!({"release_values": values, "values": values})
            }
            Intent::Apply if self.release_state() == State::Absent => Value::Null,
            Intent::Apply if seen.differs => {
                seen.helm.status(name_of(self), &EVERY_STATE, false, context).unwrap_or_else(|failure| {
                    report.warnings.push(format!("the release's new status cannot be read: {}", failure.msg));
                    Value::Null
                })
            }
            Intent::Apply => seen.current.clone(),
        };
        report.returns.status = Some(json::returned(&status));
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named(format!("helm release {}", self.release_name()))]
    }
}

impl Healable<Clusters> for proto::Helm {
    fn healing(&self) -> Healing {
        crate::UNCOVERED
    }
}

fn after_upgrade(seen: &Observed) -> String {
    if seen.coming.is_null() {
        return format!("chart: {}\nstatus: deployed\n", seen.chart.reference);
    }
    // Values may hold passwords, so only the objects that they lead to are shown.
    let (old, new) = (&seen.current["values"], &seen.coming["config"]);
    let keys = json::entries(new).chain(json::entries(old).filter(|(key, _)| new[*key].is_null()));
    let lines = keys.filter(|(key, _)| old[*key] != new[*key]).map(|(key, _)| format!("values change under: {key}\n"));
    format!("chart: {}\nstatus: deployed\n{}", chart_of(&seen.coming), String::from_iter(lines))
}

fn diff(task: &proto::Helm, Observed { current, .. }: &Observed, after: String) -> proto::Diff {
    let before = match current {
        Value::Object(_) => format!("chart: {}\nstatus: {}\n", text(&current["chart"]), text(&current["status"])),
        _ => String::new(),
    };
    let header = format!("release {}/{}", task.release_namespace(), task.release_name());
    proto::Diff { before_header: header.clone(), after_header: header, before, after, prepared: None }
}
