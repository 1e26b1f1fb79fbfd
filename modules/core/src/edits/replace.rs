//! `replace`: every match of a regular expression.

use std::ops::Range;

use hostwright_host::failure::Result;
use hostwright_host::text;
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};

use super::{DiffShape, IfMissing, Target, TextEdit, Written};
use crate::driver::report::Report;

impl TextEdit for proto::Replace {
    type Returns = proto::ReplaceResult;

    const DIFF: DiffShape = DiffShape::ChangedContent;

    const SEARCHES_ALL: bool = true;

    fn target(&self) -> Target<'_> {
        let (attributes, validate) = (self.file_attributes.as_ref(), self.validate.as_deref());
        Target {
            path: self.path(),
            attributes,
            if_missing: IfMissing::Fail,
            follow: true,
            backup: self.backup(),
            validate,
        }
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        let regexp = Regex::new(self.regexp(), Flags { multiline: true, ..Flags::default() })?;
        report.returns.rc = Some(0);
        text::edit_as(self.encoding.as_deref(), content, |text| {
            let Some(span) = section(self, text)? else {
                report.msg = Some("Pattern for before/after params did not match the given file".into());
                return Ok(text.into());
            };
            let (new, count) = regexp.sub(self.replace(), &text[span.clone()], 0)?;
            report.msg =
                Some(if new == text[span.clone()] { String::new() } else { format!("{count} replacements made") });
            Ok([&text[..span.start], &new, &text[span.end..]].concat())
        })
    }

    fn key(&self) -> String {
        [self.after(), self.regexp(), self.before()].join("\n").trim_matches('\n').to_owned()
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        match written {
            Written::Refused { rc } => returns.rc = Some(rc),
            Written::BackedUp(kept) => returns.backup_file = Some(kept),
            Written::Finished(_) => {}
        }
    }
}

/// The part of the text between `after` and `before`.
fn section(task: &proto::Replace, text: &str) -> Result<Option<Range<usize>>> {
    let (after, before) = (task.after(), task.before());
    let between = match (after, before) {
        ("", "") => return Ok(Some(0..text.len())),
        ("", _) | (_, "") => ".*",
        _ => ".*?",
    };
    let regex =
        Regex::new(&format!("{after}(?P<between>{between}){before}"), Flags { dot_all: true, ..Flags::default() })?;
    Ok(regex.search(text)?.and_then(|found| found.span(regex.group_index("between")?)))
}
