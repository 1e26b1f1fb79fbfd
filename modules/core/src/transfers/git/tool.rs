//! Running `git` for a task, and asking a remote what a version names.

use std::path::PathBuf;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{self, Program};
use hostwright_host::{Context, expand, words};
use hostwright_proto as proto;
use hostwright_web::GitLogin;

pub(super) struct Git<'a> {
    pub(super) task: &'a proto::Git,
    pub(super) context: &'a Context<'a>,
    pub(super) dest: PathBuf,
    /// Without its login, which is in `variables`.
    pub(super) repo: String,
    variables: Vec<(String, String)>,
}

/// What `version` turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Branch {
        name: String,
        commit: String,
    },
    Tag {
        name: String,
        commit: String,
    },
    /// Perhaps abbreviated, or any other name that the checkout may know after a fetch.
    Commit(String),
}

impl Version {
    pub(super) fn commit(&self) -> &str {
        let (Self::Branch { commit, .. } | Self::Tag { commit, .. } | Self::Commit(commit)) = self;
        commit
    }
}

impl<'a> Git<'a> {
    pub(super) fn new(task: &'a proto::Git, context: &'a Context<'a>) -> Result<Self> {
        let named = [task.repo(), task.version(), task.remote(), task.refspec()];
        if let Some(text) = named.iter().find(|text| text.starts_with('-')) {
            refuse!("git would take '{text}' for an option");
        }
        // git ignores `depth` for a plain path.
        let repo = match task.repo().starts_with(['/', '~']) {
            true => format!("file://{}", expand::text(task.repo(), context.environment)),
            false => task.repo().into(),
        };
        let GitLogin { address: repo, variables } =
            GitLogin::of(&repo, context.environment).map_err(|error| error.to_string())?;
        let dest = expand::path(task.dest(), context.environment);
        Ok(Self { task, context, dest: std::path::absolute(&dest).unwrap_or(dest), repo, variables })
    }

    pub(super) fn outside(&self) -> Result<Program<'a>> {
        let (task, environment) = (self.task, self.context.environment);
        let name = task.executable.as_deref().map_or_else(|| "git".into(), |path| expand::text(path, environment));
        let git = match task.umask.as_ref().and_then(|mask| mask.kind.as_ref()) {
            None => Program::tool(&name, self.context)?,
            Some(proto::mode::Kind::Bits(bits)) => Program::tool("sh", self.context)?
                .args(["-c", r#"umask "$0" && exec "$@""#, &format!("{bits:o}")])
                .arg(program::find(&name, self.context).unwrap_or_else(|| name.into())),
            Some(_) => refuse!("umask must be an octal number"),
        };
        let mut options = vec!["-o".to_owned(), "BatchMode=yes".into()];
        let checking = [(task.accept_hostkey(), "no"), (task.accept_newhostkey(), "accept-new")];
        options.extend(checking.iter().filter(|(on, _)| *on).map(|(_, how)| format!("-oStrictHostKeyChecking={how}")));
        if let Some(key) = &task.key_file {
            options.extend(["-i".into(), expand::text(key, environment), "-oIdentitiesOnly=yes".into()]);
        }
        let ssh = ["GIT_SSH_COMMAND", "GIT_SSH"].iter().find_map(|name| expand::variable(name, environment));
        let ssh = format!("{} {} {}", ssh.as_deref().unwrap_or("ssh"), task.ssh_opts(), words::join(&options));
        let git = self.variables.iter().fold(git, |git, (name, value)| git.env(name, value));
        // Else even `git status` writes the index.
        Ok(git.env("GIT_SSH_COMMAND", ssh).env("GIT_TERMINAL_PROMPT", "0").env("GIT_OPTIONAL_LOCKS", "0"))
    }

    /// In the checkout.
    pub(super) fn program(&self, arguments: &[&str]) -> Result<Program<'a>> {
        Ok(self.outside()?.folder(&self.dest).args(arguments))
    }

    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.program(arguments)?.check()?.stdout.trim_end().into())
    }

    /// None if git says no.
    pub(super) fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = self.program(arguments)?.run()?;
        Ok((output.rc == 0).then(|| output.stdout.trim_end().into()))
    }

    pub(super) fn commit_of(&self, name: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")])
    }

    /// `head` stands for `HEAD`, if it is given.
    pub(super) fn resolve(&self, head: Option<&str>) -> Result<Version> {
        let version = head.filter(|_| self.task.version() == "HEAD").unwrap_or(self.task.version());
        let names = [version.into(), format!("{version}^{{}}"), "HEAD".into()];
        let listed = self.outside()?.args(["ls-remote", "--symref", "--", &self.repo]).args(names).check()?;
        Ok(parse(&listed.stdout, version))
    }
}

fn parse(listing: &str, version: &str) -> Version {
    let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
    let find = |name: &str| {
        rows().find(|(value, own)| *own == name && !value.starts_with("ref:")).map(|(commit, _)| commit.to_owned())
    };
    let default = rows().find_map(|(value, name)| value.strip_prefix("ref: refs/heads/").filter(|_| name == "HEAD"));
    let tag = format!("refs/tags/{version}");
    match (default.filter(|_| version == "HEAD").zip(find("HEAD")), find(&format!("refs/heads/{version}"))) {
        (Some((name, commit)), _) => Version::Branch { name: name.into(), commit },
        (_, Some(commit)) => Version::Branch { name: version.into(), commit },
        _ => match find(&format!("{tag}^{{}}")).or_else(|| find(&tag)) {
            Some(commit) => Version::Tag { name: version.into(), commit },
            None => Version::Commit(find(version).unwrap_or_else(|| version.into())),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_branches_tags_and_commits_apart() {
        let listing =
            "ref: refs/heads/main\tHEAD\na1\tHEAD\nb2\trefs/heads/x/v1\nc3\trefs/tags/v1\nd4\trefs/tags/v1^{}\n";
        assert_eq!(parse(listing, "HEAD"), Version::Branch { name: "main".into(), commit: "a1".into() });
        assert_eq!(parse(listing, "x/v1"), Version::Branch { name: "x/v1".into(), commit: "b2".into() });
        assert_eq!(parse(listing, "v1"), Version::Tag { name: "v1".into(), commit: "d4".into() });
        assert_eq!(parse(listing, "e5"), Version::Commit("e5".into()));
    }
}
