//! Which files a name may mean, when a template hides part of it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use hostwright_common::paths;
use hostwright_lang::{Map, Scope, Value};
use hostwright_pyregex::{Flags, Regex, glob};

use crate::{Keyword, Project, Task};

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{.*?\}\}|\{%.*%\}", Flags { dot_all: true, ..Flags::default() }).expect("this pattern is valid")
});

pub(super) enum Name {
    /// The task will ask for exactly this.
    Exact(String),
    /// `*` stands for what is only known on a host. Nothing need match.
    Pattern(String),
}

/// What an argument of `task` may turn out to be. `top` is the playbook's folder.
pub(super) fn names(project: &Project, top: &Path, task: Option<&Task>, written: &Value) -> Vec<Name> {
    let mut known: Map = [("playbook_dir", paths::to_value(top))].into_iter().collect();
    known.extend(task.map(|task| Map::clone(&task.magic)).unwrap_or_default());
    // A filter or lookup could run a program or read what a run would have made, so only bare names are filled in.
    let fill = |text: &str, known: &Map| -> String {
        let scope: Arc<dyn Scope> = Arc::new(known.clone());
        let value_of = |tag: &str| {
            let path = tag.strip_prefix("{{")?.strip_suffix("}}")?.trim();
            project.templar.evaluate(&path.into(), &scope).ok().filter(|value| value.as_str().is_some())
        };
        let tags = TAG.find_all(text).unwrap_or_default();
        tags.iter().rev().fold(text.to_owned(), |mut text, tag| {
            text.replace_range(
                tag.start()..tag.end(),
                &value_of(tag.as_str()).map_or_else(|| "*".into(), |value| value.to_string()),
            );
            text
        })
    };
    let text = written.to_string();
    if !written.has_template() {
        return vec![Name::Exact(text)];
    }
    let mut filled = Vec::new();
    let mut is_certain = task.is_some();
    if let Some((task, repeat)) = task.and_then(|task| Some((task, task.repeat.as_ref()?))) {
        let variable = repeat.control.get("loop_var").cloned().unwrap_or_else(|| "item".into());
        let lookup = repeat.lookup.as_deref().map(hostwright_catalog::short_name);
        is_certain = lookup != Some("first_found") && !task.context.has(Keyword::When);
        let items = match lookup {
            Some("first_found") => first_found_names(&repeat.terms),
            None | Some("items" | "list") => repeat.terms.as_list().unwrap_or_default().to_vec(),
            Some(_) => Vec::new(),
        };
        for item in items {
            let mut with_item = known.clone();
            with_item.insert(variable.clone(), item.to_inert());
            filled.push(fill(&fill(&text, &with_item), &known));
        }
    }
    if filled.is_empty() {
        filled.push(fill(&text, &known));
    }
    filled
        .into_iter()
        .map(|name| if is_certain && !name.contains('*') { Name::Exact(name) } else { Name::Pattern(name) })
        .collect()
}

fn first_found_names(terms: &Value) -> Vec<Value> {
    let list = |value: &Value| value.one_or_many().to_vec();
    let of_term = |term: Value| match (term.get("files"), term.get("paths")) {
        (Some(files), Some(folders)) => {
            let in_folder = |folder: Value| list(files).into_iter().map(move |file| format!("{folder}/{file}").into());
            list(folders).into_iter().flat_map(in_folder).collect()
        }
        (files, _) => list(files.unwrap_or(&term)),
    };
    list(terms).into_iter().flat_map(of_term).collect()
}

/// The paths below `folders` that match. A `*` stands for part of one name, and nothing else is a wildcard.
pub(super) fn matching(folders: &[PathBuf], pattern: &str) -> Vec<PathBuf> {
    let pattern = pattern.replace('[', "[[]").replace('?', "[?]");
    let found = folders.iter().flat_map(|folder| glob(folder, &pattern)).map(|path| paths::absolute(&path));
    let mut found = Vec::from_iter(found.filter(|path| path.exists()));
    found.sort();
    found.dedup();
    found
}

pub(super) fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["yml", "yaml", "json"].iter().any(|known| extension == *known))
}

/// A handler's name with `*` for its templates.
pub(super) fn as_pattern(name: &str) -> String {
    TAG.sub("*", &name.replace('[', "[[]"), 0).map_or_else(|_| "*".to_owned(), |(pattern, _)| pattern)
}
