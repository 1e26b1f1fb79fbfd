//! `gather_facts`: `setup`, or the modules that `facts_modules` names. Unlike those, it counts for `gathering = smart`.

use std::sync::Arc;

use hostwright_catalog::{Bound, coerce, short_name};
use hostwright_common::config::Setting;
use hostwright_engine::{Context, Directive, Performed, Status, TaskResult};
use hostwright_lang::{Map, Result, Value};
use hostwright_playbook::vars::{GATHERED, Update};

use crate::bridge::run_module;
use crate::forward::request_for;

const VARIABLE: &str = "ansible_facts_modules";
const ONLY_FOR_SETUP: [&str; 4] = ["gather_subset", "gather_timeout", "filter", "fact_path"];

pub(crate) async fn gather_facts(context: &Context<'_>, bound: &Bound) -> Performed {
    let mut whole = TaskResult::default();
    for name in modules(context)? {
        let result = if name == "smart" || short_name(&name) == "setup" {
            context.run(request_for(context, "setup", bound.rest.clone())?).await?
        } else {
            let mut arguments = bound.rest.clone();
            ONLY_FOR_SETUP.iter().for_each(|name| drop(arguments.remove(name)));
            run_module(context, &name, &arguments, false).await?
        };
        if result.status == Status::Failed {
            return Ok(result);
        }
        whole = joined(whole, result);
    }
    let is_gathered = Map::from_iter([(GATHERED, true)]);
    match whole.directives.first_mut() {
        Some(Directive::Learn(_, Update::Facts(facts))) => Arc::make_mut(facts).extend(is_gathered),
        _ => whole.directives.push(Directive::Learn(None, Update::Facts(is_gathered.into()))),
    }
    Ok(whole)
}

fn modules(context: &Context) -> Result<Vec<String>> {
    // A host must not choose what runs.
    let names = match context.scope().get(VARIABLE).filter(|_| !context.scope().is_fact(VARIABLE)) {
        Some(given) => coerce::list(&context.render(&given)?)?.iter().map(Value::to_string).collect(),
        None => context.config().list(Setting::FactsModules),
    };
    Ok(if names.is_empty() { vec!["smart".into()] } else { names })
}

fn joined(mut earlier: TaskResult, mut later: TaskResult) -> TaskResult {
    if earlier.values.is_empty() {
        return later;
    }
    let facts_of = |result: &TaskResult| result.values.get("ansible_facts").and_then(Value::as_map).cloned();
    let facts: Map = facts_of(&earlier).into_iter().chain(facts_of(&later)).flatten().collect();
    earlier.values.insert("ansible_facts", facts);
    earlier.changed |= later.changed;
    earlier.directives.append(&mut later.directives);
    earlier.effects.append(&mut later.effects);
    earlier.notes.append(&mut later.notes);
    earlier.warnings.append(&mut later.warnings);
    earlier
}
