//! The verbs of `heal`, as both command lines have them.

use std::time::Duration;

use clap::{Args, Subcommand};
use hostwright_proto::steer;

/// `H` is the arguments that choose the hosts.
#[derive(Subcommand)]
pub enum Verb<H: Args> {
    /// Check now, and repair what may be repaired.
    Now(H),
    /// Only report for a while.
    Pause {
        #[command(flatten)]
        hosts: H,
        /// How long
        #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = crate::period::parse)]
        period: Duration,
        /// Pause just this file, folder or unit. May be given again
        #[arg(long, value_name = "PATH|UNIT")]
        only: Vec<String>,
        /// Why, for whoever reads `status`
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a pause.
    Resume {
        #[command(flatten)]
        hosts: H,
        /// Also heal again what runs have suspended, and what the healer has given up
        #[arg(long)]
        suspended: bool,
        /// Just this file, folder or unit. May be given again
        #[arg(long, value_name = "PATH|UNIT")]
        only: Vec<String>,
    },
    /// Show what drifted and what was done.
    Log {
        #[command(flatten)]
        hosts: H,
        /// How many of the last lines
        #[arg(short = 'n', long, default_value_t = 100)]
        lines: u32,
    },
    /// Forget baselines. Nothing is undone.
    Unpin {
        #[command(flatten)]
        hosts: H,
        /// The baselines [default: the host's only one]
        #[arg(value_name = "NAME")]
        baselines: Vec<String>,
        /// Every baseline
        #[arg(long, conflicts_with = "baselines")]
        all: bool,
    },
}

impl<H: Args> Verb<H> {
    pub fn into_request(self) -> (H, steer::Verb) {
        match self {
            Self::Now(hosts) => (hosts, steer::Verb::Now(steer::Now::default())),
            Self::Pause { hosts, period, only, reason } => {
                let (seconds, reason) = (period.as_secs().max(1), reason.unwrap_or_default());
                (hosts, steer::Verb::Pause(steer::Pause { seconds, only, reason }))
            }
            Self::Resume { hosts, suspended, only } => (hosts, steer::Verb::Resume(steer::Resume { suspended, only })),
            Self::Log { hosts, lines } => (hosts, steer::Verb::Log(steer::Log { lines })),
            Self::Unpin { hosts, baselines, all } => (hosts, steer::Verb::Unpin(steer::Unpin { baselines, all })),
        }
    }
}
