//! `modprobe`.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::{ConfigFile, file_name, one_line};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::locks::Lock;
use hostwright_host::stake::Stake;
use hostwright_host::step::{self, Step};
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment, expand, rehearsal, words};
use hostwright_proto as proto;
use proto::Presence;
use proto::modprobe::Persistence;

use super::{about, normal};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;
use crate::system::read_or_empty;

const LISTS: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

pub struct Observed {
    loaded: bool,
    /// Those of `params` that the loaded module has otherwise.
    differing: Vec<Parameter>,
    /// The files of each folder, the module's own first, whether or not it exists.
    lists: Vec<ConfigFile>,
    options: Vec<ConfigFile>,
}

#[derive(Clone)]
pub struct Parameter {
    name: String,
    file: PathBuf,
    wanted: String,
    found: String,
    is_writable: bool,
}

pub enum Change {
    Kernel(Step),
    Set(Parameter),
    File(Box<FileChange>),
}

impl StateModule for proto::Modprobe {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::ModprobeResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let name = file_name("name", step::name("name", self.name())?)?;
        let files = |folder: &str| {
            if !matches!(self.persistent(), Persistence::Present | Persistence::Absent) {
                return Ok(Vec::new());
            }
            let own = Path::new(folder).join(format!("{name}.conf"));
            let others = expand::glob(folder.as_ref(), "*.conf").into_iter().map(|path| Path::new(folder).join(path));
            let others: Vec<PathBuf> = others.filter(|path| *path != own && path.is_file()).collect();
            [own].iter().chain(&others).map(|path| ConfigFile::observe(path, None, context)).collect()
        };
        let shown = Path::new("/sys/module").join(normal(name)).join("parameters");
        let differing = if self.state() == Presence::Absent { Vec::new() } else { differing(&shown, self.params())? };
        Ok(Observed { loaded: is_loaded(name, context)?, differing, lists: files(LISTS)?, options: files(OPTIONS)? })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let name = self.name();
        report.returns =
            proto::ModprobeResult { name: self.name.clone(), params: Some(self.params().into()), state: self.state };
        let kernel = match (self.state() != Presence::Absent, seen.loaded) {
            (true, false) => Some(Step::new("modprobe --").arg(name).args(words::split(self.params())?)),
            (false, true) => Some(Step::new("modprobe -r --").arg(name)),
            _ => None,
        };
        let mut changes = Vec::from_iter(kernel.map(Change::Kernel));
        for parameter in &seen.differing {
            let Parameter { name: key, wanted, found, .. } = parameter;
            let state = format!("{name} is loaded with {key}={found}, and takes {wanted} only when it is loaded");
            if parameter.is_writable {
                changes.push(Change::Set(parameter.clone()));
            } else if self.persistent() == Persistence::Present {
                report.warnings.push(format!("{state} at the next boot"));
            } else {
                refuse!("{state}: unload it first, with state=absent");
            }
        }
        let mut params: Vec<_> = one_line("params", self.params().trim())?.split_whitespace().collect();
        let stored = |files, command| stored(files, command, name);
        let mut writes = Vec::new();
        if self.persistent() == Persistence::Absent {
            writes.extend(restate(&seen.lists, None, name, None)?);
            writes.extend(restate(&seen.options, Some("options"), name, None)?);
        } else if self.persistent() == Persistence::Present {
            if stored(&seen.lists, None).is_none() {
                writes.extend(restate(&seen.lists, None, name, Some(&format!("{name}\n")))?);
            }
            // A quoted value may hold spaces, and then has to stay on one line.
            let apart = if self.params().contains('"') { vec![self.params().trim()] } else { params.clone() };
            let lines: String = apart.iter().map(|param| format!("options {name} {param}\n")).collect();
            params.sort_unstable();
            if !params.is_empty() && stored(&seen.options, Some("options")) != Some(params) {
                writes.extend(restate(&seen.options, Some("options"), name, Some(&lines))?);
            }
        }
        changes.extend(writes.into_iter().map(|write| Change::File(write.into())));
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let (name, is_wanted) = (self.name(), self.state() != Presence::Absent);
        let claim = resource("kernel module", normal(name));
        vec![match change {
            Change::Kernel(step) => Effect::add_or_remove(is_wanted, claim)
                .because(format!("{name} is {}loaded", if is_wanted { "not " } else { "" }))
                .shown_as(step.diff()),
            Change::Set(Parameter { name: key, wanted, found, .. }) => {
                let [before, after] = [found, wanted].map(|value| format!("{key}={value}\n"));
                Effect::update(claim)
                    .changing(key, found, wanted)
                    .because(format!("{name} has {key}={found}"))
                    .shown_as(proto::Diff { before, after, ..Default::default() })
            }
            Change::File(write) => {
                write.effect(context).deleting_key((self.persistent() == Persistence::Absent).then(|| name.into()))
            }
        }]
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        let Change::Set(Parameter { file, .. }) = change else { return Vec::new() };
        vec![Stake::live(resource(live::KERNEL_FILE, file.to_string_lossy()), None)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(write) => write.apply(door).map(drop),
            Change::Set(_) | Change::Kernel(_) if rehearsal::is_inside() => Ok(()),
            Change::Set(Parameter { file, wanted, .. }) => door.tell_kernel(file, wanted).cannot("write", file),
            Change::Kernel(step) => {
                step.check(door)?;
                if is_loaded(self.name(), door)? == (self.state() == Presence::Absent) {
                    refuse!(
                        "modprobe left {} as it was: see `modprobe --showconfig` for a rule that stands in for it",
                        self.name()
                    );
                }
                Ok(())
            }
        }
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        let own = [LISTS, OPTIONS].map(|folder| Path::new(folder).join(format!("{}.conf", self.name())));
        own.iter()
            .flat_map(|file| Lock::on_path(file))
            .chain(Lock::on_claims(self.claims(context.environment), context))
            .collect()
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let persists = matches!(self.persistent(), Persistence::Present | Persistence::Absent);
        let at_boot = persists.then(|| resource("kernel module at boot", normal(self.name())));
        [resource("kernel module", normal(self.name()))].into_iter().chain(at_boot).collect()
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Modprobe {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

/// Loaded or built in, under its own name or for an alias.
pub(crate) fn is_loaded(name: &str, context: &Context) -> Result<bool> {
    let loaded = read_or_empty("/proc/modules")?;
    let is_listed = |name: &str| loaded.lines().any(|line| about(line, None, name).is_some());
    if is_listed(name) {
        return Ok(true);
    }
    let release = read_or_empty("/proc/sys/kernel/osrelease")?;
    let built_in = normal(&read_or_empty(format!("/lib/modules/{}/modules.builtin", release.trim()))?);
    let is_built_in = |name: &str| {
        let file = format!("/{}.ko", normal(name));
        built_in.lines().any(|path| path.ends_with(&file))
    };
    // It fails for a name that is no alias.
    let real_names = || Step::new("modprobe --resolve-alias --").arg(name).check(context).unwrap_or_default();
    Ok(is_built_in(name) || real_names().lines().any(|real| is_listed(real) || is_built_in(real)))
}

/// Only numbers and switches are compared, since a module shows other values in a way of its own, or not at all.
fn differing(shown: &Path, params: &str) -> Result<Vec<Parameter>> {
    let number = |text: &str| match text {
        "Y" | "y" => Some(1),
        "N" | "n" => Some(0),
        // The kernel reads a leading 0 as octal.
        _ => text.parse::<i128>().ok().filter(|_| text == "0" || !text.starts_with('0')),
    };
    let mut all = Vec::new();
    for param in words::split(params)? {
        let Some((name, wanted)) = param.split_once('=').filter(|(name, _)| !name.contains('/')) else { continue };
        let file = shown.join(normal(name));
        let (Ok(found), Ok(node)) = (fs::read_to_string(&file), file.metadata()) else { continue };
        if number(wanted).zip(number(found.trim())).is_some_and(|(wanted, found)| wanted != found) {
            let [name, wanted, found] = [name, wanted, found.trim()].map(Into::into);
            all.push(Parameter { name, file, wanted, found, is_writable: !node.permissions().readonly() });
        }
    }
    Ok(all)
}

/// The words of all the module's lines, sorted. `None` if it has no line.
fn stored<'a>(files: &'a [ConfigFile], command: Option<&str>, name: &str) -> Option<Vec<&'a str>> {
    let lines: Vec<_> =
        files.iter().flat_map(|file| file.text().lines()).filter_map(|line| about(line, command, name)).collect();
    let mut words = lines.concat();
    words.sort_unstable();
    words.dedup();
    (!lines.is_empty()).then_some(words)
}

/// Comments the module's lines out, and puts `new` ones in place of those in its own file, which is the first.
fn restate(files: &[ConfigFile], command: Option<&str>, name: &str, mut new: Option<&str>) -> Result<Vec<FileChange>> {
    let mut writes = Vec::new();
    for file in files {
        let own = new.take();
        let edited = text::as_unix(file.text(), |old| {
            let edit = |line: &str| match about(line, command, name) {
                _ if own.is_some()
                    && about(line.trim_start_matches('#'), command, name).is_some()
                    && !line.starts_with("# ") =>
                {
                    String::new()
                }
                Some(_) => format!("#{line}"),
                None => line.into(),
            };
            let mut edited: String = old.split_inclusive('\n').map(edit).collect();
            own.into_iter().for_each(|lines| append(&mut edited, lines));
            Ok(edited)
        })?;
        if edited != file.text() {
            writes.extend(file.write(&edited)?);
        }
    }
    Ok(writes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_loaded_module_is_judged_by_its_parameters() {
        let shown = tempfile::tempdir().unwrap();
        for (name, value, mode) in [("size", "8", 0o644), ("nested", "N", 0o444), ("mode", "balance-rr 0", 0o444)] {
            fs::write(shown.path().join(name), format!("{value}\n")).unwrap();
            fs::set_permissions(shown.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
        }
        for (params, expected) in
            [("size=8 nested=0 mode=1 hidden=1", Some(0)), ("size=16", Some(1)), ("nested=1", None)]
        {
            let task = proto::Modprobe { name: Some("m".into()), params: Some(params.into()), ..Default::default() };
            let differing = differing(shown.path(), params).unwrap();
            let seen = Observed { loaded: true, differing, lists: Vec::new(), options: Vec::new() };
            assert_eq!(
                task.decide(&seen, &mut Report::default()).ok().map(|changes| changes.len()),
                expected,
                "{params}"
            );
        }
    }
}
