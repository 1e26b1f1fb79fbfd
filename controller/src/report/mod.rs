//! What the user sees. The engine sends `Event`s to a `Reporter`; all text leaves through the screen.
//! For `--report`, a [`Recorder`] keeps the same events, and `files` renders them through the screen's mask.
//! `plan` is [`Quiet`] while it works, and prints the `summary` of that record.

mod ad_hoc;
mod change;
mod console;
mod diff;
mod effect;
mod explain;
mod files;
pub(crate) mod history;
mod live;
mod quiet;
mod recap;
mod record;
mod slowest;
mod summary;
pub(crate) mod undo;

pub(crate) use ad_hoc::AdHoc;
pub(crate) use console::Console;
pub(crate) use effect::{Effect, pruning_effect};
pub(crate) use files::{Format, Masked, code_quality};
use hostwright_lang::{Value, json};
pub(crate) use quiet::{OnlyPins, Quiet};
pub(crate) use record::{Mode, Recorder};
pub(crate) use slowest::Slowest;

/// Sorted, as Ansible prints results; but keys of mixed types cannot be.
fn to_json(value: &Value, indent: Option<usize>) -> String {
    let json = json::dump(value, indent, true).or_else(|_| json::dump(value, indent, false));
    json.map_or_else(|_| value.repr(), |json| json::with_surrogates(&json))
}
