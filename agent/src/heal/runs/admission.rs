//! Root's answer to a task that changes something: it refuses what another baseline owns, and suspends what is pinned.

use std::io;
use std::os::unix::fs::MetadataExt;

use hostwright_modules::{self as modules, Healing};
use hostwright_proto::claim::Kind;
use hostwright_proto::ledger::Suspension;
use hostwright_proto::{Admission, Admitted, Baseline, Claim, Entry, Ledger};
use nix::unistd::User;

use crate::heal::claims::{self, any, touch};
use crate::heal::log::{self, Level};
use crate::heal::plan::{self, Step};
use crate::heal::secrets::Secrets;
use crate::heal::{chore, now, owners, store};
use crate::resident::settings::Settings;

/// `peer` is the user who asks, if that is not root.
pub(super) fn admit(admission: &Admission, peer: Option<&User>) -> io::Result<Admitted> {
    let ledger = store::ledger()?;
    let is_login =
        |user: &User| Settings::load().ok().flatten().is_some_and(|settings| settings.login_user == user.name);
    let limited = peer.filter(|user| !is_login(user));
    let mut baselines = Vec::new();
    for current in &ledger.baselines {
        match store::baseline(current) {
            Err(error) if store::is_lost(&error) => {}
            baseline => baselines.push((current.name.as_str(), baseline?)),
        }
    }
    let is_ours = |suspension: &&Suspension| {
        suspension.by.as_ref().map(|by| &by.run) == admission.holder.as_ref().map(|by| &by.run)
    };
    let suspended = Vec::from_iter(ledger.suspensions.iter().filter(is_ours).flat_map(|one| one.claim.clone()));
    // What had drifted before the task is not the task's doing.
    let is_bystander = |entry: &Entry| {
        entry.claims.iter().any(|claim| may_drag(admission, claim))
            && (any(PartialEq::eq, &entry.claims, &suspended)
                || (!admission.done && chore::is_right(&Step::alone(0, entry))))
    };
    let is_touched = |entry: &Entry| {
        limited.is_none_or(|user| is_within_reach(entry, user))
            && (any(touch, &entry.claims, &admission.claims) || is_bystander(entry))
    };
    match admission.done {
        false => before(admission, &baselines, &is_touched, peer.is_none()),
        true => after(admission, &baselines, &is_touched, &ledger),
    }
}

/// Whether the task may change a claim that it does not name. Units and packages take their dependents with them, and
/// a repair of those would bring back what the run stopped or removed.
fn may_drag(admission: &Admission, pinned: &Claim) -> bool {
    let healing = admission.task.as_ref().map(modules::healing);
    admission.claims.iter().any(|own| match (&own.kind, &pinned.kind) {
        (Some(Kind::UnitState(_)), Some(Kind::UnitState(_))) => !matches!(healing, Some(Healing::Deed(_))),
        (Some(Kind::Package(_)), Some(Kind::Package(_))) => healing != Some(Healing::Repaired),
        // An exclusive zone spares a rule once that is pinned.
        (Some(Kind::Resource(own)), Some(Kind::Resource(pinned))) => {
            admission.intention.is_none() && modules::is_pruned_by(own, pinned)
        }
        _ => false,
    })
}

/// Any user may ask, so one may suspend only its own tasks and files.
fn is_within_reach(entry: &Entry, user: &User) -> bool {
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
    let is_at_stake =
        |claim: &&Claim| admission.claims.iter().any(|ours| touch(ours, claim)) || may_drag(admission, claim);
    store::change_ledger(|ledger| {
        for (name, entry) in touched {
            for claim in entry.claims.iter().filter(is_at_stake) {
                let (baseline, claim) = (name.to_owned(), Some(claim.clone()));
                if !ledger.suspensions.iter().any(|known| known.baseline == baseline && known.claim == claim) {
                    ledger.suspensions.push(Suspension { baseline, claim, by: admission.holder.clone(), since: now() });
                }
            }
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
    let is_right = |step: &Step| is_from_root && chore::is_right(step);
    let mut others = touched
        .iter()
        .filter(|(name, _)| *name != intention.baseline && !intention.take_over.iter().any(|taken| taken == name));
    let (owner, theirs) = others.find(|(_, theirs)| owners::differ(&ours, theirs, &is_right))?;
    Some(owners::refusal(&ours, owner, theirs))
}

/// Lifts this run's suspensions where the change turned out to agree with the baseline, and warns of the rest.
fn after(
    admission: &Admission,
    baselines: &[(&str, Baseline)],
    is_touched: &dyn Fn(&Entry) -> bool,
    ledger: &Ledger,
) -> io::Result<Admitted> {
    let (holder, intention) =
        (admission.holder.clone().unwrap_or_default(), admission.intention.clone().unwrap_or_default());
    let (mut admitted, mut lifted) = (Admitted::default(), Vec::new());
    let mut secrets = Secrets::default();
    for (name, baseline) in baselines {
        secrets.learn(baseline);
        let mut steps = plan::steps(&baseline.entries);
        steps.retain(|step| step.entries().any(is_touched));
        let (right, wrong): (Vec<Step>, Vec<Step>) = steps.into_iter().partition(chore::is_right);
        let [right, wrong]: [Vec<Claim>; 2] =
            [right, wrong].map(|steps| steps.into_iter().flat_map(|step| step.claims).collect());
        let is_lifted = |suspension: &&Suspension| {
            suspension.baseline == *name
                && suspension.by.as_ref().is_some_and(|by| by.run == holder.run)
                && suspension.claim.as_ref().is_some_and(|claim| right.contains(claim) && !wrong.contains(claim))
        };
        lifted.extend(ledger.suspensions.iter().filter(is_lifted));
        if !wrong.is_empty() && *name != intention.baseline && !intention.take_over.iter().any(|taken| taken == name) {
            let subject = secrets.mask(&claims::words(&wrong));
            log::write(Level::Notice, &format!("suspended {subject} ({name}): changed by {}", holder.description));
            admitted.warnings.push(format!(
                "this run changes {subject}, which the baseline '{name}' has pinned; \
                 unless the run puts it back, it is not healed until the next `--pin {name}` or `heal resume`"
            ));
        }
    }
    store::change_ledger(|ledger| {
        ledger.suspensions.retain(|suspension| !lifted.contains(&suspension));
        Ok(admitted)
    })
}
