//! `git`: a checkout at a version. Changed files and unpushed commits are lost only with `force`.

mod steps;
mod tool;

use std::path::PathBuf;

use hostwright_host::claim::{self, Claim};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::{links, node};
use hostwright_host::program::Output;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_proto as proto;
use tool::{Git, Version};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    checkout: Option<Checkout>,
    /// None if the remote was not to be asked.
    version: Option<Version>,
    archive_is_stale: bool,
}

struct Checkout {
    commit: Option<String>,
    branch: Option<String>,
    url: Option<String>,
    url_differs: bool,
    is_modified: bool,
    /// Moving to the version would leave commits that no remote has with no name.
    would_lose_commits: bool,
    submodules_differ: bool,
    /// Where the repository is, and where `separate_git_dir` wants it, if those differ.
    relocation: Option<(String, PathBuf)>,
}

pub enum Change {
    Clone(Version),
    /// It does nothing, and Ansible reports it as a change.
    LeaveUncloned,
    Relocate(PathBuf),
    Discard,
    SetUrl {
        is_new: bool,
    },
    /// Only a move to another commit counts.
    Update {
        version: Version,
        moves: bool,
    },
    Submodules {
        differ: bool,
    },
    Archive {
        is_stale: bool,
    },
}

impl StateModule for proto::Git {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::GitResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if self.dest().is_empty() && self.clone.unwrap_or(true) {
            refuse!("the destination directory must be specified unless clone=no");
        }
        let git = Git::new(self, context)?;
        links::check(&git.dest)?;
        if self.dest().is_empty() || !git.dest.join(if self.bare() { "HEAD" } else { ".git" }).exists() {
            return Ok(Observed { checkout: None, version: Some(git.resolve(None)?), archive_is_stale: true });
        }
        let commit = git.commit_of("HEAD")?;
        // This also fails, with git's reason, for a repository that git will not open.
        let folder = git.run(&["rev-parse", "--absolute-git-dir"])?;
        let branch = git.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])?;
        let mut version = self.update.unwrap_or(true).then(|| git.resolve(branch.as_deref())).transpose()?;
        if let Some(Version::Commit(name)) = &mut version {
            if self.version() == "HEAD" {
                version = Some(git.resolve(None)?);
            } else if let Some(full) = git.commit_of(name)? {
                *name = full;
            }
        }
        let replaced = match &version {
            Some(Version::Branch { name, commit }) => Some((format!("refs/heads/{name}"), commit.as_str())),
            other => other.as_ref().filter(|_| branch.is_none()).map(|version| ("HEAD".into(), version.commit())),
        };
        let unpushed = |(name, target): (String, &str)| {
            let known = [
                "rev-list",
                "-n1",
                "--ignore-missing",
                &name,
                "--not",
                "--remotes",
                "--tags",
                target,
                "FETCH_HEAD",
                "--",
            ];
            git.ask(&known).map(|found| found.is_some_and(|commit| !commit.is_empty()))
        };
        let has_tree = !self.bare() && version.is_some();
        let has_submodules = has_tree && self.recursive() && git.dest.join(".gitmodules").exists();
        let url = git.ask(&["config", "--get", &format!("remote.{}.url", self.remote())])?;
        let plain = |url: &str| url.trim_start_matches("file://").trim_end_matches('/').to_owned();
        let checkout = Checkout {
            url_differs: url.as_deref().map(plain) != Some(plain(&git.repo)),
            is_modified: has_tree
                && !git.run(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules"])?.is_empty(),
            would_lose_commits: replaced.filter(|_| has_tree).map(unpushed).transpose()?.unwrap_or(false),
            submodules_differ: has_submodules
                && !self.track_submodules()
                && git.run(&["submodule", "status", "--recursive"])?.lines().any(|line| !line.starts_with(' ')),
            relocation: git
                .path(&self.separate_git_dir)
                .map(|wanted| (folder, node::resolve(&wanted)))
                .filter(|(now, wanted)| wanted != now),
            commit,
            branch,
            url,
        };
        let archive = git.path(&self.archive).map(|path| git.fresh_archive(&path)).transpose()?;
        Ok(Observed { checkout: Some(checkout), version, archive_is_stale: archive.flatten().is_some() })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let returns = &mut report.returns;
        returns.before = seen.checkout.as_ref().and_then(|checkout| checkout.commit.clone());
        returns.after = seen.version.as_ref().map(|version| version.commit().into()).or(returns.before.clone());
        let mut changes = Vec::new();
        if let Some((before, now)) = seen.checkout.as_ref().and_then(|checkout| checkout.relocation.as_ref()) {
            (returns.git_dir_before, returns.git_dir_now) = (Some(before.clone()), Some(now.display().to_string()));
            changes.push(Change::Relocate(now.clone()));
        }
        match (&seen.checkout, seen.version.clone()) {
            (None, _) if !self.clone.unwrap_or(true) => {
                changes.push(Change::LeaveUncloned);
                return Ok(changes);
            }
            (_, None) => {}
            (None, Some(version)) => changes.push(Change::Clone(version)),
            (Some(checkout), Some(version)) => {
                let moves = checkout.commit.as_deref() != Some(version.commit());
                let branch = if let Version::Branch { name, .. } = &version { Some(name) } else { None };
                let switches = moves || (branch != checkout.branch.as_ref() && !self.bare());
                if checkout.is_modified && !self.force() {
                    refuse!("Local modifications exist in the destination: {} (force=no).", self.dest());
                } else if checkout.would_lose_commits && switches && !self.force() {
                    refuse!(
                        "{} has commits that were never pushed: push them, or discard them with force",
                        self.dest()
                    );
                }
                report.msg = checkout
                    .is_modified
                    .then(|| format!("Local modifications exist in the destination: {}", self.dest()));
                returns.remote_url_changed = Some(checkout.url_differs);
                if checkout.is_modified {
                    changes.push(Change::Discard);
                }
                if checkout.url_differs {
                    changes.push(Change::SetUrl { is_new: checkout.url.is_none() });
                }
                if switches || self.bare() || self.verify_commit() {
                    changes.push(Change::Update { version, moves });
                }
            }
        }
        if self.recursive() && !self.bare() && seen.version.is_some() {
            changes.push(Change::Submodules {
                differ: seen.checkout.as_ref().is_some_and(|checkout| checkout.submodules_differ),
            });
        }
        let is_stale =
            seen.archive_is_stale || changes.iter().any(|change| matches!(change, Change::Update { moves: true, .. }));
        changes.extend(self.archive.as_ref().map(|_| Change::Archive { is_stale }));
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        let path = |given: &str| claim::file(expand::path(given, context.environment));
        let (checkout, before) =
            (path(self.dest()), seen.checkout.as_ref().and_then(|checkout| checkout.commit.as_ref()));
        let moving = |effect: Effect, version: &Version| {
            let effect = effect.was_if_known("commit", before).becomes("commit", version.commit());
            effect.shown_as_text(format!("{} goes to {}", self.dest(), version.commit()))
        };
        vec![match change {
            Change::Clone(version) => moving(Effect::create(checkout), version),
            Change::Update { version, moves: true } => moving(Effect::update(checkout), version),
            Change::Update { moves: false, .. } | Change::Archive { is_stale: false } => return Vec::new(),
            // They come with the new commit.
            Change::Submodules { .. } if before.map(String::as_str) != seen.version.as_ref().map(Version::commit) => {
                return Vec::new();
            }
            Change::LeaveUncloned => Effect::unknown("there is no checkout, and clone is off"),
            Change::Relocate(folder) => Effect::update(claim::file(folder)),
            Change::Discard | Change::SetUrl { .. } | Change::Submodules { differ: true } => Effect::update(checkout),
            Change::Submodules { differ: false } => {
                let effect = Effect::update(checkout).with_likelihood(Likelihood::Unlikely);
                // Else a history would keep the whole checkout in every run.
                if self.track_submodules() { effect } else { effect.irreversible() }
            }
            Change::Archive { is_stale: true } => Effect::update(path(self.archive())).journalled(),
        }]
    }

    /// The folders on a clone's way, and a repository that is not inside its checkout.
    fn at_stake(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Stake> {
        let dest = expand::path(self.dest(), context.environment);
        let apart = self.separate_git_dir.iter().map(|path| Stake::tree(expand::path(path, context.environment)));
        match change {
            Change::Clone(_) => {
                let folders = node::missing_folders(node::parent(&dest)).into_iter();
                folders.map(|folder| Stake::path(folder, Reach::Content)).chain(apart).collect()
            }
            Change::Relocate(_) => vec![Stake::tree(dest)],
            Change::Discard | Change::SetUrl { .. } | Change::Update { moves: true, .. } => apart.collect(),
            Change::Submodules { differ: true } => apart.collect(),
            Change::LeaveUncloned | Change::Update { .. } | Change::Submodules { .. } | Change::Archive { .. } => {
                Vec::new()
            }
        }
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let git = Git::new(self, door)?;
        match change {
            Change::Clone(version) => git.clone_at(version, door)?,
            Change::LeaveUncloned => {}
            Change::Relocate(folder) => {
                drop(git.program(&["init", "--quiet", "--separate-git-dir"])?.arg(folder).check()?)
            }
            Change::Discard => drop(git.run(&["reset", "--quiet", "--hard", "HEAD"])?),
            Change::SetUrl { is_new } => {
                drop(git.run(&["remote", if *is_new { "add" } else { "set-url" }, self.remote(), &git.repo])?)
            }
            Change::Update { version, .. } => git.fetch(version).and_then(|()| git.switch(version))?,
            Change::Submodules { .. } => {
                if git.update_submodules()? {
                    report.returns.submodules_changed = Some(true);
                }
            }
            Change::Archive { .. } => {
                if let Some(path) = git.path(&self.archive) {
                    git.write_archive(&path, door)?;
                }
            }
        }
        Ok(())
    }

    fn took_effect(&self, _: &Change, _: &Context, report: &Report<Self::Returns>) -> bool {
        report.returns.submodules_changed()
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        // A commit may have been named by its first digits.
        if let (Intent::Apply, Some(Version::Commit(name)), true) = (context.intent, &seen.version, report.changed()) {
            report.returns.after =
                Git::new(self, context).and_then(|git| git.commit_of(name)).ok().flatten().or(Some(name.clone()));
        }
    }

    fn describe_failure(git: &Output, returns: &mut Self::Returns) {
        (returns.rc, returns.stdout, returns.stderr) =
            (Some(git.rc), Some(git.stdout.clone()), Some(git.stderr.clone()));
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        self.dest
            .iter()
            .chain(&self.archive)
            .map(|path| Claim::File(expand::claimed_through_link(path, environment)))
            .collect()
    }
}

impl Healable for proto::Git {
    fn healing(&self) -> Healing {
        Healing::Uncovered("a checkout needs its remote")
    }
}
