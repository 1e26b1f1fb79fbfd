//! Passes a step's dependence on the host to the variables that it sets, and to the tasks that it lets run.

use std::sync::Arc;

use hostwright_lang::Value;

use super::note::never_changes;
use crate::engine::{Effect, Reach, Status, Step, TaskResult};
use crate::playbook::Keyword;
use crate::vars::{Dependence, HostVars, Update};

/// The modules whose skipped tasks may contest a pinned thing, each with the arguments that can name it.
const SUBJECTS: [(&str, &[&str]); 3] = [
    ("assemble blockinfile copy file get_url ini_file lineinfile replace template", &["dest", "path", "name"]),
    ("service systemd systemd_service", &["name", "service", "unit"]),
    ("sysctl", &["name", "key"]),
];

/// No variable can have this name.
fn group_key(group: &str) -> String {
    format!("group {group}")
}

/// What the host has decided about its being among a play's hosts, through `group_by`.
pub(crate) fn guards_of_pattern(pattern: &[String], learnt: &HostVars) -> Vec<Arc<Dependence>> {
    let of_term = |term: &String| learnt.dependence_of(&group_key(term.trim_start_matches(['&', '!']))).cloned();
    pattern.iter().filter_map(of_term).collect()
}

pub(super) fn pass_on(step: &Step, result: &TaskResult, dependence: &Arc<Dependence>) -> Vec<Effect> {
    let (task, is_skipped) = (&step.job.task, result.status == Status::Skipped);
    let depends = |host, names, dependence: &Arc<Dependence>, replaces| {
        Effect::Learn(host, Update::Depends { names, dependence: dependence.clone(), replaces })
    };
    let mut effects = Vec::new();
    for effect in &result.effects {
        match effect {
            Effect::Learn(host, Update::Set(vars) | Update::Included(vars)) => {
                // What `include_vars` loads does not outrank what `set_fact` has set.
                let replaces = matches!(effect, Effect::Learn(_, Update::Set(_)));
                effects.push(depends(host.clone(), vars.keys().map(Value::to_string).collect(), dependence, replaces));
            }
            Effect::JoinGroup { group, .. } => effects.push(depends(None, vec![group_key(group)], dependence, false)),
            _ => {}
        }
    }
    if task.is("set_fact") && is_skipped {
        effects.push(depends(None, task.arguments.named.keys().map(Value::to_string).collect(), dependence, false));
    } else if task.is("group_by") {
        effects.push(depends(None, vec!["group_names".into()], dependence, false));
    }
    if let Some(name) = &task.register {
        let own = Arc::new(Dependence::on(format!("the registered result '{name}'")));
        effects.push(depends(None, vec![name.clone()], if is_skipped { dependence } else { &own }, false));
    }
    if !dependence.is_empty() {
        effects.extend(reach(step).map(|reach| Effect::Guard(reach, dependence.clone())));
    }
    let is_probe = never_changes(step) || task.context.values(Keyword::FailedWhen).next().is_some();
    if is_probe && !is_skipped && step.job.is_in_rescued_block {
        let cause = "a test earlier in its block, which has a `rescue`";
        effects.push(Effect::Guard(Reach::Block, Arc::new(Dependence::on(cause.into()))));
    }
    effects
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

/// The path, unit or sysctl that a skipped task would have set, if that can be told.
pub(super) fn subject_of(step: &Step) -> Option<String> {
    let (module, named) = (step.job.task.module()?.short_name(), &step.job.task.arguments.named);
    let (_, arguments) = SUBJECTS.iter().find(|(modules, _)| modules.split(' ').any(|name| name == module))?;
    let rendered = |argument: &str| Some(step.render(named.get(argument)?).ok()?.to_string());
    if rendered("state").is_some_and(|state| ["restarted", "reloaded", "touch"].contains(&state.as_str()))
        || step.no_log()
    {
        return None;
    }
    arguments.iter().find_map(|argument| rendered(argument))
}
