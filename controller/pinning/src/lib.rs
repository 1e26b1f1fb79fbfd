//! `run --pin`: the controller's half, as a hook of the engine. The agent decides the classes and stores the baseline.
//!
//! Each step leaves a `note` of the task that it sent, or of why it was skipped. A host's notes, with its `handlers`
//! prepared but not run, make its `draft`, which is sent when the run is over (`finish`). `show` prints the answers.
//! `flow` follows what the host has had a say in from one task to the next.

mod draft;
mod finish;
mod flow;
mod handlers;
mod hook;
mod note;
mod show;

pub use hook::{PinOptions, Pinning};
