//! The operations of Python's `str` that Rust's lacks or does otherwise.

use std::iter::repeat_n;

use super::{count, limit_text};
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
        Some(separator) if from_end => text.rsplitn(pieces, separator).collect(),
        Some(separator) => text.splitn(pieces, separator).collect(),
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

pub fn lines(text: &str, keep_ends: bool) -> Vec<&str> {
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
        let (at, ending) = rest.match_indices(is_break).next().unwrap_or((rest.len(), ""));
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { ending.len() };
        lines.push(&rest[..if keep_ends { end } else { at }]);
        rest = &rest[end..];
    }
    lines
}

enum Encoding {
    Utf8,
    /// One byte a character, up to this code.
    Narrow(u32),
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
}

fn encoding(name: &str) -> Result<Encoding> {
    match name.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Ok(Encoding::Utf8),
        "ascii" | "usascii" => Ok(Encoding::Narrow(0x7f)),
        "latin1" | "iso88591" => Ok(Encoding::Narrow(0xff)),
        wide @ ("utf16" | "utf16le" | "utf16be") => {
            Ok(Encoding::Utf16 { big_endian: wide == "utf16be", marked: wide == "utf16" })
        }
        _ => {
            Err(Error::new(format!("the encoding '{name}' is not supported"))
                .hint("use UTF-8, UTF-16, ASCII or Latin-1"))
        }
    }
}

pub(crate) fn encode(text: &str, name: &str) -> Result<Vec<u8>> {
    match encoding(name)? {
        Encoding::Utf8 => Ok(hostwright_ostext::to_bytes(text).into_owned()),
        _ if hostwright_ostext::has_escapes(text) => Err(Error::new(format!("the text cannot be written in {name}"))),
        Encoding::Narrow(highest) if text.chars().all(|c| u32::from(c) <= highest) => {
            Ok(text.chars().map(|c| c as u8).collect())
        }
        Encoding::Narrow(_) => Err(Error::new(format!("the text cannot be written in {name}"))),
        Encoding::Utf16 { big_endian, marked } => {
            let units = marked.then_some(0xfeff).into_iter().chain(text.encode_utf16());
            Ok(units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
        }
    }
}

pub(crate) fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let text = match encoding(name)? {
        Encoding::Utf8 => str::from_utf8(bytes).ok().map(str::to_owned),
        Encoding::Narrow(highest) => {
            bytes.iter().map(|b| (u32::from(*b) <= highest).then_some(char::from(*b))).collect()
        }
        Encoding::Utf16 { big_endian, marked } => {
            let read = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
            let bytes = bytes.strip_prefix(b"\xff\xfe").filter(|_| marked).unwrap_or(bytes);
            let (pairs, odd) = bytes.as_chunks();
            String::from_utf16(&pairs.iter().copied().map(read).collect::<Vec<_>>()).ok().filter(|_| odd.is_empty())
        }
    };
    text.ok_or_else(|| Error::new(format!("the bytes are not {name} text")))
}
