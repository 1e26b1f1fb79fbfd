//! Works out whose module a task calls, and renders its arguments over its `module_defaults`.

use std::sync::Arc;

use hostwright_catalog::{self as catalog, Module, short_name};
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_playbook::callee::{self, Callee, Candidate};
use hostwright_playbook::{Action, Arguments, Keyword, TextForm, parse_arguments};
use hostwright_proto::arg_spec::Syntax;
use hostwright_python::Resolved;

use crate::ahead;
use crate::context::Context;

impl Context<'_> {
    /// The task's module and its rendered arguments.
    pub fn arguments(&self) -> Result<(Callee, Map)> {
        let task = self.task();
        let (callee, inline) = match &task.action {
            // A role that was loaded later may have brought a module of this name.
            Action::Module(_) if callee::overriding_file(self.project(), &task.written_action).is_some() => {
                (self.callee_named(&task.written_action)?, None)
            }
            Action::Module(module) => (Callee::Own(module), None),
            Action::Bridged(bridged) => (self.resolve(bridged)?, None),
            Action::Templated(name, text) => {
                let name = self.render(name)?.to_string();
                let callee = self.callee_named(&name)?;
                let form =
                    if let Callee::Own(module) = callee { TextForm::of(module) } else { TextForm::bridged(&name) };
                (callee, text.as_ref().map(|text| parse_arguments(text, &form)).transpose()?)
            }
        };
        let (mut arguments, module) = match &callee {
            Callee::Own(module) => (self.module_defaults(module)?, Some(*module)),
            Callee::Bridged(resolved) => (self.defaults_of_bridged(resolved)?, None),
        };
        for Arguments { named, mappings } in [&task.arguments].into_iter().chain(&inline) {
            for mapping in mappings {
                arguments.extend(self.render_mapping(mapping)?);
            }
            for (name, value) in named {
                let syntax = module.map(|module| module.syntax_of(name));
                let is_evaluated_later = matches!(syntax, Some(Syntax::Conditions | Syntax::Keywords));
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
        Ok((callee, arguments))
    }

    /// What a name would mean as this task's module.
    pub fn callee_named(&self, name: &str) -> Result<Callee> {
        match callee::candidate(self.project(), &self.play().folder, &self.task().context, name)? {
            Candidate::Own(module) => Ok(Callee::Own(module)),
            Candidate::Bridged(bridged) => self.resolve(&bridged),
        }
    }

    fn resolve(&self, bridged: &callee::Bridged) -> Result<Callee> {
        // It may start Python, which a task that is only guessed at must not.
        ahead::before_effect()?;
        bridged.resolve(self.project()).map_err(|error| error.at(&self.task().call_pos))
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

    fn defaults_of_bridged(&self, module: &Resolved) -> Result<Map> {
        let mut defaults = Map::new();
        for group in &module.groups {
            let is_group = |key: &str| key.strip_prefix("group/").is_some_and(|name| short_name(name) == group);
            defaults.extend(self.innermost_defaults(&is_group)?);
        }
        let is_module = |key: &str| {
            let key = catalog::without_builtin_prefix(key);
            module.names.iter().any(|name| name == key || short_name(name) == key)
                || (!key.starts_with("group/") && catalog::find(key).is_none() && self.leads_to(key, module))
        };
        defaults.extend(self.innermost_defaults(&is_module)?);
        Ok(defaults)
    }

    /// Through a redirect.
    fn leads_to(&self, name: &str, module: &Resolved) -> bool {
        self.project().python.resolve(name, &[]).is_ok_and(|other| other.name() == module.name())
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
