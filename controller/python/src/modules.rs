//! What Ansible knows of a module: where it is, what it takes, and its payload.

use std::sync::Arc;

use hostwright_common::fault::with_suggestion;
use hostwright_lang::sync::lock;
use hostwright_lang::{Error, Map, Result, Value};

use crate::Bridge;
use crate::bridge::fields;

/// A task's name, as Ansible resolves it.
#[derive(Clone)]
pub struct Resolved {
    /// From the name that was given, through any redirects, to its own.
    pub names: Vec<String>,
    pub module_file: Option<String>,
    /// The action plugin that runs in its place: its name, and its file.
    pub action: Option<(String, String)>,
    /// The short names of its groups in `module_defaults`.
    pub groups: Vec<String>,
}

pub struct Packed {
    pub packing: Packing,
    /// What follows `#!`.
    pub shebang: Option<String>,
    pub knows_check_mode: bool,
}

pub enum Packing {
    /// A Python module with its `module_utils`.
    Archive {
        zip: Arc<[u8]>,
        name: String,
        profile: String,
    },
    Binary,
    /// A script that reads a file of JSON.
    WantsJson,
    /// A script that reads a file of `key=value` pairs.
    WantsPairs,
    /// A script whose text has a place for its arguments.
    Spliced,
}

pub struct HostSettings {
    /// `interpreter_python`: a command line, or a word such as `auto`.
    pub interpreter: String,
    pub candidates: Vec<String>,
    /// What this Ansible adds to every module's arguments.
    pub added_arguments: Map,
}

fn text(value: &Value, name: &str) -> Option<String> {
    value.get(name)?.as_str().map(str::to_owned)
}

pub(crate) fn texts(value: &Value, name: &str) -> Vec<String> {
    value.get(name).and_then(Value::as_list).unwrap_or_default().iter().map(Value::to_string).collect()
}

impl Resolved {
    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// For people. The file of a collection's module is in its name.
    pub fn title(&self) -> String {
        if self.name().contains('.') { self.name().into() } else { format!("{} ({})", self.name(), self.file()) }
    }

    /// The one whose code runs first.
    pub fn file(&self) -> &str {
        self.action.as_ref().map(|(_, file)| file).or(self.module_file.as_ref()).map_or("", String::as_str)
    }
}

/// For a name that Ansible does not find either.
pub(crate) fn how_to_install(name: &str) -> Option<String> {
    let (second_dot, _) = name.match_indices('.').nth(1)?;
    let collection = Some(&name[..second_dot]).filter(|name| !["ansible.builtin", "ansible.legacy"].contains(name))?;
    Some(format!("if the name is right, run `hostwright galaxy collection install {collection}`"))
}

impl Bridge {
    pub fn resolve(self: &Arc<Self>, name: &str, collections: &[String]) -> Result<Resolved> {
        self.start().map_err(|error| error.context(format!("the module '{name}' needs Ansible")))?;
        let found =
            self.ask_once("resolve", fields([("name", name.into()), ("collections", Value::list(collections))]))?;
        let resolved = Resolved {
            names: texts(&found, "names"),
            module_file: text(&found, "module_file"),
            action: text(&found, "action_name").zip(text(&found, "action_file")),
            groups: texts(&found, "groups"),
        };
        if !resolved.file().is_empty() {
            return Ok(resolved);
        }
        let error = Error::new(format!("there is no module '{name}', in hostwright or in Ansible"));
        let neighbours = texts(&found, "neighbours");
        if !neighbours.is_empty() {
            return Err(with_suggestion(error, resolved.name(), neighbours.iter().map(String::as_str)));
        }
        let hint = how_to_install(resolved.name());
        let hint = hint.unwrap_or_else(|| "a module of your own goes into `library/`, beside the playbook".into());
        Err(error.hint(hint))
    }

    /// Has Ansible build the payload, the first time.
    pub fn pack(self: &Arc<Self>, name: &str, file: &str) -> Result<Arc<Packed>> {
        let place = lock(&self.packed).entry(file.to_owned()).or_default().clone();
        let pack = || self.ask("pack", fields([("name", name.into()), ("file", file.into())]));
        place.get_or_init(|| Ok(Arc::new(read_packed(&pack()?)))).clone()
    }

    pub fn host_settings(self: &Arc<Self>) -> Result<HostSettings> {
        let found = self.ask_once("settings", Map::new())?;
        Ok(HostSettings {
            interpreter: text(&found, "interpreter").unwrap_or_default(),
            candidates: texts(&found, "candidates"),
            added_arguments: found.get("added_arguments").and_then(Value::as_map).cloned().unwrap_or_default(),
        })
    }
}

fn read_packed(found: &Value) -> Packed {
    let field = |name| text(found, name).unwrap_or_default();
    let packing = match (found.get("archive"), field("style").as_str()) {
        (Some(Value::Bytes(zip)), _) => {
            Packing::Archive { zip: zip.clone(), name: field("name"), profile: field("profile") }
        }
        (_, "binary") => Packing::Binary,
        (_, "non_native_want_json") => Packing::WantsJson,
        (_, "spliced") => Packing::Spliced,
        _ => Packing::WantsPairs,
    };
    let knows_check_mode = found.get("knows_check_mode").is_some_and(Value::is_truthy);
    Packed { packing, shebang: text(found, "shebang"), knows_check_mode }
}
