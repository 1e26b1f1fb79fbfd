//! `hostwright apply`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{ArgMatches, Args, Command, FromArgMatches};
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::Options;
use hostwright_lang::{Error, files_read};
use hostwright_screen::Tone;

use super::reports::RunReports;
use super::run::{self, Loaded};
use super::words::{Word, command_of, words_in};
use crate::plan::{Given, Plan, Review, Setup};
use crate::report::{Mode, Recorder};

/// Of `run`'s options, those that do not change what a run does. Giving one of a row drops the plan's whole row.
const OWN_OPTIONS: [&[&str]; 16] = [
    &["vault-id", "vault-password-file", "ask-vault-password"],
    &["private-key"],
    &["ask-pass", "connection-password-file"],
    &["ask-become-pass", "become-password-file"],
    &["ssh-common-args"],
    &["ssh-extra-args"],
    &["timeout"],
    &["forks"],
    &["history"],
    &["undo-on-failure"],
    &["report"],
    &["diff"],
    &["live"],
    &["verbose"],
    &["show-secrets"],
    &["exit-on-change"],
];
/// It adds to the plan's.
const EXTRA_VARS: &str = "extra-vars";

#[derive(Args)]
#[group(id = "apply")]
pub(super) struct Arguments {
    /// A plan that `hostwright plan -o` has saved
    #[arg(value_name = "FILE")]
    plan: PathBuf,
    #[command(flatten)]
    own: OwnOptions,
}

struct OwnOptions(Vec<Word>);

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    files_read::start();
    let plan = Plan::read(&arguments.plan).map_err(Fault::failed);
    // A plan that cannot be read still gets its reports.
    let unread = Setup { playbooks: vec![arguments.plan.display().to_string()], ..Setup::default() };
    let run_arguments = run_arguments(plan.as_ref().map_or(&unread, Plan::setup), arguments.own.0)?;
    let reports = RunReports::start(&run_arguments, Mode::Real)?;
    let recorder = reports.as_ref().map(|reports| reports.recorder.clone());
    let ending =
        plan.and_then(|plan| apply(plan, &Loaded::new(run_arguments, Mode::Real, recorder.clone())?, recorder));
    match reports {
        Some(reports) => reports.finish(ending),
        None => ending,
    }
}

fn run_arguments(setup: &Setup, given: Vec<Word>) -> Outcome<run::Arguments> {
    let is_replaced = |saved: &Word| {
        let row = OWN_OPTIONS.iter().find(|row| row.contains(&saved.name.as_str()));
        row.is_some_and(|row| given.iter().any(|word| row.contains(&word.name.as_str())))
    };
    let saved = Vec::from_iter(setup.options.iter().map(|text| Word::parse(text)).filter(|word| !is_replaced(word)));
    let options = saved.iter().chain(&given).map(Word::text);
    let words = options.chain(["--".to_owned()]).chain(setup.playbooks.iter().cloned());
    let command = command_of::<run::Arguments>().no_binary_name(true);
    let matches = command.try_get_matches_from(words.map(|word| hostwright_ostext::to_path(&word)));
    matches.and_then(|matches| run::Arguments::from_arg_matches(&matches)).map_err(|error| {
        let cause = error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
        Fault::failed(Error::new(format!("the plan's options cannot be used: {cause}")).hint("make a new plan"))
    })
}

fn apply(plan: Plan, loaded: &Loaded, recorder: Option<Arc<Recorder>>) -> Outcome<u8> {
    let session = &loaded.session;
    if !plan.has_hosts() {
        session.screen.print(Tone::Plain, "The plan has no host, so there is nothing to apply.");
        return Ok(exit::OK);
    }
    let is_missing = |name: &&String| !session.project.extra_vars.contains_key(name);
    let missing = Vec::from_iter(plan.setup().withheld.iter().filter(is_missing).map(String::as_str));
    if !missing.is_empty() {
        let error =
            Error::new(format!("a plan keeps no secret, so these extra variables are missing: {}", missing.join(", ")));
        return Err(Fault::bad_options(error.hint("give them to `apply` again, with -e")));
    }

    let (inventory, only_previews) = (session.hosts(false)?, plan.is_rehearsed());
    let review = Review::new(plan, &session.vault_passwords, Given::of(&inventory.1));
    let review = Arc::new(review.map_err(Fault::failed)?);
    session.screen.print(Tone::Plain, "Comparing the project and the hosts with the plan.");
    let options = Options { gate: Some(review.clone()), only_previews, ..loaded.options(Mode::Preview) };
    let previewed = loaded.run(&inventory, options, vec![review.clone()]);
    // A changed project explains a fault of the preview, so it is told first.
    let permits = Arc::new(review.conclude(session.screen.masker_for_keeping()).map_err(Fault::failed)?);
    previewed?;

    let refused = permits.refused_hosts();
    if !refused.is_empty() {
        session
            .screen
            .warn(&Error::new(format!("refused, since they are not as the plan saw them: {}", refused.join(", "))));
    }
    let options = Options { gate: Some(permits.clone()), ..loaded.options(Mode::Real) };
    match loaded.run(&inventory, options, loaded.reporters(recorder))? {
        exit::OK | exit::CHANGED if !refused.is_empty() => Ok(exit::HOSTS_FAILED),
        status => Ok(status),
    }
}

impl OwnOptions {
    fn arguments() -> Vec<clap::Arg> {
        let is_own = |name: &str| name == EXTRA_VARS || OWN_OPTIONS.iter().any(|row| row.contains(&name));
        let all = command_of::<run::Arguments>();
        all.get_arguments().filter(|argument| argument.get_long().is_some_and(is_own)).cloned().collect()
    }
}

impl Args for OwnOptions {
    fn augment_args(command: Command) -> Command {
        command.args(Self::arguments()).mut_arg("extra_vars", |argument| {
            argument
                .help("The variables that the plan has left out as secrets: name=value pairs, YAML or JSON, or @FILE")
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OwnOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(words_in(&command_of::<Self>(), matches)))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|fresh| *self = fresh)
    }
}
