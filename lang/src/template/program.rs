//! Compiling templates, once each.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use minijinja::Environment;

use super::globals;
use super::parse::parse_and_rewrite;
use super::rewrite::{Mode, Rewriter, Rewritten};
use crate::plugin::{PluginKind, Registry};
use crate::sync::lock;
use crate::{AnsibleVersion, Error, ErrorKind, FileOptions, Pos, Result, Source};

/// How many steps one template may take.
const FUEL: u64 = 50_000_000;

/// What can be told about a template without running it.
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub errors: Vec<Error>,
    pub unknown: Vec<(PluginKind, String, Pos)>,
    /// Variables that are read, and nowhere in the template set or guarded by `default` or `defined`.
    pub variables: Vec<(String, Pos)>,
}

/// A line and a column.
type Place = (usize, usize);

pub(super) struct Program {
    /// Its name inside minijinja: its index among all programs.
    pub name: String,
    pub options: FileOptions,
    pub rewritten: Rewritten,
    pub final_newlines: usize,
    prepared: Prepared,
    file: Option<Arc<Source>>,
}

impl Program {
    pub(super) fn is_decrypted(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_decrypted())
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Key(String, Mode, FileOptions, Option<PathBuf>);

pub(super) struct Programs {
    pub environment: Environment<'static>,
    version: AnsibleVersion,
    by_content: Mutex<HashMap<Key, Arc<Program>>>,
    by_index: Arc<Mutex<Vec<Arc<Program>>>>,
}

fn named(programs: &Mutex<Vec<Arc<Program>>>, name: &str) -> Option<Arc<Program>> {
    lock(programs).get(name.parse::<usize>().ok()?).cloned()
}

impl Programs {
    /// `add_operations` gives minijinja the filters that rewritten templates call.
    pub(super) fn new(version: AnsibleVersion, add_operations: fn(&mut Environment<'static>)) -> Programs {
        let by_index = Arc::<Mutex<_>>::default();
        let programs = by_index.clone();
        let mut environment = Environment::empty();
        environment.set_loader(move |name| Ok(named(&programs, name).map(|program| program.rewritten.source.clone())));
        environment.set_auto_reload(false);
        environment.set_debug(false);
        environment.set_fuel(Some(FUEL));
        add_operations(&mut environment);
        Programs { environment, version, by_content: Mutex::default(), by_index }
    }

    pub(super) fn get(
        &self,
        text: &str,
        mode: Mode,
        options: &FileOptions,
        file: Option<&Arc<Source>>,
    ) -> Result<Arc<Program>> {
        let key = Key(text.to_owned(), mode, options.clone(), file.map(|file| file.path.clone()));
        if let Some(program) = lock(&self.by_content).get(&key) {
            return Ok(program.clone());
        }
        let (prepared, options, rewritten) = self.compile(text, mode, options).map_err(|(error, (line, column))| {
            error.at_any(file.map(|file| Pos::new(file.clone(), line, column)).as_ref())
        })?;
        let final_newlines = prepared.text.len() - prepared.text.trim_end_matches('\n').len();
        let final_newlines = if mode == Mode::Expression { 0 } else { final_newlines };
        let mut by_index = lock(&self.by_index);
        let name = by_index.len().to_string();
        let program = Arc::new(Program { name, options, rewritten, final_newlines, prepared, file: file.cloned() });
        by_index.push(program.clone());
        drop(by_index);
        lock(&self.by_content).insert(key, program.clone());
        Ok(program)
    }

    fn compile(
        &self,
        text: &str,
        mode: Mode,
        options: &FileOptions,
    ) -> Result<(Prepared, FileOptions, Rewritten), (Error, Place)> {
        let mut options = options.clone();
        let prepared = Prepared::new(text, mode, &mut options).map_err(|error| (error, (1, 1)))?;
        let rewriter = Rewriter::new(&prepared.text, mode, self.version, &options.newline_sequence);
        let rewritten = parse_and_rewrite(&prepared.text, mode, &options, rewriter).map_err(|(problem, offset)| {
            (Error::of_kind(ErrorKind::Syntax, format!("template syntax error: {problem}")), prepared.place(offset))
        })?;
        Ok((prepared, options, rewritten))
    }

    pub(super) fn inspect(
        &self,
        text: &str,
        mode: Mode,
        options: &FileOptions,
        registry: &Registry,
        pos: impl Fn(Place) -> Pos,
    ) -> Inspection {
        match self.compile(text, mode, options) {
            Err((error, place)) => Inspection { errors: vec![error.at(&pos(place))], ..Inspection::default() },
            Ok((prepared, _, Rewritten { plugins, variables, .. })) => {
                let pos = |offset| pos(prepared.place(offset));
                let unknown = plugins.into_iter().filter(|(kind, name, _)| !registry.has(*kind, name));
                let variables = variables.into_iter().filter(|(name, _)| !globals::is_provided(name, mode));
                Inspection {
                    errors: Vec::new(),
                    unknown: unknown.map(|(kind, name, offset)| (kind, name, pos(offset))).collect(),
                    variables: variables.map(|(name, offset)| (name, pos(offset))).collect(),
                }
            }
        }
    }

    /// Recovers our own error from inside minijinja's, and points it at the template file's line.
    pub(super) fn explain(&self, outermost: &minijinja::Error) -> Error {
        let causes = std::iter::successors(Some(outermost as &dyn std::error::Error), |error| error.source());
        let innermost = causes.clone().filter_map(|error| error.downcast_ref()).last().unwrap_or(outermost);
        let error = causes.filter_map(|error| error.downcast_ref::<Error>()).last().cloned().unwrap_or_else(|| {
            Error::new(match (innermost.kind(), innermost.detail()) {
                (minijinja::ErrorKind::OutOfFuel, _) => format!("the template took more than {FUEL} steps"),
                (kind, Some(detail)) => format!("{kind}: {detail}"),
                (kind, None) => kind.to_string(),
            })
        });
        let pos = || {
            let program = named(&self.by_index, innermost.name()?)?;
            let offset = program.rewritten.line_offsets.get(innermost.line()?.checked_sub(1)?)?;
            let (line, column) = program.prepared.place(*offset);
            Some(Pos::new(program.file.clone()?, line, column))
        };
        error.at_any(pos().as_ref())
    }
}

/// A template's text, without its `#jinja2:` line and with plain newlines.
struct Prepared {
    text: String,
    first_line: usize,
}

impl Prepared {
    fn new(text: &str, mode: Mode, options: &mut FileOptions) -> Result<Prepared> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let header = text.strip_prefix("#jinja2:").filter(|_| mode != Mode::Expression);
        let prepared = match header.and_then(|rest| rest.split_once('\n')) {
            Some((header, body)) => {
                options.apply_header(header).map(|()| Prepared { text: body.into(), first_line: 2 })?
            }
            None => Prepared { text, first_line: 1 },
        };
        match options.newline_sequence.as_str() {
            "\n" | "\r" | "\r\n" => Ok(prepared),
            _ => Err(Error::new(r"newline_sequence must be one of \n, \r and \r\n")),
        }
    }

    fn place(&self, offset: usize) -> Place {
        let before = self.text.get(..offset).unwrap_or(&self.text);
        let line = before.rsplit('\n').next().unwrap_or_default();
        (self.first_line + before.matches('\n').count(), line.chars().count() + 1)
    }
}
