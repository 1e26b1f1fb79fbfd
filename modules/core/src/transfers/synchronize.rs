//! `synchronize`: rsync, on the controller or a delegate. The controller has worked out both ends.

use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, Intent, expand, words};
use hostwright_proto as proto;
use serde_json::json;

use crate::driver::healing::Healing;
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;
use crate::value::to_value;

/// Marks the lines that name a change.
const MARK: &str = "<<CHANGED>>";

impl ActModule for proto::Synchronize {
    type Prepared = ();
    type Returns = proto::SynchronizeResult;

    fn prepare(&self, _: &Context, _: &mut Report<Self::Returns>) -> Result<Option<()>> {
        Ok(Some(()))
    }

    fn forecast(&self, (): &(), context: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        Ok(if rsync(self, context, report)? { Forecast::Change } else { Forecast::NoChange })
    }

    fn run(&self, (): &(), door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        Ok(if rsync(self, door, report)? { Ending::Changed } else { Ending::Unchanged })
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("rsync needs the other machine")
    }
}

/// Returns whether anything changed.
fn rsync(task: &proto::Synchronize, context: &Context, report: &mut Report<proto::SynchronizeResult>) -> Result<bool> {
    let mut arguments = options(task, context);
    if context.intent == Intent::Preview {
        arguments.push("--dry-run".into());
    }
    arguments.extend([format!("--out-format={MARK}%i %n%L"), "--".into()]);
    arguments.extend([task.src(), task.dest()].map(|end| expand::text(end, context.environment)));
    let program = match &task.ssh_password {
        Some(password) => Program::tool("sshpass", context)?.env("SSHPASS", password).args(["-e", "rsync"]),
        None => Program::tool("rsync", context)?,
    };
    let output = program.args(&arguments).run()?;
    (report.returns.cmd, report.returns.rc) = (Some(format!("rsync {}", words::join(&arguments))), Some(output.rc));
    if output.rc != 0 {
        refuse!("rsync failed with status {}: {}", output.rc, output.complaint());
    }
    // Making a hard link to an equal file is listed on every run.
    let lines = output.stdout.lines().filter(|line| !line.is_empty());
    let lines = lines.filter(|line| task.link_dest.is_empty() || !line.starts_with(&format!("{MARK}.")));
    let changed = lines.clone().any(|line| line.starts_with(MARK));
    report.returns.stdout_lines = lines.map(|line| line.replacen(MARK, "", 1)).collect();
    let listing = String::from_iter(report.returns.stdout_lines.iter().map(|line| format!("{line}\n")));
    report.returned_diff = context.diff.then(|| to_value(json!({"prepared": listing})));
    report.msg = Some(listing);
    Ok(changed)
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
    if !quoted.is_empty() {
        options.push(format!("--rsh={}", quoted.join(" ")));
    }
    options.extend(task.rsync_path.iter().map(|command| format!("--rsync-path={command}")));
    options.extend(
        task.link_dest.iter().map(|folder| format!("--link-dest={}", expand::text(folder, context.environment))),
    );
    options.extend(task.rsync_opts.iter().filter(|option| !option.is_empty()).cloned());
    options
}
