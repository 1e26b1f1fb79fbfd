//! Runs plays. It knows no one action or reporter.
//!
//! A [`Run`] owns the world and goes through the plays, in `serial` batches. A `batch` owns one `cursor` for each host.
//! Its `strategy` picks the cursors that advance and starts a `job` for each, on a snapshot of the world. A job changes
//! nothing shared: its `task` returns a [`TaskResult`], whose directives the batch `commit`s.
//!
//! Each item of a task's `iteration` is a `step`, which is prepared and then executed. An [`Action`] executes it, and
//! sees the engine only through a [`Context`]: its `arguments`, the means to `send` a request to its host or to a
//! `peer`, and its `connection`. On the way, a request may be answered by what [`ahead`] has asked already.
//! What a `bridged` module returns becomes a result here too, and `register` makes variables of any result.
//!
//! In check mode, `preview` sets each result against what the earlier tasks would have done.
//!
//! What happens goes to a [`Reporter`] as [`Event`]s. A [`Hook`] can also take part, as `--pin` does.
//! A [`Gate`] writes down a plan, or holds the run to one.
//! On `enrolled` hosts the agent is told when the run is over, and remembers the handlers that are `owed`.
//! Hosts keep a [`history`] of what the run changes, which names its `checkout`.
//! In a `rehearsal` the requests go to a copy of each host.
//! `remote` reaches hosts for a command that has no play.

mod action;
pub mod ahead;
mod arguments;
mod background;
mod batch;
mod bridged;
mod checkout;
mod commit;
mod connection;
mod context;
mod cursor;
mod enrolled;
mod event;
mod forgone;
mod gate;
pub mod history;
mod holder;
mod hook;
mod iteration;
mod job;
mod lines;
mod owed;
mod peer;
mod play_hosts;
mod preview;
mod prompt;
mod refusals;
mod register;
mod rehearsal;
mod remote;
mod request;
mod result;
mod run;
mod selection;
mod send;
mod shared;
mod stage;
mod stats;
mod step;
mod strategy;
mod task;
#[cfg(test)]
mod tests;

pub use action::{Action, Actions, Bridging, Execution, Forecast};
pub use checkout::{Checkout, resolve_revision};
pub use connection::Connection;
pub use context::{Context, ForPlugin};
pub use event::{Event, Heading, Reporter};
pub use forgone::{Forgone, variables_of};
pub use gate::{Gate, Passing};
pub use holder::{holder, operator};
pub use hook::{Conclusion, EndedBatch, EndedRun, Hook, Outgoing, Refusals};
pub use peer::Intent;
pub use prompt::Answers;
pub use remote::{Fleet, Keeper, Remote};
pub use request::{INLINE_LIMIT, Request, offer_bytes};
pub use result::{Directive, Note, Performed, Reach, Status, Stop, TaskResult, diff_to_value};
pub use run::Run;
pub use selection::{Hosts, play_title};
pub use send::check_vocabulary;
pub use shared::{Options, Shared};
pub use stage::Stage;
pub use stats::{Counters, Stats};
