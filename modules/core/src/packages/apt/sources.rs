//! apt's lists of sources, in both of their formats.

use std::path::{Path, PathBuf};

use hostwright_host::expand;
use hostwright_host::failure::Result;

use super::auth;
use crate::system::read_or_empty;

pub(super) const FOLDER: &str = "/etc/apt/sources.list.d";
const MAIN_LIST: &str = "/etc/apt/sources.list";

/// One line of a `.list` file.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Line {
    pub(super) enabled: bool,
    /// With single spaces, and no comment.
    pub(super) source: String,
}

/// What all entries for one suite of one address have to agree on.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) file: PathBuf,
    uri: String,
    suite: String,
    pub(super) signed_by: String,
}

impl Entry {
    pub(super) fn is_for(&self, uri: &str, suite: &str) -> bool {
        let is_flat = |suite: &str| ["/", "./"].contains(&suite);
        self.uri == auth::bare(uri).trim_end_matches('/')
            && (self.suite == suite || (is_flat(&self.suite) && is_flat(suite)))
    }
}

impl Line {
    pub(super) fn parse(line: &str) -> Option<Self> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let uncommented = line.strip_prefix('#');
        let words: Vec<_> = uncommented.unwrap_or(line).split('#').next()?.split_whitespace().collect();
        let is_source = matches!(words[..], ["deb" | "deb-src", _, _, ..]);
        is_source.then(|| Self { enabled: uncommented.is_none(), source: words.join(" ") })
    }

    /// Its source with no login in the address.
    pub(super) fn without_login(&self) -> String {
        let address = self.parts().1;
        self.source.replacen(address, &auth::bare(address), 1)
    }

    /// Its options, address and suite.
    pub(super) fn parts(&self) -> (&str, &str, &str) {
        let rest = self.source.split_once(' ').unwrap_or_default().1;
        let (options, rest) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", rest));
        let mut words = rest.split_whitespace();
        (options, words.next().unwrap_or_default(), words.next().unwrap_or_default())
    }
}

/// The files with this extension, in the order in which apt reads them.
pub(super) fn files(extension: &str) -> Vec<PathBuf> {
    let main = Some(PathBuf::from(MAIN_LIST)).filter(|path| extension == "list" && path.exists());
    main.into_iter().chain(expand::glob(Path::new(FOLDER), &format!("*.{extension}"))).collect()
}

pub(super) fn all_entries() -> Result<Vec<Entry>> {
    let mut all = Vec::new();
    for file in [files("list"), files("sources")].into_iter().flatten().filter(|file| file.is_file()) {
        all.extend(entries(&file, &read_or_empty(&file)?));
    }
    Ok(all)
}

fn entries(file: &Path, text: &str) -> Vec<Entry> {
    let entry = |uri: &str, suite: &str, signed_by: &str| Entry {
        file: file.into(),
        uri: auth::bare(uri).trim_end_matches('/').into(),
        suite: suite.into(),
        signed_by: signed_by.replace(',', " ").split_whitespace().collect::<Vec<_>>().join(" "),
    };
    if file.extension().is_none_or(|extension| extension != "sources") {
        let of_line = |line: Line| {
            let (options, uri, suite) = line.parts();
            entry(
                uri,
                suite,
                options.split(' ').find_map(|option| option.strip_prefix("signed-by=")).unwrap_or_default(),
            )
        };
        return text.lines().filter_map(Line::parse).filter(|line| line.enabled).map(of_line).collect();
    }
    let mut found = Vec::new();
    for paragraph in text.replace('\r', "").replace("\n ", " ").replace("\n\t", " ").split("\n\n") {
        let field = |name: &str| {
            let mut fields = paragraph.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(own, _)| own.eq_ignore_ascii_case(name)).unwrap_or_default().1.trim()
        };
        if !["no", "false"].contains(&field("Enabled")) {
            for uri in field("URIs").split_whitespace() {
                found.extend(field("Suites").split_whitespace().map(|suite| entry(uri, suite, field("Signed-By"))));
            }
        }
    }
    found
}

/// Why apt would refuse all of its sources once `file` had this text: when an entry has named a repository's key,
/// each later one must name the same.
pub(super) fn conflict(existing: &[Entry], file: &Path, text: &str) -> Option<String> {
    let new = entries(file, text);
    new.iter().filter(|own| !existing.contains(own)).find_map(|own| {
        let all = existing.iter().filter(|entry| entry.file != file).chain(&new);
        let mut alike: Vec<_> = all.filter(|entry| (&entry.uri, &entry.suite) == (&own.uri, &own.suite)).collect();
        alike.sort_by_key(|entry| &entry.file);
        let mut signed = alike.into_iter().skip_while(|entry| entry.signed_by.is_empty());
        let first = signed.next()?;
        let second = signed.find(|entry| entry.signed_by != first.signed_by)?;
        let other = if first == own { second } else { first };
        Some(format!(
            "{} lists this repository with another signed-by, which would stop apt: it needs to be the same, or gone",
            other.file.display()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foresees_conflicting_keys() {
        let stanza = "Types: deb\nURIs: http://d/u/\nSuites: jammy noble\nSigned-By: /k\n";
        for (other, text, line, conflicts) in [
            ("a.sources", stanza, "deb [arch=amd64 signed-by=/k] http://d/u noble stable", false),
            ("a.sources", stanza, "deb [ signed-by=/other ] http://d/u noble stable", true),
            ("a.sources", stanza, "deb http://d/u noble stable", true),
            ("z.sources", stanza, "deb http://d/u noble stable", false),
            ("a.sources", &format!("{stanza}Enabled: no\n"), "deb http://d/u noble stable", false),
            ("z.list", "deb http://d/u noble edge\r\n", "deb [signed-by=/k] http://d/u noble stable", true),
            ("z.list", "# deb http://d/u noble edge\n", "deb [signed-by=/k] http://d/u noble stable", false),
        ] {
            let found = conflict(&entries(Path::new(other), text), Path::new("m.list"), line);
            assert_eq!(found.is_some_and(|found| found.starts_with(other)), conflicts, "{other} {line}");
        }
    }
}
