//! Questions for the person at the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};

use nix::sys::termios::{self, LocalFlags, SetArg, Termios};

/// Held for a whole question, so that hosts running side by side ask one after another.
static TURN: Mutex<()> = Mutex::new(());
/// The settings to put back while echo is off.
static MUTED: Mutex<Option<(File, Termios)>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    Shown,
    Hidden,
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// Asks on the controlling terminal. Fails at once where there is none.
pub fn ask(question: &str, echo: Echo) -> io::Result<String> {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mut terminal = File::options().read(true).write(true).open("/dev/tty")?;
    if echo == Echo::Hidden {
        let saved = termios::tcgetattr(&terminal)?;
        let mut muted = saved.clone();
        muted.local_flags.remove(LocalFlags::ECHO);
        muted.local_flags.insert(LocalFlags::ECHONL);
        *MUTED.lock().unwrap_or_else(PoisonError::into_inner) = Some((terminal.try_clone()?, saved));
        termios::tcsetattr(&terminal, SetArg::TCSANOW, &muted)?;
    }
    let answer = terminal.write_all(question.as_bytes()).and_then(|()| read_answer(BufReader::new(&terminal)));
    restore();
    answer
}

/// Asks on the terminal if there is one, and otherwise takes a line of standard input, as `-k` does in a pipeline.
pub fn ask_or_read(question: &str, echo: Echo) -> io::Result<String> {
    if is_interactive() && File::open("/dev/tty").is_ok() {
        return ask(question, echo);
    }
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let _ = writeln!(io::stderr(), "{question}");
    read_answer(io::stdin().lock())
}

/// Turns echo back on. An interrupted run calls this before it exits.
pub fn restore() {
    if let Some((terminal, saved)) = MUTED.lock().unwrap_or_else(PoisonError::into_inner).take() {
        let _ = termios::tcsetattr(&terminal, SetArg::TCSANOW, &saved);
    }
}

fn read_answer(input: impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or_else(|| Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the input ended")))
}

pub fn is_asking() -> bool {
    TURN.try_lock().is_err()
}
