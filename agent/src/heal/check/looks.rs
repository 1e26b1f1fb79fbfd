//! Finds out how a step is, within the deadline, and without asking a download's server more than it must.

use hostwright_proto::Entry;

use super::{Check, Occasion, Seen, deadline};
use crate::heal::plan::Step;
use crate::heal::{marks, module_call};

impl Check<'_> {
    pub(super) fn has_hung(&self, subject: &str) -> bool {
        !self.memory.hangs.is_empty() && self.memory.hangs.contains_key(&self.secrets.mask(subject))
    }

    /// The first look at a step in this check. Only this one asks a download's server about a file that is as pinned.
    pub(super) fn look(&mut self, step: &Step) -> Seen {
        let seen = self.look_again(step);
        match step.download().filter(|_| self.occasion != Occasion::Timer && seen == Ok(None)) {
            Some(download) => self.ask_server(step, &download).or(seen),
            None => seen,
        }
    }

    pub(super) fn look_again(&mut self, step: &Step) -> Seen {
        let subject = step.subject();
        if self.has_hung(&subject) {
            return Err(deadline::HUNG.into());
        }
        self.deadline.renew(self.secrets.mask(&subject), deadline::LOOK);
        let seen = module_call::examine(step);
        let Some(download) = step.download().filter(|_| seen != Ok(None)) else { return seen };
        if marks::of(step).iter().all(|mark| self.memory.current_downloads.contains(mark)) {
            return Ok(None);
        }
        let seen = self.ask_server(step, &download);
        if seen == Ok(None) {
            self.memory.current_downloads.extend(marks::of(step));
        }
        seen
    }

    fn ask_server(&self, step: &Step, download: &Entry) -> Seen {
        self.deadline.renew(self.secrets.mask(&step.subject()), deadline::CHANGE);
        module_call::examine(&Step::alone(0, download))
    }
}
