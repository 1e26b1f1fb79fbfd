//! `etcd_snapshot`. One script takes every snapshot, so that the timer needs no agent and does just what a task does.

use hostwright_catalog::{self as catalog, Bound};
use hostwright_engine::{Intent, Performed, Status, Stop};
use hostwright_lang::{Error, Map, Value};
use hostwright_proto::{self as proto, detail, task};

use super::journal::Journal;
use crate::context::ClusterContext;
use crate::kubeadm::survey;

const SCRIPT: &str = include_str!("etcd-snapshot.sh");
const PROGRAM: &str = "/usr/local/sbin/hostwright-etcd-snapshot";
const TIMER: &str = "hostwright-etcd-snapshot.timer";
const TIMER_FILE: &str = "/etc/systemd/system/hostwright-etcd-snapshot.timer";
const SERVICE_FILE: &str = "/etc/systemd/system/hostwright-etcd-snapshot.service";
const PREFIX: &str = "snapshot";

#[derive(Default)]
pub(super) struct Taken {
    /// A preview does not know it.
    pub(super) path: Option<String>,
    removed: Vec<String>,
}

pub(crate) async fn snapshot(context: &ClusterContext<'_>, bound: &Bound) -> Performed {
    let task: proto::EtcdSnapshot = bound.typed()?;
    check_folder(task.dest())?;
    if task.keep() == 0 {
        return Err(Error::new("keep must be at least 1").into());
    } else if task.schedule.as_ref().is_some_and(|given| given.trim().is_empty() || given.contains(is_special)) {
        return Err(Error::new("schedule must be one of systemd's calendar events, such as daily, or never").into());
    }
    let mut journal = Journal::new(context)?;
    let ending = keep_snapshots(&mut journal, &task).await;
    Ok(journal.close(ending))
}

/// What a unit's file or a mount's options would not take as text.
fn is_special(c: char) -> bool {
    c.is_control() || "\"'\\$%".contains(c)
}

pub(super) fn check_folder(folder: &str) -> Result<(), Error> {
    if !folder.starts_with('/') || folder.contains(is_special) || folder.contains(',') {
        let rule = "must be an absolute path without quotes, backslashes, commas, $ or %";
        return Err(Error::new(format!("the folder for snapshots {rule}, and {folder:?} is not")));
    }
    Ok(())
}

async fn keep_snapshots(journal: &mut Journal<'_>, task: &proto::EtcdSnapshot) -> Result<(), Stop> {
    let (context, schedule) = (journal.context, task.schedule.as_deref().map(str::trim));
    let mut all = existing(context, task.dest(), PREFIX).await?;
    let wants_timer = schedule.filter(|schedule| *schedule != "never");
    let takes = task.now.unwrap_or(schedule.is_none() || (wants_timer.is_some() && all.is_empty()));
    if takes || wants_timer.is_some() {
        let own = survey::of_own_host(context, proto::KubeadmSurvey { in_depth: true, ..Default::default() }).await?;
        let lack = "this host runs no etcd of kubeadm's";
        if !own.runs_etcd && journal.is_preview && !own.is_member {
            journal.warn(format!("{lack} yet; a real run fails here unless an earlier task makes it a control plane"));
        } else if !own.runs_etcd {
            return Err(Error::new(lack)
                .hint("run this on a control plane; external etcd needs its own backups")
                .into());
        }
    }
    match wants_timer {
        Some(schedule) => install_timer(journal, task, schedule).await?,
        None if schedule.is_some() => remove_timer(journal).await?,
        None => {}
    }
    let taken = match takes {
        true => take(journal, task.dest(), PREFIX, task.keep()).await?,
        false => Taken { path: all.pop(), ..Taken::default() },
    };
    taken.path.into_iter().for_each(|path| journal.set("path", path));
    journal.set("removed", Value::list(taken.removed));
    if takes && schedule.is_none() {
        journal.result.notes.extend(super::uncovered(context).await?);
    }
    Ok(())
}

fn bind<const N: usize>(module: &str, arguments: [(&str, Value); N]) -> Result<Bound, Error> {
    catalog::builtin(module).bind(&arguments.into_iter().collect::<Map>())
}

/// As a task of that module would, so that it is also pinned.
async fn execute(context: &ClusterContext<'_>, bound: &Bound) -> Performed {
    context.action_of(bound.module).execute(context, bound).await
}

async fn call(context: &ClusterContext<'_>, bound: Bound, intent: Intent) -> Result<proto::Outcome, Stop> {
    let module: task::Module = bound.task()?.module.ok_or_else(|| Error::new("the task names no module"))?;
    context.call(module, intent).await
}

/// The oldest first.
async fn existing(context: &ClusterContext<'_>, folder: &str, prefix: &str) -> Result<Vec<String>, Stop> {
    let pattern = format!("{prefix}-????????T??????Z.db");
    let find = bind("find", [("paths", Value::list([folder])), ("patterns", pattern.into())])?;
    let outcome = call(context, find, Intent::Preview).await?;
    match outcome.detail.as_ref().and_then(|detail| detail.module.as_ref()) {
        Some(detail::Module::Find(found)) if !outcome.failed => {
            let mut paths: Vec<_> = found.files.iter().map(|file| file.path().to_owned()).collect();
            paths.sort();
            Ok(paths)
        }
        _ => Err(Error::new(outcome.msg()).into()),
    }
}

/// Runs a program, and gives its output.
async fn output_of(context: &ClusterContext<'_>, argv: &[&str], input: &str) -> Result<String, Stop> {
    let arguments =
        [("argv", Value::list(argv.iter().copied())), ("stdin", input.into()), ("expand_argument_vars", false.into())];
    let outcome = call(context, bind("command", arguments)?, Intent::Apply).await?;
    let execution = match outcome.detail.as_ref().and_then(|detail| detail.module.as_ref()) {
        Some(detail::Module::Command(result)) => result.execution.clone().unwrap_or_default(),
        _ => proto::Execution::default(),
    };
    match execution.stderr() {
        _ if !outcome.failed => Ok(execution.stdout().into()),
        "" => Err(Error::new(outcome.msg()).into()),
        complaint => Err(Error::new(complaint).into()),
    }
}

pub(super) async fn take(journal: &mut Journal<'_>, folder: &str, prefix: &str, keep: u32) -> Result<Taken, Stop> {
    let folder = Some(folder.trim_end_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or("/");
    let taken = if journal.begin(&format!("take a snapshot of etcd into {folder}")) {
        let printed =
            output_of(journal.context, &["sh", "-s", "--", folder, prefix, &keep.to_string()], SCRIPT).await?;
        let mut paths = printed.lines().map(String::from);
        Taken { path: paths.next(), removed: paths.collect() }
    } else {
        let mut removed = existing(journal.context, folder, prefix).await?;
        removed.truncate(removed.len().saturating_sub(keep as usize - 1));
        Taken { path: None, removed }
    };
    for path in &taken.removed {
        journal.begin(&format!("remove {path}"));
    }
    Ok(taken)
}

/// Adds a part that a pin keeps. Says whether it changed something.
fn add(journal: &mut Journal, part: Performed) -> Result<bool, Stop> {
    let (part, whole) = (part?, &mut journal.result);
    whole.changed |= part.changed;
    whole.diffs.extend(part.diffs);
    whole.effects.extend(part.effects);
    whole.warnings.extend(part.warnings);
    whole.notes.extend(part.notes);
    match part.status {
        Status::Failed => Err(Error::new(part.values.get("msg").map(Value::to_string).unwrap_or_default()).into()),
        _ => Ok(part.changed),
    }
}

async fn add_module(journal: &mut Journal<'_>, bound: Bound) -> Result<bool, Stop> {
    let part = execute(journal.context, &bound).await;
    add(journal, part)
}

async fn install_timer(journal: &mut Journal<'_>, task: &proto::EtcdSnapshot, schedule: &str) -> Result<(), Stop> {
    let context = journal.context;
    if !journal.is_preview {
        output_of(context, &["systemd-analyze", "calendar", "--", schedule], "").await?;
    }
    let title = "[Unit]\nDescription=Snapshot of etcd, from hostwright\n";
    let (folder, keep) = (task.dest(), task.keep());
    let service = format!(
        "{title}After=containerd.service kubelet.service\nRequiresMountsFor=\"{folder}\"\n\n[Service]\nType=oneshot\n\
         ExecStart={PROGRAM} \"{folder}\" {PREFIX} {keep}\n"
    );
    let timer =
        format!("{title}\n[Timer]\nOnCalendar={schedule}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n");
    let mut has_changed = false;
    for (path, content, mode) in
        [(PROGRAM, SCRIPT, "0755"), (SERVICE_FILE, &service, "0644"), (TIMER_FILE, &timer, "0644")]
    {
        let file = bind("copy", [("dest", path.into()), ("content", content.into()), ("mode", mode.into())])?;
        has_changed |= add(journal, execute(context, &file).await)?;
    }
    // A preview may have no unit to look at.
    if has_changed && journal.is_preview {
        return Ok(());
    } else if has_changed {
        journal.run(super::restart(TIMER)).await?;
    }
    let running = bind("systemd", [("name", TIMER.into()), ("state", "started".into()), ("enabled", true.into())])?;
    add_module(journal, running).await.map(drop)
}

async fn remove_timer(journal: &mut Journal<'_>) -> Result<(), Stop> {
    let absent = |path: &str| bind("file", [("path", path.into()), ("state", "absent".into())]);
    let exists = call(journal.context, absent(TIMER_FILE)?, Intent::Preview).await?.changed;
    if exists && journal.begin(&format!("stop {TIMER}")) {
        let stop = proto::Systemd {
            name: Some(TIMER.into()),
            state: Some(proto::UnitState::Stopped.into()),
            enabled: Some(false),
            ..Default::default()
        };
        journal.run(task::Module::Systemd(stop)).await?;
    }
    for path in [TIMER_FILE, SERVICE_FILE, PROGRAM] {
        add_module(journal, absent(path)?).await?;
    }
    if exists && !journal.is_preview {
        journal.run(task::Module::Systemd(proto::Systemd { daemon_reload: Some(true), ..Default::default() })).await?;
    }
    Ok(())
}
