//! Reads the dialect of Python's configparser, for `ansible.cfg`, the `ini` lookup and a host's local facts.
//!
//! Nothing is an error here, since each of those allows something else: an entry before any section, one without a
//! value, or capitals in a key.

/// The section whose entries every other section has too.
pub const DEFAULT_SECTION: &str = "DEFAULT";

#[derive(Debug, Default)]
pub struct Document<'t> {
    /// The entries before the first section.
    pub preamble: Vec<Entry<'t>>,
    /// In their order. A name may come twice.
    pub sections: Vec<Section<'t>>,
}

#[derive(Debug)]
pub struct Section<'t> {
    /// As it is written, with its case and its spaces.
    pub name: &'t str,
    pub entries: Vec<Entry<'t>>,
}

#[derive(Debug)]
pub struct Entry<'t> {
    pub key: &'t str,
    /// `None` for a line with neither `=` nor `:`. Lines that are indented deeper than the key continue the value.
    pub value: Option<String>,
    /// Of the key, counted from 1.
    pub line: usize,
    /// Of the key, in characters, counted from 1.
    pub column: usize,
}

impl<'t> Document<'t> {
    pub fn read(lines: impl IntoIterator<Item = &'t str>) -> Self {
        let mut document = Document::default();
        for (index, line) in lines.into_iter().enumerate() {
            let text = line.trim();
            if text.is_empty() || text.starts_with(['#', ';']) {
                continue;
            }
            let column = line.chars().take_while(|character| character.is_whitespace()).count() + 1;
            let entries = document.sections.last_mut().map_or(&mut document.preamble, |section| &mut section.entries);
            if let Some(last) = entries.last_mut()
                && column > last.column
                && let Some(value) = &mut last.value
            {
                value.extend(["\n", text]);
            } else if let Some((name, _)) = text.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                document.sections.push(Section { name, entries: Vec::new() });
            } else {
                let (key, value) = match text.split_once(['=', ':']) {
                    Some((key, value)) => (key.trim(), Some(value.trim().to_owned())),
                    None => (text, None),
                };
                entries.push(Entry { key, value, line: index + 1, column });
            }
        }
        document
    }

    /// The entries of every section of this name.
    pub fn entries_of(&self, name: &str) -> impl Iterator<Item = &Entry<'t>> {
        self.sections.iter().filter(move |section| section.name == name).flat_map(|section| &section.entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown<'a>(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Vec<String> {
        let show = |entry: &Entry| format!("{}:{} {} {:?}", entry.line, entry.column, entry.key, entry.value);
        entries.into_iter().map(show).collect()
    }

    #[test]
    fn reads_sections_entries_and_continued_values() {
        let text = "early = 1\n[a]\n  Key: x=y\n# why\n\n   [more]\n  bare\n[ b ] junk\n    k =\n[a]\nlast=; kept\n";
        let document = Document::read(text.lines());
        assert_eq!(shown(&document.preamble), [r#"1:1 early Some("1")"#]);
        assert_eq!(Vec::from_iter(document.sections.iter().map(|section| section.name)), ["a", " b ", "a"]);
        assert_eq!(
            shown(document.entries_of("a")),
            [r#"3:3 Key Some("x=y\n[more]")"#, "7:3 bare None", r#"11:1 last Some("; kept")"#]
        );
        assert_eq!(shown(document.entries_of(" b ")), [r#"9:5 k Some("")"#]);
    }
}
