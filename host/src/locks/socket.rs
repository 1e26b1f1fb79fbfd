//! One lock, as a name among Linux's abstract sockets.
//!
//! Every user can bind such a name, it needs no file, and the kernel frees it when its holder ends. A task that finds
//! it taken connects to it. That tells it who the holder is, and wakes it when the holder lets go.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::{Duration, Instant};

use hostwright_proto::ChecksumAlgorithm::Sha256;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr, sockopt};

use super::Lock;
use super::holder::{Holder, Standing};
use crate::Context;
use crate::failure::{Result, refuse};
use crate::files::checksum;

/// Any user can sit on a name, so a lock has further ones to move to.
const NAMES: u8 = 4;
/// How long a name may be bound with nobody to ask. A real holder listens at once.
const SILENCE: Duration = Duration::from_secs(2);
/// How long to wait for an ordinary user who holds something other than a path. What they can do there is brief.
const BRIEF: Duration = Duration::from_secs(10);
const NOTICE_AFTER: Duration = Duration::from_secs(5);
const TICK_MS: u8 = 100;
const LONGEST_BACKOFF: Duration = Duration::from_millis(40);

enum Turn {
    Taken(OwnedFd),
    /// A task that started us holds it, and waits for us.
    Inherited,
    Squatted,
}

/// `None` if the task may go on without holding it.
pub(super) fn acquire(lock: &Lock, patience: Duration, context: &Context) -> Result<Option<OwnedFd>> {
    for number in 0..NAMES {
        match (Waiter { lock, patience, context, since: Instant::now(), has_noticed: false }).take(number)? {
            Turn::Taken(socket) => return Ok(Some(socket)),
            Turn::Inherited => return Ok(None),
            Turn::Squatted => {}
        }
    }
    Ok(None)
}

pub(super) fn address(lock: &Lock, number: u8) -> nix::Result<UnixAddr> {
    let name = match lock {
        Lock::Named(name) => name.as_bytes(),
        Lock::Path(path) => path.as_os_str().as_bytes(),
    };
    UnixAddr::new_abstract(format!("hostwright/lock/{}/{number}", checksum::of_bytes(name, Sha256)).as_bytes())
}

fn new_socket() -> nix::Result<OwnedFd> {
    socket::socket(AddressFamily::Unix, SockType::Stream, SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK, None)
}

struct Waiter<'a> {
    lock: &'a Lock,
    patience: Duration,
    context: &'a Context<'a>,
    since: Instant,
    has_noticed: bool,
}

impl Waiter<'_> {
    fn take(mut self, number: u8) -> Result<Turn> {
        let cannot = |error: Errno| format!("cannot take the task's lock: {error}");
        let address = address(self.lock, number).map_err(cannot)?;
        let (mut last_heard, mut backoff) = (Instant::now(), Duration::from_micros(100));
        loop {
            let socket = new_socket().map_err(cannot)?;
            match socket::bind(socket.as_raw_fd(), &address) {
                Ok(()) => {
                    socket::listen(&socket, Backlog::MAXCONN).map_err(cannot)?;
                    return Ok(Turn::Taken(socket));
                }
                Err(Errno::EADDRINUSE) => {}
                Err(error) => return Err(cannot(error).into()),
            }
            if socket::connect(socket.as_raw_fd(), &address).is_ok() {
                let holder = Holder::from(socket::getsockopt(&socket, sockopt::PeerCredentials).map_err(cannot)?);
                if let Some(turn) = self.wait_for(&holder, &socket)? {
                    return Ok(turn);
                }
                last_heard = Instant::now();
            } else if last_heard.elapsed() > SILENCE {
                return Ok(Turn::Squatted);
            }
            // All who waited have been woken, and only one can win.
            thread::sleep(backoff);
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    /// `None` once the holder has let go.
    fn wait_for(&mut self, holder: &Holder, connection: &OwnedFd) -> Result<Option<Turn>> {
        let standing = holder.standing(self.lock);
        loop {
            let waited = self.since.elapsed();
            match (standing, self.lock) {
                (Standing::Ancestor, _) => return Ok(Some(Turn::Inherited)),
                (Standing::Outsider, _) => return Ok(Some(Turn::Squatted)),
                (Standing::OtherUser, Lock::Named(_)) if waited > BRIEF => return Ok(Some(Turn::Squatted)),
                (Standing::OtherUser, Lock::Path(path)) if waited > self.patience => {
                    refuse!("{holder} has had {} for over {} seconds", path.display(), self.patience.as_secs())
                }
                _ if self.context.link.cancelled() => {
                    refuse!("the task was cancelled, or its timeout passed, while it waited for {holder}")
                }
                _ => {}
            }
            if waited > NOTICE_AFTER && !std::mem::replace(&mut self.has_noticed, true) {
                self.context.link.notice(&format!("waiting for another task that works on the same thing: {holder}"));
            }
            // Nothing is ever sent, so only the end of the connection counts.
            if poll(&mut [PollFd::new(connection.as_fd(), PollFlags::empty())], TICK_MS) == Ok(1) {
                return Ok(None);
            }
        }
    }
}
