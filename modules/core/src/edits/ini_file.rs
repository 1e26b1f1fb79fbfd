//! `ini_file`: an option or a section, with the rest of the file left as it is.

use std::ops::Range;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::node;
use hostwright_host::text;
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use proto::Presence;

use super::{DiffShape, IfMissing, Target, TextEdit, Written};
use crate::driver::report::Report;

const BLANKS: [char; 2] = [' ', '\t'];

impl TextEdit for proto::IniFile {
    type Returns = proto::IniFileResult;

    const DIFF: DiffShape = DiffShape::Content;
    const MENTIONS_ATTRIBUTES: bool = false;

    fn target(&self) -> Target<'_> {
        let if_missing = if self.create.unwrap_or(true) { IfMissing::CreateUnlessEmpty } else { IfMissing::Fail };
        let attributes = self.file_attributes.as_ref();
        Target {
            path: self.path(),
            attributes,
            if_missing,
            follow: self.follow(),
            backup: self.backup(),
            validate: None,
        }
    }

    fn check(&self) -> Result<()> {
        if self.section_has_values.iter().any(|condition| condition.value.is_some() && !condition.values.is_empty()) {
            refuse!("an entry of section_has_values takes value or values, not both");
        }
        Ok(())
    }

    fn edit(&self, content: &[u8], report: &mut Report<Self::Returns>) -> Result<Vec<u8>> {
        let mut values = Vec::new();
        for value in self.value.iter().chain(self.values.iter().flat_map(|list| &list.items)) {
            if !values.contains(&value.as_str()) {
                values.push(value.as_str());
            }
        }
        if self.state() != Presence::Absent && !self.allow_no_value() && values.is_empty() {
            refuse!("Parameter 'value(s)' must be defined if state=present and allow_no_value=False.");
        }
        let before = text::decode(content);
        let (mark, body) = before.split_at(if before.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 });
        let after = text::as_unix(body, |body| {
            // As in Ansible, a new file starts with a blank line.
            let mut lines = text::lines(if body.is_empty() { "\n" } else { body });
            let count = lines.len();
            text::end_line_before(&mut lines, count);
            let mut editor = Editor { task: self, lines, msg: "OK" };
            editor.edit(values);
            report.msg = Some(editor.msg.into());
            Ok(if body.is_empty() && editor.msg == "OK" { String::new() } else { editor.lines.concat() })
        })?;
        Ok(text::encode(&[mark, &after].concat()))
    }

    fn removed_part(&self) -> Option<String> {
        (self.state() == Presence::Absent).then(|| format!("[{}] {}", self.section(), self.option()))
    }

    fn key(&self) -> String {
        let key = format!("[{}] {}", self.section(), self.option());
        let values = self.value.iter().chain(self.values.iter().flat_map(|list| &list.items));
        let own_values = values.filter(|_| self.exclusive == Some(false));
        own_values.fold(key, |key, value| format!("{key}={value}"))
    }

    fn returns(&self, written: Written, returns: &mut Self::Returns) {
        match written {
            Written::Refused { rc } => returns.rc = Some(rc),
            Written::BackedUp(kept) => returns.backup_file = Some(kept),
            Written::Finished(path) => (returns.path, returns.info) = (Some(from_os(path)), node::info(path)),
        }
    }
}

/// A line that sets an option.
struct Setting<'a> {
    commented: bool,
    /// `None` if the line has no `=`.
    value: Option<&'a str>,
}

fn setting<'a>(line: &'a str, option: &str) -> Option<Setting<'a>> {
    let line = text::unended(line).trim_start_matches(BLANKS);
    let uncommented = line.strip_prefix(['#', ';']).filter(|_| !line.starts_with(option));
    let rest = uncommented.unwrap_or(line).trim_start_matches(BLANKS).strip_prefix(option)?.trim_start_matches(BLANKS);
    let value = if rest.is_empty() { None } else { Some(rest.strip_prefix('=')?.trim_start_matches(BLANKS)) };
    Some(Setting { commented: uncommented.is_some(), value })
}

/// The value of a line that sets the option and is not a comment.
fn active_value<'a>(line: &'a str, option: &str) -> Option<&'a str> {
    setting(line, option).filter(|setting| !setting.commented).map(|setting| setting.value.unwrap_or_default())
}

fn accepted_values(condition: &proto::IniCondition) -> Vec<&str> {
    condition.value.iter().chain(&condition.values).map(String::as_str).collect()
}

struct Editor<'a> {
    task: &'a proto::IniFile,
    /// A removed line is emptied, so that the others keep their numbers.
    lines: Vec<String>,
    msg: &'static str,
}

impl<'a> Editor<'a> {
    fn edit(&mut self, values: Vec<&'a str>) {
        let option = self.task.option();
        match (self.section(), self.task.state() == Presence::Absent) {
            (None, true) => {}
            (None, false) => self.add_section(values),
            (Some(section), true) if option.is_empty() => self.remove(section, "section removed"),
            (Some(section), true) => {
                let exclusive = self.task.exclusive.unwrap_or(true);
                let goes = |index: &usize| {
                    active_value(&self.lines[*index], option).is_some_and(|value| exclusive || values.contains(&value))
                };
                self.remove(section.filter(goes).collect::<Vec<_>>(), "option changed");
            }
            (Some(_), false) if option.is_empty() => {}
            (Some(section), false) => self.set(section, values),
        }
    }

    /// The lines of the first section that fits, its heading included.
    fn section(&self) -> Option<Range<usize>> {
        let count = self.lines.len();
        let next_heading =
            |from: usize| (from..count).find(|index| self.lines[*index].starts_with('[')).unwrap_or(count);
        let name = self.task.section().trim();
        let is_named = |line: &str| {
            let rest = line.strip_prefix('[').and_then(|rest| rest.trim_start().strip_prefix(name));
            rest.is_some_and(|rest| rest.trim_start().starts_with(']'))
        };
        let fits = |section: &Range<usize>| {
            self.task.section_has_values.iter().all(|condition| {
                let accepted = accepted_values(condition);
                let mut found =
                    self.lines[section.clone()].iter().filter_map(|line| active_value(line, condition.option()));
                found.any(|value| accepted.is_empty() || accepted.contains(&value))
            })
        };
        if name.is_empty() {
            return Some(0..next_heading(0));
        }
        (0..count).filter(|index| is_named(&self.lines[*index])).map(|start| start..next_heading(start + 1)).find(fits)
    }

    fn line(&self, option: &str, value: Option<&str>) -> String {
        match value {
            None => format!("{option}\n"),
            Some(value) if self.task.no_extra_spaces() => format!("{option}={value}\n"),
            Some(value) => format!("{option} = {value}\n"),
        }
    }

    fn remove(&mut self, indices: impl IntoIterator<Item = usize>, msg: &'static str) {
        for index in indices {
            self.lines[index].clear();
            self.msg = msg;
        }
    }

    fn rewrite(&mut self, index: usize, value: Option<&str>) {
        let option = self.task.option();
        let new = self.line(option, value);
        let only_spaces =
            self.task.ignore_spaces() && active_value(&self.lines[index], option) == Some(value.unwrap_or_default());
        if self.lines[index] != new && !only_spaces {
            (self.lines[index], self.msg) = (new, "option changed");
        }
    }

    fn set(&mut self, section: Range<usize>, mut values: Vec<&str>) {
        let (task, option) = (self.task, self.task.option());
        let reuses_comments = task.modify_inactive_option.unwrap_or(true);
        let mut bare_wanted = values.is_empty();
        // First the lines that have a wanted value already; the others are spare.
        let mut spare = Vec::new();
        for index in section.clone() {
            let Some(found) = setting(&self.lines[index], option).filter(|found| reuses_comments || !found.commented)
            else {
                continue;
            };
            if let Some(place) = values.iter().position(|value| *value == found.value.unwrap_or_default()) {
                let value = values.remove(place);
                self.rewrite(index, Some(value).filter(|value| !value.is_empty() || !task.allow_no_value()));
            } else if bare_wanted {
                self.rewrite(index, None);
                bare_wanted = false;
            } else if !found.commented || found.value.is_some() {
                // A comment that only names the option is prose, and stays.
                spare.push(index);
            }
        }
        if task.exclusive.unwrap_or(true) && !task.allow_no_value() {
            let reused = spare.len().min(values.len());
            spare
                .drain(..reused)
                .zip(values.drain(..reused))
                .for_each(|(index, value)| self.rewrite(index, Some(value)));
            self.remove(spare, "option changed");
        }
        let new = values.into_iter().map(Some).chain(bare_wanted.then_some(None));
        let new: Vec<_> = new.map(|value| self.line(option, value)).collect();
        if !new.is_empty() {
            let has_content =
                |index: &usize| !matches!(self.lines[*index].trim_start().chars().next(), None | Some('#' | ';'));
            let index = section.clone().rfind(has_content).map_or(section.start, |index| index + 1);
            self.lines.splice(index..index, new);
            self.msg = "option added";
        }
    }

    fn add_section(&mut self, mut values: Vec<&'a str>) {
        let (task, option) = (self.task, self.task.option());
        let mut new = vec![format!("[{}]\n", task.section())];
        for condition in &task.section_has_values {
            let accepted = accepted_values(condition);
            if condition.option() != option {
                new.extend(accepted.iter().map(|value| self.line(condition.option(), Some(value))));
                if accepted.is_empty() && task.allow_no_value() {
                    new.push(self.line(condition.option(), None));
                }
            } else if task.exclusive == Some(false) {
                let others: Vec<_> = accepted.into_iter().filter(|value| !values.contains(value)).collect();
                values.extend(others);
            }
        }
        self.msg = if option.is_empty() { "only section added" } else { "section and option added" };
        if !option.is_empty() {
            new.extend(values.iter().map(|value| self.line(option, Some(value))));
            if values.is_empty() {
                new.push(self.line(option, None));
            }
        }
        self.lines.extend(new);
    }
}
