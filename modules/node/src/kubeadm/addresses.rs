//! Names, endpoints and subnets, checked before kubeadm sees them.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use hostwright_core_modules::facts::route;
use hostwright_host::failure::{Result, refuse};

/// What the pod networks and kube-proxy call their interfaces. One that is left from an earlier cluster does not count.
const CLUSTER_INTERFACES: [&str; 7] = ["cni", "flannel", "cali", "tunl", "vxlan.calico", "cilium", "kube-"];

fn is_dns_name(name: &str) -> bool {
    let is_label = |label: &str| {
        label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && label.trim_matches('-').len() == label.len()
            && !label.is_empty()
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

pub(super) fn node_name(name: &str) -> Result<&str> {
    if !is_dns_name(name) || name.contains(char::is_uppercase) {
        refuse!("{name:?} cannot be a node's name: give node_name, in small letters, digits, '-' and '.'");
    }
    Ok(name)
}

pub(super) fn check_sans(names: &[String]) -> Result<()> {
    let is_valid =
        |name: &&String| name.parse::<IpAddr>().is_ok() || is_dns_name(name.strip_prefix("*.").unwrap_or(name));
    match names.iter().find(|name| !is_valid(name)) {
        Some(name) => refuse!("cert_sans has {name:?}, which is neither a DNS name nor an address"),
        None => Ok(()),
    }
}

/// `HOST[:PORT]` as `HOST:PORT`, in one spelling.
pub(super) fn endpoint(given: &str, usual_port: u16) -> Result<String> {
    let bare = given.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| SocketAddr::new(address, usual_port));
    if let Ok(address) = given.parse::<SocketAddr>().or(bare) {
        return Ok(address.to_string());
    }
    match given.split_once(':').map_or((given, Ok(usual_port)), |(host, port)| (host, port.parse())) {
        (host, Ok(port)) if is_dns_name(host) => Ok(format!("{}:{port}", host.to_lowercase())),
        _ => refuse!("endpoint must be HOST or HOST:PORT, not {given:?}"),
    }
}

/// The host's addresses, each with its interface.
pub(super) fn of_host() -> Vec<(String, IpAddr)> {
    let own = nix::ifaddrs::getifaddrs().into_iter().flatten().filter_map(|one| {
        let address = one.address?;
        let short = address.as_sockaddr_in().map(|address| IpAddr::from(address.ip()));
        Some((one.interface_name, short.or(address.as_sockaddr_in6().map(|address| address.ip().into()))?))
    });
    own.collect()
}

pub(super) fn advertised(given: Option<&str>, own: &[(String, IpAddr)]) -> Result<IpAddr> {
    let Some(given) = given else {
        // Addresses for documentation: only a default route leads there.
        let outside = [Ipv4Addr::new(198, 51, 100, 1).into(), Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1).into()];
        let source = outside.into_iter().find_map(|address| route::towards(address)?.source);
        return source.ok_or_else(|| "this host has no default route: give advertise_address".into());
    };
    match given.parse() {
        Ok(address) if own.iter().any(|(_, own)| *own == address) => Ok(address),
        _ => refuse!("advertise_address is {given:?}, and this host has no such address"),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Subnet(IpAddr, u32);

impl Subnet {
    fn parse(text: &str) -> Option<Self> {
        let (address, length) = text.trim().split_once('/')?;
        let subnet = Self(address.parse().ok()?, length.parse().ok()?);
        (subnet.1 <= if subnet.0.is_ipv4() { 32 } else { 128 }).then_some(subnet)
    }

    fn overlaps(self, other: Self) -> bool {
        let bits = |address| match address {
            IpAddr::V4(short) => u128::from(short.to_bits()) << 96,
            IpAddr::V6(long) => long.to_bits(),
        };
        self.0.is_ipv4() == other.0.is_ipv4() && (bits(self.0) ^ bits(other.0)).leading_zeros() >= self.1.min(other.1)
    }
}

fn subnets(argument: &str, list: &str) -> Result<Vec<Subnet>> {
    let all: Option<Vec<_>> = list.split(',').filter(|one| !one.is_empty()).map(Subnet::parse).collect();
    all.ok_or_else(|| format!("{argument} must be like 10.244.0.0/16, not {list:?}").into())
}

pub(super) fn are_same_subnets(one: &str, other: &str) -> bool {
    subnets("", one).is_ok_and(|one| subnets("", other).is_ok_and(|other| one == other))
}

pub(super) fn check_subnets(pods: &str, services: &str, own: &[(String, IpAddr)]) -> Result<()> {
    let (for_pods, for_services) = (subnets("pod_subnet", pods)?, subnets("service_subnet", services)?);
    if for_pods.iter().any(|one| for_services.iter().any(|other| one.overlaps(*other))) {
        refuse!("the pod subnet {pods} and the service subnet {services} overlap");
    }
    let own = own.iter().filter(|(name, _)| !CLUSTER_INTERFACES.iter().any(|start| name.starts_with(start)));
    for (interface, address) in own {
        for (kind, text, subnets) in [("pod", pods, &for_pods), ("service", services, &for_services)] {
            if subnets.iter().any(|subnet| subnet.overlaps(Subnet(*address, 128))) {
                refuse!("the {kind} subnet {text} overlaps this host's network: {interface} has {address}");
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subnets_stay_apart() {
        let own = [("eth0", "10.100.0.5"), ("cni0", "10.244.0.1"), ("eth0", "fd00::5")];
        let own = own.map(|(name, address)| (name.to_owned(), address.parse().unwrap()));
        for (pods, services, expected) in [
            ("10.244.0.0/16", "10.96.0.0/16", ""),
            ("10.244.0.0/16,fd01::/64", "10.96.0.0/16, fd02::/112", ""),
            ("10.244.0.0/16", "10.96.0.0/12", "eth0 has 10.100.0.5"),
            ("10.96.128.0/17", "10.96.0.0/16", "overlap"),
            ("fd00::/8", "10.96.0.0/16", "eth0 has fd00::5"),
            ("10.244.0.0/33", "10.96.0.0/16", "not \"10.244.0.0/33\""),
        ] {
            let msg = check_subnets(pods, services, &own).err().map(|failure| failure.msg).unwrap_or_default();
            assert!(msg.ends_with(expected) && msg.is_empty() == expected.is_empty(), "{pods} {services}: {msg}");
        }
    }

    #[test]
    fn an_endpoint_has_one_spelling() {
        for (given, expected) in [
            ("API.example.org", Some("api.example.org:6443")),
            ("192.0.2.1:443", Some("192.0.2.1:443")),
            ("2001:db8:0::1", Some("[2001:db8::1]:6443")),
            ("https://api.example.org", None),
            ("api:99999", None),
            ("", None),
        ] {
            assert_eq!(endpoint(given, 6443).ok().as_deref(), expected);
        }
    }
}
