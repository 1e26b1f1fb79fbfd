//! What one host's action has to work with.

use std::ops::Deref;

use hostwright_engine::Context;

use crate::turns::Turns;

/// The engine's context, and the turns that the run's hosts take.
pub(crate) struct ClusterContext<'a> {
    context: &'a Context<'a>,
    pub(crate) turns: &'a Turns,
}

impl<'a> ClusterContext<'a> {
    pub(crate) fn new(context: &'a Context<'a>, turns: &'a Turns) -> Self {
        Self { context, turns }
    }
}

impl<'a> Deref for ClusterContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        self.context
    }
}
