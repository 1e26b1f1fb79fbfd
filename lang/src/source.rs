//! Files of the project, and positions in them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// The text was encrypted, so no error may quote it.
    decrypted: bool,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Source> {
        Arc::new(Source { path: path.into(), text: text.into(), decrypted: false })
    }

    /// The plaintext of an encrypted file.
    pub fn decrypted(path: &Path, text: String) -> Arc<Source> {
        Arc::new(Source { path: path.to_owned(), text, decrypted: true })
    }

    /// The lines, whichever system ended them.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().flat_map(|line| line.split('\r'))
    }

    pub fn is_decrypted(&self) -> bool {
        self.decrypted
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// A place in a file. Lines and columns count from 1, columns in characters.
#[derive(Clone)]
pub struct Pos {
    source: Arc<Source>,
    line: usize,
    column: usize,
}

impl Pos {
    pub fn new(source: Arc<Source>, line: usize, column: usize) -> Pos {
        Pos { source, line, column }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    pub fn line(&self) -> usize {
        self.line
    }

    pub fn column(&self) -> usize {
        self.column
    }

    /// The line's text. Empty in a decrypted file.
    pub fn source_line(&self) -> &str {
        if self.source.decrypted {
            return "";
        }
        self.source.lines().nth(self.line.saturating_sub(1)).unwrap_or_default()
    }
}

impl PartialEq for Pos {
    fn eq(&self, other: &Pos) -> bool {
        (self.line, self.column, self.path()) == (other.line, other.column, other.path())
    }
}

impl Eq for Pos {}

impl fmt::Display for Pos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path().display(), self.line, self.column)
    }
}

impl fmt::Debug for Pos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
