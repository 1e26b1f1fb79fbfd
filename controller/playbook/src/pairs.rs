//! `key=value` text. It is split before templating, so no value can add an argument.

use std::ops::Range;

use hostwright_common::config::unquote;
use hostwright_lang::{Error, Map, Result, Text};

/// In a command, only these `key=value` words are arguments of the module.
const COMMAND_OPTIONS: [&str; 8] =
    ["creates", "removes", "chdir", "executable", "warn", "stdin", "stdin_add_newline", "strip_empty_ends"];

/// Splits `-e` text, which must hold nothing but pairs.
pub fn parse_pairs(text: &Text) -> Result<Map> {
    match split(text, false)? {
        (pairs, None) => Ok(pairs),
        // The word may be half of a password.
        (_, Some(_)) => {
            Err(Error::new("a word is not name=value")
                .hint("quote a value that holds spaces, and write a file as @FILE"))
        }
    }
}

/// The first word, and the text after it.
pub(super) fn first_word(text: &Text) -> (Text, Option<Text>) {
    let first = words(text).0.into_iter().next().unwrap_or_default();
    let rest = text[first.end..].trim_start();
    (like(text, &text[first]), (!rest.is_empty()).then(|| like(text, rest)))
}

/// The pairs, and all the rest with its spacing.
pub(super) fn split(text: &Text, is_command: bool) -> Result<(Map, Option<Text>)> {
    let (words, balanced) = words(text);
    // A lone apostrophe in a script's comment does no harm, since nothing after it is taken out.
    if !balanced && !is_command {
        return Err(Error::new("a quote or a `{{` in these arguments is never closed"));
    }
    let (mut pairs, mut rest, mut kept_until) = (Map::new(), String::new(), 0);
    for word in words {
        let pair = text[word.clone()].split_once('=').filter(|(key, _)| {
            let is_name =
                !key.is_empty() && !key.ends_with('\\') && key.matches("{{").count() == key.matches("}}").count();
            if is_command { COMMAND_OPTIONS.contains(key) } else { is_name && !key.contains("{%") }
        });
        let continues_line = &text[word.clone()] == "\\";
        if pair.is_none() && !continues_line {
            continue;
        }
        pairs.extend(pair.map(|(key, value)| (like(text, key), like(text, unquote(&unescape(value))))));
        let before = &text[kept_until..word.start];
        rest += before.strip_suffix(' ').unwrap_or(before);
        kept_until = word.end;
        if continues_line && text[kept_until..].starts_with('\n') {
            rest.push(' ');
            kept_until += 1;
        }
    }
    rest += &text[kept_until..];
    let rest = if pairs.is_empty() { &rest } else { rest.trim_start_matches(' ') };
    Ok((pairs, (!rest.trim().is_empty()).then(|| like(text, rest))))
}

/// The stretches between spaces that are outside quotes and Jinja tags, and whether all of those were closed.
fn words(text: &str) -> (Vec<Range<usize>>, bool) {
    let (mut words, mut start, mut quote, mut open_tags) = (Vec::new(), None, None, [0usize; 3]);
    let mut offset = 0;
    for piece in text.split([' ', '\n']) {
        let end = offset + piece.len();
        if !piece.is_empty() {
            start.get_or_insert(offset);
        }
        // Each kind of tag is counted by itself, as in Ansible, so `{{%` opens two and `%}}` closes two.
        for (open, (opener, closer)) in open_tags.iter_mut().zip([("{{", "}}"), ("{%", "%}"), ("{#", "#}")]) {
            *open = (*open + piece.matches(opener).count()).saturating_sub(piece.matches(closer).count());
        }
        for (index, mark) in piece.match_indices(['"', '\'']) {
            if !piece[..index].ends_with('\\') {
                quote = match quote {
                    None => Some(mark),
                    open => open.filter(|open| *open != mark),
                };
            }
        }
        if quote.is_none() && open_tags == [0; 3] {
            words.extend(start.take().map(|start| start..end));
        }
        offset = end + 1;
    }
    words.extend(start.map(|start| start..text.len()));
    (words, quote.is_none() && open_tags == [0; 3])
}

/// Python's escapes. Any other backslash stays, as regular expressions need.
fn unescape(text: &str) -> String {
    let mut parts = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        parts += before;
        let code = |digits: usize| {
            let hex = after.get(1..=digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
        };
        let (character, length) = match after.chars().next() {
            Some('x') => code(2),
            Some('u') => code(4),
            Some('U') => code(8),
            letter => letter
                .and_then(|letter| "\\'\"abfnrtv".find(letter))
                .map(|index| (char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index]), 1)),
        }
        .unwrap_or(('\\', 0));
        parts.push(character);
        rest = &after[length..];
    }
    parts + rest
}

/// A piece of `whole`, which is the project's own text only if `whole` is.
pub(super) fn like(whole: &Text, piece: &str) -> Text {
    whole.pos().map_or_else(|| piece.into(), |pos| Text::authored(piece, pos.clone()))
}
