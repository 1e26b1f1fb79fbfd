//! Lines of `/etc/fstab`. An edit touches only the lines of one mount point.

use std::path::Path;

use hostwright_host::text::{self, append};

/// Source, mount point, type, options, dump and pass, without escapes.
pub type Entry = [String; 6];

/// Which lines a task is about.
pub(super) struct Key<'a> {
    pub(super) point: &'a str,
    /// Swap areas share a mount point, so their source tells them apart.
    pub(super) source: Option<&'a str>,
}

impl Key<'_> {
    /// The entry on a line that is the task's, and the comment after it.
    fn own<'l>(&self, line: &'l str) -> Option<(Entry, &'l str)> {
        let (entry, comment) = parse(line)?;
        let is_other_swap = entry[2] == "swap" && self.source.is_some_and(|source| source != entry[0]);
        (Path::new(&entry[1]) == Path::new(self.point) && !is_other_swap).then_some((entry, comment))
    }

    pub(super) fn entries(&self, fstab: &str) -> Vec<Entry> {
        fstab.lines().filter_map(|line| Some(self.own(line)?.0)).collect()
    }

    pub(super) fn lines(&self, fstab: &str) -> String {
        fstab.lines().filter(|line| self.own(line).is_some()).flat_map(|line| [line, "\n"]).collect()
    }

    /// The text with this entry in place of the task's, or with none.
    pub(super) fn set(&self, fstab: &str, wanted: Option<&Entry>) -> String {
        let written = wanted.map(|entry| entry.each_ref().map(|field| escape(field)).join(" "));
        let edit = |line: &str| match (self.own(line), wanted.zip(written.as_ref())) {
            (Some(_), None) => String::new(),
            (Some((entry, comment)), Some((wanted, written))) if entry[0] != wanted[0] || entry[2..] != wanted[2..] => {
                let gap = if comment.is_empty() { "" } else { " " };
                format!("{written}{gap}{comment}{}", &line[text::unended(line).len()..])
            }
            _ => line.into(),
        };
        let mut edited: String = fstab.split_inclusive('\n').map(edit).collect();
        if let Some(written) = written.filter(|_| self.entries(fstab).is_empty()) {
            append(&mut edited, &(written + if fstab.ends_with("\r\n") { "\r\n" } else { "\n" }));
        }
        edited
    }
}

/// The entry on a line, and the comment after it.
pub fn parse(line: &str) -> Option<(Entry, &str)> {
    let line = text::unended(line).trim_start_matches('\u{feff}');
    let starts_word = |at: &usize| line[..*at].chars().next_back().is_none_or(|c| c.is_ascii_whitespace());
    let (fields, comment) =
        line.split_at(line.match_indices('#').map(|(at, _)| at).find(starts_word).unwrap_or(line.len()));
    let mut fields: Vec<_> = fields.split_ascii_whitespace().map(unescape).collect();
    let optional = ["defaults", "0", "0"].get(fields.len().checked_sub(3)?..)?;
    fields.extend(optional.iter().map(|field| field.to_string()));
    Some((fields.try_into().ok()?, comment))
}

/// Where udev would have the device that a source names. Any other source stays as it is.
pub fn source_path(source: &str) -> String {
    match source.split_once('=') {
        Some((tag @ ("UUID" | "LABEL" | "PARTUUID" | "PARTLABEL"), value)) => {
            format!("/dev/disk/by-{}/{}", tag.to_lowercase(), value.trim_matches('"').replace(' ', "\\x20"))
        }
        _ => source.into(),
    }
}

pub(super) fn escape(field: &str) -> String {
    let escaped = |(at, c): (usize, char)| match c {
        ' ' | '\t' | '\n' | '\x0c' | '\r' | '\\' | '&' => format!("\\{:03o}", u32::from(c)),
        '#' if at == 0 => "\\043".into(),
        _ => c.into(),
    };
    field.char_indices().map(escaped).collect()
}

/// Undoes the octal escapes of fstab and of the kernel's tables.
pub fn unescape(field: &str) -> String {
    let mut parts = field.split('\\');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()).filter(u8::is_ascii);
        plain.push(code.map_or('\\', char::from));
        plain.push_str(&part[if code.is_some() { 3 } else { 0 }..]);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_field_reads_back() {
        for field in ["/a\x0cb", "/a\u{a0}#b", "#a b\t\\040\r\n"] {
            let entry = [field, field, "xfs", "defaults", "0", "0"].map(String::from);
            let key = Key { point: field, source: None };
            assert_eq!(key.entries(&key.set("", Some(&entry))), [entry]);
        }
    }

    #[test]
    fn edits_only_its_own_lines() {
        let entry = ["/dev/b", "/a b", "xfs", "defaults", "0", "0"].map(String::from);
        let key = Key { point: "/a b", source: Some("/dev/b") };
        for (before, set, removed) in [
            ("", "/dev/b /a\\040b xfs defaults 0 0\n", ""),
            ("/dev/b\t/a\\040b/  xfs", "/dev/b\t/a\\040b/  xfs", ""),
            ("#x /a\\040b y\r\n", "#x /a\\040b y\r\n/dev/b /a\\040b xfs defaults 0 0\r\n", "#x /a\\040b y\r\n"),
            ("s#t /a\\040b ext4 ro 0 2 # why\r\nodd", "/dev/b /a\\040b xfs defaults 0 0 # why\r\nodd", "odd"),
        ] {
            assert_eq!(key.set(before, Some(&entry)), set);
            assert_eq!(key.set(before, None), removed);
        }
        let swaps = "/one none swap sw 0 0\n/two none swap sw 0 0\n";
        assert_eq!(Key { point: "none", source: Some("/one") }.set(swaps, None), "/two none swap sw 0 0\n");
        assert_eq!(Key { point: "none", source: None }.set(swaps, None), "");
    }
}
