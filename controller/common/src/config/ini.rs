//! Reads `ansible.cfg`, which is in the dialect of Python's configparser.

use std::sync::Arc;

use hostwright_configparser::{self as configparser, DEFAULT_SECTION, Document};
use hostwright_lang::{Error, Pos, Result, Source};

#[derive(Clone)]
pub(super) struct Entry {
    /// As it is written: a section's name has its case and its spaces.
    pub(super) section: String,
    pub(super) key: String,
    pub(super) value: String,
    pub(super) pos: Pos,
    /// It comes from `[DEFAULT]`.
    pub(super) is_inherited: bool,
}

/// Of two entries for one setting, the later counts.
pub(super) fn parse(source: &Arc<Source>) -> Result<Vec<Entry>> {
    let document = Document::read(source.lines().map(without_comment));
    if let Some(outside) = document.preamble.first() {
        let error = Error::new("this setting is in no section").at(&entry("", outside, source)?.pos);
        return Err(error.hint("put [defaults] above it"));
    }
    let (mut sections, mut shared, mut own) = (Vec::new(), Vec::new(), Vec::new());
    for section in &document.sections {
        // A remark after the heading may have brackets of its own.
        let name = section.name.split(']').next().unwrap_or_default();
        let entries = section.entries.iter().map(|written| entry(name, written, source)).collect::<Result<Vec<_>>>()?;
        if name == DEFAULT_SECTION {
            shared.extend(entries);
        } else {
            sections.push(name);
            own.extend(entries);
        }
    }
    let inherited = sections.into_iter().flat_map(|name| {
        shared.iter().map(|entry| Entry { section: name.to_owned(), is_inherited: true, ..entry.clone() })
    });
    Ok(inherited.chain(own).collect())
}

fn entry(section: &str, written: &configparser::Entry, source: &Arc<Source>) -> Result<Entry> {
    let pos = Pos::new(source.clone(), written.line, written.column);
    match &written.value {
        Some(value) if !written.key.is_empty() => Ok(Entry {
            section: section.to_owned(),
            key: written.key.to_ascii_lowercase(),
            value: value.trim_start().to_owned(),
            pos,
            is_inherited: false,
        }),
        _ => Err(Error::new("expected `name = value`").at(&pos)),
    }
}

/// After a value only `;` starts a comment, and only after a blank.
fn without_comment(line: &str) -> &str {
    let start = line.match_indices(';').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    start.map_or(line, |(at, _)| &line[..at])
}
