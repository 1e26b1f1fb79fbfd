//! Respells a Python pattern in fancy-regex's syntax.

use crate::Flags;

/// What is known about the text to be searched. Each fact allows a much cheaper program.
#[derive(Clone, Copy)]
pub(crate) struct Subject {
    pub ascii: bool,
    /// Only then does `$` need look-ahead.
    pub final_newline: bool,
}

pub(crate) struct Translated {
    pub pattern: String,
    pub names: Vec<Option<String>>,
}

/// The flags that are applied here rather than passed on.
#[derive(Clone, Copy)]
struct Mode {
    multiline: bool,
    dot_all: bool,
    verbose: bool,
    ascii: bool,
}

enum Escape {
    Char(char),
    Class(String),
}

struct Translator<'p> {
    rest: &'p str,
    out: String,
    mode: Mode,
    enclosing: Vec<Mode>,
    names: Vec<Option<String>>,
    final_newline: bool,
}

pub(crate) fn translate(pattern: &str, flags: Flags, subject: Subject) -> Result<Translated, String> {
    let mut translator = Translator {
        rest: pattern,
        out: if flags.ignore_case { "(?i)".into() } else { String::new() },
        mode: Mode { multiline: flags.multiline, dot_all: flags.dot_all, verbose: false, ascii: subject.ascii },
        enclosing: Vec::new(),
        names: Vec::new(),
        final_newline: subject.final_newline,
    };
    translator.run()?;
    Ok(Translated { pattern: translator.out, names: translator.names })
}

impl<'p> Translator<'p> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'p str, String> {
        let (taken, rest) = self.rest.split_once(end).ok_or_else(|| format!("missing {end}"))?;
        self.rest = rest;
        Ok(taken)
    }

    fn run(&mut self) -> Result<(), String> {
        let mut repeatable = false;
        while let Some(c) = self.next() {
            if self.mode.verbose && (c == '#' || c.is_ascii_whitespace()) {
                if c == '#' {
                    self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
                }
                continue;
            }
            if let Some(repeat) = self.repeat(c) {
                if !std::mem::take(&mut repeatable) {
                    return Err(format!("nothing to repeat before {c}"));
                }
                self.out.push_str(&repeat);
                continue;
            }
            repeatable = !matches!(c, '(' | '|' | '^' | '$');
            match c {
                '\\' => self.escape_outside_class()?,
                '[' => self.class()?,
                '(' => repeatable = self.open_group()?,
                ')' => {
                    self.mode = self.enclosing.pop().ok_or("unbalanced parenthesis")?;
                    self.out.push(')');
                }
                '|' => self.out.push('|'),
                '.' => self.out.push_str(if self.mode.dot_all { "(?s:.)" } else { "." }),
                '^' => self.out.push_str(if self.mode.multiline { "(?m:^)" } else { r"\A" }),
                '$' if self.mode.multiline => self.out.push_str("(?m:$)"),
                '$' => self.out.push_str(if self.final_newline { r"(?=\n?\z)" } else { r"\z" }),
                c => self.literal(c),
            }
        }
        if self.enclosing.is_empty() { Ok(()) } else { Err("missing ), unterminated subpattern".into()) }
    }

    /// A brace that opens no count is an ordinary character.
    fn repeat(&mut self, c: char) -> Option<String> {
        let mut repeat = match c {
            '*' | '+' | '?' => c.to_string(),
            '{' => {
                let (count, rest) = self.rest.split_once('}')?;
                if count.is_empty() || !count.replacen(',', "", 1).bytes().all(|b| b.is_ascii_digit()) {
                    return None;
                }
                self.rest = rest;
                format!("{{{}{count}}}", if count.starts_with(',') { "0" } else { "" })
            }
            _ => return None,
        };
        repeat.extend(["?", "+"].into_iter().find(|suffix| self.eat(suffix)));
        Some(repeat)
    }

    fn literal(&mut self, c: char) {
        if c.is_alphanumeric() {
            self.out.push(c);
        } else {
            self.out.push_str(&format!("\\x{{{:x}}}", u32::from(c)));
        }
    }

    fn group_number(&self, name: &str) -> Result<usize, String> {
        let named = || self.names.iter().position(|known| known.as_deref() == Some(name)).map(|index| index + 1);
        let number = name.parse().ok().filter(|number| (1..=self.names.len()).contains(number));
        number.or_else(named).ok_or_else(|| format!("there is no group {name}"))
    }

    fn back_reference(&mut self, name: &str) -> Result<(), String> {
        let number = self.group_number(name)?;
        self.out.push_str(&format!("(?:\\{number})"));
        Ok(())
    }

    /// Returns whether the parenthesis was a whole item, which may be repeated.
    fn open_group(&mut self) -> Result<bool, String> {
        let outer = self.mode;
        if self.eat("?#") {
            return self.until(')').map(|_| true);
        } else if self.eat("?P=") {
            let name = self.until(')')?;
            return self.back_reference(name).map(|()| true);
        } else if self.eat("?P<") {
            let name = self.until('>')?;
            self.names.push(Some(name.to_owned()));
            self.out.push('(');
        } else if self.eat("?(") {
            let name = self.until(')')?;
            let number = self.group_number(name)?;
            self.out.push_str(&format!("(?({number})"));
        } else if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind)) {
            self.out.extend(["(", kind]);
        } else if self.eat("?") {
            if !self.inline_flags()? {
                return Ok(false);
            }
        } else {
            self.names.push(None);
            self.out.push('(');
        }
        self.enclosing.push(outer);
        Ok(false)
    }

    /// Returns whether the flags open a group, as in `(?i:`.
    fn inline_flags(&mut self) -> Result<bool, String> {
        let (mut on, mut case) = (true, "");
        loop {
            match self.next().ok_or("missing ), unterminated subpattern")? {
                '-' => on = false,
                'i' => case = if on { "i" } else { "-i" },
                'm' => self.mode.multiline = on,
                's' => self.mode.dot_all = on,
                'x' => self.mode.verbose = on,
                'a' => self.mode.ascii = true,
                'u' => {}
                ')' if case.is_empty() => return Ok(false),
                end @ (')' | ':') => {
                    self.out.push_str(&format!("(?{case}{end}"));
                    return Ok(end == ':');
                }
                other => return Err(format!("unknown extension ?{other}")),
            }
        }
    }

    fn escape_outside_class(&mut self) -> Result<(), String> {
        let digits = self.rest.bytes().take(2).take_while(u8::is_ascii_digit).count();
        let anchors = [("A", r"\A"), ("Z", r"\z"), ("z", r"\z"), ("b", r"\b"), ("B", r"\B")];
        if let Some((_, anchor)) = anchors.into_iter().find(|(letter, _)| self.eat(letter)) {
            self.out.push_str(anchor);
        } else if digits > 0 && octal_escape(self.rest, false).is_none() {
            let (number, rest) = self.rest.split_at(digits);
            self.rest = rest;
            self.back_reference(number)?;
        } else {
            match self.escape()? {
                Escape::Char(c) => self.literal(c),
                Escape::Class(class) => self.out.push_str(&class),
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Escape, String> {
        if let Some((c, length)) = octal_escape(self.rest, true) {
            self.rest = &self.rest[length..];
            return Ok(Escape::Char(c));
        }
        let c = self.next().ok_or("it ends with a backslash")?;
        let members = match (c.to_ascii_lowercase(), self.mode.ascii) {
            ('d', true) => "0-9",
            ('w', true) => "0-9A-Za-z_",
            ('s', true) => r"\x09-\x0d\x1c-\x20",
            ('d', false) => r"\d",
            ('w', false) => r"\p{L}\p{N}_",
            ('s', false) => r"\s\x1c-\x1f",
            _ => "",
        };
        if !members.is_empty() {
            return Ok(Escape::Class(format!("[{}{members}]", if c.is_ascii_uppercase() { "^" } else { "" })));
        }
        let width = match c {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            _ => {
                let plain = control_escape(c).or((!c.is_ascii_alphanumeric()).then_some(c));
                return plain.map(Escape::Char).ok_or_else(|| format!("bad escape \\{c}"));
            }
        };
        let code = self.rest.get(..width).and_then(|hex| u32::from_str_radix(hex, 16).ok()).and_then(char::from_u32);
        let code = code.ok_or_else(|| format!("incomplete escape \\{c}"))?;
        self.rest = &self.rest[width..];
        Ok(Escape::Char(code))
    }

    fn class_member(&mut self) -> Result<Escape, String> {
        match self.next().ok_or("unterminated character set")? {
            '\\' => self.escape(),
            c => Ok(Escape::Char(c)),
        }
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        loop {
            let first = self.class_member()?;
            let last = if !self.rest.starts_with("-]") && self.eat("-") { Some(self.class_member()?) } else { None };
            match (first, last) {
                (Escape::Char(c), None) => self.literal(c),
                (Escape::Class(class), None) => self.out.push_str(&class),
                (Escape::Char(low), Some(Escape::Char(high))) if low <= high => {
                    self.literal(low);
                    self.out.push('-');
                    self.literal(high);
                }
                _ => return Err("bad character range".into()),
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }
}

pub(crate) fn control_escape(letter: char) -> Option<char> {
    "abfnrtv\\".find(letter).and_then(|index| "\x07\x08\x0c\n\r\t\x0b\\".chars().nth(index))
}

/// The character and its length in digits. Where a group could be meant, it takes a leading 0 or three digits.
pub(crate) fn octal_escape(text: &str, always: bool) -> Option<(char, usize)> {
    let length = text.bytes().take(3).take_while(|b| (b'0'..=b'7').contains(b)).count();
    let code = u8::from_str_radix(&text[..length], 8).ok()?;
    (always || length == 3 || text.starts_with('0')).then_some((char::from(code), length))
}
