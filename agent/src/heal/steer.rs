//! `status` and the verbs of `heal`, on the host's side.

use std::io;

use hostwright_proto::steer::{Unpin, Verb};
use hostwright_proto::{Ledger, Steer, Steered};

use super::log::{self, Level};
use super::report::time;
use super::{check, enrolment, lock, lock_enrolled, metrics, now, status, store};

pub(crate) fn steer(Steer { by, verb, holder }: Steer) -> io::Result<Steered> {
    let settings = enrolment()?;
    let holder = holder.unwrap_or_else(|| lock::for_healer(&format!("`heal` by {by}")));
    let locked = || lock_enrolled(&holder);
    let done =
        match verb.ok_or_else(|| io::Error::other("this agent does not know that verb: enroll the host again"))? {
            Verb::Status(_) => return Ok(Steered { lines: Vec::new(), status: Some(status::gather(&settings)?) }),
            Verb::Log(wanted) => return Ok(Steered { lines: log::tail(wanted.lines as usize), status: None }),
            Verb::Now(_) => {
                let lines = locked().and_then(|_held| check::run(&settings))?;
                return Ok(Steered { lines, status: Some(status::gather(&settings)?) });
            }
            Verb::Pause(pause) => {
                let end = now().saturating_add_unsigned(pause.seconds);
                store::change_ledger(|ledger| Ok(ledger.paused_until.replace(end)))?;
                format!("paused until {}", time(end))
            }
            Verb::Resume(_) => locked().and_then(|_held| resume())?,
            Verb::Unpin(which) => locked().and_then(|_held| unpin(&which))?,
        };
    log::write(Level::Notice, &format!("{done}, by {by}"));
    // The next check says why, if they cannot be written.
    let _ = metrics::publish(&settings, &store::ledger()?, &store::memory());
    Ok(Steered { lines: vec![done], status: None })
}

fn resume() -> io::Result<String> {
    let lifted = store::change_ledger(|ledger| {
        ledger.paused_until = None;
        ledger.owed.iter_mut().for_each(|owed| owed.failures = 0);
        Ok(std::mem::take(&mut ledger.suspensions).len())
    })?;
    let mut memory = store::memory();
    memory.recent.clear();
    store::remember(&memory)?;
    Ok(match lifted {
        0 => "resumed".into(),
        1 => "resumed, with 1 suspended claim".into(),
        count => format!("resumed, with {count} suspended claims"),
    })
}

fn unpin(which: &Unpin) -> io::Result<String> {
    let names = store::change_ledger(|ledger| {
        let names = chosen(ledger, which).map_err(io::Error::other)?;
        ledger.baselines.retain(|current| !names.contains(&current.name));
        ledger.suspensions.retain(|suspension| !names.contains(&suspension.baseline));
        ledger.owed.retain(|owed| !names.contains(&owed.baseline));
        Ok(names)
    })?;
    store::sweep();
    let mut memory = store::memory();
    memory.findings.retain(|finding| !names.contains(&finding.baseline));
    store::remember(&memory)?;
    Ok(if names.is_empty() { "nothing was pinned".into() } else { format!("unpinned {}", names.join(", ")) })
}

fn chosen(ledger: &Ledger, which: &Unpin) -> Result<Vec<String>, String> {
    let all: Vec<String> = ledger.baselines.iter().map(|current| current.name.clone()).collect();
    let listed = if all.is_empty() { "none".into() } else { all.join(", ") };
    match which.baselines.iter().find(|name| !all.contains(name)) {
        Some(name) => Err(format!("there is no baseline '{name}': this host has {listed}")),
        None if !which.baselines.is_empty() => Ok(which.baselines.clone()),
        None if which.all || all.len() <= 1 => Ok(all),
        None => Err(format!("this host has several baselines ({listed}): name one, or pass --all")),
    }
}
