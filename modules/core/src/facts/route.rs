//! Asking the kernel which route it would take, as `ip route get` does. Nothing is sent to the network.

use std::fs::File;
use std::io::{Read, Write};
use std::net::IpAddr;

use nix::libc;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};

/// The lengths of `nlmsghdr` and `rtmsg`, which come before a message's attributes.
const HEADERS: usize = 16 + 12;

#[derive(Default)]
pub struct Route {
    pub(super) interface: u32,
    pub source: Option<IpAddr>,
    pub(super) gateway: Option<IpAddr>,
}

pub fn towards(destination: IpAddr) -> Option<Route> {
    let (family, address) = match destination {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let request = [
        &((HEADERS + 4 + address.len()) as u32).to_ne_bytes()[..],
        &libc::RTM_GETROUTE.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[family as u8, (address.len() * 8) as u8],
        &[0; 10],
        &(4 + address.len() as u16).to_ne_bytes(),
        &libc::RTA_DST.to_ne_bytes(),
        &address,
    ];
    // The kernel has answered by the time the write returns.
    let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
    let mut kernel = File::from(socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRoute).ok()?);
    kernel.write_all(&request.concat()).ok()?;
    let mut reply = [0; 4096];
    let length = kernel.read(&mut reply).ok()?;
    (reply[4..6] == libc::RTM_NEWROUTE.to_ne_bytes()).then(|| parse(reply.get(HEADERS..length)?))?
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
            _ => {}
        }
        attributes = attributes.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some(route)
}
