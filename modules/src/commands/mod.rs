//! `command` and `shell`: a playbook's own programs.

mod raw;
mod script;

use std::path::{Path, PathBuf};

use hostwright_ostext::{to_bytes, to_path};
use hostwright_proto as proto;
use jiff::ZonedDateTime;

use crate::driver::{Claim, Module, Report};
use crate::failure::{Failure, Result, refuse};
use crate::host::program::Program;
use crate::host::{expand, words};
use crate::locks::Lock;
use crate::{Context, Environment, Healing, Intent};

pub(crate) struct Observed {
    /// What to start, with variables expanded.
    argv: Vec<String>,
    folder: Option<PathBuf>,
    folder_exists: bool,
    /// Why `creates` or `removes` says that there is nothing to do.
    needless: Option<String>,
    options: proto::CommandOptions,
}

pub(crate) struct Run {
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

impl Module for proto::Command {
    type Observed = Observed;
    type Change = Run;
    type Returns = proto::CommandResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let mut argv = command_words(self)?;
        if self.expand_argument_vars.unwrap_or(true) {
            argv.iter_mut().for_each(|word| *word = expand::text(word, context.environment));
        }
        Ok(observe(argv, &self.options, context))
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Run>> {
        if let Some(executable) = &self.executable {
            report.warnings.push(format!("command does not use 'executable' ({executable}): use shell"));
        }
        report.returns.cmd = command_words(self)?;
        decide(seen, report)
    }

    fn apply(&self, run: &Run, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        apply(run, context, report)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        describe(seen, context, report);
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        locks(&self.options, context)
    }
}

impl Module for proto::Shell {
    type Observed = Observed;
    type Change = Run;
    type Returns = proto::ShellResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let script = if uses_argv(self.cmd(), &self.argv)? { words::join(&self.argv) } else { self.cmd().to_owned() };
        let shell = self.executable.as_deref().filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh");
        Ok(observe(vec![expand::text(shell, context.environment), "-c".into(), script], &self.options, context))
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Run>> {
        report.returns.cmd = seen.argv.last().cloned();
        decide(seen, report)
    }

    fn apply(&self, run: &Run, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        apply(run, context, report)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        describe(seen, context, report);
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        locks(&self.options, context)
    }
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

fn observe(argv: Vec<String>, options: &Option<proto::CommandOptions>, context: &Context) -> Observed {
    let options = options.clone().unwrap_or_default();
    let given = |path: &str| (!path.is_empty()).then(|| expand::text(path, context.environment));
    let folder = given(options.chdir()).map(|folder| to_path(&folder));
    let matches = |pattern: &String| !expand::glob(folder.as_deref().unwrap_or(Path::new(".")), pattern).is_empty();
    let made = given(options.creates()).filter(matches).map(|path| format!("{path} exists"));
    let gone = || given(options.removes()).filter(|path| !matches(path)).map(|path| format!("{path} does not exist"));
    let needless = made.or_else(gone);
    Observed { argv, folder_exists: folder.as_deref().is_none_or(Path::is_dir), folder, needless, options }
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
    if observe(Vec::new(), &Some(options.clone()), context).needless.is_some() {
        return Vec::new();
    }
    locks.filter_map(|lock| Some(Lock::Named(format!("job {}", hostwright_ostext::from_os(lock.path()?))))).collect()
}

fn decide(seen: &Observed, report: &mut Report<impl Returns>) -> Result<Vec<Run>> {
    let execution = report.returns.execution();
    (execution.stdout, execution.stderr) = (Some(String::new()), Some(String::new()));
    if let Some(folder) = seen.folder.as_ref().filter(|_| !seen.folder_exists) {
        let msg = format!("Unable to change directory before execution: {} is not a folder", folder.display());
        return Err(Failure::missing(msg));
    }
    execution.rc = Some(0);
    if let Some(reason) = &seen.needless {
        execution.stdout = Some(format!("skipped, since {reason}"));
        return Ok(Vec::new());
    }
    Ok(vec![Run { argv: seen.argv.clone(), folder: seen.folder.clone(), options: seen.options.clone() }])
}

fn apply(run: &Run, context: &Context, report: &mut Report<impl Returns>) -> Result<()> {
    let Some((name, args)) = run.argv.split_first() else { refuse!("no command given") };
    let mut program = Program::users(name, context).args(args).live();
    if let Some(folder) = &run.folder {
        program = program.folder(folder);
    }
    if let Some(stdin) = run.options.stdin.as_deref().filter(|stdin| !stdin.is_empty()) {
        program = program
            .input(to_bytes(&[stdin, if run.options.stdin_add_newline.unwrap_or(true) { "\n" } else { "" }].concat()));
    }
    let execution = report.returns.execution();
    let start = ZonedDateTime::now();
    let mut output = program.try_run().map_err(|error| {
        execution.rc = error.raw_os_error();
        format!("Error executing command: {name}: {error}")
    })?;
    let end = ZonedDateTime::now();
    if run.options.strip_empty_ends.unwrap_or(true) {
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
    if output.rc != 0 {
        refuse!("non-zero return code");
    }
    Ok(())
}

fn describe(seen: &Observed, context: &Context, report: &mut Report<impl Returns>) {
    let preview = context.intent == Intent::Preview;
    report.changed |= report.returns.execution().end.is_some();
    report.msg = Some(match &seen.needless {
        Some(reason) => format!("{} not run command since {reason}", if preview { "Would" } else { "Did" }),
        None if preview => "Command would have run if not in check mode".into(),
        None => String::new(),
    });
    // Only a guard can tell whether running would change anything.
    if preview && report.changed && seen.options.creates().is_empty() && seen.options.removes().is_empty() {
        (report.changed, report.skipped) = (false, true);
    }
}

#[cfg(test)]
mod tests;
