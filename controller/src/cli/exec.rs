//! `hostwright exec`: a play of one task.

use std::path::{Path, PathBuf};

use clap::Args;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::Options;
use hostwright_inventory::split_pattern;
use hostwright_lang::{Error, Map, Pos, Source, Text, Value, yaml};
use hostwright_playbook::callee::{Candidate, candidate};
use hostwright_playbook::{Context, Project, load_plays, node};
use hostwright_screen::{Paragraph, Tone};

use super::flags::{ProjectFlags, RunFlags};
use super::session::{Purpose, Session, load_config};
use crate::report::AdHoc;

#[derive(Args)]
pub(super) struct Arguments {
    /// The hosts
    pattern: String,
    /// The module [default: command]
    #[arg(short, long, value_name = "MODULE")]
    module_name: Option<String>,
    /// Its arguments, as name=value pairs or JSON
    #[arg(short, long, allow_hyphen_values = true)]
    args: Option<String>,
    /// Run it in the background, for at most this long
    #[arg(short = 'B', long, value_name = "SECONDS")]
    background: Option<u32>,
    /// With -B, how often to ask after it; 0 does not wait
    #[arg(short = 'P', long, value_name = "SECONDS")]
    poll: Option<u32>,
    /// Stop it after this long
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<u32>,
    /// Print one line for each host
    #[arg(short, long)]
    one_line: bool,
    /// Look for roles, files and group_vars as if a playbook were in this folder
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    project: ProjectFlags,
}

pub(super) fn main(arguments: Arguments) -> Outcome<u8> {
    let mut config = load_config()?;
    arguments.run.apply(&mut config);
    config.set(Setting::ModuleName, arguments.module_name.as_ref());
    config.set(Setting::ModuleArgs, arguments.args.as_ref());
    config.set(Setting::TaskTimeout, arguments.task_timeout);
    config.set(Setting::PlaybookDir, arguments.playbook_dir.as_ref().map(|folder| folder.display()));
    config.set(Setting::RetryFilesEnabled, Some(false));
    let session = Session::open(config, &arguments.project, Purpose::Run { check_mode: arguments.run.check })?;
    let config = &session.project.config;
    if arguments.run.list_hosts {
        let (hosts, world) = session.hosts(false)?;
        let selected = hosts.select(&world, &split_pattern(&arguments.pattern))?;
        let lines: String = selected.iter().map(|host| format!("\n    {host}")).collect();
        session.screen.print_parts(&[Paragraph::masked(Tone::Plain, format!("  hosts ({}):{lines}", selected.len()))]);
        return Ok(exit::OK);
    }

    let (name, text) =
        (config.text(Setting::ModuleName).unwrap_or_default(), config.text(Setting::ModuleArgs).unwrap_or_default());
    if text.is_empty() && hostwright_catalog::find(name).is_some_and(|module| module.takes_command_line()) {
        return Err(Fault::bad_options(
            Error::new(format!("{name} needs a command")).hint("give it with -a, or choose a module with -m"),
        ));
    }
    let source = Source::new(hostwright_common::paths::absolute("--args".as_ref()), text);
    let pos = Pos::new(source.clone(), 1, 1);
    let mapping = yaml::parse(&source)
        .ok()
        .filter(|document| text.starts_with('{') && !text.starts_with("{{") && document.root.as_map().is_some());
    let mut task = Map::new();
    task.insert(
        name,
        mapping.map_or_else(|| Text::authored(text, pos.clone()).into(), |document| document.root.to_value()),
    );
    let numbers = [("async", arguments.background), ("poll", arguments.poll)];
    task.extend(numbers.into_iter().filter_map(|(keyword, seconds)| Some((keyword, i64::from(seconds?)))));
    let play = Value::map([
        ("hosts", arguments.pattern.into()),
        ("gather_facts", false.into()),
        ("tasks", Value::list([task])),
    ]);

    let folder = config.path(Setting::PlaybookDir).unwrap_or_else(|| hostwright_common::paths::absolute(".".as_ref()));
    refuse_unknown(&session.project, &folder, name).map_err(Fault::bad_options)?;
    let playbooks = [load_plays(&session.project, &node(&Value::list([play]), &pos), &folder)];
    session.refuse_faulty(&playbooks)?;

    let keeps_history = config.flag(Setting::History) && !arguments.run.check;
    let options = Options { check: arguments.run.check, shows_values: true, keeps_history, ..Options::default() };
    let reporter = Box::new(AdHoc::new(session.screen.clone(), arguments.one_line));
    session.run(&playbooks, &session.hosts(false)?, options, reporter, None)
}

/// Once, and not for each host.
fn refuse_unknown(project: &Project, folder: &Path, module: &str) -> Result<(), Error> {
    project.python.folders.add_playbook(folder);
    match candidate(project, folder, &Context::default(), module)? {
        Candidate::Own(_) => Ok(()),
        Candidate::Bridged(bridged) => bridged.resolve(project).map(drop),
    }
}
