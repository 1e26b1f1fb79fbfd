//! Any bytes as text and back, with nothing lost.
//!
//! A file's name and a program's output are bytes, while playbooks and the wire hold text. Python gives each byte that
//! is not UTF-8 a lone surrogate. Rust and protobuf allow none, so here it gets one of 128 private-use characters.
//! Where the bytes spell one of those characters themselves, they are escaped too.
//!
//! [`Encoding`] reads and writes the other encodings that a playbook may name.

mod encoding;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

pub use encoding::Encoding;

/// A byte's character is this plus the byte.
const ESCAPES: u32 = 0x10_fe00;
/// How each of those characters begins in UTF-8.
const FIRST_BYTE: u8 = 0xf4;

/// The byte that a character stands for, if it stands for one.
pub fn escaped_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

fn escape(byte: u8) -> char {
    char::from_u32(ESCAPES + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Whether the text stands for bytes that are not UTF-8.
pub fn has_escapes(text: &str) -> bool {
    text.as_bytes().contains(&FIRST_BYTE) && text.chars().any(|character| escaped_byte(character).is_some())
}

pub fn from_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !has_escapes(text)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.encode_utf8(&mut [0; 4]).bytes().map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text.into()
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !has_escapes(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

/// A path, a file's name or a variable of the environment.
pub fn from_os(name: impl AsRef<OsStr>) -> String {
    from_bytes(name.as_ref().as_bytes()).into_owned()
}

pub fn to_os(text: &str) -> OsString {
    OsString::from_vec(to_bytes(text).into_owned())
}

pub fn to_path(text: &str) -> PathBuf {
    to_os(text).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back() {
        let pieces: [&[u8]; 9] =
            [b"a", b"\xe9", b"\xc3", b"\xa9", b"\xff", b"\xf4\x8f", b"\xba", b"\x80", "\u{10fee9}".as_bytes()];
        for number in 0..pieces.len().pow(4) {
            let bytes = [0, 1, 2, 3].map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).concat();
            assert_eq!(to_bytes(&from_bytes(&bytes)), bytes);
        }
    }

    #[test]
    fn only_what_is_not_utf8_is_escaped() {
        assert_eq!(from_bytes("résumé \u{10ffff}".as_bytes()), "résumé \u{10ffff}");
        assert_eq!(Vec::from_iter(from_bytes(b"r\xe9s").chars().map(escaped_byte)), [None, Some(0xe9), None]);
    }
}
