//! `apt_repository`.

use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::config_file::{ConfigFile, file_name, one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::locks::Lock;
use hostwright_host::text::{self, append};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;
use serde_json::json;

use super::ppa::Ppa;
use super::sources::{self, Entry, Line};
use super::{auth, tools};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::packages::logins;
use crate::value::to_value;

pub struct Observed {
    line: Line,
    /// Where its login goes, if it has one.
    login: Option<ConfigFile>,
    ppa: Option<Ppa>,
    lists: Vec<ConfigFile>,
    /// Where a new line goes.
    home: ConfigFile,
    entries: Vec<Entry>,
}

#[expect(clippy::large_enum_variant, reason = "a task has only a few")]
pub enum Change {
    TrustPpa(Ppa),
    File(FileChange),
    /// If it fails, the files are put back.
    Refresh,
}

impl StateModule for proto::AptRepository {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::AptRepositoryResult;

    const KEEPS_JOURNAL: bool = true;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let repo = one_line("repo", self.repo().trim())?;
        let ppa = repo.strip_prefix("ppa:").map(|ppa| Ppa::new(ppa, self.codename.as_deref())).transpose()?;
        let line = Line::parse(&ppa.as_ref().map_or_else(|| repo.into(), Ppa::line));
        let Some(line) = line.filter(|line| line.enabled && !line.parts().2.is_empty()) else {
            refuse!("repo must be a line such as `deb URL SUITE COMPONENT`, or ppa:OWNER/NAME");
        };
        let stem = match (&self.filename, &ppa) {
            (Some(name), _) => {
                file_name("filename", name.strip_prefix(&format!("{}/", sources::FOLDER)).unwrap_or(name))?.into()
            }
            (None, Some(ppa)) => slug(&ppa.title()),
            (None, None) => {
                slug(line.parts().1.rsplit("://").next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default())
            }
        };
        let home = Path::new(sources::FOLDER).join(format!("{stem}.list"));
        let given = proto::FileAttributes { mode: self.mode.clone(), ..Default::default() };
        let for_home = if self.mode.is_none() && !home.exists() { with_mode(0o644) } else { given.clone() };
        let lists = sources::files("list").into_iter().map(|path| ConfigFile::observe(path, Some(&given), context));
        let (lists, home) = (lists.collect::<Result<_>>()?, ConfigFile::observe(home, Some(&for_home), context)?);
        let login = login_name(self).map(|name| auth::observe(&name, context)).transpose()?;
        Ok(Observed { line, login, ppa, lists, home, entries: sources::all_entries()? })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let is_absent = self.state() == Presence::Absent;
        report.returns.repo.clone_from(&self.repo);
        report.returns.state = Some(if is_absent { "absent" } else { "present" }.into());
        let mut changes = Vec::new();
        if let Some(file) = &seen.login {
            changes
                .extend(auth::store(file, (!is_absent).then_some(seen.line.parts().1))?.into_iter().map(Change::File));
        }
        for (file, text) in if is_absent { removals(seen) } else { additions(seen)? } {
            let shown = file.path.display().to_string();
            report.unmet.extend(sources::conflict(&seen.entries, &file.path, &text).map(Failure::missing));
            changes.extend(seen.ppa.clone().filter(|_| !is_absent).map(Change::TrustPpa));
            if file.text().is_empty() {
                report.returns.sources_added.push(shown.clone());
            }
            if text.is_empty() {
                report.returns.sources_removed.push(shown);
            }
            changes.extend(
                if text.is_empty() { file.remove()? } else { file.write(&text)? }.into_iter().map(Change::File),
            );
        }
        if self.update_cache() && !changes.is_empty() {
            changes.push(Change::Refresh);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![match change {
            Change::File(change) => {
                let removed = (self.state() == Presence::Absent).then(|| source_name(self));
                change.effect(context).map_diff(logins::hide).deleting_key(removed)
            }
            Change::TrustPpa(ppa) => {
                Effect::create_or_update(key_path(ppa).exists(), claim::file(key_path(ppa))).journalled()
            }
            Change::Refresh => return Vec::new(),
        }]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(change) => change.apply(door).map(drop),
            Change::TrustPpa(ppa) => {
                let mode = (!key_path(ppa).exists()).then_some(0o644);
                door.write_text(key_path(ppa), &ppa.key(self.validate_certs(), door)?, mode)
            }
            Change::Refresh => {
                let apt = proto::Apt {
                    update_cache_retries: self.update_cache_retries,
                    update_cache_retry_max_delay: self.update_cache_retry_max_delay,
                    lock_timeout: Some(tools::LOCK_TIMEOUT),
                    ..Default::default()
                };
                let Err(failure) = tools::refresh(&apt, door, &mut report.warnings) else { return Ok(()) };
                door.roll_back()?;
                refuse!("{}\nThe sources are as they were.", failure.msg)
            }
        }
    }

    fn describe(&self, _: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        } else if !context.diff || !report.changed() {
            report.returned_diff = Some(to_value(json!([])));
        }
    }

    /// It may edit any list, and then refreshes.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        let named = self.filename.iter().map(|name| Path::new(sources::FOLDER).join(format!("{name}.list")));
        let lists = sources::files("list").into_iter().chain(named).flat_map(|list| Lock::on_path(&list));
        lists.chain(Lock::on_claims(self.claims(context.environment), context)).chain([Lock::packages()]).collect()
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let login = login_name(self).map(|name| Claim::File(auth::path(&name)));
        [resource("apt source", source_name(self))].into_iter().chain(login).collect()
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::AptRepository {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn source_name(task: &proto::AptRepository) -> String {
    Vec::from_iter(task.repo().split_whitespace().map(crate::net::download::without_credentials)).join(" ")
}

fn key_path(ppa: &Ppa) -> PathBuf {
    format!("/etc/apt/trusted.gpg.d/{}.asc", slug(&ppa.title())).into()
}

fn slug(text: &str) -> String {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Names the file for the login of the task's address.
fn login_name(task: &proto::AptRepository) -> Option<String> {
    let line = Line::parse(task.repo()).filter(|line| auth::has_login(line.parts().1))?;
    let source = line.without_login();
    let digest = ring::digest::digest(&ring::digest::SHA256, source.as_bytes());
    let hash: String = digest.as_ref().iter().take(4).map(|byte| format!("{byte:02x}")).collect();
    Some(format!("list-{}-{hash}", slug(source.split_once("://")?.1.split(['/', ' ']).next()?)))
}

/// A line's source, as it is compared and written.
fn source_of(line: &Line, seen: &Observed) -> String {
    if seen.login.is_some() { line.without_login() } else { line.source.clone() }
}

/// Whether a line of a list is the task's source, and if so whether it is enabled.
fn state_of(line: &str, seen: &Observed) -> Option<bool> {
    Line::parse(line).filter(|line| source_of(line, seen) == source_of(&seen.line, seen)).map(|line| line.enabled)
}

fn removals(seen: &Observed) -> Vec<(&ConfigFile, String)> {
    let without =
        |file: &ConfigFile| file.text().split_inclusive('\n').filter(|line| state_of(line, seen).is_none()).collect();
    seen.lists
        .iter()
        .map(|file| (file, without(file)))
        .filter(|(file, text): &(_, String)| file.text() != text)
        .collect()
}

/// A line that was commented out is brought back where it is, and one that still has a login loses it.
fn additions(seen: &Observed) -> Result<Vec<(&ConfigFile, String)>> {
    let holder =
        |enabled| seen.lists.iter().find(|file| file.text().lines().any(|line| state_of(line, seen) == Some(enabled)));
    let target = holder(true).is_none().then(|| holder(false).unwrap_or(&seen.home));
    let others = seen.lists.iter().filter(|file| target.is_none_or(|target| target.path != file.path));
    let mut edits = Vec::from_iter(others.map(|file| (file, without_login(file.text(), seen))));
    if let Some(file) = target {
        let text = text::as_unix(file.text(), |old| {
            let mut lines = text::lines(old);
            let disabled = lines.iter_mut().find(|line| state_of(line, seen).is_some());
            let is_new = disabled.map(|line| *line = line.replacen('#', "", 1).trim_start().into()).is_none();
            let mut new = lines.concat();
            if is_new {
                append(&mut new, &format!("{}\n", seen.line.source));
            }
            Ok(new)
        })?;
        edits.push((file, without_login(&text, seen)));
    }
    edits.retain(|(file, text)| file.text() != text);
    Ok(edits)
}

fn without_login(list: &str, seen: &Observed) -> String {
    let edit = |line: &str| match Line::parse(line).filter(|_| seen.login.is_some() && state_of(line, seen).is_some()) {
        Some(own) => line.replacen(own.parts().1, &auth::bare(own.parts().1), 1),
        None => line.into(),
    };
    list.split_inclusive('\n').map(edit).collect()
}
