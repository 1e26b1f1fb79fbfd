//! `hostwright run`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use hostwright_agent::report::check_name;
use hostwright_catalog::short_name;
use hostwright_common::config::{Config, Setting};
use hostwright_common::fault::{Fault, Outcome};
use hostwright_engine::{Answers, Hook, Hosts, Options, Reporter};
use hostwright_lang::Error;
use hostwright_pinning::{PinOptions, Pinning};
use hostwright_playbook::shard::Shard;
use hostwright_playbook::vars::World;
use hostwright_playbook::{Playbook, load_playbook};
use hostwright_proto::Intention;

use super::flags::{ProjectFlags, RunFlags};
use super::listing::{self, Listing};
use super::reports::RunReports;
use super::session::{Purpose, Session, load_config};
use crate::report::{Console, Mode, Recorder, Slowest};

#[derive(Args)]
pub(super) struct Arguments {
    /// Playbook files, or the full names of playbooks in collections
    #[arg(required = true, value_name = "PLAYBOOK")]
    pub(super) playbooks: Vec<PathBuf>,
    /// Run only the tasks with one of these tags
    #[arg(short, long)]
    tags: Vec<String>,
    /// Leave out the tasks with one of these tags
    #[arg(long, value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Begin at the first task whose name matches
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// Run notified handlers even on hosts that fail
    #[arg(long)]
    force_handlers: bool,
    /// Leave the tasks with each enrolled host as this baseline, for its agent to keep
    #[arg(long, value_name = "NAME", value_parser = check_name)]
    pub(super) pin: Option<String>,
    /// Take back what the tasks that have left the baseline had made or replaced
    #[arg(long, requires = "pin")]
    prune: bool,
    /// Pin even if the baseline comes from a later commit
    #[arg(long, requires = "pin")]
    allow_older: bool,
    /// Put each host that fails back as it was before the run
    #[arg(long)]
    undo_on_failure: bool,
    /// Take what the run needs from this owner: a baseline, or in a cluster one such as flux:flux-system/apps
    #[arg(long, value_name = "OWNER", value_parser = NonEmptyStringValueParser::new())]
    take_over: Vec<String>,
    /// Write a report, however the run ends: json, junit, plan (GitLab's merge request widget), markdown, html, trace or effects
    #[arg(long, value_name = "KIND=PATH")]
    pub(super) report: Vec<String>,
    /// Exit with 10 if something changed, or with --check would change
    #[arg(long)]
    exit_on_change: bool,
    /// Take only this part of the hosts, where N such runs share them
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,
    /// List the tasks, and run nothing
    #[arg(long)]
    list_tasks: bool,
    /// List the tags, and run nothing
    #[arg(long)]
    list_tags: bool,
    /// Load the playbooks, and run nothing; `hostwright check` finds more
    #[arg(long)]
    syntax_check: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    project: ProjectFlags,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let mode = if arguments.run.check { Mode::Preview } else { Mode::Real };
    let reports = RunReports::start(&arguments, mode)?;
    let recorder = reports.as_ref().map(|reports| reports.recorder.clone());
    let ending = Loaded::new(arguments, mode, recorder.clone()).and_then(|loaded| match loaded.listing() {
        Some(listed) => listed,
        None => loaded.run(&loaded.session.hosts(false)?, loaded.options(mode), loaded.reporters(recorder)),
    });
    match reports {
        Some(reports) => reports.finish(ending),
        None => ending,
    }
}

/// Playbooks with their project, ready to be gone through once or several times.
pub(super) struct Loaded {
    pub(super) arguments: Arguments,
    pub(super) session: Session,
    playbooks: Vec<Playbook>,
    answers: Arc<Answers>,
}

impl Loaded {
    pub(super) fn new(arguments: Arguments, mode: Mode, recorder: Option<Arc<Recorder>>) -> Outcome<Self> {
        let mut config = load_config()?;
        arguments.run.apply(&mut config);
        config.turn_on(Setting::ForceHandlers, arguments.force_handlers);
        config.turn_on(Setting::UndoOnFailure, arguments.undo_on_failure);
        for (setting, given) in [(Setting::RunTags, &arguments.tags), (Setting::SkipTags, &arguments.skip_tags)] {
            config.set(setting, Some([config.list(setting), given.clone()].concat().join(",")));
        }
        check_callbacks(&mut config)?;
        // With no --tags, --list-tags shows those of `never` tasks too.
        if arguments.list_tags && config.list(Setting::RunTags).is_empty() {
            config.set(Setting::RunTags, Some("all,never"));
        }

        let mut session =
            Session::open(config, &arguments.project, Purpose::Run { check_mode: mode == Mode::Preview })?;
        let playbooks: Vec<_> = arguments.playbooks.iter().map(|path| load_playbook(&session.project, path)).collect();
        if let Some(recorder) = recorder {
            playbooks.iter().flat_map(|playbook| &playbook.faults).for_each(|fault| recorder.add_error(&fault.error));
        }
        session.refuse_faulty(&playbooks)?;
        if let Some(shard) = arguments.shard.clone() {
            let warn = |warning: &Error| session.screen.warn(warning);
            session.shard = shard.for_playbooks(&playbooks, &session.project, &warn)?.map(Arc::new);
        }
        Ok(Self { arguments, session, playbooks, answers: Arc::default() })
    }

    /// Prints the lists that the options ask for in place of a run, if they ask for any.
    pub(super) fn listing(&self) -> Option<Outcome<u8>> {
        let Arguments { run, list_tasks, list_tags, syntax_check, .. } = &self.arguments;
        if !(*syntax_check || run.list_hosts || *list_tasks || *list_tags) {
            return None;
        }
        let listing = Listing { hosts: run.list_hosts, tasks: *list_tasks, tags: *list_tags };
        Some(listing::print(&self.session, &self.playbooks, &listing))
    }

    pub(super) fn options(&self, mode: Mode) -> Options {
        let (arguments, project) = (&self.arguments, &self.session.project);
        let is_partial = !project.tags.only.iter().any(|tag| tag == "all")
            || !project.tags.skip.is_empty()
            || arguments.start_at_task.is_some()
            || arguments.step;
        let is_on = |setting| project.config.flag(setting) && mode == Mode::Real;
        Options {
            take_over: arguments.take_over.clone(),
            playbooks: arguments.playbooks.clone(),
            pins: arguments.pin.is_some() && mode != Mode::Rehearsal,
            keeps_history: is_on(Setting::History),
            undoes_on_failure: is_on(Setting::UndoOnFailure),
            check: mode == Mode::Preview,
            rehearses: mode == Mode::Rehearsal,
            start_at_task: arguments.start_at_task.clone(),
            step: arguments.step,
            is_partial,
            answers: self.answers.clone(),
            exit_on_change: arguments.exit_on_change,
            ..Options::default()
        }
    }

    /// Those of a run that shows each task.
    pub(super) fn reporters(&self, recorder: Option<Arc<Recorder>>) -> Vec<Arc<dyn Reporter>> {
        // The recorder comes first, because printing can block.
        let mut reporters: Vec<Arc<dyn Reporter>> = Vec::from_iter(recorder.map(|recorder| recorder as _));
        reporters.push(Arc::new(Console::new(self.session.screen.clone(), &self.session.project.config)));
        if self.is_verbose() {
            reporters.push(Arc::new(Slowest::new(self.session.screen.clone())));
        }
        reporters
    }

    pub(super) fn is_verbose(&self) -> bool {
        self.session.project.config.number(Setting::Verbosity).is_some_and(|level| level > 0)
    }

    pub(super) fn run(
        &self,
        hosts: &(Hosts, World),
        options: Options,
        reporters: Vec<Arc<dyn Reporter>>,
    ) -> Outcome<u8> {
        let Arguments { pin, take_over, allow_older, prune, .. } = &self.arguments;
        let hook = pin.clone().filter(|_| options.pins).map(|baseline| {
            let intention = Intention { baseline, take_over: take_over.clone() };
            let pin_options = PinOptions { allows_older: *allow_older, prunes: *prune };
            Arc::new(Pinning::new(intention, pin_options)) as Arc<dyn Hook>
        });
        self.session.run(&self.playbooks, hosts, options, Box::new(reporters), hook)
    }
}

/// A callback that only restyles the output is accepted. One whose output a program reads must not vanish in silence.
fn check_callbacks(config: &mut Config) -> Outcome<()> {
    let style = config.text(Setting::StdoutCallback).unwrap_or_default();
    if ["json", "jsonl"].contains(&short_name(style)) {
        return Err(Fault::bad_options(Error::new(format!("stdout_callback = {style} is not supported"))));
    }
    for name in config.list(Setting::CallbacksEnabled) {
        if !["timer", "profile_tasks", "profile_roles", "yaml", "debug", "default"].contains(&short_name(&name)) {
            config.warnings.push(Error::new(format!("the callback '{name}' is not supported, and will not run")));
        }
    }
    Ok(())
}
