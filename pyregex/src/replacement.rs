//! The replacement text of `re.sub`.

use crate::translate::{control_escape, octal_escape};
use crate::{Error, Match, Regex};

enum Piece {
    Char(char),
    Group(usize),
}

pub(crate) struct Replacement(Vec<Piece>);

impl Replacement {
    pub(crate) fn parse(text: &str, regex: &Regex) -> Result<Replacement, Error> {
        let invalid = |why: String| Error(format!("invalid replacement '{text}': {why}"));
        let group = |name: &str| {
            let index = name.parse().ok().filter(|index| *index <= regex.groups()).or_else(|| regex.group_index(name));
            index.map(Piece::Group).ok_or_else(|| invalid(format!("the pattern has no group {name}")))
        };
        let mut pieces = Vec::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c != '\\' {
                pieces.push(Piece::Char(c));
                continue;
            }
            let rest = chars.as_str();
            let digits = rest.bytes().take(2).take_while(u8::is_ascii_digit).count();
            if let Some((c, length)) = octal_escape(rest, false) {
                pieces.push(Piece::Char(c));
                chars = rest[length..].chars();
            } else if digits > 0 {
                pieces.push(group(&rest[..digits])?);
                chars = rest[digits..].chars();
            } else if let Some((name, after)) = rest.strip_prefix("g<").and_then(|rest| rest.split_once('>')) {
                pieces.push(group(name)?);
                chars = after.chars();
            } else {
                let escaped = chars.next().ok_or_else(|| invalid("it ends with a backslash".into()))?;
                match control_escape(escaped) {
                    Some(c) => pieces.push(Piece::Char(c)),
                    None if escaped.is_ascii_alphabetic() => return Err(invalid(format!("bad escape \\{escaped}"))),
                    None => pieces.extend([Piece::Char('\\'), Piece::Char(escaped)]),
                }
            }
        }
        Ok(Replacement(pieces))
    }

    pub(crate) fn append(&self, found: &Match<'_>, out: &mut String) {
        for piece in &self.0 {
            match piece {
                Piece::Char(c) => out.push(*c),
                Piece::Group(index) => out.push_str(found.group(*index).unwrap_or_default()),
            }
        }
    }
}
