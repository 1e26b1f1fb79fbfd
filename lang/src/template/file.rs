//! Template files: their options, their variables, and where files are looked for.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_ostext::to_path;

use super::output::Typing;
use super::program::{Mode, Program};
use super::{Context, run};
use crate::plugins::methods;
use crate::python::path;
use crate::{Error, ErrorKind, Map, Result, Source, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileOptions {
    pub trim_blocks: bool,
    pub lstrip_blocks: bool,
    pub newline_sequence: String,
    pub block_start: String,
    pub block_end: String,
    pub variable_start: String,
    pub variable_end: String,
    pub comment_start: String,
    pub comment_end: String,
}

impl Default for FileOptions {
    fn default() -> FileOptions {
        FileOptions {
            trim_blocks: true,
            lstrip_blocks: false,
            newline_sequence: "\n".into(),
            block_start: "{%".into(),
            block_end: "%}".into(),
            variable_start: "{{".into(),
            variable_end: "}}".into(),
            comment_start: "{#".into(),
            comment_end: "#}".into(),
        }
    }
}

impl FileOptions {
    /// Sets an option by its Jinja name.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        match name {
            "trim_blocks" => self.trim_blocks = value.to_bool().unwrap_or(value.is_truthy()),
            "lstrip_blocks" => self.lstrip_blocks = value.to_bool().unwrap_or(value.is_truthy()),
            "newline_sequence" => self.newline_sequence = value.to_string(),
            "block_start_string" => self.block_start = value.to_string(),
            "block_end_string" => self.block_end = value.to_string(),
            "variable_start_string" => self.variable_start = value.to_string(),
            "variable_end_string" => self.variable_end = value.to_string(),
            "comment_start_string" => self.comment_start = value.to_string(),
            "comment_end_string" => self.comment_end = value.to_string(),
            "keep_trailing_newline" if value.is_truthy() => {}
            _ => {
                return Err(Error::of_kind(
                    ErrorKind::Syntax,
                    format!("the template option '{name}' is not supported"),
                ));
            }
        }
        Ok(())
    }

    /// Applies what follows `#jinja2:` on a template's first line.
    pub(super) fn apply_header(&mut self, header: &str) -> Result<()> {
        for setting in header.split(',').filter(|setting| !setting.trim().is_empty()) {
            let parsed = setting.split_once(':').and_then(|(name, value)| Some((name, Value::from_literal(value)?)));
            let (name, value) = parsed.ok_or_else(|| {
                Error::of_kind(ErrorKind::Syntax, format!("cannot read '{}' in the #jinja2 line", setting.trim()))
                    .hint("write it as in #jinja2: trim_blocks: False, variable_start_string: '[%'")
            })?;
            self.set(name.trim(), &value)?;
        }
        Ok(())
    }
}

/// Where a name is looked for, in order: under `subfolder` and then directly, in each folder of the search path.
/// A role's `tasks` folder stands for the role as well.
pub(crate) fn candidates(search_path: &[PathBuf], subfolder: &str, name: &str) -> Vec<PathBuf> {
    if name.starts_with(['/', '~']) {
        return vec![to_path(&path::expand_user(name))];
    }
    let mut candidates = indexmap::IndexSet::new();
    for folder in search_path {
        let role = folder.parent().filter(|role| folder.ends_with("tasks") && is_role(role));
        if name.split('/').next() != Some(subfolder) {
            candidates.extend(
                role.into_iter().chain([folder.as_path()]).map(|base| base.join(subfolder).join(to_path(name))),
            );
        }
        candidates.insert(folder.join(to_path(name)));
    }
    candidates.into_iter().collect()
}

fn is_role(folder: &Path) -> bool {
    ["tasks/main.yml", "tasks/main.yaml", "meta/main.yml", "meta/main.yaml"]
        .iter()
        .any(|file| folder.join(file).exists())
}

/// Finds a file or folder as Ansible does. The search path should end with the playbook's folder.
pub fn find_file(search_path: &[PathBuf], subfolder: &str, name: &str) -> Result<PathBuf> {
    let candidates = candidates(search_path, subfolder, name);
    candidates.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
        let searched: String = candidates.iter().map(|path| format!("\n  {}", path.display())).collect();
        Error::new(format!("could not find '{name}'")).hint(format!("it was looked for as:{searched}"))
    })
}

/// Where a template's includes are looked for.
pub(crate) fn template_folders(search_path: Vec<PathBuf>, template: Option<&Path>) -> Vec<PathBuf> {
    let folders = search_path.into_iter().chain(template.and_then(Path::parent).map(Path::to_owned));
    folders.flat_map(|folder| [folder.join("templates"), folder]).collect()
}

impl Context {
    /// `ansible_search_path`, then `playbook_dir`.
    pub(crate) fn search_path(&self) -> Vec<PathBuf> {
        let (listed, playbook) = (self.variable("ansible_search_path"), self.variable("playbook_dir"));
        let folders = listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str);
        folders.chain([playbook.as_str().unwrap_or(".")]).map(to_path).collect()
    }

    pub(super) fn load(&self, path: &Path, options: &FileOptions) -> Result<Arc<Program>> {
        let source = Source::read_any_bytes(path, &self.options().secrets)?;
        self.templar().0.programs.get(&source.text, Mode::File, options, Some(&source))
    }

    /// Before 2.19, `convert` reads the result as a playbook's templates are read.
    pub(crate) fn render_file(&self, path: &Path, options: &FileOptions, extra: Map, convert: bool) -> Result<Value> {
        let program = self.load(path, options)?;
        let mut variables = self.file_variables(path);
        variables.extend(extra);
        let typing = if self.before_2_19() && !convert { Typing::Text } else { Typing::of(self.options()) };
        let folders = template_folders(self.search_path(), Some(path));
        self.nested(None, || self.settle(&run::run(&self.with_variables(variables), &program, typing, folders)?))
    }

    fn file_variables(&self, file: &Path) -> Map {
        let mut variables = Map::new();
        let configured = self.options().config.get("ANSIBLE_MANAGED").and_then(Value::as_str);
        let mut note = configured.unwrap_or("Ansible managed").to_owned();
        variables.insert("template_host", nix::unistd::gethostname().unwrap_or_default().to_string_lossy().as_ref());
        variables.insert("template_path", path::text(file));
        variables.insert("template_fullpath", path::absolute(&path::text(file)));
        variables.insert("template_destpath", self.scope.get("template_destpath"));
        variables.insert("template_run_date", methods::moment(jiff::Timestamp::now(), false));
        if let Ok(metadata) = file.metadata() {
            let owner = nix::unistd::User::from_uid(metadata.uid().into()).ok().flatten();
            variables.insert("template_uid", owner.map_or(metadata.uid().into(), |owner| Value::from(owner.name)));
            let modified = jiff::Timestamp::from_second(metadata.mtime()).unwrap_or_default();
            variables.insert("template_mtime", methods::moment(modified, false));
            note = jiff::fmt::strtime::format(&note, &modified.to_zoned_datetime(jiff::tz::TimeZone::system()))
                .unwrap_or(note);
        }
        for (field, name) in [("{file}", "template_path"), ("{uid}", "template_uid"), ("{host}", "template_host")] {
            note = note.replace(field, &variables.get(name).map(Value::to_string).unwrap_or_default());
        }
        variables.extend(self.scope.get("ansible_managed").is_none().then_some(("ansible_managed", note)));
        variables
    }
}
