//! `helm_repository`.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::net::download::without_credentials;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use hostwright_proto::helm::State;
use serde::Deserialize;
use serde_json::Value;

use super::logins::{Entry, is_private};
use super::program::{self, Helm, output_of};
use crate::{Clusters, json};

pub(crate) struct Observed {
    url: Option<String>,
    /// Helm's file holds the task's login, if it has one.
    has_login: bool,
}

pub(crate) struct Change {
    before: Option<String>,
    /// Only the index is fetched again.
    only_refreshes: bool,
}

impl StateModule<Clusters> for proto::HelmRepository {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::HelmResult;

    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let helm = Helm::find(&self.binary_path, &None, context)?;
        let listed = match output_of(helm.command(&["repo", "list", "--output=json"], context)?) {
            Err(failure) if failure.msg.contains("no repositories") => "[]".into(),
            said => said?,
        };
        let url = find(self.repo_name(), json::parse(&listed)?)?.map(|known| known.url);
        let mut has_login = true;
        if self.repo_password.is_some() {
            let file = output_of(helm.command(&["env", "HELM_REPOSITORY_CONFIG"], context)?)?;
            let config = match std::fs::read_to_string(file.trim()) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
                read => read.cannot("read", file.trim())?,
            };
            let config = hostwright_yaml::document(&config).map_err(|error| format!("{}: {error}", file.trim()))?;
            let own = find(self.repo_name(), config["repositories"].clone())?;
            has_login =
                own.is_some_and(|own| own.username == self.repo_username() && own.password == self.repo_password());
        }
        Ok(Observed { url, has_login })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let change = |only_refreshes| Ok(vec![Change { before: seen.url.clone(), only_refreshes }]);
        let is_same = |url: &str| url.trim_end_matches('/') == self.repo_url().trim_end_matches('/');
        match &seen.url {
            None if self.repo_state() == State::Absent => Ok(Vec::new()),
            None => change(false),
            Some(_) if self.repo_state() == State::Absent => change(false),
            Some(url) if self.force_update() => change(is_same(url) && seen.has_login),
            Some(url) if is_same(url) => Ok(Vec::new()),
            Some(url) => refuse!(
                "the repository {} is {} already: set `force_update` to replace it",
                self.repo_name(),
                without_credentials(url)
            ),
        }
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        if change.only_refreshes {
            return Vec::new();
        }
        let [old, new] =
            [change.before.as_deref(), self.repo_url.as_deref().filter(|_| self.repo_state() != State::Absent)]
                .map(|url| url.map(without_credentials));
        let claim = resource("Helm repository", self.repo_name());
        let effect = if new.is_some() { Effect::create_or_update(old.is_some(), claim) } else { Effect::delete(claim) };
        let [before, after] =
            [&old, &new].map(|url| url.iter().map(|url| format!("{}: {url}\n", self.repo_name())).collect());
        let diff = proto::Diff { before, after, ..Default::default() };
        vec![effect.was_if_known("url", old).becomes_if_given("url", new).shown_as(diff)]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let helm = Helm::find(&self.binary_path, &None, door)?;
        if self.repo_state() == State::Absent {
            return program::perform(
                helm.command(&["repo", "remove", "--", self.repo_name()], door)?,
                &mut report.returns,
            );
        }
        if is_private(self.repo_url()) {
            let entry = Entry {
                name: self.repo_name(),
                url: self.repo_url(),
                username: self.repo_username(),
                password: self.repo_password(),
                passes_credentials: self.pass_credentials(),
                is_insecure: self.insecure_skip_tls_verify(),
            };
            report.returns = program::silence();
            return entry.add(&helm, change.before.is_some(), door);
        }
        let mut add = helm.command(&["repo", "add"], door)?;
        if let Some(password) = &self.repo_password {
            add =
                add.args([&format!("--username={}", self.repo_username()), "--password-stdin"]).input(password.clone());
        }
        let switches = [
            (self.force_update(), "--force-update"),
            (self.pass_credentials(), "--pass-credentials"),
            (self.insecure_skip_tls_verify(), "--insecure-skip-tls-verify"),
        ];
        let add = add.args(switches.iter().filter(|(is_on, _)| *is_on).map(|(_, flag)| flag));
        program::perform(add.args(["--", self.repo_name(), self.repo_url()]), &mut report.returns)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("helm repositories".into())]
    }
}

impl Healable<Clusters> for proto::HelmRepository {
    fn healing(&self) -> Healing {
        Healing::Uncovered("it reads over the network")
    }
}

/// An entry of `helm repo list`, or of Helm's file.
#[derive(Deserialize)]
struct Known {
    name: String,
    url: String,
    #[serde(default)]
    username: String,
    #[serde(default)]
    password: String,
}

fn find(name: &str, list: Value) -> Result<Option<Known>> {
    let all: Option<Vec<Known>> =
        serde_json::from_value(list).map_err(|_| "Helm's list of repositories is not in the form that Helm writes")?;
    Ok(all.into_iter().flatten().find(|known| known.name == name))
}
