//! `hostwright`, the controller.
//!
//! This crate is the command line (`cli`), the output (`report`), `galaxy`, and the wiring of the crates beside it.
//! A command loads the inventory and the `playbook`, and hands them to the `engine`, with the built-in `actions`, those
//! of `orchestration`, its reporters, and for `--pin` the hook of `pinning`. The `catalog` binds each task's arguments
//! to a typed message, which travels over a `transport`. All text leaves through the `screen`.
//! `plugins` gathers the filters and lookups.
//!
//! Called by the agent's name, the program is the agent.

mod cli;
mod galaxy;
mod heap;
#[cfg(test)]
mod manual;
mod plan;
mod plugins;
mod report;
mod secret_names;

use std::process::ExitCode;

use hostwright_common::fault;

/// Templates and loading recurse. Their documented limits are set for a stack of this size.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    if hostwright_agent::is_wanted() {
        return hostwright_agent::main();
    }
    heap::grow_in_large_steps();
    let command = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        heap::use_huge_pages();
        cli::main()
    });
    let status = command.ok().and_then(|command| command.join().ok()).unwrap_or(fault::exit::ERROR);
    // The kernel hands signals to this thread, so here one that was sent cannot have gone unnoticed.
    cli::yield_to_signal();
    ExitCode::from(status)
}
