//! `plan --rehearse`: a session's tasks run in a throwaway copy of the host.
//!
//! Root's session owns the `copy`. A session of another user passes its requests on to a worker that is root.
//!
//! - `init` is the copy's first process. It lays out the namespaces and mounts, which end with it.
//! - `enter` starts an ordinary session in there, under the `cgroup`'s caps and the `seccomp` filter.
//!   That filter lets `sockets` decide who has a network.
//! - `changes` finds what a task has done to the copy's files, and `side_effects` puts that in its outcome.
//! - `systemctl` stands in for the real one, and tells `units` what was to be started or stopped.

mod cgroup;
mod changes;
mod copy;
pub(crate) mod enter;
pub(crate) mod init;
mod seccomp;
mod side_effects;
mod sockets;
pub(crate) mod systemctl;
mod units;

use std::fmt::Display;
use std::io;

use copy::Copy;
use hostwright_proto::run::Place;
use hostwright_proto::{Outcome, Rehearse, Request, reply, request};
use nix::unistd::Uid;
use tokio_util::task::TaskTracker;

use crate::replies::Replies;
use crate::worker::Worker;

/// Where the requests of a session that rehearses go.
pub(crate) enum Rehearsal {
    Own(Box<Copy>),
    OfRoot(Worker),
    Refused(String),
}

impl Rehearsal {
    /// Answers the request, whatever comes of it.
    pub(crate) async fn start(id: u64, mut wanted: Rehearse, replies: &Replies, work: &TaskTracker) -> Self {
        wanted.login.get_or_insert_with(enter::own_login);
        let started = match wanted.root.take() {
            Some(root) => {
                let worker = Worker::start(root, None, replies.clone(), work);
                worker.submit(Request { id, r#become: None, kind: Some(request::Kind::Rehearse(wanted)) }).await;
                return Self::OfRoot(worker);
            }
            None if Uid::effective().is_root() => Copy::make(wanted, replies.clone(), work).await,
            None => Err(io::Error::other("it takes root")),
        };
        match started {
            Ok((copy, warnings)) => {
                replies.send(id, reply::Kind::Outcome(Outcome { warnings, ..Outcome::default() })).await;
                Self::Own(Box::new(copy))
            }
            Err(cause) => {
                replies.fail(id, cause.to_string()).await;
                Self::Refused(cause.to_string())
            }
        }
    }

    /// Gives a request back only if it cannot change the host.
    pub(crate) async fn serve(&mut self, request: Request, replies: &Replies) -> Option<Request> {
        match (route(&request), self) {
            (Route::Host, _) => return Some(request),
            (Route::WithItsTask, Self::OfRoot(worker)) if worker.is_serving(request.id) => worker.submit(request).await,
            (Route::WithItsTask, Self::Own(copy)) if copy.is_serving(request.id) => copy.submit(request).await,
            (Route::WithItsTask, _) => return Some(request),
            (Route::Copy, Self::OfRoot(worker)) => worker.submit(request).await,
            (Route::Copy, Self::Own(copy)) => copy.submit(request).await,
            (Route::Copy, Self::Refused(cause)) => replies.fail(request.id, cause.as_str()).await,
            (Route::Nowhere, _) => replies.fail(request.id, "a rehearsal does not serve this request").await,
        }
        None
    }

    /// Throws the copy away, with whatever still runs there.
    pub(crate) async fn end(self) {
        match self {
            Self::Own(copy) => copy.discard().await,
            Self::OfRoot(worker) => worker.retire().await,
            Self::Refused(_) => {}
        }
    }
}

#[derive(Debug, PartialEq)]
enum Route {
    Host,
    Copy,
    WithItsTask,
    Nowhere,
}

fn route(request: &Request) -> Route {
    match &request.kind {
        Some(request::Kind::Hello(_)) => Route::Host,
        Some(request::Kind::Run(run)) if run.place() == Place::Host && run.preview && run.job.is_none() => Route::Host,
        Some(request::Kind::Run(_) | request::Kind::JobQuery(_)) => Route::Copy,
        Some(request::Kind::Cancel(_) | request::Kind::BlobChunk(_)) => Route::WithItsTask,
        _ => Route::Nowhere,
    }
}

/// Says which step of making the copy has failed.
trait Step<T> {
    fn cannot(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn cannot(self, what: impl Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("cannot {what}: {}", error.into())))
    }
}

#[cfg(test)]
mod tests {
    use hostwright_proto::{Enroll, Job, JobQuery, Pin, Run};

    use super::*;

    #[test]
    fn only_a_preview_may_go_to_the_host() {
        let run = |place: Place, preview, job| {
            request::Kind::Run(Run { place: place.into(), preview, job, ..Run::default() })
        };
        for (kind, expected) in [
            (run(Place::Host, true, None), Route::Host),
            (run(Place::Host, false, None), Route::Copy),
            (run(Place::Host, true, Some(Job::default())), Route::Copy),
            (run(Place::Copy, true, None), Route::Copy),
            (request::Kind::JobQuery(JobQuery::default()), Route::Copy),
            (request::Kind::Pin(Pin::default()), Route::Nowhere),
            (request::Kind::Enroll(Enroll::default()), Route::Nowhere),
            (request::Kind::Rehearse(Rehearse::default()), Route::Nowhere),
        ] {
            assert_eq!(route(&Request { kind: Some(kind.clone()), ..Request::default() }), expected, "{kind:?}");
        }
    }
}
