//! `synchronize`: rsync, on the controller or a delegate. The controller has worked out both ends.

use hostwright_proto as proto;

use crate::driver::{Claim, Module, Report};
use crate::failure::{Result, refuse};
use crate::host::program::Program;
use crate::host::{expand, words};
use crate::{Context, Environment, Healing, Intent};

/// Marks the lines that name a change.
const MARK: &str = "<<CHANGED>>";

impl Module for proto::Synchronize {
    /// In a preview, what a dry run would change. A real run finds that out as it goes.
    type Observed = Option<proto::SynchronizeResult>;
    type Change = ();
    type Returns = proto::SynchronizeResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        (context.intent == Intent::Preview).then(|| rsync(self, context)).transpose()
    }

    fn decide(&self, foretold: &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<()>> {
        let is_needed = foretold.clone().is_none_or(|result| keep(result, report));
        Ok(Vec::from_iter(is_needed.then_some(())))
    }

    fn apply(&self, (): &(), context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        report.changed = keep(rsync(self, context)?, report);
        Ok(())
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("rsync needs the other machine")
    }
}

/// Returns whether anything changed.
fn keep(mut result: proto::SynchronizeResult, report: &mut Report<proto::SynchronizeResult>) -> bool {
    let changed = result.stdout_lines.iter().any(|line| line.starts_with(MARK));
    result.stdout_lines.iter_mut().for_each(|line| *line = line.replacen(MARK, "", 1));
    report.msg = Some(result.stdout_lines.iter().map(|line| format!("{line}\n")).collect());
    report.returns = result;
    changed
}

fn rsync(task: &proto::Synchronize, context: &Context) -> Result<proto::SynchronizeResult> {
    let mut arguments = options(task, context);
    arguments.extend((context.intent == Intent::Preview).then(|| "--dry-run".into()));
    arguments.extend([format!("--out-format={MARK}%i %n%L"), "--".into()]);
    arguments.extend([task.src(), task.dest()].map(|end| expand::text(end, context.environment)));
    let program = match &task.ssh_password {
        Some(password) => Program::tool("sshpass", context)?.env("SSHPASS", password).args(["-e", "rsync"]),
        None => Program::tool("rsync", context)?,
    };
    let output = program.args(&arguments).run()?;
    if output.rc != 0 {
        refuse!("rsync failed with status {}: {}", output.rc, output.complaint());
    }
    // Making a hard link to an equal file is listed on every run.
    let lines = output.stdout.lines().filter(|line| !line.is_empty());
    let lines = lines.filter(|line| task.link_dest.is_empty() || !line.starts_with(&format!("{MARK}.")));
    let cmd = Some(format!("rsync {}", words::join(&arguments)));
    Ok(proto::SynchronizeResult { cmd, rc: Some(0), stdout_lines: lines.map(Into::into).collect() })
}

/// By size and time alone, rsync calls a file right that was replaced within one second, or by a reproducible build.
fn compares_content(task: &proto::Synchronize) -> bool {
    let own_ways = ["--size-only", "--ignore-times", "--modify-window", "--append", "--no-checksum", "--no-c"];
    let is_own_way = |option: &String| own_ways.contains(&option.split('=').next().unwrap_or_default());
    task.checksum.unwrap_or_else(|| !task.rsync_opts.iter().any(is_own_way))
}

fn options(task: &proto::Synchronize, context: &Context) -> Vec<String> {
    let switches = [
        (task.delay_updates(), "--delay-updates"),
        (task.delay_updates(), "-F"),
        (task.compress(), "--compress"),
        (task.delete(), "--delete-after"),
        (task.existing_only(), "--existing"),
        (compares_content(task), "--checksum"),
        (task.copy_links(), "--copy-links"),
        (task.archive(), "--archive"),
        (task.dirs(), "--dirs"),
        (task.partial(), "--partial"),
        (!task.link_dest.is_empty(), "-H"),
    ];
    let mut options: Vec<String> = switches.iter().filter(|(on, _)| *on).map(|(_, flag)| (*flag).into()).collect();
    let kept = [task.recursive, task.links, task.perms, task.times, task.owner, task.group];
    for (given, name) in kept.into_iter().zip(["recursive", "links", "perms", "times", "owner", "group"]) {
        options.extend(
            given.filter(|on| *on != task.archive()).map(|on| format!("--{}{name}", if on { "" } else { "no-" })),
        );
    }
    options.extend(task.rsync_timeout.filter(|seconds| *seconds > 0).map(|seconds| format!("--timeout={seconds}")));
    // rsync splits this itself: it knows quotes, doubled inside quotes, but no backslash.
    let quoted: Vec<String> = task.ssh.iter().map(|word| format!("'{}'", word.replace('\'', "''"))).collect();
    options.extend((!quoted.is_empty()).then(|| format!("--rsh={}", quoted.join(" "))));
    options.extend(task.rsync_path.iter().map(|command| format!("--rsync-path={command}")));
    options.extend(
        task.link_dest.iter().map(|folder| format!("--link-dest={}", expand::text(folder, context.environment))),
    );
    options.extend(task.rsync_opts.iter().filter(|option| !option.is_empty()).cloned());
    options
}
