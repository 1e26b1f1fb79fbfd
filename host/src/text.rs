//! Bytes as text and back, with nothing lost on the way.

use hostwright_ostext::Encoding;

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

/// The encoding that a task names, which is UTF-8 if it names none.
pub fn encoding(name: Option<&str>) -> Result<Encoding> {
    let Some(name) = name else { return Ok(Encoding::UTF_8) };
    Encoding::named(name).ok_or_else(|| format!("the encoding '{name}' is not supported").into())
}

/// Edits a file in the encoding that a task names. Its byte order stays, and so do its bytes if its text does.
pub fn edit_as(name: Option<&str>, content: &[u8], edit: impl FnOnce(&str) -> Result<String>) -> Result<Vec<u8>> {
    let (encoding, name) = (encoding(name)?.in_order_of(content), name.unwrap_or_default());
    let Some(before) = encoding.decode(content) else { refuse!("the file is not {name} text") };
    let after = edit(&before)?;
    if after == before {
        return Ok(content.to_vec());
    }
    encoding.encode(&after).ok_or_else(|| format!("the new text has a character that {name} lacks").into())
}

/// The value in the last `NAME=value` line of that name, without its quotes.
pub fn assigned<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.lines().filter_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')).next_back()?;
    Some(value.trim_matches(['"', '\'']))
}
