//! The command line: one file for each command, and what they share.

mod apply;
mod check;
mod doc;
mod enroll;
mod exec;
mod flags;
mod fleet;
mod galaxy;
mod heal;
mod heal_now;
mod history;
mod interrupt;
mod inventory;
mod listing;
mod log;
mod passwords;
mod pki;
mod plan;
mod python;
mod reports;
mod rollout;
mod run;
mod runtime;
mod saved_options;
mod session;
mod undo;
mod vault;
mod words;

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use clap::{CommandFactory, Parser};
use hostwright_common::config::Config;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_screen::Screen;

pub(crate) use self::interrupt::yield_to_signal;

/// Runs Ansible playbooks through a small agent. Its own modules need no Python.
#[derive(Parser)]
#[command(name = "hostwright", version, propagate_version = true, args_override_self = true, infer_long_args = true)]
enum Command {
    /// Run playbooks, as ansible-playbook does.
    Run(run::Arguments),
    /// Show what a run would change, and save that for `apply`.
    Plan(plan::Arguments),
    /// Make the changes of a saved plan, and no others.
    Apply(apply::Arguments),
    /// Find mistakes in playbooks without touching a host.
    Check(check::Arguments),
    /// Run one module on some hosts, as ansible does.
    Exec(exec::Arguments),
    /// Show the inventory, as ansible-inventory does.
    Inventory(inventory::Arguments),
    /// Encrypt and decrypt files and values, as ansible-vault does.
    #[command(subcommand)]
    Vault(vault::Verb),
    /// Install roles and collections, as ansible-galaxy does.
    #[command(subcommand)]
    Galaxy(galaxy::Verb),
    /// Set up the Ansible that runs the plugins which hostwright lacks.
    #[command(subcommand)]
    Python(python::Verb),
    /// Make the authority that enrolled hosts trust, and credentials for controllers.
    #[command(subcommand)]
    Pki(pki::Verb),
    /// Install, upgrade, renew or remove the resident agent, over SSH.
    Enroll(enroll::Arguments),
    /// Show each enrolled host's baselines, last check and drift. Exits with 10 if one needs attention.
    Status(heal::StatusArguments),
    /// Steer the healing of enrolled hosts.
    #[command(subcommand)]
    Heal(hostwright_agent::HealVerb<heal::Hosts>),
    /// Show what runs, repairs and undos have changed: when, who, and from which commit.
    History(history::Arguments),
    /// Take a run back. By default that is the last one that changed something.
    Undo(undo::Arguments),
    /// Describe the modules.
    Doc(doc::Arguments),
    /// Print a completion script for a shell.
    Completions {
        shell: clap_complete::Shell,
        /// For hostwright-agent
        #[arg(long)]
        agent: bool,
    },
}

#[cfg(test)]
pub(crate) fn command_line() -> clap::Command {
    Command::command()
}

/// The screen that knows the secrets, once there is one. The last error must go through it.
static SCREEN: OnceLock<Arc<Screen>> = OnceLock::new();

fn screen() -> Arc<Screen> {
    SCREEN.get().cloned().unwrap_or_else(|| Arc::new(Screen::new(&Config::default(), Arc::default(), false)))
}

pub(crate) fn main() -> u8 {
    let command = Command::parse_from(arguments());
    interrupt::exit_on_signal()
        .map_err(|error| Fault::failed(hostwright_lang::Error::new(error.to_string())))
        .and_then(|()| dispatch(command))
        .unwrap_or_else(|fault| {
            screen().error(&fault.error);
            fault.status
        })
}

fn dispatch(command: Command) -> Outcome<u8> {
    match command {
        Command::Run(arguments) => run::main(arguments),
        Command::Plan(arguments) => plan::main(arguments),
        Command::Apply(arguments) => apply::main(arguments),
        Command::Check(arguments) => check::main(arguments),
        Command::Inventory(arguments) => inventory::main(arguments),
        Command::Vault(verb) => vault::main(verb),
        Command::Galaxy(verb) => galaxy::main(verb),
        Command::Python(verb) => python::main(verb),
        Command::Pki(verb) => pki::main(verb),
        Command::Enroll(arguments) => enroll::main(arguments),
        Command::Doc(arguments) => doc::main(&arguments),
        Command::Status(arguments) => heal::status(&arguments),
        Command::Heal(verb) => heal::heal(verb),
        Command::History(arguments) => history::main(&arguments),
        Command::Undo(arguments) => undo::main(&arguments),
        Command::Exec(arguments) => exec::main(arguments),
        Command::Completions { shell, agent } => {
            let mut command = if agent { hostwright_agent::command_line() } else { Command::command() };
            let (name, mut script) = (command.get_name().to_owned(), Vec::new());
            clap_complete::generate(shell, &mut command, name, &mut script);
            Ok(print_data(&script))
        }
    }
}

/// Through a link named `ansible-playbook`, the program is `hostwright run`.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with("ansible-playbook")) {
        arguments.insert(1, "run".into());
    }
    arguments
}

/// Writes output that is data, not a message, and so is not masked. A reader that has gone is no error.
fn print_data(data: &[u8]) -> u8 {
    use std::io::Write;
    let mut stdout = std::io::stdout();
    match stdout.write_all(data).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            let _ = writeln!(std::io::stderr(), "[ERROR]: cannot write the output: {error}");
            exit::ERROR
        }
        _ => exit::OK,
    }
}
