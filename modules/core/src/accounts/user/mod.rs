//! `user`.

mod account;
mod calls;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::{links, node};
use hostwright_host::foresight;
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, Intent, expand, names, text};
use hostwright_proto as proto;
use proto::Presence;

use self::account::{Account, account, groups_of, look_up};
use self::calls::{ageing, create, modify};
use super::{Call, check_name, home, ssh_key};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;

#[derive(Default)]
pub struct Observed {
    account: Option<Account>,
    /// The `home` and `shell` arguments, expanded.
    home: Option<String>,
    shell: Option<String>,
    /// The number of each group that the task names and that exists, under the task's word for it.
    known_groups: BTreeMap<String, u32>,
    has_namesake_group: bool,
    /// Whether the home folder will be there once the account is changed.
    has_home: bool,
    has_key: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// The folder that `useradd` makes the home in.
    MakeParent(PathBuf),
    Call(Call),
    /// Sets the task's password, locked or not.
    SetPassword,
    MakeHome,
    GenerateKey,
}

impl StateModule for proto::User {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::UserResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        check_name(self.name())?;
        let named = self.group.as_deref().into_iter().chain(wanted_groups(self));
        let named: Vec<_> = named.filter_map(|word| Some((word, names::group(word)?))).collect();
        let account = look_up(self)?.map(|user| account(self, user, named.iter().map(|(_, group)| group)));
        let account = account.transpose()?;
        let expanded = |path: &Option<String>| path.as_deref().map(|path| expand::text(path, context.environment));
        let home = expanded(&self.home);
        let old_home = account.as_ref().map(|account| account.home.as_path());
        let homes = [home.as_deref().map(Path::new).or(old_home), old_home.filter(|_| self.move_home())];
        let has_key = |home: &Path| {
            let private = ssh_key::path(self, home, context);
            self.generate_ssh_key() && (private.exists() || ssh_key::public(&private).exists())
        };
        Ok(Observed {
            has_home: homes.into_iter().flatten().any(Path::exists),
            has_key: homes.into_iter().flatten().any(has_key),
            has_namesake_group: account.is_none() && names::group(self.name()).is_some(),
            known_groups: named.iter().map(|(word, group)| ((*word).into(), group.gid.as_raw())).collect(),
            shell: expanded(&self.shell),
            home: home.clone(),
            account: account.clone(),
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        if self.state() == Presence::Absent {
            let mut call = Call::new("userdel", self.local(), self.name());
            call.flag("-f", self.force() && !self.local()).flag("-r", self.remove());
            return Ok(Vec::from_iter(seen.account.as_ref().map(|_| Change::Call(call))));
        }
        check_arguments(self, report)?;
        let named = self.group.as_deref().into_iter().chain(wanted_groups(self));
        let mut missing = named
            .filter(|word| !seen.known_groups.contains_key(*word))
            .map(|word| Failure::lacks(Claim::Group(word.into()), format!("Group {word} does not exist")));
        let mut changes = match &seen.account {
            Some(account) => {
                if let Some(first) = missing.next() {
                    report.unmet.extend(missing);
                    return Err(first);
                }
                modify(self, seen, account)?
            }
            None => {
                report.unmet.extend(missing);
                create(self, seen)?
            }
        };
        changes.extend(ageing(self, seen).map(Change::Call));
        if self.generate_ssh_key() && (self.force() || !seen.has_key) {
            changes.push(Change::GenerateKey);
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        let claim = Claim::User(self.name().into());
        let home = || seen.home.as_ref().map(PathBuf::from).or_else(|| Some(seen.account.as_ref()?.home.clone()));
        match (change, &seen.account) {
            (Change::MakeParent(folder), _) => {
                node::missing_folders(folder).iter().map(claim::node).map(Effect::create).collect()
            }
            (Change::MakeHome, _) => Vec::from_iter(home().map(claim::file).map(Effect::create)),
            (Change::GenerateKey, _) => {
                let key = resource("SSH key of", self.name());
                vec![Effect::create_or_update(seen.has_key, key).journalled()]
            }
            (Change::SetPassword, _) => vec![Effect::update(resource("password of", self.name())).journalled()],
            (Change::Call(_), Some(account)) if self.state() == Presence::Absent => {
                let mut effects = vec![account.recorded_in(Effect::delete(claim))];
                // userdel spares a folder that is another's, unless it is forced.
                let goes = |home: std::fs::Metadata| home.uid() == account.uid || self.force();
                if self.remove() && account.home.metadata().is_ok_and(goes) {
                    effects.push(Effect::delete(claim::file(&account.home)));
                }
                effects
            }
            // The first of libuser's calls for groups speaks for all of them.
            (Change::Call(call), Some(_)) if call.changes.is_empty() => Vec::new(),
            (Change::Call(call), Some(_)) => {
                let mut effect = Effect::update(claim);
                for (property, old, new) in &call.changes {
                    effect = effect.changing(property, old, new);
                }
                vec![effect]
            }
            (Change::Call(call), None) if call.adds_user() => {
                let home = creates_home(self).then(|| home().unwrap_or_else(|| home::usual(self.name())));
                if let Some(home) = &home {
                    let path = hostwright_ostext::from_os(home);
                    foresight::note_unlisted(
                        Effect::create(super::home_of(self.name())).becomes("path", path),
                        context,
                    );
                }
                if self.group.is_none() && !seen.has_namesake_group {
                    foresight::note_unlisted(Effect::create(Claim::Group(self.name().into())), context);
                }
                let home = home.filter(|home| !home.exists()).map(|home| Effect::create(claim::file(home)));
                [with_wanted(self, seen, Effect::create(claim))].into_iter().chain(home).collect()
            }
            // These finish a new account.
            (Change::Call(_), None) => Vec::new(),
        }
    }

    fn at_stake(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Stake> {
        let name = self.name();
        let mut stakes = Vec::new();
        match change {
            Change::MakeParent(_) | Change::MakeHome => return stakes,
            Change::GenerateKey => {
                let private = names::user(name).map(|user| ssh_key::path(self, &user.dir, context));
                let halves = private.into_iter().flat_map(|private| [ssh_key::public(&private), private]);
                return halves.map(|path| Stake::path(path, Reach::Content)).collect();
            }
            // Its group and its mailbox come and go with it.
            Change::Call(call) if call.adds_user() || self.state() == Presence::Absent => {
                stakes.push(Stake::of(&Claim::Group(name.into())));
                if call.adds_user() || self.remove() {
                    stakes.push(Stake::path(node::resolve("/var/mail".as_ref()).join(name), Reach::Content));
                }
            }
            Change::Call(_) if self.move_home() && seen.has_home && seen.home.is_some() => {
                stakes.push(Stake::live(resource(live::HOME_OF, name), None));
            }
            Change::Call(_) | Change::SetPassword => {}
        }
        stakes.push(Stake::of(&Claim::User(name.into())));
        stakes
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let user = || names::user(self.name()).ok_or_else(|| format!("the user {} cannot be looked up", self.name()));
        match change {
            Change::MakeParent(folder) => {
                door.make_folders(links::resolved(folder)?, 0o777).cannot("make the folder", folder)
            }
            Change::MakeHome => home::make(&user()?, self.skeleton.as_deref(), door),
            Change::GenerateKey => ssh_key::generate(self, &user()?, door),
            Change::SetPassword => {
                let line =
                    format!("{}:{}{}\n", self.name(), if self.password_lock() { "!" } else { "" }, self.password());
                Program::tool("chpasswd", door)?.arg("-e").input(line).check().map(drop)
            }
            Change::Call(call) => {
                let output = call.run(door)?;
                if output.rc != 0 {
                    report.returns.rc = Some(output.rc);
                    return Err(output.complaint().into());
                }
                for (kept, text) in
                    [(&mut report.returns.stdout, output.stdout), (&mut report.returns.stderr, output.stderr)]
                {
                    if !text.is_empty() {
                        kept.get_or_insert_default().push_str(&text);
                    }
                }
                Ok(())
            }
        }
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            // Only a failure of the tool names the user.
            report.returns.name = self.name.clone().filter(|_| report.returns.rc.is_some());
            return;
        }
        if report.changed()
            && context.intent == Intent::Preview
            && (seen.account.is_none() || self.state() == Presence::Absent)
        {
            return;
        }
        let returns = &mut report.returns;
        let absent = self.state() == Presence::Absent;
        (returns.name, returns.state) = (self.name.clone(), Some(if absent { "absent" } else { "present" }.into()));
        match (absent, &seen.account) {
            (true, None) => {}
            (true, Some(_)) => (returns.force, returns.remove) = (Some(self.force()), Some(self.remove())),
            (false, None) => (returns.system, returns.create_home) = (Some(self.system()), Some(creates_home(self))),
            (false, Some(_)) => (returns.append, returns.move_home) = (Some(self.append()), Some(self.move_home())),
        }
        let Some(user) = look_up(self).ok().flatten().filter(|_| !absent) else { return };
        returns.password = self.password.as_ref().map(|_| "NOT_LOGGING_PASSWORD".into());
        (returns.uid, returns.group) = (Some(user.uid.as_raw()), Some(user.gid.as_raw()));
        returns.comment = Some(text::decode(user.gecos.as_bytes()));
        (returns.home, returns.shell) = (Some(user.dir.display().to_string()), Some(user.shell.display().to_string()));
        if !context.link.is_unread() {
            returns.groups = Some(listed(groups_of(&user).iter().map(|group| group.name.as_str())));
        }
        if self.generate_ssh_key() {
            ssh_key::describe(self, &user, context, returns);
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::User(self.name().into())]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::User {
    fn healing(&self) -> Healing {
        match self.remove() {
            true => Healing::Watched("it would delete a home folder"),
            false => Healing::Guarded("an account"),
        }
    }
}

fn with_wanted(task: &proto::User, seen: &Observed, effect: Effect) -> Effect {
    effect
        .becomes_if_given("uid", task.uid)
        .becomes_if_given("group", task.group.as_ref())
        .becomes_if_given("groups", task.groups.as_ref().map(|_| listed(wanted_groups(task))))
        .becomes_if_given("comment", task.comment.as_ref())
        .becomes_if_given("home", seen.home.as_ref())
        .becomes_if_given("shell", seen.shell.as_ref())
        .becomes_if_given("password_lock", task.password_lock)
        .becomes_if_given("expiry_day", expiry_day(task))
}

fn listed<'a>(groups: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(BTreeSet::from_iter(groups)).join(",")
}

fn creates_home(task: &proto::User) -> bool {
    task.create_home.unwrap_or(true)
}

fn wanted_groups(task: &proto::User) -> impl Iterator<Item = &str> {
    let items = task.groups.iter().flat_map(|groups| &groups.items);
    items.flat_map(|item| item.split(',')).map(str::trim).filter(|word| !word.is_empty())
}

/// In days since 1970, or -1 for never.
fn expiry_day(task: &proto::User) -> Option<i64> {
    task.expires.map(|seconds| if seconds < 0.0 { -1 } else { (seconds / 86_400.0) as i64 })
}

fn check_arguments(task: &proto::User, report: &mut Report<proto::UserResult>) -> Result<()> {
    if task.local() && (task.umask.is_some() || task.uid_min.is_some() || task.uid_max.is_some()) {
        refuse!("umask, uid_min and uid_max cannot be used with local");
    }
    let hash = task.password().trim_start_matches(['!', '*']);
    if hash.contains([':', '\n', '\r']) {
        refuse!("password must be a hash, which has no colon or line ending");
    }
    if !hash.is_empty() && !hash.starts_with('$') && hash.len() != 13 {
        report.warnings.push("the password does not look like a hash, so it will not let anyone log in".into());
    }
    Ok(())
}
