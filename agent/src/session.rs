//! One controller's requests, from the first to the end of the last task.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{FutureExt, Stream, StreamExt};
use hostwright_host::Link;
use hostwright_host::claim::Claim;
use hostwright_proto::history::Verb;
use hostwright_proto::{Admitted, Become, History, Outcome, Request, Run, Welcome, reply, request};
use nix::unistd::{Uid, User};
use tokio_util::task::TaskTracker;

use crate::heal::runs::{Held, RunLock, Visit};
use crate::looks::Looks;
use crate::rehearsal::Rehearsal;
use crate::replies::{Replies, failure};
use crate::resident::settings::Settings;
use crate::resident::{enrol, unenrol};
use crate::worker::Worker;
use crate::{heal, history, job, plans, task};

/// Serves requests until they end, then waits for the work that must not be cut short.
pub(crate) async fn run<E>(requests: impl Stream<Item = Result<Request, E>>, replies: Replies) {
    let mut session = Session {
        replies,
        tasks: HashMap::new(),
        looks: Arc::default(),
        workers: Vec::new(),
        keepers: Vec::new(),
        work: TaskTracker::new(),
        background: TaskTracker::new(),
        lock: RunLock::default(),
        visit: Arc::default(),
        rehearsal: None,
    };
    let mut requests = pin!(requests);
    while let Some(Ok(request)) = requests.next().await {
        session.serve(request).await;
    }
    let Session { tasks, workers, keepers, work, background, lock, visit, rehearsal, .. } = session;
    if let Some(rehearsal) = rehearsal {
        rehearsal.end().await;
    }
    drop(tasks);
    for (_, worker) in workers {
        work.spawn(worker.finish());
    }
    work.close();
    work.wait().await;
    let _ = tokio::task::spawn_blocking(move || visit.finish(None)).await;
    drop((lock, keepers));
    background.close();
    background.wait().await;
}

struct Session {
    replies: Replies,
    tasks: HashMap<u64, task::Handle>,
    looks: Arc<Looks>,
    workers: Vec<(Become, Worker)>,
    /// Those that keep the history for other users. Unlike the rest, they are never replaced.
    keepers: Vec<Worker>,
    work: TaskTracker,
    /// Jobs, and the workers that may have some. They do not keep the host locked.
    background: TaskTracker,
    lock: RunLock,
    visit: Arc<Visit>,
    /// Once it is set, only previews get past it.
    rehearsal: Option<Rehearsal>,
}

impl Session {
    async fn serve(&mut self, mut request: Request) {
        let id = request.id;
        if let Some(rehearsal) = &mut self.rehearsal {
            let Some(harmless) = rehearsal.serve(request, &self.replies).await else { return };
            request = harmless;
        } else if let Some(request::Kind::Rehearse(wanted)) = request.kind {
            self.rehearsal = Some(Rehearsal::start(id, wanted, &self.replies, &self.background).await);
            return;
        }
        let mut held = None;
        if let Some(request::Kind::Run(run)) = &mut request.kind {
            match self.lock.take_for(run).await {
                Ok(taken) => held = taken,
                Err(refusal) => return self.replies.fail(id, refusal).await,
            }
        }
        let is_look = matches!(&request.kind, Some(request::Kind::Run(run)) if run.look);
        if !is_look {
            self.release_account(&request).await;
        }
        if let Some(identity) = request.r#become.take() {
            if is_look || matches!(request.kind, Some(request::Kind::Finish(_))) {
                return match self.workers.iter().find(|(known, worker)| *known == identity && worker.is_alive()) {
                    Some((_, worker)) => worker.submit(request).await,
                    None => self.replies.fail(id, "this request starts no worker").await,
                };
            }
            if matches!(&request.kind, Some(request::Kind::History(History { verb: Some(Verb::KeepForOthers(_)) }))) {
                let keeper = Worker::start(identity, None, self.replies.clone(), &self.background);
                return self.keepers.push_mut(keeper).submit(request).await;
            }
            let remote_tmp = match &request.kind {
                Some(request::Kind::Run(run)) => run.remote_tmp.clone(),
                _ => None,
            };
            return self.worker(identity, remote_tmp).submit(request).await;
        }
        if let Some((_, worker)) = self.workers.iter().find(|(_, worker)| worker.is_serving(id)) {
            return worker.submit(request).await;
        }
        match request.kind {
            Some(request::Kind::Hello(hello)) => {
                self.replies.send(id, reply::Kind::Welcome(welcome(&hello.vocabulary_sha256))).await;
            }
            Some(request::Kind::Run(run)) => self.start(id, run, held),
            Some(request::Kind::Cancel(_)) => {
                if let Some(task) = self.tasks.get(&id) {
                    task.cancel();
                }
            }
            Some(request::Kind::BlobChunk(chunk)) => {
                if let Some(task) = self.tasks.get(&id) {
                    task.deliver(chunk).await;
                }
            }
            Some(request::Kind::JobQuery(query)) => {
                self.work.spawn(job::answer(id, query, self.replies.clone()));
            }
            Some(request::Kind::EnrolmentQuery(_)) => {
                self.serve_on_thread(id, |_| enrol::survey().map(reply::Kind::Enrolment))
            }
            Some(request::Kind::Enroll(wanted)) => {
                self.serve_on_thread(id, move |_| enrol::run(&wanted).map(reply::Kind::EnrolmentChanges));
            }
            Some(request::Kind::Unenroll(_)) => {
                self.serve_on_thread(id, |_| unenrol::run().map(reply::Kind::EnrolmentChanges))
            }
            Some(request::Kind::Pin(pin)) => {
                self.serve_on_thread(id, |link| heal::pin(pin, link).map(reply::Kind::Pinned))
            }
            Some(request::Kind::Steer(steer)) => {
                self.serve_on_thread(id, |_| heal::steer(steer).map(reply::Kind::Steered))
            }
            Some(request::Kind::Checkup(asked)) => {
                self.serve_on_thread(id, move |link| {
                    heal::checkup(&asked, link).map(|()| reply::Kind::Outcome(Outcome::default()))
                });
            }
            Some(request::Kind::Finish(said)) => {
                let visit = self.visit.clone();
                self.serve_on_thread(id, move |_| {
                    Ok(reply::Kind::Admitted(Admitted { warnings: visit.finish(Some(said)), ..Admitted::default() }))
                });
            }
            Some(request::Kind::Notifications(changes)) => {
                self.serve_on_thread(id, |_| heal::runs::amend(changes).map(reply::Kind::Admitted));
            }
            Some(request::Kind::History(asked)) => {
                let visit = self.visit.clone();
                self.serve_on_thread(id, move |_| history::serve(asked, &visit.unclosed).map(reply::Kind::History));
            }
            Some(request::Kind::PlanQuery(query)) => {
                self.serve_on_thread(id, move |_| plans::answer(&query).map(reply::Kind::PlanAnswer));
            }
            Some(request::Kind::Rehearse(_)) => self.replies.fail(id, "the session rehearses already").await,
            None => {
                self.replies.fail(id, "the agent does not know this request: it is older than the controller").await
            }
        }
    }

    fn start(&mut self, id: u64, run: Run, held: Option<Arc<Held>>) {
        if let Some(job) = run.job.clone() {
            self.background.spawn(job::run(id, job, run, self.replies.clone(), self.visit.clone()));
            return;
        }
        let is_look = run.look && !run.prefetch;
        let (handle, task) = task::prepare(id, run, self.replies.clone(), self.visit.clone());
        if is_look {
            self.keep(id, handle);
            return self.looks.add(id, Box::new(move || task.run_here()), &self.replies, &self.work);
        }
        self.track(id, handle, task.run().map(reply::Kind::Outcome).inspect(|_| drop(held)));
    }

    /// Serves a request on a thread of its own. An error is answered with a failed `Outcome`.
    fn serve_on_thread(&mut self, id: u64, work: impl FnOnce(&dyn Link) -> io::Result<reply::Kind> + Send + 'static) {
        let failed = |error: io::Error| reply::Kind::Outcome(failure(error.to_string()));
        let (handle, reply) =
            task::serve_on_thread(id, self.replies.clone(), move |link| work(link).unwrap_or_else(failed));
        self.track(id, handle, reply);
    }

    fn track(&mut self, id: u64, handle: task::Handle, reply: impl Future<Output = reply::Kind> + Send + 'static) {
        self.keep(id, handle);
        let replies = self.replies.clone();
        self.work.spawn(async move { replies.send(id, reply.await).await });
    }

    fn keep(&mut self, id: u64, handle: task::Handle) {
        self.tasks.retain(|_, task| task.is_running());
        self.tasks.insert(id, handle);
    }

    /// `usermod` and `userdel` refuse an account that has a process, as an idle worker is.
    async fn release_account(&mut self, request: &Request) {
        let Some(request::Kind::Run(run)) = &request.kind else { return };
        let is_idle_other =
            |identity: &Become, worker: &Worker| request.r#become.as_ref() != Some(identity) && worker.is_idle();
        let Some(task) =
            run.task.as_ref().filter(|_| self.workers.iter().any(|(identity, worker)| is_idle_other(identity, worker)))
        else {
            return;
        };
        let claims = hostwright_modules::claims(task, &run.environment);
        let in_the_way = |(identity, worker): &mut (Become, Worker)| {
            is_idle_other(identity, worker)
                && claims.iter().any(|claim| claim.kind == Some(Claim::User(identity.user.clone())))
        };
        for (_, worker) in self.workers.extract_if(.., in_the_way).collect::<Vec<_>>() {
            worker.retire().await;
        }
    }

    fn worker(&mut self, identity: Become, remote_tmp: Option<String>) -> &Worker {
        self.workers.retain(|(known, worker)| {
            worker.is_alive() && !(*known == identity && worker.is_idle() && worker.is_outdated())
        });
        let index = self.workers.iter().position(|(known, _)| *known == identity).unwrap_or_else(|| {
            let worker = Worker::start(identity.clone(), remote_tmp, self.replies.clone(), &self.background);
            self.workers.push((identity, worker));
            self.workers.len() - 1
        });
        &self.workers[index].1
    }
}

fn welcome(controller_vocabulary: &[u8]) -> Welcome {
    let uid = Uid::effective();
    let (enrolled_as, enrolled_by) = match Settings::load() {
        Ok(settings) => settings.map(|settings| (settings.name, settings.login_user)).unzip(),
        Err(_) => (Some(String::new()), None),
    };
    Welcome {
        enrolled_as,
        enrolled_by,
        ssh_client: std::env::var("SSH_CONNECTION").ok().and_then(|ends| Some(ends.split(' ').next()?.to_owned())),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        vocabulary: (controller_vocabulary != crate::vocabulary_sha256()).then(|| hostwright_proto::VOCABULARY.into()),
        user: User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name),
    }
}
