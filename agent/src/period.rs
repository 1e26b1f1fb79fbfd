//! Lengths of time on the command line.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

const SHORTEST: Duration = Duration::from_millis(100);
const MOST_DAYS: u32 = 3650;

/// For clap's `value_parser`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let length = length.map_err(|_| "give a number and a unit, such as 30s, 5m, 1h30m or 90d")?;
    let sensible = |length: &Duration| (SHORTEST..=DAY * MOST_DAYS).contains(length);
    length.try_into().ok().filter(sensible).ok_or_else(|| format!("it must be from 100ms to {MOST_DAYS}d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_a_number_with_a_unit_within_bounds() {
        for (text, milliseconds) in [("100ms", 100), ("5m", 300_000), ("1h30m", 5_400_000), ("2d", 172_800_000)] {
            assert_eq!(parse(text), Ok(Duration::from_millis(milliseconds)));
        }
        for text in ["", "5", "0s", "99ms", "-5m", "3651d", "1y", "99999999999999999999h"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
