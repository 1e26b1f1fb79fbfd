//! The operations of Python's `str` that Rust's lacks or does otherwise.

use hostwright_ostext::{Encoding, has_escapes};

use std::iter::repeat_n;

use super::{MAX_ITEMS, count, limit_items, limit_text};
use crate::{Error, Result};

pub(crate) fn repeat(text: &str, times: i128) -> Result<String> {
    limit_text(text.len().saturating_mul(count(times)))?;
    Ok(text.repeat(count(times)))
}

pub(crate) fn pad(text: &str, fill: char, left: usize, right: usize) -> String {
    repeat_n(fill, left).chain(text.chars()).chain(repeat_n(fill, right)).collect()
}

/// How many characters `text` is short of `width`.
pub(crate) fn shortfall(text: &str, width: i128) -> Result<usize> {
    limit_text(count(width).saturating_sub(text.chars().count()))
}

pub(crate) fn center(text: &str, width: i128, fill: char) -> Result<String> {
    let missing = shortfall(text, width)?;
    let left = missing / 2 + (missing & count(width) & 1);
    Ok(pad(text, fill, left, missing - left))
}

pub(crate) fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &chars.as_str().to_lowercase()
}

/// Capitalizes each word. A word starts after any character for which `separates` holds.
pub(crate) fn title(text: &str, separates: impl Fn(char) -> bool) -> String {
    text.split_inclusive(separates).map(capitalize).collect()
}

pub(crate) fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub(crate) fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

/// The characters that `strip(chars)` removes.
pub(crate) fn stripped(chars: Option<&str>) -> impl Fn(char) -> bool + Copy {
    move |c| chars.map_or(c.is_whitespace(), |chars| chars.contains(c))
}

/// A negative `limit` replaces every occurrence.
pub(crate) fn replace(text: &str, old: &str, new: &str, limit: i128) -> Result<String> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    limit_text(text.matches(old).take(limit).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, limit))
}

/// `split` and `rsplit`. A negative `limit` splits everywhere.
pub(crate) fn split<'a>(text: &'a str, separator: Option<&str>, limit: i128, from_end: bool) -> Result<Vec<&'a str>> {
    let pieces = usize::try_from(limit).unwrap_or(usize::MAX).saturating_add(1);
    let mut found: Vec<&str> = match separator {
        Some("") => return Err(Error::new("the separator is empty")),
        Some(separator) if from_end => within_limit(text.rsplitn(pieces, separator))?,
        Some(separator) => within_limit(text.splitn(pieces, separator))?,
        None => {
            let (mut words, mut rest) = (Vec::new(), text);
            loop {
                rest = if from_end { rest.trim_end() } else { rest.trim_start() };
                if rest.is_empty() {
                    break words;
                }
                let cut = if from_end {
                    rest.rsplit_once(char::is_whitespace).map(|(rest, word)| (word, rest))
                } else {
                    rest.split_once(char::is_whitespace)
                };
                let (word, after) = cut.filter(|_| words.len() + 1 < pieces).unwrap_or((rest, ""));
                limit_items(words.len() + 1)?;
                words.push(word);
                rest = after;
            }
        }
    };
    if from_end {
        found.reverse();
    }
    Ok(found)
}

fn within_limit<'a>(pieces: impl Iterator<Item = &'a str>) -> Result<Vec<&'a str>> {
    let pieces = Vec::from_iter(pieces.take(MAX_ITEMS + 1));
    limit_items(pieces.len()).map(|_| pieces)
}

pub fn lines(text: &str, keep_ends: bool) -> Result<Vec<&str>> {
    within_limit(each_line(text, keep_ends))
}

/// Python's `splitlines`.
pub fn each_line(mut rest: &str, keep_ends: bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
        let (at, ending) = rest.match_indices(is_break).next().unwrap_or((rest.len(), ""));
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { ending.len() };
        let line = (!rest.is_empty()).then_some(&rest[..if keep_ends { end } else { at }]);
        rest = &rest[end..];
        line
    })
}

fn encoding(name: &str) -> Result<Encoding> {
    Encoding::named(name).ok_or_else(|| Error::unsupported(format!("the encoding '{name}' is not supported")))
}

pub(crate) fn encode(text: &str, name: &str) -> Result<Vec<u8>> {
    encoding(name)?.encode(text).ok_or_else(|| Error::new(format!("the text cannot be written in {name}")))
}

pub(crate) fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let text = encoding(name)?.decode(bytes).filter(|text| !has_escapes(text));
    text.ok_or_else(|| Error::new(format!("the bytes are not {name} text")))
}
