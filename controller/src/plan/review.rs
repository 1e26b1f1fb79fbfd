//! The preview with which `apply` begins. It opens the plan, and finds whether the project or a host has moved.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use hostwright_engine::{Context, Event, Gate, Passing, Reporter, Stop};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Result};
use hostwright_playbook::Task;
use hostwright_screen::Masker;

use super::draft::Draft;
use super::file::{Needs, Plan};
use super::key::{Credentials, KEY_VARIABLE, Key, Stretched};
use super::machines::{Machine, key_of_controller};
use super::moved;
use super::permits::Permits;
use super::project::{self, Given};
use super::watched::SealedPaths;

const MOST_LISTED: usize = 10;

pub(crate) struct Review {
    plan: Arc<Plan>,
    given: Given,
    stretched: Stretched,
    draft: Draft,
    /// Once it is there, the plan and the project have been checked.
    key: OnceLock<Arc<Key>>,
    /// It stops every host.
    refusal: OnceLock<Error>,
}

impl Review {
    /// Refuses all that it can without a host.
    pub(crate) fn new(plan: Plan, vault_passwords: &[String], given: Given) -> Result<Self> {
        let (body, credentials) = (&plan.body, Credentials::new(vault_passwords));
        let credentials = match body.lock.needs {
            Needs::Nothing => Credentials::of_vault(&[]),
            Needs::Variable if credentials.is_variable => credentials,
            Needs::VaultPasswords if !vault_passwords.is_empty() => Credentials::of_vault(vault_passwords),
            Needs::Variable | Needs::VaultPasswords => return Err(cannot_open(&plan)),
        };
        changed_project(&plan, project::changed_hosts(&body.inventory, &given.groups))?;
        let (stretched, draft) = (credentials.stretched(&body.id), Draft::of_plan(&body.id));
        let review =
            Self { plan: Arc::new(plan), given, stretched, draft, key: OnceLock::new(), refusal: OnceLock::new() };
        let (body, lock) = (&review.plan.body, &review.plan.body.lock);
        let own = match (&lock.variable, &lock.controller) {
            (Some(wrapped), _) => review.stretched.unwrap(wrapped, &[], &lock.check),
            (_, Some(wrapped)) => review.stretched.unwrap(wrapped, &key_of_controller(&body.id)?, &lock.check),
            (None, None) => return Ok(review),
        };
        review.open(own.ok_or_else(|| cannot_open(&review.plan))?)?;
        Ok(review)
    }

    fn open(&self, key: Key) -> Result<()> {
        if !self.plan.is_sealed_with(&key) {
            let error = Error::new(format!("the plan {} has been edited since it was made", self.plan.file_name));
            return Err(error.hint("make a new plan"));
        }
        changed_project(&self.plan, project::changed_files(&self.plan.body.files, &key))?;
        if key.seal(&self.given.variables) != self.plan.body.variables {
            let error =
                Error::new(format!("the extra variables are not those that {} was made with", self.plan.file_name));
            return Err(error.hint("give `apply` only those that the plan has left out, with the same values"));
        }
        self.key.get_or_init(|| key.into());
        Ok(())
    }

    /// An error refuses the whole plan.
    fn consult(&self, name: &Name, machine: &Machine) -> Result<()> {
        if let Some(when) = &machine.answer.applied {
            return Err(applied_already(&self.plan, name, when));
        }
        let lock = &self.plan.body.lock;
        let wrapped = lock.machines.get(&**name).and_then(|remote| remote.key.as_ref());
        match wrapped.filter(|_| self.key.get().is_none()) {
            Some(wrapped) => {
                self.stretched.unwrap(wrapped, &machine.answer.key, &lock.check).map_or(Ok(()), |key| self.open(key))
            }
            None => Ok(()),
        }
    }

    fn watched(&self, machine: &str) -> Option<&SealedPaths> {
        self.plan.body.lock.machines.get(machine)?.watched.as_ref()
    }

    fn is_replaced(&self, name: &Name, machine: &Machine, key: &Key) -> bool {
        let planned = self.plan.body.lock.machines.get(&**name);
        planned.is_some_and(|remote| machine.is_local || remote.identity != key.seal(&machine.answer.key))
    }

    /// After the preview.
    pub(crate) fn conclude(&self, masker: Masker) -> Result<Permits> {
        if let Some(refusal) = self.refusal.get() {
            return Err(refusal.clone());
        }
        let unreachable = self.draft.unreachable();
        let Some(key) = self.key.get() else {
            return Err(match unreachable.first_key_value() {
                Some((host, cause)) => {
                    Error::new(format!("no host has opened the plan, and {host} is unreachable: {cause}"))
                }
                None => cannot_open(&self.plan),
            });
        };
        changed_project(&self.plan, project::changed_files(&self.plan.body.files, key))?;

        let (planned, mut now) = (self.plan.by_host(), self.draft.seal(key, masker));
        let mut refused = BTreeMap::new();
        for (host, hosts) in &planned {
            let (differences, pos) = match now.remove(*host) {
                Some(steps) => moved::differences(&hosts.previewed, &steps),
                None if hosts.previewed.is_empty() => continue,
                None => (vec!["the preview has ended before its first task".into()], None),
            };
            if !differences.is_empty() {
                refused.insert(Name::from(*host), has_moved(host, &listed(differences)).at_any(pos.as_ref()));
            }
        }
        for host in now.into_keys() {
            refused.insert(host.clone(), Error::new(format!("{host} is not in the plan")));
        }
        for (name, machine) in self.draft.machines.iter().flat_map(|machines| machines.all()) {
            if self.is_replaced(&name, &machine, key) {
                refused.insert(name.clone(), has_moved(&name, " it is another machine now"));
            } else if let Some(watched) = self.watched(&name) {
                let unread = || vec!["the paths that were rehearsed cannot be read".to_owned()];
                let differences =
                    self.draft.readings.of(&name).map_or_else(unread, |now| watched.differences(&now, key));
                if !differences.is_empty() {
                    refused.entry(name.clone()).or_insert_with(|| has_moved(&name, &listed(differences)));
                }
            }
        }
        for (host, cause) in unreachable {
            refused.insert(host.clone(), Error::new(format!("{host} could not be compared with the plan: {cause}")));
        }
        Ok(Permits::new(self.plan.clone(), key.clone(), refused))
    }
}

impl Gate for Review {
    fn step_began(&self, context: &Context, arguments: &Map) {
        self.draft.step_began(context, arguments);
    }

    fn before_request<'a>(&'a self, request: Passing<'a>) -> BoxFuture<'a, std::result::Result<(), Stop>> {
        Box::pin(async move {
            self.draft.before_request(request).await?;
            let name = request.context.target();
            let Some(machine) = self.draft.machines.as_ref().and_then(|machines| machines.get(name)) else {
                return Ok(());
            };
            if let Err(refusal) = self.consult(name, &machine) {
                self.refusal.get_or_init(|| refusal);
            }
            if let Some(refusal) = self.refusal.get() {
                return Err(refusal.clone().into());
            }
            if let (Some(key), Some(watched)) = (self.key.get(), self.watched(name)) {
                self.draft.readings.read(request, || watched.paths(key, name)).await?;
            }
            if request.is_preview {
                return Ok(());
            }
            // It has `check_mode: false`, and may change something.
            match self.key.get() {
                Some(key) if self.is_replaced(name, &machine, key) => Err(Error::new("it is another machine").into()),
                Some(_) => Ok(()),
                None if machine.is_local => {
                    Err(self.refusal.get_or_init(|| too_early(&self.plan, request.context)).clone().into())
                }
                None => Err(cannot_open(&self.plan).into()),
            }
        })
    }

    fn wants_seen(&self) -> bool {
        true
    }

    fn stop_of(&self, _: &Name, _: &Task) -> Option<Error> {
        self.refusal.get().cloned()
    }
}

impl Reporter for Review {
    fn report(&self, event: &Event) {
        self.draft.report(event);
    }
}

fn changed_project(plan: &Plan, changes: Vec<String>) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let error =
        Error::new(format!("the project is not the one that {} was made of:{}", plan.file_name, listed(changes)));
    Err(error.hint("nothing was changed; apply from the same commit and folder, or make a new plan"))
}

fn has_moved(host: &str, how: &str) -> Error {
    Error::new(format!("{host} has moved since the plan was made:{how}"))
        .hint("nothing was changed there; make a new plan")
}

pub(super) fn applied_already(plan: &Plan, host: &str, when: &str) -> Error {
    let error = Error::new(format!("the plan {} was applied already: {host} has it from {when:.400}", plan.file_name));
    error.hint("make a new plan")
}

fn cannot_open(plan: &Plan) -> Error {
    let (lock, name) = (&plan.body.lock, &plan.file_name);
    let machine = if lock.controller.is_some() { "the controller that made it" } else { "one of its hosts" };
    let needs = match lock.needs {
        Needs::Variable => format!("the {KEY_VARIABLE} that it was made with"),
        Needs::VaultPasswords => format!("the vault passwords that it was made with, and {machine}"),
        Needs::Nothing => machine.to_owned(),
    };
    let error = Error::new(format!("the plan {name} cannot be opened: it needs {needs}"));
    if lock.controller.is_none() {
        return error;
    }
    error.hint(format!("to apply it elsewhere, set {KEY_VARIABLE} for both `plan` and `apply`"))
}

fn too_early(plan: &Plan, context: &Context) -> Error {
    let error = Error::new(format!("this task would run before a host has opened the plan {}", plan.file_name));
    error.at(&context.task().pos).hint(format!("set {KEY_VARIABLE} for both `plan` and `apply`"))
}

fn listed(lines: Vec<String>) -> String {
    let mut text = String::from_iter(lines.iter().take(MOST_LISTED).map(|line| format!("\n  {line}")));
    if lines.len() > MOST_LISTED {
        text += &format!("\n  and {} more", lines.len() - MOST_LISTED);
    }
    text
}
