//! Reads `ansible.cfg`, which is in the dialect of Python's configparser.

use std::sync::Arc;

use hostwright_lang::{Error, Pos, Result, Source};

pub(super) struct Entry {
    pub(super) section: String,
    pub(super) key: String,
    pub(super) value: String,
    pub(super) pos: Pos,
}

pub(super) fn parse(source: &Arc<Source>) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut section = None;
    // The indentation of the entry that a deeper line would continue.
    let mut open_entry = None;
    for (index, line) in source.lines().enumerate() {
        let indent = line.len() - line.trim_start().len();
        let pos = Pos::new(source.clone(), index + 1, indent + 1);
        let comment = [" ;", "\t;"].iter().filter_map(|start| line.find(start)).min();
        let text = line[..comment.unwrap_or(line.len())].trim();
        if text.is_empty() || text.starts_with(['#', ';']) {
            continue;
        }
        if let Some(entry) = entries.last_mut().filter(|_| open_entry.is_some_and(|open| indent > open)) {
            entry.value = format!("{}\n{text}", entry.value).trim_start().to_owned();
        } else if let Some((name, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (section, open_entry) = (Some(name.trim().to_ascii_lowercase()), None);
        } else {
            let (key, value) =
                text.split_once(['=', ':']).ok_or_else(|| Error::new("expected `name = value`").at(&pos))?;
            let outside = || Error::new("this setting is in no section").at(&pos).hint("put [defaults] above it");
            let section = section.clone().ok_or_else(outside)?;
            entries.push(Entry { section, key: key.trim().to_ascii_lowercase(), value: value.trim().to_owned(), pos });
            open_entry = Some(indent);
        }
    }
    Ok(entries)
}
