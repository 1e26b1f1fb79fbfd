//! A unit as it would be: what the host's systemd says of it, under the copy's files and what the copy has started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::ask;
use crate::rehearsal::units::{Question, Transition};

const SUFFIXES: [&str; 11] =
    ["service", "socket", "target", "timer", "mount", "automount", "swap", "path", "slice", "scope", "device"];
const SYSTEM_FOLDERS: [&str; 6] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const USER_FOLDERS: [&str; 3] = ["/etc/systemd/user", "/usr/local/lib/systemd/user", "/usr/lib/systemd/user"];

pub(super) struct Unit {
    /// In full.
    pub(super) name: String,
    /// As a claim has it.
    scope: &'static str,
    folders: Vec<PathBuf>,
    pub(super) properties: BTreeMap<String, String>,
}

impl Unit {
    pub(super) fn read(name: &str, is_of_user: bool) -> io::Result<Self> {
        let has_suffix = name.rsplit_once('.').is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix));
        let name = if has_suffix { name.to_owned() } else { format!("{name}.service") };
        let (scope, folders) = if is_of_user {
            let own = std::env::home_dir().map(|home| home.join(".config/systemd/user"));
            ("user/", own.into_iter().chain(USER_FOLDERS.map(PathBuf::from)).collect())
        } else {
            ("", SYSTEM_FOLDERS.map(PathBuf::from).into())
        };
        let answer = ask(&Question::Show { unit: format!("{scope}{name}") })?;
        let shown = answer.text.lines().filter_map(|line| line.split_once('='));
        let properties = shown.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let mut unit = Self { name, scope, folders, properties };
        unit.follow_files();
        let unknown_to_host = unit.get("ActiveState").is_empty().then_some(false);
        match answer.running.get(&unit.id()).copied().or(unknown_to_host) {
            Some(true) => unit.set([("ActiveState", "active"), ("SubState", "running"), ("Result", "success")]),
            Some(false) => unit.set([("ActiveState", "inactive"), ("SubState", "dead"), ("Result", "success")]),
            None => {}
        }
        Ok(unit)
    }

    pub(super) fn get(&self, property: &str) -> &str {
        self.properties.get(property).map_or("", String::as_str)
    }

    fn set<const N: usize>(&mut self, properties: [(&str, &str); N]) {
        self.properties.extend(properties.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    fn id(&self) -> String {
        format!("{}{}", self.scope, self.get("Id"))
    }

    pub(super) fn is_up(&self) -> bool {
        matches!(self.get("ActiveState"), "active" | "activating" | "reloading" | "refreshing")
    }

    /// Its own name, and then its template's.
    fn file_names(&self) -> Vec<String> {
        let parts = self.name.split_once('@').zip(self.name.rsplit_once('.'));
        let template = parts.map(|((prefix, _), (_, suffix))| format!("{prefix}@.{suffix}"));
        [self.name.clone()].into_iter().chain(template).collect()
    }

    fn file(&self) -> Option<PathBuf> {
        let names = self.file_names();
        let mut paths = names.iter().flat_map(|name| self.folders.iter().map(move |folder| folder.join(name)));
        paths.find_map(|path| path.canonicalize().ok())
    }

    /// Its file and its drop-ins.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut drop_ins = BTreeMap::new();
        for name in self.file_names() {
            let folders = self.folders.iter().flat_map(|folder| fs::read_dir(folder.join(format!("{name}.d"))));
            for path in folders.flatten().flatten().map(|entry| entry.path()) {
                if path.extension().is_some_and(|extension| extension == "conf") {
                    drop_ins.entry(path.file_name().map(ToOwned::to_owned)).or_insert(path);
                }
            }
        }
        self.file().into_iter().chain(drop_ins.into_values()).collect()
    }

    fn follow_files(&mut self) {
        let name = self.name.clone();
        self.properties.entry("Id".into()).or_insert_with(|| name.clone());
        let script = Path::new("/etc/init.d").join(name.trim_end_matches(".service"));
        let fragment = Path::new(self.get("FragmentPath"));
        let is_gone = self.get("LoadState") == "masked" || (fragment.is_absolute() && !fragment.exists());
        match self.file() {
            // A mask is a link to /dev/null, or an empty file.
            Some(file) if file.metadata().is_ok_and(|found| found.len() == 0) => self.set([("LoadState", "masked")]),
            Some(file) if self.get("LoadState") != "loaded" => {
                let behind_alias = file.file_name().and_then(|name| name.to_str()).filter(|_| !name.contains('@'));
                let path = file.to_string_lossy();
                self.set([("Id", behind_alias.unwrap_or(&name)), ("LoadState", "loaded"), ("FragmentPath", &path)]);
                self.properties.remove("LoadError");
            }
            None if self.scope.is_empty() && script.is_file() => self.set([("LoadState", "loaded")]),
            None if is_gone || self.get("LoadState").is_empty() => self.set([("LoadState", "not-found")]),
            _ => {}
        }
    }

    pub(super) fn record(&self, to: Transition) -> io::Result<()> {
        let (unit, was) = (format!("{}{}", self.scope, self.name), self.get("ActiveState").to_owned());
        ask(&Question::Transition { unit, id: self.id(), was, to }).map(drop)
    }
}
