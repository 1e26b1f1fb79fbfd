//! `user`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::{links, node};
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, Intent, expand, names, text};
use hostwright_proto as proto;
use nix::unistd::{Group, User, getgrouplist};
use proto::Presence;
use proto::user::UpdatePassword;

use super::{Call, check_name, home, record, ssh_key};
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

#[derive(Clone, Default)]
struct Account {
    uid: u32,
    gid: u32,
    comment: String,
    home: PathBuf,
    shell: PathBuf,
    /// The groups that list the user, by number.
    member_of: BTreeMap<u32, String>,
    /// Empty if `/etc/shadow` has no line for the user, or the task is not about it.
    shadow: Vec<String>,
}

/// The fields of `/etc/shadow` that hold a number of days.
#[derive(Clone, Copy)]
enum Days {
    Min = 3,
    Max,
    Warn,
    Inactive,
    Expires,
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
        let mut named = self.group.as_deref().into_iter().chain(wanted_groups(self));
        let missing = named
            .find(|word| !seen.known_groups.contains_key(*word))
            .map(|word| format!("Group {word} does not exist"));
        let mut changes = match (&seen.account, missing) {
            (Some(_), Some(missing)) => return Err(Failure::missing(missing)),
            (Some(account), None) => modify(self, seen, account)?,
            (None, missing) => {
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

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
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

fn look_up(task: &proto::User) -> Result<Option<User>> {
    let user = User::from_name(task.name()).cannot("look up the user", task.name())?;
    let is_elsewhere = task.local() && record("/etc/passwd", task.name())?.is_none();
    Ok(user.filter(|_| !is_elsewhere))
}

/// Those that list the user as a member.
fn groups_of(user: &User) -> Vec<Group> {
    let gids = CString::new(user.name.as_str()).ok().and_then(|name| getgrouplist(&name, user.gid).ok());
    let groups = gids.into_iter().flatten().filter_map(|gid| Group::from_gid(gid).ok().flatten());
    groups.filter(|group| group.mem.contains(&user.name)).collect()
}

fn account<'g>(task: &proto::User, user: User, named: impl Iterator<Item = &'g Group>) -> Result<Account> {
    let ageing = [task.password_expire_min, task.password_expire_max, task.password_expire_warn];
    let needs_shadow = task.password.is_some()
        || task.password_lock.is_some()
        || task.expires.is_some()
        || task.password_expire_account_disable.is_some()
        || ageing.iter().any(Option::is_some);
    let shadow = if needs_shadow { record("/etc/shadow", task.name())? } else { None };
    let listed = if task.groups.is_some() || task.state() == Presence::Absent { groups_of(&user) } else { Vec::new() };
    let member_of = listed.into_iter().chain(named.cloned()).filter(|group| group.mem.contains(&user.name));
    Ok(Account {
        uid: user.uid.as_raw(),
        gid: user.gid.as_raw(),
        comment: text::decode(user.gecos.as_bytes()),
        member_of: member_of.map(|group| (group.gid.as_raw(), group.name)).collect(),
        shadow: shadow.unwrap_or_default(),
        home: user.dir,
        shell: user.shell,
    })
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

impl Account {
    fn recorded_in(&self, effect: Effect) -> Effect {
        effect
            .was("uid", self.uid)
            .was("group", self.gid)
            .was("groups", listed(self.groups()))
            .was("comment", &self.comment)
            .was("home", self.home.display())
            .was("shell", self.shell.display())
    }

    fn groups(&self) -> impl Iterator<Item = &str> {
        self.member_of.values().map(String::as_str)
    }

    /// An empty field is -1, as the programs take it.
    fn days(&self, field: Days) -> Option<i64> {
        self.shadow.get(field as usize).map(|days| days.parse().unwrap_or(-1))
    }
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

/// As `useradd` and `usermod` take it.
fn expiry_date(day: i64) -> Result<String> {
    if day < 0 {
        return Ok(String::new());
    }
    let time = jiff::Timestamp::from_second(day.saturating_mul(86_400)).map_err(|_| "expires is too far away")?;
    Ok(time.strftime("%Y-%m-%d").to_string())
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

fn create(task: &proto::User, seen: &Observed) -> Result<Vec<Change>> {
    let (local, with_home) = (task.local(), creates_home(task));
    let groups: Vec<_> = wanted_groups(task).collect();
    let mut call = Call::new("useradd", local, task.name());
    call.option("-u", task.uid).flag("-o", task.uid.is_some() && task.non_unique()).option("-Z", task.seuser.as_ref());
    // Without this, useradd fails on trying to make the group.
    call.option("-g", task.group.as_ref())
        .flag(if local { "-n" } else { "-N" }, task.group.is_none() && seen.has_namesake_group);
    call.option("-c", task.comment.as_ref()).option("-d", seen.home.as_ref()).option("-s", seen.shell.as_ref());
    if !local {
        call.option("-G", (!groups.is_empty()).then(|| groups.join(",")));
        call.option("-e", expiry_day(task).map(expiry_date).transpose()?);
    }
    call.flag("-m", with_home && !local).flag("-M", !with_home).flag("-r", task.system());
    if with_home {
        call.option("-k", task.skeleton.as_ref()).setting("UMASK", task.umask.as_ref());
    }
    call.setting("UID_MIN", task.uid_min).setting("UID_MAX", task.uid_max);

    let parent =
        seen.home.as_ref().filter(|_| with_home).map(|home| Change::MakeParent(node::parent(home.as_ref()).into()));
    let mut changes: Vec<_> = parent.into_iter().chain([Change::Call(call)]).collect();
    if local {
        changes.extend(groups.iter().map(|group| local_membership("-M", task, group)));
    }
    changes.extend(task.password.as_ref().map(|_| Change::SetPassword));
    Ok(changes)
}

fn modify(task: &proto::User, seen: &Observed, account: &Account) -> Result<Vec<Change>> {
    let mut call = Call::new("usermod", task.local(), task.name());
    let gid = |word: &str| seen.known_groups.get(word).copied();
    let uid = task.uid.filter(|uid| *uid != account.uid);
    call.update("-u", "uid", account.uid, uid).flag("-o", uid.is_some() && task.non_unique());
    call.update("-g", "group", account.gid, task.group.as_deref().and_then(gid).filter(|gid| *gid != account.gid));
    let comment = task.comment.as_ref().filter(|comment| **comment != account.comment);
    call.update("-c", "comment", &account.comment, comment);
    let home = seen.home.as_ref().filter(|home| Path::new(home) != account.home);
    call.update("-d", "home", account.home.display(), home).flag("-m", home.is_some() && task.move_home());
    let shell = seen.shell.as_ref().filter(|shell| Path::new(shell) != account.shell);
    call.update("-s", "shell", account.shell.display(), shell);

    let joining: Vec<_> =
        wanted_groups(task).filter(|word| gid(word).is_some_and(|gid| !account.member_of.contains_key(&gid))).collect();
    let leaves = |(old, _): &(&u32, &String)| {
        task.groups.is_some() && !task.append() && wanted_groups(task).all(|word| gid(word) != Some(**old))
    };
    let leaving: Vec<_> = account.member_of.iter().filter(leaves).map(|(_, name)| name.as_str()).collect();
    let staying = account.groups().filter(|group| !leaving.contains(group));
    let (old_groups, new_groups) = (listed(account.groups()), listed(staying.chain(joining.iter().copied())));
    let mut later = Vec::new();
    if task.local() {
        later.extend(joining.iter().map(|group| local_membership("-M", task, group)));
        later.extend(leaving.iter().map(|group| local_membership("-m", task, group)));
        if let Some(Change::Call(first)) = later.first_mut() {
            first.note("groups", old_groups, new_groups);
        }
    } else {
        if !leaving.is_empty() {
            call.option("-G", Some(wanted_groups(task).collect::<Vec<_>>().join(",")));
            call.note("groups", old_groups, new_groups);
        } else if !joining.is_empty() {
            call.flag("-a", true).option("-G", Some(joining.join(",")));
            call.note("groups", old_groups, new_groups);
        }
        let old_day = account.days(Days::Expires).unwrap_or(-1);
        if let Some(day) = expiry_day(task).filter(|day| *day != old_day) {
            call.option("-e", Some(expiry_date(day)?)).note("expiry_day", old_day, day);
        }
    }

    let hash = account.shadow.get(1).map_or("x", String::as_str);
    let password = task.password.as_deref().filter(|_| task.update_password() != UpdatePassword::OnCreate);
    if password.is_some_and(|password| password.trim_start_matches('!') != hash.trim_start_matches('!')) {
        later.push(Change::SetPassword);
    } else if let Some(lock) = task.password_lock.filter(|lock| *lock != hash.starts_with('!')) {
        call.flag(if lock { "-L" } else { "-U" }, true).note("password_lock", !lock, lock);
    }
    if creates_home(task) && !seen.has_home {
        later.push(Change::MakeHome);
    }
    Ok(call.if_any_options().map(Change::Call).into_iter().chain(later).collect())
}

fn ageing(task: &proto::User, seen: &Observed) -> Option<Call> {
    let mut call = Call::new("chage", false, task.name());
    for (flag, property, field, wanted) in [
        ("-m", "password_expire_min", Days::Min, task.password_expire_min),
        ("-M", "password_expire_max", Days::Max, task.password_expire_max),
        ("-W", "password_expire_warn", Days::Warn, task.password_expire_warn),
        ("-I", "password_expire_account_disable", Days::Inactive, task.password_expire_account_disable),
        // useradd and usermod set it themselves, and libuser's do not.
        ("-E", "expiry_day", Days::Expires, if task.local() { expiry_day(task) } else { None }),
    ] {
        let old = seen.account.as_ref().and_then(|account| account.days(field));
        call.update(flag, property, old.unwrap_or(-1), wanted.filter(|wanted| Some((*wanted).max(-1)) != old));
    }
    call.if_any_options()
}

/// libuser changes membership from the group's side.
fn local_membership(flag: &str, task: &proto::User, group: &str) -> Change {
    let mut call = Call::new("groupmod", true, group);
    call.option(flag, task.name.as_ref());
    Change::Call(call)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task_and_host(exists: bool, fill: impl FnOnce(&mut proto::User)) -> (proto::User, Observed) {
        let mut task = proto::User { name: Some("al".into()), ..Default::default() };
        fill(&mut task);
        let account = Account {
            uid: 7,
            gid: 1,
            member_of: [(2, "two".into())].into(),
            shadow: "al:$6$old:1:0:90:7:::".split(':').map(Into::into).collect(),
            ..Default::default()
        };
        let known_groups =
            [("one", 1), ("two", 2), ("2", 2), ("three", 3)].map(|(name, gid)| (name.into(), gid)).into();
        (task, Observed { account: exists.then_some(account), known_groups, has_home: true, ..Default::default() })
    }

    fn decided(exists: bool, fill: impl FnOnce(&mut proto::User)) -> String {
        let (task, seen) = task_and_host(exists, fill);
        let show = |change| match change {
            Change::Call(call) => format!("{} {}", call.program, call.options.join(" ")),
            other => format!("{other:?}"),
        };
        match task.decide(&seen, &mut Report::default()) {
            Ok(changes) => changes.into_iter().map(show).collect::<Vec<_>>().join("; "),
            Err(failure) => failure.msg,
        }
    }

    fn groups(text: &str) -> Option<proto::TextList> {
        Some(proto::TextList { items: vec![text.into()] })
    }

    #[test]
    fn an_effect_has_only_what_changes_with_its_true_values() {
        type Fill = fn(&mut proto::User);
        let cases: [(Fill, &str); 6] = [
            (|t| (t.groups, t.append) = (groups("three"), Some(true)), "groups: two to three,two"),
            (|t| (t.groups, t.uid) = (groups("three"), Some(7)), "groups: two to three"),
            (|t| (t.groups, t.local) = (groups("one,three"), Some(true)), "groups: two to one,three"),
            (|t| (t.uid, t.password_lock) = (Some(8), Some(true)), "password_lock: false to true; uid: 7 to 8"),
            (|t| t.expires = Some(90_000.0), "expiry_day: -1 to 1"),
            (|t| (t.password_expire_min, t.password_expire_max) = (Some(0), Some(30)), "password_expire_max: 90 to 30"),
        ];
        for (fill, expected) in cases {
            let (task, seen) = task_and_host(true, fill);
            let mut properties = Vec::new();
            for change in task.decide(&seen, &mut Report::default()).unwrap() {
                for effect in task.effects(&change, &seen, &Context::unlinked(hostwright_host::Intent::Preview)) {
                    let proto::Effect { before, after, .. } = effect.into_parts().0;
                    assert!(before.keys().eq(after.keys()));
                    properties.extend(before.iter().map(|(name, old)| format!("{name}: {old} to {}", after[name])));
                }
            }
            assert_eq!(properties.join("; "), expected);
        }
    }

    #[test]
    fn a_home_is_named_if_it_goes_with_its_user() {
        let home = tempfile::tempdir().unwrap();
        let owner = home.path().metadata().unwrap().uid();
        for (remove, uid, goes) in [(true, owner, true), (false, owner, false), (true, owner + 1, false)] {
            let (task, mut seen) = task_and_host(true, |task| task.remove = Some(remove));
            let task = proto::User { state: Some(Presence::Absent.into()), ..task };
            seen.account = Some(Account { uid, home: home.path().into(), ..Default::default() });
            let changes = task.decide(&seen, &mut Report::default()).unwrap();
            let effects = task.effects(&changes[0], &seen, &Context::unlinked(hostwright_host::Intent::Preview));
            assert_eq!(effects.contains(&Effect::delete(claim::file(home.path()))), goes, "{remove} {uid}");
        }
    }

    #[test]
    fn changes_only_what_differs() {
        type Fill = fn(&mut proto::User);
        let cases: [(bool, Fill, &str); 15] = [
            (false, |t| t.append = Some(true), "useradd -m"),
            (true, |t| t.append = Some(true), ""),
            (
                false,
                |t| (t.password, t.groups) = (Some("$6$new".into()), groups("two")),
                "useradd -G two -m; SetPassword",
            ),
            (
                false,
                |t| (t.local, t.groups, t.expires) = (Some(true), groups("two"), Some(86_400.0)),
                "luseradd ; lgroupmod -M al; chage -E 1",
            ),
            (true, |t| (t.uid, t.group, t.groups) = (Some(7), Some("one".into()), groups("2")), ""),
            (true, |t| t.groups = groups(""), "usermod -G "),
            (true, |t| (t.groups, t.append) = (groups("three"), Some(true)), "usermod -a -G three"),
            (true, |t| t.groups = groups("three, one"), "usermod -G three,one"),
            (true, |t| t.groups = groups("four"), "Group four does not exist"),
            (true, |t| (t.password, t.password_lock) = (Some("$6$old".into()), Some(true)), "usermod -L"),
            (true, |t| (t.password, t.password_lock) = (Some("$6$new".into()), Some(true)), "SetPassword"),
            (
                true,
                |t| t.password = Some("x\nroot:y".into()),
                "password must be a hash, which has no colon or line ending",
            ),
            (true, |t| (t.expires, t.password_expire_max) = (Some(-1.0), Some(90)), ""),
            (
                true,
                |t| (t.expires, t.password_expire_min) = (Some(90_000.0), Some(2)),
                "usermod -e 1970-01-02; chage -m 2",
            ),
            (true, |t| t.expires = Some(1e300), "expires is too far away"),
        ];
        for (exists, fill, expected) in cases {
            assert_eq!(decided(exists, fill), expected);
        }
    }
}
