//! Which files in `group_vars` and `host_vars` are SOPS's, by the settings of `community.sops`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hostwright_lang::{Error, Options, Result, Value};
use hostwright_secrets::sops;

use crate::folders::find_vars_files;

pub(crate) struct SopsFiles {
    endings: Vec<String>,
    /// Each folder is listed once, so that a project without SOPS pays nothing for each host.
    listings: Mutex<HashMap<PathBuf, HashSet<OsString>>>,
}

fn setting(options: &Options, key: &str) -> Option<String> {
    let exported = std::env::var(format!("ANSIBLE_VARS_SOPS_PLUGIN_{}", key.to_uppercase()));
    exported.ok().or_else(|| options.plugin_setting("community.sops", key, false))
}

impl SopsFiles {
    pub(crate) fn new(options: &Options) -> Self {
        let endings = setting(options, "valid_extensions").unwrap_or_else(|| sops::ENDINGS.join(","));
        let endings = endings.split(',').map(|ending| ending.trim().trim_matches(['"', '\'']).to_owned());
        Self { endings: endings.filter(|ending| !ending.is_empty()).collect(), listings: Mutex::default() }
    }

    /// Whether only the SOPS plugin reads this file. An ending such as `.yml` is the other plugin's too.
    pub(crate) fn claims(&self, file: &Path) -> bool {
        self.endings.iter().any(|ending| ending.matches('.').count() > 1 && file.to_string_lossy().ends_with(ending))
    }

    /// `NAME.sops.yml` or the like, then such files in the folder `NAME`.
    pub(crate) fn find(&self, stem: &Path, options: &Options) -> Result<Vec<PathBuf>> {
        let (Some(folder), Some(name)) = (stem.parent(), stem.file_name()) else { return Ok(Vec::new()) };
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        let list =
            || std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
        let names = listings.entry(folder.to_owned()).or_insert_with(list);
        let beside = self.endings.iter().map(|ending| [name, ending.as_ref()].into_iter().collect::<OsString>());
        let mut files =
            Vec::from_iter(beside.into_iter().find(|name| names.contains(name)).map(|name| folder.join(name)));
        if names.contains(name) {
            let has_ending =
                |file: &PathBuf| self.endings.iter().any(|ending| file.to_string_lossy().ends_with(ending));
            files.extend(find_vars_files(stem, true)?.into_iter().filter(has_ending));
        }
        let is_off = || std::env::var("SOPS_ANSIBLE_AWX_DISABLE_VARS_PLUGIN_TEMPORARILY").map(Value::from);
        if files.is_empty() || is_off().is_ok_and(|off| off.to_bool() == Some(true)) {
            return Ok(Vec::new());
        }
        let mut wanted = Vec::new();
        for file in files {
            if is_usable(&file, options)? {
                wanted.push(file);
            }
        }
        Ok(wanted)
    }
}

/// A file with SOPS's ending that is not encrypted is an error, unless the settings say to pass over it.
pub(crate) fn is_usable(file: &Path, options: &Options) -> Result<bool> {
    if !std::fs::read_to_string(file).is_ok_and(|text| !text.contains(sops::MARK)) {
        return Ok(true);
    }
    let error = Error::new(format!("{} is not encrypted", file.display()));
    match setting(options, "handle_unencrypted_files").as_deref() {
        Some("skip") => {}
        Some("warn") => (options.warn)(error.hint("it is passed over")),
        _ => return Err(error.hint("encrypt it with `sops encrypt -i`, or give it another name")),
    }
    Ok(false)
}
