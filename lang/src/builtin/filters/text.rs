//! Text and regular expressions.

use crate::methods;
use crate::plugin::{Call, Plugin, strict};
use crate::python::{MAX_ITEMS, count, format, limit_items, limit_text, string};
use crate::value::text::Mark;
use crate::{Error, Result, Value};

pub(super) const FILTERS: &[Plugin] = &[
    strict("string", "", |c| Ok(c.input.to_text().remarked(Some(Mark::Verbatim)).into())),
    strict("lower", "", |c| Ok(c.text().to_lowercase().into())),
    strict("upper", "", |c| Ok(c.text().to_uppercase().into())),
    strict("capitalize", "", |c| Ok(string::capitalize(&c.text()).into())),
    strict("title", "", |c| Ok(string::title(&c.text(), |c| c.is_whitespace() || "-({[<".contains(c)).into())),
    strict("trim", "chars", |c| Ok(methods::strip(c, [true, true]))),
    strict("center", "width", |c| Ok(string::center(&c.text(), c.int_or("width", 80)?, ' ')?.into())),
    strict("replace", "old new count", methods::replace),
    strict("split", "sep maxsplit", |c| methods::split(c, false)),
    strict("format", "* **", |c| {
        let arguments =
            if c.rest.named.is_empty() { Value::tuple(&c.rest.positional) } else { c.rest.named.clone().into() };
        Ok(format::percent(&c.text(), &arguments)?.into())
    }),
    strict("wordcount", "", |c| {
        Ok(c.text().split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).count().into())
    }),
    strict("indent", "width first blank", indent),
    strict("truncate", "length killwords end leeway", truncate),
    strict("wordwrap", "width break_long_words wrapstring break_on_hyphens", wordwrap),
    strict("comment", "style * newline beginning prefix prefix_count decoration postfix postfix_count end", comment),
    strict("quote", "", |c| {
        let text = if c.input.is_null() { "".into() } else { c.text() };
        let is_safe = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
        Ok(if is_safe { text.as_ref().into() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)).into() })
    }),
    strict("regex_replace", "pattern replacement ignorecase multiline count mandatory_count", |c| {
        let (text, made) =
            c.regex("pattern")?.sub(&c.text_or("replacement", ""), &c.text(), count(c.int_or("count", 0)?))?;
        match count(c.int_or("mandatory_count", 0)?) {
            wanted if wanted != 0 && wanted != made => {
                Err(Error::new(format!("it matched {made} times, not {wanted}")))
            }
            _ => Ok(text.into()),
        }
    }),
    strict("regex_search", "regex * ignorecase multiline", regex_search),
    strict("regex_findall", "regex multiline ignorecase", |c| {
        let (regex, text) = (c.regex("regex")?, c.text());
        let matches = regex.find_up_to(&text, MAX_ITEMS + 1)?;
        limit_items(matches.len())?;
        let matches = matches.into_iter().map(|found| match regex.groups() {
            group @ (0 | 1) => found.group(group).unwrap_or_default().into(),
            groups => Value::tuple((1..=groups).map(|group| found.group(group).unwrap_or_default())),
        });
        Ok(matches.collect())
    }),
    strict("regex_escape", "re_type", |c| match &*c.text_or("re_type", "python") {
        "python" => Ok(hostwright_pyregex::escape(&c.text()).into()),
        "posix_basic" => Ok(escaped(&c.text(), r"].[^$*\")),
        "posix_extended" => Ok(escaped(&c.text(), r"].[^$*\(){}?+|")),
        _ => Err(Error::new("re_type is python, posix_basic or posix_extended")),
    }),
];

fn escaped(text: &str, special: &str) -> Value {
    let mut escaped = String::new();
    for character in text.chars() {
        if special.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped.into()
}

fn indent(c: &Call<'_>) -> Result<Value> {
    let margin = match c.get("width") {
        Some(Value::Str(margin)) => margin.to_string(),
        _ => string::repeat(" ", c.int_or("width", 4)?)?,
    };
    let text = format!("{}\n", c.text());
    let lines = string::lines(&text, false)?;
    limit_text(lines.len().saturating_mul(margin.len()))?;
    let indented = lines.into_iter().enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { c.flag("first") } else { c.flag("blank") || !line.is_empty() };
        [if is_indented { margin.as_str() } else { "" }, line].concat()
    });
    Ok(indented.collect::<Vec<_>>().join("\n").into())
}

fn truncate(c: &Call<'_>) -> Result<Value> {
    let (text, end, length) = (c.text(), c.text_or("end", "..."), count(c.int_or("length", 255)?));
    let kept =
        length.checked_sub(end.chars().count()).ok_or_else(|| Error::new("the length is shorter than the ending"))?;
    if text.chars().count() <= length.saturating_add(count(c.int_or("leeway", 5)?)) {
        return Ok(c.input.clone());
    }
    let kept: String = text.chars().take(kept).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !c.flag("killwords")).map(|(words, _)| words);
    Ok(format!("{}{end}", whole_words.unwrap_or(&kept)).into())
}

fn wordwrap(c: &Call<'_>) -> Result<Value> {
    let width = count(c.int_or("width", 79)?).max(1);
    let mut lines: Vec<String> = Vec::new();
    for paragraph in string::each_line(&c.text(), false) {
        let chars: Vec<char> = paragraph.chars().collect();
        let breaks_after = |c1: char, c2: char| c1 == '-' && c2.is_alphabetic() && c.flag_or("break_on_hyphens", true);
        let mut line: Vec<char> = Vec::new();
        let mut finish = |line: &mut Vec<char>| lines.push(String::from_iter(line.drain(..)).trim_end().into());
        for mut chunk in chars.chunk_by(|a, b| a.is_whitespace() == b.is_whitespace() && !breaks_after(*a, *b)) {
            while line.len() + chunk.len() > width && !chunk[0].is_whitespace() {
                if chunk.len() > width && c.flag_or("break_long_words", true) {
                    let (head, tail) = chunk.split_at(width.saturating_sub(line.len()));
                    line.extend(head);
                    chunk = tail;
                } else if line.is_empty() {
                    break;
                }
                finish(&mut line);
            }
            line.extend(chunk);
        }
        finish(&mut line);
    }
    Ok(lines.join(&c.text_or("wrapstring", "\n")).into())
}

fn comment(c: &Call<'_>) -> Result<Value> {
    let (beginning, decoration, end) = match &*c.text_or("style", "plain") {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => return Err(Error::new("the style is plain, erlang, c, cblock or xml")),
    };
    let (newline, decoration) = (c.text_or("newline", "\n"), c.text_or("decoration", decoration));
    let (beginning, end, bare) = (c.text_or("beginning", beginning), c.text_or("end", end), decoration.trim_end());
    let mut out = if beginning.is_empty() { String::new() } else { format!("{beginning}{newline}") };
    let prefix = c.text_or("prefix", bare);
    if !prefix.is_empty() {
        out +=
            &string::repeat(&format!("{}{newline}", prefix.trim_end_matches(&*newline)), c.int_or("prefix_count", 1)?)?;
    }
    let body = format!("{decoration}{}", c.text().replace(&*newline, &format!("{newline}{decoration}")));
    out += &body.replace(&format!("{decoration}{newline}"), &format!("{bare}{newline}"));
    out += &string::repeat(&format!("{newline}{}", c.text_or("postfix", bare)), c.int_or("postfix_count", 1)?)?;
    Ok(if end.is_empty() { out } else { format!("{out}{newline}{end}") }.into())
}

fn regex_search(c: &Call<'_>) -> Result<Value> {
    let (regex, text) = (c.regex("regex")?, c.text());
    let Some(found) = regex.search(&text)? else { return Ok(Value::Null) };
    if c.rest.positional.is_empty() {
        return Ok(found.as_str().into());
    }
    let group = |reference: &Value| {
        let reference = reference.to_string();
        let name =
            reference.strip_prefix("\\g<").and_then(|name| name.strip_suffix('>')).or(reference.strip_prefix('\\'));
        let index = name
            .and_then(|name| name.parse().ok().or(regex.group_index(name)))
            .filter(|index| *index <= regex.groups());
        Ok(found.group(index.ok_or_else(|| Error::new(format!("{reference:?} names no group of the pattern")))?).into())
    };
    c.rest.positional.iter().map(group).collect()
}
