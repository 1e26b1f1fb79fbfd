//! `status` and the verbs of `heal`, typed on the host itself.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, Subcommand};
use hostwright_proto::{Steer, Steered, steer};
use nix::sys::stat::{Mode, umask};

use super::report::{self, EXIT_ATTENTION};
use super::verbs::Verb;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show the baselines, the last check and any drift. Exits with 10 if something needs attention.
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Steer the healing of this host.
    #[command(subcommand)]
    Heal(Verb<Here>),
    #[command(flatten)]
    Bare(Verb<Here>),
}

#[derive(Args)]
pub(crate) struct Here {}

pub(crate) fn main(command: Command) -> ExitCode {
    let answered = match command {
        Command::Status { json } => status(json),
        Command::Heal(verb) | Command::Bare(verb) => heal(verb.into_request().1),
    };
    let (lines, status) = answered.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "[ERROR]: {error}");
        (Vec::new(), ExitCode::FAILURE)
    });
    let _ = lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}"));
    status
}

fn ask(verb: steer::Verb) -> io::Result<Steered> {
    // A repair must make what the timer's would, whatever this shell's umask is.
    umask(Mode::from_bits_truncate(0o022));
    let by = format!("{} on the host", std::env::var("SUDO_USER").unwrap_or_else(|_| "root".into()));
    super::steer(Steer { by, verb: Some(verb), holder: None })
}

fn heal(verb: steer::Verb) -> io::Result<(Vec<String>, ExitCode)> {
    let steered = ask(verb)?;
    for failure in &steered.failures {
        let _ = writeln!(io::stderr(), "[ERROR]: {}", report::one_line(failure));
    }
    Ok((report::answer(&steered), if steered.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }))
}

fn status(as_json: bool) -> io::Result<(Vec<String>, ExitCode)> {
    let status = ask(steer::Verb::Status(steer::Status {}))?.status.unwrap_or_default();
    for warning in report::warnings(&status) {
        let _ = writeln!(io::stderr(), "[WARNING]: {warning}");
    }
    let text = if as_json { format!("{:#}", report::to_json(&status)) } else { report::lines(&status).join("\n  ") };
    Ok((vec![text], if report::needs_attention(&status) { EXIT_ATTENTION.into() } else { ExitCode::SUCCESS }))
}
