//! `community.general.from_toml`.

use jiff::civil::{Date, DateTime};
use toml::value::{Datetime, Offset};

use crate::plugin::Call;
use crate::{Error, Map, Result, Time, Value};

pub(super) fn from_toml(c: &Call<'_>) -> Result<Value> {
    let invalid = |error: toml::de::Error| Error::new(format!("invalid TOML: {}", error.message()));
    convert(toml::Value::Table(c.string()?.parse().map_err(invalid)?))
}

fn convert(value: toml::Value) -> Result<Value> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(written) => Value::Time(time(written)?),
        toml::Value::Array(items) => items.into_iter().map(convert).collect::<Result<Vec<_>>>()?.into(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, member)| Ok((key, convert(member)?))).collect::<Result<Map>>()?.into()
        }
    })
}

fn time(written: Datetime) -> Result<Time> {
    if written.date.is_none() {
        return Err(Error::unsupported(format!("{written} is a time without a date, which is not supported")));
    }
    let invalid = |error| Error::new(format!("{written} is no valid time: {error}"));
    let local = Datetime { offset: None, ..written }.to_string();
    if written.time.is_none() {
        return Ok(Time::Date(local.parse::<Date>().map_err(invalid)?));
    }
    let offset = written.offset.map(|offset| match offset {
        Offset::Z => 0,
        Offset::Custom { minutes } => i32::from(minutes) * 60,
    });
    Ok(Time::DateTime(local.parse::<DateTime>().map_err(invalid)?, offset))
}
