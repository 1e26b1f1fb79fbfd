//! One copy of the host, as root's session sees it from outside.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hostwright_host::claim::Claim;
use hostwright_proto::run::Place;
use hostwright_proto::{JobState, LoginState, Rehearse, Reply, Request, Run, reply, request};
use prost::Message;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::task::TaskTracker;

use super::cgroup::{Caps, Cgroup};
use super::enter::{self, Entrance};
use super::init::Init;
use super::side_effects::Observer;
use super::sockets::Network;
use super::units::Units;
use crate::replies::Replies;
use crate::worker::Worker;

pub(crate) struct Copy {
    entrance: Entrance,
    login: LoginState,
    /// A process has a network or not from its start, so there is a session of each kind.
    sessions: Vec<(Network, Worker)>,
    /// Takes the sessions' replies.
    inner_replies: Replies,
    watched: Watched,
    observer: Arc<Mutex<Observer>>,
    systemctl_server: JoinHandle<()>,
    work: TaskTracker,
}

/// The requests that may change the copy, and whether each wants diffs.
#[derive(Clone, Default)]
struct Watched(Arc<Mutex<HashMap<u64, bool>>>);

impl Watched {
    fn ids(&self) -> MutexGuard<'_, HashMap<u64, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Copy {
    /// Also gives the warnings about what the copy lacks.
    pub(super) async fn make(
        wanted: Rehearse,
        replies: Replies,
        work: &TaskTracker,
    ) -> io::Result<(Self, Vec<String>)> {
        let caps = Caps::of(&wanted)?;
        let make = move || Ok::<_, io::Error>((Cgroup::make(caps)?, Init::start(caps.space_mib)?));
        let (cgroup, (init, layout)) = spawn_blocking(make).await??;
        let units = Arc::new(Units::default());
        let systemctl_server = units.clone().listen(&init.own_folder())?;
        let entrance = Entrance { init: init.pid(), cgroups: cgroup.folders().to_vec() };
        let observer = spawn_blocking(move || Observer::new(init, cgroup, layout.layers, units)).await??;
        let (inner_replies, incoming) = Replies::channel();
        let copy = Self {
            entrance,
            login: wanted.login.unwrap_or_default(),
            sessions: Vec::new(),
            inner_replies,
            watched: Watched::default(),
            observer: Arc::new(Mutex::new(observer)),
            systemctl_server,
            work: work.clone(),
        };
        work.spawn(pass_on(incoming, copy.watched.clone(), copy.observer.clone(), replies));
        copy.entered().await.map(|copy| (copy, layout.warnings))
    }

    /// Starts the first session now, so that a host which cannot confine one is refused before any task.
    async fn entered(mut self) -> io::Result<Self> {
        match enter::start(self.entrance.clone(), self.login.clone(), Network::Loopback).await {
            Ok(started) => {
                let worker = Worker::of(async { Ok(started) }, self.inner_replies.clone(), &self.work);
                self.sessions.push((Network::Loopback, worker));
                Ok(self)
            }
            Err(cause) => {
                self.discard().await;
                Err(io::Error::other(cause))
            }
        }
    }

    pub(super) fn is_serving(&self, id: u64) -> bool {
        self.sessions.iter().any(|(_, session)| session.is_serving(id))
    }

    pub(super) async fn submit(&mut self, request: Request) {
        if let Some((_, session)) = self.sessions.iter().find(|(_, session)| session.is_serving(request.id)) {
            return session.submit(request).await;
        }
        let mut network = Network::Loopback;
        if let Some(request::Kind::Run(run)) = &request.kind {
            if run.place() == Place::CopyWithNetwork {
                network = Network::Host;
            }
            if !run.preview && !run.look {
                self.watched.ids().insert(request.id, run.diff);
                self.release_accounts(run, network).await;
            }
        } else {
            self.watched.ids().insert(request.id, false);
        }
        self.session(network).submit(request).await;
    }

    /// `usermod` refuses an account that has a process, and a session only knows of its own workers.
    async fn release_accounts(&mut self, run: &Run, network: Network) {
        let mut claims = run.task.iter().flat_map(|task| hostwright_modules::claims(task, &run.environment));
        if !claims.any(|claim| matches!(claim.kind, Some(Claim::User(_)))) {
            return;
        }
        let is_idle_other = |(other, session): &mut (Network, Worker)| *other != network && session.is_idle();
        for (_, session) in Vec::from_iter(self.sessions.extract_if(.., is_idle_other)) {
            session.retire().await;
        }
    }

    fn session(&mut self, network: Network) -> &Worker {
        self.sessions.retain(|(_, session)| session.is_alive());
        let index = self.sessions.iter().position(|(known, _)| *known == network).unwrap_or_else(|| {
            let starting = enter::start(self.entrance.clone(), self.login.clone(), network);
            let starting = async { starting.await.map_err(Into::into) };
            self.sessions.push((network, Worker::of(starting, self.inner_replies.clone(), &self.work)));
            self.sessions.len() - 1
        });
        &self.sessions[index].1
    }

    pub(super) async fn discard(self) {
        self.systemctl_server.abort();
        drop(self.sessions);
        let observer = self.observer;
        let _ = spawn_blocking(move || observer.lock().unwrap_or_else(PoisonError::into_inner).discard_copy()).await;
    }
}

/// Adds to each outcome what its task did to the copy.
async fn pass_on(mut incoming: mpsc::Receiver<Reply>, watched: Watched, observer: Arc<Mutex<Observer>>, to: Replies) {
    let mut parts = HashMap::<u64, Vec<u8>>::new();
    while let Some(Reply { id, kind: Some(mut kind) }) = incoming.recv().await {
        if let reply::Kind::Part(part) = kind {
            parts.entry(id).or_default().extend(part.data);
            if !part.last {
                continue;
            }
            match Reply::decode(&parts.remove(&id).unwrap_or_default()[..]) {
                Ok(Reply { kind: Some(whole), .. }) => kind = whole,
                _ => {
                    to.fail(id, "the rehearsal's reply is damaged").await;
                    continue;
                }
            }
        }
        let is_last = matches!(kind, reply::Kind::Outcome(_) | reply::Kind::JobState(_));
        let wants_diffs = if is_last { watched.ids().remove(&id) } else { None };
        let Some(wants_diffs) = wants_diffs else {
            to.send(id, kind).await;
            continue;
        };
        let observer = observer.clone();
        let complete = move || {
            if let reply::Kind::Outcome(outcome) | reply::Kind::JobState(JobState { outcome: Some(outcome), .. }) =
                &mut kind
            {
                observer.lock().unwrap_or_else(PoisonError::into_inner).complete(outcome, wants_diffs);
            }
            kind
        };
        match spawn_blocking(complete).await {
            Ok(kind) => to.send(id, kind).await,
            Err(error) => to.fail(id, format!("a bug in hostwright stopped the rehearsal: {error}")).await,
        }
    }
}
