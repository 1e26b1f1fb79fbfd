//! One pass of a state over its host, with the module's own types put away. A change is known by its place.
//!
//! So `state` is compiled once, and each module adds only these short methods.

use hostwright_host::Context;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Result;
use hostwright_host::locks::Lock;
use hostwright_host::stake::Stake;

use super::kinds::{Healable, StateModule};
use super::report::{AnyReport, Report};

/// [`StateModule`] explains each method.
pub(super) trait AnyPass {
    fn report(&mut self) -> &mut AnyReport<'_>;
    fn keeps_journal(&self) -> bool;
    fn is_changed_after_failure(&self) -> bool;
    fn locks(&self, context: &Context) -> Vec<Lock>;
    /// It comes first. It makes them the current changes, and gives each one's effects.
    fn preliminaries(&mut self) -> Vec<Vec<Effect>>;
    fn observe(&mut self, context: &Context) -> Result<()>;
    /// The same for what `decide` wants.
    fn plan(&mut self, context: &Context) -> Result<Vec<Vec<Effect>>>;
    fn is_undoable(&self) -> bool;
    /// There is nothing for a preliminary.
    fn at_stake(&self, change: usize, context: &Context) -> Vec<Stake>;
    fn apply(&mut self, change: usize, door: &Door) -> Result<()>;
    fn took_effect(&self, change: usize, context: &Context) -> bool;
    fn describe(&mut self, context: &Context);
}

/// The same for [`Healable`].
pub(super) trait HealersPass: AnyPass {
    fn tolerated(&self) -> Option<(String, &'static str)>;
    /// For the first of the current changes that has a reason.
    fn withheld(&self) -> Option<&'static str>;
}

pub(super) struct Pass<'task, C, M: StateModule<C>> {
    module: &'task M,
    seen: Option<M::Observed>,
    changes: Vec<M::Change>,
    pub(super) report: Report<M::Returns>,
}

impl<'task, C, M: StateModule<C>> Pass<'task, C, M> {
    pub(super) fn new(module: &'task M) -> Self {
        Self { module, seen: None, changes: Vec::new(), report: Report::default() }
    }
}

impl<C, M: StateModule<C>> AnyPass for Pass<'_, C, M> {
    fn report(&mut self) -> &mut AnyReport<'_> {
        &mut self.report
    }

    fn keeps_journal(&self) -> bool {
        M::KEEPS_JOURNAL
    }

    fn is_changed_after_failure(&self) -> bool {
        M::IS_CHANGED_AFTER_FAILURE
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        self.module.locks(context)
    }

    fn preliminaries(&mut self) -> Vec<Vec<Effect>> {
        let mut effects = Vec::new();
        for (change, own) in self.module.preliminaries() {
            self.changes.push(change);
            effects.push(own.into_iter().map(Effect::preliminary).collect());
        }
        effects
    }

    fn observe(&mut self, context: &Context) -> Result<()> {
        self.seen = Some(self.module.observe(context)?);
        Ok(())
    }

    fn plan(&mut self, context: &Context) -> Result<Vec<Vec<Effect>>> {
        let Some(seen) = &self.seen else { return Err("the host has not been observed".into()) };
        self.changes = self.module.decide(seen, &mut self.report)?;
        let mut effects = Vec::new();
        for change in &self.changes {
            effects.push(self.module.effects(change, seen, context));
        }
        Ok(effects)
    }

    fn is_undoable(&self) -> bool {
        M::IS_UNDOABLE
    }

    fn at_stake(&self, change: usize, context: &Context) -> Vec<Stake> {
        self.seen.as_ref().map_or_else(Vec::new, |seen| self.module.at_stake(&self.changes[change], seen, context))
    }

    fn apply(&mut self, change: usize, door: &Door) -> Result<()> {
        self.module.apply(&self.changes[change], door, &mut self.report)
    }

    fn took_effect(&self, change: usize, context: &Context) -> bool {
        self.module.took_effect(&self.changes[change], context, &self.report)
    }

    fn describe(&mut self, context: &Context) {
        if let Some(seen) = &self.seen {
            self.module.describe(seen, context, &mut self.report);
        }
    }
}

impl<C, M: Healable<C>> HealersPass for Pass<'_, C, M> {
    fn tolerated(&self) -> Option<(String, &'static str)> {
        self.module.tolerated(self.seen.as_ref()?)
    }

    fn withheld(&self) -> Option<&'static str> {
        let seen = self.seen.as_ref()?;
        for change in &self.changes {
            if let Some(why) = self.module.withheld(change, seen) {
                return Some(why);
            }
        }
        None
    }
}
