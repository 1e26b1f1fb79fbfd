//! Files of the project, and positions in them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result, vault};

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

    pub(crate) fn decrypted(path: &Path, text: String) -> Arc<Source> {
        Arc::new(Source { path: path.to_owned(), text, decrypted: true })
    }

    /// Reads a UTF-8 file, decrypting it if it is a vault and dropping a byte order mark.
    pub fn read(path: &Path, secrets: &vault::Secrets) -> Result<Arc<Source>> {
        let (bytes, decrypted) = read_bytes(path, secrets)?;
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            Error::new(format!("{} is not UTF-8 text (line {line})", path.display())).hint("save the file as UTF-8")
        })?;
        Ok(Source::of_file(path, &text, decrypted, secrets))
    }

    /// As [`Self::read`], for a template or settings, where a byte of another encoding is carried along.
    pub fn read_any_bytes(path: &Path, secrets: &vault::Secrets) -> Result<Arc<Source>> {
        let (bytes, decrypted) = read_bytes(path, secrets)?;
        if [b"\xff\xfe", b"\xfe\xff"].iter().any(|mark| bytes.starts_with(*mark)) {
            return Err(Error::new(format!("{} is UTF-16 text", path.display())).hint("save the file as UTF-8"));
        }
        Ok(Source::of_file(path, &hostwright_ostext::from_bytes(&bytes), decrypted, secrets))
    }

    fn of_file(path: &Path, text: &str, decrypted: bool, secrets: &vault::Secrets) -> Arc<Source> {
        if !decrypted && !secrets.is_empty() {
            secrets.mask.add_open_file(text);
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        Arc::new(Source { path: path.to_owned(), text, decrypted })
    }

    /// The lines, whichever system ended them.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().flat_map(|line| line.split('\r'))
    }

    pub fn is_decrypted(&self) -> bool {
        self.decrypted
    }
}

/// A file's content, and whether it had to be decrypted.
pub(crate) fn read_bytes(path: &Path, secrets: &vault::Secrets) -> Result<(Vec<u8>, bool)> {
    let bytes = std::fs::read(path).map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    if !vault::is_encrypted(&bytes) {
        return Ok((bytes, false));
    }
    Ok((vault::decrypt(&bytes, secrets).map_err(|error| error.context(path.display()))?, true))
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
