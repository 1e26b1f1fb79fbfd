//! One error type: what went wrong, where, and what to try.

use std::fmt;
use std::sync::Arc;

use crate::Pos;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Syntax,
    Undefined,
    Vault,
    /// Ansible can do what was asked, and we cannot.
    Unsupported,
    Other,
}

#[derive(Clone, Debug)]
pub struct Error(Arc<Details>);

/// Most undefined values are absorbed by `default`, so their suggestion is only worked out when shown.
type Hint = std::sync::LazyLock<Option<String>, Box<dyn FnOnce() -> Option<String> + Send>>;

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    pos: Option<Pos>,
    hint: Option<Arc<Hint>>,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error::of_kind(ErrorKind::Other, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Error {
        Error::of_kind(ErrorKind::Unsupported, message)
    }

    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Arc::new(Details { kind, message: message.into(), pos: None, hint: None }))
    }

    /// Sets the position, unless the error already has one.
    pub fn at(mut self, pos: &Pos) -> Error {
        if self.0.pos.is_none() {
            Arc::make_mut(&mut self.0).pos = Some(pos.clone());
        }
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Error {
        let hint = hint.into();
        self.hint_with(|| Some(hint))
    }

    fn hint_with(mut self, hint: impl FnOnce() -> Option<String> + Send + 'static) -> Error {
        Arc::make_mut(&mut self.0).hint = Some(Arc::new(Hint::new(Box::new(hint))));
        self
    }

    /// Hints at the one of `candidates` that `word` may be a misspelling of.
    pub fn suggesting(self, word: &str, candidates: impl FnOnce() -> Vec<String> + Send + 'static) -> Error {
        let word = word.to_owned();
        self.hint_with(move || {
            Some(format!("did you mean '{}'?", suggest(&word, candidates().iter().map(String::as_str))?))
        })
    }

    pub fn at_any(self, pos: Option<&Pos>) -> Error {
        match pos {
            Some(pos) => self.at(pos),
            None => self,
        }
    }

    /// Puts `context: ` before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Error {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{context}: {}", details.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn pos(&self) -> Option<&Pos> {
        self.0.pos.as_ref()
    }

    pub fn help(&self) -> Option<&str> {
        self.0.hint.as_ref()?.as_deref()
    }

    /// The message, the position, the source line with a caret, and the hint. No final newline.
    pub fn report(&self) -> String {
        let mut report = self.message().to_owned();
        if let Some(pos) = self.pos() {
            let margin = " ".repeat(pos.line().to_string().len());
            report += &format!("\n{margin}--> {pos}");
            let line = pos.source_line();
            if !line.is_empty() {
                let before = line.chars().take(pos.column().saturating_sub(1));
                let indent: String = before.map(|c| if c == '\t' { c } else { ' ' }).collect();
                report += &format!("\n{} | {line}\n{margin} | {indent}^", pos.line());
            }
        }
        if let Some(hint) = self.help() {
            report += &format!("\nhint: {hint}");
        }
        report
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

impl From<hostwright_pyregex::Error> for Error {
    fn from(error: hostwright_pyregex::Error) -> Error {
        Error::new(error.to_string())
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (word.len() / 3).clamp(1, 3);
    let lowercase = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| *candidate != word && candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&lowercase, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < word.len())
        .min()
        .map(|(_, candidate)| candidate)
}
