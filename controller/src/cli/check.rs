//! `hostwright check`.

use std::path::PathBuf;

use clap::Args;
use hostwright_inventory::Inventory;

use super::flags::ProjectFlags;
use super::session::{Purpose, Session, load_config};
use crate::check::{Severity, check};
use crate::fault::{Outcome, exit};
use crate::playbook::load_playbook;
use crate::report::Tone;

#[derive(Args)]
pub(super) struct Arguments {
    /// Playbook files, or the full names of playbooks in collections
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let opened = load_config().and_then(|config| Session::open(config, &arguments.project, Purpose::Check));
    let session = opened.map_err(|fault| crate::fault::Fault { status: exit::INVALID, ..fault })?;
    let playbooks: Vec<_> = arguments.playbooks.iter().map(|path| load_playbook(&session.project, path)).collect();
    let findings = match session.hosts(true) {
        Ok((hosts, world)) => check(&session.project, &playbooks, world.inventory(), hosts.folders()),
        Err(fault) => {
            let mut findings = check(&session.project, &playbooks, &Inventory::default(), &[]);
            findings.add(Severity::Error, fault.error);
            findings
        }
    };

    // Errors come last, where they are seen.
    let [warnings, errors] = [(Severity::Warning, Tone::Warning, "warning"), (Severity::Error, Tone::Failed, "error")]
        .map(|(severity, tone, noun)| {
            let reports: Vec<_> =
                findings.of(severity).map(|finding| (tone, format!("{noun}: {}\n", finding.report()))).collect();
            session.screen.print_parts(&reports);
            (reports.len(), format!("{} {noun}{}", reports.len(), if reports.len() == 1 { "" } else { "s" }))
        });
    session.screen.print(Tone::Plain, &format!("{}, {}", errors.1, warnings.1));
    Ok(if errors.0 > 0 { exit::INVALID } else { exit::OK })
}
