//! `kube`: kubespray's wrapper of `kubectl apply` and `kubectl delete`.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{ActModule, Ending, Forecast};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, Intent, expand};
use hostwright_proto as proto;
use hostwright_proto::kube::State;
use serde_json::Value;

use super::owners::{self, Operation};
use super::{api, json, shown};
use crate::Clusters;

const AS_JSON: [&str; 2] = ["--output=json", "--show-managed-fields"];
/// Deleting one of these deletes what it holds.
const HOLD_DATA: [&str; 4] = ["Namespace", "PersistentVolume", "PersistentVolumeClaim", "CustomResourceDefinition"];

/// The live objects, and those with another owner as an apply would leave them.
type Observed = (Vec<Value>, Vec<Value>);

fn command<'a>(task: &proto::Kube, verb: &str, context: &Context<'a>) -> Result<Program<'a>> {
    let program = task
        .kubectl
        .as_ref()
        .map_or_else(|| api::locate_kubectl(context), |path| Ok(expand::text(path, context.environment)))?;
    let level = task.log_level.filter(|level| *level > 0).map(|level| level.to_string());
    let by_file = !task.filename.is_empty();
    let mut flags =
        vec![("server", &task.server), ("kubeconfig", &task.kubeconfig), ("v", &level), ("namespace", &task.namespace)];
    if !by_file {
        flags.push(("selector", &task.label));
    }
    let flags = flags
        .into_iter()
        .filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref().filter(|value| !value.is_empty())?)));
    let kubectl = Program::tool(&program, context)?.arg(verb).args(flags);
    Ok(match task.resource.as_deref() {
        _ if by_file => kubectl
            .args(task.filename.iter().map(|file| format!("--filename={}", file.trim())))
            .args(task.recursive().then_some("--recursive")),
        Some(resource) if task.state() != State::Present => {
            kubectl.arg(resource).args(task.name.iter().filter(|name| !name.is_empty()))
        }
        _ => refuse!("kube needs a `filename`, or to delete or look, a `resource`"),
    })
}

/// `--force` deletes what cannot be patched, and makes it anew.
fn refuse_to_replace_data(task: &proto::Kube, live: &[Value], context: &Context) -> Result<()> {
    let holders = Vec::from_iter(live.iter().filter(|object| HOLD_DATA.contains(&json::text(&object["kind"]))));
    if holders.is_empty() {
        return Ok(());
    }
    // It names each object that it could patch, as `KIND[.GROUP]/NAME`.
    let trial = command(task, "apply", context)?.args(["--dry-run=server", "--output=name"]).run()?;
    let patched = Vec::from_iter(trial.stdout.lines().filter_map(|line| {
        let (resource, name) = line.split_once('/')?;
        Some((resource.split('.').next()?, name))
    }));
    for object in holders {
        let (kind, name) = (json::text(&object["kind"]), json::text(&object["metadata"]["name"]));
        if !patched.contains(&(&kind.to_lowercase(), name)) {
            let cause = shown::without_quotes(&trial.complaint());
            refuse!("the {kind} {name} cannot be patched, and making it anew would delete what it holds: {cause}");
        }
    }
    Ok(())
}

impl ActModule<Clusters> for proto::Kube {
    type Prepared = ();
    type Returns = proto::KubeResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<()>> {
        if context.intent == Intent::Preview {
            return Ok(Some(()));
        }
        let (live, foreseen) = observe(self, context)?;
        if self.state() == State::Exists {
            report.msg = Some(if live.is_empty() { "False" } else { "True" }.into());
            return Ok(None);
        }
        for object in &live {
            let operation = match foreseen.iter().find(|after| after["metadata"]["uid"] == object["metadata"]["uid"]) {
                _ if self.state() == State::Absent => Operation::Delete,
                Some(after) if json::content(after) == json::content(object) => continue,
                Some(after) => Operation::Change(after),
                // What cannot be patched, `--force` deletes and makes again.
                None => Operation::Replace,
            };
            report.warnings.extend(owners::judge(object, &operation, &self.take_over)?);
        }
        report.msg = Some("success: ".into());
        Ok((self.state() == State::Present || !live.is_empty()).then_some(()))
    }

    fn forecast(&self, (): &(), _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("kube has no check mode".into());
        Ok(Forecast::Unknown)
    }

    fn run(&self, (): &(), door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let kubectl = match self.state() {
            State::Absent => command(self, "delete", door)?
                .arg("--ignore-not-found")
                .args((self.all() && self.filename.is_empty()).then_some("--all")),
            _ => command(self, "apply", door)?.arg("--force").args(self.wait().then_some("--wait")),
        };
        let output = kubectl.check().map_err(|failure| shown::without_quotes(&failure.msg))?;
        report.msg = Some(format!("success: {}", Vec::from_iter(output.stdout.lines()).join(" ")));
        Ok(Ending::Unreported)
    }

    fn healing(&self) -> Healing {
        super::UNCOVERED
    }
}

fn observe(task: &proto::Kube, context: &Context) -> Result<Observed> {
    let get = command(task, "get", context)?.args(AS_JSON).arg("--ignore-not-found");
    let output = get.args((task.all() && task.state() == State::Exists).then_some("--all-namespaces")).run()?;
    // A kind that the cluster lacks has no objects, and an apply says for ittask what is wrong.
    let is_harmless = ["doesn't have a resource type", "no matches for kind", "does not exist"]
        .iter()
        .any(|words| output.stderr.contains(words));
    if output.rc != 0 && !is_harmless && task.state() != State::Present {
        refuse!("kubectl failed: {}", output.complaint());
    }
    let live = api::objects_printed(&output.stdout)?;
    if task.state() == State::Present {
        refuse_to_replace_data(task, &live, context)?;
    }
    let mut foreseen = Vec::new();
    if task.state() == State::Present && live.iter().any(|object| !owners::of(object).is_empty()) {
        foreseen = api::objects_printed(
            &command(task, "apply", context)?.args(AS_JSON).arg("--dry-run=server").run()?.stdout,
        )?;
    }
    Ok((live, foreseen))
}
