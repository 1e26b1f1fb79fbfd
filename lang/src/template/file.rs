//! Template files: their variables, and where their includes are looked for.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::Context;
use super::output::Typing;
use super::program::Program;
use super::rewrite::Mode;
use super::run;
use crate::plugin::PluginContext;
use crate::python::{datetime, path};
use crate::{FileOptions, Map, Result, Source, Value};

/// Where a template's includes are looked for.
pub(super) fn template_folders(search_path: Vec<PathBuf>, template: Option<&Path>) -> Vec<PathBuf> {
    let folders = search_path.into_iter().chain(template.and_then(Path::parent).map(Path::to_owned));
    folders.flat_map(|folder| [folder.join("templates"), folder]).collect()
}

impl Context {
    pub(super) fn load(&self, path: &Path, mode: Mode, options: &FileOptions) -> Result<Arc<Program>> {
        let source = Source::read_any_bytes(path, &self.options().secrets)?;
        self.programs().get(&source.text, mode, options, Some(&source))
    }

    pub(super) fn run_file(&self, path: &Path, options: &FileOptions, extra: Map, convert: bool) -> Result<Value> {
        let program = self.load(path, Mode::File, options)?;
        let mut variables = self.file_variables(path);
        variables.extend(extra);
        let typing = if self.before_2_19() && !convert { Typing::Text } else { Typing::of(self.options()) };
        let folders = template_folders(self.search_path(), Some(path));
        self.nested(None, || self.materialize(&run::run(&self.with_variables(variables), &program, typing, folders)?))
    }

    fn file_variables(&self, file: &Path) -> Map {
        let mut variables = Map::new();
        let configured = self.options().config.get("ANSIBLE_MANAGED").and_then(Value::as_str);
        let mut note = configured.unwrap_or("Ansible managed").to_owned();
        variables.insert("template_host", nix::unistd::gethostname().unwrap_or_default().to_string_lossy().as_ref());
        variables.insert("template_path", path::text(file));
        variables.insert("template_fullpath", path::absolute(&path::text(file)));
        variables.insert("template_destpath", self.scope.get("template_destpath"));
        variables.insert("template_run_date", datetime::moment(jiff::Timestamp::now(), false));
        if let Ok(metadata) = file.metadata() {
            let owner = nix::unistd::User::from_uid(metadata.uid().into()).ok().flatten();
            variables.insert("template_uid", owner.map_or(metadata.uid().into(), |owner| Value::from(owner.name)));
            let modified = jiff::Timestamp::from_second(metadata.mtime()).unwrap_or_default();
            variables.insert("template_mtime", datetime::moment(modified, false));
            note = jiff::fmt::strtime::format(&note, &modified.to_zoned_datetime(jiff::tz::TimeZone::system()))
                .unwrap_or(note);
        }
        for (field, name) in [("{file}", "template_path"), ("{uid}", "template_uid"), ("{host}", "template_host")] {
            note = note.replace(field, &variables.get(name).map(Value::to_string).unwrap_or_default());
        }
        if self.scope.get("ansible_managed").is_none() {
            variables.insert("ansible_managed", note);
        }
        variables
    }
}
