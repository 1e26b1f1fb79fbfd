//! Which proxy kubectl takes to the API server. It is the task's `proxy` or none, whatever the variables say.
//!
//! Those variables stay set, since a login plugin needs them to reach its own server.

use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use hostwright_web::{Address, is_exempt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The task's own proxy with its login, unless the server is exempt.
pub(super) fn named(login: &proto::ClusterLogin, server: Option<&Address>) -> Result<Option<String>> {
    let mut proxy = login.proxy().trim().to_owned();
    if proxy.is_empty() || server.is_some_and(|server| is_exempt(server, login.no_proxy())) {
        return Ok(None);
    } else if !proxy.contains("://") {
        proxy.insert_str(0, "http://");
    }
    for (name, value) in login.proxy_headers.iter().filter(|(_, value)| !value.is_empty()) {
        match (name.as_str(), value.split_once(':')) {
            ("proxy_basic_auth", Some(parts)) => {
                let [user, password] = <[&str; 2]>::from(parts).map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
                proxy = proxy.replacen("://", &format!("://{user}:{password}@"), 1);
            }
            ("proxy_basic_auth", None) => refuse!("`proxy_basic_auth` must be USER:PASSWORD"),
            _ => refuse!("'{name}' of `proxy_headers` is not supported: kubectl sends a proxy only `proxy_basic_auth`"),
        }
    }
    Ok(Some(proxy))
}

/// The variables that keep requests to this server, and no others, away from the environment's proxy.
pub(super) fn exemption(server: &Address, context: &Context) -> Vec<(&'static str, String)> {
    // Go takes the first spelling that is not empty, and the capitals first.
    let setting = |name: &str| {
        let spellings = [name.to_uppercase(), name.to_owned()];
        spellings.iter().find_map(|name| expand::variable(name, context.environment).filter(|value| !value.is_empty()))
    };
    if setting(if server.is_secure() { "https_proxy" } else { "http_proxy" }).is_none() {
        return Vec::new();
    }
    let host = if server.host().contains(':') { format!("[{}]", server.host()) } else { server.host().to_owned() };
    let own = format!("{host}:{}", server.port());
    match setting("no_proxy") {
        Some(list) if list.trim() == "*" => Vec::new(),
        list => {
            let list = list.map_or(own.clone(), |list| format!("{list},{own}"));
            vec![("NO_PROXY", list.clone()), ("no_proxy", list)]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hostwright_host::Intent;

    #[test]
    fn the_task_names_the_proxy_and_its_login() {
        let server = Address::parse("https://10.0.0.1:6443").unwrap();
        for (no_proxy, header, expected) in [
            ("", ("proxy_basic_auth", "me:p@ss"), Ok(Some("http://me:p%40ss@proxy:3128"))),
            ("10.0.0.0/8", ("proxy_basic_auth", "me:p"), Ok(None)),
            ("", ("basic_auth", "me:p"), Err(true)),
        ] {
            let login = proto::ClusterLogin {
                proxy: Some("proxy:3128".into()),
                no_proxy: Some(no_proxy.into()),
                proxy_headers: [(header.0.into(), header.1.into())].into(),
                ..Default::default()
            };
            let found = named(&login, Some(&server));
            assert_eq!(found.as_ref().map(Option::as_deref).map_err(|why| why.msg.contains(header.0)), expected);
        }
    }

    #[test]
    fn only_the_api_server_is_exempted_from_the_environments_proxy() {
        let environment = &[("https_proxy", "p:1"), ("NO_PROXY", "near")].map(|(a, b)| (a.into(), b.into())).into();
        let variables = exemption(
            &Address::parse("https://[fd00::1]").unwrap(),
            &Context { environment, ..Context::unlinked(Intent::Apply) },
        );
        assert_eq!(variables, ["NO_PROXY", "no_proxy"].map(|name| (name, "near,[fd00::1]:443".to_owned())));
    }
}
