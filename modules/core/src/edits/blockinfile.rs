//! `blockinfile`: lines between two markers.

use std::path::Path;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::text::{self, unended};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};
use proto::Presence;

use super::{DiffShape, IfMissing, Target, TextEdit, Written};
use crate::driver::report::Report;

impl TextEdit for proto::BlockInFile {
    type Returns = proto::BlockInFileResult;

    const DIFF: DiffShape = DiffShape::ContentAndAttributes;

    fn target(&self) -> Target<'_> {
        let if_missing = match self.state() {
            _ if !self.create() => IfMissing::Fail,
            Presence::Absent => IfMissing::Pass,
            _ => IfMissing::Create,
        };
        let (attributes, validate) = (self.file_attributes.as_ref(), self.validate.as_deref());
        Target { path: self.path(), attributes, if_missing, follow: true, backup: self.backup(), validate }
    }

    fn check(&self) -> Result<()> {
        for pattern in self.insertafter.iter().chain(&self.insertbefore) {
            Regex::new(pattern, Flags::default())?;
        }
        Ok(())
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        text::edit_as(self.encoding.as_deref(), content, |before| {
            let after = text::as_unix(before, |text| place(self, text))?;
            report.msg = Some(String::from(if after == before {
                ""
            } else if self.state() == Presence::Absent || self.block().is_empty() {
                "Block removed"
            } else if before.is_empty() && self.create() {
                "File created"
            } else {
                "Block inserted"
            }));
            Ok(after)
        })
    }

    fn no_file_message(&self, path: &Path) -> String {
        format!("File {} not present", path.display())
    }

    fn removed_part(&self) -> Option<String> {
        (self.state() == Presence::Absent).then(|| TextEdit::key(self))
    }

    fn key(&self) -> String {
        markers(self).0
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        match written {
            Written::Refused { rc } => returns.rc = Some(rc),
            Written::BackedUp(kept) => returns.backup_file = Some(kept),
            Written::Finished(_) => {}
        }
    }
}

fn markers(task: &proto::BlockInFile) -> (String, String) {
    let marker = task.marker.as_deref().unwrap_or("# {mark} ANSIBLE MANAGED BLOCK");
    let (begin, end) = (task.marker_begin.as_deref().unwrap_or("BEGIN"), task.marker_end.as_deref().unwrap_or("END"));
    (marker.replace("{mark}", begin), marker.replace("{mark}", end))
}

fn place(task: &proto::BlockInFile, content: &str) -> Result<String> {
    let mut lines = text::lines(content);
    let (begin, end) = markers(task);
    let last = |marker: &str| lines.iter().rposition(|line| unended(line) == marker);
    let index = match (last(&begin), last(&end)) {
        (Some(first), Some(last)) if first > last => {
            refuse!(
                "'{begin}' on line {} has no '{end}' after it: repair the markers, so that no other text is lost",
                first + 1
            )
        }
        (Some(first), Some(last)) => {
            lines.drain(first..=last);
            first
        }
        _ => new_place(task, content, &lines)?.min(lines.len()),
    };
    text::end_line_before(&mut lines, index);
    if task.state() == Presence::Absent {
        return Ok(lines.concat());
    }
    let (before, after) = lines.split_at(index);
    let blank = |wanted: bool, neighbour: Option<&String>| {
        if wanted && neighbour.is_some_and(|line| line != "\n") { "\n" } else { "" }
    };
    let block = match task.block() {
        "" => String::new(),
        block => format!("{begin}\n{}\n{end}\n", block.strip_suffix('\n').unwrap_or(block)),
    };
    let (above, below) = (blank(task.prepend_newline(), before.last()), blank(task.append_newline(), after.first()));
    Ok([&before.concat(), above, &block, below, &after.concat()].concat())
}

fn new_place(task: &proto::BlockInFile, content: &str, lines: &[String]) -> Result<usize> {
    let (pattern, after) = match (task.insertafter.as_deref(), task.insertbefore.as_deref()) {
        (None | Some("EOF"), None) => return Ok(lines.len()),
        (None | Some("EOF"), Some("BOF")) => return Ok(0),
        (None | Some("EOF"), Some(pattern)) => (pattern, false),
        (Some(pattern), _) => (pattern, true),
    };
    let regex = Regex::new(pattern, Flags::default())?;
    let flags = pattern.strip_prefix("(?").and_then(|rest| rest.split_once(')')).map_or("", |(flags, _)| flags);
    let mut anchor = None;
    if flags.contains('m') && flags.chars().all(|flag| flag.is_ascii_alphabetic()) {
        let offset = regex.search(content)?.map(|found| if after { found.end() } else { found.start() });
        anchor = offset.map(|offset| content[..offset].matches('\n').count());
    } else {
        for (index, line) in lines.iter().enumerate() {
            anchor = regex.is_match(line)?.then_some(index).or(anchor);
        }
    }
    Ok(anchor.map_or(lines.len(), |anchor| anchor + usize::from(after)))
}
