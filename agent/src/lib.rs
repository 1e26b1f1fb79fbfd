//! `hostwright-agent`: runs typed tasks on a host.
//!
//! - [`launch`] starts an agent or a worker behind a pair of pipes, uploading the program if it must.
//! - `server` speaks gRPC on those pipes and hands each stream to a `session`.
//! - A `session` owns the work in flight. It runs a task on a thread of its own (`task`), in the background (`job`),
//!   or passes it to the `worker` of another user. A worker is this program again, running a session of its own.
//!   Its `looks` share a queue.
//! - `resident` is the agent that `enroll` leaves behind as a service, and `heal` is what it does there.
//! - `history` records what tasks and repairs change, and takes it back.
//! - `plans` is the host's part in a saved plan.
//! - In a `rehearsal`, a session's tasks run in a throwaway copy of the host.
//!
//! The controller shares [`HealVerb`], the wording in [`report`], the certificates' [`bundle`] and the syntax of a [`period`].

mod account;
mod debug_log;
mod heal;
mod history;
mod job;
pub mod launch;
mod looks;
pub mod period;
pub mod plans;
mod rehearsal;
mod replies;
mod resident;
mod server;
mod session;
mod stdio;
mod task;
mod worker;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use heal::runs::admission_socket;
pub use heal::verbs::Verb as HealVerb;
pub use heal::{commits, report};
pub use resident::bundle;
use tokio::net::unix::pipe::{Receiver, Sender};

/// The argument that makes either program serve gRPC on its standard input and output.
pub const SERVE_ARGUMENT: &str = "serve-stdio";
const WORK_ARGUMENT: &str = "work-stdio";
const DAEMON_ARGUMENT: &str = "serve";
const TIMED_CHECK_ARGUMENT: &str = "timed-check";
const TERMINAL_ARGUMENT: &str = "on-terminal";
/// The running program, even if its file has since been replaced.
const SELF: &str = "/proc/self/exe";

/// Runs hostwright's tasks on this host, and heals it once it is enrolled.
#[derive(Parser)]
#[command(name = "hostwright-agent", version)]
enum Role {
    #[command(flatten)]
    Steer(heal::command::Command),
    /// Check the baselines, unless a run has the host.
    #[command(name = TIMED_CHECK_ARGUMENT, hide = true)]
    TimedCheck,
    /// Look at or repair pinned tasks as this user.
    #[command(name = heal::MODULE_CALL_ARGUMENT, hide = true)]
    ModuleCall { user: String },
    /// Admit a change by a task of this user.
    #[command(name = admission_socket::SOCKET.role, hide = true)]
    Admit { uid: u32 },
    /// Add the changes of this user's task to the history.
    #[command(name = history::keeper_socket::SOCKET.role, hide = true)]
    KeepHistory { uid: u32 },
    /// Serve one controller on standard input and output.
    #[command(name = SERVE_ARGUMENT)]
    Serve {
        /// What the resident agent has let the controller in with.
        #[arg(long, hide = true)]
        credential: Option<String>,
    },
    /// Be the service that `hostwright enroll` installs.
    #[command(name = DAEMON_ARGUMENT)]
    Daemon,
    /// Run tasks for an agent that belongs to another user.
    #[command(name = WORK_ARGUMENT, hide = true)]
    Work {
        /// Switch from root to this user first.
        user: Option<String>,
        /// Standard input is a socket, and takes the replies too.
        #[arg(long, conflicts_with = "user")]
        reply_on_stdin: bool,
    },
    /// Be the first process of a rehearsal's copy.
    #[command(name = rehearsal::init::ARGUMENT, hide = true)]
    RehearsalInit { space_mib: u64, silent_mounts: Vec<PathBuf> },
    /// Run tasks in a rehearsal's copy.
    #[command(name = rehearsal::enter::ARGUMENT, hide = true)]
    RehearsalSession(rehearsal::enter::Arguments),
    /// Be systemctl in a rehearsal's copy.
    #[command(name = rehearsal::systemctl::ARGUMENT, hide = true)]
    RehearsalSystemctl { name: String, words: Vec<String> },
    /// Become another program, with a controlling terminal.
    #[command(name = TERMINAL_ARGUMENT, hide = true)]
    OnTerminal {
        terminal: PathBuf,
        program: OsString,
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
}

/// Whether this process's command line asks for the agent, in a program that also holds the controller.
pub fn is_wanted() -> bool {
    let mut arguments = std::env::args_os();
    let program = arguments.next().unwrap_or_default();
    Path::new(&program).file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with("hostwright-agent"))
        || arguments.next().is_some_and(|first| first == SERVE_ARGUMENT || first == WORK_ARGUMENT)
}

/// For its man page and its completions.
pub fn command_line() -> clap::Command {
    <Role as clap::CommandFactory>::command()
}

/// The agent's entry point.
pub fn main() -> ExitCode {
    let role = Role::parse();
    // The peer shows the end of stderr when the connection breaks. By then stderr may be closed, which is no error.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(if matches!(role, Role::Daemon) { tracing::Level::INFO } else { tracing::Level::WARN })
        .with_target(!matches!(role, Role::Daemon))
        .log_internal_errors(false)
        .without_time()
        .init();
    let served = match role {
        Role::Steer(command) => return heal::command::main(command),
        Role::TimedCheck => match heal::timed_check() {
            Ok(false) => return ExitCode::from(resident::timer::GAVE_WAY),
            checked => checked.map(drop),
        },
        Role::ModuleCall { user } => heal::serve_module_call(&user),
        Role::Admit { uid } => admission_socket::serve(uid),
        Role::KeepHistory { uid } => history::keeper_socket::serve_standard_input(uid),
        Role::Serve { credential } => {
            on_stdio(io::stdout(), async |input, output| server::serve(input, output, credential).await)
        }
        Role::Daemon => resident::daemon::run(),
        Role::Work { reply_on_stdin: true, .. } => on_stdio(io::stdin(), worker::serve),
        Role::Work { user, .. } => {
            user.as_deref().map_or(Ok(()), account::log_in).and_then(|()| on_stdio(io::stdout(), worker::serve))
        }
        Role::RehearsalInit { space_mib, silent_mounts } => rehearsal::init::run(space_mib, &silent_mounts),
        Role::RehearsalSession(arguments) => {
            rehearsal::enter::confine_self(&arguments).and_then(|()| on_stdio(io::stdout(), worker::serve))
        }
        Role::RehearsalSystemctl { name, words } => return rehearsal::systemctl::main(&name, words),
        Role::OnTerminal { terminal, program, arguments } => worker::terminal::exec(&terminal, &program, &arguments),
    };
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn on_stdio(replies: impl AsFd, serve: impl AsyncFnOnce(Receiver, Sender) -> io::Result<()>) -> io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (input, output) = stdio::take_over(replies).await?;
        serve(input, output).await
    })
}

/// What the handshake compares, so that equal builds need not exchange their vocabularies.
pub fn vocabulary_sha256() -> Vec<u8> {
    ring::digest::digest(&ring::digest::SHA256, hostwright_proto::VOCABULARY.as_bytes()).as_ref().to_vec()
}
