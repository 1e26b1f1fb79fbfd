//! The modules that talk to a cluster, over the host's `kubectl` and `helm`.
//!
//! `api` is the way to the server. `objects` holds the modules that read and change objects, and `helm` those for
//! releases. Both ask `owners` before they change what another tool keeps, and `shown` makes their diffs.

mod api;
mod drain;
mod exec;
mod flux;
mod helm;
mod json;
mod kube;
mod objects;
mod owners;
mod shown;

use crate::driver::healing::Healing;

const UNCOVERED: Healing = Healing::Uncovered("it talks to a cluster");
