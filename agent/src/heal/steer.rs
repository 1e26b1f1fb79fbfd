//! `status` and the verbs of `heal`, on the host's side.

use std::io;

use hostwright_proto::steer::{Unpin, Verb};
use hostwright_proto::{Ledger, Steer, Steered};

use super::check::{self, Occasion};
use super::log::{self, Level};
use super::{enrolment, lock, lock_enrolled, metrics, pauses, report, status, store};
use crate::history::footprints::Gathered;
use crate::history::store::Store;

pub(crate) fn steer(Steer { by, verb, holder }: Steer) -> io::Result<Steered> {
    let settings = enrolment()?;
    let holder = holder.unwrap_or_else(|| lock::for_healer(&format!("`heal` by {by}")));
    let locked = || lock_enrolled(&holder);
    let unknown = || io::Error::other("this agent does not know that verb: enroll the host again");
    let done = match verb.ok_or_else(unknown)? {
        Verb::Status(_) => return Ok(Steered { status: Some(status::gather(&settings)?), ..Steered::default() }),
        Verb::Log(wanted) => return Ok(Steered { lines: log::tail(wanted.lines as usize), ..Steered::default() }),
        Verb::Now(asked) => {
            let occasion = if asked.out_of_turn { Occasion::OutOfTurn } else { Occasion::InTurn };
            let mut steered = locked().and_then(|_held| check::run(&settings, occasion, &by))?;
            let status = status::gather(&settings)?;
            let taken_back = status.suspended.iter().filter(|one| !one.taken_back.is_empty());
            steered.failures.extend(taken_back.map(report::describe_suspended));
            return Ok(Steered { status: Some(status), ..steered });
        }
        Verb::Pause(asked) => pauses::pause(&asked, &by)?,
        Verb::Resume(asked) => locked().and_then(|_held| pauses::resume(&asked))?,
        Verb::Unpin(which) => locked().and_then(|_held| unpin(&which))?,
    };
    log::write(Level::Notice, &format!("{done}, by {by}"));
    // The next check says why, if they cannot be written.
    let _ = metrics::publish(&settings, &store::ledger()?, &store::memory());
    Ok(Steered { lines: vec![done], ..Steered::default() })
}

fn unpin(which: &Unpin) -> io::Result<String> {
    let names = store::change_ledger(|ledger| {
        let names = chosen(ledger, which).map_err(io::Error::other)?;
        forget(ledger, &names);
        Ok(names)
    })?;
    store::sweep();
    names.iter().try_for_each(|name| Gathered::forget(&Store::own()?, name))?;
    let mut memory = store::memory();
    memory.findings.retain(|finding| !names.contains(&finding.baseline));
    store::remember(&memory)?;
    Ok(if names.is_empty() { "nothing was pinned".into() } else { format!("unpinned {}", names.join(", ")) })
}

pub(super) fn forget(ledger: &mut Ledger, names: &[String]) {
    ledger.baselines.retain(|current| !names.contains(&current.name));
    ledger.suspensions.retain(|suspension| !names.contains(&suspension.baseline));
    ledger.owed.retain(|owed| !names.contains(&owed.baseline));
    ledger.trials.retain(|trial| !names.contains(&trial.baseline));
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
