//! Parsed YAML files, read again only if they change. A play may write a file that a later task includes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hostwright_common::config::{Config, Setting};
use hostwright_common::file_version::FileVersion;
use hostwright_lang::yaml::{self, Node};
use hostwright_lang::{Map, Result, Templar, Value};
use hostwright_secrets::sops;

struct Parsed {
    version: Option<FileVersion>,
    root: Node,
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

    /// What a folder of plugins held when it was first asked about.
    pub(super) fn listing(&self, folder: &Path) -> Arc<[PathBuf]> {
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        let list = || hostwright_common::paths::names_in(folder).iter().map(|name| folder.join(name)).collect();
        listings.entry(folder.to_owned()).or_insert_with(list).clone()
    }

    /// A collection's `meta/runtime.yml`. Null if it has none that can be read, which is for Ansible to judge.
    pub(super) fn runtime_of(&self, collection: &Path) -> Value {
        let read = || yaml::load(&std::fs::read_to_string(collection.join("meta/runtime.yml")).ok()?).ok();
        let mut runtimes = self.runtimes.lock().unwrap_or_else(PoisonError::into_inner);
        runtimes.entry(collection.to_owned()).or_insert_with(|| read().unwrap_or_default()).clone()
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
        if let Some(parsed) = all.get(path).filter(|parsed| is_same(parsed)) {
            return Ok(parsed.clone());
        }
        let document = yaml::parse(&sops::read_source(path, self.templar.options())?)?;
        for warning in document.warnings {
            if self.refuse_duplicate_keys {
                return Err(warning);
            } else if self.mention_duplicate_keys {
                (self.templar.options().warn)(warning);
            }
        }
        let parsed = Arc::new(Parsed { version, root: document.root, vars: OnceLock::new() });
        all.insert(path.to_owned(), parsed.clone());
        Ok(parsed)
    }
}
