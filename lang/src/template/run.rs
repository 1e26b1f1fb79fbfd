//! One execution of a template: its variables and its output.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use minijinja::State;
use minijinja::value::{Kwargs, Object};

use super::context::Context;
use super::file::template_folders;
use super::functions;
use super::held::{self, Slot};
use super::output::{Output, Typing, with_final_newlines};
use super::program::Program;
use super::rewrite::Mode;
use crate::mask::Secrecy;
use crate::plugin::{Arguments, PluginContext};
use crate::sync::lock;
use crate::{Error, Result, Value};

/// The name under which operations find the run.
const ITSELF: &str = "__run";

pub(super) struct Run {
    pub context: Context,
    program: Arc<Program>,
    typing: Typing,
    /// Where includes are looked for. Empty for a template that is not a file.
    folders: Vec<PathBuf>,
    /// Each variable is read once, so that a change to it lasts for the run.
    variables: Mutex<HashMap<String, Slot>>,
    /// The template's output, then that of each macro or block being collected.
    outputs: Mutex<Vec<Output>>,
    mutates: AtomicBool,
    /// The template, or one that it includes, was encrypted.
    is_secret: AtomicBool,
}

/// The result is forced.
pub(super) fn run(context: &Context, program: &Arc<Program>, typing: Typing, folders: Vec<PathBuf>) -> Result<Value> {
    let root = Slot::from_object(Run {
        context: context.clone(),
        program: program.clone(),
        typing,
        folders,
        variables: Mutex::default(),
        outputs: Mutex::new(vec![Output::Empty]),
        mutates: program.rewritten.mutates.into(),
        is_secret: program.is_decrypted().into(),
    });
    let programs = context.programs();
    let rendered = programs.environment.get_template(&program.name).and_then(|template| template.render(root.clone()));
    rendered.map_err(|error| programs.explain(&error))?;
    let Some(run) = root.downcast_object_ref::<Run>() else { return Ok(Value::Null) };
    let value = run.close()?;
    if run.is_secret.load(Ordering::Relaxed) {
        match value.as_str() {
            Some(text) => context.mask().add_file(text, Secrecy::Decrypted),
            None => context.mask().add_value(&value, Secrecy::Decrypted),
        }
    }
    Ok(with_final_newlines(value, program.final_newlines, &program.options.newline_sequence))
}

/// Splits off the keyword arguments, which minijinja passes as one last argument.
pub(super) fn split_keywords(args: &[Slot]) -> (&[Slot], Vec<(String, Slot)>) {
    if let Some((last, rest)) = args.split_last()
        && last.is_kwargs()
        && let Ok(keywords) = Kwargs::try_from(last.clone())
    {
        let pair = |name: &str| (name.to_owned(), keywords.peek::<Slot>(name).unwrap_or_default());
        return (rest, keywords.args().map(pair).collect());
    }
    (args, Vec::new())
}

impl Run {
    /// Gives `work` the run that `state` belongs to, and carries its error through minijinja.
    pub(super) fn of(
        state: &mut State<'_, '_>,
        work: impl FnOnce(&Run, &mut State<'_, '_>) -> Result<Slot>,
    ) -> Result<Slot, minijinja::Error> {
        let run = state.lookup(ITSELF).and_then(|run| run.downcast_object::<Run>());
        let result =
            run.ok_or_else(|| Error::new(format!("the name {ITSELF} is reserved"))).and_then(|run| work(&run, state));
        result.map_err(|error| minijinja::Error::from(minijinja::ErrorKind::InvalidOperation).with_source(error))
    }

    pub(super) fn arguments(&self, args: &[Slot]) -> Arguments {
        let (positional, named) = split_keywords(args);
        Arguments {
            positional: positional.iter().map(|arg| self.value(arg)).collect(),
            named: named.iter().map(|(name, arg)| (name, self.value(arg))).collect(),
        }
    }

    pub(super) fn explain(&self, error: minijinja::Error) -> Error {
        self.context.programs().explain(&error)
    }

    /// Whether lists and dictionaries must keep their identity, which costs a copy of each one that is read.
    pub(super) fn mutates(&self) -> bool {
        self.mutates.load(Ordering::Relaxed)
    }

    pub(super) fn open(&self) {
        lock(&self.outputs).push(Output::Empty);
    }

    pub(super) fn write(&self, write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
        lock(&self.outputs).last_mut().map_or(Ok(()), write)
    }

    pub(super) fn close(&self) -> Result<Value> {
        let output = lock(&self.outputs).pop();
        output.unwrap_or_default().into_value(self.typing, &self.context)
    }

    /// Compiles a file to include, and gives its name inside minijinja.
    pub(super) fn load(&self, name: &str, mode: Mode) -> Result<Option<String>> {
        let folders =
            if self.folders.is_empty() { &template_folders(self.context.search_path(), None) } else { &self.folders };
        let Some(path) = folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()) else {
            return Ok(None);
        };
        let program = self.context.load(&path, mode, &self.program.options)?;
        self.mutates.fetch_or(program.rewritten.mutates, Ordering::Relaxed);
        self.is_secret.fetch_or(program.is_decrypted(), Ordering::Relaxed);
        Ok(Some(program.name.clone()))
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(ITSELF)
    }
}

impl Object for Run {
    fn get_value(self: &Arc<Self>, name: &Slot) -> Option<Slot> {
        self.get_value_by_str(name.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Slot> {
        if name == ITSELF {
            return Some(Slot::from_dyn_object(self.clone()));
        } else if let Some(known) = lock(&self.variables).get(name) {
            return Some(known.clone());
        }
        let context = &self.context;
        let slot =
            context.raw_variable(name).map(|raw| held::variable(context.lazy(raw))).or_else(|| functions::named(name));
        let slot = slot.unwrap_or_else(|| self.hold(context.undefined_variable(name)));
        lock(&self.variables).insert(name.into(), slot.clone());
        Some(slot)
    }
}
