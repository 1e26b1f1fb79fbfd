//! Replaces secrets in text that is about to be shown.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use hostwright_lang::json::in_ascii;
use hostwright_modules::{MASK, mask_spans};

/// Masking a shorter password would garble everything else, and so give it away.
pub(super) const SHORTEST_PASSWORD: usize = 4;
pub(super) const SHORTEST_DECRYPTED: usize = 6;

#[derive(Default)]
pub(super) struct Mask {
    spellings: BTreeSet<String>,
    searcher: Option<AhoCorasick>,
}

impl Mask {
    /// A diff shows a secret line by line, and a shell's quotes or Python's `repr` escape it, and JSON again.
    /// So all those are masked too.
    pub(super) fn add(&mut self, secret: &str, shortest: usize) {
        if self.spellings.contains(secret) {
            return;
        }
        let lines = secret.lines().map(str::trim).filter(|line| line.chars().count() >= SHORTEST_DECRYPTED);
        for text in lines.chain([secret, secret.trim()]).filter(|text| text.trim().chars().count() >= shortest) {
            let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
            let in_shell = [r"'\''", r#"'"'"'"#].map(|quote| text.replace('\'', quote));
            for spelling in in_shell.into_iter().chain([text.into(), inside(hostwright_lang::Value::from(text).repr())])
            {
                let in_json = inside(serde_json::Value::from(&*spelling).to_string());
                self.spellings.extend([in_ascii(&in_json), in_json, spelling]);
            }
            self.searcher = None;
        }
    }

    /// False if there are too many secrets to search for.
    fn prepare(&mut self) -> bool {
        if self.searcher.is_none() && !self.spellings.is_empty() {
            self.searcher = AhoCorasick::new(&self.spellings).ok();
        }
        self.searcher.is_some() || self.spellings.is_empty()
    }

    pub(super) fn found_in(&mut self, bytes: &[u8]) -> BTreeSet<String> {
        self.prepare();
        let found = self.searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(bytes));
        found.map(|found| String::from_utf8_lossy(&bytes[found.range()]).into_owned()).collect()
    }

    pub(super) fn apply(&mut self, text: &str) -> String {
        if !self.prepare() {
            return MASK.to_owned();
        }
        let found = self.searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(text));
        mask_spans(text, found.map(|found| (found.start(), found.end())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_every_spelling_and_overlap() {
        let mut mask = Mask::default();
        for secret in
            ["hunter\"2", "first line\nsecond line\n", "abcdefg", "efghijk", "tiny", "geheimé", r#"it's "it""#]
        {
            mask.add(secret, SHORTEST_DECRYPTED);
        }
        for (text, expected) in [
            (r#"{"a": "hunter\"2"}"#, r#"{"a": "********"}"#),
            ("+first line\n+second line\n", "+********\n+********\n"),
            ("<abcdefghijk>", "<********>"),
            (r#"'it'\''s "it"' 'it'"'"'s "it"'"#, "'********' '********'"),
            (r#""['it\\'s \"it\"']""#, r#""['********']""#),
            (r#"+"geheim\u00e9""#, r#"+"********""#),
            ("tiny é", "tiny é"),
        ] {
            assert_eq!(mask.apply(text), expected);
        }
    }
}
