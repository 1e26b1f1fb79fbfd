//! Modules that edit part of a text file. Each is a pure function from bytes to bytes; the rest is shared, here.

mod blockinfile;
mod ini_file;
mod lineinfile;
mod replace;
#[cfg(test)]
mod tests;
pub(crate) mod text;

use std::path::{Path, PathBuf};

use hostwright_proto as proto;

use crate::driver::{Claim, Module, Report};
use crate::failure::{Failure, Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::{Change, Content, Write};
use crate::files::links;
use crate::files::node::{self, Kind, Node};
use crate::host::expand;
use crate::{Context, Environment, Healing};

pub(crate) trait TextEdit {
    type Returns: Default;

    fn target(&self) -> Target<'_>;

    /// The new content. A missing file that may be made comes as an empty one.
    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>>;

    /// What sets this edit's part of the file apart from that of others.
    fn key(&self) -> String;

    /// Fills in the return values, whose names differ from module to module.
    fn returns(&self, written: Written, returns: &mut Self::Returns);

    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

/// The file to edit, and how.
pub(crate) struct Target<'a> {
    pub(crate) path: &'a str,
    pub(crate) attributes: Option<&'a proto::FileAttributes>,
    pub(crate) if_missing: IfMissing,
    /// Edit what a link points to, rather than put a file in its place.
    pub(crate) follow: bool,
    pub(crate) backup: bool,
    pub(crate) validate: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Fail,
    Create,
    CreateUnlessEmpty,
    Pass,
}

/// What there is to return about the file.
pub(crate) enum Written<'a> {
    Refused { rc: i32 },
    BackedUp(String),
    Finished(&'a Path),
}

/// A text file as it was found.
pub(crate) struct TextFile {
    shown: PathBuf,
    path: PathBuf,
    node: Option<Node>,
    /// `None` if there is no regular file to read.
    pub(crate) content: Option<Vec<u8>>,
    missing_folders: Vec<PathBuf>,
    wanted: Wanted,
}

impl TextFile {
    pub(crate) fn observe(path: &str, follow: bool, wanted: Wanted, context: &Context) -> Result<Self> {
        let shown = expand::path(path, context.environment);
        let path = if follow { links::followed(&shown)? } else { shown.clone() };
        let node = wanted.observe(&path, context)?;
        // Its content is read through a link even where the link is then replaced.
        let content = links::read(&path, text::LIMIT)?;
        let missing_folders = if node.is_none() { node::missing_folders(node::parent(&path)) } else { Vec::new() };
        Ok(Self { shown, path, node, content, missing_folders, wanted })
    }

    /// The change, if any, that gives the file as it is the wanted attributes.
    pub(crate) fn adjust(&self) -> Option<Change> {
        Change::adjust(&self.path, self.node.as_ref()?, &self.wanted)
    }

    pub(crate) fn check_names<R>(&self, report: &mut Report<R>) -> Result<()> {
        self.wanted.check_names(self.node.is_some(), report)
    }

    /// The changes that give it this content, which are none if it has it.
    pub(crate) fn rewrite(&self, content: Vec<u8>, backup: bool, validate: Option<&str>) -> Result<Vec<Change>> {
        if self.node.as_ref().is_some_and(|node| matches!(node.kind, Kind::Folder | Kind::Special)) {
            refuse!("Path {} is not a regular file", self.shown.display());
        }
        if Some(&content) == self.content.as_ref() {
            return Ok(Vec::new());
        }
        let mut changes = Change::make_folders(&self.missing_folders, &Wanted::default());
        changes.push(Change::Write(Write {
            path: self.path.clone(),
            content: Content::Bytes(content),
            old: self.node.clone(),
            wanted: self.wanted.clone(),
            backup,
            validate: validate.map(Into::into),
        }));
        Ok(changes)
    }
}

impl<E: TextEdit> Module for E {
    type Observed = TextFile;
    type Change = Change;
    type Returns = E::Returns;

    fn observe(&self, context: &Context) -> Result<TextFile> {
        let target = self.target();
        TextFile::observe(target.path, target.follow, Wanted::look_up(target.attributes)?, context)
    }

    fn decide(&self, file: &TextFile, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (target, shown) = (self.target(), file.shown.display());
        if file.node.as_ref().is_some_and(|node| node.kind == Kind::Folder) {
            self.returns(Written::Refused { rc: 256 }, &mut report.returns);
            refuse!("Path {shown} is a directory !");
        }
        if file.node.is_none() && target.if_missing == IfMissing::Fail {
            self.returns(Written::Refused { rc: 257 }, &mut report.returns);
            return Err(Failure::missing(format!("Destination {shown} does not exist !")));
        }
        if file.node.is_none() && target.if_missing == IfMissing::Pass {
            report.msg = Some("file not present".into());
            return Ok(Vec::new());
        }
        let edited = self.edit(file.content.as_deref().unwrap_or_default(), report)?;
        if file.content.is_none() && edited.is_empty() && target.if_missing == IfMissing::CreateUnlessEmpty {
            return Ok(Vec::new());
        }
        let mut changes = file.rewrite(edited, target.backup, target.validate)?;
        file.check_names(report)?;
        if let Some(adjust) = file.adjust() {
            let msg = report.msg.get_or_insert_default();
            if changes.is_empty() {
                // A write brings the attributes with it.
                changes.push(adjust);
                msg.clear();
            } else {
                msg.push_str(" and ");
            }
            msg.push_str("ownership, perms or SE linux context changed");
        }
        Ok(changes)
    }

    fn apply(&self, change: &Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        if let Some(kept) = change.apply(context)? {
            self.returns(Written::BackedUp(kept), &mut report.returns);
        }
        Ok(())
    }

    fn diff(&self, change: &Change, context: &Context) -> Option<proto::Diff> {
        Some(change.diff(context))
    }

    fn describe(&self, file: &TextFile, _: &Context, report: &mut Report<Self::Returns>) {
        self.returns(Written::Finished(&file.shown), &mut report.returns);
    }

    fn healing(&self) -> Healing {
        TextEdit::healing(self)
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let target = self.target();
        Some(match (content, target.if_missing) {
            (None, IfMissing::Fail) => Err(Failure::missing(format!("{} is missing", target.path))),
            (None, IfMissing::Pass) => Ok(None),
            _ => self.edit(content.unwrap_or_default(), &mut Report::default()).map(|edited| {
                let is_needless = content.is_none() && target.if_missing == IfMissing::CreateUnlessEmpty;
                Some(edited).filter(|edited| !(is_needless && edited.is_empty()))
            }),
        })
    }

    fn edit_target(&self) -> Option<Target<'_>> {
        Some(self.target())
    }

    fn drift(&self, change: &Change) -> Option<String> {
        Some(change.drift())
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let Target { path, follow, .. } = self.target();
        let path =
            if follow { expand::claimed_through_link(path, environment) } else { expand::claimed(path, environment) };
        vec![Claim::FileKey(proto::FileKey { path, key: self.key() })]
    }
}
