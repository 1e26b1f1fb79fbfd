//! Python's methods on strings, lists and dates. Those that change a list or dictionary are in `template::held`.

use jiff::civil::DateTime;

use crate::plugin::{Arguments, Call, Plugin, PluginContext, deferring_undefined, expected, shallow, strict};
use crate::python::datetime::{civil, strftime, time_error, zoned};
use crate::python::{count, format, ops, string};
use crate::value::TextBuilder;
use crate::{Error, ErrorKind, Result, Text, Time, Value};

pub(crate) fn call(context: &dyn PluginContext, name: &str, receiver: Value, arguments: Arguments) -> Result<Value> {
    let table = match receiver {
        Value::Undefined(_) => return Ok(receiver),
        Value::Str(_) => STRING,
        Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Scope(_) => CONTAINER,
        Value::Time(_) => TIME,
        _ => OTHER,
    };
    let Some(method) = Plugin::named(table, name) else {
        let message = format!("object of type '{}' has no method '{name}'", receiver.type_name());
        let known = || table.iter().flat_map(Plugin::names).map(str::to_owned).collect();
        return Ok(Value::Undefined(Error::of_kind(ErrorKind::Undefined, message).suggesting(name, known)));
    };
    deferring_undefined(method.run(context, receiver, arguments, || format!("{name}()")))
}

const STRING: &[Plugin] = &[
    strict("split", "sep maxsplit", |c| split(c, false)),
    strict("rsplit", "sep maxsplit", |c| split(c, true)),
    strict("splitlines", "keepends", |c| Ok(Value::list(string::lines(&c.text(), c.flag("keepends"))?))),
    strict("strip", "chars", |c| Ok(strip(c, [true, true]))),
    strict("lstrip", "chars", |c| Ok(strip(c, [true, false]))),
    strict("rstrip", "chars", |c| Ok(strip(c, [false, true]))),
    strict("removeprefix", "prefix", |c| {
        Ok(c.string()?.strip_prefix(&*c.need_text("prefix")?).unwrap_or(c.string()?).into())
    }),
    strict("removesuffix", "suffix", |c| {
        Ok(c.string()?.strip_suffix(&*c.need_text("suffix")?).unwrap_or(c.string()?).into())
    }),
    strict("replace", "old new count", replace),
    strict("lower casefold", "", |c| Ok(c.text().to_lowercase().into())),
    strict("upper", "", |c| Ok(c.text().to_uppercase().into())),
    strict("capitalize", "", |c| Ok(string::capitalize(&c.text()).into())),
    strict("title", "", |c| Ok(string::title(&c.text(), |c| !c.is_alphabetic()).into())),
    strict("swapcase", "", |c| {
        let swap = |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
        Ok(c.text().chars().map(swap).collect::<String>().into())
    }),
    strict("center", "width fillchar", |c| Ok(string::center(&c.text(), c.need_int("width")?, fill(c))?.into())),
    strict("ljust", "width fillchar", |c| Ok(string::pad(&c.text(), fill(c), 0, shortfall(c)?).into())),
    strict("rjust", "width fillchar", |c| Ok(string::pad(&c.text(), fill(c), shortfall(c)?, 0).into())),
    strict("zfill", "width", |c| {
        let (sign, digits) = c.string()?.split_at(usize::from(c.text().starts_with(['+', '-'])));
        Ok((sign.to_owned() + &string::pad(digits, '0', shortfall(c)?, 0)).into())
    }),
    strict("join", "iterable", |c| {
        let items = ops::iterate(c.need("iterable")?)?;
        let parts = items.iter().map(|item| item.as_text().ok_or_else(|| expected("text to join", item)));
        Ok(TextBuilder::joining(&c.text(), parts.collect::<Result<Vec<_>>>()?)?.into())
    }),
    strict("format", "* **", |c| Ok(format::braces(&c.text(), &c.rest.positional, &c.rest.named)?.into())),
    strict("startswith", "prefix start end", |c| has_affix(c, "prefix", starts_with)),
    strict("endswith", "suffix start end", |c| has_affix(c, "suffix", ends_with)),
    strict("find", "sub start end", |c| Ok(find(c, false)?.map_or((-1).into(), Value::from))),
    strict("rfind", "sub start end", |c| Ok(find(c, true)?.map_or((-1).into(), Value::from))),
    strict("index", "sub start end", |c| found(find(c, false)?)),
    strict("rindex", "sub start end", |c| found(find(c, true)?)),
    strict("count", "sub start end", |c| Ok(window(c)?.matches(&*c.need_text("sub")?).count().into())),
    strict("partition", "sep", |c| {
        let (text, sep) = (c.string()?, &*c.need_text("sep")?);
        Ok(Value::tuple(text.split_once(sep).map_or([text, "", ""], |(before, after)| [before, sep, after])))
    }),
    strict("rpartition", "sep", |c| {
        let (text, sep) = (c.string()?, &*c.need_text("sep")?);
        Ok(Value::tuple(text.rsplit_once(sep).map_or(["", "", text], |(before, after)| [before, sep, after])))
    }),
    strict("isdigit isdecimal isnumeric", "", |c| consists_of(c, char::is_numeric)),
    strict("isalpha", "", |c| consists_of(c, char::is_alphabetic)),
    strict("isalnum", "", |c| consists_of(c, char::is_alphanumeric)),
    strict("isspace", "", |c| consists_of(c, char::is_whitespace)),
    strict("isascii", "", |c| Ok(c.text().is_ascii().into())),
    strict("islower", "", |c| Ok(string::is_lower(&c.text()).into())),
    strict("isupper", "", |c| Ok(string::is_upper(&c.text()).into())),
    strict("encode", "encoding", |c| {
        Ok(Value::Bytes(string::encode(&c.text(), &c.text_or("encoding", "utf-8"))?.into()))
    }),
];

const CONTAINER: &[Plugin] = &[
    shallow("copy", "", |c| Ok(c.input.clone())).making_no_text(),
    strict("index", "value", |c| match c.input.as_sequence() {
        Some(items) => found(c.given("value").and_then(|value| items.position(value))),
        None => found(c.items()?.iter().position(|item| Some(item) == c.given("value"))),
    })
    .making_no_text(),
    strict("count", "value", |c| Ok(c.items()?.iter().filter(|item| Some(*item) == c.given("value")).count().into())),
];

const OTHER: &[Plugin] = &[
    strict("decode", "encoding", |c| Ok(string::decode(bytes(c)?, &c.text_or("encoding", "utf-8"))?.into())),
    strict("hex", "", |c| Ok(hex::encode(bytes(c)?).into())),
    strict("is_integer", "", |c| Ok((c.number()?.fract() == 0.0).into())),
];

const TIME: &[Plugin] = &[
    strict("strftime", "format", |c| strftime(&time(c)?, &c.need_text("format")?)),
    strict("isoformat", "sep", |c| Ok(time(c)?.iso_format(&c.text_or("sep", "T")).into())),
    strict("date", "", |c| Ok(Time::Date(civil(&time(c)?)?.0.date()).into())),
    strict("weekday", "", |c| Ok(i32::from(civil(&time(c)?)?.0.weekday().to_monday_zero_offset()).into())),
    strict("isoweekday", "", |c| Ok(i32::from(civil(&time(c)?)?.0.weekday().to_monday_one_offset()).into())),
    strict("timestamp", "", |c| Ok((zoned(&time(c)?)?.timestamp().as_microsecond() as f64 / 1e6).into())),
    strict("total_seconds", "", |c| match time(c)? {
        Time::Delta(micros) => Ok((micros as f64 / 1e6).into()),
        _ => Err(expected("a timedelta", &c.input)),
    }),
    strict("replace", "year month day hour minute second microsecond tzinfo", replace_fields),
];

pub(crate) fn split(c: &Call<'_>, from_end: bool) -> Result<Value> {
    Ok(Value::list(string::split(
        c.string()?,
        c.get("sep").and_then(Value::as_str),
        c.int_or("maxsplit", -1)?,
        from_end,
    )?))
}

pub(crate) fn replace(c: &Call<'_>) -> Result<Value> {
    Ok(string::replace(&c.text(), &c.need_text("old")?, &c.need_text("new")?, c.int_or("count", -1)?)?.into())
}

/// `ends` says whether at its start, and whether at its end.
pub(crate) fn strip(c: &Call<'_>, ends: [bool; 2]) -> Value {
    let text = if let Value::Str(text) = &c.input { text.clone() } else { (*c.text()).into() };
    text.stripped(ends, string::stripped(c.get("chars").and_then(Value::as_str))).into()
}

fn fill(c: &Call<'_>) -> char {
    c.text_or("fillchar", " ").chars().next().unwrap_or(' ')
}

fn shortfall(c: &Call<'_>) -> Result<usize> {
    string::shortfall(&c.text(), c.need_int("width")?)
}

/// The text between the arguments `start` and `end`.
fn window(c: &Call<'_>) -> Result<String> {
    let bound = |name| c.get(name).unwrap_or(&Value::Null);
    Ok(ops::slice(&c.input, [bound("start"), bound("end"), &Value::Null])?.to_string())
}

fn has_affix(c: &Call<'_>, name: &str, check: fn(&Text, &str) -> bool) -> Result<Value> {
    let is_whole = c.get("start").is_none() && c.get("end").is_none();
    let (text, affix) = (if is_whole { c.input.to_text() } else { window(c)?.into() }, c.need(name)?);
    Ok(affix.one_or_many().iter().any(|affix| check(&text, &affix.to_string())).into())
}

fn starts_with(text: &Text, prefix: &str) -> bool {
    text.unjoined_bytes().take(prefix.len()).eq(prefix.bytes())
}

fn ends_with(text: &Text, suffix: &str) -> bool {
    text.unjoined_bytes().rev().take(suffix.len()).eq(suffix.bytes().rev())
}

fn find(c: &Call<'_>, last: bool) -> Result<Option<usize>> {
    let (text, part, start) = (window(c)?, c.need_text("sub")?, c.int_or("start", 0)?);
    let skipped = count(if start < 0 { start + c.text().chars().count() as i128 } else { start });
    let at = if last { text.rfind(&*part) } else { text.find(&*part) };
    Ok(at.map(|at| skipped.saturating_add(text[..at].chars().count())))
}

fn found(index: Option<usize>) -> Result<Value> {
    index.map(Value::from).ok_or_else(|| Error::new("the value was not found"))
}

fn consists_of(c: &Call<'_>, check: fn(char) -> bool) -> Result<Value> {
    Ok((c.input.is_truthy() && c.text().chars().all(check)).into())
}

fn bytes<'a>(c: &'a Call<'_>) -> Result<&'a [u8]> {
    if let Value::Bytes(bytes) = &c.input { Ok(bytes) } else { Err(expected("bytes", &c.input)) }
}

fn time(c: &Call<'_>) -> Result<Time> {
    if let Value::Time(time) = c.input { Ok(time) } else { Err(expected("a date", &c.input)) }
}

fn replace_fields(c: &Call<'_>) -> Result<Value> {
    let (old, offset) = civil(&time(c)?)?;
    fn field<T: TryFrom<i128> + Into<i128>>(c: &Call<'_>, name: &str, old: T) -> Result<T> {
        T::try_from(c.int_or(name, old.into())?).map_err(|_| Error::new(format!("{name} is out of range")))
    }
    let new = DateTime::new(
        field(c, "year", old.year())?,
        field(c, "month", old.month())?,
        field(c, "day", old.day())?,
        field(c, "hour", old.hour())?,
        field(c, "minute", old.minute())?,
        field(c, "second", old.second())?,
        field(c, "microsecond", old.subsec_nanosecond() / 1000)?.saturating_mul(1000),
    );
    let new = new.map_err(time_error)?;
    Ok(Value::Time(match time(c)? {
        Time::Date(_) => Time::Date(new.date()),
        _ => Time::DateTime(new, offset.filter(|_| c.given("tzinfo").is_none())),
    }))
}

/// Whether the method changes its list or dictionary.
pub(crate) fn is_mutator(method: &str) -> bool {
    let mutators =
        "append extend insert remove pop clear sort reverse update setdefault popitem __setitem__ __delitem__";
    mutators.split(' ').any(|mutator| mutator == method)
}
