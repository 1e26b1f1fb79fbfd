//! A module that is a list of other tasks, its parts. All are previewed before any runs, and each is pinned alone.

use std::collections::BTreeMap;
use std::io;

use hostwright_proto as proto;

use crate::driver::Report;
use crate::failure::Result;
use crate::{Context, Healing, Intent, Link, Stream, driver};

/// The class of a whole recipe, which keeps it from being a handler that the agent runs.
pub(crate) const UNSETTLED: Healing = Healing::Watched("a node module as a whole");

pub(crate) trait Recipe {
    type Returns: Default;

    /// The tasks, in order. It is also asked for claims and by a pin, so it reads little, and nothing remote.
    ///
    /// A part that fails as [`crate::failure::Failure::missing`] waits for those before it. Any other refusal stops
    /// the task before its first write. A part that only reads, or is a deed, is not pinned.
    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>>;

    /// The return values, from those of the parts that were reached.
    fn returns(&self, _details: Vec<proto::detail::Module>, _context: &Context) -> Self::Returns {
        Self::Returns::default()
    }
}

/// Makes a message a part.
pub(crate) trait IntoTask {
    fn into_task(self) -> proto::Task;
}

macro_rules! into_task {
    ($message:ident) => {
        impl node::recipe::IntoTask for proto::$message {
            fn into_task(self) -> proto::Task {
                proto::Task { module: Some(proto::task::Module::$message(self)) }
            }
        }
    };
}
pub(crate) use into_task;

/// The part that has a unit running, now and after a reboot.
pub(crate) fn running(unit: &str) -> proto::Task {
    let state = Some(proto::UnitState::Started.into());
    proto::Systemd { name: Some(unit.into()), state, enabled: Some(true), ..Default::default() }.into_task()
}

/// The part that has a kernel module loaded, now and after a reboot.
pub(crate) fn loaded(module: &str) -> proto::Task {
    let persistent = Some(proto::modprobe::Persistence::Present.into());
    proto::Modprobe { name: Some(module.into()), persistent, ..Default::default() }.into_task()
}

pub(crate) fn converge<R: Recipe>(
    recipe: &R,
    context: &Context,
    wrap: fn(R::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let (outcome, details) = match recipe.parts(context) {
        Ok(parts) => join(carry_out(&parts, context)),
        Err(failure) => (driver::outcome(Report::default(), Err(failure), context, wrap), Vec::new()),
    };
    let module = Some(wrap(recipe.returns(details, context)));
    proto::Outcome { detail: Some(proto::Detail { module }), ..outcome }
}

fn carry_out(parts: &[proto::Task], context: &Context) -> Vec<proto::Outcome> {
    let mut outcomes: Vec<proto::Outcome> = Vec::new();
    for part in parts {
        let mut outcome = crate::run(part, &Context { intent: Intent::Preview, ..*context });
        let is_early = outcome.failed && outcome.warnings.iter().any(|warning| warning == driver::NOT_YET);
        // A real run finds out for itself: fresh package lists may be all that is missing.
        if is_early && (context.intent == Intent::Apply || outcomes.iter().any(|earlier| earlier.changed)) {
            let warnings = vec![format!(
                "a step depends on this task's earlier ones, so it has no preview yet: {}",
                outcome.msg()
            )];
            outcome = proto::Outcome { changed: true, warnings, ..Default::default() };
        } else if outcome.failed {
            return vec![outcome];
        }
        outcomes.push(outcome);
    }
    if context.intent == Intent::Apply
        && let Some(first) = outcomes.iter().position(|outcome| outcome.changed)
    {
        outcomes.truncate(first);
        for part in &parts[first..] {
            outcomes.push(crate::run(part, context));
            if outcomes.last().is_some_and(|outcome| outcome.failed) {
                break;
            }
        }
    }
    outcomes
}

fn join(outcomes: Vec<proto::Outcome>) -> (proto::Outcome, Vec<proto::detail::Module>) {
    let (mut all, mut details) = (proto::Outcome::default(), Vec::new());
    for outcome in outcomes {
        all.changed |= outcome.changed;
        if outcome.failed {
            (all.failed, all.msg) = (true, outcome.msg);
        }
        all.warnings.extend(outcome.warnings);
        all.diffs.extend(outcome.diffs);
        details.extend(outcome.detail.and_then(|detail| detail.module));
    }
    (all, details)
}

/// A recipe's parts, each split as far as it goes. There are none for another task, or for bad arguments.
pub(crate) fn finest_parts(task: &proto::Task) -> Vec<proto::Task> {
    let split = |part: proto::Task| Some(crate::parts(&part)).filter(|finer| !finer.is_empty()).unwrap_or(vec![part]);
    crate::recipe_parts(task, &UNLINKED).and_then(Result::ok).into_iter().flatten().flat_map(split).collect()
}

/// For a look at the host outside any task.
pub(crate) static UNLINKED: Context =
    Context { intent: Intent::Preview, diff: false, environment: &NO_VARIABLES, link: &Unlinked };
static NO_VARIABLES: BTreeMap<String, String> = BTreeMap::new();

struct Unlinked;

impl Link for Unlinked {
    fn fetch(&self, _: &proto::Blob, _: &mut dyn io::Write) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _: Stream, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        false
    }
}
