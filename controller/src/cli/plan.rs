//! `hostwright plan`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::{Gate, Options, Reporter};
use hostwright_lang::{Error, files_read};
use hostwright_screen::Tone;

use super::reports::{self, RunReports};
use super::run::{self, Loaded};
use super::saved_options::setup_of;
use super::words::{Word, Worded};
use crate::plan::{Credentials, Draft, Given, Plan};
use crate::report::{Mode, OnlyPins, Quiet, Recorder};

#[derive(Args)]
#[group(id = "plan")]
pub(super) struct Arguments {
    /// Save the plan, for `hostwright apply`
    #[arg(short, long, value_name = "FILE", conflicts_with = "step")]
    out: Option<PathBuf>,
    /// Really run the tasks, in a throwaway copy of each host
    #[arg(long, conflicts_with = "check")]
    rehearse: bool,
    #[command(flatten)]
    run: Worded<run::Arguments>,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let Arguments { out, rehearse, run: Worded { parsed: arguments, words } } = arguments;
    let mode = if rehearse { Mode::Rehearsal } else { Mode::Preview };
    if let Some(path) = &out {
        make_room(path).map_err(Fault::bad_options)?;
        files_read::start();
    }
    let reports = RunReports::start_recording(&arguments, mode)?;
    let loaded = match Loaded::new(arguments, mode, Some(reports.recorder.clone())) {
        Ok(loaded) => loaded,
        Err(fault) => return reports.finish(Err(fault)),
    };
    if let Some(listed) = loaded.listing() {
        return reports.finish(listed);
    }
    reports.show_plan(loaded.is_verbose());
    let status = reports.finish(make(&loaded, mode, &reports.recorder, out.as_deref().map(|path| (path, words))))?;
    if let Some(path) = out {
        let shown = shell_words::quote(&path.display().to_string()).into_owned();
        match path.exists() {
            true => loaded
                .session
                .screen
                .print(Tone::Plain, &format!("Saved. To make these changes: hostwright apply {shown}")),
            false => {
                loaded.session.screen.print(Tone::Failed, &format!("The plan has failed, so {shown} is not written."))
            }
        }
    }
    Ok(status)
}

fn make(loaded: &Loaded, mode: Mode, recorder: &Arc<Recorder>, out: Option<(&Path, Vec<Word>)>) -> Outcome<u8> {
    let screen = &loaded.session.screen;
    let inventory = loaded.session.hosts(false)?;
    let preview = Arc::new(Draft::of_preview()?);
    let rehearsal = (mode == Mode::Rehearsal).then(|| Arc::new(Draft::of_rehearsal()));
    let drafting = |options: Options, mut reporters: Vec<Arc<dyn Reporter>>, draft: &Arc<Draft>| {
        let draft = out.is_some().then(|| draft.clone());
        reporters.extend(draft.clone().map(|draft| draft as Arc<dyn Reporter>));
        (Options { gate: draft.map(|draft| draft as Arc<dyn Gate>), ..options }, reporters)
    };
    let reporters = match loaded.is_verbose() {
        true => loaded.reporters(Some(recorder.clone())),
        false => vec![recorder.clone() as _, Arc::new(Quiet::new(screen.clone())) as _],
    };

    let (options, all) = drafting(loaded.options(mode), reporters.clone(), rehearsal.as_ref().unwrap_or(&preview));
    let status = loaded.run(&inventory, options, all)?;

    // `apply` compares hosts by a preview, and a copy of a host cannot be pinned.
    let needs_preview = matches!(status, exit::OK | exit::CHANGED) && (out.is_some() || loaded.arguments.pin.is_some());
    if let Some(rehearsal) = rehearsal.as_ref().filter(|_| needs_preview) {
        preview.watch_paths_of(rehearsal);
        let options = Options { only_previews: true, ..loaded.options(Mode::Preview) };
        let (options, all) = drafting(options, vec![Arc::new(OnlyPins(reporters))], &preview);
        loaded.run(&inventory, options, all)?;
    }

    if let (Some((path, words)), exit::OK | exit::CHANGED) = (out, status) {
        for (host, task) in preview.failures() {
            let warning = Error::new(format!("a preview of {host} fails at '{task}', though the rehearsal does not"));
            screen
                .warn(&warning.hint("after that task, `apply` compares only the paths that the rehearsal has changed"));
        }
        let drafts = Vec::from_iter([&preview].into_iter().chain(&rehearsal).map(|draft| &**draft));
        let (setup, credentials) =
            (setup_of(loaded, words, &drafts)?, Credentials::new(&loaded.session.vault_passwords));
        let plan = Plan::new(
            setup,
            Given::of(&inventory.1),
            (&preview, rehearsal.as_deref()),
            &credentials,
            screen.masker_for_keeping(),
        );
        plan.and_then(|plan| plan.save(path)).map_err(Fault::failed)?;
    }
    Ok(status)
}

/// If this plan fails, an earlier one must not pass for it. A slip such as `-o site.yml` must cost no file.
fn make_room(path: &Path) -> Result<(), Error> {
    let cannot_write = |error| hostwright_common::paths::cannot("write the plan", path)(error);
    let Ok(found) = path.symlink_metadata() else { return reports::probe(path).map_err(cannot_write) };
    if !found.is_file() || (found.len() > 0 && !Plan::is_at(path)) {
        let error = Error::new(format!("{} exists, and is not a plan", path.display()));
        return Err(error.hint("give --out another name"));
    }
    std::fs::remove_file(path).map_err(cannot_write)
}
