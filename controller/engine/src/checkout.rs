//! The Git checkout that a playbook is in.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hostwright_agent::commits::abbreviated;
use hostwright_proto::Commit;

/// How many of a commit's ancestors, and of its descendants, a host is told.
const RELATIVES: &str = "--max-count=500";

#[derive(Default)]
pub struct Checkout {
    /// Empty outside a repository.
    pub commit: String,
    pub is_dirty: bool,
    /// These two are only looked up for a run that pins.
    pub ancestors: Vec<u64>,
    pub descendants: Vec<u64>,
}

impl Checkout {
    pub(crate) fn of(playbook: &Path, with_relatives: bool) -> Self {
        let (root, name) = locate(playbook);
        let status = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "-uno"];
        let Some((root, status)) = root.and_then(|root| git(&root, &status).map(|status| (root, status))) else {
            let commit = std::env::var("CI_COMMIT_SHA").ok().filter(|commit| abbreviated(commit).is_some());
            return Self { commit: commit.unwrap_or_default(), ..Self::default() };
        };
        let mut checkout = Self::from_status(&status);
        // Jobs leave reports and downloaded roles in their checkout, so of untracked files only the playbook counts.
        if !checkout.commit.is_empty() && !checkout.is_dirty {
            let tracked = git(&root, &["--literal-pathspecs", "ls-files", "--", &name.to_string_lossy()]);
            checkout.is_dirty = tracked.is_none_or(|listed| listed.is_empty());
        }
        if with_relatives && !checkout.commit.is_empty() {
            let list = |selection: &[&str]| {
                let listed = git(&root, &[&["rev-list", RELATIVES], selection].concat()).unwrap_or_default();
                Vec::from_iter(listed.lines().filter_map(abbreviated))
            };
            checkout.ancestors = list(&["--skip=1", &checkout.commit, "--"]);
            checkout.descendants = list(&["--ancestry-path", "--all", &format!("^{}", checkout.commit), "--"]);
        }
        checkout
    }

    pub fn as_commit(&self) -> Commit {
        Commit { id: self.commit.clone(), is_dirty: self.is_dirty, ancestors: self.ancestors.clone() }
    }

    fn from_status(status: &str) -> Self {
        let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "));
        let Some(commit) = commit.filter(|commit| abbreviated(commit).is_some()) else { return Self::default() };
        Self { commit: commit.into(), is_dirty: status.lines().any(|line| !line.starts_with('#')), ..Self::default() }
    }
}

/// The commit that a branch, tag or other revision names in the current folder's repository.
pub fn resolve_revision(revision: &str) -> Option<String> {
    let arguments = ["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")];
    git(Path::new("."), &arguments).map(|commit| commit.trim().to_owned())
}

/// The same in every checkout: its path in the Git repository, or else its bare name.
pub(crate) fn name_in_project(file: &Path) -> String {
    locate(file).1.display().to_string()
}

/// The root of a file's repository, and its name in the project.
fn locate(file: &Path) -> (Option<PathBuf>, PathBuf) {
    let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let root = file.ancestors().find(|folder| folder.join(".git").exists());
    let name = root.or(file.parent()).and_then(|root| file.strip_prefix(root).ok()).unwrap_or(&file);
    (root.map(Path::to_owned), name.to_owned())
}

/// None if Git is missing, or refuses.
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A hook's environment would name another repository. Git's own locks stay free for whoever works there.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command.env("GIT_OPTIONAL_LOCKS", "0").arg("-C").arg(folder).args(arguments).stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
