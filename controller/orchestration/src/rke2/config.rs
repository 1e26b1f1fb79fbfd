//! RKE2's config as its files add up, and our own file among them.

use hostwright_lang::{Error, Map, Result, Value, json, yaml};
use hostwright_modules::RKE2_CONFIG as OURS;
use hostwright_proto::rke2::Role;
use hostwright_proto::{self as proto, Rke2SurveyResult};

/// With their defaults.
const FIXED: [(&str, &str); 4] = [
    ("cluster-cidr", "10.42.0.0/16"),
    ("cluster-dns", "10.43.0.10"),
    ("cluster-domain", "cluster.local"),
    ("service-cidr", "10.43.0.0/16"),
];
/// These count only when a node joins.
const FOR_JOINING: [&str; 5] = ["server", "token", "node-label", "node-taint", "node-name"];

/// Each key's values, as the flags that RKE2 makes of them.
type Flags = std::collections::BTreeMap<String, Vec<String>>;

pub(super) struct Desired {
    pub(super) service: proto::Rke2Service,
    pub(super) warnings: Vec<String>,
}

/// A token without the hash and user that a server puts before it.
pub(super) fn password(token: &str) -> &str {
    let token = token.trim();
    let login = token.strip_prefix("K10").and_then(|rest| rest.split_once("::"));
    login.map_or(token, |(_, login)| login.split_once(':').map_or(login, |(_, password)| password))
}

/// The host's files, with this text for ours if there is one.
pub(super) fn flags(host: &Rke2SurveyResult, ours: Option<&str>) -> Result<Flags> {
    let mut files = Vec::from_iter(host.files.iter().map(|file| (file.path.as_str(), file.text.as_str())));
    if let Some(text) = ours {
        files.retain(|(path, _)| *path != OURS);
        files.insert(files.partition_point(|(path, _)| *path < OURS), (OURS, text));
    }
    let mut flags = Flags::new();
    for (path, text) in files {
        // The error's own text could quote the token.
        let unreadable = || Error::new(format!("{path} on the host is not a YAML mapping: correct it"));
        let keys = yaml::load(text.trim_start_matches('\u{feff}')).map_err(|_| unreadable())?;
        if keys.as_map().is_none() && !keys.is_null() {
            return Err(unreadable());
        }
        for (key, value) in keys.as_map().into_iter().flat_map(Map::iter) {
            let (key, values) = (key.to_string(), value.one_or_many().iter().map(Value::to_string));
            match key.strip_suffix('+') {
                Some(key) => flags.entry(key.into()).or_default().extend(values),
                None => {
                    flags.insert(key, values.collect());
                }
            }
        }
    }
    if let Some(names) = flags.get_mut("tls-san") {
        names.sort();
        names.dedup();
    }
    Ok(flags)
}

/// Whether the host was started with this token, or gives it to agents.
pub(super) fn has_token(host: &Rke2SurveyResult, token: &str) -> Result<bool> {
    let flags = flags(host, None)?;
    let given = ["token", "agent-token"].into_iter().filter_map(|key| flags.get(key)).flatten();
    Ok(given.chain(&host.token).any(|own| password(own) == password(token)))
}

pub(super) fn node_name(host: &Rke2SurveyResult, more: &Map) -> Result<String> {
    let own = flags(host, None)?.remove("node-name").and_then(|mut names| names.pop());
    let given = more.get("node-name").map(Value::to_string);
    match (own.clone().unwrap_or_else(|| host.host_name.clone()), given) {
        (own, Some(given)) if own != given && host.member_as() != Role::Unspecified => {
            Err(Error::new(format!("this host is in its cluster as {own}, and cannot become {given}")))
        }
        (own, given) => Ok(given.unwrap_or(own)),
    }
}

/// The endpoint as it stands in a URL.
pub(super) fn in_url(endpoint: &str) -> String {
    if endpoint.contains(':') { format!("[{endpoint}]") } else { endpoint.into() }
}

/// `joins` is false for the host that makes the cluster. A member's own files say which it was.
pub(super) fn desired(task: &proto::Rke2, more: &Map, host: &Rke2SurveyResult, joins: bool) -> Result<Desired> {
    if let Some(key) = ["server", "token", "tls-san", "tls-san+", "data-dir"].iter().find(|key| more.contains_key(key))
    {
        let error = Error::new(format!("config cannot have {key}"));
        return Err(error.hint("use the arguments endpoint, token and tls_san; another data-dir is not supported"));
    }
    let (old, is_member) = (flags(host, None)?, host.member_as() != Role::Unspecified);
    if old.contains_key("data-dir") {
        return Err(Error::new("the host's RKE2 has a data-dir of its own, which is not supported"));
    } else if host.token.as_deref().is_some_and(|own| password(own) != password(task.token())) {
        let error = Error::new("this server was started with another token, which also encrypts its data");
        return Err(error.hint("give the one in /var/lib/rancher/rke2/server/token"));
    }
    let joins = if is_member { old.contains_key("server") } else { joins };
    let mut keys = Map::new();
    if joins {
        keys.insert("server", format!("https://{}:9345", in_url(task.endpoint())));
    }
    keys.insert("token", if joins { task.token() } else { password(task.token()) });
    if task.role() == Role::Server {
        keys.insert(
            "tls-san+",
            Value::list([task.endpoint()].into_iter().chain(task.tls_san.iter().map(String::as_str))),
        );
    }
    keys.extend(more.clone());
    // JSON is YAML that no reader takes for another type.
    let line = |(key, value): (&Value, &Value)| {
        Ok(format!("{}: {}\n", json::dump(key, None, false)?, json::dump(value, None, false)?))
    };
    let config = keys.iter().map(line).collect::<Result<String>>()?;

    let (new, alone) = (flags(host, Some(&config))?, flags(&Rke2SurveyResult::default(), Some(&config))?);
    let is_lost = |(key, values): &(&String, &Vec<String>)| values.iter().any(|value| !new[*key].contains(value));
    if let Some((key, _)) = alone.iter().find(is_lost) {
        return Err(Error::new(format!("a file after {OURS} on the host overrides {key}: remove the key there")));
    }
    let changed = Vec::from_iter(old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)));
    let changes = |key: &&&str| is_member && changed.iter().any(|own| own == *key);
    if is_member {
        for (key, default) in FIXED.iter() {
            let [old, new] =
                [&old, &new].map(|flags| flags.get(*key).map_or((*default).into(), |values| values.join(",")));
            if old != new {
                return Err(Error::new(format!("{key} cannot change on a node that has joined: it is {old}")));
            }
        }
    }
    let warn = |key| format!("{key} counts only when a node first registers: set it on the Node as well");
    let warnings = ["node-label", "node-taint"].iter().filter(changes).map(warn).collect();
    let restart = changed.iter().any(|key| !is_member || !FOR_JOINING.contains(&key.as_str()));
    Ok(Desired { service: proto::Rke2Service { role: task.role().into(), config, restart }, warnings })
}

#[cfg(test)]
mod tests {
    use proto::rke2_survey_result::File;

    use super::*;

    #[test]
    fn a_running_server_is_restarted_only_for_what_it_would_do_otherwise() {
        let own = "token: sesame\r\ntls-san: [old.example, lb.example]\r\ncluster-cidr: 10.42.0.0/16\r\ndebug: true";
        for (later, token, more, expected) in [
            ("", "sesame", "{}", Ok(false)),
            ("", "K10abc::server:sesame", "{debug: true, node-label: [a=b]}", Ok(false)),
            ("", "sesame", "{debug: false}", Ok(true)),
            ("tls-san: [new.example]", "sesame", "{}", Err("overrides tls-san")),
            ("debug: true", "sesame", "{debug: false}", Err("overrides debug")),
            ("- sesame", "sesame", "{}", Err("is not a YAML mapping")),
            ("", "other", "{}", Err("another token")),
            ("", "sesame", "{cluster-cidr: 10.1.0.0/16}", Err("cannot change")),
            ("", "sesame", "{service-cidr: 10.1.0.0/16}", Err("it is 10.43.0.0/16")),
            ("", "sesame", "{server: x}", Err("cannot have server")),
        ] {
            let file = |path: &str, text: &str| File { path: format!("/etc/rancher/rke2/{path}"), text: text.into() };
            let host = Rke2SurveyResult {
                files: vec![file("config.yaml", own), file("config.yaml.d/99-later.yaml", later)],
                member_as: Role::Server.into(),
                token: Some("K10abc::server:sesame\n".into()),
                ..Default::default()
            };
            let (role, endpoint) = (Some(Role::Server.into()), Some("lb.example".into()));
            let task = proto::Rke2 { role, endpoint, token: Some(token.into()), ..Default::default() };
            match (desired(&task, yaml::load(more).unwrap().as_map().unwrap(), &host, true), expected) {
                (Ok(Desired { service, .. }), Ok(restart)) => {
                    assert_eq!(service.restart, restart, "{more}");
                    assert!(service.config.starts_with("\"token\": \"sesame\"\n\"tls-san+\": [\"lb.example\"]\n"));
                }
                (Err(error), Err(words)) => assert!(error.message().contains(words), "{error}"),
                (found, _) => panic!("{later} {more}: {:?}", found.map(|desired| desired.service)),
            }
        }
    }
}
