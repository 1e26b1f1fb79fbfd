//! Carries out what `git` decided.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::door::Door;
use hostwright_host::expand;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::node::{self, Node};
use hostwright_host::files::scratch::Scratch;

use super::tool::{Git, Version};

impl Git<'_> {
    fn depth(&self) -> Option<String> {
        self.task.depth.filter(|depth| *depth > 0).map(|depth| format!("--depth={depth}"))
    }

    pub(super) fn path(&self, given: &Option<String>) -> Option<PathBuf> {
        std::path::absolute(expand::path(given.as_deref()?, self.context.environment)).ok()
    }

    /// A checkout whose version turns out to be missing or unsigned is taken away again.
    pub(super) fn clone_at(&self, version: &Version, door: &Door) -> Result<()> {
        let task = self.task;
        let mut options = vec![if task.bare() { "--bare".into() } else { format!("--origin={}", task.remote()) }];
        let named = match version {
            Version::Branch { name, .. } | Version::Tag { name, .. } => Some(name),
            Version::Commit(_) => None,
        };
        // A commit need not be within any depth of a branch.
        options.extend(self.depth().filter(|_| named.is_some() || task.refspec.is_some()));
        if task.single_branch() {
            options.push("--single-branch".into());
        }
        let is_narrow = self.depth().is_some() || task.single_branch();
        options.extend(named.filter(|_| is_narrow).map(|name| format!("--branch={name}")));
        options.extend(task.reference.iter().map(|path| format!("--reference={path}")));
        options.extend(self.path(&task.separate_git_dir).map(|path| format!("--separate-git-dir={}", path.display())));
        if task.verify_commit() {
            options.push("--no-checkout".into());
        }
        let is_new = !self.dest.exists();
        self.outside()?.args(["clone", "--quiet"]).args(options).args(["--", &self.repo]).arg(&self.dest).check()?;
        let fetched = if task.refspec.is_some() || named.is_none() { self.fetch(version) } else { Ok(()) };
        fetched.and_then(|()| self.switch(version)).inspect_err(|_| {
            // git clones only into an empty folder, so all that is there is the clone's.
            let inside = fs::read_dir(&self.dest).into_iter().flatten().flatten().map(|entry| entry.path());
            for path in inside.chain(self.path(&task.separate_git_dir)).chain(is_new.then(|| self.dest.clone())) {
                let _ = door.remove_file(&path).or_else(|_| door.remove_tree(&path));
            }
        })
    }

    pub(super) fn fetch(&self, version: &Version) -> Result<()> {
        let (task, remote) = (self.task, self.task.remote());
        let branches = if task.bare() { "refs/heads".into() } else { format!("refs/remotes/{remote}") };
        let is_narrow = self.depth().is_some() || task.single_branch();
        let mut specs = match version {
            Version::Branch { name, .. } if is_narrow => vec![format!("+refs/heads/{name}:{branches}/{name}")],
            Version::Tag { name, .. } if is_narrow => vec![format!("+refs/tags/{name}:refs/tags/{name}")],
            Version::Commit(_) if is_narrow && task.refspec.is_some() => Vec::new(),
            _ => vec![format!("+refs/heads/*:{branches}/*"), "+refs/tags/*:refs/tags/*".into()],
        };
        let depth = self.depth().filter(|_| specs.len() < 2);
        specs.extend(task.refspec.clone());
        self.program(&["fetch", "--quiet"])?.args(&depth).args(["--", remote]).args(specs).check()?;
        // Most servers give out a commit that no branch leads to, if it is asked for in full.
        if self.commit_of(version.commit())?.is_none() {
            self.program(&["fetch", "--quiet"])?.args(self.depth()).args(["--", remote, version.commit()]).run()?;
        }
        Ok(())
    }

    pub(super) fn switch(&self, version: &Version) -> Result<()> {
        let Some(commit) = self.commit_of(version.commit())? else {
            refuse!("Failed to checkout {}: the repository has no such branch, tag or commit", self.task.version());
        };
        if self.task.verify_commit() {
            self.verify(version, &commit)?;
        }
        // Without `--force`, an untracked file that is in the way stops the checkout.
        let checkout = self.program(&["checkout", "--quiet"])?.args(self.task.force().then_some("--force"));
        match version {
            _ if self.task.bare() => return Ok(()),
            Version::Branch { name, .. } => {
                checkout.args(["-B", name, &commit, "--"]).check()?;
                self.run(&["config", &format!("branch.{name}.remote"), self.task.remote()])?;
                self.run(&["config", &format!("branch.{name}.merge"), &format!("refs/heads/{name}")])?;
            }
            _ => drop(checkout.args(["--detach", &commit, "--"]).check()?),
        }
        Ok(())
    }

    fn verify(&self, version: &Version, commit: &str) -> Result<()> {
        let (verb, what) = match version {
            Version::Tag { name, .. } if self.run(&["cat-file", "-t", &format!("refs/tags/{name}")])? == "tag" => {
                ("verify-tag", name.as_str())
            }
            _ => ("verify-commit", commit),
        };
        let output = self.program(&[verb, "--raw", what])?.run()?;
        let signers = output.stderr.lines().filter_map(|line| line.strip_prefix("[GNUPG:] VALIDSIG "));
        let signer = signers.filter_map(|line| line.split(' ').next_back()).next().unwrap_or_default();
        let allowed = &self.task.gpg_allowlist;
        if output.rc != 0 {
            refuse!("Failed to verify the signature of {}", self.task.version());
        } else if !allowed.is_empty() && !allowed.iter().any(|key| key.eq_ignore_ascii_case(signer)) {
            refuse!("{} is signed by {signer}, which is not in gpg_allowlist", self.task.version());
        }
        Ok(())
    }

    /// Returns whether one moved.
    pub(super) fn update_submodules(&self) -> Result<bool> {
        if !self.dest.join(".gitmodules").exists() {
            return Ok(false);
        }
        let status = || self.run(&["submodule", "status", "--recursive"]);
        let before = status()?;
        self.run(&["submodule", "--quiet", "sync", "--recursive"])?;
        let flags = [self.task.track_submodules().then_some("--remote"), self.task.force().then_some("--force")];
        self.program(&["submodule", "--quiet", "update", "--init", "--recursive"])?
            .args(flags.into_iter().flatten())
            .check()?;
        Ok(status()? != before)
    }

    /// The checked-out tree as an archive, unless `path` is that already.
    pub(super) fn fresh_archive(&self, path: &Path) -> Result<Option<Scratch>> {
        let name = path.to_string_lossy();
        let Some(format) = ["zip", "tar.gz", "tgz", "tar"].into_iter().find(|end| name.ends_with(&format!(".{end}")))
        else {
            refuse!("archive must end in .zip, .tar, .tar.gz or .tgz");
        };
        let content = Scratch::near(node::parent(path))?;
        let prefix = self.task.archive_prefix.iter().map(|prefix| format!("--prefix={prefix}"));
        self.program(&["archive", "--format", format, "--output"])?
            .arg(content.path())
            .args(prefix)
            .arg("HEAD")
            .check()?;
        Ok((!content.equals(path, Node::at(path)?.as_ref())?).then_some(content))
    }

    pub(super) fn write_archive(&self, path: &Path, door: &Door) -> Result<()> {
        let Some(content) = self.fresh_archive(path)? else { return Ok(()) };
        door.make_folders(node::parent(path), 0o777).cannot("make the folder of", path)?;
        content.replace(path, Node::at(path)?.as_ref(), &Wanted::default(), false)?.apply(door).map(drop)
    }
}
