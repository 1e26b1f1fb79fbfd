//! A control plane's certificates: their names, their ends, and making new ones.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::cluster::{Api, until};
use super::config::{CLUSTER, Config, INIT};
use super::evidence::{self, STATIC_PODS};
use super::launch;
use crate::Context;
use crate::certificates::Summary;
use crate::failure::{Attempt, Result, refuse};
use crate::files::work_folder::WorkFolder;
use crate::host::program::Program;

const PKI: &str = "/etc/kubernetes/pki";
const AUTHORITIES: [&str; 3] = ["ca", "front-proxy-ca", "etcd/ca"];
const LEAVES: [&str; 7] = [
    "apiserver",
    "apiserver-kubelet-client",
    "apiserver-etcd-client",
    "front-proxy-client",
    "etcd/server",
    "etcd/peer",
    "etcd/healthcheck-client",
];
const KUBECONFIGS: [&str; 4] = ["admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"];
/// From before a renewal until the pods have the new certificates.
const RESTART_OWED: &str = "/etc/kubernetes/hostwright-restart-owed";
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Expiries(Vec<(&'static str, Timestamp)>);

impl Expiries {
    pub(super) fn read() -> Result<Self> {
        let mut all = Vec::new();
        for name in AUTHORITIES.into_iter().chain(LEAVES) {
            all.extend(evidence::certificate(&format!("{PKI}/{name}.crt"))?.map(|summary| (name, summary.expires)));
        }
        for name in KUBECONFIGS {
            let content = evidence::read(&format!("/etc/kubernetes/{name}"))?.unwrap_or_default();
            all.extend(embedded(&String::from_utf8_lossy(&content)).map(|summary| (name, summary.expires)));
        }
        Ok(Self(all))
    }

    fn first(&self, of_authorities: bool, days: u32) -> Option<String> {
        let kind = self.0.iter().filter(|(name, _)| AUTHORITIES.contains(name) == of_authorities);
        let (name, end) = kind.min_by_key(|(_, end)| end)?;
        let left = end.duration_since(Timestamp::now());
        let verb = if left.is_negative() { "expired" } else { "expires" };
        (left < SignedDuration::from_hours(24 * i64::from(days)))
            .then(|| format!("the certificate {name} {verb} on {}", end.strftime("%Y-%m-%d")))
    }

    /// Of those that kubeadm renews, the first to end, if it has fewer days left than these.
    pub(super) fn soonest(&self, days: u32) -> Option<String> {
        self.first(false, days)
    }

    pub(super) fn soonest_authority(&self, days: u32) -> Option<String> {
        self.first(true, days)
    }

    pub(super) fn to_status(&self) -> hostwright_proto::NodeStatus {
        let mut status = hostwright_proto::NodeStatus::default();
        for (name, end) in &self.0 {
            let kind = if AUTHORITIES.contains(name) { &mut status.authorities } else { &mut status.certificates };
            kind.insert((*name).into(), end.as_second());
        }
        status
    }

    pub(super) fn by_name(&self) -> BTreeMap<String, String> {
        self.0.iter().map(|(name, end)| ((*name).into(), end.to_string())).collect()
    }
}

fn embedded(kubeconfig: &str) -> Option<Summary> {
    let data = kubeconfig.lines().find_map(|line| line.trim().strip_prefix("client-certificate-data:"))?;
    Summary::of(&base64::engine::general_purpose::STANDARD.decode(data.trim()).ok()?).ok()
}

fn serving() -> Result<Summary> {
    Ok(evidence::certificate(&format!("{PKI}/apiserver.crt"))?.unwrap_or_default())
}

/// Those of these names that the API's certificate does not have.
pub(super) fn lacking(names: &[String]) -> Result<Vec<String>> {
    let certificate = serving()?;
    Ok(names.iter().filter(|name| !certificate.has_name(name)).cloned().collect())
}

pub(super) fn can_sign() -> bool {
    Path::new(PKI).join("ca.key").exists()
}

pub(super) fn is_restart_owed() -> bool {
    Path::new(RESTART_OWED).exists()
}

/// Makes the API's certificate anew, apart from the old one, which stays in place until the new one is whole.
pub(super) fn add_names(names: &[String], node_name: &str, context: &Context) -> Result<()> {
    let (api, pki) = (Api::local(context)?, Path::new(PKI));
    let work = WorkFolder::inside(pki)?;
    for file in ["ca.crt", "ca.key"] {
        symlink(pki.join(file), work.path().join(file)).cannot("make a link in", work.path())?;
    }
    let mut config = Config::default();
    config.add(INIT, &json!({ "localAPIEndpoint": api.local_endpoint(), "nodeRegistration": { "name": node_name } }));
    config.add(CLUSTER, &api.config()?.1);
    let all = [&serving()?.names, names].concat();
    config.add(CLUSTER, &json!({ "certificatesDir": work.path(), "apiServer": { "certSANs": all } }));
    launch::check("init phase certs apiserver", &config, context)?;
    for file in ["apiserver.key", "apiserver.crt"] {
        fs::File::open(work.path().join(file)).and_then(|file| file.sync_all()).cannot("write", file)?;
        fs::copy(pki.join(file), pki.join(format!("{file}.old"))).cannot("keep a copy of", pki.join(file))?;
    }
    for file in ["apiserver.key", "apiserver.crt"] {
        fs::rename(work.path().join(file), pki.join(file)).cannot("replace", pki.join(file))?;
    }
    // The server watches these files.
    names.iter().try_for_each(|name| {
        let asked = format!("--tls-server-name={}", name.replace('*', "any"));
        until(PATIENCE, context, &mut || api.kubectl()?.args([&asked, "get", "--raw=/version"]).check().map(drop))
    })
}

/// Those of these names that a `ClusterConfiguration` does not list.
pub(super) fn unlisted(names: &[String], config: &Value) -> Vec<String> {
    let listed = config["apiServer"]["certSANs"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.iter().filter(|name| !listed.clone().any(|own| own.eq_ignore_ascii_case(name))).cloned().collect()
}

/// Adds names to `kubeadm-config`, for the control planes that join later.
pub(super) fn list_names(names: &[String], context: &Context) -> Result<()> {
    let api = Api::local(context)?;
    let (version, stored) = api.config()?;
    let mut config = Config::default();
    config.add(CLUSTER, &stored);
    config.add(CLUSTER, &json!({ "apiServer": { "certSANs": names } }));
    let yaml = api.convert(&config.get(CLUSTER).to_string(), "yaml")?;
    let patch = json!({ "metadata": { "resourceVersion": version }, "data": { CLUSTER: yaml } });
    api.patch("configmap/kubeadm-config", &patch)
}

pub(super) fn renew(context: &Context) -> Result<()> {
    fs::write(RESTART_OWED, "").cannot("write", RESTART_OWED)?;
    Program::tool("kubeadm", context)?.args(["certs", "renew", "all"]).check().map(drop)
}

/// Ends the control plane's processes, which the kubelet then starts again. etcd reads new certificates by itself.
pub(super) fn restart(context: &Context) -> Result<()> {
    let old = processes();
    for process in &old {
        // It may have ended by itself.
        let _ = kill(*process, Signal::SIGTERM);
    }
    let api = Api::local(context)?;
    until(PATIENCE, context, &mut || {
        let now = processes();
        if now.iter().any(|process| old.contains(process)) || now.len() < 3 {
            refuse!("the kubelet has not started the control plane again: see `journalctl -u kubelet`");
        }
        api.get("/readyz").map(drop)
    })?;
    fs::remove_file(RESTART_OWED).cannot("remove", RESTART_OWED)
}

/// A pod may run a control plane of its own, but not on the host's network.
fn processes() -> Vec<Pid> {
    let network = |process: &Path| fs::read_link(process.join("ns/net")).ok();
    let own = network("/proc/self".as_ref());
    let pid = |entry: fs::DirEntry| {
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let program = line.split('\0').next()?.rsplit('/').next()?;
        let is_ours = STATIC_PODS[..3].contains(&program) && line.contains("=/etc/kubernetes/");
        (is_ours && network(&entry.path()) == own).then(|| entry.file_name().to_str()?.parse().ok())?
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(pid).map(Pid::from_raw).collect()
}
