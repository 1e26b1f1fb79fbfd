//! The value that a secret replaces is a secret too, and is still in use when a preview shows it.

use std::collections::HashSet;
use std::ops::Range;

use hostwright_lang::mask::{Found, Mask, Secrecy};

use super::Line;

/// In bytes. A shorter old value is more likely a default than a password, and is hidden only where it stood.
const SHORTEST_REMEMBERED: usize = 6;

/// A new line with secrets, as the text before the first and after the last.
#[derive(PartialEq, Eq, Hash)]
struct Setting<'a> {
    name: &'a str,
    tail: &'a str,
    secrecy: Secrecy,
}

impl<'a> Setting<'a> {
    fn of(line: &Line<'a>) -> Option<Self> {
        let start = line.secrets.iter().map(|found| found.span.start).min()?;
        let end = line.secrets.iter().map(|found| found.span.end).max()?;
        let secrecy = line.secrets.iter().map(|found| found.secrecy).max()?;
        Some(Self { name: line.text[..start].trim_start(), tail: &line.text[end..], secrecy })
    }

    /// Where an old line has its own value for this setting.
    fn value_in(&self, line: &str) -> Option<Range<usize>> {
        let rest = line.trim_start().strip_prefix(self.name).filter(|_| self.name.contains(char::is_alphanumeric))?;
        let start = line.len() - rest.len();
        Some(start..start + rest.strip_suffix(self.tail).unwrap_or(rest).len())
    }
}

fn settings<'a>(after: &[Line<'a>]) -> HashSet<Setting<'a>> {
    after.iter().filter_map(Setting::of).collect()
}

fn old_values(line: &Line, settings: &HashSet<Setting>) -> Vec<Found> {
    let value = |setting: &Setting| Some(Found { span: setting.value_in(line.text)?, secrecy: setting.secrecy });
    settings.iter().filter_map(value).filter(|found| !found.span.is_empty()).collect()
}

/// Makes secrets of the old values that can be told exactly. False if there are none.
pub(super) fn add_old_values(before: &[Line], after: &[Line], mask: &Mask) -> bool {
    let (settings, mut has_added) = (settings(after), false);
    for line in before.iter().filter(|line| line.differs) {
        for Found { span, secrecy } in old_values(line, &settings) {
            if span.len() >= SHORTEST_REMEMBERED {
                mask.add(&line.text[span], secrecy);
                has_added = true;
            }
        }
    }
    has_added
}

/// Where a new secret has no old line of its own name, any line that went may have held its value. Only those stay in
/// the open that an ordinary new line plainly replaces.
pub(super) fn hide_old_lines(before: &mut [Line], after: &[Line]) {
    let settings = settings(after);
    let mut added = after.iter().filter(|line| line.differs).filter_map(Setting::of);
    let has_old_line = |new: &Setting| before.iter().any(|old| old.differs && new.value_in(old.text).is_some());
    let unmatched = added.find(|new| !has_old_line(new)).map(|new| new.secrecy);
    let ordinary = after.iter().filter(|line| line.differs && line.secrets.is_empty());
    let ordinary: HashSet<&str> = ordinary.map(|line| name_of(line.text)).collect();
    for line in before.iter_mut().filter(|line| line.differs) {
        let values = old_values(line, &settings);
        match unmatched {
            Some(secrecy) if values.is_empty() && !ordinary.contains(name_of(line.text)) => {
                let span = line.text.len() - line.text.trim_start().len()..line.text.len();
                line.secrets.extend(Some(Found { span, secrecy }).filter(|found| !found.span.is_empty()));
            }
            _ => line.secrets.extend(values),
        }
    }
}

/// What a line sets: up to its first `=` or `:`, or else all but its last word.
fn name_of(line: &str) -> &str {
    let line = line.trim();
    let assigned = line.split_once(['=', ':']).filter(|(_, value)| !value.starts_with("//"));
    assigned.or_else(|| line.rsplit_once(char::is_whitespace)).map_or(line, |(name, _)| name.trim_end())
}
