//! The handlers that runs have notified and not yet run.

use std::io;
use std::ops::RangeInclusive;

use hostwright_proto::{Notifications, Notified};
use nix::unistd::User;

use crate::heal::now;

const FILE: &str = "notifications";
/// For each user, since any may ask.
const COUNT_LIMIT: usize = 1000;

pub(in crate::heal) fn all() -> Vec<Notified> {
    super::read::<Notifications>(&super::path(FILE)).unwrap_or_default().owed
}

/// Forgets the debts that were written down in these seconds.
pub(in crate::heal) fn settle_within(period: &RangeInclusive<i64>) -> io::Result<()> {
    let settled = Vec::from_iter(all().into_iter().filter(|debt| period.contains(&debt.since)));
    if settled.is_empty() { Ok(()) } else { amend(&Notifications { owed: Vec::new(), settled }, None).map(drop) }
}

/// Returns what is then owed. A `limited` user has a list of its own, so that it cannot make root's run restart things.
pub(in crate::heal) fn amend(changes: &Notifications, limited: Option<&User>) -> io::Result<Vec<Notified>> {
    let user = limited.map(|user| user.name.clone()).unwrap_or_default();
    let is_same = |known: &Notified, given: &Notified| {
        (&known.playbook, &known.play, &known.notification) == (&given.playbook, &given.play, &given.notification)
    };
    let _turn = super::take_turn()?;
    let before = match super::read::<Notifications>(&super::path(FILE)) {
        Err(error) if super::is_lost(&error) => Vec::new(),
        read => read?.owed,
    };
    // A run that settles a handler also settles what its `become` users wrote down.
    let may_settle = |known: &Notified| limited.is_none() || known.user == user;
    let mut owed = before.clone();
    owed.retain(|known| !(may_settle(known) && changes.settled.iter().any(|given| is_same(known, given))));
    for given in &changes.owed {
        if !owed.iter().any(|known| known.user == user && is_same(known, given)) {
            owed.push(Notified { user: user.clone(), since: now(), ..given.clone() });
        }
    }
    let own = Vec::from_iter(owed.iter().filter(|known| known.user == user).cloned());
    if own.len() > COUNT_LIMIT {
        return Err(io::Error::other(format!("over {COUNT_LIMIT} handlers are owed")));
    } else if owed != before {
        super::write(&super::path(FILE), &Notifications { owed, settled: Vec::new() })?;
    }
    Ok(own)
}
