//! Renders a task's arguments, over its `module_defaults`.

use std::sync::Arc;

use hostwright_catalog::{self as catalog, Module};
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_playbook::{Action, Arguments, Keyword, parse_arguments};
use hostwright_proto::arg_spec::Syntax;

use crate::context::Context;

impl Context<'_> {
    /// The task's module and its rendered arguments.
    pub fn arguments(&self) -> Result<(&'static Module, Map)> {
        let task = self.task();
        let (module, inline) = match &task.action {
            Action::Module(module) => (*module, None),
            Action::Unsupported(error) => return Err(error.clone()),
            Action::Templated(name, text) => {
                let module = catalog::require(&self.render(name)?.to_string())?;
                (module, text.as_ref().map(|text| parse_arguments(text, module)).transpose()?)
            }
        };
        let mut arguments = self.module_defaults(module)?;
        for Arguments { named, mappings } in [&task.arguments].into_iter().chain(&inline) {
            for mapping in mappings {
                arguments.extend(self.render_mapping(mapping)?);
            }
            for (name, value) in named {
                let is_evaluated_later = matches!(module.syntax_of(name), Syntax::Conditions | Syntax::Keywords);
                let value = if is_evaluated_later { value.clone() } else { self.render(value)? };
                let name = self.render(name)?;
                // `omit` also takes back what `module_defaults` gave.
                if matches!(value, Value::Omit) {
                    arguments.remove(&name.to_string());
                } else {
                    arguments.insert(name, value);
                }
            }
        }
        Ok((module, arguments))
    }

    fn render_mapping(&self, mapping: &Value) -> Result<Map> {
        match self.render(mapping)? {
            Value::Map(more) => Ok(Arc::unwrap_or_clone(more)),
            Value::Omit | Value::Null => Ok(Map::new()),
            Value::Str(text) if text.is_empty() => Ok(Map::new()),
            other => Err(Error::new(format!("the arguments must be a mapping, not a {}", other.type_name()))),
        }
    }

    /// The nearest `module_defaults` entry for a module, rendered.
    pub fn module_defaults(&self, module: &Module) -> Result<Map> {
        let mut defaults = match module.spec.defaults_of.as_str() {
            "" => self.innermost_defaults(&|name| module.is_in_group(name))?,
            other => self.module_defaults(catalog::require(other)?)?,
        };
        defaults.extend(
            self.innermost_defaults(&|name| catalog::find(name).is_some_and(|found| std::ptr::eq(found, module)))?,
        );
        Ok(defaults)
    }

    fn innermost_defaults(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Map> {
        for level in self.task().context.accumulated(Keyword::ModuleDefaults).into_iter().rev() {
            let level = if level.as_map().is_some() { level.clone() } else { self.render(level)? };
            if let Some((_, defaults)) =
                level.as_map().and_then(|all| all.iter().find(|(name, _)| is_wanted(&name.to_string())))
            {
                return Ok(self.render(defaults)?.as_map().cloned().unwrap_or_default());
            }
        }
        Ok(Map::new())
    }
}
