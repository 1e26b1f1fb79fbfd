//! `cron`.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::{ConfigFile, one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::program::{Output, Program};
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Environment, expand, names, text};
use hostwright_proto as proto;
use proto::Presence;

use super::tool_failure;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;

/// Ansible's, so that the jobs which it wrote are found.
const MARKER: &str = "#Ansible: ";

pub enum Table {
    User(String),
    File(Box<ConfigFile>),
}

#[expect(clippy::large_enum_variant, reason = "a task has only a few")]
pub enum Change {
    BackUp(String),
    File(FileChange),
    Install { old: String, new: String },
}

impl StateModule for proto::Cron {
    type Observed = Table;
    type Change = Change;
    type Returns = proto::CronResult;

    fn observe(&self, context: &Context) -> Result<Table> {
        if let Some(path) = file(self) {
            if path == Path::new("/etc/crontab") {
                refuse!("/etc/crontab is the system's own: name a file of /etc/cron.d");
            }
            let attributes = match path.metadata() {
                Err(_) => Some(with_mode(0o644)),
                // cron passes over a file that others can write to.
                Ok(node) if node.mode() & 0o022 != 0 && self.state() != Presence::Absent => {
                    Some(with_mode(node.mode() & 0o7755))
                }
                Ok(_) => None,
            };
            return Ok(Table::File(ConfigFile::observe(path, attributes.as_ref(), context)?.into()));
        }
        if !self.user().is_empty() && names::user(self.user()).is_none() {
            return Ok(Table::User(String::new()));
        }
        let listed = crontab(self, context)?.arg("-l").run()?;
        // A table that could not be read must not pass for an empty one, and be overwritten.
        if listed.rc != 0 && !listed.stderr.contains("no crontab for") {
            refuse!("crontab failed: {}", listed.complaint());
        }
        Ok(Table::User(listed.stdout))
    }

    fn decide(&self, table: &Table, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let old = match table {
            Table::User(text) => text,
            Table::File(file) => file.text(),
        };
        let new = text::as_unix(old, |old| edit(self, old))?;
        report.returns.cron_file.clone_from(&self.cron_file);
        let is_read = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if let Some(name) =
            self.cron_file.as_ref().and_then(|path| path.rsplit('/').next()).filter(|name| !is_read(name))
        {
            report
                .warnings
                .push(format!("cron may ignore '{name}': use only letters, digits, hyphens and underscores"));
        }
        let is_emptied = new != old && new.trim().is_empty() && matches!(table, Table::File(_));
        if is_emptied {
            report.returns.state = Some("absent".into());
        } else {
            let list = |name: fn(&str) -> Option<&str>| {
                Some(proto::TextList { items: new.lines().filter_map(name).map(Into::into).collect() })
            };
            (report.returns.jobs, report.returns.envs) = (list(|line| line.strip_prefix(MARKER)), list(variable));
        }
        let changes = match table {
            Table::File(file) if new == old => return Ok(Vec::from_iter(file.file.adjust().map(Change::File))),
            _ if new == old => return Ok(Vec::new()),
            Table::User(_) => vec![Change::Install { old: old.into(), new }],
            Table::File(file) => {
                if is_emptied { file.remove()? } else { file.write(&new)? }.into_iter().map(Change::File).collect()
            }
        };
        Ok(self.backup().then(|| Change::BackUp(old.into())).into_iter().chain(changes).collect())
    }

    fn effects(&self, change: &Change, _: &Table, context: &Context) -> Vec<Effect> {
        let is_absent = self.state() == Presence::Absent;
        let effect = match change {
            Change::BackUp(_) => return Vec::new(),
            Change::File(change) => change.effect(context).deleting_key(is_absent.then(|| entry_key(self))),
            Change::Install { old, new } => {
                let header = format!("crontab {}", self.user()).trim_end().to_owned();
                let (before, after) = (old.clone(), new.clone());
                let diff =
                    proto::Diff { before_header: header.clone(), after_header: header, before, after, prepared: None };
                let claim = entry_in_user_table(self);
                let exists = old.lines().any(|line| line.starts_with(&entry_key(self)));
                let effect = if is_absent { Effect::delete(claim) } else { Effect::create_or_update(exists, claim) };
                effect.journalled().shown_as(diff)
            }
        };
        vec![effect.because(format!("the cron entry '{}' is not as wanted", self.name()))]
    }

    fn at_stake(&self, change: &Change, _: &Table, _: &Context) -> Vec<Stake> {
        let Change::Install { .. } = change else { return Vec::new() };
        let user = self.user.clone().filter(|user| !user.is_empty()).or_else(own_name).unwrap_or_default();
        vec![Stake::live(resource(live::CRONTAB_OF, user), None)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(change) => change.apply(door).map(drop),
            Change::Install { new, .. } => crontab(self, door)?.arg("-").input(text::encode(new)).check().map(drop),
            // Beside the file, cron might run it.
            Change::BackUp(old) => {
                let folder = std::env::temp_dir();
                let made = door.make_unique_file(tempfile::Builder::new().prefix("crontab"), &folder);
                let (mut copy, path) = made.cannot("make a file in", &folder)?;
                report.returns.backup_file = Some(path.display().to_string());
                copy.write_all(&text::encode(old)).cannot("write", &path)
            }
        }
    }

    fn describe(&self, _: &Table, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        }
    }

    fn describe_failure(output: &Output, returns: &mut Self::Returns) {
        returns.failure = tool_failure::returned(output);
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![match file(self) {
            Some(path) => Claim::FileKey(proto::FileKey { path: expand::canonical(&path), key: entry_key(self) }),
            None => entry_in_user_table(self),
        }]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Cron {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn file(task: &proto::Cron) -> Option<PathBuf> {
    task.cron_file.as_ref().map(|name| Path::new("/etc/cron.d").join(expand::path(name, &Default::default())))
}

fn entry_key(task: &proto::Cron) -> String {
    if task.env() { format!("{}=", task.name()) } else { format!("{MARKER}{}", task.name()) }
}

fn entry_in_user_table(task: &proto::Cron) -> Claim {
    let user = task.user.clone().or_else(own_name).unwrap_or_default();
    resource("cron entry", format!("{} of {user}", entry_key(task)))
}

fn own_name() -> Option<String> {
    names::user_name(nix::unistd::getuid().as_raw())
}

fn crontab<'a>(task: &proto::Cron, context: &Context<'a>) -> Result<Program<'a>> {
    // Only root may name a user, even its own.
    let other = task.user.iter().filter(|user| !user.is_empty() && own_name().as_ref() != Some(user));
    Ok(Program::tool("crontab", context)?.args(other.flat_map(|user| ["-u", user])))
}

fn variable(line: &str) -> Option<&str> {
    Some(line.split_once('=')?.0)
        .filter(|name| !name.is_empty() && !name.contains(char::is_whitespace) && !name.starts_with('#'))
}

/// The line that the task wants, if any.
fn entry(task: &proto::Cron) -> Result<Option<String>> {
    if one_line("name", task.name())?.contains(' ') && task.env() {
        refuse!("the name of a variable cannot have a space in it");
    }
    if task.state() == Presence::Absent {
        return Ok(None);
    }
    let Some(job) = task.job.as_ref().map(|job| job.trim_matches(['\r', '\n'])) else {
        refuse!("state=present needs a job or a value")
    };
    let times =
        [&task.minute, &task.hour, &task.day, &task.month, &task.weekday].map(|time| time.as_deref().unwrap_or("*"));
    let schedule = match task.special_time {
        _ if task.env() => return Ok(Some(format!("{}=\"{}\"", task.name(), one_line("value", job)?))),
        _ if task.insertafter.is_some() || task.insertbefore.is_some() => {
            refuse!("insertafter and insertbefore need env")
        }
        Some(_) if times != ["*"; 5] => refuse!("special_time cannot be used with minute, hour, day, month or weekday"),
        Some(_) => format!("@{}", task.special_time().as_str_name().trim_start_matches("SPECIAL_TIME_").to_lowercase()),
        None => times.join(" "),
    };
    let user = match (&task.cron_file, task.user()) {
        (Some(_), "") => refuse!("a job in a cron_file needs a user"),
        (Some(_), user) => format!("{user} "),
        (None, _) => String::new(),
    };
    Ok(Some(one_line("a job", &format!("{}{schedule} {user}{job}", if task.disabled() { "#" } else { "" }))?.into()))
}

fn edit(task: &proto::Cron, old: &str) -> Result<String> {
    let (entry, marker) = (entry(task)?, format!("{MARKER}{}", task.name()));
    let before: Vec<&str> = old.split_terminator('\n').collect();
    let (mut lines, entry) = (before.clone(), entry.as_deref());
    let place = |name: &str| before.iter().position(|line| variable(line) == Some(name));
    if task.env() {
        let beside = |name: &str| place(name).ok_or_else(|| format!("the table has no variable {name}"));
        let is_its = |line: &str| variable(line) == Some(task.name());
        match (entry, place(task.name()), &task.insertafter, &task.insertbefore) {
            (None, ..) => lines.retain(|line| !is_its(line)),
            (Some(entry), Some(_), ..) => lines.iter_mut().filter(|line| is_its(line)).for_each(|line| *line = entry),
            (Some(entry), None, Some(other), _) => lines.insert(beside(other)? + 1, entry),
            (Some(entry), None, _, Some(other)) => lines.insert(beside(other)?, entry),
            (Some(entry), ..) => lines.insert(0, entry),
        }
    } else {
        // A job that was written by hand is adopted, so that it does not run twice.
        let is_unnamed = |index: &usize| {
            Some(before[*index]) == entry && !before[..*index].last().is_some_and(|above| above.starts_with(MARKER))
        };
        let span =
            |at: usize| at..at + 1 + usize::from(before.get(at + 1).is_some_and(|next| !next.starts_with(MARKER)));
        let mut named = (0..before.len()).filter(|at| text::unended(before[*at]) == marker).map(span);
        let first = named
            .next()
            .unwrap_or_else(|| (0..before.len()).find(is_unnamed).map_or(before.len()..before.len(), |at| at..at + 1));
        // A second job of the name would go on running.
        named.rev().for_each(|repeated| drop(lines.drain(repeated)));
        lines.splice(first, entry.into_iter().flat_map(|entry| [&marker, entry]));
    }
    // cron ignores a last line that has no ending.
    Ok(if lines == before && entry.is_none() {
        old.into()
    } else {
        lines.iter().flat_map(|line| [line, "\n"]).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_its_job_and_no_other() {
        let present = proto::Cron { name: Some("a".into()), job: Some("x\n".into()), ..Default::default() };
        let absent = proto::Cron { state: Some(Presence::Absent.into()), ..present.clone() };
        for (task, old, new) in [
            (&present, "A=1\n* * * * * x", "A=1\n#Ansible: a\n* * * * * x\n"),
            (&present, "#Ansible: b\n* * * * * x\n", "#Ansible: b\n* * * * * x\n#Ansible: a\n* * * * * x\n"),
            (&absent, "#Ansible: a\n#Ansible: b\n@daily y\n", "#Ansible: b\n@daily y\n"),
            (&present, "A=1\r\n#Ansible: a\r\n@daily y\n", "A=1\r\n#Ansible: a\n* * * * * x\n"),
            (&absent, "#Ansible: a\n@daily y\nA=1\n#Ansible: a\n@daily z\n", "A=1\n"),
            (&present, "#Ansible: a\n* * * * * x\n#Ansible: a\n@daily z\n", "#Ansible: a\n* * * * * x\n"),
            (&absent, "#Ansible: ab\n@daily y", "#Ansible: ab\n@daily y"),
        ] {
            assert_eq!(edit(task, old).unwrap(), new);
        }
        assert!(edit(&proto::Cron { job: Some("x\n* * * * * y".into()), ..present }, "").is_err());
    }
}
