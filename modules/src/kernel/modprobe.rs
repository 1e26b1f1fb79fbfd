//! `modprobe`.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_proto as proto;
use proto::Presence;
use proto::modprobe::Persistence;

use super::{about, normal};
use crate::driver::{Claim, Module, Report, resource};
use crate::edits::text;
use crate::edits::text::append;
use crate::failure::{Result, refuse};
use crate::files::change::Change as FileChange;
use crate::host::config_file::{ConfigFile, file_name, one_line};
use crate::host::step::{self, Step};
use crate::host::{expand, words};
use crate::{Context, Healing};

const LISTS: &str = "/etc/modules-load.d";
const OPTIONS: &str = "/etc/modprobe.d";

pub(crate) struct Observed {
    loaded: bool,
    /// The files of each folder, the module's own first, whether or not it exists.
    lists: Vec<ConfigFile>,
    options: Vec<ConfigFile>,
}

pub(crate) enum Change {
    Kernel(Step),
    File(Box<FileChange>),
}

impl Module for proto::Modprobe {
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
        Ok(Observed { loaded: is_loaded(name, context), lists: files(LISTS)?, options: files(OPTIONS)? })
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
        Ok(kernel
            .map(Change::Kernel)
            .into_iter()
            .chain(writes.into_iter().map(|write| Change::File(write.into())))
            .collect())
    }

    fn apply(&self, change: &Change, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(write) => write.apply(context).map(drop),
            Change::Kernel(step) => {
                step.check(context)?;
                if is_loaded(self.name(), context) == (self.state() == Presence::Absent) {
                    refuse!(
                        "modprobe left {} as it was: see `modprobe --showconfig` for a rule that stands in for it",
                        self.name()
                    );
                }
                Ok(())
            }
        }
    }

    fn diff(&self, change: &Change, context: &Context) -> Option<proto::Diff> {
        match change {
            Change::Kernel(step) => step.diff(),
            Change::File(write) => Some(write.diff(context)),
        }
    }

    fn drift(&self, change: &Change) -> Option<String> {
        Some(match change {
            Change::Kernel(_) => {
                format!("{} is {}loaded", self.name(), if self.state() == Presence::Absent { "" } else { "not " })
            }
            Change::File(write) => write.drift(),
        })
    }

    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn claims(&self) -> Vec<Claim> {
        let persists = matches!(self.persistent(), Persistence::Present | Persistence::Absent);
        let at_boot = persists.then(|| resource("kernel module at boot", normal(self.name())));
        [resource("kernel module", normal(self.name()))].into_iter().chain(at_boot).collect()
    }
}

/// Loaded or built in, under its own name or for an alias.
fn is_loaded(name: &str, context: &Context) -> bool {
    let loaded = fs::read_to_string("/proc/modules").unwrap_or_default();
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let is_there = |name: &str| {
        loaded.lines().any(|line| about(line, None, name).is_some()) || {
            let built_in = fs::read_to_string(format!("/lib/modules/{}/modules.builtin", release.trim()));
            let file = format!("/{}.ko", normal(name));
            normal(&built_in.unwrap_or_default()).lines().any(|path| path.ends_with(&file))
        }
    };
    let real_names = || Step::new("modprobe --resolve-alias --").arg(name).check(context).unwrap_or_default();
    is_there(name) || real_names().lines().any(is_there)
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
