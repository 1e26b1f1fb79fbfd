//! Who this run is, to a host's lock and to its history.

use std::sync::LazyLock;

use hostwright_proto::{Holder, Operation};

static RUN: LazyLock<(Holder, Operation)> = LazyLock::new(|| {
    let operation = new_operation();
    let started = jiff::Timestamp::from_millisecond(operation.started).unwrap_or_default();
    let description = format!("the run of {} at {}", operator(), started.strftime("%Y-%m-%dT%H:%M:%SZ"));
    (Holder { run: operation.id.clone(), description, brief: false }, operation)
});

/// This run, as a host's lock knows it.
pub fn holder() -> Holder {
    RUN.0.clone()
}

/// This run, without what it was run from.
pub(crate) fn run_operation() -> Operation {
    RUN.1.clone()
}

pub(crate) fn new_operation() -> Operation {
    let (pipeline, job) = (variable("CI_PIPELINE_ID"), variable("CI_JOB_NAME"));
    Operation {
        id: format!("{:032x}", fastrand::u128(..)),
        started: jiff::Timestamp::now().as_millisecond(),
        operator: user_at_machine(),
        gitlab_user: variable("GITLAB_USER_LOGIN"),
        job_url: variable("CI_JOB_URL"),
        gitlab_job: if pipeline.is_empty() { String::new() } else { format!("{pipeline}/{job}") },
        ..Operation::default()
    }
}

/// Who is at this controller, for a host's log and for whoever waits for its lock.
pub fn operator() -> String {
    match variable("CI_JOB_URL") {
        url if url.is_empty() => user_at_machine(),
        url => format!("{} ({url})", user_at_machine()),
    }
}

fn user_at_machine() -> String {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let machine = nix::unistd::gethostname().unwrap_or_default();
    format!("{}@{}", user.as_deref().unwrap_or("unknown"), machine.display())
}

fn variable(name: &str) -> String {
    format!("{:.300}", std::env::var(name).unwrap_or_default())
}
