//! One repair: the journal, the copy of what is overwritten, the change, and the count that finds a second owner.

use std::path::Path;

use hostwright_proto::Handler;
use hostwright_proto::claim::Kind;
use hostwright_proto::memory::Repair;

use super::{Check, Seen, handlers};
use crate::heal::log::Level;
use crate::heal::plan::Step;
use crate::heal::store::kept;
use crate::heal::{chore, claims, fault, now};

pub(super) const REPAIRS_A_DAY: usize = 3;
const DAY: i64 = 24 * 60 * 60;

impl Check<'_> {
    fn recent(&mut self, step: &Step) -> Option<&mut Repair> {
        let subject = step.subject();
        self.memory.recent.iter_mut().find(|repair| repair.claims == step.claims && repair.subject == subject)
    }

    /// For a step that has drifted. Once true, it stays so until a pin, `heal resume` or a reboot.
    pub(super) fn has_second_owner(&mut self, step: &Step) -> bool {
        self.recent(step).is_some_and(|repair| {
            repair.times.retain(|time| *time > now() - DAY);
            repair.second_owner |= repair.times.len() >= REPAIRS_A_DAY;
            repair.second_owner
        })
    }

    /// `notified` are the handlers of all the drift that this repair may put right. Returns whether it changed anything.
    pub(super) fn repair(
        &mut self,
        baseline: &str,
        step: &Step,
        seen: &Seen,
        notified: &[&Handler],
    ) -> Result<bool, String> {
        fault::point("before a repair");
        let whole = |claim: &&hostwright_proto::Claim| !matches!(claim.kind, Some(Kind::Path(_)));
        let mut paths: Vec<&Path> =
            step.claims.iter().filter(whole).filter_map(claims::path_of).map(Path::new).collect();
        paths.dedup();
        let owed = handlers::owe(baseline, notified).map_err(|error| error.to_string())?;

        let mut copies = Vec::new();
        let outcome = paths.iter().try_for_each(|path| kept::keep(path).map(|copy| copies.extend(copy)));
        let outcome = outcome.map_err(|error| error.to_string()).and_then(|()| {
            fault::point("before the change");
            chore::repair(step)
        });
        fault::point("after the change");
        let copies = copies.into_iter().filter_map(kept::Kept::if_needed);
        let copies: String = copies.map(|kept| format!("; the old file is kept as {}", kept.copy.display())).collect();
        let about = format!("{} ({baseline}: {})", step.subject(), step.title());

        let what = match outcome {
            Ok(Some(drift)) if drift.withheld.is_none() => drift.what,
            unrepaired => {
                // Neither a failure nor another's repair, if it left the host as it was seen, calls for handlers.
                if unrepaired.is_ok() || chore::examine(step) == *seen {
                    let _ = handlers::forget(&owed);
                }
                if !copies.is_empty() {
                    self.note(Level::Trouble, &format!("partly repaired {about}{copies}"));
                }
                return unrepaired.map(|_| false);
            }
        };
        let what = if what.is_empty() { "it was not as pinned" } else { &what };
        self.note(Level::Notice, &format!("repaired {about}: {what}{copies}"));
        for handler in notified {
            if let Some(why) = &handler.barred {
                self.note(Level::Trouble, &format!("did not run the handler '{}', which {why}", handler.title));
            }
        }
        self.memory.repairs += 1;
        match self.recent(step) {
            Some(repair) => repair.times.push(now()),
            None => {
                let (subject, claims) = (step.subject(), step.claims.clone());
                self.memory.recent.push(Repair { subject, claims, times: vec![now()], second_owner: false });
            }
        }
        kept::prune();
        Ok(true)
    }
}
