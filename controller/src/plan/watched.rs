//! The paths that a rehearsal has changed, as the real host has them. A preview does not get to all of those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use hostwright_engine::{Connection, Passing, Stop, TaskResult};
use hostwright_inventory::Name;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::{Effect, FileKey, PlanQuery};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::key::{Key, Seal};
use super::machines::ask;

/// What is there changes all the time, whoever else has written to it.
const BUSY_FOLDERS: [&str; 6] = ["/run/", "/tmp/", "/var/tmp/", "/var/log/", "/var/cache/", "/dev/"];
const PATHS_IN_A_QUERY: usize = 500;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Watched {
    path: String,
    /// All that is in it counts.
    is_deleted: bool,
    /// Its task has `no_log`.
    is_hidden: bool,
}

/// One machine's, as a plan keeps them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SealedPaths {
    /// Encrypted, since a name may hold a secret.
    names: String,
    states: Vec<Seal>,
}

/// The paths of one machine, each with a digest of its state.
pub(super) type States = Vec<(Watched, Vec<u8>)>;

/// Reads each machine once.
#[derive(Default)]
pub(super) struct Readings(Mutex<BTreeMap<Name, Arc<OnceCell<States>>>>);

pub(super) fn paths_of(result: &TaskResult) -> impl Iterator<Item = Watched> {
    let is_command = result.effects.iter().any(|effect| effect.kind() == Kind::Opaque);
    result.effects.iter().filter_map(move |effect| {
        let path = path_of(effect).filter(|path| !effect.side_effect || is_lasting(effect, path, is_command))?;
        Some(Watched { path: path.into(), is_deleted: effect.kind() == Kind::Delete, is_hidden: result.no_log })
    })
}

pub(super) fn path_of(effect: &Effect) -> Option<&str> {
    match effect.claim.as_ref()?.kind.as_ref()? {
        Claim::File(path) | Claim::Path(path) | Claim::FileKey(FileKey { path, .. }) => Some(path),
        _ => None,
    }
}

/// Of a side effect. Only the settings count among a package's files, and no live database among a command's.
fn is_lasting(effect: &Effect, path: &str, is_command: bool) -> bool {
    let is_busy = BUSY_FOLDERS.iter().any(|folder| path.starts_with(folder)) || path == "/etc/ld.so.cache";
    let is_data = effect.kind() == Kind::Update && path.starts_with("/var/");
    !is_busy && (path.starts_with("/etc/") || (is_command && !is_data))
}

impl Readings {
    pub(super) async fn read(
        &self,
        request: Passing<'_>,
        paths: impl FnOnce() -> BTreeSet<Watched>,
    ) -> Result<(), Stop> {
        let machine = request.context.target().clone();
        let cell = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(machine).or_default().clone();
        cell.get_or_try_init(|| states_of(request, Vec::from_iter(paths()))).await.map(drop)
    }

    pub(super) fn of(&self, machine: &str) -> Option<States> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(machine)?.get().cloned()
    }
}

/// As root, which the rehearsal was too.
async fn states_of(request: Passing<'_>, paths: Vec<Watched>) -> Result<States, Stop> {
    let mut states = Vec::new();
    for some in paths.chunks(PATHS_IN_A_QUERY) {
        let asked = some.iter().map(|one| (one.path.clone(), one.is_deleted));
        let paths = asked.map(|(path, is_whole)| hostwright_proto::plan_query::Path { path, is_whole }).collect();
        let root = Connection::of(request.context)?.root(request.link)?;
        states.extend(ask(request, PlanQuery { paths, ..PlanQuery::default() }, root).await?.states);
    }
    states.resize(paths.len(), Vec::new());
    Ok(paths.into_iter().zip(states).collect())
}

impl SealedPaths {
    pub(super) fn new(states: &States, key: &Key, machine: &str) -> Option<Self> {
        let paths = Vec::from_iter(states.iter().map(|(watched, _)| watched));
        let names = key.encrypt(machine, serde_json::to_vec(&paths).ok().filter(|_| !paths.is_empty())?)?;
        Some(Self { names, states: states.iter().map(|(watched, state)| seal(key, watched, state)).collect() })
    }

    pub(super) fn paths(&self, key: &Key, machine: &str) -> BTreeSet<Watched> {
        key.decrypt(machine, &self.names).and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// In words.
    pub(super) fn differences(&self, now: &States, key: &Key) -> Vec<String> {
        let moved = self.states.iter().zip(now).filter(|(then, (watched, state))| **then != seal(key, watched, state));
        let words = moved.map(|(_, (watched, _))| match watched.is_hidden {
            true => "a path of a task with no_log has changed".to_owned(),
            false => format!("{} has changed", watched.path),
        });
        words.collect()
    }
}

fn seal(key: &Key, watched: &Watched, state: &[u8]) -> Seal {
    key.seal([watched.path.as_bytes(), b"\0", state].concat())
}
