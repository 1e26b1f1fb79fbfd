//! Bytes as text and back, with nothing lost on the way.

use crate::failure::{Result, refuse};

/// The largest file that is read as text.
pub const LIMIT: u64 = 256 << 20;

pub fn decode(bytes: &[u8]) -> String {
    hostwright_ostext::from_bytes(bytes).into_owned()
}

pub fn encode(text: &str) -> Vec<u8> {
    hostwright_ostext::to_bytes(text).into_owned()
}

/// Each line with its ending.
pub fn lines(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(Into::into).collect()
}

/// Adds lines at the end of a text whose last line may have no ending.
pub fn append(text: &mut String, lines: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(lines);
}

pub fn unended(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// Gives the line before `index` an ending if it has none, so that something can follow it.
pub fn end_line_before(lines: &mut [String], index: usize) {
    if let Some(line) = index.checked_sub(1).and_then(|index| lines.get_mut(index)).filter(|line| !line.ends_with('\n'))
    {
        line.push('\n');
    }
}

/// Edits a file whose lines all end in CRLF as if they ended in LF, and gives the result CRLF again.
pub fn as_unix(text: &str, edit: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    if !text.contains("\r\n") || text.matches("\r\n").count() != text.matches('\n').count() {
        return edit(text);
    }
    Ok(edit(&text.replace("\r\n", "\n"))?.replace('\n', "\r\n"))
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Latin1,
    /// A byte order mark stays in the text, and overrules `big`.
    Utf16 {
        big: bool,
    },
}

impl Encoding {
    pub fn named(name: Option<&str>) -> Result<Self> {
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
    pub fn of(self, bytes: &[u8]) -> Self {
        match (self, bytes) {
            (Self::Utf16 { .. }, [0xFE, 0xFF, ..]) => Self::Utf16 { big: true },
            _ => self,
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String> {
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

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Utf8 => Ok(encode(text)),
            _ if hostwright_ostext::has_escapes(text) => refuse!("the text holds bytes that are not UTF-8"),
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
pub fn assigned<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.lines().filter_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')).next_back()?;
    Some(value.trim_matches(['"', '\'']))
}
