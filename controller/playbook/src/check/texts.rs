//! Looks into templates, and keeps track of which variables are read and which are defined.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use hostwright_common::fault::with_suggestion;
use hostwright_lang::{Error, Inspection, Map, PluginKind, Pos, Value};
use hostwright_pyregex::{Flags, Regex};
use indexmap::IndexMap;

use super::{Checker, Severity};

/// The variables that are there without being defined, besides the inventory's and those that start with `ansible_`.
const ALWAYS_THERE: [&str; 15] = [
    "_task",
    "aggregate_mounts",
    "environment",
    "gather_subset",
    "module_setup",
    "mount_points",
    "packages",
    "play_hosts",
    "playbook_dir",
    "role_name",
    "role_names",
    "role_path",
    "role_uuid",
    "services",
    "discovered_interpreter_python",
];

static GUARD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(\w+)(?:\.\w+|\[[^\]]*\])*\s*(?:is\s+(?:not\s+)?(?:un)?defined|\|\s*(?:default|d)\b)";
    Regex::new(pattern, Flags::default()).expect("this pattern is valid")
});

#[derive(Default)]
pub(super) struct Names {
    /// With each value that the project's text gives it.
    defined: HashMap<String, Vec<Value>>,
    /// With how sure it is that the reader runs, and the first such place.
    read: IndexMap<(String, Severity), Pos>,
    /// Some condition tests whether it is defined, so its author expects that it may not be.
    optional: HashSet<String>,
    /// Those that have been reported. A project may use one plugin in hundreds of places.
    missing_plugins: HashSet<(PluginKind, String, Severity)>,
    /// Kept, so that no other layer can get the address of one that has been seen.
    layers: HashMap<*const Map, Arc<Map>>,
    /// With how sure its use is, and whether another template included it.
    pub(super) inspected_files: HashSet<(PathBuf, Option<Severity>, bool)>,
}

impl Names {
    pub(super) fn define(&mut self, name: &Value) {
        self.defined.entry(name.to_string()).or_default();
    }

    pub(super) fn define_all(&mut self, vars: &Arc<Map>) {
        if self.layers.insert(Arc::as_ptr(vars), vars.clone()).is_none() {
            for (name, value) in vars.iter() {
                self.defined.entry(name.to_string()).or_default().extend(value.has_template().then(|| value.clone()));
            }
        }
    }
}

impl Checker<'_> {
    pub(super) fn vars_file(&mut self, path: &Path) {
        match self.project.files.vars(path) {
            Ok(vars) => self.names.define_all(&vars),
            Err(error) => self.findings.add(Severity::Error, error),
        }
    }

    /// Looks into every template in a value. With no `severity` nothing is known to use it, so what it reads is not noted.
    pub(super) fn value(&mut self, value: &Value, severity: Option<Severity>) {
        match value {
            Value::Str(text) if text.is_template() => self.note(self.project.templar.inspect(text, false), severity),
            Value::List(items) if value.has_template() => items.iter().for_each(|item| self.value(item, severity)),
            Value::Map(map) if value.has_template() => map.values().for_each(|item| self.value(item, severity)),
            _ => {}
        }
    }

    /// Whether a value may come to `omit`, by itself or through the variables that it reads.
    pub(super) fn may_be_omitted(&self, value: &Value) -> bool {
        let (mut pending, mut seen) = (vec![value], HashSet::new());
        while let Some(value) = pending.pop() {
            let Some(text) = value.as_text().filter(|text| text.is_template()) else { continue };
            for word in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
                if word == "omit" {
                    return true;
                } else if seen.insert(word) {
                    pending.extend(self.names.defined.get(word).into_iter().flatten());
                }
            }
        }
        false
    }

    pub(super) fn conditions(&mut self, conditions: &Value) {
        for text in conditions.one_or_many().iter().filter_map(Value::as_text) {
            let guarded = GUARD.find_all(text).unwrap_or_default();
            self.names.optional.extend(guarded.iter().filter_map(|found| found.group(1)).map(str::to_owned));
            if !text.trim().is_empty() {
                self.note(self.project.templar.inspect(text, !text.is_template()), Some(Severity::Error));
            }
        }
    }

    pub(super) fn note(&mut self, inspection: Inspection, severity: Option<Severity>) {
        // A template may ask whether a plugin exists before it uses it.
        let asks_first = |name: &str, pos: &Pos| {
            let questions = ["' is filter", "\" is filter", "' is test", "\" is test"];
            questions.iter().any(|question| pos.source().text.contains(&format!("{name}{question}")))
        };
        let of_mistakes = self.findings.at_most(severity.unwrap_or(Severity::Warning));
        for (kind, name, pos) in &inspection.unknown {
            let plugin = (*kind, name.clone(), of_mistakes);
            if !self.names.missing_plugins.contains(&plugin)
                && let Err(error) = self.project.templar.plugins().find(*kind, name)
                && !asks_first(name, pos)
            {
                self.names.missing_plugins.insert(plugin);
                self.findings.add(of_mistakes, error.at(pos));
            }
        }
        inspection.errors.into_iter().for_each(|error| self.findings.add(of_mistakes, error));
        let Some(severity) = severity.map(|severity| self.findings.at_most(severity)) else { return };
        for (name, pos) in inspection.variables {
            self.names.read.entry((name, severity)).or_insert(pos);
        }
    }

    /// A variable is rendered only when it is read, so a mistake in one is an error only if something reads it.
    pub(super) fn report_variables(&mut self) {
        // An encrypted file that cannot be read may define anything.
        let knows_all = !self.findings.has_sealed_files();
        let mut next = 0;
        let mut reported = HashSet::new();
        while let Some(((name, severity), pos)) =
            self.names.read.get_index(next).map(|(key, pos)| (key.clone(), pos.clone()))
        {
            next += 1;
            let is_expected = name.starts_with("ansible_")
                || name.starts_with("getent_")
                || ALWAYS_THERE.iter().chain(&crate::vars::INVENTORY_MAGIC).any(|known| *known == name);
            match self.names.defined.get(&name).cloned() {
                Some(values) => values.iter().for_each(|value| self.value(value, Some(severity))),
                None if is_expected || !knows_all || self.names.optional.contains(&name) => {}
                None if !reported.insert(name.clone()) => {}
                None => {
                    let warning = Error::new(format!("nothing defines the variable '{name}'")).at(&pos);
                    self.findings.add(
                        Severity::Warning,
                        with_suggestion(warning, &name, self.names.defined.keys().map(String::as_str)),
                    );
                }
            }
        }
        for value in std::mem::take(&mut self.names.defined).into_values().flatten() {
            self.value(&value, None);
        }
    }
}
