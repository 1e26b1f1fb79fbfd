//! The shape of a module, and the one place that turns its decision into a preview, a diff or a change.

use std::path::Path;
use std::time::Duration;

use hostwright_proto as proto;

use crate::failure::Result;
use crate::files::draft;
use crate::locks::{self, Lock};
use crate::{Context, Environment, Healing, Health, Intent};

pub(crate) use proto::claim::Kind as Claim;

const DRIFTS_NAMED: usize = 5;
/// The warning on a preview that failed for want of something that an earlier task might have made.
pub(crate) const NOT_YET: &str = "in check mode, what earlier tasks would have made does not exist yet";

/// A claim on something that is known by its name alone, such as `resource("mount", "/data")`.
pub(crate) fn resource(kind: &str, name: impl Into<String>) -> Claim {
    Claim::Resource(proto::Resource { kind: kind.into(), name: name.into() })
}

/// A module that may change the host. It is implemented on the module's message.
pub(crate) trait Module {
    type Observed;
    type Change;
    type Returns: Default;

    /// Changes that have to come before observing, because they refresh what a system tool knows.
    fn preliminaries(&self) -> Vec<Self::Change> {
        Vec::new()
    }

    /// Reads the host, and writes nothing.
    fn observe(&self, context: &Context) -> Result<Self::Observed>;

    /// The changes that are needed, or a refusal. It does no I/O, and does not know whether this is a preview.
    fn decide(&self, seen: &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Self::Change>>;

    fn apply(&self, change: &Self::Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()>;

    /// `environment` is the task's, for the variables in its paths.
    fn claims(&self, environment: &Environment) -> Vec<Claim>;

    /// What no other task may touch from this one's first look to its last write.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_claims(self.claims(context.environment), context)
    }

    /// What the resident agent may do about drift. It adds its own rules for sensitive paths and units.
    fn healing(&self) -> Healing;

    /// A check's short cut past `observe`, where that is dear. It may say no of a task that is right.
    fn is_plainly_right(&self) -> bool {
        false
    }

    /// Drift that a run accepts and the healer reports, with why it is left alone.
    fn tolerated(&self, _seen: &Self::Observed) -> Option<(String, &'static str)> {
        None
    }

    /// Why the healer must leave this one change to a person, although the task is a repaired one.
    fn withheld(&self, _change: &Self::Change, _seen: &Self::Observed) -> Option<&'static str> {
        None
    }

    /// The drift that calls for a change, in a few words for the healer's log. It never quotes a file.
    fn drift(&self, _change: &Self::Change) -> Option<String> {
        None
    }

    /// The task as the healer runs it, where a run would also touch what it does not claim.
    fn narrowed(&self) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }

    /// The path that a change alters, for a task that can claim a whole tree.
    fn path_of<'c>(&self, _change: &'c Self::Change) -> Option<&'c Path> {
        None
    }

    /// The unit that it restarts by itself, with no handler.
    fn restarts(&self) -> Option<&'static str> {
        None
    }

    /// A task with several claims as one task for each, so that another task can take over just one.
    fn parts(&self) -> Vec<Self>
    where
        Self: Sized,
    {
        Vec::new()
    }

    /// For a task that claims one `FileKey`: what it makes of that file's content, where `None` is no file.
    /// This lets the healer fold it with the other tasks on that path.
    fn replay(&self, _content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        None
    }

    /// The attributes and the validator that go with [`Self::replay`].
    fn edit_target(&self) -> Option<crate::edits::Target<'_>> {
        None
    }

    /// Whether this change makes the task `changed`.
    fn counts(&self, _change: &Self::Change) -> bool {
        true
    }

    /// Shows a change that has not been applied yet.
    fn diff(&self, _change: &Self::Change, _context: &Context) -> Option<proto::Diff> {
        None
    }

    /// Completes the return values from the host as it is now, after a failure too. It writes nothing.
    fn describe(&self, _seen: &Self::Observed, _context: &Context, _report: &mut Report<Self::Returns>) {}
}

/// A module that only reads.
pub(crate) trait Query {
    type Returns: Default;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()>;
}

/// What a module has to say, gathered as it goes so that a failure keeps it.
#[derive(Default)]
pub(crate) struct Report<R> {
    pub(crate) returns: R,
    /// The driver sets this before each `apply`, which may know better.
    pub(crate) changed: bool,
    pub(crate) skipped: bool,
    pub(crate) msg: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// Missing things that stop a real run. A preview only warns, since an earlier task may have made them by then.
    pub(crate) unmet: Vec<String>,
    diffs: Vec<proto::Diff>,
    /// A change was applied, whether or not it counts.
    has_acted: bool,
}

impl<R> Report<R> {
    pub(crate) fn skip(&mut self, why: &str) {
        (self.changed, self.skipped, self.msg) = (false, true, Some(why.into()));
    }
}

pub(crate) fn converge<M: Module>(
    module: &M,
    context: &Context,
    wrap: fn(M::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut report = Report::default();
    let result = lock(module, locks::RUN_PATIENCE, context).and_then(|_held| {
        carry_out(module, &module.preliminaries(), context, &mut report)?;
        let seen = module.observe(context)?;
        let result = module.decide(&seen, &mut report).and_then(|changes| {
            check_unmet(context, &mut report)?;
            if context.intent == Intent::Apply && changes.iter().any(|change| module.counts(change)) {
                context.link.before_change()?;
            }
            carry_out(module, &changes, context, &mut report)
        });
        module.describe(&seen, context, &mut report);
        result
    });
    outcome(report, result, context, wrap)
}

pub(crate) fn answer<Q: Query>(
    query: &Q,
    context: &Context,
    wrap: fn(Q::Returns) -> proto::detail::Module,
) -> proto::Outcome {
    let mut report = Report::default();
    let result = query.read(context, &mut report);
    outcome(report, result, context, wrap)
}

/// Looks for drift. With [`Intent::Apply`] it also repairs it, unless the module withholds a change.
pub(crate) fn tend<M: Module>(module: &M, context: &Context) -> Result<Health> {
    if module.is_plainly_right() {
        return Ok(Health::Right);
    }
    let narrowed = module.narrowed();
    let module = narrowed.as_ref().unwrap_or(module);
    let mut report = Report::default();
    let _held = lock(module, locks::HEALER_PATIENCE, context)?;
    if context.intent == Intent::Apply {
        // Without a network the package lists stay as they are, and may still do.
        let _ = carry_out(module, &module.preliminaries(), context, &mut report);
    }
    let seen = module.observe(&Context { intent: Intent::Preview, ..*context })?;
    let changes = module.decide(&seen, &mut report)?;
    let counted = || changes.iter().filter(|change| module.counts(change));
    if let Some(unmet) = report.unmet.pop() {
        return Err(unmet.into());
    }
    if counted().next().is_none() {
        let drifted =
            |(what, why): (String, &str)| Health::Drifted { what, withheld: Some(why.into()), paths: Vec::new() };
        return Ok(module.tolerated(&seen).map_or(Health::Right, drifted));
    }
    let mut what: Vec<String> = counted().filter_map(|change| module.drift(change)).collect();
    what.dedup();
    what.truncate(DRIFTS_NAMED);
    let withheld = changes.iter().find_map(|change| module.withheld(change, &seen));
    if context.intent == Intent::Apply && withheld.is_none() {
        carry_out(module, &changes, context, &mut report)?;
    }
    let paths = changes.iter().filter_map(|change| module.path_of(change)).map(hostwright_ostext::from_os).collect();
    Ok(Health::Drifted { what: what.join("; "), withheld: withheld.map(Into::into), paths })
}

/// Takes the locks of a task that may write, and clears away what an earlier one left there when it was cut short.
fn lock(module: &impl Module, patience: Duration, context: &Context) -> Result<Option<locks::Held>> {
    if context.intent == Intent::Preview {
        return Ok(None);
    }
    let wanted = module.locks(context);
    let mut paths = wanted.iter().filter_map(Lock::path);
    if context.link.only_looks() {
        if paths.any(draft::has_leftover) {
            crate::look::refuse_if_looking(context)?;
        }
        return Ok(None);
    }
    let held = locks::hold(&wanted, patience, context)?;
    paths.for_each(draft::remove_leftover);
    Ok(Some(held))
}

fn check_unmet<R>(context: &Context, report: &mut Report<R>) -> Result<()> {
    for unmet in std::mem::take(&mut report.unmet) {
        if context.intent == Intent::Apply {
            return Err(unmet.into());
        }
        report.warnings.push(format!("{unmet}; a real run fails here unless an earlier task makes it"));
        report.changed = true;
    }
    Ok(())
}

fn carry_out<M: Module>(
    module: &M,
    changes: &[M::Change],
    context: &Context,
    report: &mut Report<M::Returns>,
) -> Result<()> {
    if context.intent == Intent::Apply && !changes.is_empty() {
        crate::look::refuse_if_looking(context)?;
        report.has_acted = true;
    }
    for change in changes {
        let diff = context.diff.then(|| module.diff(change, context)).flatten();
        report.changed |= module.counts(change);
        if context.intent == Intent::Apply {
            // As in Ansible, a failed task is not also a changed one; `describe` may say otherwise.
            module.apply(change, context, report).inspect_err(|_| report.changed = false)?;
        }
        report.diffs.extend(diff);
    }
    Ok(())
}

pub(crate) fn outcome<R>(
    report: Report<R>,
    result: Result<()>,
    context: &Context,
    wrap: fn(R) -> proto::detail::Module,
) -> proto::Outcome {
    let Report { returns, changed, skipped, msg, mut warnings, diffs, has_acted, .. } = report;
    let failure = result.err();
    if context.intent == Intent::Preview && failure.as_ref().is_some_and(|failure| failure.missing) {
        warnings.push(NOT_YET.into());
    }
    proto::Outcome {
        changed,
        failed: failure.is_some(),
        idle: failure.is_none() && !has_acted,
        skipped,
        msg: failure.map(|failure| failure.msg).or(msg),
        warnings,
        diffs,
        detail: Some(proto::Detail { module: Some(wrap(returns)) }),
    }
}
