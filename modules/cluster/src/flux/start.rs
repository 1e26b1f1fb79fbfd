//! Runs `flux`. For a repository that is only read, it makes the objects that a bootstrap would have committed.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, expand, wait};
use hostwright_proto as proto;
use hostwright_proto::flux_bootstrap::Provider;
use serde_json::{Value, json};

use super::repository::{Repository, folder};
use super::{Live, Plan, RECONCILE, place, read, ready, token};
use crate::api::{self, Api, Pace};
use crate::json::{self, slot, text};
use crate::owners::{self, MANAGER};

pub(super) struct Start<'a> {
    pub(super) task: &'a proto::FluxBootstrap,
    pub(super) api: &'a Api,
    pub(super) live: &'a Live,
    pub(super) plan: &'a Plan,
    pub(super) context: &'a Context<'a>,
}

impl<'a> Start<'a> {
    pub(super) fn run(&self) -> Result<()> {
        perform(self.flux(&["check", "--pre"])?, "Flux's pre-check")?;
        let started = self.let_go().and_then(|()| if self.task.read_only() { self.follow() } else { self.bootstrap() });
        started.map_err(|failure| match self.put_back() {
            Ok(()) => failure,
            Err(second) => format!("{}; and the old settings are not back: {}", failure.msg, second.msg).into(),
        })?;
        let Some(former) = &self.plan.former else { return Ok(()) };
        for controller in read(self.task, self.api, self.context)?.controllers {
            let (namespace, name) = (api::escape(self.task.namespace()), text(&controller["metadata"]["name"]));
            let patch = owners::hand_over(&controller, std::slice::from_ref(former), false);
            self.patch(&format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}"), &patch)?;
        }
        Ok(())
    }

    /// After a failure, Flux carries on as before, unless it has been pointed at the new place already.
    fn put_back(&self) -> Result<()> {
        let (old, now) = (self.live, read(self.task, self.api, self.context)?);
        let lost = match now.sync {
            Value::Null if self.plan.repoints => vec![&old.secret, &old.source, &old.sync],
            _ if now.source["spec"]["url"] == old.source["spec"]["url"] && self.drops_secret() => vec![&old.secret],
            _ => Vec::new(),
        };
        lost.iter().filter(|object| !object.is_null()).try_for_each(|object| self.put(json::content(object)))
    }

    /// Flux takes any Secret for a deploy key that it has registered.
    fn drops_secret(&self) -> bool {
        let (task, secret) = (self.task, &self.live.secret);
        let needs_key =
            Repository::of(task.url()).is_ssh() && !task.read_only() && secret["data"]["identity"].is_null();
        let brings_login = token(task).is_some() || task.private_key_file.is_some();
        !secret.is_null() && (needs_key || (self.plan.repoints && brings_login))
    }

    fn place(&self, kind: &str) -> String {
        place(self.task, kind)
    }

    fn flux(&self, words: &[&str]) -> Result<Program<'a>> {
        let flux = self.api.kubectl.prepare(Program::tool("flux", self.context)?);
        let timeout = format!("--timeout={}s", self.task.wait_timeout());
        Ok(flux.args(words).args([format!("--namespace={}", self.task.namespace()), timeout]))
    }

    fn installer(&self, words: &[&str]) -> Result<Program<'a>> {
        let (task, version) = (self.task, format!("v{}", self.plan.version));
        let options = [
            ("version", task.version.as_ref().and(Some(&version))),
            ("registry", task.registry.as_ref()),
            ("image-pull-secret", task.image_pull_secret.as_ref()),
            ("components", Some(&task.components.join(","))),
        ];
        let options = options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?)));
        let force = self.plan.former.as_ref().map(|_| "--force");
        Ok(self.flux(words)?.args(options).args(force).args(&task.extra_args))
    }

    fn file_option(&self, name: &str, path: &Option<String>) -> Option<String> {
        Some(format!("--{name}={}", expand::path(path.as_ref()?, self.context.environment).display()))
    }

    /// Removes what belongs to the old repository. A suspended Kustomization deletes nothing when it goes, and
    /// the next one has no list of what it made.
    fn let_go(&self) -> Result<()> {
        if self.plan.repoints && !self.live.sync.is_null() {
            let path = self.place("Kustomization");
            let patch = json!({"spec": {"suspend": true, "prune": false}});
            self.patch(&path, &patch)?;
            self.api.send("DELETE", &path, None, self.context)?;
            self.wait_for("the old Kustomization to go", |live| {
                (!live.sync.is_null()).then(|| "is kustomize-controller running?".into())
            })?;
        }
        if self.drops_secret() {
            self.api.send("DELETE", &self.place("Secret"), None, self.context)?;
        }
        Ok(())
    }

    fn bootstrap(&self) -> Result<()> {
        let (task, wanted) = (self.task, Repository::of(self.task.url()));
        let (provider, variable) = match task.provider() {
            Provider::Gitlab => ("gitlab", "GITLAB_TOKEN"),
            Provider::Gitea => ("gitea", "GITEA_TOKEN"),
            Provider::Git | Provider::Unspecified => ("git", "GIT_PASSWORD"),
        };
        let mut options = vec![format!("--branch={}", task.branch()), format!("--path={}", folder(task.path()))];
        options.extend(self.file_option("ca-file", &task.ca_file));
        if !wanted.is_ssh() {
            options.push("--token-auth".into());
        }
        if provider == "git" {
            options.extend([format!("--url={}", task.url()), "--silent".into()]);
            if !wanted.is_ssh() {
                options.push(format!("--username={}", task.username()));
            }
            if wanted.scheme == "http" {
                options.push("--allow-insecure-http".into());
            }
            options.extend(self.file_option("private-key-file", &task.private_key_file));
        } else {
            let (owner, name) = wanted.path.rsplit_once('/').unwrap_or_default();
            let own = format!("https://{}", if wanted.is_ssh() { wanted.host() } else { wanted.server });
            let server = task.api_url.as_ref().unwrap_or(&own).trim_end_matches('/');
            // Flux knows gitlab.com only by that bare name, and crashes on a port with no scheme.
            let server = server.strip_prefix("https://").filter(|host| !host.contains(':')).unwrap_or(server);
            options.extend([
                format!("--hostname={server}"),
                format!("--owner={owner}"),
                format!("--repository={name}"),
            ]);
            if wanted.is_ssh() {
                options.push(format!("--ssh-hostname={}", wanted.server));
            }
            if task.personal() {
                options.push("--personal".into());
            }
        }
        let flux = self.installer(&["bootstrap", provider])?.args(options);
        perform(flux.env(variable, token(task).unwrap_or_default()), "flux bootstrap")?;
        let patch = json!({"metadata": {"annotations": {RECONCILE: null}}});
        if self.live.is_read_only() {
            for kind in ["GitRepository", "Kustomization"] {
                self.patch(&self.place(kind), &patch)?;
            }
        }
        Ok(())
    }

    fn follow(&self) -> Result<()> {
        let (task, name) = (self.task, self.task.namespace());
        if self.plan.installs {
            perform(self.installer(&["install"])?, "flux install")?;
        }
        // The repository's own copies of these name the place that it is a mirror of.
        let object = |api_version: &str, kind: &str, part: &str, content: Value| {
            let metadata = json!({"name": name, "namespace": name, "annotations": {RECONCILE: "disabled"}});
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, part: content})
        };
        let login = self.login()?;
        if !login.is_null() {
            // The server removes no key that came as `stringData`.
            let encode = |(key, value): (&String, &Value)| (key.clone(), BASE64_STANDARD.encode(text(value)));
            self.put(object("v1", "Secret", "data", json::entries(&login).map(encode).collect()))?;
        }
        let mut source = json!({"interval": "1m0s", "url": task.url(), "ref": {"branch": task.branch()}});
        if !self.api.get(&self.place("Secret"), self.context)?.is_null() {
            source["secretRef"] = json!({"name": name});
        }
        let sync = json!({"interval": "10m0s", "path": folder(task.path()), "prune": true, "sourceRef": {"kind": "GitRepository", "name": name}});
        self.put(object("source.toolkit.fluxcd.io/v1", "GitRepository", "spec", source))?;
        self.await_ready("GitRepository")?;
        self.put(object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "spec", sync))?;
        self.await_ready("Kustomization")
    }

    /// The content of the source's Secret, or null.
    fn login(&self) -> Result<Value> {
        let (task, mut login) = (self.task, Value::Null);
        if let Some(key) = self.file_option("private-key-file", &task.private_key_file) {
            let create = self.flux(&["create", "secret", "git", task.namespace(), "--export"])?;
            let printed = create.args([key, format!("--url={}", task.url())]).check()?.stdout;
            login = api::objects_in(&printed)?.first().map(|secret| secret["stringData"].clone()).unwrap_or_default();
        } else if let Some(token) = token(task) {
            login = json!({"username": task.username(), "password": token});
        }
        if let Some(path) = &task.ca_file {
            let path = expand::path(path, self.context.environment);
            *slot(&mut login, &["ca.crt"]) = std::fs::read_to_string(&path).cannot("read", &path)?.into();
        }
        Ok(login)
    }

    fn patch(&self, path: &str, patch: &Value) -> Result<()> {
        self.api.send("PATCH", path, Some(("merge-patch+json", patch)), self.context)?;
        Ok(())
    }

    fn put(&self, object: Value) -> Result<()> {
        let path = format!("{}?fieldManager={MANAGER}&force=true", self.place(text(&object["kind"])));
        self.api.send("PATCH", &path, Some(("apply-patch+yaml", &object)), self.context)?;
        Ok(())
    }

    fn await_ready(&self, kind: &str) -> Result<()> {
        self.wait_for(&format!("Flux's {kind} to be ready"), |live| {
            let object = if kind == "Kustomization" { &live.sync } else { &live.source };
            let is_current = ready(object)["observedGeneration"] == object["metadata"]["generation"];
            let said = ready(object)["message"].as_str().unwrap_or("no controller has looked at it");
            (!is_current || ready(object)["status"] != "True").then(|| said.into())
        })
    }

    fn wait_for(&self, awaited: &str, obstacle: impl Fn(&Live) -> Option<String>) -> Result<()> {
        let mut pace = Pace::new(2);
        while let Some(obstacle) = obstacle(&read(self.task, self.api, self.context)?) {
            if !pace.again(wait::seconds(self.task.wait_timeout()), awaited, self.context)? {
                refuse!("timed out waiting for {awaited}: {obstacle}");
            }
        }
        Ok(())
    }
}

/// Of all its steps, Flux marks those that failed.
fn perform(flux: Program, what: &str) -> Result<()> {
    let output = flux.live().run()?;
    if output.rc != 0 {
        let said = output.complaint();
        refuse!("{what} failed: {}", said.find('✗').map_or(&*said, |first| &said[first..]).replace("✗ ", ""));
    }
    Ok(())
}
