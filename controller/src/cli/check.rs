//! `hostwright check`.

use std::path::PathBuf;

use clap::Args;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_inventory::Inventory;
use hostwright_playbook::check::{Findings, Severity, check};
use hostwright_playbook::load_playbook;
use hostwright_screen::{Paragraph, Tone};

use super::flags::ProjectFlags;
use super::reports::Targets;
use super::session::{Purpose, Session, load_config};
use crate::report::code_quality;

#[derive(Args)]
pub(super) struct Arguments {
    /// Playbook files, or the full names of playbooks in collections
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Write the findings to a file too; the only kind is codequality, for GitLab
    #[arg(long, value_name = "KIND=PATH")]
    report: Vec<String>,
    #[command(flatten)]
    project: ProjectFlags,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let reports = Targets::parse(&arguments.report, &[("codequality", ())])?;
    let write = |status, findings: &Findings| {
        reports.write(status, |()| Ok(code_quality(findings, &arguments.playbooks[0], &super::screen())))
    };
    let opened = load_config().and_then(|config| Session::open(config, &arguments.project, Purpose::Check));
    let session = opened.map_err(|Fault { error, .. }| {
        let mut findings = Findings::default();
        findings.add(Severity::Error, error.clone());
        Fault { status: write(exit::INVALID, &findings), error }
    })?;
    let playbooks: Vec<_> = arguments.playbooks.iter().map(|path| load_playbook(&session.project, path)).collect();
    let findings = match session.hosts(true) {
        Ok((hosts, world)) => check(&session.project, &playbooks, world.inventory(), hosts.folders()),
        Err(fault) => {
            let mut findings = check(&session.project, &playbooks, &Inventory::default(), &[]);
            findings.add(Severity::Error, fault.error);
            findings
        }
    };

    let tasks = findings
        .of(Severity::Note)
        .map(|note| format!("{}: {note}", note.pos().map(ToString::to_string).unwrap_or_default()));
    let bridged = Vec::from_iter(session.project.python.announced().into_iter().chain(tasks));
    if !bridged.is_empty() {
        session.screen.print(Tone::Plain, &format!("bridged: {}\n", bridged.join("\nbridged: ")));
    }
    // Errors come last, where they are seen.
    let [warnings, errors] = [(Severity::Warning, Tone::Warning, "warning"), (Severity::Error, Tone::Failed, "error")]
        .map(|(severity, tone, noun)| {
            let reports: Vec<_> = findings
                .of(severity)
                .map(|finding| Paragraph::new(tone, format!("{noun}: {}\n", finding.report())))
                .collect();
            session.screen.print_parts(&reports);
            (reports.len(), format!("{} {noun}{}", reports.len(), if reports.len() == 1 { "" } else { "s" }))
        });
    session.screen.print(Tone::Plain, &format!("{}, {}", errors.1, warnings.1));
    Ok(write(if errors.0 > 0 { exit::INVALID } else { exit::OK }, &findings))
}
