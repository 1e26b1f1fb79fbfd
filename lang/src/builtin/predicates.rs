//! Jinja's and Ansible's tests, as in `x is defined`.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_ostext::to_path;

use super::collections::addresses;
use super::filters::url::Url;
use super::{Tables, version};
use crate::plugin::{BUILTIN, Call, Plugin, PluginKind, expected, lenient, shallow, strict};
use crate::python::{ops, string};
use crate::value::text::Mark;
use crate::{Error, ErrorKind, Result, Value, vault};

pub(super) const TABLES: Tables = &[(BUILTIN, JINJA), (BUILTIN, ANSIBLE), ("ansible.utils", addresses::TESTS)];

const JINJA: &[Plugin] = &[
    lenient("defined", "", |c| Ok(is_defined(c)?.into())),
    lenient("undefined", "", |c| Ok((!is_defined(c)?).into())),
    lenient("none", "", |c| is(c, Value::is_null)),
    lenient("boolean", "", |c| is(c, |value| value.as_bool().is_some())),
    lenient("true", "", |c| is(c, |value| value.as_bool() == Some(true))),
    lenient("false", "", |c| is(c, |value| value.as_bool() == Some(false))),
    lenient("integer", "", |c| is(c, |value| matches!(value, Value::Int(_) | Value::BigInt(_)))),
    lenient("float", "", |c| is(c, |value| matches!(value, Value::Float(_)))),
    lenient("number", "", |c| is(c, |value| value.as_float().is_some())),
    lenient("string", "", |c| is(c, |value| value.as_text().is_some())),
    lenient("mapping", "", |c| is(c, |value| value.type_name() == "dict")),
    lenient("sequence iterable", "", |c| {
        is(c, |value| matches!(value.type_name(), "str" | "list" | "tuple" | "dict" | "bytes"))
    }),
    lenient("callable", "", |c| is(c, |_| false)),
    lenient("escaped", "", |c| is(c, |value| value.is(Mark::Markup))),
    lenient("sameas", "other", |c| {
        is(c, |value| c.given("other").is_some_and(|other| value == other && value.type_name() == other.type_name()))
    }),
    strict("odd", "", |c| Ok((ops::binary("%", &c.input, &2.into())? == 1.into()).into())),
    strict("even", "", |c| Ok((ops::binary("%", &c.input, &2.into())? == 0.into()).into())),
    strict("divisibleby", "num", |c| Ok((ops::binary("%", &c.input, c.need("num")?)? == 0.into()).into())),
    strict("lower", "", |c| Ok(string::is_lower(&c.text()).into())),
    strict("upper", "", |c| Ok(string::is_upper(&c.text()).into())),
    strict("filter", "", |c| Ok(c.context.plugins().has(PluginKind::Filter, &c.text()).into())),
    strict("test", "", |c| Ok(c.context.plugins().has(PluginKind::Test, &c.text()).into())),
    shallow("in", "seq", |c| Ok(ops::contains(c.need("seq")?, &c.input)?.into())),
    strict("eq equalto ==", "other", |c| operate(c, "==")),
    strict("ne !=", "other", |c| operate(c, "!=")),
    strict("lt lessthan <", "other", |c| operate(c, "<")),
    strict("le <=", "other", |c| operate(c, "<=")),
    strict("gt greaterthan >", "other", |c| operate(c, ">")),
    strict("ge >=", "other", |c| operate(c, ">=")),
];

const ANSIBLE: &[Plugin] = &[
    strict("match", "pattern ignorecase multiline", |c| matches(c, "match")),
    strict("search", "pattern ignorecase multiline", |c| matches(c, "search")),
    strict("regex", "pattern ignorecase multiline match_type", |c| matches(c, &c.text_or("match_type", "search"))),
    strict("version version_compare", "version operator strict version_type", version::compare),
    shallow("truthy", "convert_bool", |c| Ok(is_truthy(c).into())),
    shallow("falsy", "convert_bool", |c| Ok((!is_truthy(c)).into())),
    strict("any", "", |c| Ok(c.items()?.iter().any(Value::is_truthy).into())),
    strict("all", "", |c| Ok(c.items()?.iter().all(Value::is_truthy).into())),
    strict("subset issubset", "b", |c| is_subset(&c.input, c.need("b")?)),
    strict("superset issuperset", "b", |c| is_subset(c.need("b")?, &c.input)),
    shallow("contains", "value", |c| Ok(ops::contains(&c.input, c.need("value")?)?.into())),
    strict("nan isnan", "", |c| Ok(c.input.as_float().is_some_and(f64::is_nan).into())),
    shallow("failed failure", "", |c| Ok(field(c, "failed", false)?.into())),
    shallow("succeeded success successful", "", |c| Ok((!field(c, "failed", false)?).into())),
    shallow("skipped skip", "", |c| Ok(field(c, "skipped", false)?.into())),
    shallow("unreachable", "", |c| Ok(field(c, "unreachable", false)?.into())),
    shallow("reachable", "", |c| Ok((!field(c, "unreachable", false)?).into())),
    shallow("started", "", |c| Ok(field(c, "started", true)?.into())),
    shallow("finished", "", |c| Ok(field(c, "finished", true)?.into())),
    shallow("timedout", "", |c| Ok(field(c, "timedout", false)?.into())),
    shallow("changed change", "", |c| {
        let items = c.input.get("results").and_then(Value::as_list).unwrap_or_default();
        Ok(field(c, "changed", items.iter().any(|item| item.get("changed").is_some_and(Value::is_truthy)))?.into())
    }),
    strict("abs is_abs", "", |c| on_path(c, Path::is_absolute)),
    strict("directory is_dir", "", |c| on_path(c, Path::is_dir)).reading_outside(),
    strict("file is_file", "", |c| on_path(c, Path::is_file)).reading_outside(),
    strict("link is_link", "", |c| on_path(c, Path::is_symlink)).reading_outside(),
    strict("exists", "", |c| on_path(c, Path::exists)).reading_outside(),
    strict("link_exists", "", |c| on_path(c, |path| path.symlink_metadata().is_ok())).reading_outside(),
    strict("mount is_mount", "", |c| on_path(c, is_mount)).reading_outside(),
    strict("same_file is_same_file", "f2", |c| {
        Ok((identity(&to_path(c.string()?))? == identity(&to_path(&c.need_text("f2")?))?).into())
    })
    .reading_outside(),
    strict("vaulted_file", "", |c| {
        let content = std::fs::read(to_path(c.string()?))
            .map_err(|error| Error::new(format!("cannot read {}: {error}", c.input)))?;
        Ok(vault::is_encrypted(&content).into())
    })
    .reading_outside(),
    lenient("vault_encrypted", "", |c| match &c.input {
        Value::Undefined(error) if error.kind() == ErrorKind::Vault => Ok(true.into()),
        _ => is(c, |value| matches!(value, Value::Str(text) if text.ciphertext().is_some())),
    }),
    strict("uri", "schemes", |c| is_uri(c, |_| true)),
    strict("url", "schemes", |c| is_uri(c, |url| !url.netloc.is_empty() || url.scheme == "file")),
    strict("urn", "", |c| is_uri(c, |url| url.scheme == "urn")),
];

/// A variable whose template failed for another reason than an undefined one still raises that error.
pub(super) fn is_defined(c: &Call<'_>) -> Result<bool> {
    match &c.input {
        Value::Undefined(error) if error.kind() == ErrorKind::Undefined => Ok(false),
        Value::Undefined(error) => Err(error.clone()),
        other => Ok(!(other.is(Mark::MissingElse) && c.context.before_2_19())),
    }
}

/// A test of type. Before 2.19, something undefined is simply of none.
fn is(c: &Call<'_>, check: impl Fn(&Value) -> bool) -> Result<Value> {
    match &c.input {
        Value::Undefined(error) if !c.context.before_2_19() || error.kind() != ErrorKind::Undefined => {
            Err(error.clone())
        }
        value => Ok(check(value).into()),
    }
}

fn operate(c: &Call<'_>, operator: &str) -> Result<Value> {
    ops::binary(operator, &c.input, c.need("other")?)
}

fn matches(c: &Call<'_>, how: &str) -> Result<Value> {
    let (regex, text) = (c.regex("pattern")?, c.text());
    Ok(Value::Bool(match how {
        "search" => regex.is_match(&text)?,
        "match" => regex.match_start(&text)?.is_some(),
        "fullmatch" => regex.full_match(&text)?.is_some(),
        _ => return Err(Error::new("match_type is search, match or fullmatch")),
    }))
}

fn is_truthy(c: &Call<'_>) -> bool {
    c.flag("convert_bool").then(|| c.input.to_bool()).flatten().unwrap_or(c.input.is_truthy())
}

fn is_subset(small: &Value, large: &Value) -> Result<Value> {
    let large: indexmap::IndexSet<Value> = ops::iterate(large)?.into_iter().collect();
    Ok(ops::iterate(small)?.iter().all(|item| large.contains(item)).into())
}

fn field(c: &Call<'_>, name: &str, default: bool) -> Result<bool> {
    let result = c.input.as_map().ok_or_else(|| expected("a registered result", &c.input))?;
    Ok(result.get(name).map_or(default, Value::is_truthy))
}

fn on_path(c: &Call<'_>, check: fn(&Path) -> bool) -> Result<Value> {
    Ok(check(&to_path(c.string()?)).into())
}

fn identity(path: &Path) -> Result<(u64, u64)> {
    let metadata = path.metadata().map_err(|error| Error::new(format!("{}: {error}", path.display())))?;
    Ok((metadata.dev(), metadata.ino()))
}

fn is_mount(path: &Path) -> bool {
    let both = identity(path).ok().zip(identity(&path.join("..")).ok());
    !path.is_symlink() && both.is_some_and(|(own, parent)| own.0 != parent.0 || own == parent)
}

fn is_uri(c: &Call<'_>, check: fn(&Url<'_>) -> bool) -> Result<Value> {
    let text = c.text();
    let url = Url::split(&text);
    let scheme_fits =
        c.get("schemes").map_or(Ok(true), |schemes| ops::contains(schemes, &url.scheme.as_str().into()))?;
    Ok((!text.is_empty() && scheme_fits && check(&url)).into())
}
