//! Lets one thread of a root process act as another user for a while. The programs that it starts are that user's.

use std::ffi::CString;

use nix::unistd::{self, User};
use rustix::thread::{Gid, Uid, set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::failure::{Result, refuse};

const NO_GROUP: u32 = 65534;

/// A user, with the groups that a login would give.
#[derive(Clone)]
pub struct Actor {
    pub uid: u32,
    /// None for the user who runs this process.
    other: Option<(Gid, Vec<Gid>)>,
}

impl Actor {
    pub fn own() -> Self {
        Self { uid: unistd::geteuid().as_raw(), other: None }
    }

    pub fn of(uid: u32) -> Result<Self> {
        if uid == unistd::geteuid().as_raw() {
            return Ok(Self::own());
        } else if !unistd::geteuid().is_root() {
            refuse!("only root can act as the user {uid}");
        }
        // An account that has been deleted may still own files.
        let Ok(Some(user)) = User::from_uid(uid.into()) else {
            return Ok(Self { uid, other: Some((Gid::from_raw(NO_GROUP), Vec::new())) });
        };
        let groups = CString::new(user.name).ok().and_then(|name| unistd::getgrouplist(&name, user.gid).ok());
        let groups = groups.unwrap_or_default().into_iter().map(|gid| Gid::from_raw(gid.as_raw())).collect();
        Ok(Self { uid, other: Some((Gid::from_raw(user.gid.as_raw()), groups)) })
    }

    pub fn does<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _back = self.step_in()?;
        work()
    }

    /// The kernel keeps these ids for each thread, and only the C library's calls spread them to all.
    fn step_in(&self) -> Result<Option<Back>> {
        let Some((gid, groups)) = &self.other else { return Ok(None) };
        let own = unistd::getgroups().unwrap_or_default().into_iter().map(|gid| Gid::from_raw(gid.as_raw()));
        let back = Back { gid: Gid::from_raw(unistd::getegid().as_raw()), groups: own.collect() };
        let uid = Uid::from_raw(self.uid);
        // The saved id is the way back. A program that is started loses it.
        set_thread_groups(groups)
            .and_then(|()| set_thread_res_gid(*gid, *gid, *gid))
            .and_then(|()| set_thread_res_uid(uid, uid, Uid::ROOT))
            .map_err(|error| format!("cannot act as the user {}: {error}", self.uid))?;
        Ok(Some(back))
    }
}

struct Back {
    gid: Gid,
    groups: Vec<Gid>,
}

impl Drop for Back {
    fn drop(&mut self) {
        // A saved id can always be taken up again.
        let _ = set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT);
        let _ = set_thread_res_gid(self.gid, self.gid, self.gid);
        let _ = set_thread_groups(&self.groups);
    }
}
