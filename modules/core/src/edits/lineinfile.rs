//! `lineinfile`: one line, present or absent.

use hostwright_host::failure::{Result, refuse};
use hostwright_host::text::{self, unended};
use hostwright_proto as proto;
use hostwright_pyregex::{Flags, Regex};
use proto::Presence;

use super::{DiffShape, IfMissing, Target, TextEdit, Written};
use crate::driver::report::Report;

impl TextEdit for proto::LineInFile {
    type Returns = proto::LineInFileResult;

    const DIFF: DiffShape = DiffShape::ContentAndAttributes;

    fn target(&self) -> Target<'_> {
        let if_missing = match self.state() {
            Presence::Absent => IfMissing::Pass,
            _ if self.create() => IfMissing::CreateUnlessEmpty,
            _ => IfMissing::Fail,
        };
        let (attributes, validate) = (self.file_attributes.as_ref(), self.validate.as_deref());
        Target { path: self.path(), attributes, if_missing, follow: true, backup: self.backup(), validate }
    }

    fn check(&self) -> Result<()> {
        if self.state() == Presence::Absent {
            if [&self.line, &self.regexp, &self.search_string].iter().all(|given| given.is_none()) {
                refuse!("one of line, search_string, or regexp is required with state=absent");
            }
            return Ok(());
        }
        anchor_pattern(self).map(drop)
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        text::edit_as(self.encoding.as_deref(), content, |content| edit(self, content, report))
    }

    fn removed_part(&self) -> Option<String> {
        (self.state() == Presence::Absent).then(|| "lines".into())
    }

    fn key(&self) -> String {
        self.regexp.as_ref().or(self.search_string.as_ref()).or(self.line.as_ref()).cloned().unwrap_or_default()
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        match written {
            Written::Refused { rc } => returns.rc = Some(rc),
            Written::BackedUp(kept) => returns.backup = Some(kept),
            Written::Finished(_) => drop(returns.backup.get_or_insert_default()),
        }
    }
}

fn edit(task: &proto::LineInFile, content: &str, report: &mut Report<proto::LineInFileResult>) -> Result<String> {
    if [&task.regexp, &task.search_string].iter().any(|pattern| pattern.as_deref() == Some("")) {
        report.warnings.push("an empty regexp or search_string matches every line of the file".into());
    }
    let regexp = task.regexp.as_deref().map(|regexp| Regex::new(regexp, Flags::default())).transpose()?;
    let mut lines = text::lines(content);
    let mut matching = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let matches = match (&regexp, &task.search_string) {
            (Some(regexp), _) => regexp.is_match(line)?,
            (None, Some(wanted)) => line.contains(wanted),
            (None, None) => task.state() == Presence::Absent && task.line.as_deref() == Some(unended(line)),
        };
        if matches {
            matching.push(index);
        }
    }
    report.msg = Some(if task.state() == Presence::Absent {
        matching.iter().for_each(|index| lines[*index].clear());
        report.returns.found = Some(matching.len() as u64);
        if matching.is_empty() { String::new() } else { format!("{} line(s) removed", matching.len()) }
    } else {
        let chosen = if task.firstmatch() { matching.first() } else { matching.last() };
        place(task, &mut lines, chosen.copied(), regexp.as_ref())?.into()
    });
    Ok(lines.concat())
}

/// Puts the line in place of the `matched` one, or else where it belongs. Returns what was done.
fn place(
    task: &proto::LineInFile,
    lines: &mut Vec<String>,
    matched: Option<usize>,
    regexp: Option<&Regex>,
) -> Result<&'static str> {
    let Some(line) = task.line.as_deref() else { refuse!("line is required with state=present") };
    if task.backrefs() && regexp.is_none() {
        refuse!("regexp is required with backrefs=true");
    }
    let (existing, anchor) = if matched.is_some() { (matched, None) } else { survey(task, lines, line)? };
    if let Some(index) = existing {
        let found =
            regexp.filter(|_| task.backrefs()).map(|regexp| regexp.search(&lines[index])).transpose()?.flatten();
        let mut new = found.map_or_else(|| Ok(line.to_owned()), |found| found.expand(line))?;
        if !new.ends_with('\n') {
            new.push('\n');
        }
        return Ok(if std::mem::replace(&mut lines[index], new) == lines[index] { "" } else { "line replaced" });
    }
    let index = match anchor {
        _ if task.backrefs() => return Ok(""),
        _ if task.insertbefore() == "BOF" || task.insertafter() == "BOF" => 0,
        Some(anchor) if task.insertafter().is_empty() => anchor,
        Some(anchor) if lines.get(anchor + 1).is_some_and(|next| unended(next) == line) => return Ok(""),
        Some(anchor) => anchor + 1,
        None => lines.len(),
    };
    text::end_line_before(lines, index);
    lines.insert(index, format!("{line}\n"));
    Ok("line added")
}

fn anchor_pattern(task: &proto::LineInFile) -> Result<Option<Regex>> {
    Ok(match (task.insertafter(), task.insertbefore()) {
        ("" | "BOF" | "EOF", "" | "BOF") => None,
        ("" | "BOF" | "EOF", pattern) | (pattern, _) => Some(Regex::new(pattern, Flags::default())?),
    })
}

/// Where the very line is already, and which line a new one would go beside.
fn survey(task: &proto::LineInFile, lines: &[String], wanted: &str) -> Result<(Option<usize>, Option<usize>)> {
    let pattern = anchor_pattern(task)?;
    let (mut existing, mut anchor) = (None, None);
    for (index, line) in lines.iter().enumerate() {
        if unended(line) == wanted {
            existing = Some(index);
        } else if let Some(pattern) = &pattern
            && pattern.is_match(line)?
        {
            anchor = Some(index);
            if task.firstmatch() {
                break;
            }
        }
    }
    Ok((existing, anchor))
}
