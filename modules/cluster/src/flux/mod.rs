//! `flux_bootstrap`: reads the cluster's Flux. `plan` decides what to do about it, and `start` does that.

mod plan;
mod repository;
mod start;

use std::rc::Rc;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::Result;
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use serde_json::Value;

use self::plan::Plan;
use super::api::{Api, escape};
use super::json::{items, text};
use crate::Clusters;

/// Flux leaves alone an object with this annotation, whatever its repository says of it.
const RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";

pub(crate) struct Observed {
    api: Rc<Api>,
    absent_secrets: Vec<String>,
    /// The version of the host's `flux`.
    program: Option<String>,
    live: Live,
}

/// Each object is null if the cluster has none.
#[derive(Clone, Default)]
struct Live {
    controllers: Vec<Value>,
    source: Value,
    sync: Value,
    secret: Value,
}

pub(crate) struct Change {
    api: Rc<Api>,
    live: Live,
    plan: Plan,
}

impl Live {
    fn controller(&self) -> &Value {
        self.controllers.iter().find(|one| one["metadata"]["name"] == "source-controller").unwrap_or(&Value::Null)
    }

    fn is_read_only(&self) -> bool {
        self.source["metadata"]["annotations"][RECONCILE] == "disabled"
    }

    fn version(&self) -> &str {
        text(&self.controller()["metadata"]["labels"]["app.kubernetes.io/version"]).trim_start_matches('v')
    }
}

fn ready(object: &Value) -> &Value {
    let is_it = |one: &&Value| ["Ready", "Available"].contains(&text(&one["type"]));
    items(&object["status"]["conditions"]).iter().find(is_it).unwrap_or(&Value::Null)
}

/// Where one of Flux's own objects is. Each has its namespace's name.
fn place(task: &proto::FluxBootstrap, kind: &str) -> String {
    let (group, plural) = match kind {
        "GitRepository" => ("apis/source.toolkit.fluxcd.io", "gitrepositories"),
        "Kustomization" => ("apis/kustomize.toolkit.fluxcd.io", "kustomizations"),
        _ => ("api", "secrets"),
    };
    format!("/{group}/v1/namespaces/{0}/{plural}/{0}", escape(task.namespace()))
}

fn read(task: &proto::FluxBootstrap, api: &Api, context: &Context) -> Result<Live> {
    let own = |kind| api.get(&place(task, kind), context);
    let selector = "labelSelector=app.kubernetes.io%2Fpart-of%3Dflux";
    let found =
        api.get(&format!("/apis/apps/v1/namespaces/{}/deployments?{selector}", escape(task.namespace())), context)?;
    let controllers = items(&found["items"]).to_vec();
    Ok(Live { controllers, source: own("GitRepository")?, sync: own("Kustomization")?, secret: own("Secret")? })
}

fn token(task: &proto::FluxBootstrap) -> Option<&str> {
    Some(task.token().trim()).filter(|token| !token.is_empty())
}

impl StateModule<Clusters> for proto::FluxBootstrap {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::FluxBootstrapResult;

    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let api = Api::open(&self.access, &None, context)?;
        let mut absent_secrets = Vec::new();
        for given in self.required_secrets.iter().chain(&self.image_pull_secret) {
            let (namespace, name) = given.split_once('/').unwrap_or((self.namespace(), given));
            let found =
                api.get(&format!("/api/v1/namespaces/{}/secrets/{}", escape(namespace), escape(name)), context)?;
            if found["kind"] != "Secret" {
                absent_secrets.push(format!("{namespace}/{name}"));
            }
        }
        let mut version = None;
        if program::find("flux", context).is_some() {
            let said = Program::tool("flux", context)?.arg("--version").check()?.stdout;
            version = said.split_whitespace().next_back().map(|word| word.trim_start_matches('v').to_owned());
        }
        Ok(Observed { live: read(self, &api, context)?, api: api.into(), absent_secrets, program: version })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        if !seen.absent_secrets.is_empty() {
            let msg = format!("Flux needs Secrets that are missing: {}", seen.absent_secrets.join(", "));
            report.unmet.push(Failure::missing(msg));
        }
        let plan = plan::make(self, &seen.live, seen.program.as_deref(), report)?;
        Ok(Vec::from_iter(plan.map(|plan| Change { api: seen.api.clone(), live: seen.live.clone(), plan })))
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let [before, after] = change.plan.lines.clone();
        let effect =
            Effect::create_or_update(!change.live.controllers.is_empty(), resource("Flux in", self.namespace()));
        vec![effect.irreversible().shown_as(proto::Diff { before, after, ..Default::default() })]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        start::Start { task: self, api: &change.api, live: &change.live, plan: &change.plan, context: door }.run()
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let again = report.changed().then(|| read(self, &seen.api, context).ok()).flatten();
        let live = again.as_ref().unwrap_or(&seen.live);
        report.returns.version = Some(live.version().to_owned()).filter(|version| !version.is_empty());
        report.returns.revision = live.sync["status"]["lastAppliedRevision"].as_str().map(Into::into);
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

impl Healable<Clusters> for proto::FluxBootstrap {
    fn healing(&self) -> Healing {
        super::UNCOVERED
    }
}
