//! Python's `re`, `fnmatch` and `glob`, for filters and host modules.
//!
//! `translate` respells a pattern for fancy-regex, which runs plain patterns on the linear-time engine of the
//! `regex` crate and backtracks only for look-around and back-references. `replacement` reads `\1` and `\g<name>`.
//! Offsets are in bytes.

mod fnmatch;
mod glob;
mod replacement;
#[cfg(test)]
mod tests;
mod translate;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use fnmatch::fnmatch;
pub use glob::{glob, glob_all};
use replacement::Replacement;
use translate::{Subject, translate};

const BACKTRACK_LIMIT: usize = 5_000_000;

/// A bad pattern or replacement, or a search that was given up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

#[derive(Clone, Copy)]
enum Anchor {
    Nowhere,
    Start,
    Both,
    /// Anywhere, but consuming something: for Python's retry after an empty match.
    NonEmpty,
}

/// A compiled pattern. Clones share their programs.
#[derive(Clone, Debug)]
pub struct Regex(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    pattern: String,
    flags: Flags,
    /// The name of each group from 1 up, if it has one.
    names: Vec<Option<String>>,
    has_dollar: bool,
    has_choice: bool,
    /// One program per anchor and kind of subject, each built when first needed.
    programs: [OnceLock<Result<fancy_regex::Regex, Error>>; 16],
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Regex, Error> {
        let plain = Subject { ascii: true, final_newline: false };
        let translated = translate(pattern, flags, plain).map_err(|why| invalid(pattern, why))?;
        let regex = Regex(Arc::new(Compiled {
            pattern: pattern.to_owned(),
            flags,
            names: translated.names,
            has_dollar: pattern.contains('$'),
            has_choice: ["|", "*?", "+?", "??", "}?"].iter().any(|choice| pattern.contains(choice)),
            programs: Default::default(),
        }));
        regex.program(Anchor::Nowhere, plain)?;
        Ok(regex)
    }

    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    /// How many capturing groups the pattern has.
    pub fn groups(&self) -> usize {
        self.0.names.len()
    }

    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.0.names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1)
    }

    /// Whether `re.search` finds anything.
    pub fn is_match(&self, text: &str) -> Result<bool, Error> {
        self.program(Anchor::Nowhere, self.subject(text))?.is_match(text).map_err(|error| self.gave_up(&error))
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(Anchor::Nowhere, self.subject(text), text, 0)
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(Anchor::Start, self.subject(text), text, 0)
    }

    /// `re.fullmatch`.
    pub fn full_match<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>, Error> {
        self.run(Anchor::Both, self.subject(text), text, 0)
    }

    /// `re.finditer`.
    pub fn find_all<'t>(&self, text: &'t str) -> Result<Vec<Match<'t>>, Error> {
        self.find_up_to(text, usize::MAX)
    }

    /// `re.subn`: the new text and the number of replacements. A `count` of 0 replaces every match.
    pub fn sub(&self, replacement: &str, text: &str, count: usize) -> Result<(String, usize), Error> {
        let replacement = Replacement::parse(replacement, self)?;
        let matches = self.find_up_to(text, if count == 0 { usize::MAX } else { count })?;
        let mut out = String::with_capacity(text.len());
        let mut copied = 0;
        for found in &matches {
            out.push_str(&text[copied..found.start()]);
            replacement.append(found, &mut out);
            copied = found.end();
        }
        out.push_str(&text[copied..]);
        Ok((out, matches.len()))
    }

    /// The first so many matches.
    pub fn find_up_to<'t>(&self, text: &'t str, limit: usize) -> Result<Vec<Match<'t>>, Error> {
        let subject = self.subject(text);
        let mut matches: Vec<Match<'t>> = Vec::new();
        while matches.len() < limit {
            let next = match matches.last() {
                None => self.run(Anchor::Nowhere, subject, text, 0)?,
                Some(last) if last.start() < last.end() => self.run(Anchor::Nowhere, subject, text, last.end())?,
                Some(last) => self.after_empty_match(subject, text, last.end())?,
            };
            let Some(next) = next else { break };
            matches.push(next);
        }
        Ok(matches)
    }

    fn after_empty_match<'t>(&self, subject: Subject, text: &'t str, at: usize) -> Result<Option<Match<'t>>, Error> {
        let Some(next) = text[at..].chars().next() else { return Ok(None) };
        // Without alternatives or lazy repeats, the empty match was the longest one here.
        // The program is refused when the pattern can only ever match nothing, as `^|$`.
        if self.0.has_choice
            && self.program(Anchor::NonEmpty, subject).is_ok()
            && let Some(longer) = self.run(Anchor::NonEmpty, subject, text, at)?
            && longer.start() == at
        {
            return Ok(Some(longer));
        }
        self.run(Anchor::Nowhere, subject, text, at + next.len_utf8())
    }

    fn subject(&self, text: &str) -> Subject {
        Subject { ascii: text.is_ascii(), final_newline: self.0.has_dollar && text.ends_with('\n') }
    }

    fn run<'t>(&self, anchor: Anchor, subject: Subject, text: &'t str, at: usize) -> Result<Option<Match<'t>>, Error> {
        let captures = self.program(anchor, subject)?.captures_from_pos(text, at).map_err(|e| self.gave_up(&e))?;
        Ok(captures.map(|captures| Match {
            regex: self.clone(),
            text,
            spans: (0..=self.groups()).map(|index| captures.get(index).map(|group| group.range())).collect(),
        }))
    }

    fn program(&self, anchor: Anchor, subject: Subject) -> Result<&fancy_regex::Regex, Error> {
        let Compiled { pattern, flags, programs, .. } = &*self.0;
        let slot = anchor as usize * 4 + usize::from(subject.ascii) * 2 + usize::from(subject.final_newline);
        let build = || {
            let body = translate(pattern, *flags, subject).map_err(|why| invalid(pattern, why))?.pattern;
            let anchored = match anchor {
                Anchor::Nowhere | Anchor::NonEmpty => body,
                Anchor::Start => format!(r"\A(?:{body})"),
                Anchor::Both => format!(r"\A(?:{body})\z"),
            };
            let mut builder = fancy_regex::RegexBuilder::new(&anchored);
            builder.backtrack_limit(BACKTRACK_LIMIT).delegate_size_limit(64 << 20);
            builder.find_not_empty(matches!(anchor, Anchor::NonEmpty));
            builder.build().map_err(|error| invalid(pattern, error))
        };
        programs[slot].get_or_init(build).as_ref().map_err(Clone::clone)
    }

    fn gave_up(&self, error: &fancy_regex::Error) -> Error {
        Error(format!("the regular expression '{}' backtracks too much on this text ({error})", self.0.pattern))
    }
}

fn invalid(pattern: &str, why: impl fmt::Display) -> Error {
    Error(format!("invalid regular expression '{pattern}': {why}"))
}

#[derive(Clone, Debug)]
pub struct Match<'t> {
    regex: Regex,
    text: &'t str,
    spans: Vec<Option<Range<usize>>>,
}

impl<'t> Match<'t> {
    /// Group 0 is the whole match. `None` for a group that took no part or does not exist.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.text.get(self.span(index)?)
    }

    pub fn named(&self, name: &str) -> Option<&'t str> {
        self.group(self.regex.group_index(name)?)
    }

    pub fn span(&self, index: usize) -> Option<Range<usize>> {
        self.spans.get(index)?.clone()
    }

    pub fn as_str(&self) -> &'t str {
        self.group(0).unwrap_or_default()
    }

    pub fn start(&self) -> usize {
        self.span(0).unwrap_or_default().start
    }

    pub fn end(&self) -> usize {
        self.span(0).unwrap_or_default().end
    }

    /// Fills in `\1`, `\g<name>` and escapes such as `\n`.
    pub fn expand(&self, replacement: &str) -> Result<String, Error> {
        let mut out = String::new();
        Replacement::parse(replacement, &self.regex)?.append(self, &mut out);
        Ok(out)
    }
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
