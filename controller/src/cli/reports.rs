//! `--report KIND=PATH`: refuses what cannot be written before anything runs, and writes however the command ends.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hostwright_common::fault::{Fault, Outcome, exit, with_suggestion};
use hostwright_common::paths;
use hostwright_lang::Error;
use nix::unistd::{AccessFlags, access};

use super::run;
use crate::report::{Format, Masked, Mode, Recorder};

const KINDS_OF_RUN: [(&str, Format); 7] = [
    ("json", Format::Json),
    ("junit", Format::Junit),
    ("plan", Format::Plan),
    ("markdown", Format::Markdown),
    ("html", Format::Html),
    ("trace", Format::Trace),
    ("effects", Format::Effects),
];

/// The files that were asked for, each with its kind.
pub(super) struct Targets<K>(Vec<(K, PathBuf)>);

impl<K: Copy> Targets<K> {
    pub(super) fn parse(given: &[String], kinds: &[(&str, K)]) -> Outcome<Self> {
        let mut targets: Vec<(K, PathBuf)> = Vec::new();
        for text in given {
            let (kind, path) = target(text, kinds).map_err(Fault::bad_options)?;
            if targets.iter().any(|(_, other)| paths::absolute(other) == paths::absolute(&path)) {
                return Err(Fault::bad_options(Error::new(format!("two reports would go to {}", path.display()))));
            }
            targets.push((kind, path));
        }
        // If the command is killed outright, an earlier report must not pass for its own.
        for (_, path) in targets.iter().filter(|(_, path)| path.is_file() && !path.is_symlink()) {
            std::fs::write(path, "").map_err(|error| Fault::bad_options(cannot_write(path, &error)))?;
        }
        Ok(Self(targets))
    }

    /// Tries every file. Returns the exit status, which a lost report turns from a success into an error.
    pub(super) fn write(&self, status: u8, render: impl Fn(K) -> io::Result<String>) -> u8 {
        let write = |(kind, path): &(K, PathBuf)| {
            render(*kind).and_then(|text| std::fs::write(path, text)).err().map(|error| cannot_write(path, &error))
        };
        let errors: Vec<Error> = self.0.iter().filter_map(write).collect();
        errors.iter().for_each(|error| super::screen().error(error));
        if !errors.is_empty() && [exit::OK, exit::CHANGED].contains(&status) { exit::ERROR } else { status }
    }
}

fn target<K: Copy>(text: &str, kinds: &[(&str, K)]) -> Result<(K, PathBuf), Error> {
    let names = || kinds.iter().map(|(name, _)| *name);
    let choices = format!("this command's kinds are: {}", names().collect::<Vec<_>>().join(", "));
    let Some((name, path)) = text.split_once('=').filter(|(_, path)| !path.is_empty()) else {
        return Err(Error::new(format!("--report takes KIND=PATH, not '{text}'")).hint(choices));
    };
    let Some((_, kind)) = kinds.iter().find(|(known, _)| *known == name) else {
        return Err(with_suggestion(Error::new(format!("there is no report '{name}'; {choices}")), name, names()));
    };
    // A shell leaves the `~` of `json=~/file` alone.
    let path = if path.starts_with("~/") { paths::expand(path) } else { path.into() };
    probe(&path).map_err(|error| cannot_write(&path, &error))?;
    Ok((*kind, path))
}

/// Leaves the file as it was, since the command may still be refused.
pub(super) fn probe(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(_) => Ok(access(path, AccessFlags::W_OK)?),
        Err(_) => std::fs::File::create_new(path).and_then(|_| std::fs::remove_file(path)),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let refusal = Error::new(format!("cannot write the report {}: {error}", path.display()));
    if error.kind() == io::ErrorKind::NotFound { refusal.hint("make its folder first") } else { refusal }
}

/// The reports of `run`.
pub(super) struct RunReports {
    pub(super) recorder: Arc<Recorder>,
    targets: Targets<Format>,
    /// Set for `plan`: whether its summary names every file.
    summary: OnceLock<bool>,
}

impl RunReports {
    /// From here on a signal writes them too.
    pub(super) fn start(arguments: &run::Arguments, mode: Mode) -> Outcome<Option<Arc<Self>>> {
        if arguments.report.is_empty() { Ok(None) } else { Self::start_recording(arguments, mode).map(Some) }
    }

    /// As [`Self::start`], also when no file is asked for.
    pub(super) fn start_recording(arguments: &run::Arguments, mode: Mode) -> Outcome<Arc<Self>> {
        let targets = Targets::parse(&arguments.report, &KINDS_OF_RUN)?;
        let playbooks = arguments.playbooks.iter().map(|path| path.display().to_string()).collect();
        let recorder = Arc::new(Recorder::new(playbooks, mode, arguments.shard.is_some(), super::screen));
        let reports = Arc::new(Self { recorder, targets, summary: OnceLock::new() });
        let on_signal = reports.clone();
        super::interrupt::before_exit(move |status| {
            on_signal.write(status, false);
        });
        Ok(reports)
    }

    /// Has the record printed as a plan when it is closed.
    pub(super) fn show_plan(&self, names_every_file: bool) {
        self.summary.get_or_init(|| names_every_file);
    }

    pub(super) fn finish(&self, ending: Outcome<u8>) -> Outcome<u8> {
        super::yield_to_signal();
        match ending {
            Ok(status) => Ok(self.write(status, true)),
            Err(fault) => {
                self.recorder.add_error(&fault.error);
                self.write(fault.status, false);
                Err(fault)
            }
        }
    }

    fn write(&self, status: u8, is_whole: bool) -> u8 {
        let written = self.recorder.close(status, |record| {
            let masked = Masked::new(record, &super::screen());
            let status = self.targets.write(status, |format| masked.render(format));
            if let Some(names_every_file) = self.summary.get().filter(|_| is_whole) {
                super::screen().print_parts(&masked.summary(*names_every_file));
            }
            status
        });
        written.unwrap_or(status)
    }
}
