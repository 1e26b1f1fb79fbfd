//! Jinja as Ansible has it.
//!
//! minijinja parses a template, `rewrite` prints it back with every operation turned into a call of ours, and
//! minijinja runs that. So it keeps loops, scopes, macros and includes, while `operations` gives values Python's
//! behaviour. `held` is how values travel through it, and `output` collects what a template gives, with its type.
//! Outside the machine, `context` renders variables lazily and `program` caches what was compiled.
//!
//! Reading a variable may render a template, which reads variables. So `context` and the files of a run use each other.

mod condition;
mod context;
mod file;
mod functions;
mod globals;
mod held;
mod operations;
mod output;
mod overlay;
mod parse;
mod program;
mod rewrite;
mod run;
mod variable_path;

use std::path::Path;
use std::sync::Arc;

use context::{Context, Shared};
pub use program::Inspection;
use program::Programs;
use rewrite::Mode;

use crate::plugin::{PluginContext, Registry, dispatch};
use crate::{AnsibleVersion, FileOptions, Map, Options, Pos, Result, Scope, Source, Text, Value};

/// Renders templates. Clones share what has been compiled. Deep recursion needs a thread with a 64 MiB stack.
#[derive(Clone)]
pub struct Templar(Arc<Shared>);

impl Templar {
    pub fn new(options: Options, plugins: Registry) -> Templar {
        let programs = Programs::new(options.version, operations::register);
        Templar(Arc::new(Shared { options, plugins, programs }))
    }

    pub fn plugins(&self) -> &Registry {
        &self.0.plugins
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// Renders every template in a value. Keys are not rendered, and come back inert. `omit` is dropped from lists
    /// and maps; as the whole result it is [`Value::Omit`].
    pub fn render(&self, value: &Value, scope: &Arc<dyn Scope>) -> Result<Value> {
        let holds = value.holds();
        if !(holds.unrendered || holds.deferred || holds.transient) {
            return Ok(value.clone());
        }
        let context = Context::new(&self.0, scope);
        context.finish(&context.force(value)).map_err(|error| error.at_any(value.as_text().and_then(Text::pos)))
    }

    /// Evaluates one `when`, `until` or `that`.
    pub fn condition(&self, condition: &Value, scope: &Arc<dyn Scope>) -> Result<bool> {
        let result = condition::holds(&Context::new(&self.0, scope), condition);
        result.map_err(|error| error.at_any(condition.as_text().and_then(Text::pos)))
    }

    /// Evaluates an expression without braces. Inert text may only name a variable, as in `a.b['c'][0]`.
    pub fn evaluate(&self, expression: &Text, scope: &Arc<dyn Scope>) -> Result<Value> {
        let context = Context::new(&self.0, scope);
        let result = condition::evaluate(&context, expression).and_then(|value| context.finish(&value));
        result.map_err(|error| error.at_any(expression.pos()))
    }

    /// Renders a file as the `template` module does.
    pub fn render_file(&self, path: &Path, options: &FileOptions, scope: &Arc<dyn Scope>) -> Result<String> {
        let context = Context::new(&self.0, scope);
        context.to_text(&context.render_file(path, options, Map::new(), false)?)
    }

    /// The items of `with_NAME: terms`, from the terms as they were written.
    pub fn lookup(&self, name: &str, terms: &Value, scope: &Arc<dyn Scope>) -> Result<Vec<Value>> {
        let context = Context::new(&self.0, scope);
        let items = dispatch::loop_items(&context, name, || context.force(terms));
        items.map_err(|error| error.at_any(terms.as_text().and_then(Text::pos)))
    }

    /// Checks authored text: as a value, or as a condition or expression.
    pub fn inspect(&self, text: &Text, as_expression: bool) -> Inspection {
        let Some(pos) = text.pos() else { return Inspection::default() };
        if !as_expression && !text.is_template() {
            return Inspection::default();
        }
        let inspect =
            |mode| self.0.programs.inspect(text, mode, &FileOptions::default(), self.plugins(), |_| pos.clone());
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
        let source = match Source::read_any_bytes(path, &self.options().secrets) {
            Ok(source) => source,
            Err(error) => return Inspection { errors: vec![error], ..Inspection::default() },
        };
        let pos = |(line, column)| Pos::new(source.clone(), line, column);
        self.0.programs.inspect(&source.text, Mode::File, options, self.plugins(), pos)
    }
}
