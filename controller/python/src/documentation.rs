//! The arguments that a module documents.

use std::sync::Arc;

use hostwright_lang::{Map, Result, Value};

use crate::bridge::fields;
use crate::modules::texts;
use crate::{Bridge, Resolved};

pub struct Documented {
    /// As in the module's `DOCUMENTATION`.
    pub options: Map,
    /// The strings and keywords of its code, which often takes what the documentation forgot.
    pub words: Vec<String>,
    needs: Value,
}

impl Bridge {
    /// `None` if the module documents no arguments.
    pub fn documentation(self: &Arc<Self>, module: &Resolved) -> Result<Option<Documented>> {
        let files = module.module_file.iter().chain(module.action.iter().map(|(_, file)| file));
        let found =
            self.ask_once("document", fields([("name", module.name().into()), ("files", Value::list(files))]))?;
        let options = found.get("options").and_then(Value::as_map).cloned();
        Ok(options.map(|options| Documented {
            options,
            words: texts(&found, "words"),
            needs: found.get("needs").cloned().unwrap_or_default(),
        }))
    }
}

impl Documented {
    pub fn option(&self, name: &str) -> Option<&Value> {
        option_named(&self.options, name)
    }

    /// Whether its code requires an argument. `None` if the file does not tell: the environment may give it.
    pub fn requires(&self, name: &Value) -> Option<bool> {
        self.needs.get(&name.to_string())?.as_bool()
    }
}

/// By its name or an alias.
pub fn option_named<'a>(options: &'a Map, name: &str) -> Option<&'a Value> {
    let is_alias = |alias: &Value| alias.to_string() == name;
    let has_alias = |option: &&Value| option.get("aliases").is_some_and(|all| all.one_or_many().iter().any(is_alias));
    options.get(name).or_else(|| options.values().find(has_alias))
}

pub fn choices_of(option: &Value) -> Vec<Value> {
    match option.get("choices") {
        Some(Value::Map(explained)) => explained.keys().cloned().collect(),
        Some(Value::List(choices)) => choices.to_vec(),
        _ => Vec::new(),
    }
}

/// `None` if the option has no choices.
pub fn is_among_choices(option: &Value, value: &Value) -> Option<bool> {
    // YAML makes a boolean of `yes`, on either side.
    let is_same = |choice: &Value| {
        choice.to_string() == value.to_string()
            || (choice.as_bool().or(value.as_bool()).is_some() && choice.to_bool() == value.to_bool())
    };
    Some(choices_of(option)).filter(|choices| !choices.is_empty()).map(|choices| choices.iter().any(is_same))
}
