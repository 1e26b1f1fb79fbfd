//! `command` and `shell`: a playbook's own programs.

mod expect;
mod raw;
mod script;

use std::path::{Path, PathBuf};

use hostwright_host::claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, Intent, expand, words};
use hostwright_ostext::{to_bytes, to_path};
use hostwright_proto as proto;
use jiff::ZonedDateTime;

use crate::driver::healing::{CommandLine, Healing};
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;
use crate::live;

/// The guard that says that there is nothing to do, with its path.
enum Guard {
    Creates(String),
    Removes(String),
}

impl Guard {
    fn finding(&self, quote: &str) -> String {
        match self {
            Self::Creates(path) => format!("{quote}{path}{quote} exists"),
            Self::Removes(path) => format!("{quote}{path}{quote} does not exist"),
        }
    }
}

pub struct Invocation {
    /// With variables expanded.
    argv: Vec<String>,
    folder: Option<PathBuf>,
    options: proto::CommandOptions,
}

/// The result of either module.
trait Returns {
    fn execution(&mut self) -> &mut proto::Execution;
}

impl Returns for proto::CommandResult {
    fn execution(&mut self) -> &mut proto::Execution {
        self.execution.get_or_insert_default()
    }
}

impl Returns for proto::ShellResult {
    fn execution(&mut self) -> &mut proto::Execution {
        self.execution.get_or_insert_default()
    }
}

impl ActModule for proto::Command {
    type Prepared = Invocation;
    type Returns = proto::CommandResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<Invocation>> {
        let words = command_words(self)?;
        if let Some(executable) = &self.executable {
            report.warnings.push(format!("command does not use 'executable' ({executable}): use shell"));
        }
        let argv = match self.expand_argument_vars {
            Some(false) => words.clone(),
            _ => words.iter().map(|word| expand::text(word, context.environment)).collect(),
        };
        report.returns.cmd = words;
        prepare(argv, &self.options, context, report)
    }

    fn forecast(&self, invocation: &Invocation, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("Command would have run if not in check mode".into());
        Ok(forecast(&invocation.options))
    }

    fn run(&self, invocation: &Invocation, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        run(invocation, door, report)
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        locks(&self.options, context)
    }

    fn may_be_look(&self, is_preview: bool) -> bool {
        is_preview || self.options.as_ref().is_some_and(has_guard)
    }

    fn command_line(&self) -> Option<CommandLine<'_>> {
        Some(command_line(self.cmd(), &self.argv, &self.options))
    }
}

impl ActModule for proto::Shell {
    type Prepared = Invocation;
    type Returns = proto::ShellResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<Invocation>> {
        let script = if uses_argv(self.cmd(), &self.argv)? { words::join(&self.argv) } else { self.cmd().to_owned() };
        let shell = self.executable.as_deref().filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh");
        report.returns.cmd = Some(script.clone());
        prepare(vec![expand::text(shell, context.environment), "-c".into(), script], &self.options, context, report)
    }

    fn forecast(&self, invocation: &Invocation, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("Command would have run if not in check mode".into());
        Ok(forecast(&invocation.options))
    }

    fn run(&self, invocation: &Invocation, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        run(invocation, door, report)
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        locks(&self.options, context)
    }

    fn may_be_look(&self, is_preview: bool) -> bool {
        is_preview || self.options.as_ref().is_some_and(has_guard)
    }

    fn command_line(&self) -> Option<CommandLine<'_>> {
        Some(command_line(self.cmd(), &self.argv, &self.options))
    }
}

fn command_line<'a>(text: &'a str, argv: &'a [String], options: &'a Option<proto::CommandOptions>) -> CommandLine<'a> {
    let creates = options.as_ref().and_then(|options| options.creates.as_deref());
    CommandLine { text, argv, is_script: false, creates }
}

fn uses_argv(cmd: &str, argv: &[String]) -> Result<bool> {
    match (cmd.trim().is_empty(), argv.is_empty()) {
        (true, true) => refuse!("no command given"),
        (false, false) => refuse!("only command or argv can be given, not both"),
        (no_cmd, _) => Ok(no_cmd),
    }
}

fn command_words(command: &proto::Command) -> Result<Vec<String>> {
    if uses_argv(command.cmd(), &command.argv)? { Ok(command.argv.clone()) } else { words::split(command.cmd()) }
}

fn folder(options: &proto::CommandOptions, context: &Context) -> Option<PathBuf> {
    (!options.chdir().is_empty()).then(|| to_path(&expand::text(options.chdir(), context.environment)))
}

fn has_guard(options: &proto::CommandOptions) -> bool {
    !options.creates().is_empty() || !options.removes().is_empty()
}

fn stopping_guard(options: &proto::CommandOptions, context: &Context) -> Option<Guard> {
    let given = |path: &str| (!path.is_empty()).then(|| expand::text(path, context.environment));
    let folder = folder(options, context);
    let matches = |pattern: &String| !expand::glob(folder.as_deref().unwrap_or(Path::new(".")), pattern).is_empty();
    let (creates, removes) = (given(options.creates()), given(options.removes()));
    let made = creates.clone().filter(matches).map(Guard::Creates);
    let guard = made.or_else(|| removes.clone().filter(|path| !matches(path)).map(Guard::Removes));
    if context.intent == Intent::Preview {
        let whole = |path: &String| folder.clone().unwrap_or_default().join(to_path(path));
        for path in creates.iter().chain(&removes) {
            foresight::note_read(claim::node(whole(path)), context);
        }
        if let Some(path) = creates.as_ref().filter(|_| guard.is_none()) {
            foresight::note_unlisted(Effect::update(claim::file(whole(path))), context);
        }
    }
    guard
}

/// What is to be made once is made once. The healer leaves such a path alone, so it is no claim.
fn locks(options: &Option<proto::CommandOptions>, context: &Context) -> Vec<Lock> {
    let Some(options) = options else { return Vec::new() };
    let folder = expand::path(options.chdir(), context.environment);
    let guards = [options.creates(), options.removes()].into_iter().filter(|path| !path.is_empty());
    let locks = guards.flat_map(|path| Lock::on_path(&folder.join(expand::path(path, context.environment))));
    if !context.link.is_background() {
        return locks.collect();
    }
    // A job may be a server, which never lets go. So it holds up only other jobs, and only until the path is there.
    if stopping_guard(options, context).is_some() {
        return Vec::new();
    }
    locks.filter_map(|lock| Some(Lock::Named(format!("job {}", hostwright_ostext::from_os(lock.path()?))))).collect()
}

fn prepare(
    argv: Vec<String>,
    options: &Option<proto::CommandOptions>,
    context: &Context,
    report: &mut Report<impl Returns>,
) -> Result<Option<Invocation>> {
    let options = options.clone().unwrap_or_default();
    let (folder, execution) = (folder(&options, context), report.returns.execution());
    (execution.stdout, execution.stderr) = (Some(String::new()), Some(String::new()));
    if let Some(folder) = folder.as_ref().filter(|folder| !foresight::is_folder(folder, context)) {
        let msg = format!("Unable to change directory before execution: {} is not a folder", folder.display());
        return Err(Failure::lacks_folder(folder, msg));
    }
    execution.rc = Some(0);
    if let Some(guard) = stopping_guard(&options, context) {
        execution.stdout = Some(format!("skipped, since {}", guard.finding("")));
        let verb = if context.intent == Intent::Preview { "Would" } else { "Did" };
        report.msg = Some(format!("{verb} not run command since {}", guard.finding("'")));
        return Ok(None);
    }
    report.msg = Some(String::new());
    Ok(Some(Invocation { argv, folder, options }))
}

/// Only a guard can tell whether running would change anything.
fn forecast(options: &proto::CommandOptions) -> Forecast {
    if has_guard(options) { Forecast::Change } else { Forecast::Unknown }
}

fn run(invocation: &Invocation, door: &Door, report: &mut Report<impl Returns>) -> Result<Ending> {
    let Some((name, args)) = invocation.argv.split_first() else { refuse!("no command given") };
    if door.link.witness().is_some() {
        door.expect_change(&live::command_stakes(&invocation.argv))?;
    }
    let mut program = Program::users(name, door).args(args).live();
    if let Some(folder) = &invocation.folder {
        program = program.folder(folder);
    }
    if let Some(stdin) = invocation.options.stdin.as_deref().filter(|stdin| !stdin.is_empty()) {
        program = program.input(to_bytes(
            &[stdin, if invocation.options.stdin_add_newline.unwrap_or(true) { "\n" } else { "" }].concat(),
        ));
    }
    let execution = report.returns.execution();
    let start = ZonedDateTime::now();
    let mut output = program.try_run().map_err(|error| {
        execution.rc = error.raw_os_error();
        let failure = Failure::from(format!("Error executing command: {name}: {error}"));
        Failure { missing: error.kind() == std::io::ErrorKind::NotFound, ..failure }
    })?;
    let end = ZonedDateTime::now();
    if invocation.options.strip_empty_ends.unwrap_or(true) {
        for text in [&mut output.stdout, &mut output.stderr] {
            text.truncate(text.trim_end_matches(['\r', '\n']).len());
        }
    }
    let shown = |time: &ZonedDateTime| Some(time.strftime("%Y-%m-%d %H:%M:%S.%6f").to_string());
    let taken = end.duration_since(&start).unsigned_abs();
    let (seconds, micros) = (taken.as_secs(), taken.subsec_micros());
    *execution = proto::Execution {
        rc: Some(output.rc),
        stdout: Some(output.stdout),
        stderr: Some(output.stderr),
        start: shown(&start),
        end: shown(&end),
        delta: Some(format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)),
    };
    Ok(Ending::of_exit_status(output.rc))
}

#[cfg(test)]
mod tests;
