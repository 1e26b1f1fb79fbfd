//! `helm_plugin`.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::net::download;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood};
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;
use hostwright_proto::helm_plugin::State;
use hostwright_web::GitLogin;

use super::program::{self, Helm, output_of};
use crate::Clusters;

/// The `rc` that playbooks get for a plugin that needed no installing.
const ALREADY_THERE: i32 = 1;

/// The name and version of each plugin.
type Installed = Vec<(String, String)>;

pub(crate) struct Observed {
    installed: Installed,
    /// A plugin at a URL tells its name only when it is installed, so until then this is a guess.
    name: String,
}

pub(crate) enum Change {
    Install,
    Update(Installed),
    Uninstall(String),
}

fn installed(helm: &Helm, context: &Context) -> Result<Installed> {
    let table = output_of(helm.command(&["plugin", "list"], context)?)?;
    let rows = table.lines().skip(1).map(|row| row.split('\t').map(str::trim).map(String::from));
    Ok(rows.filter_map(|mut cells| cells.next().zip(cells.next())).collect())
}

impl StateModule<Clusters> for proto::HelmPlugin {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::HelmResult;

    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let installed = installed(&Helm::find(&self.binary_path, &None, context)?, context)?;
        let manifest =
            std::fs::read_to_string(expand::path(self.plugin_path(), context.environment).join("plugin.yaml"));
        let declared = manifest.ok().filter(|_| self.plugin_path.is_some()).and_then(|text| {
            text.lines().find_map(|line| Some(line.strip_prefix("name:")?.trim().trim_matches(['"', '\'']).to_owned()))
        });
        let last =
            self.plugin_path().trim_end_matches('/').trim_end_matches(".git").rsplit('/').next().unwrap_or_default();
        let name = self.plugin_name.clone().or(declared).unwrap_or_else(|| last.trim_start_matches("helm-").into());
        Ok(Observed { installed, name })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let version = seen.installed.iter().find(|(name, _)| *name == seen.name).map(|(_, version)| version);
        let is_wanted = |version: &str| {
            self.plugin_version
                .as_ref()
                .is_none_or(|wanted| wanted.trim_start_matches('v') == version.trim_start_matches('v'))
        };
        let (changes, msg, rc) = match (self.state(), version) {
            (State::Absent, None) => (vec![], "Plugin not found or is already uninstalled", 0),
            (State::Absent, Some(_)) => {
                (vec![Change::Uninstall(seen.name.clone())], "Plugin uninstalled successfully", 0)
            }
            (State::Latest, None) => {
                return Err(Failure::missing(format!(
                    "the plugin {} is not installed: use `state: present` first",
                    seen.name
                )));
            }
            (State::Latest, Some(_)) => {
                (vec![Change::Update(seen.installed.clone())], "Plugin updated successfully", 0)
            }
            (_, None) => (vec![Change::Install], "Plugin installed successfully", 0),
            (_, Some(version)) => {
                if !is_wanted(version) {
                    report.warnings.push({
                        format!("the plugin {} has version {version}: remove it to install another", seen.name)
                    });
                }
                (vec![], "Plugin already exists", ALREADY_THERE)
            }
        };
        (report.returns, report.msg) = (proto::HelmResult { rc: Some(rc), ..program::silence() }, Some(msg.into()));
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("Helm plugin", &seen.name);
        vec![match change {
            // Helm may find that it has the plugin under another name, or no later version of it.
            Change::Install => Effect::create(claim).with_likelihood(Likelihood::Likely),
            Change::Update(_) => Effect::update(claim).with_likelihood(Likelihood::Likely),
            Change::Uninstall(_) => Effect::delete(claim),
        }]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let helm = Helm::find(&self.binary_path, &None, door)?;
        match change {
            Change::Uninstall(name) => {
                program::perform(helm.command(&["plugin", "uninstall", "--", name], door)?, &mut report.returns)
            }
            Change::Update(_) => program::perform(
                helm.command(&["plugin", "update", "--", self.plugin_name()], door)?,
                &mut report.returns,
            ),
            Change::Install => {
                let install = helm.command(&["plugin", "install"], door)?;
                let install = install.args(self.plugin_version.iter().map(|version| format!("--version={version}")));
                let install = install.args((helm.version >= (4, 0) && !self.verify()).then_some("--verify=false"));
                let keyring = self.keyring.as_deref().map(|path| expand::text(path, door.environment));
                if keyring.is_some() && helm.version < (4, 0) {
                    report.warnings.push("`keyring` needs Helm 4, so the plugin's signature is not checked".into());
                }
                let keyring = keyring.filter(|_| helm.version >= (4, 0)).map(|path| format!("--keyring={path}"));
                let (install, path) = (install.args(keyring), self.plugin_path());
                let source = if download::is_url(path) { path.into() } else { expand::text(path, door.environment) };
                let GitLogin { address, variables } =
                    GitLogin::of(&source, door.environment).map_err(|error| error.to_string())?;
                if address != source && [".tgz", ".tar.gz", ".tar"].iter().any(|end| address.ends_with(end)) {
                    refuse!(
                        "Helm would show this archive's login to the host's users: unpack it with `unarchive`, and name that folder"
                    );
                }
                let install = variables.iter().fold(install, |install, (name, value)| install.env(name, value));
                match program::perform(install.args(["--", &address]), &mut report.returns) {
                    Err(failure) if failure.msg.contains("plugin already exists") => {
                        (report.msg, report.returns.rc) = (Some("Plugin already exists".into()), Some(ALREADY_THERE));
                        Ok(())
                    }
                    done => done,
                }
            }
        }
    }

    fn took_effect(&self, change: &Change, context: &Context, report: &Report<Self::Returns>) -> bool {
        let Change::Update(before) = change else { return report.returns.rc != Some(ALREADY_THERE) };
        let now = Helm::find(&self.binary_path, &None, context).and_then(|helm| installed(&helm, context));
        !now.is_ok_and(|now| now == *before)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("helm plugins".into())]
    }
}

impl Healable<Clusters> for proto::HelmPlugin {
    fn healing(&self) -> Healing {
        Healing::Uncovered("it reads over the network")
    }
}
