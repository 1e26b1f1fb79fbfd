//! The journal of owed handlers: written before a repair, and cleared when they have run.

use std::collections::HashMap;
use std::io;
use std::time::Instant;

use hostwright_proto::finding::Kind;
use hostwright_proto::ledger::Owed;
use hostwright_proto::{Claim, Finding, Handler, Ledger};

use super::record::Repairs;
use super::{Check, Left, Occasion, Seen, deadline, former, refusals};
use crate::heal::log::Level;
use crate::heal::plan::Step;
use crate::heal::units::Restarts;
use crate::heal::{claims, fault, module_call, pauses, store};

/// After this many failures a handler waits for a person.
const ATTEMPTS: u32 = 3;

/// The owed handlers that a check did not get done, each with its failure. The others were held back.
#[derive(Default)]
pub(super) struct Ran(Vec<(Handler, Option<String>)>);

impl Ran {
    pub(super) fn is_held(&self, handler: &Handler) -> bool {
        self.0.iter().any(|(known, failure)| known.entries == handler.entries && failure.is_none())
    }

    pub(super) fn failure(&self, handler: &Handler) -> Option<&String> {
        self.0.iter().find(|(known, _)| known.entries == handler.entries)?.1.as_ref()
    }
}

fn is_for(owed: &Owed, handler: &Handler) -> bool {
    owed.handler.as_ref().is_some_and(|known| known.entries == handler.entries)
}

/// Places from different plays do not compare, and a restart must not come before its unit is read anew.
pub(super) fn rank(handler: &Handler) -> (bool, u32) {
    let reloads_systemd = handler.entries.iter().all(|entry| {
        entry.task.as_ref().and_then(hostwright_modules::unit_wish).is_some_and(|unit| unit.name.is_none())
    });
    (!reloads_systemd, handler.order)
}

pub(super) fn subject(handler: &Handler) -> String {
    format!("handler '{}'", handler.title)
}

/// The handlers of those of a step's tasks that a rerun would report as changed.
pub(super) fn notified_by<'e>(step: &Step<'e>, seen: &Seen) -> Vec<&'e Handler> {
    let is_idle = |place: usize| seen.iter().flatten().any(|drift| drift.idle.contains(&(place as u32)));
    let changing = step.entries().enumerate().filter(|(place, _)| !is_idle(*place));
    changing.flat_map(|(_, entry)| &entry.handlers).collect()
}

/// Returns those that were not owed already.
pub(super) fn owe<'h>(ledger: &mut Ledger, baseline: &str, handlers: &[&'h Handler], at_once: u32) -> Vec<&'h Handler> {
    let mut added = Vec::new();
    for handler in handlers.iter().filter(|handler| handler.barred.is_none()) {
        match ledger.owed.iter_mut().find(|owed| is_for(owed, handler)) {
            Some(owed) => owed.failures = owed.failures.min(ATTEMPTS - 1),
            None => {
                let copy = Some((*handler).clone());
                ledger.owed.push(Owed { baseline: baseline.into(), handler: copy, at_once, ..Owed::default() });
                added.push(*handler);
            }
        }
    }
    added
}

pub(super) fn forget(handlers: &[&Handler]) -> io::Result<()> {
    store::change_ledger(|ledger| {
        ledger.owed.retain(|owed| !handlers.iter().any(|handler| is_for(owed, handler)));
        Ok(())
    })
}

/// With the units that its commands name.
fn claims_of(handler: &Handler) -> Vec<Claim> {
    let named = |entry: &hostwright_proto::Entry| {
        Vec::from_iter(
            entry.task.iter().flat_map(|task| hostwright_modules::named_by_command(task, &entry.environment)),
        )
    };
    handler.entries.iter().flat_map(|entry| [entry.claims.clone(), named(entry)].concat()).collect()
}

impl Check<'_> {
    pub(super) fn run_owed_handlers(&mut self) -> io::Result<Ran> {
        let mut all = store::ledger()?.owed;
        all.sort_by_key(|owed| {
            owed.handler.as_ref().map(rank).map(|(later, order)| (later, owed.baseline.clone(), order))
        });
        let mut ran = Ran::default();
        // As in a run, the handlers after one that has failed do not run: it may be the test of a config.
        let mut failed: HashMap<&str, &str> = HashMap::new();
        for owed in &all {
            let Some(handler) = &owed.handler else { continue };
            let after = |first| Left::reported(format!("it is owed; not run: the handler '{first}' has failed"));
            let (left, failure) = match failed.get(&*owed.baseline).map(after).or(self.hold_on(owed, handler)?) {
                Some(held) => (held, None),
                None => match self.run_handler(owed, handler)? {
                    Some(error) => (Left::failed(error.clone()), Some(error)),
                    None => continue,
                },
            };
            if left.kind == Kind::Failed {
                failed.insert(&owed.baseline, &handler.title);
            }
            ran.0.push((handler.clone(), failure));
            self.found.push(Finding {
                kind: left.kind.into(),
                baseline: owed.baseline.clone(),
                title: handler.title.clone(),
                subject: subject(handler),
                detail: left.why,
                at_once: left.at_once,
                since: 0,
            });
        }
        Ok(ran)
    }

    /// Why it may not run now.
    fn hold_on(&self, owed: &Owed, handler: &Handler) -> io::Result<Option<Left>> {
        if owed.failures >= ATTEMPTS {
            let waits = format!("it failed {ATTEMPTS} times, and waits for `heal resume --suspended`");
            return Ok(Some(Left::failed(format!("{}; {waits}", owed.last_failure))));
        }
        let (ledger, own) = (store::ledger()?, claims_of(handler));
        let suspended = Vec::from_iter(ledger.suspensions.iter().flat_map(|suspension| suspension.claim.clone()));
        let undoes = claims::any(claims::touch, &own, &suspended).then(|| "it would undo what a run changed".into());
        let held = undoes.or_else(|| pauses::covering(&ledger, &own)).or_else(|| self.hold(&ledger, None));
        let held = held.or_else(|| refusals::would_start(&ledger, &handler.entries));
        let mut left = held.map(Left::reported);
        if left.is_none() && self.has_hung(&subject(handler)) {
            left = Some(Left { kind: Kind::Failed, ..Left::reported(deadline::HUNG.into()) });
        }
        // This check has let its repair through because the unit was down, and may have started that since.
        let is_cleared = self.occasion == Occasion::InTurn || self.cleared.contains(&handler.entries);
        if left.is_none() && owed.at_once > 0 && !is_cleared && Restarts::of([], [handler]).would_disrupt() {
            left = Some(Left::for_its_turn(owed.at_once));
        }
        Ok(left.map(|left| Left { why: format!("it is owed; not run: {}", left.why), ..left }))
    }

    /// Returns why it failed, if it did.
    fn run_handler(&mut self, owed: &Owed, handler: &Handler) -> io::Result<Option<String>> {
        self.deadline.renew(self.secrets.mask(&subject(handler)), deadline::CHANGE);
        let claims = Vec::from_iter(handler.entries.iter().flat_map(|entry| entry.claims.clone()));
        let (mut copies, mut acts) = (String::new(), Vec::new());
        let recorder = self.repairs.begin_other(&owed.baseline, &self.secrets.mask(&handler.title), &claims);
        let ran = former::save(&claims, &mut self.repairs).and_then(|mut formers| {
            fault::point("before a handler");
            let ran = module_call::run_handler(&handler.entries, &mut acts);
            fault::point("after a handler");
            former::drop_needless(&mut formers);
            copies = former::describe(&formers);
            ran
        });
        Repairs::end_handler(&recorder, handler, acts, ran.is_err());
        self.last_action = Some(Instant::now());
        let Err(error) = ran else {
            self.note(Level::Notice, &format!("ran the handler '{}' of {}{copies}", handler.title, owed.baseline));
            return forget(&[handler]).map(|()| None);
        };
        self.memory.failures += 1;
        store::change_ledger(|ledger| {
            for owed in ledger.owed.iter_mut().filter(|owed| is_for(owed, handler)) {
                (owed.failures, owed.last_failure) = (owed.failures + 1, error.clone());
            }
            Ok(Some(error))
        })
    }
}
