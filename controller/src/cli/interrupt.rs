//! Ctrl-C and SIGTERM. The controller writes its reports and exits. Each agent sees its input end, finishes its
//! changing task, and exits too.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use hostwright_common::fault::exit;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How long the farewell may wait for a terminal or pipe that is not being read.
const FAREWELL_LIMIT: Duration = Duration::from_secs(1);
/// GitLab's Docker runner waits about six seconds for a cancelled job.
const DUTY_LIMIT: Duration = Duration::from_millis(4500);

/// The signal's number, or 0. The handler itself sets it, before the watching thread wakes.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static LAST_DUTY: OnceLock<Box<dyn Fn(u8) + Send + Sync>> = OnceLock::new();

/// Held while an editor has the terminal, and so decides for itself what Ctrl-C means.
pub(super) static SHIELD: Mutex<()> = Mutex::new(());

/// `duty` gets the exit status, if a signal ends the program.
pub(super) fn before_exit(duty: impl Fn(u8) + Send + Sync + 'static) {
    LAST_DUTY.get_or_init(|| Box::new(duty));
}

/// Watches from a thread of its own, which no template or prompt can hold up.
pub(super) fn exit_on_signal() -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal.unsigned_abs() as usize)?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    // One that came between those two steps has reached only the first.
    let early = i32::try_from(RECEIVED.load(Ordering::SeqCst)).ok().filter(|signal| *signal != 0);
    std::thread::Builder::new().spawn(move || {
        let is_for_us = |signal: &i32| {
            let is_for_us = *signal == SIGTERM || SHIELD.try_lock().is_ok();
            RECEIVED.store(if is_for_us { signal.unsigned_abs() as usize } else { 0 }, Ordering::SeqCst);
            is_for_us
        };
        let signal = early.or_else(|| signals.forever().find(is_for_us));
        let status = if signal == Some(SIGINT) { exit::INTERRUPTED } else { exit::TERMINATED };
        drop(SHIELD.lock().unwrap_or_else(PoisonError::into_inner));
        hostwright_common::terminal::restore();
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

/// Does not return once a signal is ending the program. Ctrl-C also kills our children, such as a `ProxyCommand`,
/// and the failure that follows must not get to set the exit status.
pub(crate) fn yield_to_signal() {
    while RECEIVED.load(Ordering::SeqCst) != 0 {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn within(limit: Duration, work: impl FnOnce() + Send + 'static) {
    let (done, finished) = std::sync::mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        work();
        done.send(())
    });
    let _ = finished.recv_timeout(limit);
}
