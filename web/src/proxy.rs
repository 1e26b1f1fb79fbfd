//! Which proxy a request goes through.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{Address, Environment, variable};

#[derive(Clone, Default, PartialEq)]
pub enum Proxy {
    /// `https_proxy` for https and `http_proxy` for http, unless `no_proxy` names the server.
    #[default]
    FromEnvironment,
    Named(String),
    None,
}

impl Proxy {
    /// Its address, with a scheme.
    pub fn for_server(&self, address: &Address, environment: &Environment) -> Option<String> {
        // The lower-case spelling wins, even when it is empty.
        let setting = |name: &str| variable(name, environment).or_else(|| variable(&name.to_uppercase(), environment));
        let proxy = match self {
            Self::None => return None,
            Self::Named(proxy) => proxy.clone(),
            Self::FromEnvironment if setting("no_proxy").is_some_and(|list| is_exempt(address, &list)) => return None,
            Self::FromEnvironment => setting(if address.is_secure() { "https_proxy" } else { "http_proxy" })?,
        };
        match proxy.trim() {
            "" => None,
            proxy if proxy.contains("://") => Some(proxy.to_owned()),
            proxy => Some(format!("http://{proxy}")),
        }
    }
}

/// Whether a list such as `no_proxy` names the server: by its name or a domain, perhaps with a port, or by a network.
pub fn is_exempt(address: &Address, no_proxy: &str) -> bool {
    let (host, port) = (address.host().to_ascii_lowercase(), format!(":{}", address.port()));
    no_proxy.to_ascii_lowercase().split([',', ' ', '\t', '\n']).any(|entry| {
        let name = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let domain = name.strip_prefix("*.").unwrap_or(name).trim_start_matches('.');
        let is_below = !domain.is_empty() && host.ends_with(&format!(".{domain}"));
        name == "*" || domain == host || is_below || is_in_network(&host, entry)
    })
}

fn is_in_network(host: &str, network: &str) -> bool {
    match (host.parse::<IpAddr>(), network.parse::<IpNet>()) {
        (Ok(address), Ok(network)) => network.contains(&address),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_ports_and_networks() {
        let list = ".a.example, b:8080,10.233.0.0/16,::1,,1.2.3.4/99 c.example *.d.example,[fd00::2]:80";
        for (server, expected) in [
            ("A.example", true),
            ("x.a.example", true),
            ("xa.example", false),
            ("b:8080", true),
            ("b", false),
            ("10.233.4.1", true),
            ("10.234.0.1", false),
            ("[::1]", true),
            ("x.c.example", true),
            ("x.d.example", true),
            ("[fd00::2]", true),
            ("rooted.example.", false),
        ] {
            let address = Address::parse(&format!("http://{server}/")).unwrap();
            assert_eq!(is_exempt(&address, list), expected, "{server}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        let variables = [("https_proxy", "p:1"), ("http_proxy", ""), ("HTTP_PROXY", "q:2"), ("no_proxy", "near")];
        let environment = variables.map(|(name, value)| (name.into(), value.into())).into();
        for (proxy, url, expected) in [
            (Proxy::FromEnvironment, "https://far", Some("http://p:1")),
            (Proxy::FromEnvironment, "http://far", None),
            (Proxy::FromEnvironment, "https://near", None),
            (Proxy::Named("https://own".into()), "http://near", Some("https://own")),
            (Proxy::None, "https://far", None),
        ] {
            assert_eq!(proxy.for_server(&Address::parse(url).unwrap(), &environment).as_deref(), expected, "{url}");
        }
    }
}
