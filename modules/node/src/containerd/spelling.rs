//! Which version's spelling of a key containerd 2 heeds, when its files have both.
//!
//! It converts the keys of version 2 only in a config of that version. It then takes each table, such as `registry` or
//! `runtimes`, whole from one spelling: the older for images, and the newer for the rest.

use super::config::borrowed;
use super::document::{self, Document};
use super::layout::{self, IMAGES, RUNTIME, SERVER};

#[derive(Clone)]
pub(super) struct Spelling {
    /// For a key that no file has yet.
    version: i64,
    converts: bool,
    /// Keys and tables as tasks name them, each with the version that counts for it. The first match wins.
    found: Vec<(Vec<String>, i64)>,
}

impl Spelling {
    pub(super) fn plain(version: i64) -> Self {
        Self { version, converts: version < 3, found: Vec::new() }
    }

    /// For documents that containerd reads together in the version `loaded`.
    pub(super) fn of(documents: &[&Document], loaded: i64, of_main: i64) -> Self {
        if loaded >= 3 {
            return Self::plain(loaded);
        }
        let mut found = Vec::new();
        for (plugin, version) in [(RUNTIME, 3), (SERVER, 2), (IMAGES, 3)] {
            found.extend(documents.iter().flat_map(|document| tables(document, plugin)).map(|table| (table, version)));
        }
        Self { version: of_main, converts: true, found }
    }

    /// Where a key, as tasks name it, takes effect.
    pub(super) fn place(&self, path: &[&str]) -> Vec<String> {
        let found = self.found.iter().find(|(table, _)| path.starts_with(&borrowed(table)));
        layout::placed(path, found.map_or(self.version, |(_, version)| *version))
    }

    pub(super) fn ignores_keys_of(&self, document: &Document) -> bool {
        let has_moved = |table: &Vec<String>| layout::placed(&borrowed(table), 3)[1] != SERVER;
        !self.converts && tables(document, SERVER).iter().any(has_moved)
    }
}

/// What a document has directly under a plugin and under its table `containerd`, as tasks name it.
fn tables(document: &Document, plugin: &str) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for parent in [&["plugins", plugin][..], &["plugins", plugin, "containerd"]] {
        let parent = Vec::from_iter(parent.iter().map(|name| (*name).to_owned()));
        for name in document::names(document.get(&parent)).into_iter().filter(|name| name != "containerd") {
            all.push(layout::portable(&[parent.clone(), vec![name]].concat()));
        }
    }
    all
}
