//! Modules that edit part of a text file. Each is a pure function from bytes to bytes; the rest is shared, here.

mod blockinfile;
mod ini_file;
mod lineinfile;
mod replace;
#[cfg(test)]
mod tests;

use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::node::Kind;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;

use crate::driver::healing::{Healing, PathWish, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// The file to edit, and how.
pub struct Target<'a> {
    pub path: &'a str,
    pub attributes: Option<&'a proto::FileAttributes>,
    pub if_missing: IfMissing,
    /// Edit what a link points to, rather than put a file in its place.
    pub follow: bool,
    pub backup: bool,
    pub validate: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Fail,
    Create,
    CreateUnlessEmpty,
    Pass,
}

pub trait TextEdit {
    type Returns: Default;

    fn target(&self) -> Target<'_>;

    /// The new content. A missing file that may be made comes as an empty one.
    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>>;

    /// What sets this edit's part of the file apart from that of others.
    fn key(&self) -> String;

    /// If it takes that part out: its name for the effect, which must hold nothing that could be a secret.
    fn removed_part(&self) -> Option<String> {
        None
    }

    /// Fills in the return values, whose names differ from module to module.
    fn returns(&self, written: Written, returns: &mut Self::Returns);

    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

/// What there is to return about the file.
pub enum Written<'a> {
    Refused { rc: i32 },
    BackedUp(String),
    Finished(&'a Path),
}

impl<E: TextEdit> StateModule for E {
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
        file.check_names(&mut report.unmet)?;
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

    fn effects(&self, change: &Change, _: &TextFile, context: &Context) -> Vec<Effect> {
        vec![change.effect(context).deleting_key(self.removed_part())]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        if let Some(kept) = change.apply(door)? {
            self.returns(Written::BackedUp(kept), &mut report.returns);
        }
        Ok(())
    }

    fn describe(&self, file: &TextFile, _: &Context, report: &mut Report<Self::Returns>) {
        self.returns(Written::Finished(&file.shown), &mut report.returns);
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let Target { path, follow, .. } = self.target();
        let path =
            if follow { expand::claimed_through_link(path, environment) } else { expand::claimed(path, environment) };
        vec![Claim::FileKey(proto::FileKey { path, key: self.key() })]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl<E: TextEdit> Healable for E {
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

    fn path_wish(&self) -> Option<PathWish<'_>> {
        let Target { attributes, validate, .. } = self.target();
        Some(PathWish { want: Want::Edited, attributes, validate })
    }
}
