//! Finds a task's module among the three crates, and asks it.

use hostwright_core_modules::driver::any::Found;
use hostwright_core_modules::driver::healing::{CommandLine, Healing, Health, PathWish, Pinnable, Purpose, Source};
use hostwright_host::failure::Result;
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto::{Claim, Outcome, Systemd, Task};

pub(crate) fn find(task: &Task) -> Option<Found<'_>> {
    let crates = [hostwright_core_modules::find, hostwright_node_modules::find, hostwright_cluster_modules::find];
    crates.iter().find_map(|find| find(task))
}

/// Runs one task to its end. It may be called from several threads at once.
pub fn run(task: &Task, context: &Context) -> Outcome {
    match find(task) {
        Some(module) => module.run(context, run),
        None => Outcome {
            failed: true,
            msg: Some("this agent does not know the task's module".into()),
            ..Default::default()
        },
    }
}

/// Looks for one task's drift, and with [`Intent::Apply`] repairs it.
pub fn reconcile(task: &Task, context: &Context) -> std::result::Result<Health, String> {
    find(task).ok_or("this agent cannot heal the task's module")?.reconcile(context).map_err(|failure| failure.msg)
}

/// What the task owns on its host. Commands and reads own nothing.
pub fn claims(task: &Task, environment: &Environment) -> Vec<Claim> {
    let own = find(task).map(|module| module.claims(environment)).unwrap_or_default();
    let of_parts = finest_parts(task).into_iter().flat_map(|part| claims(&part, environment));
    own.into_iter().map(|kind| Claim { kind: Some(kind) }).chain(of_parts).collect()
}

/// Whether the controller may ask about the task before its turn.
pub fn may_be_look(task: &Task, is_preview: bool) -> bool {
    find(task).is_some_and(|module| module.may_be_look(is_preview))
}

/// Whether the task's downloads can be made before its turn.
pub fn may_prefetch(task: &Task, is_unread: bool) -> bool {
    find(task).and_then(|module| module.as_prefetch()).is_some_and(|module| module.is_possible(is_unread))
}

/// Makes those downloads, and nothing else. The caller has one task do so at a time.
pub fn prefetch(task: &Task, context: &Context) -> Result<()> {
    match find(task).and_then(|module| module.as_prefetch()) {
        Some(module) if module.is_possible(context.link.is_unread()) => module.prefetch(context),
        _ => Err("this task has nothing to download ahead".into()),
    }
}

/// What the resident agent may do about the task's drift, going by the module alone.
pub fn healing(task: &Task) -> Healing {
    find(task).map_or(Healing::Uncovered("this agent does not know the module"), |module| module.healing())
}

/// The task as one task for each of its claims, if its module can split it.
pub fn parts(task: &Task) -> Vec<Task> {
    [find(task).map(|module| module.parts()).unwrap_or_default(), finest_parts(task)].concat()
}

/// The unit that the task restarts when it changes that unit's settings.
pub fn restarts(task: &Task) -> Option<&'static str> {
    find(task)?.restarts()
}

/// `None` for a task that does not copy, download or unpack.
pub fn source(task: &Task, environment: &Environment) -> Option<Source> {
    find(task)?.source(environment)
}

/// What the task wants of a unit.
pub fn unit_wish(task: &Task) -> Option<&Systemd> {
    find(task)?.unit_wish()
}

/// `None` unless the task is a playbook's own program.
pub fn command_line(task: &Task) -> Option<CommandLine<'_>> {
    find(task)?.command_line()
}

/// `None` unless the task is a query.
pub fn purpose(task: &Task) -> Option<Purpose<'_>> {
    find(task)?.purpose()
}

/// Why a recipe's parts are never pinned, if they are not.
pub fn unpinned(task: &Task) -> Option<&'static str> {
    find(task)?.unpinned()
}

/// What is pinned for a task. A recipe becomes those of its parts that are states.
pub fn pinned_form(task: &Task, context: &Context) -> Result<Vec<Pinnable>> {
    let Some(module) = find(task) else { return Ok(Vec::new()) };
    let Some(parts) = module.recipe_parts(context) else {
        return module.pinned_form(context).unwrap_or_else(|| Ok(vec![Pinnable::of(task.clone())]));
    };
    let mut pinnable = Vec::new();
    for part in parts?.iter().filter(|part| !matches!(healing(part), Healing::Reads | Healing::Act(_))) {
        pinnable.extend(pinned_form(part, context)?);
    }
    Ok(pinnable)
}

/// `None` unless the task is a recipe.
fn recipe_parts(task: &Task, context: &Context) -> Option<Result<Vec<Task>>> {
    find(task)?.recipe_parts(context)
}

/// A recipe's parts, each split as far as it goes. There are none for another task, or for bad arguments.
pub(crate) fn finest_parts(task: &Task) -> Vec<Task> {
    let split = |part: Task| Some(parts(&part)).filter(|finer| !finer.is_empty()).unwrap_or(vec![part]);
    let whole = recipe_parts(task, &Context::unlinked(Intent::Preview)).and_then(Result::ok);
    whole.into_iter().flatten().flat_map(split).collect()
}

/// What a task that owns part of a file makes of that file. `None` for any other task.
pub fn replay(task: &Task, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
    find(task)?.replay(content)
}

pub(crate) fn rewrite(task: &Task, content: Option<&[u8]>, context: &Context) -> Option<Result<Option<Vec<u8>>>> {
    find(task)?.rewrite(content, context)
}

pub(crate) fn path_wish(task: &Task) -> Option<PathWish<'_>> {
    find(task)?.path_wish()
}

#[cfg(test)]
mod tests {
    use prost::Message;
    use prost::encoding::{WireType, encode_key};

    use super::*;

    #[test]
    fn every_message_of_a_task_has_its_code() {
        let empty = |number| {
            let mut bytes = Vec::new();
            encode_key(number, WireType::LengthDelimited, &mut bytes);
            bytes.push(0);
            Task::decode(&bytes[..]).unwrap()
        };
        let tasks = Vec::from_iter((1..1000).map(empty).filter(|task| task.module.is_some()));
        assert_eq!(tasks.len(), hostwright_proto::VOCABULARY.lines().filter(|line| line.starts_with("Task.")).count());
        assert_eq!(tasks.iter().find(|task| find(task).is_none()), None);
    }
}
