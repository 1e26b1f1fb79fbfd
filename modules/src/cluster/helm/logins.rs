//! Repositories whose address holds a login. Helm would take that only as an argument, so it is told in its own list.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::program::{self, Helm, output_of};
use crate::Context;
use crate::failure::{Attempt, Result, refuse};
use crate::files::scratch::Scratch;
use crate::files::work_folder::WorkFolder;
use crate::host::program::Program;

const EMPTY_LIST: &str = "apiVersion: \"\"\nrepositories:\n";

/// Whether an address has a login, or a query, which may be a token.
pub(super) fn is_private(address: &str) -> bool {
    hostwright_web::shown(address) != address
}

pub(super) fn private_folder() -> Result<WorkFolder> {
    WorkFolder::inside(&std::env::temp_dir())
}

/// An entry of Helm's list of repositories.
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) url: &'a str,
    pub(super) username: &'a str,
    pub(super) password: &'a str,
    pub(super) passes_credentials: bool,
    pub(super) is_insecure: bool,
}

impl Entry<'_> {
    fn lines(&self, margin: &str) -> String {
        let fields: [(&str, Value); 6] = [
            ("name", self.name.into()),
            ("url", self.url.into()),
            ("username", self.username.into()),
            ("password", self.password.into()),
            ("pass_credentials_all", self.passes_credentials.into()),
            ("insecure_skip_tls_verify", self.is_insecure.into()),
        ];
        let lines = fields.map(|(key, value)| format!("{key}: {value}\n"));
        format!("{margin}- {}", lines.join(&format!("{margin}  ")))
    }

    /// Adds it to the user's own list, in place of any of that name. If its server does not answer, nothing changes.
    pub(super) fn add(&self, helm: &Helm, replaces: bool, context: &Context) -> Result<()> {
        if self.name.contains('/') {
            refuse!("a repository's name cannot hold a `/`");
        }
        let fetched = OneRepository::fetch(self, helm, context)?;
        let place = |variable| Result::Ok(PathBuf::from(output_of(helm.command(&["env", variable], context)?)?.trim()));
        let (list, cache) = (place("HELM_REPOSITORY_CONFIG")?, place("HELM_REPOSITORY_CACHE")?);
        let folder = list.parent().unwrap_or(Path::new("."));
        fs::DirBuilder::new().recursive(true).mode(0o755).create(folder).cannot("make", folder)?;
        // Helm takes the same lock.
        let lock = list.with_extension("lock");
        let _held = File::options()
            .append(true)
            .create(true)
            .open(&lock)
            .and_then(|file| file.lock().map(|()| file))
            .cannot("lock", &lock)?;

        let list = list.canonicalize().unwrap_or(list.clone());
        let old = match fs::read_to_string(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.cannot("read", &list)?,
        };
        // The new list is made and tried beside the old one, with a cache of no worth.
        let scratch = private_folder()?;
        let beside = WorkFolder::inside(list.parent().unwrap_or(folder))?;
        let draft = beside.path().join("repositories.yaml");
        let ask = |words: &[&str]| {
            let helm = helm.command(words, context)?.env("HELM_REPOSITORY_CONFIG", &draft);
            output_of(helm.env("HELM_REPOSITORY_CACHE", scratch.path()))
        };
        fs::write(&draft, old).cannot("write", &list)?;
        if replaces {
            ask(&["repo", "remove", "--", self.name])?;
        }
        let others = fs::read_to_string(&draft).cannot("read", &list)?;
        let Some(new) = self.appended_to(&others) else {
            refuse!("{} does not end with its list of repositories, so it is left alone", list.display());
        };
        let mut file = File::create(&draft).cannot("write", &list)?;
        file.set_permissions(PermissionsExt::from_mode(0o600)).cannot("write", &list)?;
        file.write_all(new.as_bytes()).and_then(|()| file.sync_all()).cannot("write", &list)?;
        ask(&["repo", "list"])?;

        fs::create_dir_all(&cache).cannot("make", &cache)?;
        for entry in fs::read_dir(fetched.cache.path()).cannot("read", fetched.cache.path())? {
            let entry = entry.cannot("read", fetched.cache.path())?;
            fs::copy(entry.path(), cache.join(entry.file_name())).cannot("write to", &cache)?;
        }
        fs::rename(&draft, &list).cannot("write", &list)
    }

    /// `None` unless the list is the last thing in the file, where Helm puts it.
    fn appended_to(&self, list: &str) -> Option<String> {
        if list.trim().is_empty() {
            return Some(format!("{EMPTY_LIST}{}", self.lines("")));
        }
        let last_key = list.lines().rfind(|line| line.starts_with(char::is_alphabetic))?;
        match last_key.strip_prefix("repositories:")?.trim() {
            "" => {
                let margin =
                    list.lines().find_map(|line| line.split_once("- ").filter(|(start, _)| start.trim().is_empty()));
                Some(format!("{}\n{}", list.trim_end(), self.lines(margin.unwrap_or_default().0)))
            }
            "[]" | "null" => Some(format!("{}repositories:\n{}", list.rsplit_once(last_key)?.0, self.lines(""))),
            _ => None,
        }
    }
}

/// A list of one repository, in memory, with its index.
pub(super) struct OneRepository {
    list: Scratch,
    cache: WorkFolder,
}

impl OneRepository {
    pub(super) fn fetch(entry: &Entry, helm: &Helm, context: &Context) -> Result<Self> {
        let list = Scratch::in_memory(format!("{EMPTY_LIST}{}", entry.lines("")).as_bytes())?;
        let own = Self { list, cache: private_folder()? };
        let said = own.known_to(helm.command(&["repo", "update"], context)?).run()?;
        // Helm 3 may report success though it got nothing.
        if said.rc != 0 || !own.cache.path().join(format!("{}-charts.txt", entry.name)).exists() {
            let lines = said.stdout.lines().filter(|line| line.starts_with("...") || line.starts_with('\t'));
            let cause = Vec::from_iter(lines.map(|line| line.trim_start_matches(['.', '\t']))).join(" ");
            return Err(program::failure(&if cause.is_empty() { said.complaint() } else { cause }));
        }
        Ok(own)
    }

    pub(super) fn known_to<'a>(&self, helm: Program<'a>) -> Program<'a> {
        helm.env("HELM_REPOSITORY_CONFIG", self.list.path()).env("HELM_REPOSITORY_CACHE", self.cache.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_goes_at_the_end_of_the_list_or_nowhere() {
        let entry =
            Entry { name: "new", url: "u", username: "", password: "", passes_credentials: false, is_insecure: false };
        for (list, start) in [
            ("", Some("apiVersion: \"\"\nrepositories:\n- name: \"new\"\n  url: \"u\"\n")),
            ("generated: x\nrepositories: []\n", Some("generated: x\nrepositories:\n- name: \"new\"\n")),
            ("repositories:\n  - name: a", Some("repositories:\n  - name: a\n  - name: \"new\"\n    url")),
            ("repositories:\n- name: a\ngenerated: x\n", None),
            ("repositories: [{name: a}]\n", None),
        ] {
            let new = entry.appended_to(list);
            assert_eq!(new.as_deref().map(|new| &new[..start.unwrap_or(new).len()]), start);
        }
    }
}
