//! `key=value` arguments and free-form commands. They are split before templating, so no value can add an argument.

use std::ops::Range;

use hostwright_lang::{Error, Map, Result, Text, Value};

use super::Arguments;
use crate::catalog::Module;
use crate::config::unquote;

/// In a command, only these `key=value` words are arguments of the module.
const COMMAND_OPTIONS: [&str; 8] =
    ["creates", "removes", "chdir", "executable", "warn", "stdin", "stdin_add_newline", "strip_empty_ends"];

/// Splits the text after a module's name.
pub(crate) fn parse_arguments(text: &Text, module: &Module) -> Result<Arguments> {
    let free_form = module.spec.free_form.as_str();
    let is_command = free_form == "cmd";
    let (mut named, rest) = split(text, is_command)?;
    let mut mappings = Vec::new();
    match rest {
        None => {}
        Some(rest) if !free_form.is_empty() => {
            let rest = if is_command { rest } else { like(text, rest.trim()) };
            if named.insert(like(text, free_form), rest).is_some() {
                return Err(Error::new(format!("{} is given '{free_form}' twice", module.short_name())));
            }
        }
        Some(rest) if rest.is_template() => mappings.push(like(text, rest.trim()).into()),
        Some(rest) => {
            return Err(Error::new(format!(
                "{} takes name=value arguments, and '{}' is not one",
                module.short_name(),
                rest.trim()
            ))
            .hint("quote a value that holds spaces, and put none round `=`"));
        }
    }
    Ok(Arguments { named, mappings })
}

/// Splits `-e` text, which must hold nothing but pairs.
pub(crate) fn parse_pairs(text: &Text) -> Result<Map> {
    match split(text, false)? {
        (pairs, None) => Ok(pairs),
        (_, Some(rest)) => Err(Error::new(format!("'{}' is not name=value", rest.trim()))
            .hint("quote a value that holds spaces, and write a file as @FILE")),
    }
}

/// The first word, and the text after it.
pub(super) fn first_word(text: &Text) -> (Text, Option<Text>) {
    let first = words(text).0.into_iter().next().unwrap_or_default();
    let rest = text[first.end..].trim_start();
    (like(text, &text[first]), (!rest.is_empty()).then(|| like(text, rest)))
}

/// The pairs, and all the rest with its spacing.
fn split(text: &Text, is_command: bool) -> Result<(Map, Option<Text>)> {
    let (words, balanced) = words(text);
    // A lone apostrophe in a script's comment does no harm, since nothing after it is taken out.
    if !balanced && !is_command {
        return Err(Error::new("a quote or a `{{` in these arguments is never closed"));
    }
    let (mut pairs, mut rest, mut kept_until) = (Map::new(), String::new(), 0);
    for word in words {
        let pair = text[word.clone()].split_once('=').filter(|(key, _)| {
            let is_name =
                !key.is_empty() && !key.ends_with('\\') && key.matches("{{").count() == key.matches("}}").count();
            if is_command { COMMAND_OPTIONS.contains(key) } else { is_name && !key.contains("{%") }
        });
        let continues_line = &text[word.clone()] == "\\";
        if pair.is_none() && !continues_line {
            continue;
        }
        pairs.extend(pair.map(|(key, value)| (like(text, key), like(text, unquote(&unescape(value))))));
        let before = &text[kept_until..word.start];
        rest += before.strip_suffix(' ').unwrap_or(before);
        kept_until = word.end;
        if continues_line && text[kept_until..].starts_with('\n') {
            rest.push(' ');
            kept_until += 1;
        }
    }
    rest += &text[kept_until..];
    let rest = if pairs.is_empty() { &rest } else { rest.trim_start_matches(' ') };
    Ok((pairs, (!rest.trim().is_empty()).then(|| like(text, rest))))
}

/// The stretches between spaces that are outside quotes and Jinja tags, and whether all of those were closed.
fn words(text: &str) -> (Vec<Range<usize>>, bool) {
    let bytes = text.as_bytes();
    let (mut words, mut start, mut quote, mut open_tags) = (Vec::new(), None, None, [0usize; 3]);
    let mut index = 0;
    while let Some(&byte) = bytes.get(index) {
        let pair = &bytes[index..bytes.len().min(index + 2)];
        if matches!(byte, b' ' | b'\n') && quote.is_none() && open_tags == [0; 3] {
            words.extend(start.take().map(|start| start..index));
        } else {
            start.get_or_insert(index);
        }
        if let Some(tag) = [b"{{", b"{%", b"{#"].iter().position(|opener| pair == *opener) {
            open_tags[tag] += 1;
            index += 1;
        } else if let Some(tag) = [b"}}", b"%}", b"#}"].iter().position(|closer| pair == *closer) {
            open_tags[tag] = open_tags[tag].saturating_sub(1);
            index += 1;
        } else if matches!(byte, b'"' | b'\'') && (index == 0 || bytes[index - 1] != b'\\') {
            quote = match quote {
                None => Some(byte),
                open => open.filter(|open| *open != byte),
            };
        }
        index += 1;
    }
    words.extend(start.map(|start| start..bytes.len()));
    (words, quote.is_none() && open_tags == [0; 3])
}

/// Python's escapes. Any other backslash stays, as regular expressions need.
fn unescape(text: &str) -> String {
    let mut parts = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        parts += before;
        let code = |digits: usize| {
            let hex = after.get(1..=digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
        };
        let (character, length) = match after.chars().next() {
            Some('x') => code(2),
            Some('u') => code(4),
            Some('U') => code(8),
            letter => letter
                .and_then(|letter| "\\'\"abfnrtv".find(letter))
                .map(|index| (char::from(b"\\'\"\x07\x08\x0c\n\r\t\x0b"[index]), 1)),
        }
        .unwrap_or(('\\', 0));
        parts.push(character);
        rest = &after[length..];
    }
    parts + rest
}

/// A piece of `whole`, which is the project's own text only if `whole` is.
fn like(whole: &Text, piece: &str) -> Text {
    whole.pos().map_or_else(|| piece.into(), |pos| Text::authored(piece, pos.clone()))
}

impl Arguments {
    /// Adds the arguments that a module's own key or `args` holds, keeping any that are already here.
    pub(super) fn add_weaker(&mut self, value: &Value, module: Option<&Module>) -> Result<()> {
        let weaker = match (value, module) {
            (Value::Null, _) => return Ok(()),
            (Value::Map(named), _) => Self { named: (**named).clone(), mappings: Vec::new() },
            (Value::Str(text), Some(module)) => parse_arguments(text, module)?,
            (Value::Str(text), None) if text.is_template() => Self { named: Map::new(), mappings: vec![value.clone()] },
            (Value::Bool(_), _) => {
                return Err(Error::new("the arguments are a boolean").hint("quote a command such as `true` or `yes`"));
            }
            _ => return Err(Error::new(format!("the arguments must be a mapping, not a {}", value.type_name()))),
        };
        let Self { mut named, mut mappings } = weaker;
        named.extend(std::mem::take(&mut self.named));
        mappings.append(&mut self.mappings);
        *self = Self { named, mappings };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::builtin;

    #[test]
    fn splits_before_templating() {
        for (module, text, expected) in [
            (
                "copy",
                r#"content="a b\n" dest={{ x | f('a b') }}/é"#,
                r#"{'content': 'a b\n', 'dest': "{{ x | f('a b') }}/é"}"#,
            ),
            ("lineinfile", r"regexp=^a\s=\x41\u00e9\xzz line=", r"{'regexp': '^a\\s=Aé\\xzz', 'line': ''}"),
            (
                "shell",
                "chdir=/a A=b  cmd creates=x 'chdir=y'",
                r#"{'chdir': '/a', 'creates': 'x', 'cmd': "A=b  cmd 'chdir=y'"}"#,
            ),
            ("shell", "a \\\n  b\nc\n", r"{'cmd': 'a   b\nc\n'}"),
            ("shell", "# don't chdir=/a", r##"{'cmd': "# don't chdir=/a"}"##),
            ("include_vars", "{{ 'a' if b == 1 }}.yml name=n", r#"{'name': 'n', 'file': "{{ 'a' if b == 1 }}.yml"}"#),
        ] {
            let arguments = parse_arguments(&text.into(), builtin(module)).unwrap();
            assert_eq!(Value::from(arguments.named).to_string(), expected);
        }
    }

    #[test]
    fn no_text_panics() {
        let pieces = ["\\", " ", "\n", "=", "'", "\"", "{", "}", "%", "#", "é", "x", "u", "chdir", "0"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let _ = (parse_pairs(&text.as_str().into()), first_word(&text.as_str().into()));
            assert!(parse_arguments(&text.into(), builtin("shell")).is_ok());
        }
    }
}
