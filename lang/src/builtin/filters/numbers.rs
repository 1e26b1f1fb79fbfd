//! Numbers, sizes, times and chance.

use hostwright_pyregex::Flags;
use jiff::civil::{Date, Time as Clock};
use jiff::fmt::strtime::BrokenDownTime;
use num_bigint::BigInt;
use num_integer::Integer;

use crate::plugin::{Call, Plugin, expected, strict};
use crate::python::datetime::{self, time_error};
use crate::python::ops;
use crate::python::random::Random;
use crate::python::regex::compile;
use crate::value::integer;
use crate::value::literal::{parse_float, parse_integer};
use crate::{Error, Result, Time, Value};

const PREFIXES: &str = "KMGTPEZY";

pub(super) const FILTERS: &[Plugin] = &[
    strict("int", "default base", |c| {
        let base = u32::try_from(c.int_or("base", 10)?).unwrap_or(1);
        let exact = match c.input.as_str() {
            Some(text) => parse_integer(text, base)?,
            None => c.input.as_big().map(Value::from),
        };
        let truncated = || integer::truncated(float(&c.input)?);
        Ok(exact.or_else(truncated).unwrap_or_else(|| c.given("default").cloned().unwrap_or(0.into())))
    }),
    strict("float", "default", |c| match (&c.input, float(&c.input)) {
        (Value::BigInt(_), _) => Ok(ops::to_float(&c.input)?.into()),
        (_, Some(number)) => Ok(number.into()),
        (_, None) => Ok(c.given("default").cloned().unwrap_or(0.0.into())),
    }),
    strict("abs", "", |c| if c.number()? < 0.0 { ops::binary("-", &0.into(), &c.input) } else { Ok(c.input.clone()) }),
    strict("round", "precision method", round),
    strict("log", "base", |c| match (c.number()?, c.get("base").and_then(Value::as_float)) {
        (..=0.0, _) => Err(Error::new("only a positive number has a logarithm")),
        (number, Some(10.0)) => Ok(number.log10().into()),
        (number, base) => Ok((number.ln() / base.map_or(1.0, f64::ln)).into()),
    }),
    strict("pow", "y", |c| ops::binary("**", &c.number()?.into(), c.need("y")?)),
    strict("root", "base", |c| Ok(c.number()?.powf(1.0 / c.get("base").and_then(float).unwrap_or(2.0)).into())),
    strict("human_readable", "isbits unit", human_readable),
    strict("human_to_bytes", "default_unit isbits", human_to_bytes),
    strict("filesizeformat", "binary", |c| {
        let size = float(&c.input).ok_or_else(|| expected("a number", &c.input))?;
        let (base, prefixes, suffix) =
            if c.flag("binary") { (1024.0, PREFIXES, "iB") } else { (1000.0_f64, "kMGTPEZY", "B") };
        Ok(Value::from(match (1..).zip(prefixes.chars()).filter(|(power, _)| size >= base.powi(*power)).last() {
            Some((power, prefix)) => format!("{:.1} {prefix}{suffix}", size / base.powi(power)),
            None if size == 1.0 => "1 Byte".into(),
            None => format!("{} Bytes", size.trunc()),
        }))
    }),
    strict("random", "start step seed", random),
    strict("shuffle", "seed", |c| {
        let mut items = c.items()?;
        generator(c)?.shuffle(&mut items)?;
        Ok(items.into())
    }),
    strict("strftime", "second utc", |c| {
        c.context.note_impurity();
        let second =
            c.get("second").map(|second| float(second).ok_or_else(|| expected("seconds", second))).transpose()?;
        if second.is_none() {
            c.context.scope().note_varying("the time");
        }
        let instant = second
            .map_or(Ok(jiff::Timestamp::now()), |second| jiff::Timestamp::from_microsecond((second * 1e6) as i64));
        datetime::format_time(
            &instant.map_err(time_error)?.to_zoned_datetime(datetime::zone(c.flag("utc"))),
            &c.text(),
            &[],
        )
    }),
    strict("to_datetime", "format", to_datetime),
];

/// Python's `float()`.
fn float(value: &Value) -> Option<f64> {
    value.as_float().or_else(|| parse_float(value.as_str()?))
}

fn round(c: &Call<'_>) -> Result<Value> {
    let (number, places) = (c.number()?, c.int_or("precision", 0)?.clamp(-300, 300) as i32);
    let scale = 10_f64.powi(places.abs());
    let scaled =
        |round: fn(f64) -> f64| if places < 0 { round(number / scale) * scale } else { round(number * scale) / scale };
    Ok(match (&*c.text_or("method", "common"), c.input.as_big()) {
        ("ceil", _) => scaled(f64::ceil).into(),
        ("floor", _) => scaled(f64::floor).into(),
        ("common", Some(whole)) if places >= 0 => whole.into(),
        ("common", Some(whole)) => round_to_multiple(&whole, &BigInt::from(10).pow(places.unsigned_abs())).into(),
        ("common", None) if places < 0 => scaled(f64::round_ties_even).into(),
        // Formatting rounds the exact binary value, as Python does; scaling first would not.
        ("common", None) => parse_float(&format!("{number:.0$}", places as usize)).into(),
        _ => return Err(Error::new("the method is common, ceil or floor")),
    })
}

/// A tie goes to the even multiple.
fn round_to_multiple(number: &BigInt, step: &BigInt) -> BigInt {
    let (steps, rest) = number.div_mod_floor(step);
    let twice: BigInt = rest * 2;
    let goes_up = &twice > step || (&twice == step && steps.is_odd());
    (steps + u8::from(goes_up)) * step
}

fn human_readable(c: &Call<'_>) -> Result<Value> {
    let (size, unit) = (c.number()?, c.get("unit").map(|unit| unit.to_string().to_uppercase()));
    let fits = |(power, prefix): &(i32, char)| {
        unit.as_ref().map_or(size >= 1024_f64.powi(*power), |unit| unit.starts_with(*prefix))
    };
    Ok(Value::from(match (1..).zip(PREFIXES.chars()).filter(fits).last() {
        Some((power, prefix)) => {
            format!("{:.2} {prefix}{}", size / 1024_f64.powi(power), if c.flag("isbits") { 'b' } else { 'B' })
        }
        None => format!("{size:.2} {}", if c.flag("isbits") { "bits" } else { "Bytes" }),
    }))
}

fn human_to_bytes(c: &Call<'_>) -> Result<Value> {
    let text = c.text();
    let invalid =
        || Error::new(format!("'{text}' is not a size in {}", if c.flag("isbits") { "bits" } else { "bytes" }));
    let found =
        compile(r"([0-9]*\.?[0-9]+)\s*([A-Za-z]+)?\s*", Flags::default())?.full_match(&text)?.ok_or_else(invalid)?;
    let default_unit = c.text_or("default_unit", "B");
    let unit = found.group(2).unwrap_or(&default_unit);
    let (letter, word) = if c.flag("isbits") { ("b", "bit") } else { ("B", "byte") };
    let power = unit.chars().next().and_then(|first| format!("B{PREFIXES}").find(first.to_ascii_uppercase()));
    let is_spelt_right =
        unit.len() == 1 || unit.get(1..) == Some(letter) || unit.to_lowercase().trim_end_matches('s').ends_with(word);
    let (number, power) =
        found.group(1).and_then(parse_float).zip(power).filter(|_| is_spelt_right).ok_or_else(invalid)?;
    integer::truncated((number * 1024_f64.powi(power as i32)).round_ties_even()).ok_or_else(invalid)
}

pub(in crate::builtin) fn generator(c: &Call<'_>) -> Result<Random> {
    c.context.note_impurity();
    if c.get("seed").is_none() {
        c.context.scope().note_varying("chance");
    }
    Random::new(c.get("seed"))
}

fn random(c: &Call<'_>) -> Result<Value> {
    if matches!(c.input, Value::BigInt(_)) {
        return Err(Error::new("the bound must fit in 128 bits"));
    }
    let Some(end) = c.input.as_whole() else { return generator(c)?.choose(&super::lists::sequence(&c.input)?) };
    let (start, step) = (c.int_or("start", 0)?, c.int_or("step", 1)?.max(1));
    let choices = if end > start { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    Ok(start.wrapping_add((generator(c)?.below(choices)? as i128).wrapping_mul(step)).into())
}

fn to_datetime(c: &Call<'_>) -> Result<Value> {
    let (mut text, mut format) = (c.string()?.to_owned(), c.text_or("format", "%Y-%m-%d %H:%M:%S").into_owned());
    if format.ends_with("%z") {
        // Python's %z also reads Z and +01:00.
        text = text.strip_suffix('Z').map_or(text.clone(), |text| format!("{text}+0000"));
        format = if text.chars().nth_back(2) == Some(':') { format.replace("%z", "%:z") } else { format };
    }
    let zone_name = ["UTC", "GMT"].into_iter().find(|name| text.contains(name)).unwrap_or("UTC");
    let parsed = BrokenDownTime::parse(format.replace("%Z", zone_name), &text).map_err(time_error)?;
    let partial = |_| Date::new(parsed.year().unwrap_or(1900), parsed.month().unwrap_or(1), parsed.day().unwrap_or(1));
    let date = parsed.to_date().or_else(partial).map_err(time_error)?;
    let moment = date.to_datetime(parsed.to_time().unwrap_or(Clock::midnight()));
    Ok(Time::DateTime(moment, parsed.offset().map(|offset| offset.seconds())).into())
}
