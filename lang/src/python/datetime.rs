//! Python's `datetime`: time zones, `strftime` and attributes.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::{Offset, TimeZone};

use crate::value::time::{DAY, SECOND};
use crate::{Error, Result, Time, Value};

pub(crate) fn time_error(error: jiff::Error) -> Error {
    Error::new(error.to_string())
}

pub(crate) fn civil(time: &Time) -> Result<(DateTime, Option<i32>)> {
    match *time {
        Time::Date(date) => Ok((date.into(), None)),
        Time::DateTime(moment, offset) => Ok((moment, offset)),
        Time::Delta(_) => Err(Error::new("expected a date, not a timedelta")),
    }
}

/// A time without an offset is local.
pub(crate) fn zoned(time: &Time) -> Result<jiff::ZonedDateTime> {
    let (moment, offset) = civil(time)?;
    let zone = offset.map_or(Ok(TimeZone::system()), |offset| Offset::from_seconds(offset).map(TimeZone::fixed));
    zone.and_then(|zone| moment.to_zoned_datetime(zone)).map_err(time_error)
}

pub(crate) fn zone(utc: bool) -> TimeZone {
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

pub(crate) fn strftime(time: &Time, format: &str) -> Result<Value> {
    let zone_fields: &[&str] = if civil(time)?.1.is_none() { &["%z", "%Z"] } else { &[] };
    format_time(&zoned(time)?, format, zone_fields)
}

/// C's `strftime`, leaving out the `blank` fields.
pub(crate) fn format_time(time: &jiff::ZonedDateTime, format: &str, blank: &[&str]) -> Result<Value> {
    let respell = |part: &str| blank.iter().fold(part.replace("%f", "%6f"), |part, field| part.replace(field, ""));
    let format = format.split("%%").map(respell).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    Ok(BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(time_error)?.into())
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
