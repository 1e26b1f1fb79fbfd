//! Why drift must be left as it is.

use hostwright_proto::finding::Kind;
use hostwright_proto::{Baseline, Entry, Handler, Ledger};

use super::repair::REPAIRS_A_DAY;
use super::{Check, Occasion, Seen, deadline};
use crate::heal::claims::{self, touch};
use crate::heal::mounts::Mounts;
use crate::heal::plan::Step;
use crate::heal::report::in_turns;
use crate::heal::runs::snapshot;
use crate::heal::units::{self, Restarts};
use crate::heal::{pauses, store};

pub(super) struct Left {
    pub(super) kind: Kind,
    pub(super) why: String,
    /// As a finding's.
    pub(super) at_once: u32,
}

impl Left {
    pub(super) fn reported(why: String) -> Self {
        Self { kind: Kind::Reported, why, at_once: 0 }
    }

    pub(super) fn failed(why: String) -> Self {
        Self { kind: Kind::Failed, why, at_once: 0 }
    }

    pub(super) fn for_its_turn(at_once: u32) -> Self {
        Self { kind: Kind::Reported, why: format!("its restart is made {}", in_turns(at_once)), at_once }
    }
}

impl Check<'_> {
    /// `drifted_or_suspended` are steps of the baseline.
    pub(super) fn refusal<'s>(
        &mut self,
        step: &Step,
        seen: &Seen,
        baseline: &Baseline,
        notified: &[&Handler],
        drifted_or_suspended: impl Iterator<Item = &'s Step<'s>>,
    ) -> Option<Left> {
        let withheld = seen.as_ref().ok().and_then(|drift| drift.as_ref()?.withheld.clone());
        if self.has_hung(&step.subject()) {
            return Some(Left::failed(deadline::HUNG.into()));
        } else if let Some(why) = step.watched().map(|why| format!("it is only watched ({why})")).or(withheld) {
            return Some(Left::reported(why));
        } else if let Some(point) = Mounts::now().missing(step.entries()) {
            return Some(Left::reported(format!("{point} is not mounted, as it was at the pin")));
        } else if let Some(source) = unreliable_source(step, drifted_or_suspended) {
            return Some(Left::reported(format!("its source {source} is not as pinned")));
        } else if self.has_second_owner(step) {
            let why = format!("it was repaired {REPAIRS_A_DAY} times in a day, so it has a second owner");
            let why = format!("{why}: stop that, then run `heal resume --suspended`");
            return Some(Left { kind: Kind::SecondOwner, ..Left::reported(why) });
        }
        // Read anew, so that a pause takes hold in the middle of a check.
        let hold = match store::ledger() {
            Ok(ledger) => pauses::covering(&ledger, &step.claims)
                .or_else(|| would_start(&ledger, step.entries()))
                .or_else(|| self.hold(&ledger, baseline.kubelet.as_deref())),
            Err(error) => Some(error.to_string()),
        };
        if let Some(why) = hold.or_else(|| snapshot::job_at(&step.claims)) {
            return Some(Left::reported(why));
        } else if let Some(fact) = step.entries().find_map(|entry| self.facts.changed(entry)) {
            return Some(Left::reported(format!("{fact} has changed since the pin: pin again")));
        }
        let at_once = step.at_once().filter(|_| self.occasion != Occasion::InTurn)?;
        Restarts::of(step.entries(), notified.iter().copied()).would_disrupt().then(|| Left::for_its_turn(at_once))
    }

    /// Why nothing at all may be changed now.
    pub(super) fn hold(&self, ledger: &Ledger, pinned_kubelet: Option<&str>) -> Option<String> {
        let unknown = || "a run was cut off, and what it changed is not known yet".into();
        self.holds.reason(self.settings, ledger, pinned_kubelet).or_else(|| snapshot::is_any_abandoned().then(unknown))
    }
}

/// Why these tasks must wait, if they would start a unit that a run has stopped or that is paused.
pub(super) fn would_start<'e>(ledger: &Ledger, entries: impl IntoIterator<Item = &'e Entry>) -> Option<String> {
    let unit = units::pulled_in(&units::wanted(entries), &pauses::spared_units(ledger)).pop_first()?;
    Some(format!("it would start {unit}, which is suspended or paused"))
}

/// A rerun would put the source right first, and so never copy it as it is.
fn unreliable_source<'e, 's>(
    step: &Step<'e>,
    drifted_or_suspended: impl Iterator<Item = &'s Step<'s>>,
) -> Option<&'e str> {
    let source = step.entries().map(|entry| entry.source.as_str()).find(|source| !source.is_empty())?;
    let place = claims::on_tree(source);
    let mut others = drifted_or_suspended.filter(|other| other.members[0].0 != step.members[0].0);
    others.any(|other| other.claims.iter().any(|claim| touch(claim, &place))).then_some(source)
}
