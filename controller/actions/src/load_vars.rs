//! `community.sops.load_vars`.

use std::sync::Arc;

use hostwright_catalog::Bound;
use hostwright_common::paths;
use hostwright_engine::{Context, Directive, TaskResult};
use hostwright_inventory::vars_of;
use hostwright_lang::{Map, Result, Value, find_file, yaml};
use hostwright_playbook::vars::Update;
use hostwright_proto::LoadVars;
use hostwright_proto::load_vars::Expressions;
use hostwright_secrets::sops;

pub(crate) fn load(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let arguments: LoadVars = bound.typed()?;
    let file = find_file(&context.search_path(), "vars", arguments.file())?;
    let written = Value::Map(vars_of(
        &yaml::parse(&sops::read_encrypted(&file, &bound.values, context.templar().options())?)?.root,
    )?);
    let read = match arguments.expressions() {
        Expressions::LazyEvaluation => written,
        Expressions::EvaluateOnLoad => context.templar().render(&written, context.scope())?,
        _ => written.to_inert(),
    };
    if arguments.register_values_as_secrets() {
        context.templar().options().secrets.remember(&read);
    }
    let vars: Map = match &arguments.name {
        Some(name) => [(name, read)].into_iter().collect(),
        None => read.as_map().cloned().unwrap_or_default(),
    };
    // They are not facts, so they reach neither the result nor the fact cache.
    let result = TaskResult::of([("ansible_included_var_files", Value::list([paths::to_value(&file)]))]);
    Ok(result.with_directive(Directive::Learn(None, Update::Included(Arc::new(vars)))))
}
