//! An account as the host has it.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::PathBuf;

use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::text;
use hostwright_proto::{self as proto, Presence};
use nix::unistd::{Group, User, getgrouplist};

use super::listed;
use crate::accounts::record;

#[derive(Clone, Default)]
pub(super) struct Account {
    pub(super) uid: u32,
    pub(super) gid: u32,
    pub(super) comment: String,
    pub(super) home: PathBuf,
    pub(super) shell: PathBuf,
    /// The groups that list the user, by number.
    pub(super) member_of: BTreeMap<u32, String>,
    /// Empty if `/etc/shadow` has no line for the user, or the task is not about it.
    pub(super) shadow: Vec<String>,
}

/// The fields of `/etc/shadow` that hold a number of days.
#[derive(Clone, Copy)]
pub(super) enum Days {
    Min = 3,
    Max,
    Warn,
    Inactive,
    Expires,
}

pub(super) fn look_up(task: &proto::User) -> Result<Option<User>> {
    let user = User::from_name(task.name()).cannot("look up the user", task.name())?;
    let is_elsewhere = task.local() && record("/etc/passwd", task.name())?.is_none();
    Ok(user.filter(|_| !is_elsewhere))
}

/// Those that list the user as a member.
pub(super) fn groups_of(user: &User) -> Vec<Group> {
    let gids = CString::new(user.name.as_str()).ok().and_then(|name| getgrouplist(&name, user.gid).ok());
    let groups = gids.into_iter().flatten().filter_map(|gid| Group::from_gid(gid).ok().flatten());
    groups.filter(|group| group.mem.contains(&user.name)).collect()
}

pub(super) fn account<'g>(task: &proto::User, user: User, named: impl Iterator<Item = &'g Group>) -> Result<Account> {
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

impl Account {
    pub(super) fn recorded_in(&self, effect: Effect) -> Effect {
        effect
            .was("uid", self.uid)
            .was("group", self.gid)
            .was("groups", listed(self.groups()))
            .was("comment", &self.comment)
            .was("home", self.home.display())
            .was("shell", self.shell.display())
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = &str> {
        self.member_of.values().map(String::as_str)
    }

    /// An empty field is -1, as the programs take it.
    pub(super) fn days(&self, field: Days) -> Option<i64> {
        self.shadow.get(field as usize).map(|days| days.parse().unwrap_or(-1))
    }
}
