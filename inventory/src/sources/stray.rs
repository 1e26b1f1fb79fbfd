//! Tells an inventory that has a mistake from another kind of file in an inventory's folder.

use std::path::Path;

use hostwright_lang::{Templar, yaml};
use hostwright_secrets::sops;

use super::{ini, script, terraform};

/// Whether neither its name nor its content says that it is meant as an inventory.
pub(super) fn may_be_stray(path: &Path, templar: &Templar) -> bool {
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // As `README` and `Makefile` are.
    let is_named_otherwise = match extension.as_deref() {
        Some("ini" | "tfstate" | "toml") => return false,
        Some("yml" | "yaml" | "json") => false,
        Some(_) => true,
        None => name.starts_with(char::is_uppercase),
    };
    if script::is_program(path) {
        return false;
    }
    let Ok(source) = sops::read_source(path, templar.options()) else { return is_named_otherwise };
    if ini::has_sections(&source) || terraform::looks_like_state(&source.text) {
        return false;
    }
    match yaml::parse(&source).map(|document| document.root) {
        Ok(root) if root.get("plugin").is_some() => false,
        Ok(root) if root.as_list().is_some() => true,
        Ok(root) => match root.as_map() {
            Some(groups) => !groups.iter().any(|(_, body)| is_group(body)),
            None => is_named_otherwise,
        },
        Err(_) => is_named_otherwise,
    }
}

fn is_group(body: &yaml::Node) -> bool {
    ["hosts", "children", "vars"].iter().any(|key| body.get(key).is_some())
}
