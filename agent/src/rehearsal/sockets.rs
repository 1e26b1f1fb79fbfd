//! Who in the copy has a network.
//!
//! Every process there is in a namespace with only a loopback interface. One that may fetch is handed TCP and UDP
//! sockets that were made on the host. So it never sees the host's abstract sockets, and cannot change any setting.

use std::fs;
use std::num::NonZero;

use nix::libc::{self, AF_INET, AF_INET6, AF_NETLINK};
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, socket_with};

use super::seccomp::{Answer, Call, Listener};

/// What is left of a socket's type without its flags.
const TYPE_MASK: i32 = 0xf;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Network {
    Loopback,
    Host,
}

#[derive(Debug, PartialEq)]
enum Origin {
    Copy,
    Host,
    /// With this error.
    Nowhere(i32),
}

/// Returns when the session and all that it started have ended.
pub(super) fn serve(listener: &Listener, network: Network) {
    while let Some(call) = listener.next() {
        let may_fetch = network == Network::Host && !is_in_package_script(call.thread);
        let answer = match origin(call.family, call.kind & TYPE_MASK, call.protocol, may_fetch) {
            Origin::Copy => Answer::Proceed,
            Origin::Host => open_on_host(&call),
            Origin::Nowhere(error) => Answer::Refuse(error),
        };
        listener.answer(&call, answer);
    }
}

/// To ask for a rarer socket would have the host's kernel load a module, and some are not in any namespace.
fn origin(family: i32, kind: i32, protocol: i32, may_fetch: bool) -> Origin {
    match (family, kind, protocol) {
        (AF_INET | AF_INET6, libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP)
        | (AF_INET | AF_INET6, libc::SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {
            if may_fetch {
                Origin::Host
            } else {
                Origin::Copy
            }
        }
        (AF_INET | AF_INET6, _, libc::IPPROTO_ICMP | libc::IPPROTO_ICMPV6 | libc::IPPROTO_RAW) => Origin::Copy,
        // It shows the host's addresses and routes. To change them takes a capability that the copy lacks.
        (AF_NETLINK, _, libc::NETLINK_ROUTE) => Origin::Host,
        (AF_INET | AF_INET6 | AF_NETLINK, ..) => Origin::Nowhere(libc::EPROTONOSUPPORT),
        _ => Origin::Nowhere(libc::EAFNOSUPPORT),
    }
}

fn open_on_host(call: &Call) -> Answer {
    let (family, kind) =
        (AddressFamily::from_raw(call.family as u16), SocketType::from_raw((call.kind & TYPE_MASK) as u32));
    let mut flags = SocketFlags::CLOEXEC;
    flags.set(SocketFlags::NONBLOCK, call.kind & libc::SOCK_NONBLOCK != 0);
    match socket_with(family, kind, flags, NonZero::new(call.protocol as u32).map(Protocol::from_raw)) {
        Ok(socket) => Answer::Give(socket),
        Err(error) => Answer::Refuse(error.raw_os_error()),
    }
}

/// A package's script is a command like any other. With a network it might migrate the host's real database.
fn is_in_package_script(mut process: u32) -> bool {
    while process > 1 && process != std::process::id() {
        let read = |name| {
            String::from_utf8_lossy(&fs::read(format!("/proc/{process}/{name}")).unwrap_or_default()).into_owned()
        };
        if read("environ").split('\0').any(|variable| variable.starts_with("DPKG_MAINTSCRIPT_NAME="))
            || read("cmdline").contains("/rpm-tmp.")
        {
            return true;
        }
        let parent = read("status").lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
        process = parent.unwrap_or_default();
    }
    // What has left its session behind is a daemon, and no part of a download.
    process != std::process::id()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fetch_gets_a_socket_that_can_send() {
        use libc::*;
        for (family, kind, protocol, of_command, of_fetch) in [
            (AF_INET, SOCK_STREAM, 0, Origin::Copy, Origin::Host),
            (AF_INET6, SOCK_DGRAM, IPPROTO_UDP, Origin::Copy, Origin::Host),
            (AF_INET, SOCK_RAW, IPPROTO_ICMP, Origin::Copy, Origin::Copy),
            (AF_INET, SOCK_STREAM, IPPROTO_SCTP, Origin::Nowhere(EPROTONOSUPPORT), Origin::Nowhere(EPROTONOSUPPORT)),
            (AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, Origin::Host, Origin::Host),
            (
                AF_NETLINK,
                SOCK_RAW,
                NETLINK_NETFILTER,
                Origin::Nowhere(EPROTONOSUPPORT),
                Origin::Nowhere(EPROTONOSUPPORT),
            ),
            (AF_VSOCK, SOCK_STREAM, 0, Origin::Nowhere(EAFNOSUPPORT), Origin::Nowhere(EAFNOSUPPORT)),
        ] {
            assert_eq!(
                [false, true].map(|may_fetch| origin(family, kind, protocol, may_fetch)),
                [of_command, of_fetch]
            );
        }
    }
}
