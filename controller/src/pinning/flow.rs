//! Passes a step's dependence on the host to the variables that it sets, and to the tasks that it lets run.

use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_lang::{Map, Value};
use hostwright_modules::Healing;
use hostwright_proto::Task;
use hostwright_proto::task::Module;

use super::forgone::variables_of;
use super::note::never_changes;
use crate::engine::{Effect, Reach, Status, Step, TaskResult};
use crate::playbook::{Keyword, Play, walk};
use crate::vars::{Dependence, HostVars, Update, group_key};

/// What the host has decided about its being among a play's hosts, through `group_by`.
pub(crate) fn guards_of_pattern(pattern: &[String], learnt: &HostVars) -> Vec<Arc<Dependence>> {
    let of_term = |term: &String| learnt.dependence_of(&group_key(term.trim_start_matches(['&', '!']))).cloned();
    pattern.iter().filter_map(of_term).collect()
}

/// A partial run may leave out the task that registers a result, and a condition then falls back on its `default`.
pub(crate) fn results_left_out(play: &Play) -> Update {
    let names = play.written.iter().filter_map(|task| task.register.clone()).collect();
    Update::Depends { names, dependence: Dependence::on("a registered result".into()).into(), replaces: false }
}

pub(super) fn depends(host: Option<Name>, names: Vec<String>, dependence: &Arc<Dependence>, replaces: bool) -> Effect {
    Effect::Learn(host, Update::Depends { names, dependence: dependence.clone(), replaces })
}

pub(super) fn pass_on(step: &Step, result: &TaskResult, dependence: &Arc<Dependence>) -> Vec<Effect> {
    let (task, is_skipped) = (&step.job.task, result.status == Status::Skipped);
    let mut effects = Vec::from_iter(result.effects.iter().filter_map(|effect| of_effect(step, effect, dependence)));
    if task.is("group_by") {
        effects.push(depends(None, vec!["group_names".into()], dependence, false));
    }
    if let Some(name) = &task.register {
        let mut own = Dependence::on(format!("the registered result '{name}'"));
        own.facts.extend(existence(result));
        effects.push(depends(
            None,
            vec![name.clone()],
            &if is_skipped { dependence.clone() } else { own.into() },
            false,
        ));
    }
    if !dependence.is_empty() {
        effects.extend(reach(step).map(|reach| Effect::Guard(reach, dependence.clone())));
    }
    if task.is("assert") || task.is("fail") {
        // Such gates stand before most plays, so they only count where the host can see the answer change.
        let mut of_paths = Dependence { cause: None, facts: dependence.facts.clone() };
        of_paths.facts.retain(|name, _| name.starts_with('/'));
        effects.extend((!of_paths.is_empty()).then(|| Effect::Guard(Reach::Play, of_paths.into())));
    }
    if let Some(rescue) = &step.job.rescue {
        let mut names = Vec::new();
        walk(rescue, &mut |task| names.extend(variables_of(step, task)));
        effects.push(depends(None, names, &Arc::new(Dependence::on("a failure in a block".into())), false));
        if is_test(step, result) {
            let cause = "a test earlier in its block, which has a `rescue`";
            effects.push(Effect::Guard(Reach::Block, Arc::new(Dependence::on(cause.into()))));
        }
    }
    effects
}

fn of_effect(step: &Step, effect: &Effect, dependence: &Arc<Dependence>) -> Option<Effect> {
    let names = |vars: &Map| vars.keys().map(Value::to_string).collect();
    Some(match effect {
        Effect::Learn(host, Update::Set(vars)) => depends(host.clone(), names(vars), dependence, true),
        // It does not outrank what `set_fact` has set.
        Effect::Learn(host, Update::Included(vars)) => depends(host.clone(), names(vars), dependence, false),
        Effect::JoinGroup { group, .. } => depends(None, vec![group_key(group)], dependence, false),
        // A new host counts as one of the inventory's, wherever its name came from.
        Effect::AddHost { name, groups, vars } if step.job.world.inventory().lists(name) => {
            let all = groups.iter().map(|group| group_key(group)).chain(["group_names".into()]).chain(names(vars));
            let cause = Dependence { cause: dependence.cause.clone(), ..Dependence::default() };
            depends(Some(name.as_str().into()), all.collect(), &cause.into(), false)
        }
        _ => return None,
    })
}

/// What a `stat` on the host itself has found, as a fact that is named by its path.
fn existence(result: &TaskResult) -> Option<(String, Option<Value>)> {
    let note = result.notes.first().filter(|note| note.way.is_some())?;
    let Some(Module::Stat(stat)) = &note.entry.task.as_ref()?.module else { return None };
    let exists = result.values.get("stat")?.get("exists")?.clone();
    stat.path().starts_with('/').then(|| (stat.path().to_owned(), Some(exists)))
}

/// Whether the task may be there to fail, and so to choose between the rest of its block and the `rescue`.
fn is_test(step: &Step, result: &TaskResult) -> bool {
    let can_tell = |task: &Task| match &task.module {
        Some(Module::Stat(_) | Module::Setup(_)) => false,
        _ => matches!(hostwright_modules::healing(task), Healing::Command | Healing::Reads),
    };
    let is_judged = never_changes(step) || step.job.task.context.values(Keyword::FailedWhen).next().is_some();
    result.status != Status::Skipped && (is_judged || result.notes.iter().flat_map(|note| &note.ran).any(can_tell))
}

/// The tasks that would not run, had the step come out otherwise.
fn reach(step: &Step) -> Option<Reach> {
    let task = &step.job.task;
    match task.module()?.short_name() {
        "include_tasks" | "include_role" => Some(Reach::Included),
        "assert" | "fail" => Some(Reach::Block),
        "meta" => match task.arguments.named.get("action")?.as_str()? {
            "end_host" | "end_play" | "end_batch" => Some(Reach::Play),
            "end_role" => Some(Reach::Role),
            _ => None,
        },
        _ => None,
    }
}
