//! `ansible.cfg` and the `ANSIBLE_*` and `HOSTWRIGHT_*` variables. The command line overrides both.

mod ini;
mod quotes;
mod settings;

use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hostwright_lang::{Error, Pos, Result, Source, Value, vault};
pub use quotes::unquote;
pub(crate) use settings::Spec;
pub use settings::{Kind, SETTINGS, Setting};

use crate::fault::with_suggestion;
use crate::paths;

/// How the sections start whose entries are kept as text, for a collection's plugins or for `galaxy`.
const PLUGIN_SECTIONS: [&str; 3] = ["community.sops", "hashi_vault_collection", "galaxy"];

#[derive(Default)]
pub struct Config {
    pub file: Option<PathBuf>,
    /// Each given value, with the folder that a relative path in it starts from.
    given: HashMap<Setting, (String, Option<PathBuf>)>,
    /// The entries of collections and of Galaxy, as `section.key`.
    of_plugins: HashMap<String, String>,
    pub warnings: Vec<Error>,
}

impl Config {
    pub fn load() -> Result<Self> {
        let mut config = Self::default();
        config.file = config.find_file();
        let entries = match &config.file {
            Some(file) => ini::parse(&Source::read_any_bytes(file, &vault::Secrets::default())?)?,
            None => Vec::new(),
        };
        let folder = config.file.as_deref().and_then(Path::parent).map(Path::to_owned);
        for (setting, spec) in SETTINGS {
            let variable = spec.variables.iter().find_map(|name| Some((*name, std::env::var_os(name)?)));
            let entry = spec
                .keys
                .iter()
                .find_map(|key| entries.iter().rfind(|e| key.split_once('.') == Some((&e.section, &e.key))));
            match (variable, entry) {
                (Some((name, value)), _) => {
                    let value = value.into_string().map_err(|_| Error::new(format!("{name} is not UTF-8 text")))?;
                    config.accept(*setting, name, value, None, None)?;
                }
                (None, Some(entry)) => {
                    config.accept(
                        *setting,
                        &entry.key,
                        unquote(&entry.value).into(),
                        folder.clone(),
                        Some(&entry.pos),
                    )?;
                }
                (None, None) => {}
            }
        }
        let kept = entries.iter().filter(|e| PLUGIN_SECTIONS.iter().any(|start| e.section.starts_with(start)));
        let named = |e: &ini::Entry| format!("{}.{}", e.section.to_ascii_lowercase(), e.key);
        config.of_plugins = kept.map(|e| (named(e), unquote(&e.value).to_owned())).collect();
        config.warn_of_misspelt_sections(&entries);
        let ours = || SETTINGS.iter().flat_map(|(_, spec)| spec.keys).filter_map(|key| key.strip_prefix("hostwright."));
        let mut own = entries.iter().filter(|e| e.section == "hostwright" && !e.is_inherited);
        if let Some(entry) = own.find(|e| !ours().any(|key| key == e.key)) {
            let error = Error::new(format!("hostwright has no setting '{}'", entry.key)).at(&entry.pos);
            return Err(with_suggestion(error, &entry.key, ours()));
        }
        Ok(config)
    }

    fn warn_of_misspelt_sections(&mut self, entries: &[ini::Entry]) {
        for section in entries.chunk_by(|one, next| one.section == next.section) {
            let (written, proper) = (&section[0].section, section[0].section.trim().to_ascii_lowercase());
            let mut known = SETTINGS.iter().flat_map(|(_, spec)| spec.keys).filter_map(|key| key.split_once('.'));
            if *written != proper && known.any(|(name, _)| name == proper) {
                let warning = Error::new(format!("the section [{written}] is passed over")).at(&section[0].pos);
                self.warnings.push(warning.hint(format!("write [{proper}]")));
            }
        }
    }

    fn find_file(&mut self) -> Option<PathBuf> {
        let named = std::env::var("ANSIBLE_CONFIG").ok().map(|path| paths::absolute(&paths::expand(&path)));
        let named = named.map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path });
        if let Some(file) = named.filter(|file| file.is_file()) {
            return Some(file);
        }
        let here = paths::absolute(Path::new("ansible.cfg"));
        if here.is_file() {
            if !Path::new(".").metadata().is_ok_and(|folder| folder.permissions().mode() & 0o002 != 0) {
                return Some(here);
            }
            let warning = Error::new("ansible.cfg is passed over, because anyone can write to this folder");
            self.warnings.push(warning.hint("run `chmod o-w .`, or name the file in ANSIBLE_CONFIG"));
        }
        [paths::expand("~/.ansible.cfg"), "/etc/ansible/ansible.cfg".into()].into_iter().find(|file| file.is_file())
    }

    fn accept(
        &mut self,
        setting: Setting,
        name: &str,
        mut value: String,
        base: Option<PathBuf>,
        pos: Option<&Pos>,
    ) -> Result<()> {
        // As in Ansible, only `;` starts a comment after a value; say so when that is the likely cause.
        let hint = value.contains(" #").then_some("a comment after a value starts with `;`");
        let refuse = |cause: String| Err(hint.into_iter().fold(Error::new(cause).at_any(pos), Error::hint));
        match spec(setting).kind {
            _ if value.is_empty() => {}
            Kind::Flag if Value::from(&*value).to_bool().is_none() => {
                let meant = Value::from(value.split('#').next().unwrap_or(&value).trim()).to_bool();
                // Ansible takes all such text for false. A slip must not turn off what protects the user.
                let counts = meant != Some(false) && [Setting::HostKeyChecking, Setting::NoLog].contains(&setting);
                if meant != Some(counts) {
                    let warning = Error::new(format!("{name} is '{value}', which counts as {counts}"));
                    self.warnings.push(hint.into_iter().fold(warning.at_any(pos), Error::hint));
                }
                value = counts.to_string();
            }
            Kind::Number
                if let Some((whole, zeros)) = value.trim().split_once('.')
                    && whole.parse::<u64>().is_ok()
                    && zeros.bytes().all(|digit| digit == b'0') =>
            {
                value = whole.to_owned();
            }
            Kind::Number if value.trim().parse::<u64>().is_err() => {
                return refuse(format!("{name} must be a whole number, not '{value}'"));
            }
            Kind::Choice(choices) if !choices.contains(&value.to_ascii_lowercase().as_str()) => {
                return refuse(format!("{name} = {value} is not supported: it must be one of {}", choices.join(", ")));
            }
            Kind::Fixed(allowed) if split_list(&value).any(|item| !allowed.contains(&&*item.to_ascii_lowercase())) => {
                return refuse(format!("{name} = {value} is not supported, and would change the results"));
            }
            _ => {}
        }
        self.given.insert(setting, (value, base));
        Ok(())
    }

    /// Applies an option of the command line.
    pub fn set(&mut self, setting: Setting, value: Option<impl ToString>) {
        self.given.extend(value.map(|value| (setting, (value.to_string(), None))));
    }

    pub fn turn_on(&mut self, setting: Setting, on: bool) {
        self.set(setting, on.then_some(true));
    }

    pub fn text(&self, setting: Setting) -> Option<&str> {
        self.given
            .get(&setting)
            .map(|(value, _)| value.as_str())
            .filter(|value| !value.is_empty())
            .or(spec(setting).default)
    }

    /// An entry that is no setting of ours, such as `galaxy.server_list`.
    pub fn of_plugin(&self, name: &str) -> Option<&str> {
        self.of_plugins.get(name).map(String::as_str)
    }

    pub fn is(&self, setting: Setting, choice: &str) -> bool {
        self.text(setting).is_some_and(|value| value.eq_ignore_ascii_case(choice))
    }

    pub fn flag(&self, setting: Setting) -> bool {
        self.text(setting).and_then(|value| Value::from(value).to_bool()).unwrap_or(false)
    }

    pub fn number(&self, setting: Setting) -> Option<u64> {
        self.text(setting)?.trim().parse().ok()
    }

    /// How many hosts may work at once.
    pub fn forks(&self) -> usize {
        self.number(Setting::Forks).filter(|count| *count > 0).map_or(usize::MAX, |count| count as usize)
    }

    pub fn list(&self, setting: Setting) -> Vec<String> {
        split_list(self.text(setting).unwrap_or_default()).map(str::to_owned).collect()
    }

    pub fn path(&self, setting: Setting) -> Option<PathBuf> {
        self.text(setting).map(|path| self.resolve(setting, path))
    }

    pub fn paths(&self, setting: Setting) -> Vec<PathBuf> {
        let written = self.text(setting).unwrap_or_default().split(':').map(str::trim).filter(|path| !path.is_empty());
        written.map(|path| self.resolve(setting, path)).collect()
    }

    /// A path that is part of this setting's value.
    pub fn resolve(&self, setting: Setting, path: &str) -> PathBuf {
        let base = self.given.get(&setting).and_then(|(_, base)| base.clone()).unwrap_or_default();
        paths::absolute(&base.join(paths::expand(path)))
    }

    /// A search path, or by default `folder` in Ansible's home and in the system's places.
    pub fn search_path(&self, setting: Setting, folder: &str) -> Vec<PathBuf> {
        let usual = || self.path(Setting::Home).into_iter().chain(["/usr/share/ansible".into(), "/etc/ansible".into()]);
        Some(self.paths(setting))
            .filter(|paths| !paths.is_empty())
            .unwrap_or_else(|| usual().map(|top| top.join(folder)).collect())
    }

    /// The settings as the `config` lookup gives them, under Ansible's names for them.
    pub fn to_map(&self) -> hostwright_lang::Map {
        let mut map = hostwright_lang::Map::new();
        let public = |setting| {
            ![Setting::PrivateKey, Setting::PrivateKeyPassphrase, Setting::BecomePassword, Setting::Identity]
                .contains(setting)
        };
        for (setting, spec) in SETTINGS.iter().filter(|(setting, _)| public(setting)) {
            let shown = |path: PathBuf| path.display().to_string();
            let value = match (setting, spec.kind) {
                (Setting::RolesPath, _) => Value::list(self.search_path(*setting, "roles").into_iter().map(shown)),
                (_, Kind::Flag) => self.flag(*setting).into(),
                (_, Kind::Number) => self.number(*setting).map(|number| Value::Int(number.into())).into(),
                (_, Kind::Path) => self.path(*setting).map(shown).into(),
                (_, Kind::Paths) => Value::list(self.paths(*setting).into_iter().map(shown)),
                (_, Kind::List) => Value::list(self.list(*setting)),
                _ => self.text(*setting).into(),
            };
            let keys = spec.keys.iter().filter_map(|key| key.split_once('.')).map(|(_, key)| key.to_ascii_uppercase());
            for name in keys.chain(spec.variables.iter().map(|name| name.trim_start_matches("ANSIBLE_").to_owned())) {
                map.extend([(format!("DEFAULT_{name}"), value.clone()), (name, value.clone())]);
            }
        }
        map.extend(self.of_plugins.iter().filter(|(name, value)| !name.starts_with("galaxy") && !value.is_empty()));
        map.insert("CONFIG_FILE", self.file.as_ref().map(|file| file.display().to_string()));
        map
    }
}

fn spec(setting: Setting) -> &'static Spec {
    &SETTINGS[setting as usize].1
}

fn split_list(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(|item| unquote(item.trim())).filter(|item| !item.is_empty())
}
