//! The filter on the copy's system calls, for the two things that namespaces leave open.
//!
//! Keys belong to a user whatever the namespace, so their calls are refused. A call for a socket other than a Unix one
//! waits for a [`Listener`] outside.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc::{self, sock_filter};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// `AUDIT_ARCH_*`: the machine's number in ELF, with the bits for 64-bit and little-endian.
const ARCHITECTURE: u32 =
    0xc000_0000 | if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 } as u32;
/// Places in `seccomp_data`.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
const FIRST_ARGUMENT_AT: u32 = 16;

pub(super) struct Listener(OwnedFd);

/// A call of `socket` that waits for its answer.
pub(super) struct Call {
    id: u64,
    /// As the host numbers it.
    pub(super) thread: u32,
    pub(super) family: i32,
    /// With its flags.
    pub(super) kind: i32,
    pub(super) protocol: i32,
}

pub(super) enum Answer {
    /// The kernel makes it, in the copy's namespace.
    Proceed,
    Give(OwnedFd),
    Refuse(i32),
}

fn program() -> Vec<sock_filter> {
    let instruction = |code: u32, k, jt, jf| sock_filter { code: code as u16, k, jt, jf };
    let load = |at| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, at, 0, 0);
    let skip_if = |value| instruction(libc::BPF_JMP | libc::BPF_JEQ, value, 1, 0);
    let skip_unless = |value| instruction(libc::BPF_JMP | libc::BPF_JEQ, value, 0, 1);
    let end = |action| instruction(libc::BPF_RET, action, 0, 0);
    let (allow, missing) = (end(libc::SECCOMP_RET_ALLOW), end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32));

    // The numbers of a 32-bit program's calls mean other things. It has no network.
    let mut program = vec![load(ARCHITECTURE_AT), skip_if(ARCHITECTURE), allow, load(NUMBER_AT)];
    for call in [libc::SYS_add_key, libc::SYS_request_key, libc::SYS_keyctl] {
        program.extend([skip_unless(call as u32), missing]);
    }
    program.extend([skip_if(libc::SYS_socket as u32), allow]);
    program.extend([load(FIRST_ARGUMENT_AT), skip_unless(libc::AF_UNIX as u32), allow]);
    program.push(end(libc::SECCOMP_RET_USER_NOTIF));
    program
}

/// Puts this thread under the filter for good, with all that it starts.
pub(super) fn confine_thread() -> io::Result<Listener> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let mut program = program();
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads the program, which outlives the call.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    let descriptor = Errno::result(result)? as i32;
    // SAFETY: the call has made this descriptor, and nothing else has it.
    Ok(Listener(unsafe { OwnedFd::from_raw_fd(descriptor) }))
}

impl Listener {
    /// `None` when the last process under the filter has gone.
    pub(super) fn next(&self) -> Option<Call> {
        loop {
            let mut waited = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
            match poll(&mut waited, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                Ok(_) if waited[0].revents()?.contains(PollFlags::POLLIN) => {}
                _ => return None,
            }
            let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
            let mut asked = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
            // SAFETY: the request writes one `seccomp_notif`, whose size is a part of its number.
            let result = unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut asked) };
            match Errno::result(result) {
                Ok(_) => {
                    let [family, kind, protocol, ..] = asked.data.args.map(|argument| argument as i32);
                    return Some(Call { id: asked.id, thread: asked.pid, family, kind, protocol });
                }
                // A signal has come between.
                Err(Errno::ENOENT | Errno::EINTR) => {}
                Err(_) => return None,
            }
        }
    }

    pub(super) fn answer(&self, call: &Call, answer: Answer) {
        let mut response = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
        match answer {
            Answer::Proceed => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Answer::Refuse(error) => response.error = -error,
            Answer::Give(socket) => match self.hand_over(call, &socket) {
                Ok(descriptor) => response.val = descriptor.into(),
                Err(error) => response.error = -(error as i32),
            },
        }
        // SAFETY: the request reads one `seccomp_notif_resp`. It fails only if the caller no longer waits.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }

    /// Gives the socket's number in the caller.
    fn hand_over(&self, call: &Call, socket: &OwnedFd) -> Result<i32, Errno> {
        let newfd_flags = if call.kind & libc::SOCK_CLOEXEC == 0 { 0 } else { libc::O_CLOEXEC as u32 };
        let srcfd = socket.as_raw_fd() as u32;
        let added = libc::seccomp_notif_addfd { id: call.id, flags: 0, srcfd, newfd: 0, newfd_flags };
        // SAFETY: the request reads one `seccomp_notif_addfd`.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const added) })
    }
}
