//! An IP address with a prefix length, as a number: most of the filters count in addresses, which `ipnet` does not.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Network {
    /// 32 or 128.
    pub bits: u32,
    pub address: u128,
    pub prefix: u32,
}

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
    192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 2001:db8::/32 \
    fc00::/7 fe80::/10";

impl Network {
    /// Reads `address`, `address/length` or `address/netmask`. The address may be an integer.
    pub(super) fn parse(value: &Value) -> Option<Network> {
        if !matches!(value, Value::Str(_) | Value::Int(_) | Value::BigInt(_)) {
            return None;
        }
        let text = value.to_string();
        let (address, prefix) =
            text.split_once('/').map_or((text.as_str(), None), |(address, prefix)| (address, Some(prefix)));
        let (bits, address) = match address.parse() {
            Ok(IpAddr::V4(address)) => (32, address.to_bits().into()),
            Ok(IpAddr::V6(address)) => (128, address.to_bits()),
            Err(_) => address.parse::<u128>().ok().map(|number| (if number >> 32 == 0 { 32 } else { 128 }, number))?,
        };
        let from_mask = |mask: &str| {
            let mask = mask.parse::<Ipv4Addr>().ok().filter(|_| bits == 32)?.to_bits();
            [mask, !mask].into_iter().find(|mask| mask.leading_ones() == mask.count_ones()).map(u32::count_ones)
        };
        let prefix = prefix.map_or(Some(bits), |prefix| prefix.parse().ok().or_else(|| from_mask(prefix)))?;
        (prefix <= bits).then_some(Network { bits, address, prefix })
    }

    /// Whether `value` is written as a number, which answers then spell out.
    pub(super) fn is_numeric(value: &Value) -> bool {
        !value.to_string().contains(['.', ':'])
    }

    pub(super) fn hostmask(self) -> u128 {
        u128::MAX.checked_shr(128 - self.bits + self.prefix).unwrap_or(0)
    }

    pub(super) fn netmask(self) -> u128 {
        self.with_prefix(0).hostmask() ^ self.hostmask()
    }

    pub(super) fn first(self) -> u128 {
        self.address & self.netmask()
    }

    pub(super) fn last(self) -> u128 {
        self.address | self.hostmask()
    }

    /// The first and last addresses that hosts may take.
    pub(super) fn usable(self) -> Option<(u128, u128)> {
        match self.hostmask() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.first() + 1, self.last() - 1)),
        }
    }

    pub(super) fn at(self, address: u128) -> Network {
        Network { address, ..self }
    }

    pub(super) fn with_prefix(self, prefix: u32) -> Network {
        Network { prefix, ..self }
    }

    pub(super) fn base(self) -> Network {
        self.at(self.first())
    }

    /// Counts from the first address, or back from the last.
    pub(super) fn nth(self, index: i128) -> Option<u128> {
        let address =
            if index < 0 { self.last().checked_add_signed(index + 1) } else { self.first().checked_add_signed(index) };
        address.filter(|address| (self.first()..=self.last()).contains(address))
    }

    pub(super) fn contains(self, other: Network) -> bool {
        self.bits == other.bits && self.first() <= other.first() && other.last() <= self.last()
    }

    /// Whether the address lies in one of the networks, which are separated by spaces.
    pub(super) fn is_in(self, networks: &str) -> bool {
        networks
            .split(' ')
            .filter_map(|network| Network::parse(&network.into()))
            .any(|network| network.contains(self.with_prefix(self.bits)))
    }

    pub(super) fn is_private(self) -> bool {
        self.is_in(PRIVATE)
    }

    pub(super) fn is_loopback(self) -> bool {
        self.is_in("127.0.0.0/8 ::1")
    }

    pub(super) fn is_multicast(self) -> bool {
        self.is_in("224.0.0.0/4 ff00::/8")
    }

    fn ip(self, address: u128) -> IpAddr {
        if self.bits == 32 { Ipv4Addr::from_bits(address as u32).into() } else { Ipv6Addr::from_bits(address).into() }
    }

    /// Spells an address of this one's family.
    pub(super) fn spell(self, address: u128) -> String {
        self.ip(address).to_string()
    }

    pub(super) fn to_ipnet(self) -> Option<IpNet> {
        IpNet::new(self.ip(self.address), self.prefix.try_into().ok()?).ok()
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.spell(self.address), self.prefix)
    }
}
