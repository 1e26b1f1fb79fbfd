//! Version numbers, each turned into a list that compares as the version does.

use hostwright_pyregex::{Flags, Match};

use crate::plugin::Call;
use crate::python::ops;
use crate::python::regex::compile;
use crate::{Error, Result, Value};

pub(super) fn compare(c: &Call<'_>) -> Result<Value> {
    let (left, right) = (c.text(), c.need_text("version")?);
    if left.is_empty() || right.is_empty() {
        return Err(Error::new("a version cannot be empty"));
    } else if c.flag("strict") && c.get("version_type").is_some() {
        return Err(Error::new("give either strict or version_type"));
    }
    let key = match &*c.text_or("version_type", if c.flag("strict") { "strict" } else { "loose" }) {
        "loose" => |text: &str| Ok(loose(text)),
        "strict" => strict,
        "semver" | "semantic" => semantic,
        "pep440" => pep440,
        other => return Err(Error::new(format!("version_type is loose, strict, semver or pep440, not '{other}'"))),
    };
    let operator = match &*c.text_or("operator", "eq") {
        "==" | "=" | "eq" => "==",
        "!=" | "<>" | "ne" => "!=",
        "<" | "lt" => "<",
        "<=" | "le" => "<=",
        ">" | "gt" => ">",
        ">=" | "ge" => ">=",
        other => return Err(Error::new(format!("'{other}' is not a comparison"))),
    };
    ops::binary(operator, &key(&left)?, &key(&right)?).map_err(|error| error.context(format!("'{left}' and '{right}'")))
}

fn number_or_text(part: &str) -> Value {
    crate::value::integer::from_digits(part, 10).ok().flatten().map_or_else(|| part.into(), Value::from)
}

/// Runs of digits, of lowercase letters and of anything else. Dots only separate.
pub(super) fn loose(text: &str) -> Value {
    let class = |c: &char| (c.is_ascii_digit(), c.is_ascii_lowercase(), *c == '.');
    let chars: Vec<char> = text.chars().collect();
    let runs = chars.chunk_by(|a, b| class(a) == class(b)).filter(|run| run[0] != '.');
    runs.map(|run| number_or_text(&String::from_iter(run))).collect()
}

fn parse<'t>(text: &'t str, kind: &str, pattern: &str) -> Result<Match<'t>> {
    let found = compile(pattern, Flags::default())?.full_match(text)?;
    found.ok_or_else(|| Error::new(format!("'{text}' is not a {kind} version")))
}

fn number(found: &Match<'_>, group: usize) -> Value {
    number_or_text(found.group(group).filter(|digits| !digits.is_empty()).unwrap_or("0"))
}

fn strict(text: &str) -> Result<Value> {
    let found = parse(text, "strict", r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?")?;
    let stage = found.group(4).unwrap_or("release").into();
    Ok(vec![number(&found, 1), number(&found, 2), number(&found, 3), stage, number(&found, 5)].into())
}

fn semantic(text: &str) -> Result<Value> {
    let pattern = r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?";
    let found = parse(text, "semantic", pattern)?;
    let release = [number(&found, 1), number(&found, 2), number(&found, 3), found.group(4).is_none().into()];
    let parts = found.group(4).into_iter().flat_map(|parts| parts.split('.')).map(number_or_text);
    Ok(release.into_iter().chain(parts.map(|part| vec![part.as_str().is_some().into(), part].into())).collect())
}

fn pep440(text: &str) -> Result<Value> {
    let pattern = concat!(
        r"v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?",
        r"(?:(?:-(?=\d)|[-_.]?(?:post|rev|r)[-_.]?)(\d*))?(?:[-_.]?dev[-_.]?(\d*))?(?:\+([a-z0-9._-]+))?"
    );
    let text = text.trim().to_lowercase();
    let found = parse(&text, "PEP 440", pattern)?;
    let mut release: Vec<Value> = found.group(2).unwrap_or_default().split('.').map(number_or_text).collect();
    while release.pop_if(|last| !last.is_truthy()).is_some() {}
    let (is_post, is_dev) = (found.group(5).is_some(), found.group(6).is_some());
    let stage = match found.group(3) {
        None if is_dev && !is_post => 0,
        Some("a" | "alpha") => 1,
        Some("b" | "beta") => 2,
        Some(_) => 3,
        None => 4,
    };
    let local = found.group(7).into_iter().flat_map(|parts| parts.split(['.', '-', '_'])).map(number_or_text);
    let local = local.map(|part| vec![part.as_str().is_none().into(), part].into()).collect();
    let [epoch, pre, post, dev] = [1, 4, 5, 6].map(|group| number(&found, group));
    Ok(vec![epoch, release.into(), stage.into(), pre, is_post.into(), post, (!is_dev).into(), dev, local].into())
}
