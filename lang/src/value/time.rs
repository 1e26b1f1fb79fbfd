//! Python's `date`, `datetime` and `timedelta`.

use std::fmt;

use jiff::civil::{Date, DateTime};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Time {
    Date(Date),
    /// With its offset from UTC in seconds, if it has one.
    DateTime(DateTime, Option<i32>),
    /// In microseconds.
    Delta(i64),
}

impl Time {
    pub(crate) const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Time::Date(_) => "date",
            Time::DateTime(..) => "datetime",
            Time::Delta(_) => "timedelta",
        }
    }

    /// The kind, and microseconds. Only times of one kind can be compared or subtracted.
    pub(crate) fn order_key(&self) -> (u8, i64) {
        let micros = |moment: DateTime| moment.duration_since(Time::EPOCH).as_micros() as i64;
        match *self {
            Time::Date(date) => (0, micros(date.into())),
            Time::DateTime(moment, None) => (1, micros(moment)),
            Time::DateTime(moment, Some(offset)) => (2, micros(moment) - i64::from(offset) * SECOND),
            Time::Delta(delta) => (3, delta),
        }
    }

    pub fn iso_format(&self, separator: &str) -> String {
        let Time::DateTime(moment, offset) = self else { return self.to_string() };
        let zone = offset.map(|offset| {
            format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, offset.abs() / 3600, offset.abs() / 60 % 60)
        });
        let fraction = fraction(i64::from(moment.subsec_nanosecond() / 1000));
        format!("{}{separator}{}{fraction}{}", moment.date(), moment.strftime("%H:%M:%S"), zone.unwrap_or_default())
    }

    pub(crate) fn repr(&self) -> String {
        let fields = match *self {
            Time::Date(date) => format!("{}, {}, {}", date.year(), date.month(), date.day()),
            Time::DateTime(at, _) => {
                let seconds = if at.second() == 0 { String::new() } else { format!(", {}", at.second()) };
                format!("{}, {}, {}, {}, {}{seconds}", at.year(), at.month(), at.day(), at.hour(), at.minute())
            }
            Time::Delta(delta) => format!("days={}, seconds={}", delta.div_euclid(DAY), delta.rem_euclid(DAY) / SECOND),
        };
        format!("datetime.{}({fields})", self.type_name())
    }
}

fn fraction(micros: i64) -> String {
    if micros == 0 { String::new() } else { format!(".{micros:06}") }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Time::Date(date) => date.fmt(f),
            Time::DateTime(..) => f.write_str(&self.iso_format(" ")),
            Time::Delta(delta) => {
                let (days, rest) = (delta.div_euclid(DAY), delta.rem_euclid(DAY));
                if days != 0 {
                    write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
                }
                let seconds = rest / SECOND;
                write!(f, "{}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60, fraction(rest % SECOND))
            }
        }
    }
}
