//! Repositories whose address holds a login. Helm would take that only as an argument, so it is told in its own list.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::program::Program;
use serde_json::Value;

use super::program::{self, Helm, output_of};

const DRAFT: &str = "repositories.yaml";
const EMPTY_LIST: &str = "apiVersion: \"\"\nrepositories:\n";

/// Whether an address has a login, or a query, which may be a token.
pub(super) fn is_private(address: &str) -> bool {
    hostwright_web::shown(address) != address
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
    pub(super) fn add(&self, helm: &Helm, replaces: bool, door: &Door) -> Result<()> {
        if self.name.contains('/') {
            refuse!("a repository's name cannot hold a `/`");
        }
        let fetched = OneRepository::fetch(self, helm, door)?;
        let place = |variable| Result::Ok(PathBuf::from(output_of(helm.command(&["env", variable], door)?)?.trim()));
        let (list, cache) = (place("HELM_REPOSITORY_CONFIG")?, place("HELM_REPOSITORY_CACHE")?);
        let folder = list.parent().unwrap_or(Path::new("."));
        door.make_folders(folder, 0o755).cannot("make", folder)?;
        // Helm takes the same lock.
        let lock = list.with_extension("lock");
        let _held = door.lock_file(&lock).cannot("lock", &lock)?;

        let list = list.canonicalize().unwrap_or(list.clone());
        let old = match fs::read_to_string(&list) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.cannot("read", &list)?,
        };
        // The new list is made and tried beside the old one, with a cache of no worth.
        let scratch = WorkFolder::private()?;
        let beside = WorkFolder::inside(list.parent().unwrap_or(folder))?;
        let draft = beside.write(DRAFT, old)?;
        let ask = |words: &[&str]| {
            let helm = helm.command(words, door)?.env("HELM_REPOSITORY_CONFIG", &draft);
            output_of(helm.env("HELM_REPOSITORY_CACHE", scratch.path()))
        };

        if replaces {
            ask(&["repo", "remove", "--", self.name])?;
        }
        let others = fs::read_to_string(&draft).cannot("read", &list)?;
        let Some(new) = self.appended_to(&others) else {
            refuse!("{} does not end with its list of repositories, so it is left alone", list.display());
        };
        beside.fill(DRAFT, 0o600, |file| file.write_all(new.as_bytes()).and_then(|()| file.sync_all()))?;
        // Helm may have made the draft anew, with its own mode.
        door.set_mode(&draft, 0o600).cannot("write", &list)?;
        ask(&["repo", "list"])?;

        door.make_folders(&cache, 0o777).cannot("make", &cache)?;
        for entry in fs::read_dir(fetched.cache.path()).cannot("read", fetched.cache.path())? {
            let entry = entry.cannot("read", fetched.cache.path())?;
            door.copy(entry.path(), cache.join(entry.file_name())).cannot("write to", &cache)?;
        }
        door.rename(&draft, &list).cannot("write", &list)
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
        let own = Self { list, cache: WorkFolder::private()? };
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
