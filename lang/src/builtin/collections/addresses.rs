//! `ansible.utils.ipaddr` and its family. They answer false for what is not an address.

use ipnet::IpNet;

use super::network::Network;
use crate::plugin::{Call, Plugin, strict};
use crate::python::ops;
use crate::{Error, Result, Value};

const NO: Value = Value::Bool(false);

pub(in crate::builtin) const FILTERS: &[Plugin] = &[
    strict("ipaddr", "query version alias", |c| match c.int_or("version", 0)? {
        4 => ipaddr(c, &[32]),
        6 => ipaddr(c, &[128]),
        _ => ipaddr(c, &[32, 128]),
    }),
    strict("ipv4", "query", |c| ipaddr(c, &[32])),
    strict("ipv6", "query", |c| ipaddr(c, &[128])),
    strict("ipwrap", "query", |c| {
        let wrap =
            |value: &Value| Network::parse(value).map_or(Ok(value.clone()), |network| answer(network, value, "wrap"));
        c.input.as_list().map_or_else(|| wrap(&c.input), |items| items.iter().map(wrap).collect())
    }),
    strict("ipsubnet", "query index", |c| Network::parse(&c.input).map_or(Ok(NO), |network| ipsubnet(c, network))),
    strict("ipmath", "amount", |c| {
        let network = require(&c.input)?;
        let moved = network
            .address
            .checked_add_signed(c.need_int("amount")?)
            .filter(|moved| *moved <= network.with_prefix(0).last());
        Ok(network.spell(moved.ok_or_else(|| Error::new("the result is not an address"))?).into())
    }),
    strict("nthhost", "query", |c| {
        let index = c.need_int("query")?;
        Ok(Network::parse(&c.input).and_then(|network| Some(network.spell(network.nth(index)?).into())).unwrap_or(NO))
    }),
    strict("next_nth_usable", "offset", |c| Ok(nth_usable(require(&c.input)?, c.need_int("offset")?))),
    strict("previous_nth_usable", "offset", |c| {
        Ok(nth_usable(require(&c.input)?, c.need_int("offset")?.saturating_neg()))
    }),
    strict("network_in_network", "test", |c| Ok(require(&c.input)?.contains(require(c.need("test")?)?).into())),
    strict("network_in_usable", "test", |c| {
        let (outer, inner) = (require(&c.input)?, require(c.need("test")?)?);
        let fits = outer.usable().is_none_or(|(first, last)| first <= inner.first() && inner.last() <= last);
        Ok((outer.contains(inner) && fits).into())
    }),
    strict("reduce_on_network", "network", |c| {
        let outer = require(c.need("network")?)?;
        Ok(c.items()?
            .into_iter()
            .filter(|item| Network::parse(item).is_some_and(|inner| outer.contains(inner)))
            .collect())
    }),
    strict("cidr_merge", "action", cidr_merge),
];

pub(in crate::builtin) const TESTS: &[Plugin] = &[
    strict("ip", "", |c| check(c, |_| true)),
    strict("ipv4", "", |c| check(c, |network| network.bits == 32)),
    strict("ipv6", "", |c| check(c, |network| network.bits == 128)),
    strict("ip_address", "", |c| check(c, |_| !c.text().contains('/'))),
    strict("ipv4_address", "", |c| check(c, |network| network.bits == 32 && !c.text().contains('/'))),
    strict("ipv6_address", "", |c| check(c, |network| network.bits == 128 && !c.text().contains('/'))),
    strict("private", "", |c| check(c, Network::is_private)),
    strict("public", "", |c| check(c, |network| !network.is_private())),
    strict("loopback", "", |c| check(c, Network::is_loopback)),
    strict("multicast", "", |c| check(c, Network::is_multicast)),
    strict("in_network subnet_of", "network", |c| check(c, |inner| holds(c.given("network"), inner))),
    strict("supernet_of", "network", |c| {
        check(c, |outer| c.given("network").and_then(Network::parse).is_some_and(|inner| outer.contains(inner)))
    }),
    strict("in_any_network", "networks", |c| in_networks(c, |count| count > 0)),
    strict("in_one_network", "networks", |c| in_networks(c, |count| count == 1)),
];

/// The tests take no network with host bits set.
fn check(c: &Call<'_>, check: impl Fn(Network) -> bool) -> Result<Value> {
    Ok(Network::parse(&c.input).is_some_and(|network| network == network.base() && check(network)).into())
}

fn holds(outer: Option<&Value>, inner: Network) -> bool {
    outer.and_then(Network::parse).is_some_and(|outer| outer.contains(inner))
}

fn in_networks(c: &Call<'_>, enough: fn(usize) -> bool) -> Result<Value> {
    let networks = ops::iterate(c.need("networks")?)?;
    check(c, |inner| enough(networks.iter().filter(|outer| holds(Some(outer), inner)).count()))
}

fn require(value: &Value) -> Result<Network> {
    Network::parse(value).ok_or_else(|| Error::new(format!("{value:?} is not an IP address or network")))
}

/// A list keeps only its true answers.
fn ipaddr(c: &Call<'_>, families: &[u32]) -> Result<Value> {
    let query = c.text_or("query", "");
    let ask = |value: &Value| {
        let network = Network::parse(value).filter(|network| families.contains(&network.bits));
        network.map_or(Ok(NO), |network| answer(network, value, &query))
    };
    match &c.input {
        Value::List(items) => {
            items.iter().map(ask).filter(|answer| !answer.as_ref().is_ok_and(|a| !a.is_truthy())).collect()
        }
        Value::Null | Value::Map(_) => Err(crate::plugin::expected("an address or a list", &c.input)),
        single => ask(single),
    }
}

fn nth_usable(network: Network, offset: i128) -> Value {
    let is_usable = |address: &u128| network.usable().is_some_and(|(first, last)| (first..=last).contains(address));
    network.address.checked_add_signed(offset).filter(is_usable).map(|address| network.spell(address)).into()
}

fn answer(net: Network, written: &Value, query: &str) -> Result<Value> {
    let spell = |address| Value::from(net.spell(address));
    let pair = |a, b| Value::from(format!("{} {}", net.spell(a), net.spell(b)));
    let (cidr, has_prefix) = (|net: Network| Value::from(net.to_string()), written.to_string().contains('/'));
    let same = || if Network::is_numeric(written) { cidr(net) } else { written.clone() };
    let same_if = |condition: bool| Value::from(condition.then(same));
    let (is_single, is_base) = (net.hostmask() == 0, net.address == net.first());
    let is_host = !is_base || net.hostmask() <= 1;
    let usable = || net.usable().ok_or_else(|| Error::new(format!("{net} is not a network")));
    Ok(match query {
        "" if has_prefix => cidr(net),
        "" => spell(net.address),
        "address" | "ip" => is_host.then(|| spell(net.address)).into(),
        "address/prefix" | "gateway" | "gw" | "host/prefix" | "hostnet" | "router" => {
            if is_host {
                cidr(net)
            } else {
                NO
            }
        }
        "bool" => true.into(),
        "broadcast" => (net.hostmask() > 1).then(|| spell(net.last())).into(),
        "cidr" => cidr(net),
        "first_usable" => spell(usable()?.0),
        "last_usable" => spell(usable()?.1),
        "range_usable" => usable().map(|(first, last)| format!("{}-{}", net.spell(first), net.spell(last)))?.into(),
        "next_usable" => usable().map(|_| nth_usable(net, 1))?,
        "previous_usable" => usable().map(|_| nth_usable(net, -1))?,
        "size_usable" => Value::from(net.usable().map_or(0, |(first, last)| last - first + 1)),
        "host" => is_host.then(|| cidr(net)).into(),
        "hostmask" | "wildcard" => spell(net.hostmask()),
        "int" if has_prefix => format!("{}/{}", net.address, net.prefix).into(),
        "int" => Value::from(net.address),
        "ip/prefix" => (is_host && !is_single).then(|| cidr(net)).into(),
        "ip_netmask" => (is_host && !is_single).then(|| pair(net.address, net.netmask())).into(),
        "ipv4" | "v4" if net.bits == 32 => same(),
        "ipv4" | "v4" if net.address >> 32 == 0xffff && net.prefix >= 96 => {
            cidr(Network { bits: 32, address: net.address & 0xffff_ffff, prefix: net.prefix - 96 })
        }
        "ipv4" | "v4" => NO,
        "ipv6" | "v6" if net.bits == 128 => same(),
        "ipv6" | "v6" => cidr(Network { bits: 128, address: 0xffff << 32 | net.address, prefix: net.prefix + 96 }),
        "link-local" => same_if(net.is_in("169.254.0.0/16 fe80::/10")),
        "lo" | "loopback" => same_if(net.is_loopback()),
        "multicast" => same_if(net.is_multicast()),
        "unicast" => same_if(!net.is_multicast()),
        "private" => same_if(net.is_private()),
        "public" => same_if(!net.is_private() && !net.is_multicast()),
        "net" => (is_base && !is_single).then(|| cidr(net)).into(),
        "netmask" => spell(net.netmask()),
        "network" | "network_id" => spell(net.first()),
        "network/prefix" | "subnet" => cidr(net.base()),
        "network_netmask" => pair(net.first(), net.netmask()),
        "network_wildcard" => pair(net.first(), net.hostmask()),
        "peer" => match (net.hostmask(), net.address % 4) {
            (1, _) | (3, 1 | 2) => spell(net.address ^ net.hostmask()),
            _ => return Err(Error::new(format!("{net} is not one end of a point-to-point network"))),
        },
        "prefix" => net.prefix.into(),
        "revdns" if net.bits == 32 => {
            format!("{}.in-addr.arpa.", net.spell((net.address as u32).swap_bytes().into())).into()
        }
        "revdns" => (format!("{:032x}", net.address).chars().rev().flat_map(|c| [c, '.']).collect::<String>()
            + "ip6.arpa.")
            .into(),
        "size" => (num_bigint::BigInt::from(net.hostmask()) + 1_u8).into(),
        "type" => if is_base && !is_single { "network" } else { "address" }.into(),
        "version" => if net.bits == 32 { 4 } else { 6 }.into(),
        "wrap" if net.bits == 32 => same(),
        "wrap" if has_prefix => format!("[{}]/{}", net.spell(net.address), net.prefix).into(),
        "wrap" => format!("[{}]", net.spell(net.address)).into(),
        _ => match (query.parse::<i128>(), Network::parse(&query.into())) {
            (Ok(_), _) if is_single => answer(net, written, "")?,
            (Ok(index), _) => net.nth(index).map_or(NO, |address| cidr(net.at(address))),
            (_, Some(outer)) => same_if(outer.contains(net)),
            _ => return Err(Error::new(format!("there is no query '{query}'"))),
        },
    })
}

fn ipsubnet(c: &Call<'_>, net: Network) -> Result<Value> {
    let Some(query) = c.get("query").filter(|query| query.as_str() != Some("")) else {
        return Ok(net.to_string().into());
    };
    let Ok(prefix) = query.to_string().parse::<u32>() else {
        let outer = Some(require(query)?).filter(|outer| outer.contains(net));
        let outer = outer.ok_or_else(|| Error::new(format!("{net} is not inside {query}")))?;
        let before = (net.first() - outer.first()).checked_shr(net.bits - net.prefix).unwrap_or(0);
        return Ok(before.saturating_add(1).to_string().into());
    };
    if prefix > net.bits {
        return Err(Error::new(format!("the prefix length is at most {}", net.bits)));
    }
    let index = c.get("index").map(|_| c.need_int("index")).transpose()?;
    let pick = |count: u128, index: i128| {
        let index = if index < 0 { count.checked_add_signed(index) } else { u128::try_from(index).ok() };
        index.filter(|index| *index < count)
    };
    let subnet = if net.hostmask() == 0 || net.address != net.first() {
        // An address lies in one network of each size, and the index counts from the largest.
        let smaller = pick(u128::from(net.prefix.saturating_sub(prefix)), index.unwrap_or(0));
        smaller.map(|smaller| net.with_prefix(prefix + smaller as u32).base())
    } else {
        let extra =
            prefix.checked_sub(net.prefix).ok_or_else(|| Error::new(format!("a /{prefix} does not fit in {net}")))?;
        let count = 1_u128.checked_shl(extra).unwrap_or(u128::MAX);
        let Some(index) = index else { return Ok(count.to_string().into()) };
        pick(count, index)
            .map(|index| net.at(net.first() + index.checked_shl(net.bits - prefix).unwrap_or(0)).with_prefix(prefix))
    };
    Ok(subnet.map_or(NO, |subnet| subnet.to_string().into()))
}

fn cidr_merge(c: &Call<'_>) -> Result<Value> {
    let mut networks = c.items()?.iter().map(|item| Ok(require(item)?.base())).collect::<Result<Vec<_>>>()?;
    networks.sort();
    if c.text_or("action", "merge") == "span" {
        let widened = networks
            .iter()
            .take(1)
            .flat_map(|first| (0..=first.prefix).rev().map(|prefix| first.with_prefix(prefix).base()));
        let mut spans = widened.filter(|span| networks.iter().all(|network| span.contains(*network)));
        return Ok(spans.next().map(|span| span.to_string()).into());
    }
    let networks = networks.into_iter().filter_map(Network::to_ipnet).collect();
    Ok(Value::list(IpNet::aggregate(&networks).iter().map(IpNet::to_string)))
}
