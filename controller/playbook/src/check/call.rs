//! One task's module, arguments and loop.

use hostwright_catalog::{self as catalog, Module, short_name};
use hostwright_lang::{Error, Map, PluginKind, Pos, Value};
use hostwright_proto::arg_spec::Syntax;
use hostwright_proto::module_spec::Defines;

use super::tasks::{Walk, place_of};
use super::{Checker, Severity};
use crate::callee::{self, Candidate};
use crate::vars::check_name;
use crate::{Action, Keyword, Loop, Register, Task};

impl Checker<'_> {
    pub(super) fn call(&mut self, walk: &Walk, task: &Task) {
        let (context, arguments) = (&task.context, &task.arguments);
        let is_complete = arguments.mappings.is_empty() && !context.has(Keyword::ModuleDefaults);
        match &task.action {
            // A role that was loaded later may have brought a module of this name.
            Action::Module(module) => {
                match callee::candidate(self.project, &walk.vars.folder, context, &task.written_action) {
                    Ok(Candidate::Bridged(bridged)) => self.bridged(task, &bridged, is_complete),
                    _ => self.own(task, module, is_complete),
                }
            }
            Action::Bridged(bridged) => self.bridged(task, bridged, is_complete),
            Action::Templated(name, _) => self.value(name, Some(Severity::Error)),
        }
        if let Some(Register::Projections(projections)) = &task.register {
            projections.values().for_each(|value| self.value(value, Some(Severity::Error)));
        }
        for (name, value) in &arguments.named {
            match task.module().map(|module| module.syntax_of(name)) {
                Some(Syntax::Conditions) => self.conditions(value),
                // An undefined variable is shown as such, and is no mistake.
                Some(Syntax::Expression) if !value.has_template() => {
                    let mistakes = value.as_text().map(|text| self.project.templar.inspect(text, true));
                    self.note(mistakes.unwrap_or_default(), None);
                }
                _ => self.value(value, Some(Severity::Error)),
            }
        }
        arguments.mappings.iter().for_each(|value| self.value(value, Some(Severity::Error)));
        task.name.iter().for_each(|name| self.value(name, None));
        self.open_arguments(task);
        let is_elsewhere = [Keyword::DelegateTo, Keyword::Connection].iter().any(|keyword| context.has(*keyword));
        if walk.is_local || is_elsewhere || task.spec().writes_on_controller {
            let sources = || task.spec().sources.iter().filter(|source| source.only_read);
            let is_source = |name: &Value| sources().any(|source| name.as_str() == Some(&source.argument));
            let values = arguments.named.iter().filter(|(name, _)| !is_source(name)).map(|(_, value)| value);
            let is_own_name = |value: &&Value| task.spec().only_loads || value.is_null();
            self.local_work.extend(
                values.chain(&arguments.mappings).filter(|value| !is_own_name(value)).map(|value| format!("{value}\n")),
            );
        }
    }

    pub(super) fn own(&mut self, task: &Task, module: &'static Module, is_complete: bool) {
        let named = &task.arguments.named;
        if let Some(Value::Bool(flag)) = named.get("directory_mode") {
            let slip =
                Error::new(format!("'directory_mode' is no switch: new folders get the mode 000{}", u8::from(*flag)));
            self.findings.add(Severity::Warning, slip.hint("leave it out, or write \"0755\"").at(&task.pos));
        }
        match callee::substitute(self.project, module, named) {
            Ok(Some(resolved)) => self.resolved(task, &resolved, is_complete),
            Ok(None) => self.arguments(module, named, is_complete, &task.pos),
            Err(error) => self.findings.add(Severity::Error, error.at(&task.pos)),
        }
    }

    /// A module never sees an argument that is omitted, so a wrong name may do no harm.
    pub(super) fn arguments(&mut self, module: &'static Module, named: &Map, is_complete: bool, pos: &Pos) {
        let (doubtful, sure): (Vec<_>, Vec<_>) = (Map::clone(named).into_iter())
            .partition(|(name, value)| module.arg(&name.to_string()).is_none() && self.may_be_omitted(value));
        for (severity, part, is_complete) in
            [(Severity::Error, sure, is_complete), (Severity::Warning, doubtful, false)]
        {
            for mistake in module.mistakes_in(&part.into_iter().collect(), is_complete) {
                self.findings.add(severity, mistake.at(pos));
            }
        }
    }

    /// The arguments of the modules that take any name: they become variables, or go to another module.
    fn open_arguments(&mut self, task: &Task) {
        let Some(module) = task.module() else { return };
        let is_open = |name: &Value| module.arg(&name.to_string()).is_none() && !name.has_template();
        let rest = task.arguments.named.iter().filter(|(name, _)| is_open(name));
        if module.spec.defines() == Defines::Arguments {
            return rest.for_each(|(name, _)| self.variable_name(name, task));
        }
        // The hosts may all have the one package manager that the arguments suit.
        let rest: Map = rest.map(|(name, value)| (name.clone(), value.clone())).collect();
        let receivers = module.spec.forwards_to.iter().map(|name| catalog::builtin(name));
        let nearest = receivers.min_by_key(|receiver| receiver.mistakes_in(&rest, false).len());
        nearest.into_iter().for_each(|receiver| self.arguments(receiver, &rest, false, &task.pos));
    }

    fn variable_name(&mut self, name: &Value, task: &Task) {
        if let Some(error) = check_name(name).err().filter(|_| !name.has_template() && !name.is_null()) {
            self.findings.add(Severity::Error, error.at(place_of(name, &task.pos)));
        }
    }

    pub(super) fn repeat(&mut self, task: &Task, Loop { lookup, terms, control }: &Loop) {
        // first_found passes over the names that cannot be rendered.
        let is_needed = lookup.as_deref().map(short_name) != Some("first_found");
        self.value(terms, is_needed.then_some(Severity::Error));
        control.get("break_when").into_iter().for_each(|conditions| self.conditions(conditions));
        control.get("label").into_iter().for_each(|label| self.value(label, None));
        let names = ["loop_var", "index_var"].into_iter().filter_map(|option| control.get(option));
        names.for_each(|name| self.variable_name(name, task));
        let is_literal = !terms.as_text().is_some_and(|text| text.is_template());
        let mistake = match lookup {
            Some(name) if let Err(error) = self.project.templar.plugins().find(PluginKind::Lookup, name) => error,
            None if is_literal && terms.as_list().is_none() => {
                Error::new(format!("`loop` needs a list, not a {}", terms.type_name()))
                    .hint("write a list, or `\"{{ name }}\"`")
            }
            _ => return,
        };
        self.findings.add(Severity::Error, mistake.at(&task.pos));
    }
}
