//! Whether the system's units are up, and stay up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use hostwright_host::step::Step;
use hostwright_modules::{self as modules, Healing};
use hostwright_proto::{Entry, Handler};
use nix::time::{ClockId, clock_gettime};

use crate::resident::{service, tool};

/// Most programs that cannot work with their settings have ended by then.
const STAY_UP: Duration = Duration::from_secs(5);
/// systemd's own limit for a start.
const COME_UP: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,SubState,Result,Type,Job,NRestarts,TriggeredBy,\
                          ConditionResult,ConditionTimestampMonotonic,StateChangeTimestampMonotonic";

/// What a repair and its handlers may take down.
pub(super) struct Restarts {
    pub(super) units: BTreeSet<String>,
    /// A handler is a command that names no unit.
    pub(super) is_opaque: bool,
}

impl Restarts {
    pub(super) fn of<'e>(
        entries: impl IntoIterator<Item = &'e Entry>,
        handlers: impl IntoIterator<Item = &'e Handler>,
    ) -> Self {
        let own = entries.into_iter().flat_map(|entry| &entry.task).filter_map(modules::restarts);
        let mut restarts = Self { units: own.map(Into::into).collect(), is_opaque: false };
        for task in handlers.into_iter().flat_map(|handler| &handler.entries).flat_map(|entry| &entry.task) {
            let wishes = modules::unit_wishes(task);
            restarts.is_opaque |= wishes.is_empty() && modules::healing(task) == Healing::Command;
            restarts.units.extend(wishes.into_iter().map(|(unit, _)| unit));
            restarts.units.extend(modules::restarts(task).map(Into::into));
        }
        restarts
    }

    /// A unit that is down already has nothing to lose.
    pub(super) fn would_disrupt(&self) -> bool {
        self.is_opaque || !up(&self.units).is_empty()
    }
}

/// The units whose last word among these tasks is to be up.
pub(super) fn wanted<'e>(entries: impl IntoIterator<Item = &'e Entry>) -> BTreeSet<String> {
    let wishes = entries.into_iter().flat_map(|entry| &entry.task).flat_map(modules::unit_wishes);
    BTreeMap::from_iter(wishes).into_iter().filter(|(_, is_up)| *is_up).map(|(unit, _)| unit).collect()
}

/// Those that are up now.
pub(super) fn up(units: &BTreeSet<String>) -> BTreeSet<String> {
    let is_up = |unit: &&String| ["active", "reloading"].contains(&Shown::of(unit).get("ActiveState"));
    units.iter().filter(is_up).cloned().collect()
}

/// Without the agent itself, whose end says nothing of a repair.
pub(super) fn running_services() -> Vec<String> {
    let listed =
        tool::printed(Step::new("systemctl list-units --type=service --state=running --plain --full --no-legend"));
    let units = listed.lines().filter_map(|line| line.split_whitespace().next());
    units.filter(|unit| *unit != service::UNIT).map(Into::into).collect()
}

/// Those that are not up, or have been started or reloaded since that moment.
pub(super) fn disturbed(units: &BTreeSet<String>, since: Instant) -> Vec<String> {
    if units.is_empty() {
        return Vec::new();
    }
    let Shown(all) = Shown::of_all(units.iter().map(String::as_str));
    let is_disturbed = |shown: &Shown| shown.get("ActiveState") != "active" || shown.age() < since.elapsed();
    all.split("\n\n").map(|one| Shown(one.into())).filter(is_disturbed).map(|shown| shown.get("Id").into()).collect()
}

/// Those of the units that are down, and that a start of any of `started` would bring up.
pub(super) fn pulled_in(started: &BTreeSet<String>, units: &BTreeSet<String>) -> BTreeSet<String> {
    if started.is_empty() || units.is_empty() {
        return BTreeSet::new();
    }
    let listed = tool::printed(Step::new("systemctl list-dependencies --all --plain --full --").args(started));
    let needed = units.iter().filter(|unit| listed.split_whitespace().any(|word| word == *unit)).cloned().collect();
    &needed - &up(&needed)
}

pub(super) struct Down {
    pub(super) unit: String,
    /// With the unit's name, and where to look.
    pub(super) why: String,
    /// It has not failed: something has stopped it, or it has ended well.
    pub(super) is_clean: bool,
}

/// Waits until each unit has been up for a few seconds since its last start or reload, and since `since`.
pub(super) fn watch(units: &BTreeSet<String>, since: Option<Instant>) -> Vec<Down> {
    let began = Instant::now();
    let mut open: Vec<(&String, Option<String>)> = units.iter().map(|unit| (unit, None)).collect();
    let mut down = Vec::new();
    loop {
        open.retain_mut(|(unit, restarts)| {
            let shown = Shown::of(unit);
            let has_restarted = restarts.get_or_insert_with(|| shown.get("NRestarts").into()) != shown.get("NRestarts");
            let (how, is_clean) = match shown.standing() {
                Standing::Resting => return false,
                Standing::Failed => (format!("has failed ({})", shown.get("Result")), false),
                _ if has_restarted => ("keeps ending and being started again".into(), false),
                Standing::Stopped => ("is not running".into(), true),
                Standing::Changing if began.elapsed() > COME_UP => ("does not finish starting".into(), false),
                Standing::Changing => return true,
                Standing::Up => {
                    let is_young = shown.age() < STAY_UP || since.is_some_and(|since| since.elapsed() < STAY_UP);
                    return is_young && began.elapsed() < COME_UP + STAY_UP;
                }
            };
            let why = format!("{unit} {how}, as `journalctl -u {unit}` shows");
            down.push(Down { unit: unit.clone(), why, is_clean });
            false
        });
        if open.is_empty() {
            return down;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

enum Standing {
    Up,
    Changing,
    /// It is not meant to be running all the time.
    Resting,
    Stopped,
    Failed,
}

struct Shown(String);

impl Shown {
    fn of(unit: &str) -> Self {
        Self::of_all([unit])
    }

    /// With an empty line between two.
    fn of_all<'u>(units: impl IntoIterator<Item = &'u str>) -> Self {
        Self(tool::printed(Step::new("systemctl show").args([PROPERTIES, "--"]).args(units)))
    }

    fn get(&self, name: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }

    /// How long it has been in this state.
    fn age(&self) -> Duration {
        let changed = Duration::from_micros(self.get("StateChangeTimestampMonotonic").parse().unwrap_or(0));
        clock_gettime(ClockId::CLOCK_MONOTONIC)
            .map_or(Duration::ZERO, |now| Duration::from(now).saturating_sub(changed))
    }

    fn standing(&self) -> Standing {
        let waits_for_kubeadm =
            self.get("Id") == "kubelet.service" && !Path::new("/var/lib/kubelet/config.yaml").exists();
        let was_passed_over = self.get("ConditionResult") == "no" && self.get("ConditionTimestampMonotonic") != "0";
        let comes_and_goes = ["oneshot", "dbus"].contains(&self.get("Type")) || !self.get("TriggeredBy").is_empty();
        let is_between_tries = self.get("SubState").starts_with("auto-restart");
        match self.get("ActiveState") {
            _ if waits_for_kubeadm => Standing::Resting,
            "failed" => Standing::Failed,
            _ if is_between_tries && self.get("Result") != "success" => Standing::Failed,
            _ if is_between_tries || self.get("Type") == "oneshot" => Standing::Resting,
            "active" => Standing::Up,
            "inactive" if !["", "0"].contains(&self.get("Job")) => Standing::Changing,
            "inactive" if comes_and_goes || was_passed_over || self.get("LoadState") == "not-found" => {
                Standing::Resting
            }
            "inactive" => Standing::Stopped,
            // There is no systemd to ask.
            "" => Standing::Resting,
            _ => Standing::Changing,
        }
    }
}
