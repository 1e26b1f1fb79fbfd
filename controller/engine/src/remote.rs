//! One host, for a command that has business with its agent but no play.

use std::sync::Arc;

use futures_util::future::join_all;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::Transport;
use hostwright_playbook::vars::World;
use hostwright_proto::{HistoryAnswer, Ping, Run, Task, history, request, task};
use hostwright_screen::Screen;
use hostwright_transport::{Answer, Call, Connections, Link, Offer};
use tokio::sync::Semaphore;

use crate::connection::Connection;
use crate::result::Stop;
use crate::shared::Options;

/// What all the hosts of such a command share.
pub struct Fleet {
    pub world: Arc<World>,
    pub options: Options,
    pub connections: Connections,
    pub screen: Arc<Screen>,
}

#[derive(Clone)]
pub struct Remote<'a> {
    name: &'a Name,
    connections: &'a Connections,
    connection: Connection<'a>,
}

/// Whose history a host is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    Root,
    Login,
}

impl Fleet {
    pub(crate) fn remote<'a>(&'a self, name: &'a Name) -> Result<Remote<'a>, Stop> {
        Ok(Remote {
            name,
            connections: &self.connections,
            connection: Connection::outside_play(&self.world, name, &self.options, &self.screen)?,
        })
    }

    /// Does `work` on all these hosts at once, or on as many as `forks` allows. The results keep their order.
    pub async fn each<T>(
        &self,
        names: &[Name],
        work: impl AsyncFn(&Remote) -> Result<T, Stop>,
    ) -> Vec<(Name, Result<T, Stop>)> {
        let turns = Semaphore::new(self.world.project.config.forks().min(names.len()));
        let results = join_all(names.iter().map(async |name| {
            let _turn = turns.acquire().await;
            work(&self.remote(name)?).await
        }));
        names.iter().cloned().zip(results.await).collect()
    }
}

impl Remote<'_> {
    pub fn name(&self) -> &Name {
        self.name
    }

    /// The same host, reached over SSH unless it is local.
    pub fn over_ssh(&self) -> Result<Self, Stop> {
        Ok(match self.connection.transport()? {
            Transport::Local => self.clone(),
            _ => self.over(Transport::Ssh),
        })
    }

    /// The same host, reached on its resident agent's port.
    pub fn over_agent(&self) -> Self {
        self.over(Transport::Agent)
    }

    pub fn agent_port(&self) -> Result<u16, Error> {
        self.connection.agent_port()
    }

    fn over(&self, transport: Transport) -> Self {
        Self { connection: self.connection.clone().forcing(transport), ..*self }
    }

    /// Connects the first time.
    pub async fn link(&self) -> Result<Link, Stop> {
        Ok(self.connections.link(&self.connection.target()?).await?)
    }

    /// Root, unless that cannot be had on a host that is not enrolled. A run's tasks then recorded as their own user.
    pub async fn keeper(&self) -> Result<Keeper, Stop> {
        let link = self.link().await?;
        if link.enrolled_as().is_some() || link.user() == "root" {
            return Ok(Keeper::Root);
        }
        let ping = Task { module: Some(task::Module::Ping(Ping::default())) };
        let probe = request::Kind::Run(Run { task: Some(ping), preview: true, ..Run::default() });
        match self.call_as_root(probe, &Offer::new()).await {
            Ok(_) => Ok(Keeper::Root),
            Err(Stop::Failed(_)) => Ok(Keeper::Login),
            Err(unreachable) => Err(unreachable),
        }
    }

    pub async fn ask_history(&self, keeper: Keeper, verb: history::Verb) -> Result<HistoryAnswer, Stop> {
        let link = self.link().await?;
        let identity = if keeper == Keeper::Root { self.connection.root(&link)? } else { None };
        crate::history::ask(&link, identity, verb).await
    }

    /// Has root serve a request, whatever `become` says. A failed `Outcome`, such as a refusal by sudo, is an error.
    pub async fn call_as_root(&self, request: request::Kind, offered: &Offer) -> Result<Answer, Stop> {
        let link = self.link().await?;
        let identity = self.connection.root(&link)?;
        match link.call(Call { offered, ..Call::new(request, identity) }).await? {
            Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg.unwrap_or_default()).into()),
            answer => Ok(answer),
        }
    }
}
