//! Starts the timed checks, one at a time.

use std::convert::Infallible;
use std::fs::{File, TryLockError};
use std::io;
use std::time::Duration;

use super::{child, paths};

const FIRST_CHECK_WITHIN: Duration = Duration::from_secs(10);
/// The exit status of a check that found the host locked.
pub(crate) const GAVE_WAY: u8 = 75;

pub(super) async fn run(interval: Duration) -> Infallible {
    tokio::time::sleep(interval.min(FIRST_CHECK_WITHIN).mul_f64(fastrand::f64())).await;
    let mut last_trouble = None;
    loop {
        let checked = check().await;
        // Otherwise frequent runs could keep every check away.
        let wait = if matches!(checked, Ok(false)) { interval.min(FIRST_CHECK_WITHIN) } else { interval };
        let trouble = checked.err().map(|error| error.to_string());
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != last_trouble) {
            tracing::warn!("the timed check failed: {trouble}");
        }
        last_trouble = trouble;
        // Hosts that started together drift apart, and none waits longer than it was told to.
        tokio::time::sleep(wait.mul_f64(1.0 - fastrand::f64() / 5.0)).await;
    }
}

/// Returns false if something else had the host.
async fn check() -> io::Result<bool> {
    let Some(turn) = take_turn()? else { return Ok(false) };
    // As its standard input the lock lasts as long as the child, which may outlive this daemon.
    let mut child = child::command(crate::TIMED_CHECK_ARGUMENT)?.stdin(turn).spawn()?;
    let status = child.wait().await?;
    match status.code() {
        Some(0) => Ok(true),
        code if code == Some(GAVE_WAY.into()) => Ok(false),
        _ => Err(io::Error::other(status.to_string())),
    }
}

/// None while a timed check runs.
pub(super) fn take_turn() -> io::Result<Option<File>> {
    let file = paths::lock_file("timer.lock")?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
