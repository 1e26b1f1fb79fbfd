//! Keeps two tasks on one machine from working on the same thing at once, whichever users and connections they came by.
//!
//! A task holds its locks from its first look at the host to its last write. `socket` is one lock, and `holder` says
//! whose hold on it counts.

mod holder;
mod socket;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::claim::Claim;
use crate::failure::Result;
use crate::files::node;
use crate::{Context, expand};

/// For a run's task. The healer has the whole host meanwhile, so it gives up sooner.
pub const RUN_PATIENCE: Duration = Duration::from_secs(600);
pub const HEALER_PATIENCE: Duration = Duration::from_secs(10);

/// Locks are taken in this order, so that no two tasks wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    /// A store that a program keeps, such as the package database, or one thing in the kernel.
    Named(String),
    /// With no link in it.
    Path(PathBuf),
}

thread_local! {
    /// A task runs on one thread, and may ask again for what it holds.
    static HELD: RefCell<BTreeSet<Lock>> = const { RefCell::new(BTreeSet::new()) };
}

impl Lock {
    pub fn packages() -> Self {
        Self::Named("packages".into())
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// The path itself, and what it leads to if it is a link.
    pub fn on_path(path: &Path) -> Vec<Self> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut locks = vec![Self::Path(expand::without_linked_folders(&path))];
        if path.is_symlink() {
            locks.push(Self::Path(node::resolve(&path)));
        }
        locks
    }

    /// For a path as a playbook writes it.
    pub fn on_argument(path: &str, context: &Context) -> Vec<Self> {
        if path.is_empty() { Vec::new() } else { Self::on_path(&expand::path(path, context.environment)) }
    }

    /// Claims on parts of one file or store share a lock, since each task writes it back whole.
    pub fn on_claims(claims: Vec<Claim>, context: &Context) -> Vec<Self> {
        let named = |name: String| vec![Self::Named(name)];
        let locks = |claim| match claim {
            Claim::File(path) | Claim::Path(path) => Self::on_argument(&path, context),
            Claim::FileKey(part) => Self::on_argument(&part.path, context),
            Claim::UnitState(unit) | Claim::UnitEnabled(unit) | Claim::UnitMasked(unit) => {
                named(format!("unit {unit}"))
            }
            Claim::Package(_) => vec![Self::packages()],
            Claim::User(_) | Claim::Group(_) => named("accounts".into()),
            Claim::Sysctl(key) => named(format!("sysctl {key}")),
            Claim::Resource(resource) => named(resource.kind),
        };
        claims.into_iter().flat_map(locks).collect()
    }
}

/// Lets go when it is dropped.
pub(crate) struct Held(Vec<(Lock, Option<OwnedFd>)>);

/// `patience` is how long to wait for a user who is neither root nor our own.
pub(crate) fn hold(locks: &[Lock], patience: Duration, context: &Context) -> Result<Held> {
    let mut held = Held(Vec::new());
    for lock in BTreeSet::from_iter(locks) {
        if !HELD.with_borrow(|all| all.contains(lock)) {
            held.0.push((lock.clone(), socket::acquire(lock, patience, context)?));
            HELD.with_borrow_mut(|all| all.insert(lock.clone()));
        }
    }
    Ok(held)
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.with_borrow_mut(|all| self.0.iter().for_each(|(lock, _)| _ = all.remove(lock)));
    }
}
