//! The part that writes our file of RKE2's config, and has its unit running.

use std::fs;
use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result};
use hostwright_host::files::change::Change;
use hostwright_host::step::Step;
use hostwright_host::unit::invocation_link;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::rke2::Role;

use super::{survey, unit};
use crate::Nodes;

pub const PATH: &str = "/etc/rancher/rke2/config.yaml.d/90-hostwright.yaml";
/// Exists from before the file is written until the restart, in case the agent is killed in between.
const RESTART_OWED: &str = "/run/hostwright-rke2-restart";

pub(crate) struct Observed {
    file: ConfigFile,
    is_running: bool,
    restart_is_owed: bool,
    has_data: bool,
    /// Other files of the config that have changed since RKE2 started.
    unread: Vec<String>,
}

pub(crate) enum Action {
    OweRestart,
    File(Box<Change>),
    Unit(&'static str),
}

/// A server's unit has no time limit, and does not finish starting while etcd lacks a majority.
fn step(task: &proto::Rke2Service, verb: &str) -> Step {
    Step::new("systemctl --no-block").args([verb, unit(task.role())])
}

fn unread(task: &proto::Rke2Service) -> Result<Vec<String>> {
    let link = fs::symlink_metadata(invocation_link(unit(task.role())));
    let Ok(started) = link.and_then(|link| link.modified()) else { return Ok(Vec::new()) };
    let is_newer = |path: &String| fs::metadata(path).and_then(|file| file.modified()).is_ok_and(|time| time > started);
    Ok(survey::config_files()?
        .into_iter()
        .map(|file| file.path)
        .filter(|path| path != PATH && is_newer(path))
        .collect())
}

impl StateModule<Nodes> for proto::Rke2Service {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::Rke2Result;

    /// The cluster would not go back with the files.
    const IS_UNDOABLE: bool = false;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if survey::program().is_none() {
            return Err(Failure::missing("RKE2 is not installed on this host".into()));
        }
        Ok(Observed {
            file: ConfigFile::observe(PATH, Some(&with_mode(0o600)), context)?,
            is_running: ["active", "activating"].contains(&survey::state(self.role(), context)?.as_str()),
            restart_is_owed: Path::new(RESTART_OWED).exists(),
            has_data: survey::member_as() == self.role(),
            unread: unread(self)?,
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let restarts = seen.is_running && (self.restart || seen.restart_is_owed);
        report.returns.restarted = Some(restarts);
        if !restarts {
            for path in &seen.unread {
                report.warnings.push(format!("{path} has changed since RKE2 started, and counts only after a restart"));
            }
        }
        let mut actions = Vec::from_iter(restarts.then_some(Action::OweRestart));
        actions.extend(seen.file.write(&self.config)?.into_iter().map(|change| Action::File(change.into())));
        actions.extend(restarts.then_some("restart").or((!seen.is_running).then_some("start")).map(Action::Unit));
        Ok(actions)
    }

    fn effects(&self, action: &Action, seen: &Observed, context: &Context) -> Vec<Effect> {
        let (unit, claim) = (unit(self.role()), Claim::UnitState(unit(self.role()).into()));
        vec![match action {
            Action::OweRestart => return Vec::new(),
            Action::File(change) => change.effect(context),
            Action::Unit(verb) => {
                let effect = if seen.is_running {
                    Effect::restart(claim).because("RKE2 has not read its new config")
                } else {
                    Effect::update(claim).changing("running", false, true).because(format!("{unit} is not running"))
                };
                effect.shown_as(step(self, verb).diff())
            }
        }]
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match action {
            Action::OweRestart => door.leave_mark(RESTART_OWED, "").cannot("write", RESTART_OWED),
            Action::File(change) => change.apply(door).map(drop),
            // Stopping first means that whoever then finds it active has found the new process.
            Action::Unit(_) => {
                Step::new("systemctl stop").arg(unit(self.role())).check(door)?;
                step(self, "start").check(door).map(|_| drop(door.remove_mark(RESTART_OWED)))
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(PATH.into()), Claim::UnitState(unit(self.role()).into())]
    }
}

impl Healable<Nodes> for proto::Rke2Service {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn withheld(&self, action: &Action, seen: &Observed) -> Option<&'static str> {
        match action {
            Action::Unit("restart") if self.role() == Role::Server => Some("servers restart one at a time"),
            Action::Unit(_) if !seen.has_data => Some("without its data it could start a second cluster"),
            _ => None,
        }
    }

    fn restarts(&self) -> Option<&'static str> {
        Some(unit(self.role()))
    }
}
