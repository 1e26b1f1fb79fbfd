//! Strings that know who wrote them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::{List, Value};
use crate::Pos;
use crate::sync::lock;

/// In bytes. Up to this length, copying a text is cheaper than sharing it.
pub(crate) const SHORT_TEXT: usize = 2048;
/// A joined text that is read more often than this keeps its whole.
const FEW_READINGS: u8 = 8;

/// A shared string. It is *authored* if the loader read it from the project, and *inert* otherwise.
/// Only authored text is ever evaluated.
#[derive(Clone)]
pub struct Text(Arc<Inner>);

struct Inner {
    /// Empty if it is joined.
    text: String,
    origin: Origin,
}

enum Origin {
    Inert(Option<Mark>),
    /// Inert too. A long text with a little more at either end.
    Joined(Box<Joined>),
    /// Inert too. It is from an inline vault.
    Decrypted {
        ciphertext: Box<str>,
    },
    Authored {
        pos: Pos,
        is_template: bool,
    },
}

/// The pieces are put together only when something reads the whole.
struct Joined {
    /// Texts, none of them empty or joined.
    pieces: List,
    length: usize,
    characters: usize,
    whole: OnceLock<String>,
    searched: Mutex<Searched>,
    mark: Option<Mark>,
    readings: AtomicU8,
}

/// The part of a joined text that one generation of the mask has searched.
#[derive(Clone, Default)]
pub(crate) struct Searched {
    pub generation: u64,
    pub span: Range<usize>,
    pub has_match: bool,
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
        match &self.0.origin {
            Origin::Joined(joined) => joined.whole.get_or_init(|| {
                let mut whole = String::with_capacity(joined.length);
                whole.extend(joined.pieces.iter().filter_map(Value::as_str));
                whole
            }),
            _ => &self.0.text,
        }
    }

    /// In bytes.
    pub fn len(&self) -> usize {
        self.joined().map_or(self.0.text.len(), |joined| joined.length)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn characters(&self) -> usize {
        self.joined().map_or_else(|| self.chars().count(), |joined| joined.characters)
    }

    /// `None` unless it is joined.
    pub(crate) fn searched(&self) -> Option<Searched> {
        Some(lock(&self.joined()?.searched).clone())
    }

    pub(crate) fn note_searched(&self, searched: Searched) {
        if let Some(joined) = self.joined() {
            *lock(&joined.searched) = searched;
        }
    }

    fn joined(&self) -> Option<&Joined> {
        if let Origin::Joined(joined) = &self.0.origin { Some(joined) } else { None }
    }

    /// Python's `+`, which gives inert text. Its cost is in proportion to the shorter of the two.
    pub(crate) fn concat(&self, other: &Text) -> Text {
        let (longer, shorter) = (self.len().max(other.len()), self.len().min(other.len()));
        if longer <= SHORT_TEXT || shorter > longer / 4 {
            return [self.as_str(), other.as_str()].concat().into();
        }
        let pieces = |text: &Text| match text.joined() {
            Some(joined) => joined.pieces.clone(),
            None if text.is_empty() => List::default(),
            None => vec![text.clone().into()].into(),
        };
        let pieces = pieces(self).concat(&pieces(other));
        let (long, offset) = if self.len() == longer { (self, 0) } else { (other, shorter) };
        let Searched { generation, span, has_match } = long.searched().unwrap_or_default();
        let joined = Joined {
            pieces,
            length: longer + shorter,
            characters: self.characters() + other.characters(),
            whole: OnceLock::new(),
            searched: Mutex::new(Searched { generation, span: span.start + offset..span.end + offset, has_match }),
            mark: None,
            readings: AtomicU8::new(0),
        };
        Text(Arc::new(Inner { text: String::new(), origin: Origin::Joined(joined.into()) }))
    }

    /// Its bytes, without putting a joined text together.
    pub(crate) fn unjoined_bytes(&self) -> impl DoubleEndedIterator<Item = u8> {
        let pieces = self.joined().into_iter().flat_map(|joined| joined.pieces.iter()).filter_map(Value::as_str);
        pieces.chain([self.0.text.as_str()]).flat_map(str::bytes)
    }

    pub(super) fn has_stray_bytes(&self) -> bool {
        match self.joined() {
            Some(joined) => joined.pieces.holds().stray_bytes,
            None => hostwright_ostext::has_escapes(self),
        }
    }

    /// Whether nothing but its characters tells it from another text.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.0.origin, Origin::Inert(None))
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
        match &self.0.origin {
            Origin::Inert(known) => *known == Some(mark),
            Origin::Joined(joined) => joined.mark == Some(mark),
            _ => false,
        }
    }

    /// The same characters as inert text, with just this mark. A joined text stays in its pieces.
    pub(crate) fn remarked(&self, mark: Option<Mark>) -> Text {
        let Some(Joined { pieces, length, characters, searched, .. }) = self.joined() else {
            return Text(Arc::new(Inner { text: self.as_str().into(), origin: Origin::Inert(mark) }));
        };
        let (whole, searched) = (OnceLock::new(), Mutex::new(lock(searched).clone()));
        let joined = Joined {
            pieces: pieces.clone(),
            length: *length,
            characters: *characters,
            whole,
            searched,
            mark,
            readings: AtomicU8::new(0),
        };
        Text(Arc::new(Inner { text: String::new(), origin: Origin::Joined(joined.into()) }))
    }

    /// An equal text to read. A loop keeps each version of a growing one, so those must not each keep their whole.
    pub(crate) fn for_reading(&self) -> Text {
        let count = |readings| (readings < FEW_READINGS).then(|| readings + 1);
        match self.joined().filter(|joined| joined.whole.get().is_none()) {
            Some(joined) if joined.readings.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count).is_ok() => {
                self.remarked(joined.mark)
            }
            _ => self.clone(),
        }
    }

    /// Without the characters that `is_stripped` at its start and at its end.
    pub(crate) fn stripped(&self, [start, end]: [bool; 2], is_stripped: impl Fn(char) -> bool + Copy) -> Text {
        if let Some(Joined { pieces, .. }) = self.joined() {
            let [first, last] =
                [pieces.first(), pieces.last()].map(|piece| piece.and_then(Value::as_str).unwrap_or(""));
            if !(start && first.starts_with(is_stripped) || end && last.ends_with(is_stripped)) {
                return self.remarked(None);
            }
        }
        let text = if start { self.trim_start_matches(is_stripped) } else { self };
        if end { text.trim_end_matches(is_stripped) } else { text }.into()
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
        self.len() == other.len() && self.as_str() == other.as_str()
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
