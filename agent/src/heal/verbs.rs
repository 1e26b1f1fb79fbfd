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
    },
    /// End a pause, and heal again what was suspended or given up.
    Resume(H),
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
            Self::Now(hosts) => (hosts, steer::Verb::Now(steer::Now {})),
            Self::Pause { hosts, period } => {
                (hosts, steer::Verb::Pause(steer::Pause { seconds: period.as_secs().max(1) }))
            }
            Self::Resume(hosts) => (hosts, steer::Verb::Resume(steer::Resume {})),
            Self::Log { hosts, lines } => (hosts, steer::Verb::Log(steer::Log { lines })),
            Self::Unpin { hosts, baselines, all } => (hosts, steer::Verb::Unpin(steer::Unpin { baselines, all })),
        }
    }
}
