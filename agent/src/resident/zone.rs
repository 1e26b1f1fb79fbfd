//! Which of firewalld's zones a caller's traffic reaches: its source's, else its interface's, else the default one.

use std::io;
use std::net::IpAddr;

use hostwright_host::step::Step;

use super::tool;

pub(super) fn reached_from(address: Option<&str>) -> io::Result<String> {
    // A link-local address ends in `%INTERFACE`.
    let (address, scope) = address.map(|text| text.split_once('%').unwrap_or((text, ""))).unwrap_or_default();
    if let Ok(address) = address.parse::<IpAddr>().map(|address| address.to_canonical()) {
        let active = tool::run(Step::new("firewall-cmd --get-active-zones"))?;
        let interface = Some(scope.to_owned()).filter(|scope| !scope.is_empty()).or_else(|| interface_towards(address));
        let entries =
            |set: &str| tool::run(Step::new("firewall-cmd --ipset").args([set, "--get-entries"])).unwrap_or_default();
        if let Some(zone) = choose(&active, address, interface.as_deref(), entries) {
            return Ok(zone.to_owned());
        }
    }
    tool::run(Step::new("firewall-cmd --get-default-zone"))
}

fn interface_towards(address: IpAddr) -> Option<String> {
    let route = tool::run(Step::new("ip route get").arg(address.to_string())).ok()?;
    route.split_whitespace().skip_while(|word| *word != "dev").nth(1).map(str::to_owned)
}

/// `active` is what `--get-active-zones` prints. Of several zones that fit, firewalld takes the first by name.
fn choose<'a>(
    active: &'a str,
    address: IpAddr,
    interface: Option<&str>,
    entries_of_set: impl Fn(&str) -> String,
) -> Option<&'a str> {
    let (mut zone, mut bindings) = ("", Vec::new());
    for line in active.lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            Some(kind) if line.starts_with(' ') => bindings.extend(words.map(|bound| (zone, kind, bound))),
            Some(name) => zone = name,
            None => {}
        }
    }
    let first = |wanted: &str, fits: &dyn Fn(&str) -> bool| {
        bindings.iter().filter(|(_, kind, bound)| *kind == wanted && fits(bound)).map(|(zone, ..)| *zone).min()
    };
    let is_source = |source: &str| match source.strip_prefix("ipset:") {
        Some(set) => entries_of_set(set).lines().any(|entry| covers(entry, address)),
        None => covers(source, address),
    };
    // A final `+` is a wildcard.
    let is_interface = |bound: &str| {
        interface.is_some_and(|name| bound.strip_suffix('+').map_or(name == bound, |start| name.starts_with(start)))
    };
    first("sources:", &is_source).or_else(|| first("interfaces:", &is_interface))
}

/// For an address, a network with a prefix length or a mask, or a range.
fn covers(source: &str, address: IpAddr) -> bool {
    let number = |address| match address {
        IpAddr::V4(address) => u128::from(address.to_bits()) << 96,
        IpAddr::V6(address) => address.to_bits(),
    };
    let parse = |text: &str| text.parse::<IpAddr>().ok().filter(|end| end.is_ipv4() == address.is_ipv4()).map(number);
    if let Some((low, high)) = source.split_once('-') {
        return parse(low).zip(parse(high)).is_some_and(|(low, high)| (low..=high).contains(&number(address)));
    }
    let (network, mask) = source.split_once('/').unwrap_or((source, "128"));
    let mask = mask.parse().ok().map(|length| !u128::MAX.checked_shr(length).unwrap_or(0)).or_else(|| parse(mask));
    parse(network).zip(mask).is_some_and(|(network, mask)| (network ^ number(address)) & mask == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_wins_over_an_interface() {
        let active = "work\n  interfaces: eth1 wg+\n  sources: 10.1.0.0/16 fd00::/8 00:11:22:33:44:55\n\
                      internal\n  sources: 10.1.2.0/255.255.255.0 10.3.0.7 ipset:admins\n\
                      public (default)\n  interfaces: eth0\n";
        for (address, interface, expected) in [
            ("10.1.9.9", "eth0", Some("work")),
            ("10.1.2.3", "eth0", Some("internal")),
            ("10.3.0.7", "eth1", Some("internal")),
            ("10.4.0.5", "eth1", Some("internal")),
            ("fd12::1", "eth0", Some("work")),
            ("253.0.0.1", "eth0", Some("public")),
            ("10.3.0.8", "wg0", Some("work")),
            ("10.4.0.10", "eth2", None),
        ] {
            let entries = |set: &str| if set == "admins" { "10.4.0.1-10.4.0.9\n".into() } else { String::new() };
            assert_eq!(choose(active, address.parse().unwrap(), Some(interface), entries), expected, "{address}");
        }
    }
}
