//! `heal pause` and `heal resume`, for the whole host or for single paths and units.

use std::collections::BTreeSet;
use std::io;

use hostwright_proto::ledger::Pause;
use hostwright_proto::{Claim, Ledger, steer};

use super::claims::{self, answers_to};
use super::report::{describe_pause, time};
use super::secrets::Secrets;
use super::{now, store};

const NAMES_LISTED: usize = 40;

pub(super) fn in_force(ledger: &Ledger) -> impl Iterator<Item = &Pause> {
    ledger.pauses.iter().filter(|pause| pause.until > now())
}

/// Why these must be left alone, if one of them is paused by name.
pub(super) fn covering(ledger: &Ledger, claims: &[Claim]) -> Option<String> {
    in_force(ledger).find(|pause| claims.iter().any(|claim| answers_to(claim, &pause.only))).map(describe_pause)
}

/// The units that are paused, or that a run has suspended. A paused name may also be a path's.
pub(super) fn spared_units(ledger: &Ledger) -> BTreeSet<String> {
    let by_runs = ledger.suspensions.iter().filter(|one| one.taken_back.is_empty()).flat_map(|one| &one.claim);
    let paused = in_force(ledger).flat_map(|pause| [pause.only.clone(), format!("{}.service", pause.only)]);
    by_runs.filter_map(claims::unit_of).map(String::from).chain(paused).collect()
}

pub(super) fn pause(asked: &steer::Pause, by: &str) -> io::Result<String> {
    let until = now().saturating_add_unsigned(asked.seconds);
    store::change_ledger(|ledger| {
        let secrets = check_names(ledger, &asked.only)?;
        let mut names = asked.only.clone();
        if names.is_empty() {
            ledger.paused_until = Some(until);
            names.push(String::new());
        }
        ledger.pauses.retain(|pause| pause.until > now() && !names.contains(&pause.only));
        names.retain(|name| !name.is_empty() || !asked.reason.is_empty());
        let pause = |only| Pause { only, until, by: by.into(), reason: asked.reason.clone() };
        ledger.pauses.extend(names.into_iter().map(pause));

        let what: String = asked.only.iter().map(|name| format!(" {name}")).collect();
        let why = if asked.reason.is_empty() { String::new() } else { format!(" ({})", asked.reason) };
        Ok(secrets.mask(&format!("paused{what} until {}{why}", time(until))))
    })
}

/// The caller holds the lock.
pub(super) fn resume(asked: &steer::Resume) -> io::Result<String> {
    let is_chosen = |claim: &Claim| asked.only.is_empty() || asked.only.iter().any(|name| answers_to(claim, name));
    let said = store::change_ledger(|ledger| {
        let strangers = asked.only.iter().filter(|name| !ledger.pauses.iter().any(|pause| pause.only == **name));
        let secrets = check_names(ledger, &Vec::from_iter(strangers.cloned()))?;
        let ends = |pause: &Pause| asked.only.is_empty() || asked.only.iter().any(|name| is_within(&pause.only, name));
        let ended = in_force(ledger).filter(|pause| ends(pause) && !pause.only.is_empty());
        let mut said = vec![ended.fold("resumed".to_owned(), |text, pause| format!("{text} {}", pause.only))];
        ledger.pauses.retain(|pause| !ends(pause) && pause.until > now());
        ledger.paused_until.take_if(|_| asked.only.is_empty());

        if asked.suspended {
            let lifted = ledger.suspensions.extract_if(.., |one| one.claim.as_ref().is_none_or(is_chosen));
            let lifted = Vec::from_iter(lifted.flat_map(|one| one.claim));
            if !lifted.is_empty() {
                said.push(format!("healing {} again", claims::words(&lifted)));
            }
            for owed in &mut ledger.owed {
                let mut own = owed.handler.iter().flat_map(|handler| &handler.entries).flat_map(|entry| &entry.claims);
                if asked.only.is_empty() || own.any(is_chosen) {
                    owed.failures = 0;
                }
            }
        }
        let left = Vec::from_iter(ledger.suspensions.iter().flat_map(|one| &one.claim).filter(|one| is_chosen(one)));
        if !left.is_empty() {
            said.push(format!("still suspended, until `--suspended`: {}", claims::words(left)));
        }
        said.extend(in_force(ledger).filter(|pause| !pause.only.is_empty()).map(describe_pause));
        let whole = ledger.paused_until.filter(|end| *end > now());
        said.extend(whole.map(|end| format!("all healing is still paused until {}", time(end))));
        Ok(secrets.mask(&said.join("; ")))
    })?;
    if asked.suspended {
        let mut memory = store::memory();
        memory.recent.retain(|repair| !repair.claims.iter().any(is_chosen));
        memory.hangs.clear();
        store::remember(&memory)?;
    }
    Ok(said)
}

/// Whether a pause is of the thing with this name, however each is spelt, or of something below it.
fn is_within(paused: &str, name: &str) -> bool {
    if paused.starts_with('/') && name.starts_with('/') {
        let [paused, named] = [paused, name].map(|path| claims::word(&claims::on_tree(path)));
        return std::path::Path::new(&paused).starts_with(named);
    }
    !paused.is_empty() && paused.trim_end_matches(".service") == name.trim_end_matches(".service")
}

/// Refuses a name that nothing pinned answers to. Returns the secrets to keep out of the answer.
fn check_names(ledger: &Ledger, names: &[String]) -> io::Result<Secrets> {
    let (mut secrets, mut pinned) = (Secrets::default(), Vec::new());
    for (_, baseline) in store::baselines(ledger)? {
        secrets.learn(&baseline);
        pinned.extend(store::with_handlers(&baseline.entries).flat_map(|entry| entry.claims.clone()));
    }
    let Some(stranger) = names.iter().find(|name| !pinned.iter().any(|claim| answers_to(claim, name))) else {
        return Ok(secrets);
    };
    let known =
        BTreeSet::from_iter(pinned.iter().filter_map(|claim| claims::path_of(claim).or(claims::unit_of(claim))));
    let mut known = Vec::from_iter(known);
    // Those that begin as the given name does come first.
    let shared = |name: &&str| name.bytes().zip(stranger.bytes()).take_while(|(a, b)| a == b).count();
    known.sort_by_key(|name| std::cmp::Reverse(shared(name)));
    let listed = match known.len() {
        0 => "no path or unit is".into(),
        count if count > NAMES_LISTED => {
            format!("these are: {}, and {} more", known[..NAMES_LISTED].join(", "), count - NAMES_LISTED)
        }
        _ => format!("these are: {}", known.join(", ")),
    };
    Err(io::Error::other(secrets.mask(&format!("'{stranger}' is not pinned on this host, and {listed}"))))
}
