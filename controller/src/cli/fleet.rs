//! For the commands that do one thing on every host of a pattern, with no playbook.

use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_engine::{Fleet, Options, Remote, Stop};
use hostwright_inventory::{Name, split_pattern};
use hostwright_lang::Error;
use hostwright_screen::{Paragraph, Tone};

use super::flags::{ConnectionFlags, ProjectFlags};
use super::runtime::{STOP_PATIENCE, stop_threads};
use super::session::{Purpose, Session, load_config};

/// What came of each host, in the inventory's order.
pub(super) type Results<T> = Vec<(Name, Result<T, Stop>)>;

impl Session {
    pub(super) fn for_fleet(project: &ProjectFlags, connection: &ConnectionFlags) -> Outcome<Self> {
        let mut config = load_config()?;
        connection.apply(&mut config);
        Self::open(config, project, Purpose::Run { check_mode: false })
    }

    /// Does `work` on all the hosts at once, or on as many as `forks` allows. A pattern with no host is an error.
    pub(super) fn each_host<T>(
        &self,
        pattern: &str,
        work: impl AsyncFn(&Remote) -> Result<T, Stop>,
    ) -> Outcome<Results<T>> {
        self.on_hosts(pattern, async |fleet, names| fleet.each(names, work).await)
    }

    /// Gives `work` the hosts of a pattern, and the means to reach them.
    pub(super) fn on_hosts<T>(&self, pattern: &str, work: impl AsyncFnOnce(&Fleet, &[Name]) -> T) -> Outcome<T> {
        let config = &self.project.config;
        let (mut hosts, mut world) = self.hosts(false)?;
        let folder =
            config.path(Setting::PlaybookDir).unwrap_or_else(|| hostwright_common::paths::absolute(".".as_ref()));
        hosts.move_to(&mut world, &folder);
        let names = hosts.select(&world, &split_pattern(pattern))?;
        if names.is_empty() {
            let error = Error::new(format!("no host matches '{pattern}'"));
            return Err(Fault::failed(
                error.hint("name the inventory with -i; `hostwright inventory --graph` shows it"),
            ));
        }

        let mut options = Options::default();
        let (io, connections) = self.prepare_connections(&mut options)?;
        let fleet = Fleet { world: Arc::new(world), options, connections, screen: self.screen.clone() };
        let done = io.block_on(work(&fleet, &names));
        stop_threads(vec![io], STOP_PATIENCE);
        Ok(done)
    }

    /// Names the hosts that failed or could not be reached, on standard error, and gives the exit status for them.
    pub(super) fn report_stops<T>(&self, results: &Results<T>) -> u8 {
        let mut status = exit::OK;
        for (host, stop) in results.iter().filter_map(|(host, result)| Some((host, result.as_ref().err()?))) {
            let (text, least) = match stop {
                Stop::Failed(error) => (format!("failed: {}", error.report()), exit::HOSTS_FAILED),
                Stop::Unreachable(cause) => (format!("unreachable: {cause}"), exit::HOSTS_UNREACHABLE),
            };
            self.screen.complain_with(&Paragraph::after(Tone::Failed, format!("{host}: "), text));
            status = status.max(least);
        }
        status
    }
}
