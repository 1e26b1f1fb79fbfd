//! The part that `containerd` and `nvidia_runtime` share: files are written, and put back if the restart goes wrong.

use std::path::{Path, PathBuf};

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::Claim;
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::config::{self, Config, Wish};
use super::daemon::{self, Release, State, Unit};
use super::{cri, document, loaded, pods, registries, support};
use crate::Nodes;

/// Exists from before the config is written until containerd has read it, in case the agent is killed in between.
const RESTART_OWED: &str = "/run/hostwright-containerd-restart";
const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";

pub(crate) struct Observed {
    /// Each file, and the text that it should have.
    files: Vec<(ConfigFile, String)>,
    /// Whether one of them is read only when containerd starts.
    config_differs: bool,
    restart_is_owed: bool,
    daemon: State,
    /// The config as the running daemon read it, if that is known.
    read: Option<Config>,
    /// The release that runs, if it is not the installed one.
    outdated: Option<String>,
    /// Why a restart must not happen.
    hazard: Option<String>,
    bundles: Vec<PathBuf>,
    restart: Restart,
    warnings: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Restart {
    wishes: Vec<Wish>,
    config: Config,
    old_socket: String,
    changes_files: bool,
    was_stopped: bool,
}

pub(crate) enum Action {
    /// Readies the containers with these bundles for a restart.
    KeepContainers(Vec<PathBuf>),
    OweRestart,
    /// Keeps what the daemon has read, before files change in a way that needs no restart.
    NoteLoaded(Config),
    File(Box<Change>),
    Restart(Restart, Reason),
}

pub(crate) enum Reason {
    NewConfig,
    /// The daemon is known to lack something.
    Drift(String),
    /// A run restarts it, and the healer does not, for the second reason.
    Doubt(String, &'static str),
}

impl StateModule<Nodes> for proto::ContainerdSettings {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::ContainerdResult;

    const KEEPS_JOURNAL: bool = true;

    fn observe(&self, context: &Context) -> Result<Observed> {
        registries::check(self)?;
        if !nix::unistd::geteuid().is_root() {
            refuse!("only root can set up containerd: set `become: true`");
        }
        let release = Release::installed(context)?;
        let old = Config::read(Path::new(config::PATH), release.as_ref(), context)?;
        let Some(release) = release else {
            return Err(Failure::lacks_program("containerd", "containerd is not installed".into()));
        };
        let unit = Unit::observe(context)?;
        unit.check_config_path()?;
        let kubelet_cgroups = kubelet_uses_systemd(context)?;
        // kubeadm's kubelets do, unless they are told otherwise.
        let likely_cgroups = kubelet_cgroups.unwrap_or(true);
        let (task, migrated) = (support::fitted(self, &release)?, old.migrated(&release)?);
        let (mut new, wishes) = migrated.edited(&task, &release, likely_cgroups)?;
        let only_spells_out = new.is_edited() && !migrated.is_altered_by(&task, &release, likely_cgroups)?;
        let unmoved = new.texts();

        let (mut files, mut warnings) = (Vec::new(), new.ignored_tables());
        for (path, text) in registries::carry_over(self, &mut new)? {
            let file = config::observe_file(&path, false, context)?;
            if file.exists() && file.text() != text {
                refuse!("the config's inline mirrors cannot move to {}, which exists: remove either", path.display());
            }
            files.push((file, text));
        }
        for (path, text) in registries::files(self) {
            files.push((config::observe_file(&path, false, context)?, text));
        }
        files.iter().try_for_each(|(file, _)| registries::refuse_shadowed(&file.path))?;
        let folders = old.get(&["cri", "registry", "config_path"]).and_then(|item| item.as_str()).unwrap_or_default();
        for folder in registries::abandoned(self, &old) {
            if !folders.split(':').any(|listed| listed == self.registries_path) {
                refuse!("containerd has its registries in {folder}: set registries_path to that, or move them");
            }
            warnings.push(format!("containerd can use only one registry folder, and no longer reads {folder}"));
        }
        let is_private =
            wishes.iter().any(|(path, value)| value.is_some() && path.iter().any(|name| document::is_secret(name)));
        for (index, layer) in new.0.iter().enumerate().filter(|(index, layer)| *index == 0 || layer.document.is_edited)
        {
            let file = config::observe_file(&layer.path, is_private, context)?;
            let text = if layer.document.is_edited || index > 0 { layer.document.text() } else { file.text().into() };
            files.push((file, text));
        }

        let daemon = daemon::state(old.socket(), &unit);

        let restart = Restart {
            wishes,
            config: new.clone(),
            old_socket: old.socket().into(),
            changes_files: files.iter().any(|(file, text)| file.text() != text),
            was_stopped: matches!(daemon, State::Stopped),
        };
        let config_differs = new.is_edited() && !(only_spells_out && new.texts() == unmoved);
        Ok(Observed {
            files,
            config_differs,
            restart_is_owed: Path::new(RESTART_OWED).exists(),
            daemon,
            read: loaded::as_read(&old, &release),
            outdated: unit.outdated(&release, context),
            hazard: pods::hazard(&old, &new, &unit, kubelet_cgroups),
            bundles: pods::bundles(&old),
            restart,
            warnings,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        report.warnings.clone_from(&seen.warnings);
        let mut actions = Vec::new();
        for (file, text) in &seen.files {
            actions.extend(file.write(text)?.into_iter().map(|change| Action::File(change.into())));
        }
        let reason = seen.reason_to_restart();
        report.returns.restarted = Some(reason.is_some());
        let Some(reason) = reason else {
            let note = seen.read.clone().filter(|_| !actions.is_empty()).map(Action::NoteLoaded);
            return Ok(note.into_iter().chain(actions).collect());
        };
        if let Some(hazard) = &seen.hazard {
            refuse!("{hazard}");
        }
        if seen.config_differs {
            actions.insert(0, Action::OweRestart);
        }
        actions.insert(0, Action::KeepContainers(seen.bundles.clone()));
        actions.push(Action::Restart(seen.restart.clone(), reason));
        Ok(actions)
    }

    fn effects(&self, action: &Action, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![match action {
            Action::KeepContainers(_) | Action::OweRestart | Action::NoteLoaded(_) => return Vec::new(),
            Action::File(change) => change.effect(context).map_diff(without_passwords),
            Action::Restart(_, reason) => {
                let effect = Effect::restart(Claim::UnitState(daemon::UNIT.into()))
                    .shown_as(Step::new("systemctl restart").arg(daemon::UNIT).diff());
                match reason {
                    Reason::NewConfig => effect,
                    Reason::Drift(what) | Reason::Doubt(what, _) => effect.because(what),
                }
            }
        }]
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match action {
            Action::KeepContainers(bundles) => pods::return_to_cgroups(bundles, door),
            Action::OweRestart => door.leave_mark(RESTART_OWED, "").cannot("write", RESTART_OWED),
            Action::NoteLoaded(config) => loaded::note(config, door),
            Action::File(change) => change.apply(door).map(drop),
            Action::Restart(restart, _) => {
                // A CRI that does not answer has no pods to name, and is what the restart is to mend.
                let pods = cri::ready_sandboxes(&restart.old_socket).unwrap_or_default();
                let result = restart.attempt(door).map_err(|failure| restart.roll_back(failure, door));
                let _ = door.remove_mark(RESTART_OWED);
                result?;
                loaded::note(&restart.config, door)?;
                // Going back would bring no pod back, and takes another restart.
                pods::check_survived(&pods, restart.config.socket())
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let keys = self.keys.iter().map(|key| key.path.join("."));
        let keys = keys.chain(self.systemd_cgroup.map(|_| "SystemdCgroup".into()));
        let keys = keys.chain(self.runtimes.keys().map(|name| format!("cri.containerd.runtimes.{name}")));
        // One for each registry, since those of several baselines share the key.
        let keys = keys.chain(self.registries.keys().map(|name| format!("cri.registry.config_path for {name}")));
        let keys = keys.chain(registries::logins(self).into_iter().map(|(path, _)| path.join(".")));
        let keys = keys.map(|key| Claim::FileKey(proto::FileKey { path: config::PATH.into(), key }));
        keys.chain(registries::files(self).into_iter().map(|(path, _)| Claim::File(path.display().to_string())))
            .collect()
    }
}

impl Healable<Nodes> for proto::ContainerdSettings {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn withheld(&self, action: &Action, _: &Observed) -> Option<&'static str> {
        if let Action::Restart(_, Reason::Doubt(_, why)) = action { Some(why) } else { None }
    }

    fn restarts(&self) -> Option<&'static str> {
        Some(daemon::UNIT)
    }

    fn parts(&self) -> Vec<Self> {
        let (none, registries_path) = (Self::default, || self.registries_path.clone());
        let mut parts = Vec::from_iter(self.keys.iter().map(|key| Self { keys: vec![key.clone()], ..none() }));
        parts.extend(self.systemd_cgroup.map(|on| Self { systemd_cgroup: Some(on), ..none() }));
        parts.extend(self.runtimes.clone().into_iter().map(|one| Self { runtimes: [one].into(), ..none() }));
        let only = |one| Self { registries: [one].into(), registries_path: registries_path(), ..none() };
        parts.extend(self.registries.clone().into_iter().map(only));
        parts
    }
}

impl Observed {
    fn reason_to_restart(&self) -> Option<Reason> {
        let live = match &self.daemon {
            _ if self.config_differs => return Some(Reason::NewConfig),
            _ if self.restart_is_owed => return Some(Reason::Drift("containerd has not read its new config".into())),
            State::Stopped => return None,
            State::Silent => {
                let what = "containerd's CRI does not answer".into();
                return Some(Reason::Doubt(what, "its config is right, and it may be busy"));
            }
            State::Answers(live) => live,
        };
        let lacks = |key| Reason::Drift(format!("the running containerd does not have the config's {key}"));
        if let Some(key) = loaded::unheeded(live, &self.restart.wishes) {
            return Some(lacks(key));
        }
        match loaded::unproven(live, self.read.as_ref(), &self.restart.wishes) {
            Some(key) if self.read.is_some() => Some(lacks(key)),
            Some(key) => Some(Reason::Doubt(
                format!("containerd's config has changed since it started, so it may not have {key}"),
                "a restart would also bring in whatever else was changed",
            )),
            None => self.outdated.as_ref().map(|running| {
                Reason::Doubt(format!("containerd {running} still runs"), "the healer never changes a version")
            }),
        }
    }
}

impl Restart {
    fn attempt(&self, context: &Context) -> Result<()> {
        let live = daemon::restart(self.config.socket(), context)?;
        Unit::observe(context)?.check_config_path()?;
        match loaded::unheeded(&live, &self.wishes) {
            Some(key) => refuse!("containerd does not take {key} from {}: see `containerd config dump`", config::PATH),
            None => Ok(()),
        }
    }

    /// Gives the failure, with how the host was left.
    fn roll_back(&self, failure: Failure, door: &Door) -> Failure {
        if !self.changes_files {
            return failure;
        }
        let restored = door.roll_back();
        let resumed = |()| match self.was_stopped {
            true => Step::new("systemctl stop").arg(daemon::UNIT).check(door).map(drop),
            false => daemon::restart(&self.old_socket, door).map(drop),
        };
        let ending = match restored.map(resumed) {
            Ok(Ok(())) if self.was_stopped => "The old config is back, and containerd is stopped as before".into(),
            Ok(Ok(())) => "The old config is back, and CRI answers again".into(),
            Ok(Err(old)) => format!("The old config is back. With it, {}", old.msg),
            Err(error) => format!("The old config could not be put back: {}", error.msg),
        };
        format!("{}. {ending}", failure.msg.trim_end_matches('.')).into()
    }
}

fn without_passwords(mut diff: proto::Diff) -> proto::Diff {
    if !diff.after_header.is_empty() && !diff.after_header.ends_with(".crt") && diff.prepared.is_none() {
        [diff.before, diff.after] =
            [diff.before, diff.after].map(|text| document::without_secrets(&text).unwrap_or_default());
        diff.prepared = (diff.before == diff.after).then(|| format!("a password changes in {}\n", diff.after_header));
    }
    diff
}

/// `None` if the host has no kubelet that says.
fn kubelet_uses_systemd(context: &Context) -> Result<Option<bool>> {
    let config = ConfigFile::observe(KUBELET_CONFIG, None, context)?;
    let driver = config.text().lines().find_map(|line| line.strip_prefix("cgroupDriver:"));
    Ok(driver.map(|driver| !driver.contains("cgroupfs")))
}
