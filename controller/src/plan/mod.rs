//! Saved plans. `docs/plans.md` has the rules, and `docs/architecture.md` the reasons.
//!
//! A [`Draft`] writes down the `step`s of a preview or a rehearsal, and meets the `machines` that they reach. These go into
//! a plan's `file` with the `project`, and whatever could give a secret away is sealed with a `key`.
//!
//! `apply` drafts once more, under a [`Review`]. Hosts whose steps or `watched` paths differ have `moved`. `permits` then holds the
//! real run to the saved steps.

mod draft;
mod file;
mod key;
mod machines;
mod moved;
mod permits;
mod project;
mod review;
mod step;
mod watched;

pub(crate) use draft::{Draft, texts_in};
pub(crate) use file::{Plan, Setup};
pub(crate) use key::Credentials;
pub(crate) use project::Given;
pub(crate) use review::Review;
