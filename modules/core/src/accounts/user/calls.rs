//! The calls of `useradd`, `usermod` and `chage` that make an account as its task wants it.

use std::path::Path;

use hostwright_host::failure::Result;
use hostwright_host::files::node;
use hostwright_proto as proto;
use proto::user::UpdatePassword;

use super::account::{Account, Days};
use super::{Change, Observed, creates_home, expiry_day, listed, wanted_groups};
use crate::accounts::Call;

/// As `useradd` and `usermod` take it.
fn expiry_date(day: i64) -> Result<String> {
    if day < 0 {
        return Ok(String::new());
    }
    let time = jiff::Timestamp::from_second(day.saturating_mul(86_400)).map_err(|_| "expires is too far away")?;
    Ok(time.strftime("%Y-%m-%d").to_string())
}

pub(super) fn create(task: &proto::User, seen: &Observed) -> Result<Vec<Change>> {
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

pub(super) fn modify(task: &proto::User, seen: &Observed, account: &Account) -> Result<Vec<Change>> {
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

pub(super) fn ageing(task: &proto::User, seen: &Observed) -> Option<Call> {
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
