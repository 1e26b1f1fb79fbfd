//! The files on the controller that tasks read: templates, sources of copies, and variables.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use hostwright_inventory::files_below;
use hostwright_lang::{Error, FileOptions, Inspection, Map, Pos, Source, Value, find_file};
use hostwright_proto::module_spec::SourceSpec;
use hostwright_pyregex::{Flags, Regex};

use super::candidates::{self, Name, matching};
use super::tasks::{Walk, place_of};
use super::{Checker, Severity};
use crate::{Keyword, Task};

/// A tag that names another template outright. Comments and raw text match too, with no name, so that they are passed.
static INCLUSION: LazyLock<Regex> = LazyLock::new(|| {
    let passed = r"\{#.*?#\}|\{%[-+]?\s*raw\b.*?\bendraw\b";
    let tag = r#"\{%[-+]?\s*(?:include|import|from|extends)\s+['"]([^'"]+)['"]\s*([-+]?%\}|as|import|with|ignore)"#;
    Regex::new(&format!("{passed}|{tag}"), Flags { dot_all: true, ..Flags::default() }).expect("this pattern is valid")
});

impl Checker<'_> {
    /// The files on the controller that a task's module declares as its sources.
    pub(super) fn sources(&mut self, walk: &Walk, task: &Task, certainty: Severity) {
        let arguments = &task.arguments.named;
        let given = task.spec().sources.iter().find_map(|source| Some((source, arguments.get(&source.argument)?)));
        let Some((source, written)) = given else { return };
        if written.is_null() || may_be_remote(task, source) {
            return;
        }
        if !source.is_list {
            return self.source(walk, task, certainty, source, written, arguments);
        }
        for one in written.one_or_many() {
            let (path, options) = (one.get("path").unwrap_or(one), one.as_map().unwrap_or(arguments));
            if path.as_str().is_some() {
                self.source(walk, task, certainty, source, path, options);
            }
        }
    }

    fn source(
        &mut self,
        walk: &Walk,
        task: &Task,
        certainty: Severity,
        source: &SourceSpec,
        written: &Value,
        options: &Map,
    ) {
        let (subfolder, search_path) = (source.folder.as_str(), task.search_path(&walk.vars.folder));
        let folders: Vec<PathBuf> =
            search_path.iter().flat_map(|folder| [folder.join(subfolder), folder.clone()]).collect();
        for name in candidates::names(self.project, &walk.vars.folder, Some(task), written) {
            let files = match &name {
                Name::Pattern(_) if subfolder == "files" => continue,
                Name::Pattern(pattern) if reaches_outside(pattern, &search_path) => continue,
                Name::Pattern(pattern) if subfolder == "templates" => matching(&folders[..1], pattern),
                Name::Pattern(pattern) => matching(&folders, pattern),
                Name::Exact(exact) => match find_file(&search_path, subfolder, exact) {
                    Ok(file) => vec![file],
                    Err(error) => {
                        self.lacks(walk, task, exact, error.at(place_of(written, &task.pos)), certainty);
                        continue;
                    }
                },
            };
            for file in files {
                match subfolder {
                    _ if source.is_folder => files_below(&file, &|_| true)
                        .iter()
                        .flatten()
                        .for_each(|file| self.maybe_vars_file(file, &Name::Pattern(String::new()))),
                    _ if !file.is_file() => {}
                    // The key that the task names is not known yet.
                    "vars" if options.keys().any(|key| key.to_string().starts_with("age_")) => {
                        self.findings.note_sealed_file()
                    }
                    "vars" => self.maybe_vars_file(&file, &name),
                    "templates" => self.template(options, &search_path, &file, matches!(name, Name::Exact(_))),
                    _ => {}
                }
            }
        }
    }

    pub(super) fn lacks(&mut self, walk: &Walk, task: &Task, name: &str, error: Error, certainty: Severity) {
        let may_fail = [Keyword::IgnoreErrors, Keyword::FailedWhen].iter().any(|keyword| task.context.has(*keyword));
        // This is a usual way to include a file only if it is there.
        let is_optional = walk.is_rescued && task.spec().only_loads;
        if let Some(sample) = sample_of(name, &task.search_path(&walk.vars.folder)) {
            self.findings.add(Severity::Warning, error.hint(format!("make it from {}", sample.display())));
        } else if certainty == Severity::Error && !may_fail && !is_optional {
            self.missing.push((name.to_owned(), error));
        } else {
            self.findings.add(Severity::Warning, error);
        }
    }

    fn template(&mut self, given: &Map, search_path: &[PathBuf], file: &Path, is_certain: bool) {
        let mut options = FileOptions::default();
        let delimiters = [
            ("block_start_string", &mut options.block_start),
            ("block_end_string", &mut options.block_end),
            ("variable_start_string", &mut options.variable_start),
            ("variable_end_string", &mut options.variable_end),
            ("comment_start_string", &mut options.comment_start),
            ("comment_end_string", &mut options.comment_end),
        ];
        for (name, delimiter) in delimiters {
            match given.get(name) {
                Some(given) if given.has_template() => return,
                Some(given) => *delimiter = given.to_string(),
                None => {}
            }
        }
        let severity = is_certain.then(|| self.findings.at_most(Severity::Error));
        let mut pending = vec![file.to_owned()];
        while let Some(next) = pending.pop() {
            let is_included = next != file;
            if !self.names.inspected_files.insert((next.clone(), severity, is_included)) {
                continue;
            }
            let inspection = self.project.templar.inspect_file(&next, &options);
            // An included template also sees what the one round it has set.
            let inspection = if is_included { Inspection { variables: Vec::new(), ..inspection } } else { inspection };
            self.note(inspection, severity);
            let folders =
                [search_path, &[hostwright_common::paths::folder_of(file), hostwright_common::paths::folder_of(&next)]]
                    .concat();
            pending.extend(self.included_templates(&next, &folders));
        }
    }

    /// One that is missing is only a warning, since its tag may be in a branch that is never taken.
    fn included_templates(&mut self, file: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
        let Ok(source) = Source::read_any_bytes(file, &self.project.templar.options().secrets) else {
            return Vec::new();
        };
        let (mut files, text) = (Vec::new(), source.lines().collect::<Vec<_>>().join("\n"));
        for tag in INCLUSION.find_all(&text).unwrap_or_default() {
            match tag.group(1).map(|name| find_file(folders, "templates", name)) {
                Some(Ok(found)) => files.push(hostwright_common::paths::absolute(&found)),
                Some(Err(error)) if tag.group(2) != Some("ignore") => {
                    let line = text[..tag.start()].matches('\n').count() + 1;
                    self.findings.add(Severity::Warning, error.at(&Pos::new(source.clone(), line, 1)));
                }
                _ => {}
            }
        }
        files
    }
}

/// What a pattern such as `/tmp/*/*` matches has nothing to do with the project.
fn reaches_outside(pattern: &str, project: &[PathBuf]) -> bool {
    let path = Path::new(pattern);
    path.is_absolute() && pattern.contains('*') && !project.iter().any(|folder| path.starts_with(folder))
}

/// A project often leaves a file to its users, and has a sample of it.
fn sample_of(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let path = Path::new(name);
    let (file, stem, ending) = (path.file_name()?.display(), path.file_stem()?.display(), path.extension()?.display());
    let spellings = |word| [format!("{word}.{file}"), format!("{file}.{word}"), format!("{stem}.{word}.{ending}")];
    let names = ["example", "sample", "dist"].into_iter().flat_map(spellings);
    names
        .flat_map(|sample| folders.iter().map(move |folder| folder.join(path.with_file_name(&sample))))
        .find(|file| file.is_file())
}

/// Whether anything may say that the file is on the host.
fn may_be_remote(task: &Task, source: &SourceSpec) -> bool {
    let Some(flag) = task.module().and_then(|module| module.arg(&source.remote_if)) else { return false };
    if !source.unless.is_empty() && task.arguments.named.contains_key(&source.unless) {
        return true;
    }
    if let Some(remote) = task.arguments.named.get(&flag.name) {
        return remote.to_bool() != Some(false);
    }
    let mut defaults = task.context.values(Keyword::ModuleDefaults);
    Value::from(flag.spec.default()).to_bool() == Some(true)
        || !task.arguments.mappings.is_empty()
        || defaults.any(|level| level.has_template() || level.to_string().contains(&flag.name))
}
