//! Asking the kernel about its routes, as `ip route` does. Nothing is sent to the network.

use std::fs::File;
use std::io::{Read, Write};
use std::net::IpAddr;

use nix::libc;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, setsockopt, socket};

/// The lengths of `nlmsghdr` and `rtmsg`, which come before a message's attributes.
const NETLINK_HEADER: usize = 16;
const ROUTE_HEADER: usize = 12;
/// The most that the kernel hands over at once.
const BATCH: usize = 32 << 10;

#[allow(unsafe_code, unreachable_pub, reason = "nix lacks this option, and its macro adds one")]
mod option {
    use nix::{getsockopt_impl, libc, setsockopt_impl, sockopt_impl};

    sockopt_impl!(StrictCheck, Both, libc::SOL_NETLINK, libc::NETLINK_GET_STRICT_CHK, bool);
}

#[derive(Default)]
pub struct Route {
    pub(super) interface: u32,
    pub source: Option<IpAddr>,
    pub(super) gateway: Option<IpAddr>,
    destination: Option<IpAddr>,
}

pub fn towards(destination: IpAddr) -> Option<Route> {
    let (family, address) = match destination {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let body = [
        &[family as u8, (address.len() * 8) as u8][..],
        &[0; 10],
        &(4 + address.len() as u16).to_ne_bytes(),
        &libc::RTA_DST.to_ne_bytes(),
        &address,
    ];
    let mut kernel = connect()?;
    kernel.write_all(&request(0, &body.concat())).ok()?;
    let mut reply = [0; 4096];
    let length = kernel.read(&mut reply).ok()?;
    let (kind, body, _) = first_message(&reply[..length])?;
    if kind != libc::RTM_NEWROUTE {
        return None;
    }
    parse(body.get(ROUTE_HEADER..)?)
}

/// The addresses and networks of the type `local` in the table `local`, as `ip` writes them.
pub(super) fn local_destinations(family: AddressFamily) -> Option<Vec<String>> {
    let mut kernel = connect()?;
    // Without it the kernel lists every table, and a router's are huge.
    let _ = setsockopt(&kernel, option::StrictCheck, &true);
    let mut header = [0; ROUTE_HEADER];
    (header[0], header[4]) = (family as u8, libc::RT_TABLE_LOCAL);
    kernel.write_all(&request(libc::NLM_F_DUMP, &header)).ok()?;
    let (mut destinations, mut batch) = (Vec::new(), vec![0; BATCH]);
    loop {
        let length = kernel.read(&mut batch).ok()?;
        let mut messages = &batch[..length];
        while let Some((kind, body, rest)) = first_message(messages) {
            if kind != libc::RTM_NEWROUTE {
                return Some(destinations);
            }
            destinations.extend(local_destination(family, body));
            messages = rest;
        }
    }
}

fn local_destination(wanted: AddressFamily, body: &[u8]) -> Option<String> {
    let (&[family, prefix, _, _, table, _, _, kind, ..], attributes) = body.split_first_chunk::<ROUTE_HEADER>()?;
    if (family, table, kind) != (wanted as u8, libc::RT_TABLE_LOCAL, libc::RTN_LOCAL) {
        return None;
    }
    Some(match (parse(attributes)?.destination, prefix) {
        (None, _) => "default".into(),
        (Some(address @ IpAddr::V4(_)), 32) | (Some(address), 128) => address.to_string(),
        (Some(address), _) => format!("{address}/{prefix}"),
    })
}

/// The kernel has answered by the time that a write returns, and has the next batch ready when a read does.
fn connect() -> Option<File> {
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute).ok().map(File::from)
}

fn request(flags: libc::c_int, body: &[u8]) -> Vec<u8> {
    let (length, flags) = ((NETLINK_HEADER + body.len()) as u32, (libc::NLM_F_REQUEST | flags) as u16);
    [&length.to_ne_bytes()[..], &libc::RTM_GETROUTE.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat()
}

/// Its type, its body, and the messages after it.
fn first_message(messages: &[u8]) -> Option<(u16, &[u8], &[u8])> {
    let [a, b, c, d, e, f, ..] = *messages else { return None };
    let length = u32::from_ne_bytes([a, b, c, d]) as usize;
    let body = messages.get(NETLINK_HEADER..length)?;
    Some((u16::from_ne_bytes([e, f]), body, messages.get(length.next_multiple_of(4)..).unwrap_or_default()))
}

fn parse(mut attributes: &[u8]) -> Option<Route> {
    let address = |bytes: &[u8]| {
        <[u8; 4]>::try_from(bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
    };
    let mut route = Route::default();
    while let [a, b, c, d, ..] = *attributes {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(4..length)?;
        match u16::from_ne_bytes([c, d]) {
            libc::RTA_OIF => route.interface = u32::from_ne_bytes(value.try_into().ok()?),
            libc::RTA_PREFSRC => route.source = address(value),
            libc::RTA_GATEWAY => route.gateway = address(value),
            libc::RTA_DST => route.destination = address(value),
            _ => {}
        }
        attributes = attributes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some(route)
}
