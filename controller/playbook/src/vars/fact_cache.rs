//! The `jsonfile` fact cache: one file of JSON for each host.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use hostwright_common::config::{Config, Setting};
use hostwright_lang::{Error, Map, Result, Value, json};

pub struct FactCache {
    folder: PathBuf,
    prefix: String,
    /// None if entries never expire.
    lifetime: Option<Duration>,
}

impl FactCache {
    pub fn configured(config: &Config) -> Result<Option<Self>> {
        if !config.text(Setting::FactCaching).is_some_and(|plugin| plugin.ends_with("jsonfile")) {
            return Ok(None);
        }
        let folder = config.path(Setting::FactCachingConnection);
        Ok(Some(Self {
            folder: folder
                .ok_or_else(|| Error::new("fact_caching = jsonfile needs a folder in fact_caching_connection"))?,
            prefix: config.text(Setting::FactCachingPrefix).unwrap_or_default().to_owned(),
            lifetime: config
                .number(Setting::FactCachingTimeout)
                .filter(|seconds| *seconds > 0)
                .map(Duration::from_secs),
        }))
    }

    /// A missing, old or damaged entry only means that the facts are gathered again. Of two, the newer counts.
    pub fn read(&self, host: &str) -> Option<Map> {
        let written =
            self.files(host).into_iter().filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
        let (time, path) = written.rev().max_by_key(|(time, _)| *time)?;
        if self.lifetime.is_some_and(|limit| time.elapsed().unwrap_or_default() > limit) {
            return None;
        }
        let entry = json::parse(&std::fs::read_to_string(path).ok()?).ok()?;
        match entry.get("__payload__").and_then(Value::as_str) {
            Some(payload) => untagged(&json::parse(payload).ok()?)?.as_map().cloned(),
            None => entry.as_map().cloned(),
        }
    }

    pub fn write(&self, host: &str, facts: Value) -> io::Result<()> {
        let text = json::dump(&facts, Some(4), true).map_err(io::Error::other)?;
        std::fs::create_dir_all(&self.folder)?;
        let mut draft = hostwright_host::files::draft::Draft::of(&self.files(host)[0], 0o600)?;
        draft.file().write_all(text.as_bytes())?;
        draft.replace()
    }

    pub fn forget(&self, host: &str) {
        for path in self.files(host) {
            let _ = std::fs::remove_file(path);
        }
    }

    /// Ours, which is also that of Ansible up to 2.18; and that of 2.19.
    fn files(&self, host: &str) -> [PathBuf; 2] {
        ["", "s1_"].map(|schema| self.folder.join(format!("{}{schema}{}", self.prefix, host.replace('/', "_"))))
    }
}

/// Ansible 2.19 wraps what a playbook has set, at every depth, with notes on its origin. A date becomes its text.
/// `None` if a part is of a kind that we do not know.
pub fn untagged(value: &Value) -> Option<Value> {
    match (value, value.get("__ansible_type").and_then(Value::as_str)) {
        (_, Some(kind)) if kind.starts_with("_AnsibleTagged") => untagged(value.get("value")?),
        (_, Some(_)) => value.get("iso8601").cloned(),
        (Value::List(items), None) => items.iter().map(untagged).collect::<Option<Vec<_>>>().map(Value::from),
        (Value::Map(map), None) => {
            map.iter().map(|(key, item)| Some((key.clone(), untagged(item)?))).collect::<Option<Map>>().map(Value::from)
        }
        _ => Some(value.clone()),
    }
}
