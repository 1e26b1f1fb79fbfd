//! A later play often logs in as an account, or on a port, that an earlier one sets up. A preview has not set that up, so
//! it goes on through the login that has worked. A rehearsal always does, since its copy belongs to that one.

use std::collections::HashMap;

use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::Become;
use hostwright_transport::{Link, Target};

use super::ledger::{Earlier, Viewer};
use super::sources::Tie;
use super::subject::{Class, Subject};
use super::{Foresight, Machine};
use crate::connection::Connection;
use crate::context::Context;
use crate::result::Stop;

/// One host's logins over SSH.
pub(super) struct Logins {
    working: Target,
    /// How `working` last became another user.
    escalation: Option<Become>,
    /// Those that go through `working`, each with its user.
    replaced: HashMap<Target, String>,
}

/// The way that a replaced login takes.
pub(crate) struct Detour {
    pub(crate) target: Target,
    pub(crate) escalation: Option<Become>,
    /// Who would have logged in.
    pub(crate) user: String,
}

impl Foresight {
    pub(crate) fn has_detours(&self, host: &Name) -> bool {
        self.state().logins.get(host).is_some_and(|logins| !logins.replaced.is_empty())
    }

    pub(crate) fn detour(&self, host: &Name, wanted: &Target) -> Option<Detour> {
        let state = self.state();
        let logins = state.logins.get(host)?;
        let user = logins.replaced.get(wanted)?.clone();
        Some(Detour { target: logins.working.clone(), escalation: logins.escalation.clone(), user })
    }
}

impl Context<'_> {
    /// The open connection that a step's requests take.
    pub async fn link(&self, connection: &Connection<'_>) -> Result<(Target, Link), Stop> {
        let (target, host) = (connection.target()?, connection.host());
        let attempt = self.connections().link(&target).await;
        if !self.options().keeps_ledger() || !matches!(target, Target::Ssh(_)) {
            return Ok((target, attempt?));
        }
        let Some(working) = self.other_working_login(host, &target) else {
            let link = attempt?;
            self.note_working_login(host, &target);
            return Ok((target, link));
        };
        let user = match attempt {
            Ok(link) if self.options().rehearses => link.user().to_owned(),
            Ok(link) => {
                self.note_working_login(host, &target);
                return Ok((target, link));
            }
            Err(refusal) => {
                let user = match connection.login_user()? {
                    Some(user) => user,
                    None => self.connections().link(&working).await?.user().to_owned(),
                };
                let Some(title) = self.task_that_may_admit(host, &user) else { return Err(refusal.into()) };
                let warning = format!("{host}: {user} cannot log in yet, which '{title}' may change");
                self.screen().warn(&Error::new(warning).hint("the tasks are judged through the earlier login"));
                user
            }
        };
        if let Some(logins) = self.job.shared.foresight.state().logins.get_mut(host) {
            logins.replaced.insert(target, user);
        }
        let link = self.connections().link(&working).await?;
        Ok((working, link))
    }

    /// Keeps what a detour needs to become another user.
    pub(crate) fn note_escalation(&self, host: &Name, target: &Target, identity: Option<&Become>) {
        if self.options().keeps_ledger()
            && let Some(identity) = identity
            && let Some(logins) = self.job.shared.foresight.state().logins.get_mut(host)
            && logins.working == *target
        {
            logins.escalation = Some(identity.clone());
        }
    }

    /// Another address may be another machine.
    fn other_working_login(&self, host: &Name, wanted: &Target) -> Option<Target> {
        let state = self.job.shared.foresight.state();
        let working = &state.logins.get(host)?.working;
        match (working, wanted) {
            (Target::Ssh(one), Target::Ssh(other)) if one != other && one.host == other.host => Some(working.clone()),
            _ => None,
        }
    }

    fn note_working_login(&self, host: &Name, target: &Target) {
        let mut state = self.job.shared.foresight.state();
        if state.logins.get(host).is_none_or(|logins| logins.working != *target) {
            let logins = Logins { working: target.clone(), escalation: None, replaced: HashMap::new() };
            state.logins.insert(host.clone(), logins);
        }
    }

    fn task_that_may_admit(&self, host: &Name, user: &str) -> Option<String> {
        let state = self.job.shared.foresight.state();
        let earlier = state.ledgers.get(&Machine::Host(host.clone()))?.before(Viewer::of(self));
        earlier.change_of_login(user).map(Into::into)
    }
}

impl<'a> Earlier<'a> {
    /// The title of a task that changes the account, any keys or sshd's settings, or that may.
    fn change_of_login(&self, user: &str) -> Option<&'a str> {
        let account = Subject { class: Class::User, name: user.into() };
        let keys = || self.file_named(|name| name.starts_with("authorized_keys"));
        let settings = || self.within(&Subject::path("/etc/ssh"));
        let entry = self.last(&account).or_else(|| keys().or_else(settings).map(|(_, entry)| entry));
        let source =
            || self.sources().find(|(origin, source)| source.may_bring(origin, &account, Tie::Possible).is_some());
        entry.map(|entry| entry.origin.title()).or_else(|| source().map(|(origin, _)| origin.title()))
    }
}
