//! Pinning and healing.

mod breakage;
mod conditions;
mod controls;
mod faults;
mod later_runs;
mod owed;
mod pins;
mod repairs;
mod rerun;
mod rolling;
mod sources;

use crate::harness::{Host, KEPT, assert_says, unit};
