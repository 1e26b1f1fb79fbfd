//! Passes a step's dependence on the host to the variables that it sets, and to the tasks that it lets run.

use std::sync::Arc;

use hostwright_engine::{Context, Directive, Reach, Status, TaskResult, variables_of};
use hostwright_inventory::Name;
use hostwright_lang::{Map, Value};
use hostwright_modules::{Healing, Purpose};
use hostwright_playbook::vars::{Dependence, Update, group_key};
use hostwright_playbook::{Keyword, Play, walk};
use hostwright_proto::Task;
use hostwright_proto::meta::Action;
use hostwright_proto::module_spec::{Defines, Flow};

use crate::note::Note;

/// Whether a `meta` has left out tasks that a rerun might reach.
pub(crate) fn leaves_tasks_out(result: &TaskResult, dependence: &Dependence) -> bool {
    result.directives.iter().any(|directive| match directive {
        Directive::Meta(Action::EndHost | Action::EndPlay | Action::EndBatch | Action::EndRole) => {
            dependence.cause.is_some()
        }
        other => matches!(other, Directive::Meta(Action::ClearHostErrors)),
    })
}

/// A partial run may leave out the task that registers a result, and a condition then falls back on its `default`.
pub(crate) fn results_left_out(play: &Play) -> Update {
    let names = play.written.iter().flat_map(|task| task.registered_names()).collect();
    Update::Depends { names, dependence: Dependence::on("a registered result".into()).into(), replaces: false }
}

fn depends(host: Option<Name>, names: Vec<String>, dependence: &Arc<Dependence>, replaces: bool) -> Directive {
    Directive::Learn(host, Update::Depends { names, dependence: dependence.clone(), replaces })
}

pub(crate) fn pass_on(
    context: &Context,
    result: &TaskResult,
    notes: &[Note],
    dependence: &Arc<Dependence>,
) -> Vec<Directive> {
    let (task, is_skipped) = (context.task(), result.status == Status::Skipped);
    let mut directives =
        Vec::from_iter(result.directives.iter().filter_map(|directive| of_directive(context, directive, dependence)));
    if task.spec().defines() == Defines::Groups {
        directives.push(depends(None, vec!["group_names".into()], dependence, false));
    }
    for name in task.registered_names() {
        let mut own = Dependence::on(format!("the registered result '{name}'"));
        own.facts.extend(existence(result, notes));
        directives.push(depends(
            None,
            vec![name.clone()],
            &if is_skipped { dependence.clone() } else { own.into() },
            false,
        ));
    }
    if !dependence.is_empty() {
        directives.extend(reach(context).map(|reach| Directive::Guard(reach, dependence.clone())));
    }
    if task.spec().gate {
        // Such gates stand before most plays, so they only count where the host can see the answer change.
        let mut of_paths = Dependence { facts: dependence.facts.clone(), ..Dependence::default() };
        of_paths.facts.retain(|name, _| name.starts_with('/'));
        if !of_paths.is_empty() {
            directives.push(Directive::Guard(Reach::Play, of_paths.into()));
        }
    }
    if let Some(rescue) = context.rescue() {
        let mut names = Vec::new();
        walk(rescue, &mut |task| names.extend(variables_of(context, task)));
        directives.push(depends(None, names, &Arc::new(Dependence::on("a failure in a block".into())), false));
        if is_test(context, result, notes) {
            let cause = "a test earlier in its block, which has a `rescue`";
            directives.push(Directive::Guard(Reach::Block, Arc::new(Dependence::on(cause.into()))));
        }
    }
    directives
}

fn of_directive(context: &Context, directive: &Directive, dependence: &Arc<Dependence>) -> Option<Directive> {
    let names = |vars: &Map| vars.keys().map(Value::to_string).collect();
    // The healer cannot run a plugin, to see whether it would give the same again.
    let of_plugin = || Arc::new(Dependence::on("what a bridged plugin returned".into()));
    let is_bridged = context.task().module().is_none();
    Some(match directive {
        Directive::Learn(host, Update::Returned { facts, .. }) => {
            depends(host.clone(), names(facts), &of_plugin(), false)
        }
        Directive::Learn(host, Update::Set(vars) | Update::Included(vars)) if is_bridged => {
            depends(host.clone(), names(vars), &of_plugin(), false)
        }
        Directive::Learn(host, Update::Set(vars)) => depends(host.clone(), names(vars), dependence, true),
        // It does not outrank what `set_fact` has set.
        Directive::Learn(host, Update::Included(vars)) => depends(host.clone(), names(vars), dependence, false),
        Directive::JoinGroup { group, .. } => depends(None, vec![group_key(group)], dependence, false),
        // A new host counts as one of the inventory's, wherever its name came from.
        Directive::AddHost { name, groups, vars } if context.inventory().lists(name) => {
            let all = groups.iter().map(|group| group_key(group)).chain(["group_names".into()]).chain(names(vars));
            let cause = Dependence { cause: dependence.cause.clone(), ..Dependence::default() };
            depends(Some(name.as_str().into()), all.collect(), &cause.into(), false)
        }
        _ => return None,
    })
}

/// What a `stat` on the host itself has found, as a fact that is named by its path.
fn existence(result: &TaskResult, notes: &[Note]) -> Option<(String, Option<Value>)> {
    let note = notes.first().filter(|note| note.route.is_some())?;
    let Purpose::DescribePath(path) = hostwright_modules::purpose(note.entry.task.as_ref()?)? else { return None };
    let exists = result.values.get("stat")?.get("exists")?.clone();
    path.starts_with('/').then(|| (path.to_owned(), Some(exists)))
}

/// Whether the task may be there to fail, and so to choose between the rest of its block and the `rescue`.
fn is_test(context: &Context, result: &TaskResult, notes: &[Note]) -> bool {
    let can_tell = |task: &Task| match hostwright_modules::purpose(task) {
        Some(Purpose::Describe | Purpose::DescribePath(_)) => false,
        _ => matches!(hostwright_modules::healing(task), Healing::Command | Healing::Reads),
    };
    let is_judged = context.is_never(Keyword::ChangedWhen) || context.task().context.has(Keyword::FailedWhen);
    result.status != Status::Skipped && (is_judged || notes.iter().flat_map(|note| &note.ran).any(can_tell))
}

/// The tasks that would not run, had the step come out otherwise.
fn reach(context: &Context) -> Option<Reach> {
    let task = context.task();
    match task.flow() {
        Flow::IncludeTasks | Flow::IncludeRole => Some(Reach::Included),
        _ if task.spec().gate => Some(Reach::Block),
        Flow::Meta => match task.meta_action()?.as_str()? {
            "end_host" | "end_play" | "end_batch" => Some(Reach::Play),
            "end_role" => Some(Reach::Role),
            _ => None,
        },
        _ => None,
    }
}
