//! Follows a doubt from the variables that a step has read to those that it sets.

use std::sync::Arc;

use hostwright_lang::{ErrorKind, Map, Value, files_read, find_file};
use hostwright_modules::Healing;
use hostwright_playbook::Keyword;
use hostwright_playbook::vars::{Dependence, UNDEFINED, Unforeseen, Update};

use super::Machine;
use super::ledger::Viewer;
use super::record::{changes_nothing, forget_owners_names, is_opaque, record};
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
    } else if keeps_backup(result) && context.is_foreseen() {
        result.unforeseen = Some(Unforeseen::wholly(format!("the result of '{title}', whose backup has no name yet")));
    } else if result.changed && result.unforeseen.is_none() && result.sent.is_some() && context.is_foreseen() {
        let cause = format!("what '{title}' returns once it has made its change").into();
        result.unforeseen = Some(Unforeseen { cause, is_partial: true });
    }
    if is_unknown && result.is_skipped() {
        note_source(context);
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
    let mut doubted = Vec::new();
    for directive in &result.directives {
        if let Directive::Learn(host, Update::Set(vars) | Update::Included(vars) | Update::Facts(vars)) = directive {
            doubted.push((host.clone(), names(vars)));
        }
    }
    if result.is_skipped() {
        doubted.push((None, Forgone::of(context).variables));
    }
    // Only their answer would tell the names.
    if result.status != Status::Ok && context.task().module().is_none_or(|module| module.returns_facts()) {
        let value = Unforeseen { is_partial: true, ..value.clone() };
        result.directives.push(Directive::Learn(None, Update::Unforeseen { names: vec![UNDEFINED.into()], value }));
    }
    for (host, names) in doubted {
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

/// Its name holds the time.
pub(super) fn keeps_backup(result: &TaskResult) -> bool {
    result.effects.iter().any(|effect| effect.after.contains_key("backup"))
}

/// Has a saved plan keep the file that the real run may send for a skipped task.
fn note_source(context: &Context) {
    let Some(name) = context.task().arguments.named.get("src").filter(|name| !name.has_template()) else { return };
    // An absolute name may be one on the host.
    if name.to_string().starts_with(['/', '~']) {
        return;
    }
    for subfolder in ["templates", "files"] {
        if let Ok(path) = find_file(&context.search_path(), subfolder, &name.to_string()) {
            files_read::note(&path);
        }
    }
}
