//! `community.sops.load_vars`.

use std::sync::Arc;

use hostwright_inventory::vars_of;
use hostwright_lang::{Map, Result, Value, find_file, yaml};
use hostwright_proto::{LoadVars, load_vars::Expressions};
use hostwright_secrets::sops;

use crate::catalog::Bound;
use crate::engine::{Effect, Step, TaskResult};
use crate::paths;
use crate::vars::Update;

pub(super) fn load(step: &Step, bound: &Bound) -> Result<TaskResult> {
    let arguments: LoadVars = bound.typed()?;
    let file = find_file(&super::search_path(step), "vars", arguments.file())?;
    let written = Value::Map(vars_of(
        &yaml::parse(&sops::read_encrypted(&file, &bound.values, step.templar().options())?)?.root,
    )?);
    let read = match arguments.expressions() {
        Expressions::LazyEvaluation => written,
        Expressions::EvaluateOnLoad => step.templar().render(&written, &step.scope)?,
        _ => written.to_inert(),
    };
    let vars: Map = match &arguments.name {
        Some(name) => [(name, read)].into_iter().collect(),
        None => read.as_map().cloned().unwrap_or_default(),
    };
    // They are not facts, so they reach neither the result nor the fact cache.
    let result = TaskResult::of([("ansible_included_var_files", Value::list([paths::to_value(&file)]))]);
    Ok(result.with_effect(Effect::Learn(None, Update::Included(Arc::new(vars)))))
}
