//! `mount`. The mount comes before its line, so one that fails leaves nothing that could stop a boot.
//!
//! `source` says whether the right thing is mounted, and `live` whether it has the wanted `options`. A `call` runs mount.

mod call;
mod live;
pub mod options;
mod source;

use std::fs;
use std::path::{Path, PathBuf};

use call::Call;
use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::{links, node};
use hostwright_host::program::Program;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, expand, rehearsal, text};
use hostwright_proto as proto;
use live::Live;
use proto::mount::State;

use super::fstab::{self, Entry, Key};
use super::mounted::Mounted;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download::without_credentials;

const HIDDEN: &str = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER";

pub struct Observed {
    /// The task with its paths expanded.
    task: proto::Mount,
    fstab: ConfigFile,
    point: PathBuf,
    live: Option<Live>,
    /// What is mounted is certainly not `src`.
    is_other: bool,
    has_files: bool,
}

pub enum Change {
    Mount(Call),
    /// The call has the options that the mount should get.
    Remount(Call, Box<Live>),
    /// Everything that is stacked on the path.
    Unmount(PathBuf),
    RemoveFolder(PathBuf),
    /// With the task's own lines before and after: the others may hold passwords.
    Fstab(Box<FileChange>, [String; 2]),
}

impl StateModule for proto::Mount {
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
        let fstab = ConfigFile::observe(fstab(self), None, context)?;
        let lines = key(&task).entries(fstab.text());
        let listed = Vec::from_iter(lines.iter().map(|line| line[0].as_str()));
        let needs_source = matches!(self.state(), State::Mounted | State::Ephemeral);
        let is_other = |mounted: &Mounted| needs_source && source::is_other(&task, mounted, &listed, context);
        let bound_from = match lines.first() {
            Some(line) if self.state() == State::Remounted => options::is_bind(&line[3]).then_some(line[0].as_str()),
            _ => options::is_bind(task.opts()).then(|| task.src()),
        };
        // A folder that cannot be read may have files.
        let has_files = || point.exists() && !fs::read_dir(&point).is_ok_and(|mut all| all.next().is_none());
        Ok(Observed {
            is_other: mounted.as_ref().is_some_and(is_other),
            has_files: is_folder && mounted.is_none() && has_files(),
            live: mounted.map(|mounted| Live::observe(mounted, bound_from.map(Path::new))).transpose()?,
            fstab,
            task,
            point,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (task, state, path) = (&seen.task, self.state(), seen.task.path());
        report.returns = returns(task);
        let acts = matches!(state, State::Mounted | State::Ephemeral | State::Remounted | State::Unmounted);
        if path.is_empty() || (acts && !path.starts_with('/') && state != State::Unmounted) {
            refuse!("path must be the full path of a folder, and '{path}' is not");
        }
        if let Some(Live { mounted, .. }) = seen.live.as_ref().filter(|_| seen.is_other) {
            refuse!(
                "{} ({}) is mounted at {path}, and not {} ({}): unmount it first, with state=unmounted",
                without_credentials(&mounted.source),
                mounted.fstype,
                without_credentials(task.src()),
                task.fstype()
            );
        }
        let (old, key) = (seen.fstab.text(), key(task));
        let mut edit = Vec::new();
        if let Some(new) = edited(task, old)?.filter(|new| new != old) {
            let shown = [old, &new].map(|text| without_logins(&key.lines(text)));
            let writes = seen.fstab.file.rewrite(text::encode(&new), self.backup(), None)?;
            edit.extend(writes.into_iter().map(|write| Change::Fstab(write.into(), shown.clone())));
            if entry(task)?.is_some() && !options::secrets(task.opts()).is_empty() {
                report.warnings.push(format!(
                    "opts has a password, which whoever may read {} can see: name a file, as with `credentials=`",
                    fstab(task)
                ));
            }
        }
        let first = match state {
            State::Unmounted | State::Absent => seen.live.as_ref().map(|_| Change::Unmount(seen.point.clone())),
            State::Mounted | State::Ephemeral => mounting(seen),
            State::Remounted => {
                let change = remounting(seen);
                if change.is_none() {
                    report.unmet.push(Failure::missing(format!("nothing is mounted at {path}")));
                }
                change
            }
            _ => None,
        };
        let had_folder = state == State::Absent && seen.point.is_absolute() && (first.is_some() || !edit.is_empty());
        let last = had_folder.then(|| Change::RemoveFolder(seen.point.clone()));
        Ok(first.into_iter().chain(edit).chain(last).collect())
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let (path, claim) = (self.path(), resource("mount", expand::claimed(self.path(), context.environment)));
        let effect = match change {
            Change::Unmount(point) => {
                let diff = Step::new("umount").arg(point.to_string_lossy()).diff();
                return vec![Effect::delete(claim).because(format!("{path} is mounted")).shown_as(diff)];
            }
            Change::RemoveFolder(point) => Effect::delete(claim::node(point)).journalled(),
            Change::Mount(call) => {
                let mount = Effect::create(claim)
                    .becomes("src", without_credentials(&call.source))
                    .becomes("fstype", &call.fstype);
                let mount = mount
                    .because(format!("{path} is not mounted"))
                    .shown_as(call.diff().filter(|_| !self.opts_no_log()));
                let folders = node::missing_folders(&call.point).into_iter();
                return [mount]
                    .into_iter()
                    .chain(folders.map(|folder| Effect::create(claim::node(folder)).journalled()))
                    .collect();
            }
            Change::Remount(call, live) => {
                let effect = Effect::update(claim).shown_as(as_remount(call, live).diff());
                if live.unmet(&call.options).is_empty() {
                    effect
                } else {
                    effect.because(format!("{path} is mounted with other options"))
                }
            }
            Change::Fstab(write, [before, after]) => {
                let diff = matches!(**write, FileChange::Write(_)).then(|| proto::Diff {
                    before_header: fstab(self).into(),
                    after_header: fstab(self).into(),
                    before: before.clone(),
                    after: after.clone(),
                    prepared: (before == after).then(|| format!("a password changes in {}\n", fstab(self))),
                });
                let effect = write.effect_without_diff().deleting_key(after.is_empty().then(|| path.into()));
                effect.because(format!("{} has another line for {path}", fstab(self))).shown_as(diff)
            }
        };
        vec![if self.opts_no_log() { effect.shown_as(None) } else { effect }]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let result = match change {
            Change::Mount(call) if rehearsal::is_inside() => make_point(call, door).map(drop),
            Change::Remount(..) | Change::Unmount(_) | Change::RemoveFolder(_) if rehearsal::is_inside() => Ok(()),
            Change::Mount(call) => mount(call, door),
            Change::Remount(call, before) => remount(call, before, door),
            Change::Unmount(point) => unmount_all(point, door),
            Change::RemoveFolder(point) => {
                let kept = door.remove_empty_folder(point).err().filter(|_| point.exists());
                report.warnings.extend(kept.map(|why| format!("{} was not removed: {why}", point.display())));
                Ok(())
            }
            Change::Fstab(write, _) => {
                write.apply(door).map(|kept| report.returns.backup_file = Some(kept.unwrap_or_default()))
            }
        };
        result.map_err(|failure| {
            let hidden =
                options::split(self.opts()).into_iter().filter(|option| self.opts_no_log() && option.contains('='));
            hidden.fold(failure.msg, |msg, option| msg.replace(option, "********")).into()
        })
    }

    fn describe(&self, _: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let point = expand::claimed(self.path(), environment);
        let key = if self.fstype() == "swap" { format!("{point} {}", self.src()) } else { point.clone() };
        let line = Claim::FileKey(proto::FileKey { path: expand::claimed_through_link(fstab(self), environment), key });
        match self.state() {
            State::Mounted => vec![line, resource("mount", point)],
            State::Absent if point.starts_with('/') => vec![line, resource("mount", point)],
            State::Absent | State::Present | State::AbsentFromFstab => vec![line],
            _ => vec![resource("mount", point)],
        }
    }
}

impl Healable for proto::Mount {
    fn healing(&self) -> Healing {
        match self.state() {
            State::Remounted | State::Ephemeral => Healing::Uncovered("it mounts anew on every run"),
            _ => Healing::Repaired,
        }
    }

    fn withheld(&self, change: &Change, seen: &Observed) -> Option<&'static str> {
        match change {
            Change::Mount(_) if seen.has_files => Some("a mount would hide the files that are there now"),
            Change::Unmount(_) | Change::Remount(..) => Some("the mount may be in use"),
            _ => None,
        }
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        let new = edited(self, &text::decode(content.unwrap_or_default())).transpose()?;
        Some(new.map(|new| Some(text::encode(&new)).filter(|new| content.is_some() || !new.is_empty())))
    }
}

impl Observed {
    /// The line that fstab has for the path now.
    pub fn line(&self) -> Option<Entry> {
        key(&self.task).entries(self.fstab.text()).into_iter().next()
    }

    fn call(&self, source: &str, fstype: &str, options: String) -> Call {
        Call { source: source.into(), point: self.point.clone(), fstype: fstype.into(), options }
    }
}

/// The options that would make a mount like this one, and those that it has only by default.
pub(crate) fn options_of(mounted: Mounted, is_bind: bool) -> Result<[String; 2]> {
    let has = |flag: &str| mounted.flags.iter().any(|own| own == flag);
    let times = (!has("noatime")).then(|| if has("relatime") { "relatime" } else { "strictatime" });
    let is_own = |option: &&str| !is_bind && !["ro", "rw", "seclabel"].contains(option);
    let mut given = Vec::from_iter(is_bind.then_some("bind").into_iter().chain(live::flags(&mounted)).chain(times));
    given.extend(mounted.options.iter().map(String::as_str).filter(is_own));
    let all = Live::observe(mounted.clone(), None)?.as_options(is_bind);
    let implied = options::split(&all).into_iter().filter(|option| !given.contains(option));
    Ok([given.join(","), Vec::from_iter(implied).join(",")])
}

fn mounting(seen: &Observed) -> Option<Change> {
    let (task, wanted) = (&seen.task, options(&seen.task));
    let Some(live) = &seen.live else { return Some(Change::Mount(seen.call(task.src(), task.fstype(), wanted))) };
    if live.mounted.fstype == "autofs" {
        return None;
    }
    // The kernel does not show every option, so a line that changes is a reason too.
    let listed = seen.line().map(|[.., options, _, _]| options).unwrap_or_default();
    let is_new = !options::is_bind(&wanted) && options::in_effect(&listed) != options::in_effect(&wanted);
    if task.state() == State::Mounted && !is_new && live.unmet(&wanted).is_empty() {
        return None;
    }
    let source = if options::is_bind(&wanted) { task.src() } else { &live.mounted.source };
    Some(Change::Remount(seen.call(source, task.fstype(), wanted), live.clone().into()))
}

/// As the program does it: the task's options go over the line's, or over the flags that the mount has.
fn remounting(seen: &Observed) -> Option<Change> {
    let task = &seen.task;
    let over = |old: &str| [old, task.opts()].join(",").trim_matches(',').to_owned();
    Some(match (&seen.live, seen.line()) {
        (Some(live), Some([source, _, fstype, listed, ..])) => {
            let source = if options::is_bind(&listed) { &source } else { &live.mounted.source };
            Change::Remount(seen.call(source, &fstype, over(&listed)), live.clone().into())
        }
        (Some(live @ Live { mounted, .. }), None) => {
            let call = seen.call(&mounted.source, &mounted.fstype, over(&live::flags(mounted).join(",")));
            Change::Remount(call, live.clone().into())
        }
        (None, Some([source, _, fstype, listed, ..])) if task.opts.is_none() => {
            Change::Mount(seen.call(&source, &fstype, listed))
        }
        (None, _) => return None,
    })
}

fn fstab(task: &proto::Mount) -> &str {
    task.fstab.as_deref().unwrap_or("/etc/fstab")
}

fn key(task: &proto::Mount) -> Key<'_> {
    Key { point: task.path(), source: task.src.as_deref() }
}

/// Lines of fstab for a diff.
fn without_logins(lines: &str) -> String {
    let hide = |line: &str| match fstab::parse(line) {
        Some((mut entry, _))
            if !options::secrets(&entry[3]).is_empty() || without_credentials(&entry[0]) != entry[0] =>
        {
            (entry[0], entry[3]) = (without_credentials(&entry[0]), options::masked(&entry[3]));
            entry.map(|field| fstab::escape(&field)).join(" ") + "\n"
        }
        _ => format!("{line}\n"),
    };
    lines.lines().map(hide).collect()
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
        src: task.src.as_deref().map(without_credentials),
        fstype: task.fstype.clone(),
        opts: Some(if task.opts_no_log() { HIDDEN.into() } else { options::masked(&options(task)) }),
        dump: task.dump.clone(),
        passno: task.passno.clone(),
        boot: Some(if boots { "yes" } else { "no" }.into()),
        fstab: Some(fstab(task).into()),
        backup_file: Some(String::new()),
    }
}

/// The mount at a call's path, and those of the call's options that it lacks.
fn outcome_of(call: &Call) -> Result<(Live, String)> {
    let Some(mounted) = Mounted::at(&call.point)? else {
        refuse!("nothing is mounted at {}: with nofail, mount passes over a missing device", call.point.display())
    };
    let live = Live::observe(mounted, options::is_bind(&call.options).then(|| Path::new(&call.source)))?;
    let unmet = live.unmet(&call.options).join(",");
    Ok((live, unmet))
}

fn mount(call: &Call, door: &Door) -> Result<()> {
    let made = make_point(call, door)?;
    let mounted = call.run(door).and_then(|()| {
        let (_, unmet) = outcome_of(call)?;
        if !unmet.is_empty() {
            unmount(&call.point, door)?;
            refuse!("{} could only be mounted without {unmet}, and was unmounted again", call.point.display());
        }
        Ok(())
    });
    mounted.inspect_err(|_| made.iter().rev().for_each(|folder| drop(door.remove_empty_folder(folder))))
}

/// Returns the folders that were missing.
fn make_point(call: &Call, door: &Door) -> Result<Vec<PathBuf>> {
    let made = node::missing_folders(&call.point);
    made.iter().try_for_each(|folder| door.make_folder(folder, 0o777).cannot("make the folder", folder))?;
    Ok(made)
}

fn as_remount(call: &Call, live: &Live) -> Call {
    Call { options: live.remount_options(&call.options), ..call.clone() }
}

/// It never falls back on mounting afresh, which would lose what a tmpfs holds, and might not bring a share back.
fn remount(call: &Call, before: &Live, context: &Context) -> Result<()> {
    let remedy = "To mount it afresh, use state=unmounted first; state=present leaves it for the next boot";
    if let Err(failure) = as_remount(call, before).run(context) {
        refuse!("{}\n{} stays as it was. {remedy}", failure.msg, call.point.display());
    }
    let (now, unmet) = outcome_of(call)?;
    if unmet.is_empty() {
        return Ok(());
    }
    let old = Call { options: before.as_options(options::is_bind(&call.options)), ..call.clone() };
    let ending = match as_remount(&old, &now).run(context) {
        Ok(()) => "It has its old options again".into(),
        Err(failure) => format!("Its old options could not be put back: {}", failure.msg),
    };
    refuse!("a remount does not give {} the options {unmet}. {ending}. {remedy}", call.point.display())
}

fn unmount(point: &Path, context: &Context) -> Result<()> {
    Program::tool("umount", context)?.arg(point).check().map(drop)
}

fn unmount_all(point: &Path, context: &Context) -> Result<()> {
    let stacked = Mounted::along(point)?.iter().filter(|mount| mount.point == point).count();
    for _ in 0..stacked {
        // Through propagation, one umount can take several.
        if Mounted::at(point)?.is_some() {
            unmount(point, context)?;
        }
    }
    match Mounted::at(point)? {
        Some(again) => refuse!("{} has been mounted at {} again", without_credentials(&again.source), point.display()),
        None => Ok(()),
    }
}
