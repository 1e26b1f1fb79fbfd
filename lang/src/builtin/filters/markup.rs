//! Jinja's filters for HTML and XML.

use hostwright_pyregex::Flags;

use crate::plugin::{Call, Plugin, strict};
use crate::python::count;
use crate::python::regex::compile;
use crate::value::text::Mark;
use crate::{Result, Value};

pub(super) const FILTERS: &[Plugin] = &[
    strict("escape e", "", |c| Ok(Value::marked(escape_once(&c.input), Mark::Markup))),
    strict("forceescape", "", |c| Ok(Value::marked(escape(&c.text()), Mark::Markup))),
    strict("safe", "", |c| Ok(Value::marked(c.text(), Mark::Markup))),
    strict("striptags", "", |c| {
        let (text, _) = compile(r"(?s)<!--.*?-->|<.*?>", Flags::default())?.sub("", &c.text(), 0)?;
        Ok(unescape(&text.split_whitespace().collect::<Vec<_>>().join(" ")).into())
    }),
    strict("xmlattr", "autospace", |c| {
        let attribute = |(name, value): (&Value, &Value)| format!(" {}=\"{}\"", escape_once(name), escape_once(value));
        let text: String = c.map()?.iter().filter(|(_, value)| !value.is_null()).map(attribute).collect();
        Ok(if c.flag_or("autospace", true) { &text } else { text.trim_start() }.into())
    }),
    strict("urlize", "trim_url_limit nofollow target rel", |c| {
        let words = escape_once(&c.input);
        Ok(words.split_inclusive(char::is_whitespace).map(|word| link(c, word)).collect::<Result<String>>()?.into())
    }),
];

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&#34;").replace('\'', "&#39;")
}

fn escape_once(value: &Value) -> String {
    if value.is(Mark::Markup) { value.to_string() } else { escape(&value.to_string()) }
}

fn unescape(text: &str) -> String {
    let character = |entity: &str| match entity {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        "nbsp" => Some('\u{a0}'),
        _ => char::from_u32(match entity.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => entity.strip_prefix('#')?.parse().ok()?,
        }),
    };
    let mut pieces = text.split('&');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |out, piece| {
        match piece.split_once(';').and_then(|(entity, rest)| Some((character(entity)?, rest))) {
            Some((c, rest)) => format!("{out}{c}{rest}"),
            None => format!("{out}&{piece}"),
        }
    })
}

fn link(c: &Call<'_>, word: &str) -> Result<String> {
    let web = r"(?:https?://|www\.)\S+?|(?:[\w%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil)(?:[:/?#]\S*?)??";
    let pattern = format!(r"((?:\(|&lt;)*)(?:({web})|(?:mailto:)?([^\s@:]+@\w[\w.-]*\.\w+))((?:[).,\s]|&gt;)*)");
    let Some(found) = compile(&pattern, Flags::default())?.full_match(word)? else { return Ok(word.into()) };
    let [before, url, mail, after] = [1, 2, 3, 4].map(|group| found.group(group).unwrap_or_default());
    if url.is_empty() {
        return Ok(format!("{before}<a href=\"mailto:{mail}\">{mail}</a>{after}"));
    }
    let rel = c.text_or("rel", "");
    let rel: std::collections::BTreeSet<&str> =
        rel.split_whitespace().chain(["noopener"]).chain(c.flag("nofollow").then_some("nofollow")).collect();
    let rel = escape(&Vec::from_iter(rel).join(" "));
    let target = c.get("target").map(|target| format!(" target=\"{}\"", escape_once(target))).unwrap_or_default();
    let shown: String = url.chars().take(count(c.int_or("trim_url_limit", i128::MAX)?)).collect();
    let (scheme, dots) = (if url.starts_with("http") { "" } else { "https://" }, if shown == url { "" } else { "..." });
    Ok(format!("{before}<a href=\"{scheme}{url}\" rel=\"{rel}\"{target}>{shown}{dots}</a>{after}"))
}
