//! The one interface for filters, tests and lookups, whether they are built in or come from another crate.
//!
//! A [`Plugin`] is a function with its names and parameters. It is given a [`Call`], and through that the
//! [`PluginContext`] of the template. A [`Provider`] finds plugins by name: a [`Table`] is one, and so could be
//! something that asks another process. The [`Registry`] of a templar is a list of providers.
//!
//! Whoever provides a plugin, `definition` checks its arguments and masks what it makes of a secret. `memo` spares it a
//! repeated call.

mod call;
mod context;
mod definition;
pub(crate) mod dispatch;
pub(crate) mod memo;
mod registry;

pub use call::{Arguments, Call, each};
pub(crate) use call::{expected, text_of};
pub use context::PluginContext;
pub(crate) use definition::deferring_undefined;
pub use definition::{Plugin, lenient, shallow, strict};
pub use registry::{BUILTIN, PluginKind, Provider, Registry, Table};
