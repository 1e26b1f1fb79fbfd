//! `hostwright`, the controller.
//!
//! A command in `cli` reads the `config`, loads the inventory and the `playbook`, and hands them to the `engine`.
//! For each task and host the engine renders the arguments against the `vars`, the `catalog` binds them to a typed
//! message, an action in `actions` carries it out over a `transport`, and `report` shows the result.
//! `check` reads the same playbook and catalog, and runs nothing. `pki` holds the certificates of the `agent` transport.
//! `pinning` gathers what a run leaves with its hosts. `galaxy` installs roles and collections. `shard` splits a fleet
//! between jobs, and `fault` gives each error its exit status. `plugins` gathers the filters and lookups.
//!
//! Called by the agent's name, the program is the agent.

mod actions;
mod catalog;
mod check;
mod cli;
mod config;
mod engine;
mod fault;
mod file_version;
mod galaxy;
#[cfg(test)]
mod manual;
mod paths;
mod pinning;
mod pki;
mod playbook;
mod plugins;
mod report;
mod shard;
mod terminal;
mod transport;
mod vars;

use std::process::ExitCode;

/// Templates and loading recurse. Their documented limits are set for a stack of this size.
const STACK_BYTES: usize = 64 << 20;

fn main() -> ExitCode {
    if hostwright_agent::is_wanted() {
        return hostwright_agent::main();
    }
    let command = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main);
    let status = command.ok().and_then(|command| command.join().ok()).unwrap_or(fault::exit::ERROR);
    // The kernel hands signals to this thread, so here one that was sent cannot have gone unnoticed.
    cli::yield_to_signal();
    ExitCode::from(status)
}
