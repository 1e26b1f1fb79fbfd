//! A plan as it is saved: JSON, with a checksum against damage and a seal against edits.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;

use hostwright_common::paths::{self, cannot};
use hostwright_lang::{Error, Result};
use hostwright_screen::Masker;
use indexmap::IndexMap;
use ring::digest;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::key::{Credentials, Key, Seal, Wrapped};
use super::machines::key_of_controller;
use super::project::{self, Files, Given, Groups};
use super::step::Step;
use super::watched::SealedPaths;

const FORMAT: u64 = 1;
const LARGEST_FILE: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    hostwright_plan: u64,
    sha256: String,
    seal: Seal,
    plan: Body,
}

/// What every version of the format begins with.
#[derive(Deserialize)]
struct Head {
    hostwright_plan: Option<u64>,
}

pub(crate) struct Plan {
    /// As it was given.
    pub(super) file_name: String,
    pub(super) body: Body,
    seal: Seal,
}

/// How the run is started.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setup {
    pub(crate) playbooks: Vec<String>,
    /// Each is `--name` or `--name=value`.
    pub(crate) options: Vec<String>,
    /// The extra variables that were left out as secrets.
    pub(crate) withheld: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Body {
    pub(super) id: String,
    made: String,
    by: String,
    setup: Setup,
    pub(super) is_rehearsed: bool,
    pub(super) inventory: Groups,
    pub(super) variables: Seal,
    pub(super) files: Files,
    pub(super) lock: Lock,
    pub(super) hosts: Vec<Hosts>,
}

/// The ways to the key. Any one will do.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Lock {
    pub(super) check: Seal,
    pub(super) needs: Needs,
    /// By the variable alone.
    pub(super) variable: Option<Wrapped>,
    /// For a plan that reaches no other machine.
    pub(super) controller: Option<Wrapped>,
    pub(super) machines: BTreeMap<String, Remote>,
}

/// What the controller must have.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Needs {
    Nothing,
    VaultPasswords,
    Variable,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Remote {
    pub(super) identity: Seal,
    pub(super) key: Option<Wrapped>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) watched: Option<SealedPaths>,
}

/// Those that have the very same steps.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Hosts {
    pub(super) names: Vec<String>,
    pub(super) previewed: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) rehearsed: Vec<Step>,
}

impl Plan {
    pub(crate) fn new(
        setup: Setup,
        given: Given,
        (preview, rehearsal): (&Draft, Option<&Draft>),
        credentials: &Credentials,
        masker: Masker,
    ) -> Result<Self> {
        let key = Key::random()?;
        let machines = preview.machines.as_ref().ok_or_else(|| Error::new("a plan needs a preview"))?;
        let mut rehearsed = rehearsal.map(|draft| draft.seal(&key, masker)).unwrap_or_default();
        let mut previewed = preview.seal(&key, masker);
        for host in rehearsed.keys() {
            previewed.entry(host.clone()).or_default();
        }
        let mut hosts: IndexMap<Vec<u8>, Hosts> = IndexMap::new();
        for (host, previewed) in previewed {
            let own = Hosts { names: Vec::new(), previewed, rehearsed: rehearsed.remove(&host).unwrap_or_default() };
            hosts.entry(sha256(&to_json(&own)?)).or_insert(own).names.push(host.to_string());
        }

        let (id, stretched) = (machines.plan_id(), credentials.stretched(machines.plan_id()));
        let by_machines = !credentials.is_variable;
        let mut remotes = BTreeMap::new();
        for (name, machine) in machines.all().into_iter().filter(|(_, machine)| !machine.is_local) {
            let wrapped = by_machines.then(|| stretched.wrap(&key, &machine.answer.key));
            let watched = preview.readings.of(&name).and_then(|states| SealedPaths::new(&states, &key, &name));
            remotes.insert(name.to_string(), Remote { identity: key.seal(&machine.answer.key), key: wrapped, watched });
        }
        let of_controller = if by_machines && remotes.is_empty() { Some(key_of_controller(id)?) } else { None };
        let lock = Lock {
            check: key.check(),
            needs: Needs::of(credentials),
            variable: credentials.is_variable.then(|| stretched.wrap(&key, &[])),
            controller: of_controller.map(|machine_key| stretched.wrap(&key, &machine_key)),
            machines: remotes,
        };
        let body = Body {
            id: id.to_owned(),
            made: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            by: hostwright_engine::operator(),
            setup,
            is_rehearsed: rehearsal.is_some(),
            inventory: given.groups,
            variables: key.seal(&given.variables),
            files: project::files_read(&key),
            lock,
            hosts: hosts.into_values().collect(),
        };
        Ok(Self { file_name: String::new(), seal: key.seal(to_json(&body)?), body })
    }

    /// The file is whole or absent, and only its owner can read it.
    pub(crate) fn save(self, path: &Path) -> Result<()> {
        let sha256 = hex::encode(sha256(&to_json(&self.body)?));
        let envelope = Envelope { hostwright_plan: FORMAT, sha256, seal: self.seal, plan: self.body };
        let write = || {
            let mut draft = tempfile::NamedTempFile::new_in(paths::folder_of(path))?;
            draft.write_all((serde_json::to_string_pretty(&envelope)? + "\n").as_bytes())?;
            draft.persist(path).map(drop).map_err(|error| error.error)
        };
        write().map_err(cannot("write the plan", path))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        if path.metadata().map_err(cannot("read the plan", path))?.len() > LARGEST_FILE {
            return Err(Error::new(format!("{name} is over {} GiB, so it is no plan", LARGEST_FILE >> 30)));
        }
        let bytes = std::fs::read(path).map_err(cannot("read the plan", path))?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged =
            |cause: String| Error::new(format!("the plan {name} is damaged: {cause}")).hint("make a new plan");
        let no_plan =
            || Error::new(format!("{name} is not a plan")).hint("`hostwright plan PLAYBOOK -o FILE` makes one");
        match serde_json::from_slice::<Head>(bytes).map(|head| head.hostwright_plan) {
            Ok(Some(FORMAT)) => {}
            Ok(Some(other)) => {
                let error =
                    Error::new(format!("the plan {name} has format {other}, and this hostwright reads {FORMAT}"));
                return Err(error.hint("apply it with the hostwright that made it, or make a new plan"));
            }
            Err(_) if bytes.is_empty() => return Err(damaged("it is empty".into())),
            Err(error) if has_mark(bytes) => return Err(damaged(error.to_string())),
            Ok(None) | Err(_) => return Err(no_plan()),
        }
        let envelope: Envelope = serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        if hex::encode(sha256(&to_json(&envelope.plan)?)) != envelope.sha256 {
            return Err(damaged("its checksum does not match".into()));
        }
        Ok(Self { file_name: name.to_string(), body: envelope.plan, seal: envelope.seal })
    }

    /// Whether a file begins as a plan does, so that a new plan may replace it.
    pub(crate) fn is_at(path: &Path) -> bool {
        let mut start = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(64).read_to_end(&mut start));
        read.is_ok() && has_mark(&start)
    }

    pub(crate) fn setup(&self) -> &Setup {
        &self.body.setup
    }

    pub(crate) fn is_rehearsed(&self) -> bool {
        self.body.is_rehearsed
    }

    pub(crate) fn has_hosts(&self) -> bool {
        !self.body.hosts.is_empty()
    }

    pub(super) fn is_sealed_with(&self, key: &Key) -> bool {
        to_json(&self.body).is_ok_and(|json| key.seal(json) == self.seal)
    }

    pub(super) fn by_host(&self) -> BTreeMap<&str, &Hosts> {
        self.body.hosts.iter().flat_map(|hosts| hosts.names.iter().map(move |name| (name.as_str(), hosts))).collect()
    }
}

impl Needs {
    fn of(credentials: &Credentials) -> Self {
        if credentials.is_variable {
            Self::Variable
        } else if credentials.is_empty() {
            Self::Nothing
        } else {
            Self::VaultPasswords
        }
    }
}

fn has_mark(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(&bytes[..bytes.len().min(64)]).contains("\"hostwright_plan\"")
}

/// Without white space, so that other line ends do no damage.
fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| Error::new(error.to_string()))
}

fn sha256(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA256, bytes).as_ref().to_vec()
}
