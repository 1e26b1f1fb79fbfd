//! Python's operators.

use std::cmp::Ordering;

use jiff::SignedDuration;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, Zero};

use super::{count, format, limit_items, limit_text, string};
use crate::value::integer;
use crate::{Error, Result, Text, Time, Value};

pub(crate) fn binary(operator: &str, a: &Value, b: &Value) -> Result<Value> {
    let ordered = |accept: fn(Ordering) -> bool| Ok(compare(a, b)?.is_some_and(accept).into());
    match operator {
        "==" => Ok((a == b).into()),
        "!=" => Ok((a != b).into()),
        "<" => ordered(Ordering::is_lt),
        "<=" => ordered(Ordering::is_le),
        ">" => ordered(Ordering::is_gt),
        ">=" => ordered(Ordering::is_ge),
        "in" => Ok(contains(b, a)?.into()),
        "not in" => Ok((!contains(b, a)?).into()),
        "~" => {
            a.limit_written_size().and(b.limit_written_size())?;
            join_text(&a.to_text(), &b.to_text())
        }
        _ => match (a.as_big().zip(b.as_big()), a.as_float().zip(b.as_float())) {
            (Some((a, b)), _) if operator != "/" && !(operator == "**" && b.is_negative()) => whole(operator, a, b),
            (_, Some(_)) => float(operator, to_float(a)?, to_float(b)?),
            _ => other(operator, a, b),
        },
    }
}

fn whole(operator: &str, a: BigInt, b: BigInt) -> Result<Value> {
    integer::limited(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" => {
            let fits = |power: &u32| a.bits().saturating_sub(1) * u64::from(*power) <= integer::MAX_BITS;
            a.pow(u32::try_from(b).ok().filter(fits).ok_or_else(integer::too_large)?)
        }
        _ if b.is_zero() => return Err(Error::new("division by zero")),
        "%" => a.mod_floor(&b),
        _ => a.div_floor(&b),
    })
}

/// Python's `float()` of a number.
pub(crate) fn to_float(number: &Value) -> Result<f64> {
    match number.as_float() {
        Some(float) if float.is_finite() || matches!(number, Value::Float(_)) => Ok(float),
        Some(_) => Err(Error::new("the integer is too large for a float")),
        None => Err(Error::new(format!("expected a number, not {}", number.type_name()))),
    }
}

fn float(operator: &str, a: f64, b: f64) -> Result<Value> {
    let remainder = || if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) { a % b + b } else { a % b };
    Ok(Value::Float(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" => a.powf(b),
        _ if b == 0.0 => return Err(Error::new("division by zero")),
        "/" => a / b,
        "%" => remainder(),
        _ => ((a - remainder()) / b).round(),
    }))
}

fn join_text(a: &Text, b: &Text) -> Result<Value> {
    limit_text(a.len() + b.len())?;
    Ok(a.concat(b).into())
}

fn other(operator: &str, a: &Value, b: &Value) -> Result<Value> {
    let unsupported = || {
        let error = Error::new(format!("cannot apply {operator} to {} and {}", a.type_name(), b.type_name()));
        if (a.as_str().is_some() && b.as_float().is_some()) || (b.as_str().is_some() && a.as_float().is_some()) {
            error.hint("join text with ~, or make a number of it with '| int'")
        } else {
            error
        }
    };
    match (operator, a, b) {
        ("+", Value::Str(a), Value::Str(b)) => join_text(a, b),
        ("+", Value::List(a) | Value::Tuple(a), Value::List(b) | Value::Tuple(b)) => {
            limit_items(a.len() + b.len())?;
            Ok(a.concat(b).into())
        }
        ("*", Value::Str(text), Value::Int(times)) | ("*", Value::Int(times), Value::Str(text)) => {
            Ok(string::repeat(text, *times)?.into())
        }
        ("*", Value::List(items), Value::Int(times)) | ("*", Value::Int(times), Value::List(items)) => {
            let length = limit_items(items.len().saturating_mul(count(*times)))?;
            Ok(items.iter().cycle().take(length).cloned().collect())
        }
        ("%", Value::Str(template), arguments) => {
            arguments.limit_written_size()?;
            Ok(format::percent(template, arguments)?.into())
        }
        ("+" | "-", Value::Time(a), Value::Time(b)) => {
            time(operator == "-", *a, *b).map(Value::Time).ok_or_else(unsupported)
        }
        _ => Err(unsupported()),
    }
}

fn time(subtract: bool, a: Time, b: Time) -> Option<Time> {
    let ((kind_a, micros_a), (kind_b, micros_b)) = (a.order_key(), b.order_key());
    let step = if subtract { micros_b.checked_neg()? } else { micros_b };
    match (a, b) {
        (Time::Delta(_), Time::Delta(_)) => micros_a.checked_add(step).map(Time::Delta),
        (Time::Date(date), Time::Delta(_)) => date.checked_add(SignedDuration::from_micros(step)).ok().map(Time::Date),
        (Time::DateTime(moment, offset), Time::Delta(_)) => {
            Some(Time::DateTime(moment.checked_add(SignedDuration::from_micros(step)).ok()?, offset))
        }
        (Time::Delta(_), _) if !subtract => time(false, b, a),
        _ => (subtract && kind_a == kind_b).then(|| Time::Delta(micros_a - micros_b)),
    }
}

/// `None` if a number is NaN.
pub(crate) fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a, b) {
        (Value::Undefined(error), _) | (_, Value::Undefined(error)) => Err(error.clone()),
        (Value::Int(a), Value::Int(b)) => Ok(Some(a.cmp(b))),
        (Value::BigInt(_), _) | (_, Value::BigInt(_)) if let Some((a, b)) = a.as_big().zip(b.as_big()) => {
            Ok(Some(a.cmp(&b)))
        }
        (Value::Str(a), Value::Str(b)) => Ok(Some(a.as_str().cmp(b))),
        (Value::Time(a), Value::Time(b)) if a.order_key().0 == b.order_key().0 => {
            Ok(Some(a.order_key().cmp(&b.order_key())))
        }
        (Value::List(a) | Value::Tuple(a), Value::List(b) | Value::Tuple(b)) => {
            let difference = a.iter().zip(b.iter()).find(|(a, b)| a != b);
            difference.map_or(Ok(Some(a.len().cmp(&b.len()))), |(a, b)| compare(a, b))
        }
        _ => match a.as_float().zip(b.as_float()) {
            // An integer beyond 53 bits was rounded on its way to a float.
            Some((x, y))
                if x == y
                    && let Some((a, b)) = exact(a).zip(exact(b)) =>
            {
                Ok(Some(a.cmp(&b)))
            }
            Some((a, b)) => Ok(a.partial_cmp(&b)),
            None => Err(Error::new(format!("cannot compare {} with {}", a.type_name(), b.type_name()))),
        },
    }
}

fn exact(number: &Value) -> Option<num_bigint::BigInt> {
    number.as_big().or_else(|| crate::value::integer::truncated(number.as_float()?)?.as_big())
}

/// A stable sort by the first of each pair. The standard one may panic when a comparison fails halfway.
pub(crate) fn sort<T>(mut keyed: Vec<(Value, T)>, reverse: bool) -> Result<Vec<(Value, T)>> {
    if keyed.len() < 2 {
        return Ok(keyed);
    }
    let mut right = sort(keyed.split_off(keyed.len() / 2), reverse)?.into_iter().peekable();
    let overtakes = Some(if reverse { Ordering::Greater } else { Ordering::Less });
    let mut merged = Vec::new();
    for left in sort(keyed, reverse)? {
        while let Some(next) = right.peek()
            && compare(&next.0, &left.0)? == overtakes
        {
            merged.extend(right.next());
        }
        merged.push(left);
    }
    merged.extend(right);
    Ok(merged)
}

pub(crate) fn contains(container: &Value, item: &Value) -> Result<bool> {
    match (container, item) {
        (Value::Undefined(error), _) => Err(error.clone()),
        (Value::Str(text), Value::Str(part)) => Ok(text.for_reading().contains(part.as_str())),
        (Value::List(items) | Value::Tuple(items), _) => Ok(items.contains(item)),
        (Value::Map(map), _) => Ok(map.get_key(item).is_some()),
        (Value::Scope(scope), _) => match item.as_str().and_then(|name| scope.get(name)) {
            Some(Value::Undefined(error)) if error.kind() != crate::ErrorKind::Undefined => Err(error),
            found => Ok(found.is_some()),
        },
        _ => Err(Error::new(format!("cannot look for {} in {}", item.type_name(), container.type_name()))),
    }
}

/// What a `for` loop goes through.
pub(crate) fn iterate(value: &Value) -> Result<Vec<Value>> {
    match value {
        Value::List(items) | Value::Tuple(items) => Ok(items.to_vec()),
        Value::Map(map) => Ok(map.keys().map(key).collect()),
        Value::Scope(scope) => Ok(scope.all_names()?.into_iter().map(Value::from).collect()),
        Value::Str(text) => limit_items(text.characters()).map(|_| text.chars().map(Value::from).collect()),
        Value::Bytes(bytes) => {
            limit_items(bytes.len()).map(|_| bytes.iter().map(|byte| i32::from(*byte).into()).collect())
        }
        Value::Undefined(error) => Err(error.clone()),
        other => Err(Error::new(format!("a value of type {} is not iterable", other.type_name()))),
    }
}

/// A key as a value. Keys are not rendered, so one that looks like a template stays text from here on.
pub(crate) fn key(key: &Value) -> Value {
    if key.has_template() { key.to_inert() } else { key.clone() }
}

pub(crate) fn length(value: &Value) -> Result<usize> {
    match value {
        Value::List(items) | Value::Tuple(items) => Ok(items.len()),
        Value::Map(map) => Ok(map.len()),
        Value::Str(text) => Ok(text.characters()),
        Value::Scope(scope) => scope.count(),
        Value::Bytes(_) | Value::Undefined(_) => Ok(iterate(value)?.len()),
        other => Err(Error::new(format!("a value of type {} has no length", other.type_name()))),
    }
}

pub(crate) fn range(start: i128, stop: i128, step: i128) -> Result<impl Iterator<Item = i128>> {
    if step == 0 {
        return Err(Error::new("the step cannot be zero"));
    }
    let span = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
    let length = limit_items(usize::try_from(span.div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX))?;
    Ok((0..length as i128).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

/// `value[start:stop:step]`, with null for a bound that was left out.
pub(crate) fn slice(value: &Value, [start, stop, step]: [&Value; 3]) -> Result<Value> {
    let bound = |bound: &Value| match bound {
        Value::Null => Ok(None),
        Value::Undefined(error) => Err(error.clone()),
        _ => bound.as_whole().map(Some).ok_or_else(|| Error::new(format!("cannot slice by a {}", bound.type_name()))),
    };
    let (start, stop, step) = (bound(start)?, bound(stop)?, bound(step)?.unwrap_or(1));
    let indices = |length: usize| {
        let length = length as i128;
        let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
        let clamp = |index: i128| (if index < 0 { index + length } else { index }).clamp(low, high);
        let (first, last) = if step < 0 { (high, low) } else { (low, high) };
        range(start.map_or(first, clamp), stop.map_or(last, clamp), step).map(|range| range.map(count))
    };
    match value {
        Value::Str(text) => {
            let chars: Vec<char> = text.for_reading().chars().collect();
            Ok(indices(chars.len())?.map(|index| chars[index]).collect::<String>().into())
        }
        Value::List(items) | Value::Tuple(items) => {
            Ok(indices(items.len())?.filter_map(|index| items.get(index).cloned()).collect())
        }
        Value::Undefined(_) => Ok(value.clone()),
        other => Err(Error::new(format!("a value of type {} cannot be sliced", other.type_name()))),
    }
}
