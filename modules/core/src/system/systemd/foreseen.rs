//! A unit as the earlier tasks of a preview would leave it.

use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::effect::Kind;
use hostwright_host::{Context, expand, foresight};
use hostwright_proto::{self as proto, UnitScope};

use super::{Observed, UNIT_FOLDERS, claimed_name, full_name};

const USER_FOLDERS: [&str; 3] = ["~/.config/systemd/user", "/etc/systemd/user", "/usr/lib/systemd/user"];

/// What they would set. `None` where they leave it as it is.
pub(super) struct Earlier {
    is_active: Option<bool>,
    is_enabled: Option<bool>,
    is_masked: Option<bool>,
}

impl Earlier {
    pub(super) fn of(task: &proto::Systemd, context: &Context) -> Self {
        let last = |claim: fn(String) -> Claim| foresight::earlier(claim(claimed_name(task)), context);
        let sets = |effect: &proto::Effect, property, value| effect.after.get(property).is_some_and(|own| own == value);
        Self {
            is_active: last(Claim::UnitState).map(|last| last.kind() == Kind::Restart || sets(last, "state", "active")),
            is_enabled: last(Claim::UnitEnabled).map(|last| sets(last, "enabled", "true")),
            is_masked: last(Claim::UnitMasked).map(|last| sets(last, "masked", "true")),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.is_active.is_none() && self.is_enabled.is_none() && self.is_masked.is_none()
    }

    pub(super) fn apply_to(&self, seen: &mut Observed) {
        if !seen.is_found() {
            return;
        }
        if let Some(is_active) = self.is_active {
            seen.status.0.insert("ActiveState".into(), if is_active { "active" } else { "inactive" }.into());
            seen.status.0.remove("SubState");
        }
        let state = match (self.is_masked, self.is_enabled) {
            (Some(true), _) => "masked",
            (_, Some(true)) => "enabled",
            (_, Some(false)) | (Some(false), None) => "disabled",
            (None, None) => return,
        };
        (seen.boot.state, seen.boot.also) = (state.into(), None);
    }
}

impl Observed {
    pub(super) fn assume_new_unit(&mut self) {
        self.status.0.insert("LoadState".into(), "loaded".into());
        self.boot.state = "disabled".into();
    }
}

/// Whether they would write the unit's file, or that of its template.
pub(super) fn has_unit_file(task: &proto::Systemd, context: &Context) -> bool {
    let unit = full_name(task);
    let template =
        unit.split_once('@').zip(unit.rsplit_once('.')).map(|((name, _), (_, kind))| format!("{name}@.{kind}"));
    let folders = match task.scope() {
        UnitScope::User | UnitScope::Global => &USER_FOLDERS[..],
        UnitScope::System | UnitScope::Unspecified => &UNIT_FOLDERS[..],
    };
    let is_in =
        |folder: &Path| template.iter().chain([&unit]).any(|name| foresight::would_exist(&folder.join(name), context));
    folders.iter().any(|folder| is_in(&expand::path(folder, context.environment)))
}
