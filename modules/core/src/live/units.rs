//! Whether a unit runs.

use std::path::PathBuf;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::program::Program;
use hostwright_proto::{self as proto, Subject, UnitScope, UnitState};

use super::{Kind, Move, Properties, Undoing, claim, name, properties, value};
use crate::system::{runs_systemd, systemd, unit_state};

pub(super) const ACTIVE: &str = "active";
pub(super) const FAILED: &str = "failed";
const INACTIVE: &str = "inactive";

pub(super) struct Units;

impl Kind for Units {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::UnitState(_))
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        Ok(properties(&[("state", state(name(subject), context)?)]))
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        value(left, "state") != FAILED && value(now, "state") != FAILED
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        for change in moves {
            let unit = task(change.name());
            refresh_own_manager(&unit, door)?;
            if change.wants("state") != ACTIVE {
                if state(change.name(), door)? == ACTIVE {
                    undoing.perform(&wishing(&unit, UnitState::Stopped), door)?;
                }
                // Else it would stay listed as failed, even once its file is gone.
                reset_failed(&unit, door)?;
            } else if property(&unit, "LoadState", door)? != "not-found" {
                // One that is not found came with a package or a file that the undo has taken away since.
                reset_failed(&unit, door)?;
                undoing.perform(&wishing(&unit, UnitState::Started), door)?;
            }
        }
        Ok(())
    }
}

/// firewalld does not wait, since the moves of its running rules need it.
pub(super) fn starts_last(change: Move) -> bool {
    let is_unit = matches!(claim(change.subject), Some(Claim::UnitState(_)));
    is_unit && change.wants("state") == ACTIVE && change.name() != super::firewalld::UNIT
}

/// A task that names a claim's unit, and asks for nothing.
pub(super) fn task(claimed: &str) -> proto::Systemd {
    let (scope, unit) = match claimed.split_once('/') {
        Some(("user", unit)) => (UnitScope::User, unit),
        Some(("global", unit)) => (UnitScope::Global, unit),
        _ => (UnitScope::System, claimed),
    };
    proto::Systemd { name: Some(unit.into()), scope: Some(scope.into()), ..Default::default() }
}

pub(super) fn wishing(unit: &proto::Systemd, state: UnitState) -> proto::Task {
    proto::Systemd { state: Some(state.into()), ..unit.clone() }.into_task()
}

/// One that is on its way counts as there.
pub(super) fn state(claimed: &str, context: &Context) -> Result<&'static str> {
    let quick = if claimed.contains('/') { None } else { unit_state::active_state(claimed) };
    let said = match quick {
        Some(said) => said,
        None => property(&task(claimed), "ActiveState", context)?,
    };
    Ok(match said.as_str() {
        "active" | "activating" | "reloading" | "refreshing" => ACTIVE,
        "failed" => FAILED,
        _ => INACTIVE,
    })
}

fn property(unit: &proto::Systemd, name: &str, context: &Context) -> Result<String> {
    let show = systemd::systemctl(unit, context)?.args(["show", "--value", "--property", name, "--", unit.name()]);
    Ok(show.check()?.stdout.trim().into())
}

/// Earlier starts must not count against the next. It fails for a unit that is not loaded, which has none.
pub(super) fn reset_failed(unit: &proto::Systemd, context: &Context) -> Result<()> {
    systemd::systemctl(unit, context)?.args(["reset-failed", "--", unit.name()]).run().map(drop)
}

/// A user's manager need not be running, and then reads its files when it starts.
pub(super) fn reload_manager(scope: UnitScope, context: &Context) -> Result<()> {
    if !runs_systemd() || scope == UnitScope::Global {
        return Ok(());
    }
    let manager = proto::Systemd { scope: Some(scope.into()), ..Default::default() };
    let reload = systemd::systemctl(&manager, context)?.arg("daemon-reload");
    if scope == UnitScope::User || !nix::unistd::geteuid().is_root() {
        return reload.run().map(drop);
    }
    reload.check().map(drop)
}

/// [`refresh`] runs as the undo's own user, and so does not reach the manager of another.
pub(super) fn refresh_own_manager(unit: &proto::Systemd, context: &Context) -> Result<()> {
    if unit.scope() == UnitScope::User { reload_manager(UnitScope::User, context) } else { Ok(()) }
}

pub(super) fn refresh(paths: &[PathBuf], context: &Context) -> Result<()> {
    let any_in = |places: &[&str]| paths.iter().any(|path| places.iter().any(|place| path.starts_with(place)));
    let system = ["/lib/systemd/system", "/etc/fstab", "/etc/init.d"];
    if any_in(&systemd::UNIT_FOLDERS) || any_in(&system) {
        reload_manager(UnitScope::System, context)?;
    }
    if paths.iter().any(|path| path.ancestors().any(|folder| folder.ends_with("systemd/user"))) {
        reload_manager(UnitScope::User, context)?;
    }
    // It would take the zone that it remembers for the host's. It starts again when it is asked.
    if runs_systemd() && any_in(&["/etc/localtime", "/etc/adjtime"]) {
        Program::tool("systemctl", context)?.args(["--no-ask-password", "stop", "systemd-timedated.service"]).run()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_no_edit() {
        let cases =
            [(ACTIVE, FAILED, false), (FAILED, ACTIVE, false), (ACTIVE, INACTIVE, true), (INACTIVE, ACTIVE, true)];
        for (left, now, expected) in cases {
            let [left, now] = [left, now].map(|state| properties(&[("state", state)]));
            assert_eq!(Units.is_edited(&left, &now), expected, "{left:?} {now:?}");
        }
    }
}
