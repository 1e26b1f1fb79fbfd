//! What a history reads and sets that is not a path: units, packages, accounts, mounts, rules and settings.
//!
//! A history reads a [`Subject`] before a task changes it, and again afterwards. An undo reads it once more, has all
//! its moves surveyed, and then makes them. Each kind of subject is one file here.

mod accounts;
mod crontabs;
mod debconf;
mod firewalld;
mod iptables;
mod kernel;
mod mounts;
mod nftables;
mod packages;
mod processes;
mod repeats;
mod rpm_keys;
mod settings;
mod swap;
mod sysctls;
mod ufw;
mod unit_links;
mod units;
mod zones;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

pub(crate) use accounts::HOME_OF;
pub(crate) use crontabs::CRONTAB_OF;
pub(crate) use firewalld::zone_files;
use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::locks::{Lock, RUN_PATIENCE};
use hostwright_proto::{Outcome, Subject, Task};
pub(crate) use kernel::KERNEL_FILE;
pub(crate) use packages::{is_debian, purge_stakes};
pub(crate) use repeats::command_stakes;
pub use repeats::{foreseen_repeats, repeat, repeats};
pub(crate) use rpm_keys::RPM_KEY;
pub(crate) use ufw::FILES as UFW_FILES;
pub use zones::zone_stakes;

use crate::driver::recipe::Runner;

/// A subject's whole state: two are equal exactly when there is nothing to set. There are none if it does not exist.
pub type Properties = BTreeMap<String, String>;

/// One subject's way from how it is to how it was.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub subject: &'a Subject,
    pub now: &'a Properties,
    pub wanted: &'a Properties,
}

/// What a move may need to know of the whole undo.
pub struct Undoing<'a> {
    /// Every path that the undo puts back or removes.
    pub paths: &'a [PathBuf],
    /// When the operation that it takes back was over. What was written later is not that operation's.
    pub since: SystemTime,
    /// Runs a task of any module. It takes its own locks.
    pub run: Runner,
}

/// Why a move is not made, in words that name its subject.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The subject stays as it is, and the rest of the undo goes on.
    Stays(String),
    /// The move is made, but leaves something behind.
    Leaves(String),
    /// Nothing on the host may be undone until a person has seen to it.
    Refuses(String),
}

/// One kind of subject. The functions below say what each method is for.
trait Kind {
    fn knows(&self, claim: &Claim) -> bool;

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties>;

    /// For a kind whose store answers for many as quickly as for one.
    fn read_all(&self, _subjects: &[&Subject], _context: &Context) -> Option<Result<Vec<Properties>>> {
        None
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        left != now
    }

    /// `own` are the moves of this kind among `all`. An obstacle has its index in `own`.
    fn survey(&self, _own: &[Move], _all: &[Move], _undoing: &Undoing, _context: &Context) -> Vec<(usize, Obstacle)> {
        Vec::new()
    }

    /// It goes by how the host is and not by a move's `now`, since it may have been cut off before.
    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()>;
}

const KINDS: [&dyn Kind; 16] = [
    &units::Units,
    &unit_links::UnitLinks,
    &sysctls::Sysctls,
    &packages::Packages,
    &accounts::Accounts,
    &mounts::Mounts,
    &firewalld::Firewalld,
    &zones::AllZones,
    &iptables::Iptables,
    &nftables::Nftables,
    &crontabs::Crontabs,
    &kernel::Kernel,
    &settings::Settings,
    &debconf::Debconf,
    &rpm_keys::RpmKeys,
    &swap::Swap,
];

/// How each is now. `None` for a subject of no known kind, which cannot be taken back.
pub fn read(subjects: &[&Subject], context: &Context) -> Vec<Option<Result<Properties>>> {
    let mut readings = Vec::from_iter(subjects.iter().map(|_| None));
    for (kind, places) in by_kind(subjects) {
        let own = Vec::from_iter(places.iter().map(|place| subjects[*place]));
        let together = kind.read_all(&own, context);
        for (index, place) in places.into_iter().enumerate() {
            readings[place] = Some(match &together {
                None => kind.read(own[index], context),
                Some(Ok(all)) => Ok(all.get(index).cloned().unwrap_or_default()),
                Some(Err(failure)) => Err(failure.msg.clone().into()),
            });
        }
    }
    readings
}

/// Whether somebody has changed it since it was `left` so. A service that has crashed has not been edited.
pub fn is_edited(subject: &Subject, left: &Properties, now: &Properties) -> bool {
    left != now && kind_of(subject).is_none_or(|kind| KINDS[kind].is_edited(left, now))
}

/// What may be shown of a state. It has no password.
pub fn shown(subject: &Subject, properties: &Properties) -> Properties {
    let mut shown = properties.clone();
    match claim(subject) {
        Some(Claim::User(_) | Claim::Group(_)) => accounts::hide_password(&mut shown),
        Some(Claim::UnitEnabled(_)) => shown = unit_links::summary("enabled", properties),
        Some(Claim::UnitMasked(_)) => shown = unit_links::summary("masked", properties),
        _ if resource_kind(subject) == "mount" => mounts::abridge(&mut shown),
        _ if resource_kind(subject) == CRONTAB_OF => shown = crontabs::summary(properties),
        _ if resource_kind(subject) == RPM_KEY => shown.retain(|name, _| name != rpm_keys::ARMOR),
        _ => {}
    }
    shown
}

/// Looks at all of an undo's moves before the first is made, one for each subject. Each obstacle has its move's index.
pub fn survey(moves: &[Move], undoing: &Undoing, context: &Context) -> Vec<(usize, Obstacle)> {
    let mut obstacles = Vec::new();
    for (kind, mut places) in by_kind(&Vec::from_iter(moves.iter().map(|change| change.subject))) {
        places.retain(|place| moves[*place].now != moves[*place].wanted);
        let own = Vec::from_iter(places.iter().map(|place| moves[*place]));
        if !own.is_empty() {
            let found = kind.survey(&own, moves, undoing, context);
            obstacles.extend(found.into_iter().map(|(index, obstacle)| (places[index], obstacle)));
        }
    }
    obstacles
}

/// Whether a move waits until all files are back, as the start of a unit does.
pub fn comes_last(change: Move) -> bool {
    units::starts_last(change)
}

/// Makes moves that one task's changes call for, in this order. It may be cut off and called again.
pub fn set(moves: &[Move], undoing: &Undoing, context: &Context) -> Result<()> {
    for alike in moves.chunk_by(|one, next| kind_of(one.subject) == kind_of(next.subject)) {
        let subject = alike[0].subject;
        let kind = kind_of(subject).ok_or_else(|| format!("this agent cannot set {}", name(subject)))?;
        let claims = alike.iter().filter_map(|change| claim(change.subject).cloned()).collect();
        let door = Door::open(&Lock::on_claims(claims, context), RUN_PATIENCE, context)?;
        KINDS[kind].set(alike, undoing, &door)?;
    }
    Ok(())
}

/// After paths have been put back, and before the next `set`: has those who cache them read them again, as systemd.
pub fn refresh(paths: &[PathBuf], context: &Context) -> Result<()> {
    units::refresh(paths, context)?;
    ufw::refresh(paths, context)
}

impl Move<'_> {
    fn name(&self) -> &str {
        name(self.subject)
    }

    /// Empty if it is not to have that property.
    fn wants(&self, property: &str) -> &str {
        value(self.wanted, property)
    }
}

impl Undoing<'_> {
    fn perform(&self, task: &Task, context: &Context) -> Result<Outcome> {
        let outcome = (self.run)(task, context);
        if outcome.failed { Err(outcome.msg().into()) } else { Ok(outcome) }
    }
}

/// Its place in [`KINDS`].
fn kind_of(subject: &Subject) -> Option<usize> {
    let claim = claim(subject)?;
    KINDS.iter().position(|kind| kind.knows(claim))
}

/// Each kind that occurs, with the places of its subjects.
fn by_kind(subjects: &[&Subject]) -> Vec<(&'static dyn Kind, Vec<usize>)> {
    let mut all = Vec::from(KINDS.map(|kind| (kind, Vec::new())));
    for (place, subject) in subjects.iter().enumerate() {
        if let Some(kind) = kind_of(subject) {
            all[kind].1.push(place);
        }
    }
    all.retain(|(_, places)| !places.is_empty());
    all
}

/// The survey of a kind whose moves do not bear on each other.
fn each_obstacle(moves: &[Move], find: &dyn Fn(Move) -> Option<Obstacle>) -> Vec<(usize, Obstacle)> {
    moves.iter().enumerate().filter_map(|(index, change)| Some((index, find(*change)?))).collect()
}

fn claim(subject: &Subject) -> Option<&Claim> {
    subject.claim.as_ref()?.kind.as_ref()
}

fn name(subject: &Subject) -> &str {
    match claim(subject) {
        Some(Claim::UnitState(name) | Claim::UnitEnabled(name) | Claim::UnitMasked(name)) => name,
        Some(Claim::Package(name) | Claim::User(name) | Claim::Group(name) | Claim::Sysctl(name)) => name,
        Some(Claim::Resource(resource)) => &resource.name,
        Some(Claim::File(_) | Claim::Path(_) | Claim::FileKey(_)) | None => "",
    }
}

/// Empty for a subject that is no resource.
fn resource_kind(subject: &Subject) -> &str {
    if let Some(Claim::Resource(resource)) = claim(subject) { &resource.kind } else { "" }
}

fn is_resource(claim: &Claim, kinds: &[&str]) -> bool {
    matches!(claim, Claim::Resource(resource) if kinds.contains(&resource.kind.as_str()))
}

/// Those that are empty are left out.
fn properties(pairs: &[(&str, &str)]) -> Properties {
    let mut all = Properties::new();
    for (name, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
        all.insert((*name).into(), (*value).into());
    }
    all
}

fn value<'a>(properties: &'a Properties, name: &str) -> &'a str {
    properties.get(name).map_or("", String::as_str)
}
