//! For an action that decides on the controller: runs a typed task on the step's own host or on another of the
//! inventory, and gives the typed answer.

use hostwright_common::fault::with_suggestion;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{self as proto, reply, request, steer, task};
use hostwright_transport::{Answer, Offer};

use crate::connection::Connection;
use crate::context::Context;
use crate::holder::{holder, operator};
use crate::result::Stop;

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Preview,
    /// Unless the task is in check mode.
    Apply,
}

impl Context<'_> {
    pub async fn call(&self, module: task::Module, intent: Intent) -> Result<proto::Outcome, Stop> {
        let mut run = self.request(proto::Task { module: Some(module) })?;
        run.preview |= intent == Intent::Preview;
        self.send_task(&Connection::of(self)?, run, &Offer::new(), false).await
    }

    /// Whatever goes wrong with a peer fails the task: the step's own host is not the one that is unreachable.
    pub async fn call_on(&self, peer: &Name, module: task::Module, intent: Intent) -> proto::Outcome {
        let failure = |stop: Stop| proto::Outcome { failed: true, msg: Some(stop.cause()), ..Default::default() };
        let outcome = self.delegated_to(peer).call(module, intent).await.unwrap_or_else(failure);
        let named = |text: String| if peer == self.target() { text } else { format!("{peer}: {text}") };
        let warnings = outcome.warnings.into_iter().map(named).collect();
        let diffs =
            outcome.diffs.into_iter().map(|diff| proto::Diff { prepared: diff.prepared.map(named), ..diff }).collect();
        proto::Outcome { msg: outcome.msg.map(named), warnings, diffs, ..outcome }
    }

    /// The inventory's hosts of these names. Any other name would be taken for an address, and could be anyone's.
    pub fn hosts_named(&self, argument: &str, names: &[String]) -> Result<Vec<Name>, Error> {
        let inventory = self.inventory();
        let find = |name: &String| {
            inventory.find_host(name.trim()).ok_or_else(|| {
                let error = Error::new(format!("{argument} names '{name}', which is not a host of the inventory"));
                with_suggestion(error, name, inventory.host_names().map(|host| &**host))
            })
        };
        names.iter().map(find).collect()
    }

    /// The name or address at which SSH reaches the step's host.
    pub fn address(&self) -> Result<String, Error> {
        Ok(Connection::of(self)?.login()?.host)
    }

    pub async fn is_enrolled(&self) -> Result<bool, Stop> {
        let (_, link) = self.link(&Connection::of(self)?).await?;
        Ok(link.enrolled_as().is_some())
    }

    /// Gives a command to the healer of the step's host.
    pub async fn steer(&self, verb: steer::Verb) -> Result<proto::Steered, Stop> {
        let request = request::Kind::Steer(proto::Steer { by: operator(), verb: Some(verb), holder: Some(holder()) });
        match self.send(&Connection::of(self)?, request, &Offer::new()).await? {
            Answer::Other(ref reply) if let reply::Kind::Steered(steered) = &**reply => Ok(steered.clone()),
            Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
            _ => Err(Answer::unasked().into()),
        }
    }
}
