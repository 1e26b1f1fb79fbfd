//! Filters, tests and lookups. [`ProjectsOwn`] goes before our plugins, and [`Fallback`] after them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hostwright_lang::plugin::{Call, Plugin, PluginContext, Provider};
use hostwright_lang::sync::lock;
use hostwright_lang::{Error, ErrorKind, Map, PluginKind, Result, Value};

use crate::bridge::fields;
use crate::{Bridge, Kind, Reading};

/// Below this depth, a value with an undefined member is undefined as a whole.
const DEEPEST_UNDEFINED: usize = 8;

/// Those of `filter_plugins` and its kin, which win over any other of the same short name.
pub struct ProjectsOwn {
    bridge: Arc<Bridge>,
    known: Mutex<HashMap<Question, Option<Result<Plugin>>>>,
}

/// A plugin's kind and name, and the generation of the folders.
type Question = (PluginKind, String, usize);

/// Whatever else Ansible has.
pub struct Fallback(pub Arc<Bridge>);

impl ProjectsOwn {
    pub fn new(bridge: Arc<Bridge>) -> Self {
        Self { bridge, known: Mutex::default() }
    }

    /// Only Python can tell which names a file of filters has, so it is asked about those that the text suggests.
    fn look_for(&self, kind: PluginKind, name: &str) -> Option<Result<Plugin>> {
        let files = self.bridge.folders.files(folder_kind(kind));
        let holding = |patterns: &[String]| {
            let holds = |text: String| patterns.iter().any(|pattern| text.contains(pattern));
            files.iter().find(|file| std::fs::read_to_string(file).is_ok_and(holds))
        };
        let certain = match kind {
            PluginKind::Lookup => Some(files.iter().find(|file| file.file_stem().is_some_and(|stem| stem == name))?),
            _ => holding(&[format!("'{name}':"), format!("\"{name}\":")]),
        };
        let hints = [format!("'{name}'"), format!("\"{name}\""), format!("{name}="), format!("def {name}(")];
        if certain.is_none() && holding(&hints).is_none() {
            return None;
        }
        if let Err(error) = self.bridge.start() {
            return certain
                .map(|file| Err(error.context(format!("the {kind} '{name}' ({}) needs Ansible", file.display()))));
        }
        match self.bridge.locate(kind, name) {
            Ok(file) => {
                // Ansible resolves links.
                let is_own =
                    |file: &PathBuf| files.iter().any(|own| own.canonicalize().ok() == file.canonicalize().ok());
                Some(Ok(plugin(&self.bridge, kind, name, file.filter(is_own)?)))
            }
            Err(error) => certain.map(|_| Err(error)),
        }
    }
}

impl Provider for ProjectsOwn {
    fn find(&self, kind: PluginKind, name: &str) -> Option<Result<Plugin>> {
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        if !self.bridge.folders.has_any(folder_kind(kind)) || name.contains('.') || !is_name(name) {
            return None;
        }
        let key = (kind, name.to_owned(), self.bridge.folders.generation());
        if let Some(known) = lock(&self.known).get(&key) {
            return known.clone();
        }
        let found = self.look_for(kind, name);
        lock(&self.known).insert(key, found.clone());
        found
    }

    fn names(&self, _: PluginKind) -> Vec<String> {
        Vec::new()
    }
}

impl Provider for Fallback {
    fn find(&self, kind: PluginKind, name: &str) -> Option<Result<Plugin>> {
        if !is_name(name) || self.0.start().is_err() {
            return None;
        }
        Some(self.0.locate(kind, name).transpose()?.map(|file| plugin(&self.0, kind, name, file)))
    }

    fn names(&self, _: PluginKind) -> Vec<String> {
        Vec::new()
    }

    fn advice(&self, name: &str) -> Option<String> {
        match self.0.start() {
            Err(error) => Some(format!("Ansible may have it, but {error}: {}", error.help().unwrap_or_default())),
            Ok(()) => crate::modules::how_to_install(name),
        }
    }
}

impl Bridge {
    /// The file of the plugin that Ansible would use.
    pub(crate) fn locate(self: &Arc<Self>, kind: impl ToString, name: &str) -> Result<Option<PathBuf>> {
        let found = self.ask_once("find", fields([("plugin_kind", kind.to_string().into()), ("name", name.into())]));
        let found = found.map_err(|error| error.context(format!("cannot load '{name}'")))?;
        Ok(found.get("file").map(|file| hostwright_ostext::to_path(&file.to_string())))
    }
}

fn folder_kind(kind: PluginKind) -> Kind {
    match kind {
        PluginKind::Filter => Kind::Filter,
        PluginKind::Test => Kind::Test,
        PluginKind::Lookup => Kind::Lookup,
    }
}

/// `map` and `lookup` take a name from data, and the helper puts it into an expression.
fn is_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    name.split('.').all(is_word)
}

fn plugin(bridge: &Arc<Bridge>, kind: PluginKind, name: &str, file: PathBuf) -> Plugin {
    bridge.announce(format!("the {kind} '{name}' ({})", file.display()));
    let about = fields([
        ("plugin_kind", kind.to_string().into()),
        ("name", name.into()),
        ("file", hostwright_common::paths::to_value(&file)),
    ]);
    let bridge = bridge.clone();
    // Nobody knows what it does, so it may have effects, and give away its terms.
    Plugin::from_closure("", "* **", move |call| run(&bridge, about.clone(), call))
        .taking_undefined()
        .with_effects()
        .made_of_terms()
}

fn run(bridge: &Arc<Bridge>, mut request: Map, call: &Call) -> Result<Value> {
    // Ansible decides whether the plugin gets to see an undefined value.
    let mut undefined: Option<Error> = None;
    let mut reading = Reading::of_template(call.context);
    let mut plain = |value: &Value| {
        as_far_as_defined(call.context, value, &mut undefined, 0).inspect(|plain| reading.read.push(plain.clone()))
    };
    request.insert("input", plain(&call.input)?);
    request.insert("positional", call.rest.positional.iter().map(&mut plain).collect::<Result<Value>>()?);
    let named = call.rest.named.iter().map(|(name, value)| Ok((name.clone(), plain(value)?)));
    request.insert("named", named.collect::<Result<Map>>()?);
    request.insert("folder", call.context.variable("playbook_dir").as_str());

    let result = bridge.converse("call", request, None, Some(&mut reading));
    reading.pass_secrecy_on(call.context.mask(), &result);
    result.map_err(|error| undefined.filter(|_| error.kind() == ErrorKind::Undefined).unwrap_or(error))
}

/// The finished value, with its undefined members left in, since a plugin may never read those.
fn as_far_as_defined(
    context: &dyn PluginContext,
    value: &Value,
    first: &mut Option<Error>,
    depth: usize,
) -> Result<Value> {
    let error = match context.finish(value) {
        Err(error) if error.kind() == ErrorKind::Undefined => error,
        finished => return finished,
    };
    let error = first.get_or_insert(error).clone();
    let mut inner = |member: &Value| as_far_as_defined(context, member, first, depth + 1);
    let is_kept = |member: &&Value| !matches!(member, Value::Omit);
    match value {
        _ if depth > DEEPEST_UNDEFINED => Ok(Value::Undefined(error)),
        Value::List(items) | Value::Tuple(items) => items.iter().filter(is_kept).map(inner).collect(),
        Value::Map(_) | Value::Scope(_) => {
            let map = context.mapping(value)?;
            let entries = map.iter().filter(|(_, member)| is_kept(member));
            Ok(entries.map(|(key, member)| Ok((key, inner(member)?))).collect::<Result<Map>>()?.into())
        }
        _ => Ok(Value::Undefined(error)),
    }
}
