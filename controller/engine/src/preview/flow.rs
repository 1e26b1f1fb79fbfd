//! Follows a doubt from the variables that a step has read to those that it sets, and enters the step in the ledger.

use std::sync::Arc;

use hostwright_lang::{ErrorKind, Map, Value};
use hostwright_modules::Healing;
use hostwright_playbook::Keyword;
use hostwright_playbook::vars::{Dependence, UNDEFINED, Unforeseen, Update};
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::module_spec::{Defines, Flow};
use hostwright_proto::{self as proto};

use super::ledger::{Entry, Viewer};
use super::sources::Source;
use super::subject::Subject;
use super::{Machine, Sent};
use crate::context::Context;
use crate::forgone::Forgone;
use crate::result::{Directive, Reach, Status, TaskResult};

/// The result of a handler or a `rescue` task that only the real run may get to.
pub(crate) fn unreached(context: &Context) -> TaskResult {
    let mut result = TaskResult { status: Status::Skipped, ..TaskResult::default() };
    review(context, &mut result);
    result
}

/// Keeps a task with `check_mode: false` from changing a host on which the preview has gone past a failure.
pub(crate) fn refusal(context: &Context) -> Option<TaskResult> {
    if !context.options().check || !context.job.shared.foresight.state().excused.contains(context.host()) {
        return None;
    }
    if !matches!(context.is_preview(), Ok(false)) || changes_nothing(context) {
        return None;
    }
    let mut result = TaskResult { status: Status::Declined, ..TaskResult::default() };
    result.mark_unknown(context, "it would really run, and an earlier task that is unknown may fail");
    Some(result)
}

/// Comes at the end of each step, and of each loop.
pub(crate) fn review(context: &Context, result: &mut TaskResult) {
    if !context.options().keeps_ledger() || result.status == Status::Unreachable {
        return;
    }
    let read = context.dependence().unforeseen;
    if result.status == Status::Failed {
        excuse(context, read.as_ref(), result);
    }
    let read = read.filter(|read| !read.is_partial);
    if let Some(read) = &read {
        result.mark_unknown(context, &format!("it depends on {}", read.cause));
    }
    record(context, read.is_none(), result);
    forget_owners_names(result);
    if context.task().spec().gathers_facts {
        result.directives.extend(doubt_of_local_facts(context));
    }

    let title = context.title();
    let is_unknown = result.unknown_reason().is_some();
    let is_unseen = result.status == Status::Declined
        && (result.sent.is_some() || context.task().module().is_none())
        && (is_opaque(result) || result.sent.as_ref().is_none_or(|sent| sent.healing == Healing::Reads));
    if is_unknown {
        let cause = read
            .as_ref()
            .map_or_else(|| format!("the result of '{title}', which is unknown").into(), |read| read.cause.clone());
        result.unforeseen = Some(Unforeseen { cause, is_partial: false });
    } else if is_unseen || (is_opaque(result) && matches!(context.is_preview(), Ok(true))) {
        result.unforeseen = Some(Unforeseen::wholly(format!("the result of '{title}', which a preview does not run")));
    } else if result.changed && result.unforeseen.is_none() && result.sent.is_some() && context.is_foreseen() {
        let cause = format!("what '{title}' returns once it has made its change").into();
        result.unforeseen = Some(Unforeseen { cause, is_partial: true });
    }
    if is_unknown || is_unseen {
        result.doubted_by = Some(title.into());
        pass_on(context, read, result);
    }
}

/// Turns a failure into a doubt, if it may come of something that the real run will have.
fn excuse(context: &Context, read: Option<&Unforeseen>, result: &mut TaskResult) {
    let kind = result.error.as_ref().map(|error| error.kind());
    if kind == Some(ErrorKind::Syntax) {
        return;
    }
    let is_to_blame = |value: &&Unforeseen| !value.is_partial || kind == Some(ErrorKind::Undefined);
    let cause = read.filter(is_to_blame).or(result.unforeseen.as_ref());
    let reason = cause.map(|value| format!("it depends on {}", value.cause));
    let reason = reason.or_else(|| result.unknown_reason().map(Into::into));
    let Some(reason) = reason.or_else(|| lacks_local_file(context, result)) else { return };
    result.mark_unknown(context, &reason);
    // The run goes on anyway, and the recap stays as Ansible's.
    if matches!(context.flag(Keyword::IgnoreErrors), Ok(Some(true))) {
        return;
    }
    context.job.shared.foresight.state().excused.insert(context.host().clone());
    (result.status, result.changed, result.error) = (Status::Declined, false, None);
}

/// For a lookup or a `src` that names a file which an earlier task would make on the controller.
fn lacks_local_file(context: &Context, result: &TaskResult) -> Option<String> {
    let message = result.error.as_ref()?.message();
    let state = context.job.shared.foresight.state();
    let earlier = state.ledgers.get(&Machine::Controller)?.before(Viewer::of(context));
    let words = Vec::from_iter(message.split(|c: char| c.is_whitespace() || "'\"`,:".contains(c)));
    let is_meant = |name: &str| words.iter().any(|word| word.rsplit('/').next() == Some(name));
    let (path, entry) = earlier.file_named(is_meant).filter(|(_, entry)| entry.state() != Some("directory"))?;
    let is_about_a_file = result.error.as_ref()?.kind() != ErrorKind::Undefined;
    is_about_a_file.then(|| format!("it needs {path}, which '{}' would make on the controller", entry.origin.title()))
}

/// To the variables that the step sets or might have set, to what it includes, and to its handlers.
fn pass_on(context: &Context, read: Option<Unforeseen>, result: &mut TaskResult) {
    let Some(value) = result.unforeseen.clone() else { return };
    let names = |vars: &Map| Vec::from_iter(vars.keys().map(Value::to_string));
    let mut tainted = Vec::new();
    for directive in &result.directives {
        if let Directive::Learn(host, Update::Set(vars) | Update::Included(vars) | Update::Facts(vars)) = directive {
            tainted.push((host.clone(), names(vars)));
        }
    }
    if result.is_skipped() {
        tainted.push((None, Forgone::of(context).variables));
    }
    // Only their answer would tell the names.
    if result.status != Status::Ok && context.task().module().is_none_or(|module| module.returns_facts()) {
        let value = Unforeseen { is_partial: true, ..value.clone() };
        result.directives.push(Directive::Learn(None, Update::Unforeseen { names: vec![UNDEFINED.into()], value }));
    }
    for (host, names) in tainted {
        result.directives.push(Directive::Learn(host, Update::Unforeseen { names, value: value.clone() }));
    }
    if read.is_some() && context.task().is_include() {
        let guard = Dependence { unforeseen: read, ..Dependence::default() };
        result.directives.push(Directive::Guard(Reach::Included, Arc::new(guard)));
    }
    if context.is_never(Keyword::ChangedWhen) {
        result.notify.clear();
    } else if result.notify.is_empty()
        && let Ok(Some(notify)) = context.keyword(Keyword::Notify)
    {
        result.notify = notify.one_or_many().to_vec();
    }
}

fn doubt_of_local_facts(context: &Context) -> Option<Directive> {
    let machine = Machine::of(context);
    let state = context.job.shared.foresight.state();
    let earlier = state.ledgers.get(&machine)?.before(Viewer::of(context));
    let (_, entry) = earlier.file_named(|name| name.ends_with(".fact"))?;
    let value = Unforeseen::wholly(format!("the local facts, which '{}' would change", entry.origin.title()));
    Some(Directive::Learn(None, Update::Unforeseen { names: vec!["ansible_local".into()], value }))
}

/// An effect gives an owner by number. The name of one who has none yet has only served the ledger.
fn forget_owners_names(result: &mut TaskResult) {
    for effect in result.effects.iter_mut().filter(|effect| effect.after.contains_key("state")) {
        let is_on_path = matches!(
            effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()),
            Some(Claim::File(_) | Claim::Path(_))
        );
        let is_name =
            |property: &str, value: &str| ["owner", "group"].contains(&property) && value.parse::<u32>().is_err();
        effect.after.retain(|property, value| !(is_on_path && is_name(property, value)));
    }
}

fn is_opaque(result: &TaskResult) -> bool {
    result.effects.iter().any(|effect| effect.kind() == Kind::Opaque)
}

/// Going by the task's text alone.
fn changes_nothing(context: &Context) -> bool {
    let (task, spec) = (context.task(), context.task().spec());
    let bare = task.module().and_then(|module| module.bare_task());
    // Whether `uri` only reads depends on its method.
    let is_query = bare.is_some_and(|bare| hostwright_modules::purpose(&bare).is_some());
    let steers = spec.prints || spec.gate || spec.defines() != Defines::Unspecified || task.flow() == Flow::Meta;
    is_query || steers || context.is_never(Keyword::ChangedWhen)
}

/// `is_sure` says that the real run will send the same request.
fn record(context: &Context, is_sure: bool, result: &TaskResult) {
    // What has run in a rehearsal's copy is still to come for the host.
    let has_run = !context.options().rehearses && result.sent.is_some() && matches!(context.is_preview(), Ok(false));
    // The real run only previews it too.
    let never_runs = is_sure && matches!(context.flag(Keyword::CheckMode), Ok(Some(true)));
    if has_run || never_runs || (result.status == Status::Failed && result.unknown_reason().is_none()) {
        return;
    }
    let outlook = &result.outlook;
    let effects = Vec::from_iter(result.effects.iter().filter(|effect| !effect.side_effect).chain(&outlook.unlisted));
    if effects.is_empty() {
        return;
    }
    let owned = Vec::from_iter(
        outlook.premises.iter().filter(|premise| premise.owned).filter_map(|premise| premise.claim.as_ref()),
    );
    let sources = sources(context, &effects, &owned, result);
    let mut entries = Vec::new();
    if result.unknown_reason().is_some() {
        let is_open = |claim: &&proto::Claim| !effects.iter().any(|effect| is_about(effect, claim));
        let open = owned.iter().copied().filter(is_open);
        entries.extend(open.map(|claim| (proto::Effect { claim: Some(claim.clone()), ..Default::default() }, false)));
    }
    // A command may make what it `creates`, but nobody knows as what.
    let is_sure = is_sure && !is_opaque(result);
    entries.extend(effects.iter().filter(|effect| effect.claim.is_some()).map(|effect| ((*effect).clone(), is_sure)));
    if entries.is_empty() && sources.is_empty() {
        return;
    }

    let parts = owned.iter().filter_map(|claim| match &claim.kind {
        Some(Claim::FileKey(part)) => Some(part.clone()),
        _ => None,
    });
    let machine = Machine::of(context);
    let mut state = context.job.shared.foresight.state();
    let ledger = state.ledgers.entry(machine).or_default();
    let origin = ledger.begin(Viewer::of(context), result.sent.as_ref().map(|sent| sent.fingerprint), parts.collect());
    for (effect, is_sure) in entries {
        ledger.add(Entry { origin: origin.clone(), effect, is_sure });
    }
    for source in sources {
        ledger.add_source(&origin, source);
    }
}

fn is_about(effect: &proto::Effect, claim: &proto::Claim) -> bool {
    Subject::of(effect.claim.as_ref()) == Subject::of(Some(claim))
}

/// The work of a step that its effects do not list.
fn sources(context: &Context, effects: &[&proto::Effect], owned: &[&proto::Claim], result: &TaskResult) -> Vec<Source> {
    let (mut sources, mut names) = (Vec::new(), Vec::new());
    let is_unknown = result.unknown_reason().is_some();
    for effect in effects.iter().filter(|effect| effect.kind() != Kind::Delete) {
        match effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
            Some(Claim::Package(name)) => names.push(name.clone()),
            Some(Claim::UnitState(unit)) if effect.after.get("state").is_none_or(|state| state == "active") => {
                sources.push(Source::Service(unit.clone()));
            }
            _ => {}
        }
    }
    let removes = result.outlook.premises.iter().any(|premise| !premise.owned && premise.absent);
    for claim in owned.iter().rev() {
        match &claim.kind {
            Some(Claim::Package(name)) if (is_unknown && !removes) || names.contains(name) => {
                names.insert(0, name.clone())
            }
            Some(Claim::UnitState(unit)) if is_unknown => sources.push(Source::Service(unit.clone())),
            _ => {}
        }
    }
    if !names.is_empty() {
        sources.push(Source::Packages { names, is_hidden: context.no_log() });
    }
    let is_unseen = match &result.sent {
        Some(Sent { healing: Healing::Reads, .. }) => false,
        Some(_) => {
            effects.iter().any(|effect| effect.kind() == Kind::Opaque)
                || (is_unknown && result.outlook.premises.is_empty())
        }
        // It was skipped, or it is an action of many requests.
        None => true,
    };
    if is_unseen && !changes_nothing(context) {
        let command_line = result.sent.as_ref().and_then(|sent| sent.command_line.as_deref());
        sources.push(Source::anything(command_line.unwrap_or_default()));
    }
    sources
}
