//! `mount`. The mount comes before its line, so one that fails leaves nothing that could stop a boot.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_proto as proto;
use proto::mount::State;

use super::fstab::{Entry, Key, source_path};
use super::mounted::{Mounted, block_number};
use crate::driver::{Claim, Module, Report, resource};
use crate::edits::text;
use crate::failure::{Attempt, Result, refuse};
use crate::files::change::Change as FileChange;
use crate::files::links;
use crate::files::node;
use crate::host::config_file::ConfigFile;
use crate::host::expand;
use crate::host::step::Step;
use crate::{Context, Healing};

const HIDDEN: &str = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER";

pub(crate) struct Observed {
    /// The task with its paths expanded.
    task: proto::Mount,
    fstab: ConfigFile,
    point: PathBuf,
    mounted: Option<Mounted>,
    /// What is mounted is certainly not `src`.
    is_other: bool,
    has_files: bool,
}

pub(crate) enum Change {
    Mount {
        step: Step,
        point: PathBuf,
    },
    /// If that fails and there is an `afresh`, the path is unmounted and mounted with it.
    Remount {
        step: Step,
        point: PathBuf,
        afresh: Option<Step>,
    },
    Unmount(PathBuf),
    RemoveFolder(PathBuf),
    /// With the task's own lines before and after: the others may hold passwords.
    Fstab(Box<FileChange>, [String; 2]),
}

impl Module for proto::Mount {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::MountResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let expanded = |given: &Option<String>| given.as_ref().map(|path| expand::text(path, context.environment));
        let task = Self { path: expanded(&self.path), src: expanded(&self.src), ..self.clone() };
        // `none` and `swap` name no folder.
        let is_folder = task.path().starts_with('/');
        let point = if is_folder { links::resolved(task.path().as_ref())? } else { task.path().into() };
        let mounted = Mounted::at(&point)?;
        let needs_source = matches!(self.state(), State::Mounted | State::Ephemeral);
        Ok(Observed {
            fstab: ConfigFile::observe(fstab(self), None, context)?,
            is_other: needs_source && mounted.as_ref().is_some_and(|mounted| is_other(&task, mounted)),
            has_files: is_folder && mounted.is_none() && fs::read_dir(&point).is_ok_and(|mut all| all.next().is_some()),
            task,
            point,
            mounted,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (task, state, path, point) = (&seen.task, self.state(), seen.task.path(), seen.point.clone());
        report.returns = returns(task);
        let acts = matches!(state, State::Mounted | State::Ephemeral | State::Remounted | State::Unmounted);
        if path.is_empty() || (acts && !path.starts_with('/') && state != State::Unmounted) {
            refuse!("path must be the full path of a folder, and '{path}' is not");
        }
        if let Some(other) = seen.mounted.as_ref().filter(|_| seen.is_other) {
            refuse!(
                "{} is mounted at {path}, and not {}: unmount it first, with state=unmounted",
                other.source,
                task.src()
            );
        }
        let wanted = entry(task)?;
        let (old, key) = (seen.fstab.text(), key(task));
        let mut edit = Vec::new();
        if let Some(new) = edited(task, old)?.filter(|new| new != old) {
            let writes = seen.fstab.file.rewrite(text::encode(&new), self.backup(), None)?;
            edit.extend(writes.into_iter().map(|write| Change::Fstab(write.into(), [key.lines(old), key.lines(&new)])));
        }
        let place = ["--target", path];
        let mount = step(task, task.src());
        let remount = |options: &str, source: Option<&str>, afresh| {
            let options = format!("remount,{options}");
            let step = Step::new("mount -o").arg(options.trim_end_matches(',')).option("--source", source).args(place);
            Change::Remount { step, point: point.clone(), afresh }
        };
        let is_listed = |wanted: &Entry| {
            key.entries(old).iter().any(|old| old[2] == wanted[2] && in_effect(&old[3]).eq(in_effect(&wanted[3])))
        };
        let is_mounted = seen.mounted.is_some();
        let first = match state {
            State::Mounted | State::Ephemeral if !is_mounted => {
                Some(Change::Mount { step: mount, point: point.clone() })
            }
            State::Mounted if !wanted.as_ref().is_some_and(is_listed) => {
                Some(remount(&options(task), Some(task.src()), Some(mount)))
            }
            State::Ephemeral => Some(remount(&options(task), Some(task.src()), None)),
            State::Remounted => {
                let listed = Step::new("mount --fstab").arg(fstab(self)).args(place);
                let afresh = (self.opts.is_none() && !key.entries(old).is_empty()).then_some(listed);
                Some(match afresh {
                    Some(step) if !is_mounted => Change::Mount { step, point: point.clone() },
                    afresh => remount(self.opts(), None, afresh),
                })
            }
            State::Unmounted if is_mounted => Some(Change::Unmount(point.clone())),
            State::Absent if is_mounted && !edit.is_empty() => Some(Change::Unmount(point.clone())),
            State::Absent if is_mounted => {
                report.warnings.push(format!("{path} has no line in fstab, so it stays mounted: use state=unmounted"));
                None
            }
            _ => None,
        };
        let last =
            (state == State::Absent && !edit.is_empty() && point.is_absolute()).then_some(Change::RemoveFolder(point));
        Ok(first.into_iter().chain(edit).chain(last).collect())
    }

    fn apply(&self, change: &Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let result = match change {
            Change::Mount { step, point } => mount(step, point, context),
            Change::Remount { step, point, afresh } => step.check(context).map(drop).or_else(|failure| {
                let Some(afresh) = afresh else { return Err(failure) };
                unmount(point, context)?;
                mount(afresh, point, context).inspect_err(|_| {
                    // The old line is still there to bring the old mount back.
                    let _ = Step::new("mount --fstab")
                        .args([fstab(self), "--target", &point.to_string_lossy()])
                        .run(context);
                })
            }),
            Change::Unmount(point) => unmount(point, context),
            Change::RemoveFolder(point) => {
                let kept = fs::remove_dir(point).err().filter(|_| point.exists());
                report.warnings.extend(kept.map(|why| format!("{} was not removed: {why}", point.display())));
                Ok(())
            }
            Change::Fstab(write, _) => {
                write.apply(context).map(|kept| report.returns.backup_file = Some(kept.unwrap_or_default()))
            }
        };
        result.map_err(|failure| match self.opts() {
            secret if self.opts_no_log() && !secret.is_empty() => failure.msg.replace(secret, "********").into(),
            _ => failure,
        })
    }

    fn diff(&self, change: &Change, _: &Context) -> Option<proto::Diff> {
        match change {
            Change::Unmount(point) => Step::new("umount").arg(point.to_string_lossy()).diff(),
            _ if self.opts_no_log() => None,
            Change::Mount { step, .. } | Change::Remount { step, .. } => step.diff(),
            Change::Fstab(write, [before, after]) if matches!(**write, FileChange::Write(_)) => Some(proto::Diff {
                before_header: fstab(self).into(),
                after_header: fstab(self).into(),
                before: before.clone(),
                after: after.clone(),
                prepared: None,
            }),
            _ => None,
        }
    }

    fn drift(&self, change: &Change) -> Option<String> {
        match change {
            Change::Mount { .. } => Some(format!("{} is not mounted", self.path())),
            Change::Unmount(_) => Some(format!("{} is mounted", self.path())),
            Change::Fstab(..) => Some(format!("{} has another line for {}", fstab(self), self.path())),
            Change::Remount { .. } | Change::RemoveFolder(_) => None,
        }
    }

    fn healing(&self) -> Healing {
        match self.state() {
            State::Remounted | State::Ephemeral => Healing::Uncovered("it mounts anew on every run"),
            _ => Healing::Repaired,
        }
    }

    fn withheld(&self, change: &Change, seen: &Observed) -> Option<&'static str> {
        match change {
            Change::Mount { .. } if seen.has_files => Some("a mount would hide the files that are there now"),
            Change::Unmount(_) | Change::Remount { .. } => Some("the mount may be in use"),
            _ => None,
        }
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let new = edited(self, &text::decode(content.unwrap_or_default())).transpose()?;
        Some(new.map(|new| Some(text::encode(&new)).filter(|new| content.is_some() || !new.is_empty())))
    }

    fn claims(&self) -> Vec<Claim> {
        let point = expand::claimed(self.path());
        let key = if self.fstype() == "swap" { format!("{point} {}", self.src()) } else { point.clone() };
        let line = Claim::FileKey(proto::FileKey { path: expand::claimed_through_link(fstab(self)), key });
        match self.state() {
            State::Mounted => vec![line, resource("mount", point)],
            State::Absent if point.starts_with('/') => vec![line, resource("mount", point)],
            State::Absent | State::Present | State::AbsentFromFstab => vec![line],
            _ => vec![resource("mount", point)],
        }
    }
}

/// The command that mounts the task's filesystem from this source.
pub(crate) fn step(task: &proto::Mount, source: &str) -> Step {
    Step::new("mount -t").args([task.fstype(), "-o", &options(task), "--source", source, "--target", task.path()])
}

fn fstab(task: &proto::Mount) -> &str {
    task.fstab.as_deref().unwrap_or("/etc/fstab")
}

fn key(task: &proto::Mount) -> Key<'_> {
    Key { point: task.path(), source: task.src.as_deref() }
}

/// The options that make a difference to a filesystem that is mounted already.
fn in_effect(options: &str) -> impl Iterator<Item = &str> {
    options.split(',').filter(|option| !["defaults", "nofail"].contains(option))
}

fn options(task: &proto::Mount) -> String {
    let given = Some(task.opts()).filter(|opts| !opts.is_empty()).unwrap_or("defaults");
    let waits = task.boot == Some(false) && task.state() != State::Ephemeral;
    format!("{given}{}", if waits && !given.split(',').any(|option| option == "noauto") { ",noauto" } else { "" })
}

/// The line that the task wants, if it wants one.
fn entry(task: &proto::Mount) -> Result<Option<Entry>> {
    if !matches!(task.state(), State::Mounted | State::Present) {
        return Ok(None);
    }
    if task.src().is_empty() || task.fstype().is_empty() {
        refuse!("src and fstype cannot be blank");
    }
    if [task.dump(), task.passno()].iter().any(|number| number.parse::<u32>().is_err()) {
        refuse!("dump and passno must be numbers");
    }
    Ok(Some([task.src(), task.path(), task.fstype(), &options(task), task.dump(), task.passno()].map(Into::into)))
}

/// The file's new text, for a state that manages it.
fn edited(task: &proto::Mount, old: &str) -> Result<Option<String>> {
    let manages = matches!(task.state(), State::Mounted | State::Present | State::Absent | State::AbsentFromFstab);
    Ok(manages.then_some(key(task).set(old, entry(task)?.as_ref())))
}

fn returns(task: &proto::Mount) -> proto::MountResult {
    let boots = task.boot != Some(false) || task.opts().split(',').any(|option| option == "noauto");
    proto::MountResult {
        name: task.path.clone(),
        src: task.src.clone(),
        fstype: task.fstype.clone(),
        opts: Some(if task.opts_no_log() { HIDDEN.into() } else { options(task) }),
        dump: task.dump.clone(),
        passno: task.passno.clone(),
        boot: Some(if boots { "yes" } else { "no" }.into()),
        fstab: Some(fstab(task).into()),
        backup_file: Some(String::new()),
    }
}

/// A source that cannot be traced, such as a share under another name, gets the benefit of the doubt.
fn is_other(task: &proto::Mount, mounted: &Mounted) -> bool {
    let source = task.src();
    if task.opts().split(',').any(|option| option == "bind" || option == "rbind") {
        let identity = |path: &Path| fs::metadata(path).ok().map(|node| (node.dev(), node.ino()));
        return identity(source.as_ref()) != identity(&mounted.point);
    }
    match (block_number(source_path(source).as_ref()), mounted.device()) {
        // An automount stands for its filesystem, and Btrfs answers to any of its devices.
        _ if mounted.fstype == "autofs" || (mounted.fstype == "btrfs" && task.fstype() == "btrfs") => false,
        (Some(wanted), found) => Some(wanted) != found,
        (None, found) => {
            source.starts_with("/dev/") || (found.is_some() && (source.contains(":/") || task.fstype() == "tmpfs"))
        }
    }
}

fn mount(step: &Step, point: &Path, context: &Context) -> Result<()> {
    let made = node::missing_folders(point);
    made.iter().try_for_each(|folder| fs::create_dir(folder).cannot("make the folder", folder))?;
    let mounted = step.check(context).and_then(|_| match Mounted::at(point)? {
        Some(_) => Ok(()),
        None => refuse!("nothing is mounted at {}: with nofail, mount passes over a missing device", point.display()),
    });
    mounted.inspect_err(|_| made.iter().rev().for_each(|folder| drop(fs::remove_dir(folder))))
}

fn unmount(point: &Path, context: &Context) -> Result<()> {
    Step::new("umount").arg(point.to_string_lossy()).check(context)?;
    match Mounted::at(point)? {
        Some(below) => refuse!("{} is still mounted at {}, under what was unmounted", below.source, point.display()),
        None => Ok(()),
    }
}
