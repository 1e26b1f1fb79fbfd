//! Python's literals, as `ast.literal_eval` reads them.

use std::sync::LazyLock;

use hostwright_pyregex::{Flags, Regex};

use super::{MAX_NESTING, Map, Value, integer};
use crate::Result;

impl Value {
    /// An integer in decimal, unless the text is none or is past the limit.
    pub fn from_digits(text: &str) -> Option<Value> {
        parse_integer(text, 10).ok()?
    }

    /// Python's `ast.literal_eval`. Strings are inert, and tuples and sets become lists.
    pub fn from_literal(text: &str) -> Option<Value> {
        parse(text, false)
    }
}

/// `json_words` also accepts `true`, `false` and `null`.
pub(crate) fn parse(text: &str, json_words: bool) -> Option<Value> {
    let mut reader = Reader { rest: text, json_words };
    let mut value = reader.value(0)?;
    if reader.eat(",") {
        value = reader.rest_of_list(vec![value], "", 0)?;
    }
    reader.closes("").then_some(value)
}

struct Reader<'a> {
    rest: &'a str,
    json_words: bool,
}

impl Reader<'_> {
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// An empty `bracket` stands for the end of the text.
    fn closes(&mut self, bracket: &str) -> bool {
        self.eat(bracket) && (!bracket.is_empty() || self.rest.is_empty())
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_NESTING {
            None
        } else if self.eat("[") {
            self.rest_of_list(Vec::new(), "]", depth + 1)
        } else if self.eat("(") {
            if self.eat(")") {
                return Some(Vec::new().into());
            }
            let first = self.value(depth + 1)?;
            if self.eat(",") { self.rest_of_list(vec![first], ")", depth + 1) } else { self.eat(")").then_some(first) }
        } else if self.eat("{") {
            self.rest_of_braces(depth + 1)
        } else {
            self.strings().or_else(|| self.word())
        }
    }

    fn rest_of_list(&mut self, mut items: Vec<Value>, bracket: &str, depth: usize) -> Option<Value> {
        while !self.closes(bracket) {
            items.push(self.value(depth)?);
            if !self.eat(",") {
                return self.closes(bracket).then(|| items.into());
            }
        }
        Some(items.into())
    }

    fn rest_of_braces(&mut self, depth: usize) -> Option<Value> {
        let mut map = Map::new();
        while !self.eat("}") {
            let key = self.value(depth).filter(|key| !matches!(key, Value::Map(_) | Value::List(_)))?;
            if !self.eat(":") {
                let is_set = map.is_empty() && (self.eat(",") || self.rest.starts_with('}'));
                return if is_set { self.rest_of_list(vec![key], "}", depth) } else { None };
            }
            map.insert(key, self.value(depth)?);
            if !self.eat(",") {
                return self.eat("}").then(|| map.into());
            }
        }
        Some(map.into())
    }

    /// Strings that follow each other are one.
    fn strings(&mut self) -> Option<Value> {
        let mut joined: Option<String> = None;
        loop {
            self.skip_blanks();
            let body = self.rest.strip_prefix(['r', 'R', 'u', 'U', 'b', 'B']).unwrap_or(self.rest);
            let Some((content, rest)) = split_string(body) else { return joined.map(Value::from) };
            if content.contains('\n') {
                return None;
            }
            let content = if self.rest.starts_with(['r', 'R']) { content.to_owned() } else { unescape(content)? };
            joined.get_or_insert_default().push_str(&content);
            self.rest = rest;
        }
    }

    fn word(&mut self) -> Option<Value> {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"._+-".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
        match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "true" if self.json_words => Some(true.into()),
            "false" if self.json_words => Some(false.into()),
            "null" if self.json_words => Some(Value::Null),
            "None" => Some(Value::Null),
            _ if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') => None,
            _ if digits.contains(['.', 'e', 'E']) && !digits.contains(['x', 'X']) => parse_float(word).map(Value::from),
            _ => parse_integer(word, 0).ok()?,
        }
    }
}

/// Splits off the quoted string that `text` starts with: its content, still escaped, and what follows.
pub(crate) fn split_string(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return Some((&text[1..at], &text[at + 1..]));
        } else if c == '\\' {
            chars.next();
        }
    }
    None
}

/// Resolves Python's backslash escapes. Unknown ones stay as written.
pub(crate) fn unescape(text: &str) -> Option<String> {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out += plain;
        let c = escape.chars().next()?;
        let (digits, radix) = match c {
            'x' => (1..3, 16),
            'u' => (1..5, 16),
            'U' => (1..9, 16),
            '0'..='7' => (0..escape.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count(), 8),
            _ => {
                match "abfnrtv\\'\"".find(c) {
                    Some(index) => out += &"\x07\x08\x0c\n\r\t\x0b\\'\""[index..=index],
                    None if c == '\n' => {}
                    None => out.extend(['\\', c]),
                }
                rest = &escape[c.len_utf8()..];
                continue;
            }
        };
        out.push(char::from_u32(u32::from_str_radix(escape.get(digits.clone())?, radix).ok()?)?);
        rest = &escape[digits.end..];
    }
    Some(out + rest)
}

fn without_underscores(digits: &str) -> Option<String> {
    let misplaced = digits.starts_with('_') || digits.ends_with('_') || digits.contains("__");
    (!misplaced).then(|| digits.replace('_', ""))
}

/// Python's numbers take the decimal digits of any script. Unicode has each script's ten in a row, from zero.
fn with_ascii_digits(text: &str) -> String {
    static DIGIT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d", Flags::default()).ok());
    let is_digit = |c: &char| DIGIT.as_ref().is_some_and(|digit| digit.is_match(&c.to_string()).unwrap_or(false));
    let ascii = |c: char| {
        let place = ('\u{80}'..=c).rev().take_while(is_digit).count();
        place.checked_sub(1).and_then(|place| char::from_digit(place as u32 % 10, 10)).unwrap_or(c)
    };
    text.chars().map(ascii).collect()
}

/// Python's `int(text, base)`. Base 0 reads the prefix. It is an error only if the number is too large.
pub(crate) fn parse_integer(text: &str, base: u32) -> Result<Option<Value>> {
    let text = with_ascii_digits(text.trim()).to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .filter(|(_, radix)| base == 0 || base == *radix)
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let Some(digits) = without_underscores(digits).filter(|_| (2..=36).contains(&radix)) else { return Ok(None) };
    if base == 0 && prefixed.is_none() && digits.starts_with('0') && digits.contains(|digit| digit != '0') {
        return Ok(None);
    }
    let number = integer::from_digits(&digits, radix)?;
    Ok(number.map(|number| if text.starts_with('-') { -number } else { number }.into()))
}

/// As [`parse_integer`], for a count or an index.
pub(crate) fn parse_int(text: &str, base: u32) -> Option<i128> {
    parse_integer(text, base).ok()??.as_whole()
}

/// Python's `float(text)`.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    without_underscores(&with_ascii_digits(text.trim()))?.parse().ok()
}

/// Whether a character can be part of a number in a template.
pub(crate) fn is_in_number(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._".contains(character)
}

/// A word of a template that is an integer beyond 128 bits.
pub(crate) fn long_integer(word: &str) -> Option<Value> {
    const FEWEST_CHARACTERS: usize = 32;
    if word.len() < FEWEST_CHARACTERS {
        return None;
    }
    parse_integer(word, 0).ok()?.filter(|number| matches!(number, Value::BigInt(_)))
}
