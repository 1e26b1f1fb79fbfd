//! The global functions that work on values alone.

use super::{Plugin, call, lenient, methods, settled, shallow};
use crate::python::ops;
use crate::{Error, ErrorKind, Result, Value};

pub(super) const FUNCTIONS: &[Plugin] = &[
    settled("range", "*", |c| {
        let bounds =
            c.rest.positional.iter().map(|bound| bound.as_whole().ok_or_else(|| call::expected("an integer", bound)));
        let range = match bounds.collect::<Result<Vec<_>>>()?[..] {
            [stop] => ops::range(0, stop, 1),
            [start, stop] => ops::range(start, stop, 1),
            [start, stop, step] => ops::range(start, stop, step),
            _ => return Err(Error::new("it takes one to three integers")),
        };
        Ok(Value::list(range?))
    }),
    lenient("dict", "* **", |c| Ok(c.rest.clone().into_map(c.context)?.into())),
    settled("now", "utc fmt", |c| {
        c.context.note_impurity();
        let now = methods::moment(jiff::Timestamp::now(), c.flag("utc"));
        c.get("fmt").map_or(Ok(now.into()), |format| methods::strftime(&now, &format.to_string()))
    }),
    shallow("undef", "hint", |c| {
        Err(Error::of_kind(ErrorKind::Undefined, c.text_or("hint", "a mandatory variable has not been overridden")))
    }),
];
