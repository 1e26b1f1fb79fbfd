//! A text that is built up piece by piece is searched only where it is new.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{FOUND_AS_WORD, Known, Mask, letters, letters_of};
use crate::Text;
use crate::value::text::Searched;

/// A number that no mask has had yet.
pub(super) fn next_generation() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Mask {
    /// Whether it is a joined text in which a search would find nothing. False says only that it must be searched.
    pub(crate) fn is_clear_of(&self, text: &Text) -> bool {
        let Some(searched) = text.searched().filter(|searched| !searched.has_match) else { return false };
        // Without its spaces it may be one of the shortest secrets, which are not in the index.
        if text.unjoined_bytes().filter(u8::is_ascii_graphic).nth(FOUND_AS_WORD).is_none() {
            return false;
        }
        let known = self.read();
        let is_clear = if searched.generation == known.generation && !searched.span.is_empty() {
            let (before, after) = (searched.span.start, text.len() - searched.span.end);
            known.is_clear_at_end(text, before, false) && known.is_clear_at_end(text, after, true)
        } else {
            known.is_clear_at_end(text, text.len(), false)
        };
        text.note_searched(Searched { generation: known.generation, span: 0..text.len(), has_match: !is_clear });
        is_clear
    }
}

impl Known {
    /// Searches this many new bytes at one end, and as much beside them as a secret could reach over.
    fn is_clear_at_end(&self, text: &Text, new: usize, is_at_back: bool) -> bool {
        if new == 0 {
            return true;
        }
        // A cut character and a cut escape each make a letter doubtful, at either side.
        let reach = self.spellings.longest().max(self.letters.longest()) + 4;
        let part = |skipped: usize, length: usize| {
            let mut bytes: Vec<u8> = match is_at_back {
                true => text.unjoined_bytes().rev().skip(skipped).take(length).collect(),
                false => text.unjoined_bytes().skip(skipped).take(length).collect(),
            };
            if is_at_back {
                bytes.reverse();
            }
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let mut margin = 2 * reach;
        while new + margin < text.len() && letters(&part(new, margin)).count() < reach {
            margin *= 2;
        }
        // Whether a match counts depends on what is around it, so here each one does.
        let end = part(0, new + margin);
        self.spellings.find(&end, |_, _| true).is_empty()
            && self.letters.find(&letters_of(&end), |_, _| true).is_empty()
    }
}
