//! Users and groups by name or number, through the C library so that directory services count.

use nix::unistd::{Gid, Group, Uid, User};

pub fn user(name: &str) -> Option<User> {
    User::from_name(name).ok().flatten()
}

/// A group by its number, or else by its name.
pub fn group(name: &str) -> Option<Group> {
    let numbered = name.parse().ok().and_then(|gid| Group::from_gid(Gid::from_raw(gid)).ok().flatten());
    numbered.or_else(|| Group::from_name(name).ok().flatten())
}

/// A number stands for itself, whether or not anyone has it.
pub fn uid(name: &str) -> Option<u32> {
    name.parse().ok().or_else(|| Some(user(name)?.uid.as_raw()))
}

pub fn gid(name: &str) -> Option<u32> {
    name.parse().ok().or_else(|| Some(group(name)?.gid.as_raw()))
}

pub fn user_name(uid: u32) -> Option<String> {
    Some(User::from_uid(Uid::from_raw(uid)).ok()??.name)
}

pub fn group_name(gid: u32) -> Option<String> {
    Some(Group::from_gid(Gid::from_raw(gid)).ok()??.name)
}
