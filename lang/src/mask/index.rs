//! A set of texts that can be searched for all at once, and that grows between searches at little cost.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

/// No shorter text can be found.
pub(super) const SHORTEST: usize = 3;
const FILTER_BITS: u32 = 18;

pub(super) struct Index<T> {
    texts: BTreeMap<Box<[u8]>, T>,
    /// A bit for the hash of each text's first bytes, so that most places need no look-up.
    beginnings: Vec<u64>,
    longest: usize,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Index { texts: BTreeMap::new(), beginnings: Vec::new(), longest: 0 }
    }
}

/// The word and the bit for a text's first bytes.
fn bit_of([a, b, c]: [u8; SHORTEST]) -> (usize, u64) {
    let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1) >> (32 - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

impl<T: Copy + Ord> Index<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// In bytes.
    pub(super) fn longest(&self) -> usize {
        self.longest
    }

    pub(super) fn get(&self, text: &str) -> Option<T> {
        self.texts.get(text.as_bytes()).copied()
    }

    /// A text that is there already keeps the greater of the two labels.
    pub(super) fn insert(&mut self, text: &str, label: T) {
        let Some(beginning) = text.as_bytes().first_chunk() else { return };
        let (word, bit) = bit_of(*beginning);
        self.beginnings.resize((1 << FILTER_BITS) / 64, 0);
        self.beginnings[word] |= bit;
        self.longest = self.longest.max(text.len());
        let known = self.texts.entry(text.as_bytes().into()).or_insert(label);
        *known = label.max(*known);
    }

    /// For each place, the longest text that begins there and is accepted.
    pub(super) fn find(&self, haystack: &str, accept: impl Fn(&Range<usize>, T) -> bool) -> Vec<(Range<usize>, T)> {
        let mut found = Vec::new();
        if self.is_empty() {
            return found;
        }
        for (start, beginning) in haystack.as_bytes().array_windows().enumerate() {
            let (word, bit) = bit_of(*beginning);
            if self.beginnings[word] & bit == 0 {
                continue;
            }
            let mut rest = &haystack.as_bytes()[start..];
            while let Some((length, label)) = self.longest_prefix(rest) {
                let span = start..start + length;
                if accept(&span, label) {
                    found.push((span, label));
                    break;
                }
                rest = &rest[..length - 1];
            }
        }
        found
    }

    /// The text that sorts last before `bytes` either begins them, or shares with them all that a prefix could.
    fn longest_prefix(&self, mut bytes: &[u8]) -> Option<(usize, T)> {
        while bytes.len() >= SHORTEST {
            let (text, label) = self.texts.range::<[u8], _>((Bound::Unbounded, Bound::Included(bytes))).next_back()?;
            if bytes.starts_with(text) {
                return Some((text.len(), *label));
            }
            bytes = &bytes[..text.iter().zip(bytes).take_while(|(a, b)| a == b).count()];
        }
        None
    }
}
