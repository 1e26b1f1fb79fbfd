//! Jinja as Ansible has it.
//!
//! minijinja parses a template, `rewrite` prints it back with every operation turned into a call of ours, and
//! minijinja runs that. So it keeps loops, scopes, macros and includes, while `operations` gives values Python's
//! behaviour. `held` is how values travel through it, and `output` collects what a template gives, with its type.
//! Outside the machine, `context` renders variables lazily and `program` caches what was compiled.

mod condition;
mod context;
mod file;
mod functions;
mod held;
mod operations;
mod output;
mod program;
mod rewrite;
mod run;
mod variable_path;

use std::path::Path;
use std::sync::{Arc, OnceLock};

pub(crate) use context::Context;
pub use file::{FileOptions, find_file};
pub(crate) use file::{candidates, template_folders};
use program::{Mode, Programs};

use crate::plugins::lookups::VaultSessions;
use crate::plugins::{self, PluginKind};
use crate::{Error, Map, Pos, Result, Scope, Source, Text, Value, sops, vault};

/// The ansible-core series whose typing and nested-template rules apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AnsibleVersion {
    V2_17,
    V2_18,
    #[default]
    V2_19,
}

/// Gives the hosts that a pattern matches.
pub type HostMatcher = Arc<dyn Fn(&str) -> Result<Vec<String>> + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub version: AnsibleVersion,
    /// A condition that is not a boolean counts by its truth, with a warning. Otherwise it is an error.
    pub allow_broken_conditionals: bool,
    pub secrets: Arc<vault::Secrets>,
    pub warn: Arc<dyn Fn(Error) + Send + Sync>,
    /// Settings by their Ansible names, for the `config` lookup, and those of collections as `section.key`.
    pub config: Arc<Map>,
    /// For the `inventory_hostnames` lookup.
    pub match_hosts: Option<HostMatcher>,
    /// Matters before 2.19 only.
    pub jinja2_native: bool,
}

impl Options {
    /// A collection's setting in `ansible.cfg`. A path starts at that file's folder.
    pub fn plugin_setting(&self, section: &str, key: &str, is_path: bool) -> Option<String> {
        let written = self.config.get(&format!("{section}.{key}"))?.to_string();
        let Some(file) = self.config.get("CONFIG_FILE").and_then(Value::as_str).filter(|_| is_path) else {
            return Some(written);
        };
        Some(Path::new(file).with_file_name(crate::python::path::expand_user(&written)).display().to_string())
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            version: AnsibleVersion::default(),
            allow_broken_conditionals: true,
            secrets: Arc::default(),
            warn: Arc::new(|_| {}),
            config: Arc::default(),
            match_hosts: None,
            jinja2_native: false,
        }
    }
}

/// What can be told about a template without running it.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub errors: Vec<Error>,
    pub unknown: Vec<(PluginKind, String, Pos)>,
    /// Variables that are read, and nowhere in the template set or guarded by `default` or `defined`.
    pub variables: Vec<(String, Pos)>,
}

/// Renders templates. Clones share what has been compiled. Deep recursion needs a thread with a 64 MiB stack.
#[derive(Clone)]
pub struct Templar(Arc<Shared>);

struct Shared {
    options: Options,
    programs: Programs,
    cluster_reader: OnceLock<ClusterReader>,
    effect_gate: OnceLock<fn() -> Result<()>>,
    keyring: sops::Keyring,
    vault_sessions: VaultSessions,
}

type ClusterReader = Box<dyn Fn(&Map) -> Result<Vec<Value>> + Send + Sync>;

impl Templar {
    pub fn new(options: Options) -> Templar {
        Templar(Arc::new(Shared {
            programs: Programs::new(options.version),
            options,
            cluster_reader: OnceLock::new(),
            effect_gate: OnceLock::new(),
            keyring: sops::Keyring::default(),
            vault_sessions: VaultSessions::default(),
        }))
    }

    /// Gives the `k8s` lookup what answers it, from its options. Only the first reader counts.
    pub fn with_cluster_reader(self, reader: impl Fn(&Map) -> Result<Vec<Value>> + Send + Sync + 'static) -> Templar {
        let _ = self.0.cluster_reader.set(Box::new(reader));
        self
    }

    /// `gate` comes before each lookup that runs a program, writes a file or uses the network, and may refuse it.
    pub fn with_effect_gate(self, gate: fn() -> Result<()>) -> Templar {
        let _ = self.0.effect_gate.set(gate);
        self
    }

    pub(crate) fn before_effect(&self) -> Result<()> {
        self.0.effect_gate.get().map_or(Ok(()), |gate| gate())
    }

    pub(crate) fn read_cluster(&self, options: &Map) -> Result<Vec<Value>> {
        self.0.cluster_reader.get().ok_or_else(|| crate::Error::new("no cluster can be reached from here"))?(options)
    }

    pub(crate) fn keyring(&self) -> &sops::Keyring {
        &self.0.keyring
    }

    pub(crate) fn vault_sessions(&self) -> &VaultSessions {
        &self.0.vault_sessions
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Renders every template in a value. Keys are not rendered, and come back inert. `omit` is dropped from lists
    /// and maps; as the whole result it is [`Value::Omit`].
    pub fn render(&self, value: &Value, scope: &Arc<dyn Scope>) -> Result<Value> {
        let holds = value.holds();
        if !(holds.unrendered || holds.unsettled || holds.transient) {
            return Ok(value.clone());
        }
        let context = Context::new(self, scope);
        context.finish(&context.force(value)).map_err(|error| error.at_any(value.as_text().and_then(Text::pos)))
    }

    /// Evaluates one `when`, `until` or `that`.
    pub fn condition(&self, condition: &Value, scope: &Arc<dyn Scope>) -> Result<bool> {
        let result = condition::holds(&Context::new(self, scope), condition);
        result.map_err(|error| error.at_any(condition.as_text().and_then(Text::pos)))
    }

    /// Evaluates an expression without braces. Inert text may only name a variable, as in `a.b['c'][0]`.
    pub fn evaluate(&self, expression: &Text, scope: &Arc<dyn Scope>) -> Result<Value> {
        let context = Context::new(self, scope);
        let result = condition::evaluate(&context, expression).and_then(|value| context.finish(&value));
        result.map_err(|error| error.at_any(expression.pos()))
    }

    /// Renders a file as the `template` module does.
    pub fn render_file(&self, path: &Path, options: &FileOptions, scope: &Arc<dyn Scope>) -> Result<String> {
        let context = Context::new(self, scope);
        context.to_text(&context.render_file(path, options, Map::new(), false)?)
    }

    /// The items of `with_NAME: terms`, from the terms as they were written.
    pub fn lookup(&self, name: &str, terms: &Value, scope: &Arc<dyn Scope>) -> Result<Vec<Value>> {
        let items = plugins::lookups::for_loop(&Context::new(self, scope), name, terms);
        items.map_err(|error| error.at_any(terms.as_text().and_then(Text::pos)))
    }

    /// Checks authored text: as a value, or as a condition or expression.
    pub fn inspect(&self, text: &Text, as_expression: bool) -> Inspection {
        let Some(pos) = text.pos().filter(|_| as_expression || text.is_template()) else {
            return Inspection::default();
        };
        let inspect = |mode| self.0.programs.inspect(text, mode, &FileOptions::default(), |_| pos.clone());
        if !as_expression || condition::is_wrapped(text) {
            return inspect(Mode::Value);
        } else if text.trim().is_empty() {
            return Inspection::default();
        }
        let expression = inspect(Mode::Expression);
        let is_spliced = text.is_template() && self.options().version < AnsibleVersion::V2_19;
        if is_spliced && !expression.errors.is_empty() { inspect(Mode::Value) } else { expression }
    }

    pub fn inspect_file(&self, path: &Path, options: &FileOptions) -> Inspection {
        match Source::read_any_bytes(path, &self.options().secrets) {
            Ok(source) => self
                .0
                .programs
                .inspect(&source.text, Mode::File, options, |(line, column)| Pos::new(source.clone(), line, column)),
            Err(error) => Inspection { errors: vec![error], ..Inspection::default() },
        }
    }
}

/// A few variables in front of a scope.
struct Overlay {
    front: Map,
    back: Arc<dyn Scope>,
}

impl Scope for Overlay {
    fn get(&self, name: &str) -> Option<Value> {
        self.front.get(name).cloned().or_else(|| self.back.get(name))
    }

    fn names(&self) -> Vec<String> {
        let hidden = |name: &String| self.front.contains_key(name);
        self.back.names().into_iter().filter(|name| !hidden(name)).chain(self.front.names()).collect()
    }

    fn all_names(&self) -> Result<Vec<String>> {
        self.back.all_names().map(|_| self.names())
    }

    fn note_key(&self, map: &Arc<Map>, key: &Value) {
        self.back.note_key(map, key);
    }
}

/// Nothing here is left half changed by a panic, so a poisoned lock is as good as any.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
