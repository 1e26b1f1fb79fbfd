//! Runs `talosctl` against one node.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hostwright_engine::Context;
use hostwright_lang::{Error, Result, find_file};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};

/// It would wait for an address where nothing answers for much longer.
const CALL_LIMIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Node {
    pub(super) address: String,
    /// `None` for a fresh node, which asks for no credentials.
    pub(super) talosconfig: Option<PathBuf>,
    pub(super) fingerprint: Option<String>,
}

pub(super) struct Said {
    pub(super) stdout: String,
    pub(super) stderr: String,
}

pub(super) async fn run(arguments: &[&str]) -> Result<Said> {
    let output = Command::new("talosctl").args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(CALL_LIMIT, output)
        .await
        .map_err(|_| Error::new(format!("no answer in {} s", CALL_LIMIT.as_secs())))?;
    let output = output
        .map_err(|error| Error::new(format!("cannot run talosctl: {error}")).hint("install it on the controller"))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| hostwright_ostext::from_bytes(&bytes).into_owned());
    if output.status.success() { Ok(Said { stdout, stderr }) } else { Err(Error::new(stderr.trim().to_owned())) }
}

impl Node {
    pub(super) fn at(address: &str, talosconfig: &Path) -> Self {
        Self { address: address.into(), talosconfig: Some(talosconfig.into()), fingerprint: None }
    }

    pub(super) async fn call(&self, arguments: &[&str]) -> Result<Said> {
        let mut options = vec![format!("--nodes={}", self.address), format!("--endpoints={}", self.address)];
        options.push(
            self.talosconfig.as_ref().map_or("--insecure".into(), |path| format!("--talosconfig={}", path.display())),
        );
        // Only this verb sends a secret, and only it takes a fingerprint in every release.
        let pinned = self.fingerprint.as_ref().filter(|_| arguments.first() == Some(&"apply-config"));
        options.extend(pinned.map(|fingerprint| format!("--cert-fingerprint={fingerprint}")));
        let all = Vec::from_iter(arguments.iter().copied().chain(options.iter().map(String::as_str)));
        run(&all).await.map_err(|error| error.context(&self.address))
    }

    /// The `spec` of each resource.
    pub(super) async fn get<T: DeserializeOwned>(&self, what: &[&str]) -> Result<Vec<T>> {
        #[derive(Deserialize)]
        struct Resource<T> {
            spec: T,
        }
        let printed = self.call(&[&["get"], what, &["--output=json"]].concat()).await?.stdout;
        let resources = serde_json::Deserializer::from_str(&printed).into_iter::<Resource<T>>();
        // The parser's own words could quote a machine config's keys.
        let unread = |error: serde_json::Error| {
            Error::new(format!("line {} of `talosctl get {}` cannot be read", error.line(), what.join(" ")))
        };
        resources.map(|resource| Ok(resource.map_err(unread)?.spec)).collect()
    }

    pub(super) async fn has_etcd(&self) -> bool {
        self.call(&["etcd", "members"]).await.is_ok()
    }
}

/// Repeats an attempt until it succeeds, and then gives its last error.
pub(super) async fn patiently<T, F: Future<Output = Result<T>>>(
    deadline: Instant,
    attempt: impl Fn() -> F,
) -> Result<T> {
    loop {
        match attempt().await {
            Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
            outcome => return outcome,
        }
    }
}

pub(super) fn locate(context: &Context, name: &str) -> Result<PathBuf> {
    Ok(hostwright_common::paths::absolute(&find_file(&context.search_path(), "files", name)?))
}

pub(super) fn read(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
