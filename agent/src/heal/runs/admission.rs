//! Root's answer to a task that changes something: it refuses what another baseline owns, and suspends what is pinned.

use std::io;
use std::os::unix::fs::MetadataExt;

use hostwright_modules::{self as modules, Healing};
use hostwright_proto::{Admission, Admitted, Baseline, Claim, Entry};
use nix::unistd::User;

use super::snapshot;
use super::suspensions::{self, Verdict};
use crate::heal::claims::{self, any, touch};
use crate::heal::plan::{self, Step};
use crate::heal::store::{self, notified};
use crate::heal::{commits, module_call, owners};
use crate::resident::settings::Settings;

/// `peer` is the user who asks, if that is not root.
pub(super) fn admit(admission: &Admission, peer: Option<&User>) -> io::Result<Admitted> {
    let is_login =
        |user: &User| Settings::load().ok().flatten().is_some_and(|settings| settings.login_user == user.name);
    let limited = peer.filter(|user| !is_login(user));
    if admission.ending.is_some() {
        return snapshot::close(admission, limited, peer.is_none());
    }
    if admission.not_behind.is_some() && !admission.done {
        let refusal = commits::refusal(&store::ledger()?, admission.not_behind.as_ref());
        if refusal.is_some() {
            return Ok(Admitted { refusal, ..Admitted::default() });
        }
    }
    let amended = admission.notifications.as_ref().map(|changes| notified::amend(changes, limited));
    if admission.task.is_none() {
        return Ok(Admitted { owed: amended.transpose()?.unwrap_or_default(), ..Admitted::default() });
    }
    let ledger = store::ledger()?;
    let is_touched = |entry: &Entry| is_within_reach(entry, limited) && any(touch, &entry.claims, &admission.claims);
    let baselines = if admission.claims.is_empty() { Vec::new() } else { store::baselines(&ledger)? };
    if admission.done {
        return after(admission, &baselines, &is_touched);
    }
    // On a full disk, the run must still be able to make room.
    let opened = if ledger.baselines.is_empty() { Ok(()) } else { snapshot::open(admission, limited) };
    let mut admitted = before(admission, &baselines, &is_touched, peer.is_none())?;
    admitted.warnings.extend(opened.err().map(|error| format!("the healer may undo what commands change: {error}")));
    let forgotten = amended.and_then(Result::err);
    admitted.warnings.extend(forgotten.map(|error| format!("the host cannot remember the task's handlers: {error}")));
    Ok(admitted)
}

/// Any user may ask, so one who is `limited` may suspend only its own tasks and files.
pub(super) fn is_within_reach(entry: &Entry, limited: Option<&User>) -> bool {
    let Some(user) = limited else { return true };
    let owns = |path: &str| std::fs::symlink_metadata(path).is_ok_and(|found| found.uid() == user.uid.as_raw());
    entry.user == user.name || entry.claims.iter().filter_map(claims::path_of).any(owns)
}

fn before(
    admission: &Admission,
    baselines: &[(&str, Baseline)],
    is_touched: &dyn Fn(&Entry) -> bool,
    is_from_root: bool,
) -> io::Result<Admitted> {
    let touched: Vec<(&str, &Entry)> = baselines
        .iter()
        .flat_map(|(name, baseline)| {
            baseline.entries.iter().filter(|entry| is_touched(entry)).map(|entry| (*name, entry))
        })
        .collect();
    if touched.is_empty() {
        return Ok(Admitted::default());
    } else if let Some(refusal) = refusal(admission, &touched, is_from_root) {
        return Ok(Admitted { refusal: Some(refusal), ..Admitted::default() });
    }
    let is_at_stake = |claim: &&Claim| admission.claims.iter().any(|ours| touch(ours, claim));
    store::change_ledger(|ledger| {
        for (name, entry) in touched {
            suspensions::add(ledger, name, entry.claims.iter().filter(is_at_stake), admission.holder.as_ref());
        }
        Ok(Admitted { suspends: true, ..Admitted::default() })
    })
}

fn refusal(admission: &Admission, touched: &[(&str, &Entry)], is_from_root: bool) -> Option<String> {
    let intention = admission.intention.as_ref()?;
    if !matches!(
        modules::healing(admission.task.as_ref()?),
        Healing::Repaired | Healing::Guarded(_) | Healing::Watched(_)
    ) {
        return None;
    }
    let ours = Entry {
        task: admission.task.clone(),
        claims: admission.claims.clone(),
        environment: admission.environment.clone(),
        user: "root".into(),
        ..Entry::default()
    };
    // Root never calls a module on a task that another user wrote.
    let is_right = |step: &Step| is_from_root && module_call::is_right(step);
    let mut others = touched
        .iter()
        .filter(|(name, _)| *name != intention.baseline && !intention.take_over.iter().any(|taken| taken == name));
    let (owner, theirs) = others.find(|(_, theirs)| owners::differ(&ours, theirs, &is_right))?;
    Some(owners::refusal(&ours, owner, theirs))
}

/// Lifts the suspensions where the change turned out to agree with the baseline, and warns of the rest.
fn after(
    admission: &Admission,
    baselines: &[(&str, Baseline)],
    is_touched: &dyn Fn(&Entry) -> bool,
) -> io::Result<Admitted> {
    let mut admitted = Admitted::default();
    for (name, baseline) in baselines {
        let mut steps = plan::steps(&baseline.entries);
        steps.retain(|step| step.entries().any(is_touched));
        let agrees =
            |step: &Step| step.entries().any(|entry| entry.download == admission.task) || module_call::is_right(step);
        let verdict = Verdict::on(name, baseline, steps, agrees);
        store::change_ledger(|ledger| {
            verdict.lift(ledger);
            Ok(())
        })?;
        let (holder, intention) = (admission.holder.as_ref(), admission.intention.as_ref());
        admitted.warnings.extend(verdict.announce(holder, intention, "unless the run puts it back, it"));
    }
    Ok(admitted)
}
