//! Bytes as text and back, with nothing lost on the way.

use crate::failure::{Result, refuse};

/// The largest file that is read as text.
pub(crate) const LIMIT: u64 = 256 << 20;
/// Bytes that are not UTF-8 stand in the text as the last private-use characters.
const STAND_INS: u32 = 0x10_FF00;

pub(crate) fn decode(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(STAND_INS + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if u32::from(c) < STAND_INS {
                text.push(c);
            } else {
                text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(stand_in));
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

pub(crate) fn encode(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match u32::from(c).checked_sub(STAND_INS) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// Each line with its ending.
pub(crate) fn lines(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(Into::into).collect()
}

/// Adds lines at the end of a text whose last line may have no ending.
pub(crate) fn append(text: &mut String, lines: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(lines);
}

pub(crate) fn unended(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Gives the line before `index` an ending if it has none, so that something can follow it.
pub(crate) fn end_line_before(lines: &mut [String], index: usize) {
    if let Some(line) = index.checked_sub(1).and_then(|index| lines.get_mut(index)).filter(|line| !line.ends_with('\n'))
    {
        line.push('\n');
    }
}

/// Edits a file whose lines all end in CRLF as if they ended in LF, and gives the result CRLF again.
pub(crate) fn as_unix(text: &str, edit: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    if !text.contains("\r\n") || text.matches("\r\n").count() != text.matches('\n').count() {
        return edit(text);
    }
    Ok(edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n"))
}

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Utf8,
    Latin1,
    /// A byte order mark stays in the text, and overrules `big`.
    Utf16 {
        big: bool,
    },
}

impl Encoding {
    pub(crate) fn named(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or("utf-8");
        Ok(match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "utf8sig" | "ascii" | "usascii" => Self::Utf8,
            "latin1" | "latin" | "l1" | "iso88591" => Self::Latin1,
            "utf16" | "utf16le" => Self::Utf16 { big: false },
            "utf16be" => Self::Utf16 { big: true },
            _ => refuse!("the encoding '{name}' is not supported: use utf-8, ascii, latin-1 or utf-16"),
        })
    }

    /// The encoding with the byte order that this content declares.
    pub(crate) fn of(self, bytes: &[u8]) -> Self {
        match (self, bytes) {
            (Self::Utf16 { .. }, [0xFE, 0xFF, ..]) => Self::Utf16 { big: true },
            _ => self,
        }
    }

    pub(crate) fn decode(self, bytes: &[u8]) -> Result<String> {
        match self.of(bytes) {
            Self::Utf8 => Ok(decode(bytes)),
            Self::Latin1 => Ok(bytes.iter().map(|byte| char::from(*byte)).collect()),
            Self::Utf16 { big } => {
                let (pairs, odd) = bytes.as_chunks();
                let units =
                    pairs.iter().map(|pair| if big { u16::from_be_bytes(*pair) } else { u16::from_le_bytes(*pair) });
                let text = String::from_utf16(&units.collect::<Vec<_>>()).ok().filter(|_| odd.is_empty());
                text.ok_or_else(|| "the file is not in UTF-16".into())
            }
        }
    }

    pub(crate) fn encode(self, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Utf8 => Ok(encode(text)),
            Self::Latin1 => {
                text.chars().map(|c| u8::try_from(c).map_err(|_| format!("Latin-1 has no '{c}'").into())).collect()
            }
            Self::Utf16 { big } => Ok(text
                .encode_utf16()
                .flat_map(|unit| if big { unit.to_be_bytes() } else { unit.to_le_bytes() })
                .collect()),
        }
    }
}

/// The value in the last `NAME=value` line of that name, without its quotes.
pub(crate) fn assigned<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.lines().filter_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')).next_back()?;
    Some(value.trim_matches(['"', '\'']))
}
