//! `template % arguments` and `template.format(...)`.

use super::{position, string};
use crate::value::{TextBuilder, integer, print};
use crate::{Error, Map, Result, Text, Value};

/// One field's format specification.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
}

fn take(text: &mut &str, any_of: &str) -> Option<char> {
    let c = text.chars().next().filter(|c| any_of.contains(*c))?;
    *text = &text[1..];
    Some(c)
}

fn take_number(text: &mut &str) -> Result<usize> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    let number = if digits.is_empty() { Ok(0) } else { digits.parse::<u16>() };
    number.map(usize::from).map_err(|_| Error::new("a width or precision in the format is too large"))
}

pub(crate) fn percent(template: &str, arguments: &Value) -> Result<Text> {
    let mut positional = match arguments {
        Value::Tuple(items) => items[..].iter(),
        single => std::slice::from_ref(single).iter(),
    };
    let mut next = || positional.next().ok_or_else(|| Error::new("not enough arguments for the format"));
    let (mut out, mut rest) = (TextBuilder::default(), template);
    while let Some((plain, field)) = rest.split_once('%') {
        out.push_str(plain)?;
        rest = field;
        if take(&mut rest, "%").is_some() {
            out.push_str("%")?;
            continue;
        }
        let mut named = None;
        if let Some((name, after)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            named =
                Some(arguments.get(name).ok_or_else(|| Error::new(format!("the format has no argument '{name}'")))?);
            rest = after;
        }
        let mut spec = Spec::default();
        while let Some(flag) = take(&mut rest, "-+ #0") {
            match flag {
                '-' => spec.align = Some('<'),
                '#' => spec.alternate = true,
                '0' => spec.zero = true,
                _ => spec.sign = Some(flag),
            }
        }
        let mut number = |rest: &mut &str| match take(rest, "*") {
            Some(_) => take_number(&mut next()?.to_string().as_str()),
            None => take_number(rest),
        };
        spec.width = number(&mut rest)?;
        spec.precision = take(&mut rest, ".").map(|_| number(&mut rest)).transpose()?;
        take(&mut rest, "hlL");
        let kind =
            take(&mut rest, "sradiuxXoeEfFgGc").ok_or_else(|| Error::new("the format has an unknown % field"))?;
        let value = named.map_or_else(&mut next, Ok)?;
        let (kind, value) = match (kind, value) {
            ('s', _) | ('c', Value::Str(_)) => ('s', value.to_text().into()),
            ('r' | 'a', _) => ('s', value.repr().into()),
            ('d' | 'i' | 'u', Value::Float(number)) => {
                ('d', integer::truncated(*number).ok_or_else(|| Error::new(format!("{number} is no integer")))?)
            }
            ('i' | 'u', _) => ('d', value.clone()),
            _ => (kind, value.clone()),
        };
        spec.zero &= kind != 's' && spec.align.is_none();
        spec.align = spec.align.or((!spec.zero).then_some('>'));
        out.push(&Spec { kind: Some(kind), ..spec }.apply(&value)?)?;
    }
    if next().is_ok() && !matches!(arguments, Value::Map(_) | Value::List(_)) {
        return Err(Error::new("the format does not use all of its arguments"));
    }
    out.push_str(rest)?;
    Ok(out.take())
}

pub(crate) fn braces(template: &str, positional: &[Value], named: &Map) -> Result<Text> {
    Fields { positional, named, next: 0 }.fill(template)
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a Map,
    next: usize,
}

impl Fields<'_> {
    fn fill(&mut self, template: &str) -> Result<Text> {
        let (mut out, mut rest) = (TextBuilder::default(), template);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            out.push_str(&rest[..at])?;
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace)?;
                rest = after;
                continue;
            }
            let mut depth = 1;
            let end = after.find(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                depth == 0 || depth > 2
            });
            let end = end.filter(|_| brace == "{" && depth == 0);
            let end = end.ok_or_else(|| Error::new("the format has an unmatched brace"))?;
            out.push(&self.field(&after[..end])?)?;
            rest = &after[end + 1..];
        }
        out.push_str(rest)?;
        Ok(out.take())
    }

    fn field(&mut self, field: &str) -> Result<Text> {
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let (name, conversion) = name.split_once('!').unwrap_or((name, ""));
        let mut steps = name.split(['.', '[']).map(|step| step.trim_end_matches(']'));
        let first = match steps.next().unwrap_or_default() {
            "" => {
                self.next += 1;
                self.positional.get(self.next - 1)
            }
            first => first.parse().map_or_else(|_| self.named.get(first), |index: usize| self.positional.get(index)),
        };
        let value = steps.fold(first, |value, step| match value?.as_list() {
            Some(items) => items.get(position(&Value::Int(step.parse().ok()?), items.len())?),
            None => value?.get(step),
        });
        let value = value.ok_or_else(|| Error::new(format!("the format has no argument for {{{field}}}")))?;
        let spec = self.fill(spec)?;
        match conversion {
            "" if !spec.is_empty() => Spec::parse(&spec)?.apply(value),
            "" | "s" => Spec::parse(&spec)?.apply(&value.to_text().into()),
            _ => Spec::parse(&spec)?.apply(&value.repr().into()),
        }
    }
}

impl Spec {
    fn parse(text: &str) -> Result<Spec> {
        let mut chars = text.chars();
        let fill = chars.next().filter(|_| chars.as_str().starts_with(['<', '>', '^', '=']));
        let rest = &mut if fill.is_some() { chars.as_str() } else { text };
        let spec = Spec {
            fill,
            align: take(rest, "<>^="),
            sign: take(rest, "+- "),
            alternate: take(rest, "#").is_some(),
            zero: take(rest, "0").is_some(),
            width: take_number(rest)?,
            grouping: take(rest, ",_"),
            precision: take(rest, ".").map(|_| take_number(rest)).transpose()?,
            kind: take(rest, "sbcdoxXneEfFgG%"),
        };
        if rest.is_empty() { Ok(spec) } else { Err(Error::new(format!("invalid format specification '{text}'"))) }
    }

    fn apply(&self, value: &Value) -> Result<Text> {
        match (self.kind, value) {
            (None | Some('s'), Value::Str(text)) if self.width == 0 && self.precision.is_none() => Ok(text.clone()),
            _ => self.spell(value).map(Text::from),
        }
    }

    fn spell(&self, value: &Value) -> Result<String> {
        let (prefix, digits) = match (self.kind, value, value.as_big(), value.as_float()) {
            (None | Some('s'), Value::Str(text), ..) => {
                let text: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
                return Ok(self.pad("", &text, '<'));
            }
            (Some('c'), _, Some(code), _) => {
                let character = u32::try_from(&code).ok().and_then(char::from_u32);
                ("", character.ok_or_else(|| Error::new(format!("no character has the code {code}")))?.into())
            }
            (None | Some('d' | 'n'), _, Some(number), _) => {
                ("", format!("{:01$}", number.magnitude(), self.precision.unwrap_or(0)))
            }
            (Some('b'), _, Some(number), _) => ("0b", format!("{:b}", number.magnitude())),
            (Some('o'), _, Some(number), _) => ("0o", format!("{:o}", number.magnitude())),
            (Some('x' | 'X'), _, Some(number), _) => ("0x", format!("{:x}", number.magnitude())),
            (None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%'), _, _, Some(number)) => {
                ("", self.float(number.abs()))
            }
            (kind, ..) => {
                let kind = kind.unwrap_or('s');
                return Err(Error::new(format!("format '{kind}' does not take a {}", value.type_name())));
            }
        };
        let sign = if value.as_float() < Some(0.0) { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let lead = String::from_iter(sign) + if self.alternate { prefix } else { "" };
        let digits = self.group(digits);
        Ok(if self.kind.is_some_and(char::is_uppercase) {
            self.pad(&lead.to_uppercase(), &digits.to_uppercase(), '>')
        } else {
            self.pad(&lead, &digits, '>')
        })
    }

    fn float(&self, number: f64) -> String {
        let precision = self.precision.unwrap_or(6).min(1000);
        match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !number.is_finite() => print::float(number),
            None if self.precision.is_none() => print::float(number),
            Some('f') => format!("{number:.precision$}"),
            Some('%') => format!("{:.precision$}%", number * 100.0),
            Some('e') => print::python_exponent(&format!("{number:.precision$e}")),
            _ => {
                let places = precision.max(1) - 1;
                let scientific = format!("{number:.places$e}");
                let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
                let trimmed = |digits: &str| {
                    if digits.contains('.') {
                        digits.trim_end_matches('0').trim_end_matches('.').to_owned()
                    } else {
                        digits.to_owned()
                    }
                };
                match exponent.parse::<isize>().ok().filter(|e| *e >= -4).and_then(|e| places.checked_add_signed(-e)) {
                    Some(decimals) => trimmed(&format!("{number:.decimals$}")),
                    None => print::python_exponent(&format!("{}e{exponent}", trimmed(digits))),
                }
            }
        }
    }

    fn group(&self, mut digits: String) -> String {
        if let Some(separator) = self.grouping {
            let whole = digits.bytes().take_while(u8::is_ascii_digit).count();
            (1..whole).rev().filter(|at| (whole - at) % 3 == 0).for_each(|at| digits.insert(at, separator));
        }
        digits
    }

    fn pad(&self, lead: &str, body: &str, default_align: char) -> String {
        let missing = self.width.saturating_sub(lead.len() + body.chars().count());
        let fill = self.fill.unwrap_or(if self.zero { '0' } else { ' ' });
        let text = [lead, body].concat();
        match self.align.unwrap_or(if self.zero && default_align == '>' { '=' } else { default_align }) {
            '<' => string::pad(&text, fill, 0, missing),
            '^' => string::pad(&text, fill, missing / 2, missing - missing / 2),
            '=' => lead.to_owned() + &string::pad(body, fill, missing, 0),
            _ => string::pad(&text, fill, missing, 0),
        }
    }
}
