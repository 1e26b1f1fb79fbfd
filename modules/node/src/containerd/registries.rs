//! Registries: a folder each with `hosts.toml` and an authority, and their logins in the config.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use hostwright_host::failure::{Result, refuse};
use hostwright_proto as proto;
use toml_edit::{Item, Value};

use super::config::{Config, Layer, Wish, wish};
use super::document;

const HOSTS_FILE: &str = "hosts.toml";
const PEM: &str = "-----BEGIN CERTIFICATE-----";
const DOCKER_HUB: &str = "registry-1.docker.io";

/// The keys that the task's registries need in one file.
pub(super) fn wishes(task: &proto::ContainerdSettings, layer: &Layer) -> Vec<Wish> {
    let mut wishes = logins(task);
    // A login in the older table `auths` outranks one in `configs`.
    for address in document::names(layer.get(&["cri", "registry", "auths"])) {
        if wishes.iter().any(|(path, _)| path[2] == "configs" && path[3] == host_of(&address)) {
            wishes.push((["cri", "registry", "auths", &address].map(Into::into).into(), None));
        }
    }
    if !task.registries_path.is_empty() {
        wishes.insert(0, wish(&["cri", "registry", "config_path"], task.registries_path.as_str().into()));
    }
    wishes
}

/// The host and port of an address, which may lack a scheme.
fn host_of(address: &str) -> &str {
    let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
    rest.split('/').next().unwrap_or(rest)
}

/// As containerd completes an inline address: with plain HTTP on the host itself, and with TLS elsewhere.
fn with_scheme(address: &str) -> String {
    if address.contains("://") {
        return address.into();
    }
    let host = host_of(address);
    let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
    let is_local =
        name == "localhost" || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    format!("{}://{address}", if is_local { "http" } else { "https" })
}

/// The `hosts.toml` that means what an inline entry does.
fn from_inline(name: &str, endpoints: &[&str]) -> String {
    let mirrors = Vec::from_iter(endpoints.iter().map(|endpoint| with_scheme(endpoint)));
    // The registry itself is tried last, unless it is among the endpoints already.
    let server = match mirrors.iter().find(|mirror| host_of(mirror) == name) {
        Some(own) => own.split_once("://").map(|(scheme, _)| format!("{scheme}://{name}")),
        None => Some(with_scheme(name)).filter(|server| server.starts_with("http://")),
    };
    // An endpoint that has a path is used as it is.
    let has_path = |url: &str| url.trim_end_matches('/').split('/').count() > 3;
    hosts_file(name, &proto::Registry { mirrors, server, ..Default::default() }, &has_path)
}

/// For a registry with a port, containerd prefers the folder `HOST_PORT_` to `HOST:PORT`.
pub(super) fn refuse_shadowed(file: &Path) -> Result<()> {
    let Some(folder) = file.parent() else { return Ok(()) };
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let Some((host, port)) = name.rsplit_once(':') else { return Ok(()) };
    let other = folder.with_file_name(format!("{host}_{port}_"));
    if other.exists() {
        refuse!("containerd reads {} in place of {}: remove that folder", other.display(), folder.display());
    }
    Ok(())
}

pub(super) fn logins(task: &proto::ContainerdSettings) -> Vec<Wish> {
    let mut wishes = Vec::new();
    for (name, registry) in task.registries.iter().filter(|(_, registry)| registry.username.is_some()) {
        let server = server(name, registry).unwrap_or_default();
        let host = server.split('/').nth(2).unwrap_or(name);
        for (key, value) in [("username", registry.username()), ("password", registry.password())] {
            wishes.push(wish(&["cri", "registry", "configs", host, "auth", key], value.into()));
        }
    }
    wishes
}

/// The task's own files, with their content.
pub(super) fn files(task: &proto::ContainerdSettings) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for (name, registry) in &task.registries {
        let folder = Path::new(&task.registries_path).join(name);
        let mut ca = registry.ca.clone();
        if let Some(text) = ca.take_if(|ca| ca.contains(PEM)) {
            files.push((folder.join("ca.crt"), format!("{}\n", text.trim_start_matches('\u{feff}').trim())));
            ca = Some(folder.join("ca.crt").display().to_string());
        }
        let text = hosts_file(name, &proto::Registry { ca, ..registry.clone() }, &|_| registry.override_path());
        files.push((folder.join(HOSTS_FILE), text));
    }
    files
}

pub(super) fn check(task: &proto::ContainerdSettings) -> Result<()> {
    if !task.registries.is_empty() && (!task.registries_path.starts_with('/') || task.registries_path.contains(':')) {
        refuse!("registries_path must be the whole path of one folder");
    }
    for (name, registry) in &task.registries {
        check_name(name)?;
        for address in registry.mirrors.iter().chain(&registry.server) {
            let rest = address.strip_prefix("https://").or(address.strip_prefix("http://")).unwrap_or_default();
            if address.contains('@') {
                refuse!("an address of the registry {name} holds a login: give that as username and password");
            } else if rest.is_empty() || rest.starts_with('/') || rest.contains(char::is_whitespace) {
                refuse!("the registry {name} needs addresses that begin with https:// or http://, not '{address}'");
            }
        }
        if registry.username.is_some() != registry.password.is_some() {
            refuse!("the registry {name} needs username and password together");
        } else if registry.username.is_some() && server(name, registry).is_none() {
            refuse!("a login belongs to one registry, and cannot be given for {name}");
        } else if registry.ca.as_ref().is_some_and(|ca| !ca.contains(PEM) && !ca.starts_with('/')) {
            refuse!("ca of the registry {name} must be a certificate in PEM, or the whole path of one on the host");
        }
    }
    Ok(())
}

fn check_name(name: &str) -> Result<()> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "._-:[]".contains(c);
    if name.is_empty() || name.starts_with('.') || !name.chars().all(fits) {
        refuse!("a registry is named by its host and port, such as registry.example.org:5000, and '{name}' is not");
    }
    Ok(())
}

/// CRI does not load with inline mirrors beside a registry folder. This takes them out of `config`, and gives the
/// files that say the same. The task's own registries replace theirs.
pub(super) fn carry_over(task: &proto::ContainerdSettings, config: &mut Config) -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    let last_word = config.0.iter().rposition(|layer| layer.decides(&["cri", "registry", "mirrors"]));
    if !task.registries_path.is_empty() {
        for (index, layer) in config.0.iter_mut().enumerate() {
            // Mirrors in a table that an import replaces are not in force, and must not come to be.
            let is_in_force = !layer.is_before_2 || Some(index) == last_word;
            let file = layer.path.display().to_string();
            for host in document::names(layer.get(&["cri", "registry", "configs"])) {
                if layer.get(&["cri", "registry", "configs", &host, "tls"]).is_some() {
                    refuse!(
                        "{file} has inline TLS settings for {host}, which containerd refuses beside a registry folder: \
                     remove them, and give that registry `ca` or `skip_verify`"
                    );
                }
            }
            let names = document::names(layer.get(&["cri", "registry", "mirrors"]));
            for name in &names {
                let endpoints = document::texts(layer.get(&["cri", "registry", "mirrors", name, "endpoint"]));
                let name = if name == "*" { "_default" } else { name };
                check_name(name)?;
                let path = Path::new(&task.registries_path).join(name).join(HOSTS_FILE);
                if is_in_force && !task.registries.contains_key(name) {
                    files.retain(|(earlier, _)| *earlier != path);
                    files.push((path, from_inline(name, &endpoints)));
                }
            }
            if !names.is_empty() {
                layer.set(&["cri", "registry", "mirrors"], None)?;
            }
        }
    }
    Ok(files)
}

/// Folders with something in them that containerd reads now, and would not read after the task.
pub(super) fn abandoned<'a>(task: &proto::ContainerdSettings, config: &'a Config) -> Vec<&'a str> {
    let folders = config.get(&["cri", "registry", "config_path"]).and_then(Item::as_str).unwrap_or_default();
    let is_used = |folder: &&str| std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some());
    let is_left =
        |folder: &&str| !task.registries_path.is_empty() && Path::new(folder) != Path::new(&task.registries_path);
    folders.split(':').filter(is_left).filter(is_used).collect()
}

fn server(name: &str, registry: &proto::Registry) -> Option<String> {
    registry.server.clone().or_else(|| match name {
        "_default" => None,
        "docker.io" => Some(format!("https://{DOCKER_HUB}")),
        _ => Some(format!("https://{name}")),
    })
}

fn hosts_file(name: &str, registry: &proto::Registry, has_path: &dyn Fn(&str) -> bool) -> String {
    let line = |key: &str, value: Option<Value>| value.map(|value| format!("{key} = {value}\n")).unwrap_or_default();
    let flag = |key: &str, on: bool| line(key, on.then(|| true.into()));
    // With either key, containerd would try TLS on a plain address first.
    let trust = |url: &str| match url.starts_with("http://") {
        true => String::new(),
        false => line("ca", registry.ca.as_ref().map(Into::into)) + &flag("skip_verify", registry.skip_verify()),
    };
    let mut text = line("server", server(name, registry).map(Into::into)) + &trust(registry.server());
    for mirror in &registry.mirrors {
        let (url, trust, whole) = (Value::from(mirror), trust(mirror), flag("override_path", has_path(mirror)));
        text += &format!("\n[host.{url}]\ncapabilities = [\"pull\", \"resolve\"]\n{trust}{whole}");
    }
    // containerd 1.7 passes over a file that has no such table.
    if registry.mirrors.is_empty() { text + "\n[host]\n" } else { text }
}
