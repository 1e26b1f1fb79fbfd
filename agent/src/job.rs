//! Tasks that run in the background (`async`). A job's state is a file, so a later run can ask about it too.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hostwright_host::files::draft::Draft;
use hostwright_proto::{Job, JobQuery, JobState, Run, reply};
use prost::Message;

use crate::heal::runs::Visit;
use crate::replies::Replies;
use crate::task;

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) async fn run(id: u64, job: Job, mut run: Run, replies: Replies, visit: Arc<Visit>) {
    let started = path_of(&job).and_then(|path| {
        let state = JobState { results_file: path.display().to_string(), ..JobState::default() };
        store(&path, &state).map(|()| (path, state))
    });
    let (path, mut state) = match started {
        Ok(started) => started,
        Err(error) => return replies.fail(id, format!("cannot keep the job in {}: {error}", job.folder)).await,
    };
    (run.live_output, run.debug_log) = (false, false);
    let (_handle, task) = task::prepare(id, run, replies.clone(), Default::default());
    let Some(task) = task.announced(visit).await else {
        return replies.fail(id, "a bug in hostwright stopped the job").await;
    };
    replies.send(id, reply::Kind::JobState(state.clone())).await;

    let deadline = task.deadline();
    let outcome = task.run().await;
    state.timed_out = outcome.failed && deadline.is_some_and(|deadline| Instant::now() >= deadline);
    state.outcome = Some(outcome);
    if let Err(error) = store(&path, &state) {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
}

pub(crate) async fn answer(id: u64, query: JobQuery, replies: Replies) {
    match look_up(query).await {
        Ok(state) => replies.send(id, reply::Kind::JobState(state)).await,
        Err(error) if error.kind() == io::ErrorKind::NotFound => replies.fail(id, "could not find job").await,
        Err(error) => replies.fail(id, format!("cannot read the job's file: {error}")).await,
    }
}

async fn look_up(query: JobQuery) -> io::Result<JobState> {
    let path = path_of(&query.job.unwrap_or_default())?;
    if query.forget {
        fs::remove_file(&path)?;
        return Ok(JobState { results_file: path.display().to_string(), ..JobState::default() });
    }
    let asked = Instant::now();
    loop {
        let state = JobState::decode(fs::read(&path)?.as_slice())?;
        if state.outcome.is_some() || asked.elapsed() >= Duration::from_millis(query.wait_ms) {
            return Ok(state);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn path_of(job: &Job) -> io::Result<PathBuf> {
    if Path::new(&job.id).file_name().is_none_or(|name| name != job.id.as_str()) {
        return Err(io::ErrorKind::NotFound.into());
    }
    let folder = match Path::new(&job.folder).strip_prefix("~") {
        Ok(rest) => std::env::home_dir().ok_or_else(|| io::Error::other("this user has no home"))?.join(rest),
        Err(_) => PathBuf::from(&job.folder),
    };
    Ok(folder.join(&job.id))
}

fn store(path: &Path, state: &JobState) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut draft = Draft::of(path, 0o600)?;
    draft.file().write_all(&state.encode_to_vec())?;
    draft.replace()
}
