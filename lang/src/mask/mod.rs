//! Which texts are secret, and where they stand in other text.
//!
//! A secret is known by its content, so it is still one when it comes back from a host. `derive` adds what a template
//! makes of one, and `index` searches for them all. `joined` spares a growing text the search of its old part.

mod credential;
mod derive;
mod index;
mod joined;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use credential::credential_in;
pub(crate) use derive::may_spell_text;
use index::Index;

use crate::Value;
use crate::json::in_ascii;

/// In characters, as are the next. A shorter secret is part of many ordinary words, so it counts only as a whole word.
const FOUND_INSIDE_WORDS: usize = 6;
const PASSWORD_FOUND_INSIDE_WORDS: usize = 4;
/// A shorter secret is an ordinary word too, so it counts only as a whole value.
const FOUND_AS_WORD: usize = index::SHORTEST;
/// With this many letters and digits, a secret is found whatever stands between them.
const FOUND_BY_LETTERS: usize = 8;
/// In bytes. A longer secret is found by its lines and its letters, without a copy for each way to escape it.
const LONGEST_RESPELT: usize = 4096;
/// In bytes. A longer secret in a command is a script, whose words are everyday ones.
const LONGEST_PHRASE: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Secrecy {
    /// What `--show-secrets` shows.
    Decrypted,
    /// A password or a secret argument, which nothing shows.
    Password,
}

/// A secret's place in some text.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub span: Range<usize>,
    pub secrecy: Secrecy,
}

#[derive(Default)]
pub struct Mask(RwLock<Known>);

#[derive(Default)]
struct Known {
    /// Changes whenever there is more to search for.
    generation: u64,
    /// As they were added. What is known only as another's spelling has no spellings of its own yet.
    added: HashMap<String, Secrecy>,
    /// Each with whether it counts inside a word.
    spellings: Index<(Secrecy, bool)>,
    /// Secrets without their spaces and punctuation, which quoting, splitting and folding change.
    letters: Index<Secrecy>,
    host_names: Index<()>,
    /// The letters of those that are only a line or another part of a secret, such as `[Unit]` in an encrypted file.
    parts: HashSet<String>,
    /// The letters of the lines of the project's plain files. In one of those lines, a part is no secret.
    open_lines: HashSet<String>,
}

impl Mask {
    pub fn is_empty(&self) -> bool {
        self.read().added.is_empty()
    }

    /// Changes whenever there is more to search for.
    pub(crate) fn generation(&self) -> u64 {
        self.read().generation
    }

    pub fn add(&self, secret: &str, secrecy: Secrecy) {
        let secret = secret.trim();
        if !secret.is_empty() && self.read().added.get(secret) < Some(&secrecy) {
            self.write().add(secret, secrecy);
        }
    }

    /// Adds the texts and numbers in some data, but not its keys.
    pub fn add_value(&self, value: &Value, secrecy: Secrecy) {
        match value {
            Value::Str(text) => self.add(text, secrecy),
            Value::Bytes(bytes) => self.add(&hostwright_ostext::from_bytes(bytes), secrecy),
            Value::Int(-99..=99) => {}
            Value::Int(_) | Value::BigInt(_) | Value::Float(_) => self.add(&value.to_string(), secrecy),
            Value::List(items) | Value::Tuple(items) => items.iter().for_each(|item| self.add_value(item, secrecy)),
            Value::Map(map) => map.values().for_each(|item| self.add_value(item, secrecy)),
            _ => {}
        }
    }

    /// Adds the text of an encrypted file. A program may print one of its tokens without the rest of the line.
    pub fn add_file(&self, text: &str, secrecy: Secrecy) {
        if self.read().added.get(text.trim()) >= Some(&secrecy) {
            return;
        }
        self.add(text, secrecy);
        let (mut known, parts) = (self.write(), text.lines().flat_map(credential::telling_parts));
        parts.filter(|part| is_telling(part)).for_each(|part| known.add_part(part, secrecy));
    }

    /// Notes the text of a file of the project that was not encrypted.
    pub fn add_open_file(&self, text: &str) {
        let lines = Vec::from_iter(text.lines().map(letters_of));
        self.write().open_lines.extend(lines);
    }

    /// A command line is split into words, and the program may quote any one of them alone.
    pub fn add_words_of(&self, command: &str) {
        let mut covered_to = 0;
        for Found { span, secrecy } in self.find(command, Secrecy::Decrypted) {
            let is_inside_another = span.end <= covered_to;
            covered_to = covered_to.max(span.end);
            if is_inside_another || span.len() > LONGEST_PHRASE {
                continue;
            }
            let secret = &command[span];
            let unquoted = shell_words::split(secret).unwrap_or_default();
            let words = secret.split_whitespace().chain(unquoted.iter().map(String::as_str));
            words.filter(|word| word.chars().count() >= FOUND_INSIDE_WORDS).for_each(|word| self.add(word, secrecy));
        }
    }

    /// A secret that is only a part of one of these names does not count there.
    pub fn add_host_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let mut known = self.write();
        names.into_iter().for_each(|name| known.host_names.insert(name, ()));
    }

    /// Whether the text as a whole is a secret.
    pub fn secrecy_of(&self, text: &str) -> Option<Secrecy> {
        let (known, text) = (self.read(), text.trim());
        known.tiny(text).or_else(|| Some(known.spellings.get(text)?.0))
    }

    /// The secrets in some text that are at least this secret, in order. They may overlap.
    pub fn find(&self, text: &str, least: Secrecy) -> Vec<Found> {
        self.read().find(text, least)
    }

    /// As [`Self::find`], for text that is a value of its own, and so may be one of the shortest secrets.
    pub fn find_in_value(&self, text: &str, least: Secrecy) -> Vec<Found> {
        let known = self.read();
        match known.tiny(text.trim()) {
            Some(secrecy) if secrecy >= least => {
                vec![Found { span: text.len() - text.trim_start().len()..text.trim_end().len(), secrecy }]
            }
            _ => known.find(text, least),
        }
    }

    fn read(&self) -> RwLockReadGuard<'_, Known> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Known> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Known {
    /// The secrecy of a text that is too short for the index.
    fn tiny(&self, text: &str) -> Option<Secrecy> {
        if is_tiny(text) { self.added.get(text).copied() } else { None }
    }

    fn add(&mut self, secret: &str, secrecy: Secrecy) {
        self.added.insert(secret.to_owned(), secrecy);
        if is_tiny(secret) {
            return;
        }
        // Live output and an indented copy show it line by line.
        let lines = secret.lines().map(str::trim).filter(|line| line.len() < secret.len());
        // Programs escape what is not ASCII in ways of their own, and leave what stands between.
        let runs = secret.split(|c: char| !c.is_ascii()).filter(|run| run.len() < secret.len() && !run.contains('\n'));
        for part in lines.chain(runs.map(str::trim)).filter(|part| is_telling(part)) {
            self.add_part(part, secrecy);
        }
        // Short lines are everyday words, unless the whole secret was folded into such.
        if secret.contains('\n') && !secret.lines().any(is_telling) {
            secret.lines().for_each(|line| self.add_part(line.trim(), secrecy));
        }
        self.parts.remove(&letters_of(secret));
        self.add_spellings(secret, secrecy);
    }

    fn add_part(&mut self, part: &str, secrecy: Secrecy) {
        if !self.added.contains_key(part) {
            self.parts.insert(letters_of(part));
        }
        self.add_spellings(part, secrecy);
    }

    fn add_spellings(&mut self, text: &str, secrecy: Secrecy) {
        self.generation = joined::next_generation();
        let shortest = if secrecy == Secrecy::Password { PASSWORD_FOUND_INSIDE_WORDS } else { FOUND_INSIDE_WORDS };
        let label = (secrecy, text.chars().count() >= shortest);
        for spelling in spellings(text) {
            self.spellings.insert(&spelling, label);
            // The letters of an escape, as in `\u00e9`, stay however often it is escaped again.
            let letters = letters_of(&spelling);
            if letters.chars().count() >= FOUND_BY_LETTERS {
                self.letters.insert(&letters, secrecy);
            }
        }
    }

    fn is_part_in_the_open(&self, text: &str, span: &Range<usize>) -> bool {
        if self.open_lines.is_empty() || !self.parts.contains(&letters_of(&text[span.clone()])) {
            return false;
        }
        // No line of a plain file is sought in more than this.
        let from = text.floor_char_boundary(span.start.saturating_sub(LONGEST_PHRASE));
        let near = &text[from..text.floor_char_boundary(span.end + LONGEST_PHRASE)];
        self.open_lines.contains(&letters_of(&near[line_around(near, &(span.start - from..span.end - from))]))
    }

    fn find(&self, text: &str, least: Secrecy) -> Vec<Found> {
        let counts = |span: &Range<usize>, (secrecy, inside_words): (Secrecy, bool)| {
            secrecy >= least && (inside_words || is_whole_word(text, span))
        };
        let spelt = self.spellings.find(text, counts).into_iter().map(|(span, (secrecy, _))| Found { span, secrecy });
        let mut found: Vec<Found> = spelt.chain(self.find_by_letters(text, least)).collect();
        found.retain(|found| !self.is_part_in_the_open(text, &found.span));
        if !found.is_empty() {
            let mut names = self.host_names.find(text, |span, ()| is_whole_word(text, span));
            names.dedup_by(|(inner, ()), (outer, ())| inner.end <= outer.end);
            found.retain(|Found { span, .. }| {
                let name = names[..names.partition_point(|(name, ())| name.start <= span.start)].last();
                !name.is_some_and(|(name, ())| span.end <= name.end && name != span)
            });
        }
        found.sort_by_key(|found| found.span.start);
        found
    }

    fn find_by_letters(&self, text: &str, least: Secrecy) -> Vec<Found> {
        if self.letters.is_empty() || text.len() < FOUND_BY_LETTERS {
            return Vec::new();
        }
        let mut found = self.letters.find(&letters_of(text), |_, secrecy| secrecy >= least);
        // From places among the letters to places in the text, in one pass.
        let mut ends: Vec<(&mut usize, bool)> =
            found.iter_mut().flat_map(|(span, _)| [(&mut span.start, false), (&mut span.end, true)]).collect();
        ends.sort_by_key(|(place, is_end)| (**place, !is_end));
        let mut letters = letters(text).peekable();
        let (mut passed, mut last_end) = (0, 0);
        for (place, is_end) in ends {
            while let Some((at, letter)) = letters.next_if(|_| passed < *place) {
                (passed, last_end) = (passed + letter.len_utf8(), at + letter.len_utf8());
            }
            *place = if is_end { last_end } else { letters.peek().map_or(text.len(), |(at, _)| *at) };
        }
        found.into_iter().map(|(span, secrecy)| Found { span, secrecy }).collect()
    }
}

fn is_tiny(text: &str) -> bool {
    text.chars().take(FOUND_AS_WORD).count() < FOUND_AS_WORD
}

fn is_telling(part: &str) -> bool {
    part.chars().count() >= FOUND_INSIDE_WORDS && part.contains(char::is_alphanumeric)
}

fn line_around(text: &str, span: &Range<usize>) -> Range<usize> {
    let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
    start..text[span.end..].find('\n').map_or(text.len(), |newline| span.end + newline)
}

/// An escaped line break or tab is a space too.
fn letters(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|&(at, character)| {
        character.is_alphanumeric() && !(matches!(character, 'n' | 'r' | 't') && text[..at].ends_with('\\'))
    })
}

fn letters_of(text: &str) -> String {
    letters(text).map(|(_, letter)| letter).collect()
}

/// The text itself, and as a shell's quotes, YAML's or Python's `repr` escape it, and each of those inside JSON.
fn spellings(text: &str) -> Vec<String> {
    if text.len() > LONGEST_RESPELT || text.bytes().all(|byte| byte.is_ascii_graphic() && !br#"'"\"#.contains(&byte)) {
        return vec![text.to_owned()];
    }
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let quoted = [r"'\''", r#"'"'"'"#, "''", "'"].map(|quote| text.replace('\'', quote));
    // `command` takes the quotes and backslashes out of its words.
    let unquoted =
        shell_words::split(text).ok().map(|words| words.join(" ")).filter(|words| words.len() >= FOUND_INSIDE_WORDS);
    // Python escapes `'` only in text that also has a `"`.
    let reprs = [inside(Value::from(text).repr()), inside(Value::from(format!("\"{text}")).repr()).split_off(1)];
    let mut all = Vec::new();
    for spelling in quoted.into_iter().chain(unquoted).chain(reprs) {
        let in_json = inside(serde_json::Value::from(&*spelling).to_string());
        all.extend([in_ascii(&in_json), in_json, spelling]);
    }
    all
}

fn is_whole_word(text: &str, span: &Range<usize>) -> bool {
    let (before, word, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    let is_joined = |left: &str, right: &str| {
        let ends_in_escape = [r"\n", r"\r", r"\t"].iter().any(|escape| left.ends_with(escape));
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric) && !ends_in_escape
    };
    !is_joined(before, word) && !is_joined(word, after)
}
