//! What templates borrow from Python: operators, formatting, strings, dates, paths and seeded randomness.

pub(crate) mod datetime;
pub(crate) mod format;
pub(crate) mod ops;
pub(crate) mod path;
pub(crate) mod random;
pub(crate) mod regex;
pub(crate) mod string;

use crate::{Error, MAX_TEXT, Result, Value};

/// The longest list that one operation may make.
pub(crate) const MAX_ITEMS: usize = 2_000_000;

pub(crate) fn limit_items(count: usize) -> Result<usize> {
    if count > MAX_ITEMS { Err(Error::new(format!("the list would have over {MAX_ITEMS} items"))) } else { Ok(count) }
}

pub(crate) fn limit_text(length: usize) -> Result<usize> {
    if length > MAX_TEXT {
        Err(Error::new(format!("the text would be over {} MiB", MAX_TEXT >> 20)))
    } else {
        Ok(length)
    }
}

/// A count as Python reads one: a negative number is none at all.
pub(crate) fn count(number: i128) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

/// An index that may count from the end.
pub(crate) fn position(index: &Value, length: usize) -> Option<usize> {
    let index = index.as_whole()?;
    usize::try_from(if index < 0 { index + length as i128 } else { index }).ok().filter(|index| *index < length)
}
