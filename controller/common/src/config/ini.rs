//! Reads `ansible.cfg`, which is in the dialect of Python's configparser.

use std::sync::Arc;

use hostwright_lang::{Error, Pos, Result, Source};

/// The section whose entries every other section has too.
const SHARED: &str = "DEFAULT";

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
    let (mut entries, mut sections) = (Vec::<Entry>::new(), Vec::<String>::new());
    // The indentation of the entry that a deeper line would continue.
    let mut open_entry = None;
    for (index, line) in source.lines().enumerate() {
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        let pos = Pos::new(source.clone(), index + 1, indent + 1);
        let text = without_comment(line).trim();
        if text.is_empty() || text.starts_with(['#', ';']) {
            continue;
        }
        if let Some(entry) = entries.last_mut().filter(|_| open_entry.is_some_and(|open| indent > open)) {
            entry.value = format!("{}\n{text}", entry.value).trim_start().to_owned();
        } else if let Some((name, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            sections.push(name.to_owned());
            open_entry = None;
        } else {
            let pair = text.split_once(['=', ':']).filter(|(key, _)| !key.is_empty());
            let (key, value) = pair.ok_or_else(|| Error::new("expected `name = value`").at(&pos))?;
            let outside = || Error::new("this setting is in no section").at(&pos).hint("put [defaults] above it");
            let section = sections.last().cloned().ok_or_else(outside)?;
            let (key, value) = (key.trim().to_ascii_lowercase(), value.trim().to_owned());
            entries.push(Entry { section, key, value, pos, is_inherited: false });
            open_entry = Some(indent);
        }
    }
    let (shared, own): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.section == SHARED);
    let inherited = sections.iter().filter(|name| *name != SHARED).flat_map(|name| {
        shared.iter().map(|entry| Entry { section: name.clone(), is_inherited: true, ..entry.clone() })
    });
    Ok(inherited.chain(own).collect())
}

/// After a value only `;` starts a comment, and only after a blank.
fn without_comment(line: &str) -> &str {
    let start = line.match_indices(';').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    start.map_or(line, |(at, _)| &line[..at])
}
