//! Parsed YAML files, read again only if they change. A play may write a file that a later task includes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hostwright_common::config::{Config, Setting};
use hostwright_common::file_version::FileVersion;
use hostwright_common::guessing;
use hostwright_lang::yaml::{self, Node};
use hostwright_lang::{Map, Result, Source, Templar, Value, vault};
use hostwright_secrets::sops;

struct Parsed {
    version: Option<FileVersion>,
    root: Node,
    /// It was read for a task that may never run, so a real one reads it again.
    is_guessed: bool,
    vars: OnceLock<Result<Arc<Map>>>,
}

pub struct Files {
    templar: Templar,
    refuse_duplicate_keys: bool,
    mention_duplicate_keys: bool,
    parsed: Mutex<HashMap<PathBuf, Arc<Parsed>>>,
    listings: Mutex<HashMap<PathBuf, Arc<[PathBuf]>>>,
    runtimes: Mutex<HashMap<PathBuf, Value>>,
}

impl Files {
    pub fn new(templar: Templar, config: &Config) -> Self {
        Self {
            templar,
            refuse_duplicate_keys: config.is(Setting::DuplicateDictKey, "error"),
            mention_duplicate_keys: config.is(Setting::DuplicateDictKey, "warn"),
            parsed: Mutex::default(),
            listings: Mutex::default(),
            runtimes: Mutex::default(),
        }
    }

    pub fn yaml(&self, path: &Path) -> Result<Node> {
        Ok(self.parse(path)?.root.clone())
    }

    pub fn vars(&self, path: &Path) -> Result<Arc<Map>> {
        let parsed = self.parse(path)?;
        parsed.vars.get_or_init(|| hostwright_inventory::vars_of(&parsed.root)).clone()
    }

    /// Every file that has been read so far.
    pub(crate) fn loaded(&self) -> Vec<Node> {
        let all = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        all.values().map(|parsed| parsed.root.clone()).collect()
    }

    /// What a folder of plugins held when it was first asked about.
    pub(super) fn listing(&self, folder: &Path) -> Arc<[PathBuf]> {
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        let list = || hostwright_common::paths::names_in(folder).iter().map(|name| folder.join(name)).collect();
        remembered(&mut listings, folder, list)
    }

    /// A collection's `meta/runtime.yml`. Null if it has none that can be read, which is for Ansible to judge.
    pub(super) fn runtime_of(&self, collection: &Path) -> Value {
        let read = || yaml::load(&std::fs::read_to_string(collection.join("meta/runtime.yml")).ok()?).ok();
        let mut runtimes = self.runtimes.lock().unwrap_or_else(PoisonError::into_inner);
        remembered(&mut runtimes, collection, || read().unwrap_or_default())
    }

    fn parse(&self, path: &Path) -> Result<Arc<Parsed>> {
        let metadata = path.metadata().ok();
        let version = metadata.as_ref().and_then(FileVersion::of);
        // A pipe can be read only once.
        let is_same = |parsed: &Parsed| match &metadata {
            Some(file) if file.is_file() => version.is_some() && parsed.version == version,
            other => other.is_some(),
        };
        let mut all = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let is_guessed = guessing::is_guessing();
        if let Some(parsed) = all.get(path).filter(|parsed| is_same(parsed) && (is_guessed || !parsed.is_guessed)) {
            return Ok(parsed.clone());
        }
        let source = match is_guessed.then(|| plain_source(path)).flatten() {
            Some(source) => source,
            None => {
                guessing::refuse_guess()?;
                sops::read_source(path, self.templar.options())?
            }
        };
        let document = yaml::parse(&source)?;
        for warning in document.warnings {
            if self.refuse_duplicate_keys {
                return Err(warning);
            } else if self.mention_duplicate_keys {
                (self.templar.options().warn)(warning);
            }
        }
        let parsed = Arc::new(Parsed { version, root: document.root, is_guessed, vars: OnceLock::new() });
        all.insert(path.to_owned(), parsed.clone());
        Ok(parsed)
    }
}

/// A file that can be read without a trace: no pipe, and nothing to decrypt.
fn plain_source(path: &Path) -> Option<Arc<Source>> {
    if !path.is_file() {
        return None;
    }
    let text = std::fs::read_to_string(path).ok()?;
    let is_encrypted = vault::is_encrypted(text.as_bytes()) || text.contains(sops::MARK);
    (!is_encrypted).then(|| Source::new(path, text.trim_start_matches('\u{feff}')))
}

/// What a guess finds is not kept, since a task before the real one may yet write there.
fn remembered<T: Clone>(known: &mut HashMap<PathBuf, T>, path: &Path, find: impl FnOnce() -> T) -> T {
    if guessing::is_guessing() {
        return known.get(path).cloned().unwrap_or_else(find);
    }
    known.entry(path.to_owned()).or_insert_with(find).clone()
}
