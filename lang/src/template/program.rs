//! Compiling templates, once each.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use minijinja::Environment;
use minijinja::machinery::{self, Token};
use minijinja::syntax::SyntaxConfig;

use super::globals;
use super::rewrite::{Mode, Rewriter, Rewritten};
use crate::plugin::{PluginKind, Registry};
use crate::sync::lock;
use crate::value::literal;
use crate::{AnsibleVersion, Error, ErrorKind, FileOptions, Pos, Result, Source};

/// How many steps one template may take.
const FUEL: u64 = 50_000_000;
/// The parser recurses on a chain of operators, so one tag's length is bounded.
const MAX_TOKENS_IN_TAG: usize = 20_000;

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

/// Fails with a problem and its offset.
fn parse_and_rewrite(
    text: &str,
    mode: Mode,
    options: &FileOptions,
    rewriter: Rewriter<'_>,
) -> Result<Rewritten, (String, usize)> {
    let problem = |error: minijinja::Error| {
        let line_start =
            text.split_inclusive('\n').take(error.line().unwrap_or(1).saturating_sub(1)).map(str::len).sum();
        let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        (detail, error.range().map_or(line_start, |range| range.start))
    };
    let syntax = SyntaxConfig::builder()
        .block_delimiters(options.block_start.clone(), options.block_end.clone())
        .variable_delimiters(options.variable_start.clone(), options.variable_end.clone())
        .comment_delimiters(options.comment_start.clone(), options.comment_end.clone())
        .trim_blocks(options.trim_blocks)
        .lstrip_blocks(options.lstrip_blocks)
        .build()
        .map_err(problem)?;
    let masked = mask_long_integers(&mask_blanks(&mask_escapes(text)));
    if masked.len() > MAX_TOKENS_IN_TAG {
        let mut in_tag = 0;
        for (token, span) in
            machinery::tokenize(&masked, mode == Mode::Expression, syntax.clone()).map_while(Result::ok)
        {
            in_tag = if matches!(token, Token::VariableStart | Token::BlockStart) { 0 } else { in_tag + 1 };
            if in_tag > MAX_TOKENS_IN_TAG {
                return Err((format!("one tag has more than {MAX_TOKENS_IN_TAG} tokens"), span.start_offset as usize));
            }
        }
    }
    if mode == Mode::Expression {
        return Ok(rewriter.expression(&machinery::parse_expr(&masked).map_err(problem)?));
    }
    let enclosed;
    let (parsed, tree) = match machinery::parse(&masked, "", syntax.clone()) {
        Ok(tree) => (&masked, tree),
        Err(error) => {
            enclosed = enclose_bare_tuples(&mask_final_colons(&masked, syntax.clone()), syntax.clone());
            (&enclosed, machinery::parse(&enclosed, "", syntax).map_err(|_| problem(error))?)
        }
    };
    Ok(rewriter.template(&tree, parsed))
}

/// minijinja reads escapes differently from Python, so it is shown none. Offsets stay the same, and the rewriter
/// takes strings and text from the original.
fn mask_escapes(text: &str) -> String {
    text.replace(r"\\", "??").replace(r"\'", "??").replace("\\\"", "??").replace('\\', "?")
}

/// minijinja refuses an integer beyond 128 bits, so it is shown a zero and blanks.
fn mask_long_integers(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(|c: char| !literal::is_in_number(c)) {
        let word = piece.trim_end_matches(|c: char| !literal::is_in_number(c));
        match literal::long_integer(word) {
            Some(_) => masked += &("0".to_owned() + &" ".repeat(word.len() - 1)),
            None => masked += word,
        }
        masked += &piece[word.len()..];
    }
    masked
}

/// To Jinja, all that Unicode calls white space is a blank, such as a no-break space that was pasted in from a web page.
/// minijinja is shown as many plain spaces as that has bytes.
fn mask_blanks(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_whitespace() && !character.is_ascii_whitespace() {
            masked.extend(std::iter::repeat_n(' ', character.len_utf8()))
        } else {
            masked.push(character)
        }
    }
    masked
}

/// Jinja lets a tag end in a colon, as Python's `if x:` does.
fn mask_final_colons(text: &str, syntax: SyntaxConfig) -> String {
    let (mut masked, mut colon) = (text.to_owned(), None);
    for (token, span) in machinery::tokenize(text, false, syntax).map_while(Result::ok) {
        if let (Token::BlockEnd, Some(at)) = (&token, colon) {
            masked.replace_range(at..=at, " ");
        }
        colon = matches!(token, Token::Colon).then_some(span.start_offset as usize);
    }
    masked
}

/// minijinja needs parentheses in `for x in a, b` and `{{ a, b }}`. They replace blanks, so offsets stay the same.
fn enclose_bare_tuples(text: &str, syntax: SyntaxConfig) -> String {
    let mut enclosed = text.to_owned();
    let (mut start, mut depth, mut has_comma, mut in_for) = (None, 0, false, false);
    for (token, span) in machinery::tokenize(text, false, syntax).map_while(Result::ok) {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            Token::Ident("for") => in_for = true,
            Token::VariableStart => (start, has_comma) = (Some(span.end_offset as usize), false),
            Token::Ident("in") if std::mem::take(&mut in_for) => {
                (start, has_comma) = (Some(span.end_offset as usize), false)
            }
            Token::Comma => has_comma |= depth == 0,
            Token::VariableEnd | Token::BlockEnd => {
                let end = (span.start_offset as usize).saturating_sub(1);
                let is_blank = |at: usize| text.as_bytes().get(at) == Some(&b' ');
                if let Some(start) = start.take().filter(|start| has_comma && is_blank(*start) && is_blank(end)) {
                    enclosed.replace_range(start..=start, "(");
                    enclosed.replace_range(end..=end, ")");
                }
            }
            _ => {}
        }
    }
    enclosed
}
