//! The service's one lasting process. It only waits and starts children, so it stays small, and no check or task can
//! stall it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use sd_notify::NotifyState;

use super::listener::Listener;
use super::settings::{self, Settings};
use super::{paths, timer};

/// What `systemctl status` shows while all is well.
pub(super) const HEALTHY: &str = "running";
const LISTEN_RETRY: Duration = Duration::from_secs(10);

/// Returns only if it cannot start. SIGTERM ends it at once; its children finish what they are changing.
pub(crate) fn run() -> io::Result<()> {
    let missing = || io::Error::other(format!("this host is not enrolled: there is no {}", settings::FILE));
    let settings = Settings::load()?.ok_or_else(missing)?;
    paths::make_folders()?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let admissions = crate::heal::runs::admission_socket::SOCKET.open()?;
        let history = crate::history::keeper_socket::SOCKET.open()?;
        tokio::select! {
            never = timer::run(settings.heal_every) => match never {},
            never = listen(settings.listen) => match never {},
            never = admissions => match never {},
            never = history => match never {},
            never = feed_watchdog() => match never {},
        }
    })
}

/// A port that is taken, or a damaged certificate, must not stop the checks.
async fn listen(port: Option<u16>) -> Infallible {
    let mut last_trouble = String::new();
    loop {
        let trouble = match port.map(Listener::open).transpose() {
            Ok(listener) => {
                announce(HEALTHY);
                return match listener {
                    Some(listener) => listener.serve().await,
                    None => std::future::pending().await,
                };
            }
            Err(error) => error.to_string(),
        };
        if trouble != last_trouble {
            tracing::error!("{trouble}");
            announce(&trouble);
            last_trouble = trouble;
        }
        tokio::time::sleep(LISTEN_RETRY).await;
    }
}

fn announce(status: &str) {
    notify(&[NotifyState::Status(status), NotifyState::Ready]);
}

async fn feed_watchdog() -> Infallible {
    let Some(limit) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(limit / 3).await;
        notify(&[NotifyState::Watchdog]);
    }
}

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("cannot reach systemd: {error}");
    }
}
