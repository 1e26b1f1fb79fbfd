//! Who this run is, to an enrolled host.

use std::sync::LazyLock;

use hostwright_proto::Holder;

static RUN: LazyLock<Holder> = LazyLock::new(|| {
    let started = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
    let description = format!("the run of {} at {started}", operator());
    Holder { run: format!("{:032x}", fastrand::u128(..)), description, brief: false }
});

/// This run, as a host's lock knows it.
pub fn holder() -> Holder {
    RUN.clone()
}

/// Who is at this controller, for a host's log and for whoever waits for its lock.
pub fn operator() -> String {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let machine = nix::unistd::gethostname().unwrap_or_default();
    let job = std::env::var("CI_JOB_URL").map(|url| format!(" ({url:.300})")).unwrap_or_default();
    format!("{}@{}{job}", user.as_deref().unwrap_or("unknown"), machine.display())
}
