//! `dnf_versionlock`. It edits the plugin's list itself, since the plugin needs the network even to show it.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::{ConfigFile, one_line};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::locks::Lock;
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::dnf_versionlock::State;

use super::rpm::{self, Package};
use super::{plan, tool};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::system::read_or_empty;

const SETTINGS: &str = "/etc/dnf/plugins/versionlock.conf";

pub struct Observed {
    list: ConfigFile,
    /// The entries that the task's names come to, without `!`.
    resolved: Vec<String>,
}

impl StateModule for proto::DnfVersionlock {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::DnfVersionlockResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let settings = read_or_empty(SETTINGS)?;
        let mut settings = settings.lines().filter_map(|line| line.split_once('='));
        let Some((_, path)) = settings.find(|(key, _)| key.trim() == "locklist") else {
            let msg = format!("{SETTINGS} names no locklist: install python3-dnf-plugin-versionlock");
            return Err(Failure::missing(msg));
        };
        let list = ConfigFile::observe(path.trim(), None, context)?;
        self.name.iter().try_for_each(|name| one_line("name", name).map(drop))?;
        let resolved = match self.state() {
            State::Absent | State::Clean => Vec::new(),
            _ if self.raw() => self.name.clone(),
            _ => resolve(self, context)?,
        };
        Ok(Observed { list, resolved })
    }

    fn decide(
        &self,
        Observed { list, resolved }: &Observed,
        report: &mut Report<Self::Returns>,
    ) -> Result<Vec<Change>> {
        if (self.state() == State::Clean) != self.name.is_empty() {
            refuse!("state=clean takes no name, and the other states need one");
        }
        let (before, returns) = (entries(list.text()), &mut report.returns);
        let prefix = if self.state() == State::Excluded { "!" } else { "" };
        for entry in resolved {
            if !before.contains(&format!("{prefix}{entry}")) && !returns.specs_toadd.contains(entry) {
                returns.specs_toadd.push(entry.clone());
            }
        }
        returns.specs_todelete = match self.state() {
            State::Clean => before.clone(),
            State::Absent => {
                self.name.iter().filter(|name| before.iter().any(|entry| covers(name, entry))).cloned().collect()
            }
            _ => Vec::new(),
        };
        report.msg = Some(String::new());
        returns.locklist_pre = before;
        if returns.specs_toadd.is_empty() && returns.specs_todelete.is_empty() {
            return Ok(Vec::new());
        }
        list.write(&text::as_unix(list.text(), |old| {
            let goes =
                |line: &str| is_entry(line) && returns.specs_todelete.iter().any(|name| covers(name, line.trim()));
            let mut new: String = old.split_inclusive('\n').filter(|line| !goes(line)).collect();
            returns.specs_toadd.iter().for_each(|entry| append(&mut new, &format!("{prefix}{entry}\n")));
            Ok(new)
        })?)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let removed = matches!(self.state(), State::Absent | State::Clean).then(|| self.name.join(" "));
        vec![change.effect(context).deleting_key(removed)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let items = match context.intent {
            Intent::Apply => fs::read_to_string(&seen.list.path).ok().as_deref().map(entries),
            Intent::Preview => (self.state() == State::Clean).then(Vec::new),
        };
        if let Some(now) = items.as_ref().filter(|_| context.intent == Intent::Apply && report.changed()) {
            // The plugin clears its list without a word.
            let is_silent = self.state() == State::Clean;
            report.msg = Some(if is_silent { String::new() } else { told(&report.returns.locklist_pre, now) });
        }
        report.returns.locklist_post = items.map(|items| proto::TextList { items });
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        self.name.iter().map(|name| resource("version lock", name)).collect()
    }
}

impl Healable for proto::DnfVersionlock {
    fn healing(&self) -> Healing {
        match self.state() {
            State::Clean => Healing::Uncovered("it removes every lock, whoever made it"),
            State::Excluded if !self.raw() => Healing::Uncovered("only the repositories know the versions to exclude"),
            State::Present if !self.raw() => Healing::Watched("a new lock would keep whichever version is there now"),
            _ => Healing::Repaired,
        }
    }

    fn parts(&self) -> Vec<Self> {
        self.name.iter().map(|name| Self { name: vec![name.clone()], ..self.clone() }).collect()
    }
}

/// What the plugin would have printed.
fn told(before: &[String], after: &[String]) -> String {
    let added = after.iter().filter(|entry| !before.contains(entry)).map(|entry| match entry.strip_prefix('!') {
        Some(excluded) => format!("Adding exclude on: {excluded}\n"),
        None => format!("Adding versionlock on: {entry}\n"),
    });
    let removed = before.iter().filter(|entry| !after.contains(entry));
    added.chain(removed.map(|entry| format!("Deleting versionlock for: {entry}\n"))).collect()
}

fn is_entry(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn entries(list: &str) -> Vec<String> {
    list.lines().filter(|line| is_entry(line)).map(|line| line.trim().into()).collect()
}

fn resolve(task: &proto::DnfVersionlock, context: &Context) -> Result<Vec<String>> {
    let (installed, mut packages) = (rpm::installed("/", context)?, Vec::new());
    for name in &task.name {
        let mut found: Vec<_> = installed.iter().filter(|package| package.answers_to(name)).cloned().collect();
        if found.is_empty() || plan::is_open(name) {
            let dnf = proto::Dnf { disable_plugin: vec!["versionlock".into()], ..Default::default() };
            let offered = tool::query(&dnf, &["--", name], context)?.into_iter().map(|(package, _)| package);
            let others: Vec<_> = offered.filter(|package| !found.iter().any(|own| own.name == package.name)).collect();
            found.extend(others);
        }
        if found.is_empty() {
            return Err(Failure::missing(format!("no package matches '{name}': `raw` locks one that is yet to come")));
        }
        packages.extend(found);
    }
    Ok(packages.iter().map(|package| format!("{}-{}.*", package.name, package.full_version())).collect())
}

/// Whether a name stands for an entry such as `!name-0:1.0-1.*`.
fn covers(name: &str, entry: &str) -> bool {
    let bare = entry.trim_start_matches('!');
    let package = || {
        let (rest, release) = bare.strip_suffix(".*")?.rsplit_once('-')?;
        let (name, version) = rest.rsplit_once('-')?;
        let (epoch, version) = version.split_once(':').unwrap_or(("0", version));
        Package::parse(&[name, epoch, version, release, "*"].join("\t"))
    };
    name == entry || name == bare || fnmatch(name, bare) || package().is_some_and(|package| package.answers_to(name))
}
