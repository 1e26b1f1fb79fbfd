//! What an operation makes of a secret is a secret.
//!
//! No filter is trusted to be harmless. A line of its result stays in the open only if all of it is accounted for: by
//! secrets that are masked anyway, and by words that were in the open before.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{FOUND_AS_WORD, FOUND_INSIDE_WORDS, Found, Mask, Secrecy, is_tiny, line_around};
use crate::{Error, Value};

/// What JSON, YAML and Python call their constants and types.
const CONSTANTS: [&str; 11] = ["true", "false", "null", "True", "False", "None", "str", "int", "float", "list", "dict"];
/// A shorter run of punctuation is taken for a format's own.
const TELLING_PUNCTUATION: usize = 3;
const FEW_PARTS: usize = 8;
/// In bytes. An error that quotes more than this quotes a whole value.
const LONGEST_SEARCHED_ERROR: usize = 2000;

/// A text or number in a value, at any depth.
struct Leaf<'a> {
    text: Cow<'a, str>,
    is_number: bool,
    is_key: bool,
}

/// False if it holds a host's variables, which are only passed along.
fn collect<'a>(value: &'a Value, leaves: &mut Vec<Leaf<'a>>) -> bool {
    let (text, is_number) = match value {
        Value::Str(text) => (text.as_str().into(), false),
        Value::Bytes(bytes) => (hostwright_ostext::from_bytes(bytes), false),
        Value::Int(_) | Value::BigInt(_) | Value::Float(_) => (value.to_string().into(), true),
        Value::Time(_) => (value.to_string().into(), false),
        Value::List(items) | Value::Tuple(items) => return items.iter().all(|item| collect(item, leaves)),
        Value::Map(map) => {
            let first = leaves.len();
            for key in map.keys() {
                collect(key, leaves);
            }
            leaves[first..].iter_mut().for_each(|leaf| leaf.is_key = true);
            return map.values().all(|member| collect(member, leaves));
        }
        Value::Scope(_) => return false,
        _ => return true,
    };
    leaves.push(Leaf { text, is_number, is_key: false });
    true
}

/// Whether it is a list of nothing but characters and the like, in whose order a secret may lie.
pub(crate) fn may_spell_text(value: &Value) -> bool {
    fn has_only_tiny(value: &Value) -> bool {
        match value {
            Value::List(items) | Value::Tuple(items) => items.iter().all(has_only_tiny),
            Value::Map(map) => map.values().all(has_only_tiny),
            scalar => {
                let mut leaves = Vec::new();
                collect(scalar, &mut leaves);
                leaves.iter().all(|leaf| is_tiny(&leaf.text))
            }
        }
    }
    value.as_sequence().is_some() && has_only_tiny(value)
}

/// What went into an operation, taken apart.
struct Inputs<'a> {
    secrecy: Secrecy,
    secrets: Vec<&'a str>,
    /// The text between the secrets.
    open: Vec<&'a str>,
}

/// The text around some secrets.
fn between<'a>(text: &'a str, found: &[Found]) -> Vec<&'a str> {
    let (mut pieces, mut from) = (Vec::new(), 0);
    for Found { span, .. } in found {
        pieces.extend(text.get(from..span.start));
        from = from.max(span.end);
    }
    pieces.push(&text[from..]);
    pieces
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// Such as `port`, `api_url`, `serverName` or `ipv4`.
fn is_plain_word(text: &str) -> bool {
    let letters = text.trim_end_matches(|character: char| character.is_ascii_digit());
    let has_two_capitals = letters.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase));
    let is_letter = |character: char| character.is_ascii_alphabetic() || "_-".contains(character);
    text.len() - letters.len() <= 3 && letters.chars().all(is_letter) && !has_two_capitals
}

impl Mask {
    /// Adds whatever in `output` tells of a secret among the inputs.
    pub fn derive<'a>(&self, inputs: impl IntoIterator<Item = &'a Value>, output: &Value) {
        if matches!(output, Value::Null | Value::Bool(_) | Value::Int(-999..=999)) || self.is_empty() {
            return;
        }
        let inputs = Vec::from_iter(inputs);
        let is_clear = |input: &Value| input.as_text().is_some_and(|text| self.is_clear_of(text));
        // A growing text may also be one of a few that are joined or formatted.
        let parts = Vec::from_iter(inputs.iter().flat_map(|input| match input.as_sequence() {
            Some(items) if items.len() <= FEW_PARTS => items,
            _ => std::slice::from_ref(*input),
        }));
        let doubtful = Vec::from_iter(parts.iter().filter(|part| !is_clear(part)));
        let mut given = Vec::new();
        if doubtful.len() < parts.len() {
            doubtful.into_iter().for_each(|input| _ = collect(input, &mut given));
            if self.take_apart(&std::mem::take(&mut given)).is_none() {
                // The next step starts from the output, and its result inherits what is known of that.
                is_clear(output);
                return;
            }
        }
        if !inputs.into_iter().all(|input| collect(input, &mut given)) {
            return;
        }
        let Some(inputs) = self.take_apart(&given) else { return };
        let mut made = Vec::new();
        collect(output, &mut made);
        // A key is the filter's own word, such as `port`, or was a secret already.
        made.retain(|leaf| !leaf.is_key);
        // A command may print the characters of a list with spaces between them.
        if output.as_sequence().is_some() && made.iter().all(|leaf| is_tiny(&leaf.text)) {
            self.add(&String::from_iter(made.iter().map(|leaf| &*leaf.text)), inputs.secrecy);
        }
        let passed: HashSet<&str> = given.iter().map(|leaf| &*leaf.text).collect();
        let is_small_number = |leaf: &Leaf| leaf.is_number && leaf.text.len() <= FOUND_AS_WORD;
        made.retain(|leaf| !passed.contains(&*leaf.text) && !is_small_number(leaf));
        if made.is_empty() {
            return;
        }
        let account = Account::of(&inputs);
        for leaf in &made {
            self.add_unaccounted(&leaf.text, &account);
        }
    }

    /// For code that is not ours, which may make keys of a secret too. A plain word is still taken for its own.
    pub fn derive_keys(&self, inputs: &[Value], output: &Value) {
        let (mut given, mut made) = (Vec::new(), Vec::new());
        for input in inputs {
            collect(input, &mut given);
        }
        let Some(Inputs { secrets, .. }) = self.take_apart(&given) else { return };
        let secrets = Vec::from_iter(secrets.iter().map(|secret| secret.to_lowercase()));
        let is_most_of_a_secret = |key: &str| {
            let (key, reversed) = (key.to_lowercase(), key.to_lowercase().chars().rev().collect::<String>());
            let holds = |secret: &String| secret.contains(&key) || secret.contains(&reversed);
            secrets.iter().any(|secret| key.len() * 2 > secret.len() && holds(secret))
        };
        collect(output, &mut made);
        made.retain(|leaf| leaf.is_key && (!is_plain_word(&leaf.text) || is_most_of_a_secret(&leaf.text)));
        self.derive(inputs, &Value::list(made.iter().map(|leaf| &*leaf.text)));
    }

    /// Adds the pieces of secrets that an operation's error quotes.
    pub fn derive_from_error<'a>(&self, inputs: impl IntoIterator<Item = &'a Value>, error: &Error) {
        if self.is_empty() {
            return;
        }
        let mut given = Vec::new();
        for input in inputs {
            collect(input, &mut given);
        }
        let Some(inputs) = self.take_apart(&given) else { return };
        let report = error.report();
        let mut rest = &report[..report.floor_char_boundary(LONGEST_SEARCHED_ERROR)];
        while let Some(first) = rest.chars().next() {
            let ends =
                rest.char_indices().map(|(at, character)| at + character.len_utf8()).skip(FOUND_INSIDE_WORDS - 1);
            let quoted =
                ends.take_while(|end| inputs.secrets.iter().any(|secret| secret.contains(&rest[..*end]))).last();
            if let Some(end) = quoted {
                self.add(&rest[..end], inputs.secrecy);
            }
            rest = &rest[quoted.unwrap_or(first.len_utf8())..];
        }
    }

    /// `placed` says where a template put secrets. One that is too short to be found there makes its line a secret.
    pub(crate) fn derive_from_placed(&self, text: &str, placed: &[Found]) {
        let found = self.find(text, Secrecy::Decrypted);
        let mut line = 0..0;
        for Found { span, secrecy } in placed {
            let before = found[..found.partition_point(|found| found.span.start <= span.start)].last();
            if span.start >= line.end && before.is_none_or(|found| found.span.end < span.end) {
                line = line_around(text, span);
                self.add(&text[line.clone()], *secrecy);
            }
        }
    }

    fn take_apart<'a>(&self, leaves: &'a [Leaf<'_>]) -> Option<Inputs<'a>> {
        let (mut secrecy, mut secrets, mut open) = (None, Vec::new(), Vec::new());
        for Leaf { text, is_number, .. } in leaves {
            let search = if *is_number { Mask::find } else { Mask::find_in_value };
            let found = search(self, text, Secrecy::Decrypted);
            if found.is_empty() {
                open.push(&**text);
                continue;
            }
            secrecy = secrecy.max(found.iter().map(|found| found.secrecy).max());
            secrets.extend(found.iter().map(|found| &text[found.span.clone()]));
            open.extend(between(text, &found));
        }
        Some(Inputs { secrecy: secrecy?, secrets, open })
    }

    fn add_unaccounted(&self, text: &str, account: &Account<'_>) {
        let found = self.find_in_value(text, account.inputs.secrecy);
        // Each may be spelt or folded anew here, and the next step starts from that.
        let mut outermost = found.clone();
        outermost.dedup_by(|inner, outer| inner.span.end <= outer.span.end);
        outermost.into_iter().for_each(|found| self.add(&text[found.span], found.secrecy));
        let (mut start, mut telling, mut shown) = (0, Vec::new(), 0);
        let (mut found, mut covered_to) = (found.iter().peekable(), 0);
        for line in text.split_inclusive('\n') {
            let (end, mut pieces, mut from) = (start + line.len(), Vec::new(), start.max(covered_to));
            while let Some(Found { span, .. }) = found.next_if(|found| found.span.start < end) {
                pieces.extend(text.get(from..span.start));
                from = from.max(span.end);
                covered_to = from;
            }
            pieces.extend(text.get(from..end));
            if pieces.iter().all(|piece| account.covers(piece)) {
                shown += usize::from(!line.trim().is_empty());
            } else {
                telling.push(line);
            }
            start = end;
        }
        // A short line is only found as a part of the whole.
        let has_short_line = telling.iter().any(|line| is_tiny(line.trim()));
        let is_only_punctuation = !text.contains(char::is_alphanumeric) && account.could_be_a_secrets(text.trim());
        if (shown == 0 && !telling.is_empty()) || has_short_line || is_only_punctuation {
            self.add(text, account.inputs.secrecy);
        }
        telling.into_iter().for_each(|line| self.add(line, account.inputs.secrecy));
    }
}

/// Decides whether a piece of a result could have been made without the secrets.
struct Account<'a> {
    inputs: &'a Inputs<'a>,
    open_words: HashSet<&'a str>,
    secret_characters: HashSet<char>,
    tiny_secrets: HashSet<&'a str>,
}

impl<'a> Account<'a> {
    fn of(inputs: &'a Inputs<'a>) -> Self {
        Account {
            inputs,
            open_words: inputs.open.iter().flat_map(|text| words(text)).chain(CONSTANTS).collect(),
            secret_characters: inputs.secrets.iter().flat_map(|secret| secret.chars()).collect(),
            tiny_secrets: inputs.secrets.iter().copied().filter(|secret| is_tiny(secret)).collect(),
        }
    }

    fn covers(&self, piece: &str) -> bool {
        let mut punctuation = piece.split(|character: char| character.is_alphanumeric() || character.is_whitespace());
        words(piece).all(|word| self.open_words.contains(word) && !self.tiny_secrets.contains(word))
            && !punctuation.any(|run| self.is_telling(run))
    }

    fn is_telling(&self, punctuation: &str) -> bool {
        self.tiny_secrets.iter().any(|secret| punctuation.contains(secret))
            || (punctuation.chars().count() >= TELLING_PUNCTUATION && self.could_be_a_secrets(punctuation))
    }

    fn could_be_a_secrets(&self, punctuation: &str) -> bool {
        punctuation.chars().all(|character| self.secret_characters.contains(&character))
            && !self.inputs.open.iter().any(|text| text.contains(punctuation))
    }
}
