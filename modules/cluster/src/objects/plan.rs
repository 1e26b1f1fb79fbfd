//! A task's edits as a module: all are judged before the first is written, then each is written and waited for.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::Duration;

use hostwright_core_modules::driver::report::Report;
use hostwright_host::effect::{Effect, Kind, Likelihood};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;
use serde_json::{Value, json};

use super::edit::{Edit, NO_KIND, Sight, Write};
use super::readiness::Wait;
use crate::api::{self, Api, KIND_PATIENCE, Pace, Rejection};
use crate::json::{self, text};
use crate::shown;

type Told = Report<proto::K8sResult>;
/// How often an edit starts again because another writer came between its look and its write.
const CONFLICTS: usize = 3;

/// What a module wants for one object.
pub(super) enum Wanted {
    Edit(Edit),
    /// Nothing is to be done, and this is its result.
    Done(Value),
    /// The task fails for this reason, as if the server had answered 404.
    Missing(Failure),
}

#[derive(Default)]
pub(super) struct Rules {
    pub(super) take_over: Vec<String>,
    pub(super) hidden_fields: Vec<String>,
    pub(super) continue_on_error: bool,
    pub(super) wait: Wait,
    pub(super) shape: Shape,
    /// A failed result has the HTTP status as a number too.
    pub(super) returns_status: bool,
}

/// How the result is laid out.
#[derive(Clone, Copy, Default)]
pub(super) enum Shape {
    /// Each object's result names its method.
    Methods,
    /// The deleted objects are one list.
    Deleted,
    #[default]
    Plain,
    /// The object passes through this.
    Converted(fn(&Value) -> Value),
}

pub(crate) struct Plan {
    api: Api,
    rules: Rules,
    steps: Vec<Object>,
    missing: Option<String>,
}

struct Object {
    work: Option<(Edit, Sight)>,
    /// Its part of the result, once it is known.
    outcome: OnceCell<Value>,
}

pub(crate) struct Change {
    plan: Rc<Plan>,
    index: usize,
    counts: bool,
}

fn reason(code: u16) -> Option<&'static str> {
    hostwright_web::http::StatusCode::from_u16(code).ok()?.canonical_reason()
}

fn rejected(edit: &Edit, rejection: &Rejection) -> Failure {
    let remedy = match rejection.code {
        409 if matches!(edit.write, Write::ServerSide { .. }) => "; leave those fields out, or set `force_conflicts`",
        403 if rejection.message.contains("cannot") => "; use a kubeconfig with that right",
        404 if rejection.message.starts_with("namespaces") => "; create the namespace first",
        422 if edit.write == Write::Apply && rejection.message.contains("annotations: Too long") => {
            "; `apply` keeps a copy of the object there, so use `server_side_apply`"
        }
        422 => "; correct the definition",
        _ if api::awaits_webhook(&rejection.message) => {
            "; see why the webhook's pods are not ready, or raise `wait_timeout`"
        }
        _ => "",
    };
    format!("{} was rejected: {}{remedy}", json::title(&edit.object), rejection.message).into()
}

impl Plan {
    pub(super) fn new(api: Api, wanted: Vec<Wanted>, rules: Rules, context: &Context) -> Result<Rc<Self>> {
        let (mut steps, mut missing) = (Vec::new(), None);
        for wanted in wanted {
            steps.push(match wanted {
                Wanted::Done(outcome) => Object { work: None, outcome: outcome.into() },
                Wanted::Missing(failure) => {
                    missing = Some(failure.msg);
                    continue;
                }
                Wanted::Edit(edit) => {
                    let sight = edit.look(&api, &rules.take_over, context)?;
                    Object { work: Some((edit, sight)), outcome: OnceCell::new() }
                }
            });
        }
        Ok(Rc::new(Self { api, rules, steps, missing }))
    }

    fn return_status(&self, code: u16, report: &mut Told) {
        report.returns.reason = reason(code).map(Into::into);
        if self.rules.returns_status && report.returns.reason.is_some() {
            (report.returns.status, report.returns.error) = (Some(code.into()), Some(json::returned(&code.into())));
        }
    }

    fn fail(&self, edit: &Edit, sight: &Sight, rejection: &Rejection, report: &mut Told) -> Failure {
        // That rejection is our own.
        if !edit.lacks_namespace(sight) {
            self.return_status(rejection.code, report);
        }
        rejected(edit, rejection)
    }

    pub(super) fn decide(self: &Rc<Self>, report: &mut Told) -> Result<Vec<Change>> {
        if let Some(why) = &self.missing {
            self.return_status(404, report);
            return Err(Failure::missing(why.clone()));
        }
        let mut changes: Vec<Change> = Vec::new();
        for (index, (edit, sight)) in
            self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.work.as_ref()?)))
        {
            report.warnings.extend(sight.judge(edit, &self.rules.take_over)?);
            let mut counts = sight.changes(edit).unwrap_or(true);
            match &sight.foreseen {
                Ok(Value::Null) if matches!(edit.write, Write::Merge(_)) => {
                    report
                        .warnings
                        .push(format!("{} does not exist, and `patched` does not make it", json::title(&edit.object)));
                }
                Ok(Value::Null) if edit.lacks_namespace(sight) => {
                    report
                        .warnings
                        .push(format!("{} was not looked for: it needs a `namespace`", json::title(&edit.object)));
                }
                Ok(_) => {}
                Err(rejection) if rejection.code == NO_KIND && edit.deletes() => counts = false,
                Err(rejection) if Self::may_pass(edit, rejection, &changes) => {}
                Err(_) if self.rules.continue_on_error => counts = false,
                Err(rejection) => return Err(self.fail(edit, sight, rejection, report)),
            }
            changes.push(Change { plan: self.clone(), index, counts });
        }
        Ok(changes)
    }

    /// Whether time, or an earlier change, may end a rejection.
    fn may_pass(edit: &Edit, rejection: &Rejection, earlier: &[Change]) -> bool {
        let mut earlier =
            earlier.iter().filter(|change| change.counts).filter_map(Change::work).map(|(edit, _)| &edit.object);
        match rejection.code {
            NO_KIND => Self::may_come(edit),
            404 => true,
            _ if api::awaits_webhook(&rejection.message) => true,
            400 | 422 => earlier.any(|object| {
                object["kind"] == "CustomResourceDefinition" || json::title(object) == json::title(&edit.object)
            }),
            _ => earlier.next().is_some(),
        }
    }

    /// A kind can be added only to a group with a dot in its name.
    fn may_come(edit: &Edit) -> bool {
        text(&edit.object["apiVersion"]).split_once('/').is_some_and(|(group, _)| group.contains('.'))
    }

    /// Writes, and starts again while the cluster is not ready for it. It returns the look that it went by.
    fn write(&self, edit: &Edit, first: Option<&Sight>, context: &Context, report: &mut Told) -> Result<Sight> {
        let (mut pace, mut conflicts, mut known) = (Pace::new(2), 0, first.cloned());
        loop {
            let mut sight = match known.take() {
                Some(sight) => sight,
                None => edit.look(&self.api, &self.rules.take_over, context)?,
            };
            let warnings = sight.judge(edit, &self.rules.take_over)?;
            report
                .warnings
                .extend(warnings.into_iter().filter(|new| !report.warnings.contains(new)).collect::<Vec<_>>());
            if sight.changes(edit) == Some(true) || sight.is_owed(edit) {
                sight.foreseen = edit.perform(&self.api, &sight, context);
            }
            let Err(rejection) = &sight.foreseen else { return Ok(sight) };
            let (version, kind) = (text(&edit.object["apiVersion"]), text(&edit.object["kind"]));
            let (limit, awaited) = match rejection.code {
                NO_KIND if edit.deletes() => {
                    sight.foreseen = Ok(Value::Null);
                    return Ok(sight);
                }
                NO_KIND if self.api.is_promised(version, kind, context) => (self.rules.wait.timeout, kind),
                NO_KIND if Self::may_come(edit) => (self.rules.wait.timeout.min(KIND_PATIENCE), kind),
                _ if api::awaits_webhook(&rejection.message) => (self.rules.wait.timeout, "a webhook"),
                // A new namespace gets its service account a moment later.
                403 if rejection.message.contains("serviceaccount \"default\" not found") => {
                    (KIND_PATIENCE, "a service account")
                }
                409 if conflicts < CONFLICTS && !edit.deletes() && !matches!(edit.write, Write::ServerSide { .. }) => {
                    conflicts += 1;
                    (Duration::MAX, "another writer")
                }
                _ => return Ok(sight),
            };
            if !pace.again(limit, awaited, context)? {
                return Ok(sight);
            }
            self.api.forget_kinds();
        }
    }

    fn outcome(&self, edit: &Edit, sight: &Sight, changed: bool, object: &Value) -> Value {
        let object = match self.rules.shape {
            _ if object.is_null() => json!({}),
            Shape::Converted(convert) => convert(object),
            _ => json::without(object, &self.rules.hidden_fields),
        };
        let method = match edit.write {
            Write::Delete(_) => Some("delete"),
            Write::Apply | Write::ServerSide { .. } => Some("apply"),
            _ if sight.live.is_null() => edit.creates.then_some("create"),
            Write::Replace => Some("replace"),
            _ => Some("update"),
        };
        let mut outcome = json!({"changed": changed, "result": object});
        if let (Some(method), Shape::Methods) = (method, self.rules.shape) {
            outcome["method"] = method.into();
        }
        outcome
    }

    fn error(edit: &Edit, rejection: &Rejection) -> Value {
        let reason = reason(rejection.code);
        json!({"changed": false, "result": {}, "error": {"msg": rejected(edit, rejection).msg, "reason": reason}})
    }

    fn foreseen(&self, edit: &Edit, sight: &Sight, earlier: &[Change], report: &mut Told) -> Value {
        match &sight.foreseen {
            Ok(after) => self.outcome(edit, sight, sight.changes(edit) == Some(true), after),
            Err(rejection) if rejection.code == NO_KIND && edit.deletes() => {
                self.outcome(edit, sight, false, &Value::Null)
            }
            Err(rejection) if Self::may_pass(edit, rejection, earlier) => {
                let subject = json::title(&edit.object);
                report.warnings.push(format!(
                    "{subject} depends on a change that is not applied, so its preview is not exact: {}",
                    rejection.message
                ));
                self.outcome(edit, sight, true, &edit.object)
            }
            Err(rejection) => Self::error(edit, rejection),
        }
    }

    pub(super) fn describe(self: &Rc<Self>, context: &Context, report: &mut Told) {
        let (mut outcomes, mut earlier) = (Vec::new(), Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            let foreseen = step.work.as_ref().filter(|_| context.intent == Intent::Preview);
            let outcome = step
                .outcome
                .get()
                .cloned()
                .or_else(|| foreseen.map(|(edit, sight)| self.foreseen(edit, sight, &earlier, report)));
            earlier.push(Change {
                plan: self.clone(),
                index,
                counts: outcome.as_ref().is_some_and(|one| one["changed"] == true),
            });
            outcomes.extend(outcome);
        }

        report.warnings.extend(self.api.warnings.take());
        if report.returns.reason.is_some() {
            return;
        }
        let whole = match (self.rules.shape, &outcomes[..]) {
            (Shape::Deleted, []) => json!({"method": "delete", "result": {}}),
            (Shape::Deleted, all) => {
                json!({"method": "delete", "result": Vec::from_iter(all.iter().map(|one| &one["result"]))})
            }
            (_, [one]) if self.steps.len() == 1 => one.clone(),
            (_, all) => json!({"result": {"results": all}}),
        };
        let word = |key: &str| whole[key].as_str().map(str::to_owned);
        report.msg = word("msg");
        report.returns = proto::K8sResult {
            result: Some(json::returned(&whole["result"])),
            method: word("method"),
            duration: whole["duration"].as_i64(),
            error: whole.get("error").map(json::returned),
            warning: word("warning"),
            ..Default::default()
        };
    }
}

impl Change {
    fn work(&self) -> Option<&(Edit, Sight)> {
        self.plan.steps.get(self.index)?.work.as_ref()
    }

    /// It is never certain: the cluster is looked at again before the write.
    pub(super) fn effect(&self) -> Option<Effect> {
        let (edit, sight) = self.work()?;
        let kind = match &sight.live {
            _ if edit.deletes() => Kind::Delete,
            Value::Null => Kind::Create,
            _ => Kind::Update,
        };
        let claim = shown::claim(&edit.object);
        if !self.counts {
            return Some(Effect::new(kind, claim).with_likelihood(Likelihood::Unlikely));
        }
        let mut merged = sight.live.clone();
        json::merge(&mut merged, &edit.object);
        let after = if edit.deletes() { &Value::Null } else { sight.foreseen.as_ref().unwrap_or(&merged) };
        // What is hidden must not include the kind, which decides the masking.
        let hidden = Vec::from_iter(self.plan.rules.hidden_fields.iter().filter(|path| *path != "kind").cloned());
        let diff = shown::diff(&json::without(&sight.live, &hidden), &json::without(after, &hidden));
        Some(Effect::new(kind, claim).with_likelihood(Likelihood::Likely).shown_as(diff))
    }

    pub(super) fn took_effect(&self) -> bool {
        self.plan.steps.get(self.index).and_then(|step| step.outcome.get()).is_some_and(|one| one["changed"] == true)
    }

    pub(super) fn apply(&self, context: &Context, report: &mut Told) -> Result<()> {
        let (plan, Some((edit, sight))) = (&self.plan, self.work()) else { return Ok(()) };
        let (before, from_here) = plan.steps.split_at(self.index);
        let is_stale = sight.foreseen.is_err()
            || before
                .iter()
                .filter_map(|step| step.work.as_ref())
                .any(|(other, _)| json::title(&other.object) == json::title(&edit.object));
        if sight.resource.is_none() {
            plan.api.forget_kinds();
        }
        let sight = plan.write(edit, (!is_stale).then_some(sight), context, report)?;
        let record = |outcome| from_here.first().map(|step| step.outcome.set(outcome));
        let written = match &sight.foreseen {
            Ok(written) => written,
            Err(rejection) if !plan.rules.continue_on_error => return Err(plan.fail(edit, &sight, rejection, report)),
            Err(rejection) => {
                record(Plan::error(edit, rejection));
                return Ok(());
            }
        };
        let changed = sight.changes(edit) == Some(true);
        let Some(resource) = sight.resource.as_ref().filter(|_| plan.rules.wait.is_wanted() && !written.is_null())
        else {
            record(plan.outcome(edit, &sight, changed, written));
            return Ok(());
        };
        let subject = if edit.deletes() { &sight.live } else { written };
        let waited = plan.rules.wait.for_object(&plan.api, resource, subject, edit.deletes(), context)?;
        let mut outcome = plan.outcome(edit, &sight, changed, if edit.deletes() { written } else { &waited.object });
        outcome["duration"] = waited.seconds.into();
        if let Some(why) = waited.unmet.as_ref().filter(|_| plan.rules.continue_on_error) {
            outcome["error"] = json!({"msg": why});
        }
        record(outcome);
        match waited.unmet {
            Some(why) if !plan.rules.continue_on_error => refuse!("{why}"),
            _ => Ok(()),
        }
    }
}

/// Makes a module of a message and the function that plans it.
macro_rules! planned {
    ($message:ty, $plan:ident) => {
        const _: () = {
            use hostwright_host::{Environment, claim::Claim, door::Door, effect::Effect};

            use hostwright_core_modules::driver::healing::Healing;
            use hostwright_core_modules::driver::kinds::{Healable, StateModule};

            impl StateModule<crate::Clusters> for $message {
                type Observed = std::rc::Rc<Plan>;
                type Change = super::plan::Change;
                type Returns = proto::K8sResult;

                const IS_UNDOABLE: bool = false;

                const IS_CHANGED_AFTER_FAILURE: bool = true;

                fn observe(&self, context: &Context) -> Result<Self::Observed> {
                    $plan(self, context)
                }

                fn decide(
                    &self,
                    plan: &Self::Observed,
                    report: &mut Report<Self::Returns>,
                ) -> Result<Vec<Self::Change>> {
                    plan.decide(report)
                }

                fn effects(&self, change: &Self::Change, _: &Self::Observed, _: &Context) -> Vec<Effect> {
                    Vec::from_iter(change.effect())
                }

                fn apply(&self, change: &Self::Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
                    change.apply(door, report)
                }

                fn took_effect(&self, change: &Self::Change, _: &Context, _: &Report<Self::Returns>) -> bool {
                    change.took_effect()
                }

                fn describe(&self, plan: &Self::Observed, context: &Context, report: &mut Report<Self::Returns>) {
                    plan.describe(context, report);
                }

                fn claims(&self, _: &Environment) -> Vec<Claim> {
                    Vec::new()
                }
            }

            impl Healable<crate::Clusters> for $message {
                fn healing(&self) -> Healing {
                    crate::UNCOVERED
                }
            }
        };
    };
}
pub(super) use planned;
