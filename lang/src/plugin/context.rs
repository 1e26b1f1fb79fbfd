//! What a plugin may ask of the template that calls it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hostwright_ostext::to_path;

use super::Registry;
use crate::mask::Mask;
use crate::{AnsibleVersion, Error, FileOptions, Map, Options, Result, Scope, Value};

/// Values here are *forced*: their templates are rendered, and one that failed has become [`Value::Undefined`].
pub trait PluginContext {
    fn options(&self) -> &Options;
    fn plugins(&self) -> &Registry;
    /// The variables as they were written.
    fn scope(&self) -> &dyn Scope;
    fn variable(&self, name: &str) -> Value;
    /// `container[key]`.
    fn item(&self, container: &Value, key: &Value) -> Value;
    /// A map, or a scope's variables.
    fn mapping(&self, value: &Value) -> Result<Arc<Map>>;
    /// Expands scopes, and raises the first failure at any depth.
    fn materialize(&self, value: &Value) -> Result<Value>;
    /// As `materialize`. It also makes lists of tuples, and drops `omit`.
    fn finish(&self, value: &Value) -> Result<Value>;
    /// Renders a file with `extra` variables. Before 2.19, `convert` types the result as a playbook's templates are.
    fn render_file(&self, path: &Path, options: &FileOptions, extra: Map, convert: bool) -> Result<Value>;
    /// The result may differ next time, so it must not be cached.
    fn note_impurity(&self);

    fn mask(&self) -> &Mask {
        &self.options().secrets.mask
    }

    fn before_2_19(&self) -> bool {
        self.options().version < AnsibleVersion::V2_19
    }

    fn warn(&self, warning: Error) {
        super::memo::note_outside_read();
        (self.options().warn)(warning);
    }

    /// A variable that may set a plugin's option, unless nothing defines it, it is null or it is a fact.
    fn optional_variable(&self, name: &str) -> Result<Option<Value>> {
        if self.scope().get(name).is_none() || self.scope().is_fact(name) {
            return Ok(None);
        }
        match self.materialize(&self.variable(name))? {
            Value::Null | Value::Omit => Ok(None),
            value => Ok(Some(value)),
        }
    }

    /// `ansible_search_path`, then `playbook_dir`.
    fn search_path(&self) -> Vec<PathBuf> {
        let (listed, playbook) = (self.variable("ansible_search_path"), self.variable("playbook_dir"));
        let folders = listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str);
        folders.chain([playbook.as_str().unwrap_or(".")]).map(to_path).collect()
    }
}
