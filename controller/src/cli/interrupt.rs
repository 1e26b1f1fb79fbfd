//! Ctrl-C. The controller just exits: each agent sees its input end, finishes its changing task, and exits too.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::fault::exit;

/// How long the farewell may wait for a terminal or pipe that is not being read.
const FAREWELL_LIMIT: Duration = Duration::from_millis(200);

/// Held while an editor has the terminal, and so decides for itself what Ctrl-C means.
pub(super) static SHIELD: Mutex<()> = Mutex::new(());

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
                    _ = interrupt.recv() => if SHIELD.try_lock().is_ok() { break i32::from(exit::INTERRUPTED) },
                    _ = terminate.recv() => break 128 + SignalKind::terminate().as_raw_value(),
                }
            }
        });
        drop(SHIELD.lock().unwrap_or_else(PoisonError::into_inner));
        crate::terminal::restore();
        let (said, heard) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let _ = writeln!(
                io::stderr(),
                "\n[ERROR]: Interrupted. A host that was in the middle of a change will finish it."
            );
            said.send(())
        });
        let _ = heard.recv_timeout(FAREWELL_LIMIT);
        std::process::exit(status)
    })?;
    Ok(())
}
