//! The journal of owed handlers: written before a repair, and cleared when they have run.

use std::io;

use hostwright_proto::finding::Kind;
use hostwright_proto::ledger::Owed;
use hostwright_proto::task::Module;
use hostwright_proto::{Finding, Handler};

use super::Check;
use crate::heal::log::Level;
use crate::heal::{chore, claims, fault, store};

/// After this many failures a handler waits for a person.
const ATTEMPTS: u32 = 3;

fn is_for(owed: &Owed, handler: &Handler) -> bool {
    owed.handler.as_ref().is_some_and(|known| known.entries == handler.entries)
}

fn reloads_systemd(handler: &Handler) -> bool {
    handler.entries.iter().all(|entry| {
        let module = entry.task.as_ref().and_then(|task| task.module.as_ref());
        matches!(module, Some(Module::Systemd(unit)) if unit.name.is_none())
    })
}

/// Returns those that were not owed already.
pub(super) fn owe<'h>(baseline: &str, handlers: &[&'h Handler]) -> io::Result<Vec<&'h Handler>> {
    store::change_ledger(|ledger| {
        let mut added = Vec::new();
        for handler in handlers.iter().filter(|handler| handler.barred.is_none()) {
            match ledger.owed.iter_mut().find(|owed| is_for(owed, handler)) {
                Some(owed) => owed.failures = owed.failures.min(ATTEMPTS - 1),
                None => {
                    let copy = Some((*handler).clone());
                    ledger.owed.push(Owed { baseline: baseline.into(), handler: copy, ..Owed::default() });
                    added.push(*handler);
                }
            }
        }
        Ok(added)
    })
}

pub(super) fn forget(handlers: &[&Handler]) -> io::Result<()> {
    store::change_ledger(|ledger| {
        ledger.owed.retain(|owed| !handlers.iter().any(|handler| is_for(owed, handler)));
        Ok(())
    })
}

impl Check<'_> {
    pub(super) fn run_owed_handlers(&mut self) -> io::Result<()> {
        let mut all = store::ledger()?.owed;
        // Places from different plays do not compare, and a restart must not come before its unit is read anew.
        all.sort_by_key(|owed| {
            owed.handler.as_ref().map(|handler| (!reloads_systemd(handler), owed.baseline.clone(), handler.order))
        });
        for owed in &all {
            let Some(handler) = &owed.handler else { continue };
            if let Some((kind, detail)) = self.run_handler(owed, handler)? {
                let (baseline, title) = (owed.baseline.clone(), handler.title.clone());
                let subject = format!("handler '{title}'");
                self.found.push(Finding { kind: kind.into(), baseline, title, subject, detail, since: 0 });
            }
        }
        Ok(())
    }

    /// Why it is still owed, if it is.
    fn run_handler(&mut self, owed: &Owed, handler: &Handler) -> io::Result<Option<(Kind, String)>> {
        let ledger = store::ledger()?;
        let suspended = ledger.suspensions.iter().flat_map(|suspension| suspension.claim.clone()).collect::<Vec<_>>();
        let held = if handler.entries.iter().any(|entry| claims::any(claims::touch, &entry.claims, &suspended)) {
            Some("it would undo what a run changed".into())
        } else {
            self.holds.reason(self.settings, &ledger, None)
        };
        if owed.failures >= ATTEMPTS {
            let detail = format!("{}; it failed {ATTEMPTS} times, and waits for `heal resume`", owed.last_failure);
            return Ok(Some((Kind::Failed, detail)));
        } else if let Some(why) = held {
            return Ok(Some((Kind::Reported, format!("it is owed; not run: {why}"))));
        }
        fault::point("before a handler");
        let ran = chore::run_handler(&handler.entries);
        fault::point("after a handler");
        let Err(error) = ran else {
            self.note(Level::Notice, &format!("ran the handler '{}' of {}", handler.title, owed.baseline));
            return forget(&[handler]).map(|()| None);
        };
        self.memory.failures += 1;
        store::change_ledger(|ledger| {
            for owed in ledger.owed.iter_mut().filter(|owed| is_for(owed, handler)) {
                (owed.failures, owed.last_failure) = (owed.failures + 1, error.clone());
            }
            Ok(Some((Kind::Failed, error)))
        })
    }
}
