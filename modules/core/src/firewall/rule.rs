//! One setting of a zone, and when two say the same.

use std::net::IpAddr;

use hostwright_host::failure::{Result, refuse};
use hostwright_host::{step, words};

pub use hostwright_proto::zone_rules::Rule;

pub const PORT: &str = "port";
pub const INTERFACE: &str = "interface";
pub const SOURCE: &str = "source";
pub const RICH: &str = "rich-rule";
pub const MASQUERADE: &str = "masquerade";
pub const TARGET: &str = "target";
/// A policy has its rules as a zone has, under its name with this before it.
pub const POLICY: &str = "policy:";
const LONGEST_INTERFACE: usize = 15;

/// The first and the last port.
pub type Range = (u32, u32);

pub fn new(zone: &str, kind: &str, value: &str) -> Rule {
    Rule { zone: zone.into(), kind: kind.into(), value: value.into() }
}

/// firewall-cmd's word for what has rules under this name, and its own name for it.
pub fn holder(zone: &str) -> (&'static str, &str) {
    zone.strip_prefix(POLICY).map_or(("zone", zone), |policy| ("policy", policy))
}

pub fn has_policies(rules: &[Rule]) -> bool {
    rules.iter().any(|rule| rule.zone.starts_with(POLICY))
}

/// An interface or a source is in one zone at a time.
pub fn is_binding(rule: &Rule) -> bool {
    rule.kind == INTERFACE || rule.kind == SOURCE
}

/// Whether the two cannot both hold.
pub fn excludes(one: &Rule, other: &Rule) -> bool {
    one.kind == other.kind
        && match one.kind.as_str() {
            INTERFACE | SOURCE => one.zone != other.zone && one.value == other.value,
            TARGET | MASQUERADE => one.zone == other.zone && one.value != other.value,
            _ => false,
        }
}

pub fn same(one: &Rule, other: &Rule) -> bool {
    (&one.zone, &one.kind) == (&other.zone, &other.kind)
        && (one.value == other.value || (one.kind == RICH && meaning(&one.value) == meaning(&other.value)))
}

/// A rich rule as sorted facts, such as `source.address=10.0.0.1`. firewalld lists rules in its own order and quotes.
pub fn meaning(rule: &str) -> Vec<String> {
    let (mut element, mut facts) = (String::new(), Vec::new());
    for word in words::split(rule).unwrap_or_else(|_| vec![rule.into()]) {
        match word.split_once('=') {
            Some(("priority", "0")) => {}
            Some(("family" | "priority", _)) => facts.push(word),
            Some(("mac", address)) => facts.push(format!("{element}.mac={}", address.to_uppercase())),
            // firewalld keeps only the first letter of the unit.
            Some(("value", rate)) if element.ends_with(".limit") => {
                facts.push(format!("{element}={:.*}", rate.find('/').map_or(rate.len(), |at| at + 2), rate));
            }
            Some(_) => facts.push(format!("{element}.{word}")),
            None if word.eq_ignore_ascii_case("not") => facts.push(format!("{element}.not")),
            None => {
                element = if word == "limit" { format!("{element}.limit") } else { word };
                facts.push(element.clone());
            }
        }
    }
    facts.sort();
    facts
}

pub fn range(text: &str) -> Option<Range> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let [first, last] = [first, last].map(|port| port.parse::<u16>().ok().map(u32::from));
    first.zip(last).filter(|(first, last)| first <= last)
}

/// For a rule of the kind [`PORT`]: its range and protocol.
pub fn ports(rule: &Rule) -> Option<(Range, &str)> {
    let (ports, protocol) = rule.value.split_once('/').filter(|_| rule.kind == PORT)?;
    Some((range(ports)?, protocol))
}

pub fn of_ports(zone: &str, (first, last): Range, protocol: &str) -> Rule {
    new(zone, PORT, &if first == last { format!("{first}/{protocol}") } else { format!("{first}-{last}/{protocol}") })
}

/// For two ranges of ports that overlap.
pub fn union(one: &Rule, other: &Rule) -> Option<Rule> {
    let (((first, last), protocol), ((from, to), others)) = (ports(one)?, ports(other)?);
    let overlap = one.zone == other.zone && protocol == others && first <= to && from <= last;
    overlap.then(|| of_ports(&one.zone, (first.min(from), last.max(to)), protocol))
}

/// What `others` leave of a rule: all of it, nothing, or pieces of a range of ports.
pub fn beyond(rule: &Rule, others: &[Rule]) -> Vec<Rule> {
    let Some((whole, protocol)) = ports(rule) else {
        return Vec::from_iter((!others.iter().any(|other| same(rule, other))).then(|| rule.clone()));
    };
    let mut left = vec![whole];
    for ((from, to), _) in
        others.iter().filter(|other| other.zone == rule.zone).filter_map(ports).filter(|other| other.1 == protocol)
    {
        let around = |(first, last): Range| [(first, (last + 1).min(from)), (first.max(to + 1), last + 1)];
        left = left
            .into_iter()
            .flat_map(around)
            .filter(|(first, end)| first < end)
            .map(|(first, end)| (first, end - 1))
            .collect();
    }
    left.into_iter().map(|range| of_ports(&rule.zone, range, protocol)).collect()
}

/// The rule as firewalld lists it, if its form is right. Names and rich rules are left to firewalld.
pub fn checked(rule: Rule) -> Result<Rule> {
    let value = rule.value.as_str();
    match (rule.kind.as_str(), ports(&rule)) {
        (PORT, Some((range @ (1.., _), protocol @ ("tcp" | "udp" | "sctp" | "dccp")))) => {
            return Ok(of_ports(&rule.zone, range, protocol));
        }
        (PORT, _) => refuse!("a port is written as 443/tcp or 10000-10999/udp, from 1 to 65535, and '{value}' is not"),
        (RICH, _) => {
            // A long rule is often folded over several lines.
            let value = Vec::from_iter(value.lines().map(str::trim)).join(" ");
            return Ok(Rule { value, ..rule });
        }
        (SOURCE, _) if value.len() == 17 && value.split(':').all(|part| part.len() == 2) => {
            return Ok(Rule { value: value.to_uppercase(), ..rule });
        }
        (SOURCE, _) if !value.starts_with("ipset:") && !is_network(value) => {
            refuse!("a source is an address, a network, a MAC address or ipset:NAME, and '{value}' is not")
        }
        (INTERFACE, _) if value.len() > LONGEST_INTERFACE || value.contains(['/', '!', '*']) => {
            refuse!("'{value}' is not an interface: a name has up to 15 characters, and a final + is the wildcard")
        }
        (kind, _) => step::name(&format!("each {kind}"), value)?,
    };
    Ok(rule)
}

fn is_network(text: &str) -> bool {
    let (address, mask) = text.split_once('/').unwrap_or((text, "0"));
    address.parse().is_ok_and(|address: IpAddr| {
        let longest = if address.is_ipv4() { 32 } else { 128 };
        mask.parse::<u8>().map_or(mask.parse::<IpAddr>().is_ok(), |length| length <= longest)
    })
}
