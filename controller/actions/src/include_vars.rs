//! `include_vars`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_catalog::Bound;
use hostwright_common::paths;
use hostwright_engine::{Action, Context, Directive, Execution, Forecast, TaskResult};
use hostwright_lang::{Error, Map, Result, Value, find_file};
use hostwright_playbook::vars::Update;
use hostwright_proto::IncludeVars;
use hostwright_proto::include_vars::HashBehaviour;
use hostwright_pyregex::{Flags, Regex};

use crate::kinds::{at_once, or_failure};

pub(crate) struct Include;

impl Action for Include {
    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        at_once(Ok(or_failure(include(context, bound))))
    }

    fn foresee(&self, context: &Context, bound: &Bound) -> Option<Forecast> {
        Some(Forecast::Result(include(context, bound).ok()?.into()))
    }

    fn would_load(&self, context: &Context, bound: &Bound) -> Result<Vec<String>> {
        let result = include(context, bound)?;
        let loaded = result.values.get("ansible_facts").and_then(Value::as_map);
        Ok(loaded.into_iter().flat_map(Map::keys).map(Value::to_string).collect())
    }
}

fn include(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let arguments: IncludeVars = bound.typed()?;
    let files = match &arguments.dir {
        Some(folder) => files_in(&find_folder(context, folder)?, &arguments)?,
        None => vec![find_file(&context.search_path(), "vars", arguments.file())?],
    };
    let merges = arguments.hash_behaviour() == HashBehaviour::Merge;
    let mut vars = Map::new();
    for file in &files {
        // `hash_behaviour` is about what the host has already. Among a folder's files, the last definition wins whole.
        vars.extend(Map::clone(&*context.project().files.vars(file)?));
    }
    if let Some(name) = &arguments.name {
        vars = [(name.as_str(), vars)].into_iter().collect();
    }
    if merges {
        let mut merged: Map =
            vars.keys().filter_map(|name| Some((name.clone(), context.scope().get(name.as_str()?)?))).collect();
        merged.merge_recursive(&vars);
        vars = merged;
    }
    let vars = Arc::new(vars);
    let read = Value::list(files.iter().map(|file| paths::to_value(file)));
    let result = TaskResult::of([("ansible_facts", Value::Map(vars.clone())), ("ansible_included_var_files", read)]);
    Ok(result.with_directive(Directive::Learn(None, Update::Included(vars))))
}

fn find_folder(context: &Context, name: &str) -> Result<PathBuf> {
    let task = context.task();
    let bases = match &task.context.role {
        Some(role) => vec![role.folder.join("vars"), role.folder.clone(), PathBuf::new()],
        None => vec![paths::folder_of(task.pos.path())],
    };
    let mut places = bases.iter().map(|base| paths::absolute(&base.join(paths::expand(name))));
    places.find(|place| place.is_dir()).ok_or_else(|| Error::new(format!("the folder '{name}' does not exist")))
}

/// A folder's own files come before those of the folders in it.
fn files_in(folder: &Path, arguments: &IncludeVars) -> Result<Vec<PathBuf>> {
    let compile = |pattern: &str| Ok::<_, Error>(Regex::new(pattern, Flags::default())?);
    let wanted = arguments.files_matching.as_deref().map(compile).transpose()?;
    let ignored =
        arguments.ignore_files.iter().map(|pattern| compile(&format!("{pattern}$"))).collect::<Result<Vec<_>>>()?;
    let depth = usize::try_from(arguments.depth()).ok().filter(|depth| *depth > 0).unwrap_or(usize::MAX);
    let walk = walkdir::WalkDir::new(folder).follow_links(true).max_depth(depth);
    let mut files = Vec::new();
    for entry in walk.sort_by_key(|entry| (entry.file_type().is_dir(), entry.file_name().to_owned())) {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let name = entry.file_name().to_string_lossy();
        let finds = |pattern: &Regex| pattern.is_match(&name).unwrap_or(false);
        if entry.file_type().is_dir() || !wanted.as_ref().is_none_or(finds) || ignored.iter().any(finds) {
            continue;
        }
        let extension = entry.path().extension().unwrap_or_default();
        if arguments.extensions.iter().any(|known| extension == known.as_str()) {
            files.push(entry.into_path());
        } else if !arguments.ignore_unknown_extensions() {
            let error = Error::new(format!(
                "{} has none of the extensions {}",
                entry.path().display(),
                arguments.extensions.join(", ")
            ));
            return Err(error.hint("set ignore_unknown_extensions to pass over it"));
        }
    }
    Ok(files)
}
