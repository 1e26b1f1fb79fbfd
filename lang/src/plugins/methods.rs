//! Python's methods on strings, lists and dates. Those that change a list or dictionary are in `template::held`.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};

use super::call::expected;
use super::{Arguments, Call, Plugin, deferring_undefined, settled, shallow};
use crate::python::{count, format, limit_text, ops, string};
use crate::template::Context;
use crate::value::time::{DAY, SECOND};
use crate::{Error, ErrorKind, Result, Time, Value};

pub(crate) fn call(context: &Context, name: &str, receiver: Value, arguments: Arguments) -> Result<Value> {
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
    settled("split", "sep maxsplit", |c| split(c, false)),
    settled("rsplit", "sep maxsplit", |c| split(c, true)),
    settled("splitlines", "keepends", |c| Ok(Value::list(string::lines(&c.text(), c.flag("keepends"))))),
    settled("strip", "chars", |c| Ok(c.text().trim_matches(stripped(c)).into())),
    settled("lstrip", "chars", |c| Ok(c.text().trim_start_matches(stripped(c)).into())),
    settled("rstrip", "chars", |c| Ok(c.text().trim_end_matches(stripped(c)).into())),
    settled("removeprefix", "prefix", |c| {
        Ok(c.string()?.strip_prefix(&*c.need_text("prefix")?).unwrap_or(c.string()?).into())
    }),
    settled("removesuffix", "suffix", |c| {
        Ok(c.string()?.strip_suffix(&*c.need_text("suffix")?).unwrap_or(c.string()?).into())
    }),
    settled("replace", "old new count", replace),
    settled("lower casefold", "", |c| Ok(c.text().to_lowercase().into())),
    settled("upper", "", |c| Ok(c.text().to_uppercase().into())),
    settled("capitalize", "", |c| Ok(string::capitalize(&c.text()).into())),
    settled("title", "", |c| Ok(string::title(&c.text(), |c| !c.is_alphabetic()).into())),
    settled("swapcase", "", |c| {
        let swap = |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
        Ok(c.text().chars().map(swap).collect::<String>().into())
    }),
    settled("center", "width fillchar", |c| Ok(string::center(&c.text(), c.need_int("width")?, fill(c))?.into())),
    settled("ljust", "width fillchar", |c| Ok(string::pad(&c.text(), fill(c), 0, shortfall(c)?).into())),
    settled("rjust", "width fillchar", |c| Ok(string::pad(&c.text(), fill(c), shortfall(c)?, 0).into())),
    settled("zfill", "width", |c| {
        let (sign, digits) = c.string()?.split_at(usize::from(c.text().starts_with(['+', '-'])));
        Ok((sign.to_owned() + &string::pad(digits, '0', shortfall(c)?, 0)).into())
    }),
    settled("join", "iterable", |c| {
        let items = ops::iterate(c.need("iterable")?)?;
        let parts = items.iter().map(|item| item.as_str().ok_or_else(|| expected("text to join", item)));
        limit_text(items.len().saturating_mul(c.text().len()))?;
        Ok(parts.collect::<Result<Vec<_>>>()?.join(&c.text()).into())
    }),
    settled("format", "* **", |c| Ok(format::braces(&c.text(), &c.rest.positional, &c.rest.named)?.into())),
    settled("startswith", "prefix start end", |c| has_affix(c, "prefix", |text, affix| text.starts_with(affix))),
    settled("endswith", "suffix start end", |c| has_affix(c, "suffix", |text, affix| text.ends_with(affix))),
    settled("find", "sub start end", |c| Ok(find(c, false)?.map_or((-1).into(), Value::from))),
    settled("rfind", "sub start end", |c| Ok(find(c, true)?.map_or((-1).into(), Value::from))),
    settled("index", "sub start end", |c| found(find(c, false)?)),
    settled("rindex", "sub start end", |c| found(find(c, true)?)),
    settled("count", "sub start end", |c| Ok(window(c)?.matches(&*c.need_text("sub")?).count().into())),
    settled("partition", "sep", |c| {
        let (text, sep) = (c.string()?, &*c.need_text("sep")?);
        Ok(Value::tuple(text.split_once(sep).map_or([text, "", ""], |(before, after)| [before, sep, after])))
    }),
    settled("rpartition", "sep", |c| {
        let (text, sep) = (c.string()?, &*c.need_text("sep")?);
        Ok(Value::tuple(text.rsplit_once(sep).map_or(["", "", text], |(before, after)| [before, sep, after])))
    }),
    settled("isdigit isdecimal isnumeric", "", |c| consists_of(c, char::is_numeric)),
    settled("isalpha", "", |c| consists_of(c, char::is_alphabetic)),
    settled("isalnum", "", |c| consists_of(c, char::is_alphanumeric)),
    settled("isspace", "", |c| consists_of(c, char::is_whitespace)),
    settled("isascii", "", |c| Ok(c.text().is_ascii().into())),
    settled("islower", "", |c| Ok(string::is_lower(&c.text()).into())),
    settled("isupper", "", |c| Ok(string::is_upper(&c.text()).into())),
    settled("encode", "encoding", |c| {
        Ok(Value::Bytes(string::encode(&c.text(), &c.text_or("encoding", "utf-8"))?.into()))
    }),
];

const CONTAINER: &[Plugin] = &[
    shallow("copy", "", |c| Ok(c.input.clone())),
    settled("index", "value", |c| found(c.items()?.iter().position(|item| Some(item) == c.given("value")))),
    settled("count", "value", |c| Ok(c.items()?.iter().filter(|item| Some(*item) == c.given("value")).count().into())),
];

const OTHER: &[Plugin] = &[
    settled("decode", "encoding", |c| Ok(string::decode(bytes(c)?, &c.text_or("encoding", "utf-8"))?.into())),
    settled("hex", "", |c| Ok(hex::encode(bytes(c)?).into())),
    settled("is_integer", "", |c| Ok((c.number()?.fract() == 0.0).into())),
];

const TIME: &[Plugin] = &[
    settled("strftime", "format", |c| strftime(&time(c)?, &c.need_text("format")?)),
    settled("isoformat", "sep", |c| Ok(time(c)?.iso_format(&c.text_or("sep", "T")).into())),
    settled("date", "", |c| Ok(Time::Date(civil(&time(c)?)?.0.date()).into())),
    settled("weekday", "", |c| Ok(i32::from(civil(&time(c)?)?.0.weekday().to_monday_zero_offset()).into())),
    settled("isoweekday", "", |c| Ok(i32::from(civil(&time(c)?)?.0.weekday().to_monday_one_offset()).into())),
    settled("timestamp", "", |c| Ok((zoned(&time(c)?)?.timestamp().as_microsecond() as f64 / 1e6).into())),
    settled("total_seconds", "", |c| match time(c)? {
        Time::Delta(micros) => Ok((micros as f64 / 1e6).into()),
        _ => Err(expected("a timedelta", &c.input)),
    }),
    settled("replace", "year month day hour minute second microsecond tzinfo", replace_fields),
];

pub(super) fn split(c: &Call<'_>, from_end: bool) -> Result<Value> {
    Ok(Value::list(string::split(
        c.string()?,
        c.get("sep").and_then(Value::as_str),
        c.int_or("maxsplit", -1)?,
        from_end,
    )?))
}

pub(super) fn replace(c: &Call<'_>) -> Result<Value> {
    Ok(string::replace(&c.text(), &c.need_text("old")?, &c.need_text("new")?, c.int_or("count", -1)?)?.into())
}

pub(super) fn stripped(c: &Call<'_>) -> impl Fn(char) -> bool + Copy {
    string::stripped(c.get("chars").and_then(Value::as_str))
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

fn has_affix(c: &Call<'_>, name: &str, check: fn(&str, &str) -> bool) -> Result<Value> {
    let (text, affix) = (window(c)?, c.need(name)?);
    Ok(affix.one_or_many().iter().any(|affix| check(&text, &affix.to_string())).into())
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

pub(super) fn time_error(error: jiff::Error) -> Error {
    Error::new(error.to_string())
}

fn civil(time: &Time) -> Result<(DateTime, Option<i32>)> {
    match *time {
        Time::Date(date) => Ok((date.into(), None)),
        Time::DateTime(moment, offset) => Ok((moment, offset)),
        Time::Delta(_) => Err(Error::new("expected a date, not a timedelta")),
    }
}

/// A time without an offset is local.
fn zoned(time: &Time) -> Result<jiff::ZonedDateTime> {
    let (moment, offset) = civil(time)?;
    let zone = offset.map_or(Ok(TimeZone::system()), |offset| Offset::from_seconds(offset).map(TimeZone::fixed));
    zone.and_then(|zone| moment.to_zoned_datetime(zone)).map_err(time_error)
}

pub(super) fn zone(utc: bool) -> TimeZone {
    if utc { TimeZone::UTC } else { TimeZone::system() }
}

/// An instant as a `datetime` without an offset.
pub(crate) fn moment(instant: jiff::Timestamp, utc: bool) -> Time {
    let moment = zone(utc).to_datetime(instant);
    Time::DateTime(
        moment.with().subsec_nanosecond(moment.subsec_nanosecond() / 1000 * 1000).build().unwrap_or(moment),
        None,
    )
}

pub(super) fn strftime(time: &Time, format: &str) -> Result<Value> {
    let zone_fields: &[&str] = if civil(time)?.1.is_none() { &["%z", "%Z"] } else { &[] };
    format_time(&zoned(time)?, format, zone_fields)
}

/// C's `strftime`, leaving out the `blank` fields.
pub(super) fn format_time(time: &jiff::ZonedDateTime, format: &str, blank: &[&str]) -> Result<Value> {
    let respell = |part: &str| blank.iter().fold(part.replace("%f", "%6f"), |part, field| part.replace(field, ""));
    let format = format.split("%%").map(respell).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(time_error)?.into())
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

pub(crate) fn time_attribute(time: &Time, name: &str) -> Option<Value> {
    Some(Value::from(match (*time, name) {
        (Time::Delta(micros), "days") => micros.div_euclid(DAY),
        (Time::Delta(micros), "seconds") => micros.rem_euclid(DAY) / SECOND,
        (Time::Delta(micros), "microseconds") => micros.rem_euclid(SECOND),
        _ => {
            let moment = civil(time).ok()?.0;
            match name {
                "year" => moment.year().into(),
                "month" => moment.month().into(),
                "day" => moment.day().into(),
                "hour" => moment.hour().into(),
                "minute" => moment.minute().into(),
                "second" => moment.second().into(),
                "microsecond" => (moment.subsec_nanosecond() / 1000).into(),
                _ => return None,
            }
        }
    }))
}
