//! Whether this thread is working out tasks that may never run, as look-ahead does. Such work must leave no trace.

use std::cell::Cell;

use hostwright_lang::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Guessing {
    No,
    Yes,
    /// Something was refused, so what has been worked out since is not what the real task will see.
    Halted,
}

thread_local! {
    static GUESSING: Cell<Guessing> = const { Cell::new(Guessing::No) };
}

/// `work` must not wait, so that nothing else runs on its thread meanwhile.
pub fn guess<T>(work: impl FnOnce() -> T) -> T {
    let before = GUESSING.replace(Guessing::Yes);
    let done = work();
    GUESSING.set(before);
    done
}

pub fn is_guessing() -> bool {
    GUESSING.get() != Guessing::No
}

pub fn is_halted() -> bool {
    GUESSING.get() == Guessing::Halted
}

/// Comes before what only a real task may do. A guess ends there, even if the error is passed over.
pub fn refuse_guess() -> Result<()> {
    if !is_guessing() {
        return Ok(());
    }
    GUESSING.set(Guessing::Halted);
    Err(Error::new("a look ahead has no effects"))
}
