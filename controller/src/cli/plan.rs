//! `hostwright plan`.

use clap::Args;
use hostwright_common::fault::Outcome;

use super::reports::RunReports;
use super::run::{self, Loaded};
use crate::report::Mode;

#[derive(Args)]
#[group(id = "plan")]
pub(super) struct Arguments {
    /// Really run the tasks, in a throwaway copy of each host
    #[arg(long, conflicts_with = "check")]
    rehearse: bool,
    #[command(flatten)]
    run: run::Arguments,
}

pub(super) fn main(mut arguments: Arguments) -> Outcome<u8> {
    let mode = if arguments.rehearse { Mode::Rehearsal } else { Mode::Preview };
    arguments.run.run.check = mode == Mode::Preview;
    let reports = RunReports::start_recording(&arguments.run, mode)?;
    let recorder = Some(reports.recorder.clone());
    let ending = Loaded::new(arguments.run, recorder.clone()).and_then(|loaded| match loaded.listing() {
        Some(listed) => listed,
        None => loaded.run(loaded.options(mode), loaded.reporters(recorder)),
    });
    reports.finish(ending)
}
