//! Ctrl-C and SIGTERM. The controller writes its reports and exits. Each agent sees its input end, finishes its
//! changing task, and exits too.

use std::io::{self, Write};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::fault::exit;

/// How long the farewell may wait for a terminal or pipe that is not being read.
const FAREWELL_LIMIT: Duration = Duration::from_millis(200);
/// GitLab's Docker runner waits about six seconds for a cancelled job.
const DUTY_LIMIT: Duration = Duration::from_millis(4500);

static LAST_DUTY: OnceLock<Box<dyn Fn(u8) + Send + Sync>> = OnceLock::new();

/// Held while an editor has the terminal, and so decides for itself what Ctrl-C means.
pub(super) static SHIELD: Mutex<()> = Mutex::new(());

/// `duty` gets the exit status, if a signal ends the program.
pub(super) fn before_exit(duty: impl Fn(u8) + Send + Sync + 'static) {
    LAST_DUTY.get_or_init(|| Box::new(duty));
}

/// Watches from a thread of its own, which no template or prompt can hold up.
pub(super) fn exit_on_signal() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    std::thread::Builder::new().spawn(move || {
        let status = runtime.block_on(async {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => if SHIELD.try_lock().is_ok() { break exit::INTERRUPTED },
                    _ = terminate.recv() => break exit::TERMINATED,
                }
            }
        });
        drop(SHIELD.lock().unwrap_or_else(PoisonError::into_inner));
        crate::terminal::restore();
        if let Some(duty) = LAST_DUTY.get() {
            within(DUTY_LIMIT, move || duty(status));
        }
        within(FAREWELL_LIMIT, || {
            super::screen().close_section();
            let _ = writeln!(
                io::stderr(),
                "\n[ERROR]: Interrupted. A host that was in the middle of a change will finish it."
            );
        });
        std::process::exit(status.into())
    })?;
    Ok(())
}

fn within(limit: Duration, work: impl FnOnce() + Send + 'static) {
    let (done, finished) = std::sync::mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        work();
        done.send(())
    });
    let _ = finished.recv_timeout(limit);
}
