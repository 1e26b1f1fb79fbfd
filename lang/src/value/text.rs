//! Strings that know who wrote them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::Pos;

/// A shared string. It is *authored* if the loader read it from the project, and *inert* otherwise.
/// Only authored text is ever evaluated.
#[derive(Clone)]
pub struct Text(Arc<Inner>);

struct Inner {
    text: String,
    origin: Origin,
}

enum Origin {
    Inert(Option<Mark>),
    /// Inert too. It is from an inline vault.
    Decrypted {
        ciphertext: Box<str>,
    },
    Authored {
        pos: Pos,
        is_template: bool,
    },
}

/// Where inert text came from, in the few cases where templates treat it specially.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    /// From a filter such as `to_json`: before 2.19, not read back as a list or dictionary.
    Verbatim,
    /// Already safe in HTML.
    Markup,
    /// The empty result of `x if false`.
    MissingElse,
}

impl Text {
    pub fn authored(text: impl Into<String>, pos: Pos) -> Text {
        let text = text.into();
        let is_template = has_markers(&text);
        Text(Arc::new(Inner { text, origin: Origin::Authored { pos, is_template } }))
    }

    pub(crate) fn marked(text: String, mark: Mark) -> Text {
        Text(Arc::new(Inner { text, origin: Origin::Inert(Some(mark)) }))
    }

    pub(crate) fn decrypted(text: String, ciphertext: &str) -> Text {
        Text(Arc::new(Inner { text, origin: Origin::Decrypted { ciphertext: ciphertext.into() } }))
    }

    /// The inline vault that it was decrypted from.
    pub(crate) fn ciphertext(&self) -> Option<&str> {
        match &self.0.origin {
            Origin::Decrypted { ciphertext } => Some(ciphertext),
            _ => None,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Where authored text was written.
    pub fn pos(&self) -> Option<&Pos> {
        match &self.0.origin {
            Origin::Authored { pos, .. } => Some(pos),
            _ => None,
        }
    }

    pub fn is_template(&self) -> bool {
        matches!(self.0.origin, Origin::Authored { is_template: true, .. })
    }

    pub(crate) fn is(&self, mark: Mark) -> bool {
        matches!(self.0.origin, Origin::Inert(Some(known)) if known == mark)
    }

    pub fn to_inert(&self) -> Text {
        if self.pos().is_some() { self.as_str().into() } else { self.clone() }
    }

    /// Tells this text from an equal one written elsewhere, for as long as it lives.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

pub(crate) fn has_markers(text: &str) -> bool {
    text.match_indices('{').any(|(at, _)| matches!(text.as_bytes().get(at + 1), Some(b'{' | b'%' | b'#')))
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        Text(Arc::new(Inner { text, origin: Origin::Inert(None) }))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Text {
        text.to_owned().into()
    }
}

impl Default for Text {
    fn default() -> Text {
        String::new().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl std::borrow::Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
