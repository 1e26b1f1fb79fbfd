//! One revision of a Git repository, as plain files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hostwright_lang::{Error, Result};
use hostwright_web::{Environment, GitLogin};

use super::{cannot, shown};

fn git(folder: Option<&Path>, address: &str, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("git");
    // A hook's environment would point every command at the project's own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command.args(folder.iter().flat_map(|folder| [Path::new("-C"), folder]));
    // The arguments have the address as it is shown. What that leaves out travels in the environment.
    let login = GitLogin::of(address, &Environment::new()).map_err(|error| Error::new(error.to_string()))?;
    let mut variables = Environment::from_iter(login.variables);
    if login.address != shown(address) {
        let count = variables.get("GIT_CONFIG_COUNT").cloned().or_else(|| std::env::var("GIT_CONFIG_COUNT").ok());
        let known = count.and_then(|count| count.parse().ok()).unwrap_or(0_u32);
        variables.insert(format!("GIT_CONFIG_KEY_{known}"), format!("url.{}.insteadOf", login.address));
        variables.insert(format!("GIT_CONFIG_VALUE_{known}"), shown(address));
        variables.insert("GIT_CONFIG_COUNT".into(), known.saturating_add(1).to_string());
    }
    command.envs(variables);
    command.args(["-c", "protocol.ext.allow=never"]).args(arguments).stdin(Stdio::null());
    let output = command.output().map_err(cannot("run", Path::new("git")))?;
    let said = String::from_utf8_lossy(&output.stderr).trim().replace(address, &shown(address));
    if output.status.success() { Ok(()) } else { Err(Error::new(format!("git {} failed: {said}", arguments[0]))) }
}

/// Checks out a branch, tag or commit in a new folder of `scratch`.
pub(super) fn check_out(address: &str, revision: Option<&str>, verify: bool, scratch: &Path) -> Result<PathBuf> {
    let revision = revision.unwrap_or("HEAD");
    if revision.starts_with('-') {
        return Err(Error::new(format!("'{revision}' is no branch, tag or commit")));
    }
    let clone = scratch.join("clone");
    let (name, folder) = (shown(address), clone.to_string_lossy());
    let unverified = if verify { &[][..] } else { &["--config", "http.sslVerify=false"] };
    git(None, address, &[&["clone", "--quiet", "--no-checkout"], unverified, &["--", &name, &folder]].concat())?;
    git(Some(&clone), address, &["checkout", "--quiet", "--force", revision, "--"])
        .map_err(|error| error.hint(format!("'{revision}' must be a branch, tag or commit there")))?;
    Ok(clone)
}

/// The checked-out revision as an archive, without what the repository marks `export-ignore`.
pub(super) fn export(clone: &Path) -> Result<PathBuf> {
    let archive = clone.with_extension("tar");
    git(Some(clone), "origin", &["archive", "--format=tar", "--output", &archive.to_string_lossy(), "HEAD"])?;
    Ok(archive)
}
