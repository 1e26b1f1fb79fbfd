//! The types that YAML 1.1 gives to unquoted scalars.

use std::sync::LazyLock;

use hostwright_pyregex::{Flags, Regex};
use jiff::civil;
use num_bigint::BigInt;

use crate::value::integer::{MAX_BITS, from_digits};
use crate::{Time, Value};

/// `None` if the scalar is a string.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => Some(f64::NAN.into()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        _ => {
            let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
            let sign: i32 = if text.starts_with('-') { -1 } else { 1 };
            let whole = integer(unsigned).map(|number| Value::from(number * sign));
            let real = || float(unsigned, unsigned.len() < text.len()).map(|n| Value::Float(n * f64::from(sign)));
            whole.or_else(real).or_else(|| timestamp(text).map(Value::Time))
        }
    }
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn digits(text: &str, radix: u32) -> Option<BigInt> {
    if !is_digits(text, radix) {
        return None;
    }
    from_digits(&text.replace('_', ""), radix).ok()?
}

/// Decimal, with any number of base-60 places after colons.
fn sexagesimal(text: &str) -> Option<BigInt> {
    let mut places = text.split(':');
    let first = digits(places.next().filter(|first| !first.starts_with('_'))?, 10)?;
    places.try_fold(first, |total, place| {
        let place = digits(place, 10).filter(|number| *number < 60.into() && place.len() <= 2)?;
        (total.bits() < MAX_BITS).then(|| total * 60 + place)
    })
}

fn integer(text: &str) -> Option<BigInt> {
    match text.as_bytes() {
        [b'0', b'b', ..] => digits(&text[2..], 2),
        [b'0', b'x', ..] => digits(&text[2..], 16),
        [b'0', ..] => digits(text, 8),
        _ => sexagesimal(text),
    }
}

fn float(text: &str, signed: bool) -> Option<f64> {
    if matches!(text, ".inf" | ".Inf" | ".INF") {
        return Some(f64::INFINITY);
    }
    let (whole, rest) = text.split_once('.')?;
    if whole.contains(':') {
        let fraction: f64 = format!("0.{}", rest.replace('_', "")).parse().ok()?;
        return is_digits(rest, 10).then_some(Value::from(sexagesimal(whole)?).as_float()? + fraction);
    }
    let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
    let leading = if whole.is_empty() && !signed { fraction } else { whole };
    let valid = leading.starts_with(|c: char| c.is_ascii_digit())
        && is_digits(whole, 10)
        && is_digits(fraction, 10)
        && exponent.starts_with(['+', '-']);
    if valid { text.replace('_', "").parse().ok() } else { None }
}

fn timestamp(text: &str) -> Option<Time> {
    static MOMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let date = r"(\d{4})-(\d\d?)-(\d\d?)";
        let time = r"(\d\d?):(\d\d):(\d\d)(?:\.(\d*))?(?:[ \t]*(Z|[-+])(\d\d?)?(?::(\d\d))?)?";
        Regex::new(&format!(r"{date}(?:[Tt]|[ \t]+){time}"), Flags::default()).ok()
    });
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    } else if text.len() == 10 {
        return text.parse().ok().map(Time::Date);
    }
    let found = MOMENT.as_ref()?.full_match(text).ok()??;
    let field = |index| found.group(index)?.parse::<i8>().ok();
    let micros: i32 = format!("{:0<6.6}", found.group(7).unwrap_or_default()).parse().ok()?;
    let date = civil::Date::new(found.group(1)?.parse().ok()?, field(2)?, field(3)?).ok()?;
    let time = civil::Time::new(field(4)?, field(5)?, field(6)?, micros * 1000).ok()?;
    let seconds = i32::from(field(9).unwrap_or(0)) * 3600 + i32::from(field(10).unwrap_or(0)) * 60;
    let offset = found.group(8).map(|sign| if sign == "-" { -seconds } else { seconds });
    Some(Time::DateTime(date.to_datetime(time), offset))
}
