//! A playbook's program on a pseudo-terminal of its own, for one that asks its questions only there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::Duration;

use hostwright_ostext::to_os;
use nix::fcntl::OFlag;
use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::{Signal, killpg};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use nix::unistd::Pid;

use crate::door::Door;

const TICK_MS: u8 = 20;
/// How long a program has to tidy up after the hangup.
const GRACE: Duration = Duration::from_millis(200);

/// Dropping it ends a program that still runs, with its process group.
pub struct Terminal {
    master: PtyMaster,
    /// None only while it is dropped.
    child: Option<Child>,
    /// What was typed and the terminal has had no room for.
    unsent: Vec<u8>,
}

pub enum Heard {
    Output(Vec<u8>),
    Nothing,
    /// No process has the terminal open.
    Closed,
}

impl Terminal {
    /// With `echo`, what is typed shows in the output until the program turns that off.
    pub fn start(name: &str, args: &[String], folder: Option<&Path>, echo: bool, door: &Door) -> io::Result<Self> {
        // Other threads start programs too, and none of those may inherit either end.
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let own = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(ptsname_r(&master)?)?;
        let mut settings = tcgetattr(&own)?;
        settings.local_flags.set(LocalFlags::ECHO, echo);
        tcsetattr(&own, SetArg::TCSANOW, &settings)?;

        let mut command = Command::new(to_os(name));
        command.args(args.iter().map(|arg| to_os(arg)));
        command.envs(door.environment.iter().map(|(name, value)| (name, to_os(value))));
        command.stdin(own.try_clone()?).stdout(own.try_clone()?).stderr(own);
        if let Some(folder) = folder {
            command.current_dir(folder);
        }
        take_input_as_terminal(&mut command);
        Ok(Self { master, child: Some(command.spawn()?), unsent: Vec::new() })
    }

    /// The keys go out during the next calls of [`Self::listen`].
    pub fn type_in(&mut self, keys: &[u8]) {
        self.unsent.extend_from_slice(keys);
    }

    /// Waits for a moment at most.
    pub fn listen(&mut self) -> io::Result<Heard> {
        let events = if self.unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::POLLIN | PollFlags::POLLOUT };
        // An interrupted poll is only an early tick.
        let _ = poll(&mut [PollFd::new(self.master.as_fd(), events)], TICK_MS);
        if let Ok(sent) = self.master.write(&self.unsent) {
            self.unsent.drain(..sent);
        }
        let mut buffer = [0; 4096];
        match self.master.read(&mut buffer) {
            Ok(length @ 1..) => Ok(Heard::Output(buffer[..length].to_vec())),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(Heard::Nothing),
            Err(error) if error.raw_os_error() != Some(libc::EIO) => Err(error),
            _ => {
                // The poll no longer waits.
                thread::sleep(Duration::from_millis(TICK_MS.into()));
                Ok(Heard::Closed)
            }
        }
    }

    /// How the program ended, if it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.as_mut().map_or(Ok(None), Child::try_wait)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        if matches!(child.try_wait(), Ok(Some(_))) {
            return;
        }
        let group = Pid::from_raw(child.id().cast_signed());
        let _ = killpg(group, Signal::SIGHUP);
        thread::sleep(GRACE);
        let _ = killpg(group, Signal::SIGKILL);
        // A process that is stuck in the kernel must not hold the task up.
        let _ = thread::Builder::new().spawn(move || child.wait());
    }
}

/// Starts it in a new session, whose `/dev/tty` is its standard input.
#[allow(unsafe_code)]
fn take_input_as_terminal(command: &mut Command) {
    let size = libc::winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: between fork and exec it makes three system calls, and neither allocates nor locks. The pointer is to a
    // value of the closure's own.
    unsafe {
        command.pre_exec(move || {
            if libc::setsid() < 0
                || libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0) < 0
                || libc::ioctl(libc::STDIN_FILENO, libc::TIOCSWINSZ, &raw const size) < 0
            {
                return Err(io::Error::last_os_error());
            }
            Ok(())
        });
    }
}
