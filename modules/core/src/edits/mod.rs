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
use hostwright_host::foresight;
use hostwright_host::text_file::TextFile;
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use serde_json::json;

use crate::driver::healing::{Healing, PathWish, Want};
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::files::returned_diff::{self, Extent};
use crate::value::to_value;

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

    const DIFF: DiffShape = DiffShape::AsShown;
    /// Whether `msg` also says that the attributes change.
    const MENTIONS_ATTRIBUTES: bool = true;
    /// Whether it may change what an edit with another key has put in. A removal always may.
    const SEARCHES_ALL: bool = false;

    fn target(&self) -> Target<'_>;

    /// Refuses arguments that are wrong whatever the file holds, and whether or not it exists.
    fn check(&self) -> Result<()> {
        Ok(())
    }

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

    /// For [`IfMissing::Pass`].
    fn no_file_message(&self, _path: &Path) -> String {
        "file not present".into()
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

/// What a registered result has as its `diff`.
#[derive(Clone, Copy, PartialEq)]
pub enum DiffShape {
    /// What `--diff` shows.
    AsShown,
    /// The content, if `--diff` shows a change of it.
    ChangedContent,
    /// The content, changed or not.
    Content,
    /// A list of that and the attributes.
    ContentAndAttributes,
}

pub struct Observed {
    file: TextFile,
    extent: Extent,
    is_preview: bool,
}

/// What there is to return about the file.
pub enum Written<'a> {
    Refused { rc: i32 },
    BackedUp(String),
    Finished(&'a Path),
}

impl<E: TextEdit> StateModule for E {
    type Observed = Observed;
    type Change = Change;
    type Returns = E::Returns;

    fn observe(&self, context: &Context) -> Result<Observed> {
        self.check()?;
        let target = self.target();
        let file = TextFile::observe(target.path, target.follow, Wanted::look_up(target.attributes)?, context)?;
        if E::SEARCHES_ALL || self.removed_part().is_some() {
            foresight::note_content(&file.shown, context);
        }
        Ok(Observed { file, extent: Extent::of(context), is_preview: context.intent == Intent::Preview })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let file = &seen.file;
        let (target, shown) = (self.target(), file.shown.display());
        if file.node.as_ref().is_some_and(|node| node.kind == Kind::Folder) {
            self.returns(Written::Refused { rc: 256 }, &mut report.returns);
            refuse!("Path {shown} is a directory !");
        }
        if file.node.is_none() && target.if_missing == IfMissing::Fail {
            self.returns(Written::Refused { rc: 257 }, &mut report.returns);
            return Err(Failure::lacks_file(&file.shown, format!("Destination {shown} does not exist !")));
        }
        if file.node.is_none() && target.if_missing == IfMissing::Pass {
            report.msg = Some(self.no_file_message(&file.shown));
            return Ok(Vec::new());
        }
        let edited = self.edit(file.content.as_deref().unwrap_or_default(), report)?;
        report.returned_diff = diff_to_return(E::DIFF, seen, &edited);
        if file.content.is_none() && edited.is_empty() && target.if_missing == IfMissing::CreateUnlessEmpty {
            return Ok(Vec::new());
        }
        let mut changes = file.rewrite(edited, target.backup, target.validate)?;
        file.check_names(&mut report.unmet)?;
        let Some(adjust) = file.adjust() else { return Ok(changes) };
        if E::MENTIONS_ATTRIBUTES {
            let edit = report.msg.take().filter(|_| !changes.is_empty()).map(|msg| format!("{msg} and "));
            report.msg = Some(edit.unwrap_or_default() + "ownership, perms or SE linux context changed");
        }
        // A write brings the attributes with it.
        if changes.is_empty() {
            changes.push(adjust);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context).deleting_key(self.removed_part())]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        if let Some(kept) = change.apply(door)? {
            self.returns(Written::BackedUp(kept), &mut report.returns);
        }
        Ok(())
    }

    fn describe(&self, Observed { file, .. }: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returned_diff = None;
            return;
        }
        if file.node.is_none() && self.target().if_missing == IfMissing::Pass && E::DIFF != DiffShape::AsShown {
            return;
        }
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

fn diff_to_return(
    shape: DiffShape,
    Observed { file, extent, is_preview }: &Observed,
    edited: &[u8],
) -> Option<proto::Value> {
    let (path, sides) = (from_os(&file.shown), [file.content.as_deref().unwrap_or_default(), edited]);
    let content = || returned_diff::content(&format!("{path} (content)"), sides, *extent);
    Some(to_value(match shape {
        _ if *extent == Extent::Nothing => return None,
        DiffShape::AsShown => return None,
        DiffShape::ChangedContent if *extent == Extent::Whole && sides[0] != sides[1] => {
            returned_diff::content(&path, sides, *extent)
        }
        DiffShape::ChangedContent => return returned_diff::none(),
        DiffShape::Content => content(),
        // A file that has not been made has no attributes.
        DiffShape::ContentAndAttributes if *is_preview && file.node.is_none() => content(),
        DiffShape::ContentAndAttributes => {
            json!([content(), returned_diff::attributes(&file.shown, file.adjust().as_ref())])
        }
    }))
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
