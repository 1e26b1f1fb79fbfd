//! `apt`, over apt-get, apt-cache, apt-mark and dpkg's own database; and beside it the modules for apt's settings.
//!
//! A task that dpkg's database shows to be done starts no program. Otherwise `plan` composes one apt-get command,
//! and its simulation says whether there is anything to do, for a preview and a real run alike.

mod auth;
mod deb;
mod deb822;
mod debconf;
mod key;
mod plan;
mod ppa;
mod prefetch;
mod repository;
mod selections;
mod sources;
pub(crate) mod state;
#[cfg(test)]
mod tests;
pub(crate) mod tools;
mod vendor;
mod version;

use std::fs;
use std::rc::Rc;

use deb::Deb;
use hostwright_host::claim;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood, shown_together, summary};
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use plan::Request;
use proto::apt::State;
use serde_json::json;
use state::Database;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, Prefetch, StateModule};
use crate::driver::report::Report;
use crate::live;
use crate::system::read_or_empty;
use crate::value::to_value;

pub(crate) use state::fields;

pub(crate) const STATUS: &str = "/var/lib/dpkg/status";

#[derive(Default)]
pub struct Observed {
    database: Database,
    /// With their patterns expanded, when they are to be installed.
    requests: Vec<Request>,
    /// Those that have another version on offer, and are held.
    held: Vec<String>,
    /// The apt-get commands that may be needed, each with its simulation.
    simulated: Vec<(Vec<String>, Output)>,
    debs: Vec<Rc<Deb>>,
}

pub enum Change {
    Clean,
    Refresh,
    Transact {
        command: Vec<String>,
        summary: String,
        simulation: String,
    },
    InstallFiles(Vec<Rc<Deb>>),
    /// Keeps packages that were asked for by name from being removed as unneeded.
    MarkManual(Vec<String>),
}

impl StateModule for proto::Apt {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::AptResult;

    /// They are a change only in a task that asks for nothing else. A cache has nothing to take back.
    fn preliminaries(&self) -> Vec<(Change, Vec<Effect>)> {
        let age = || jiff::Timestamp::now().as_second().saturating_sub(tools::refreshed_at().0);
        let refresh = if self.cache_valid_time() > 0 { age() > self.cache_valid_time() } else { self.update_cache() };
        let effect = |name, likelihood| {
            Vec::from_iter(
                is_housekeeping(self)
                    .then(|| Effect::update(resource("apt", name)).journalled().with_likelihood(likelihood)),
            )
        };
        let clean = self.clean().then(|| (Change::Clean, effect("cache", Likelihood::Certain)));
        clean
            .into_iter()
            .chain(refresh.then(|| (Change::Refresh, effect("package lists", Likelihood::Likely))))
            .collect()
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        let seen = look(self, context);
        if context.intent == Intent::Preview {
            note_premises(self, seen.as_ref().ok(), context);
        }
        let mut seen = seen?;
        if !seen.simulated.is_empty() || !seen.debs.is_empty() {
            hostwright_host::refuse_if_looking(context)?;
            // What another package manager is in the middle of may have misled us.
            let before = fs::metadata(STATUS).and_then(|status| status.modified()).ok();
            tools::wait_for(tools::DPKG_LOCK, self, context)?;
            if before != fs::metadata(STATUS).and_then(|status| status.modified()).ok() {
                seen = look(self, context)?;
            }
        }
        for (command, simulation) in &mut seen.simulated {
            *simulation = tools::tool("apt-get", context)?.arg("--simulate").args(&*command).run()?;
        }
        Ok(seen)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let held = seen
            .held
            .iter()
            .map(|name| format!("{name} is held, and stays: allow_change_held_packages would upgrade it"));
        report.warnings.extend(held);
        let mut changes = Vec::new();
        for (command, simulation) in &seen.simulated {
            keep(simulation, report).map_err(|failure| Failure::missing(failure.msg))?;
            if state::has_steps(&simulation.stdout) {
                let lines =
                    simulation.stdout.lines().skip_while(|line| line.ends_with("...") || line.starts_with("NOTE"));
                let summary = lines
                    .take_while(|line| !state::has_steps(line) || line.starts_with("Del "))
                    .collect::<Vec<_>>()
                    .join("\n");
                changes.push(Change::Transact {
                    command: command.clone(),
                    summary,
                    simulation: simulation.stdout.clone(),
                });
            } else if let Some(undone) = state::undone("", plan::to_install(command), &seen.database).first() {
                refuse!("apt-get finds nothing to do, but {undone}: see `dpkg --audit`");
            }
        }
        let mut files = Vec::new();
        for deb in &seen.debs {
            let installed = seen.database.installed(&seen.database.qualify(&deb.name, &deb.architecture));
            match installed.map(|record| version::compare(&record.version, &deb.version)) {
                Some(order) if order.is_eq() => {}
                Some(order) if order.is_gt() && !self.allow_downgrade() && !self.force() => {
                    refuse!("A later version is already installed")
                }
                _ => files.push(Rc::clone(deb)),
            }
        }
        if !files.is_empty() {
            changes.push(Change::InstallFiles(files));
        }
        if !matches!(self.state(), State::Absent | State::BuildDep) {
            let installed = seen.requests.iter().filter_map(|request| seen.database.installed(&request.name));
            let automatic: Vec<_> =
                installed.filter(|record| record.automatic).map(|record| record.name.clone()).collect();
            if !automatic.is_empty() {
                changes.push(Change::MarkManual(automatic));
            }
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        match change {
            Change::Transact { summary: text, simulation, .. } => {
                let effects = state::effects(simulation).into_iter();
                shown_together(
                    effects.map(|effect| effect.because("the installed packages are not as wanted")),
                    summary(text),
                )
            }
            Change::InstallFiles(debs) => {
                let effect = |deb: &Rc<Deb>| {
                    let name = seen.database.qualify(&deb.name, &deb.architecture);
                    let old = seen.database.installed(&name).map(|record| &record.version);
                    Effect::create_or_update(old.is_some(), Claim::Package(name))
                        .was_if_known("version", old)
                        .becomes("version", &deb.version)
                };
                let lines: String = debs.iter().map(|deb| format!("Install {} {}\n", deb.name, deb.version)).collect();
                shown_together(debs.iter().map(effect), summary(lines))
            }
            Change::Clean | Change::Refresh | Change::MarkManual(_) => Vec::new(),
        }
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        match change {
            Change::Transact { simulation, .. } => {
                let purged = simulation.lines().filter_map(|line| line.strip_prefix("Purg ")?.split(' ').next());
                live::purge_stakes(&Vec::from_iter(purged))
            }
            Change::MarkManual(names) => names.iter().map(|name| Stake::of(&Claim::Package(name.clone()))).collect(),
            Change::Clean | Change::Refresh | Change::InstallFiles(_) => Vec::new(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let transact = |command: &[String], report: &mut Report<Self::Returns>| {
            tools::wait_for(tools::ARCHIVES_LOCK, self, door)?;
            let run = || tools::tool("apt-get", door)?.args(command).live().run();
            keep(&tools::with_policy(self.policy_rc_d, door, run)?, report)
        };
        match change {
            Change::Clean => transact(&["clean".into()], report),
            Change::Refresh => {
                let before = tools::refreshed_at();
                tools::refresh(self, door, &mut report.warnings)?;
                report.returns.cache_updated = Some(tools::refreshed_at() != before);
                Ok(())
            }
            Change::Transact { command, simulation, .. } => {
                prefetch::hand_over(command, door);
                transact(command, report)?;
                confirm(simulation, plan::to_install(command))
            }
            Change::InstallFiles(debs) => {
                let folder = WorkFolder::readable_by_all()?;
                let stage = |(number, deb): (usize, &Rc<Deb>)| Ok(deb.stage(&folder, number)?.display().to_string());
                let files = debs.iter().enumerate().map(stage).collect::<Result<_>>()?;
                let is_needed = |name: &str| debs.iter().any(|deb| deb.dependencies.iter().any(|own| own == name));
                let before = read_database(is_needed)?;
                let command = plan::command(self, "install", files);
                // Only apt knows what the files bring along, and only once it can find them by name.
                if door.link.witness().is_some() {
                    let simulation = tools::tool("apt-get", door)?.arg("--simulate").args(&command).run()?.stdout;
                    door.expect_change(&Vec::from_iter(state::effects(&simulation).iter().filter_map(Effect::stake)))?;
                }
                transact(&command, report)?;
                let now = read_database(|_| true)?;
                let wanted = |deb: &Rc<Deb>| format!("{}={}", now.qualify(&deb.name, &deb.architecture), deb.version);
                confirm("", &Vec::from_iter(debs.iter().map(wanted)))?;
                if !door.link.is_before_2_22() {
                    return Ok(());
                }
                // Earlier series install a file's own dependencies by name, so autoremove never takes them.
                let added = read_database(is_needed)?.records.into_iter().filter(|record| record.automatic);
                let added: Vec<_> =
                    added.map(|record| record.name).filter(|name| before.installed(name).is_none()).collect();
                if added.is_empty() { Ok(()) } else { self.apply(&Change::MarkManual(added), door, report) }
            }
            Change::MarkManual(names) => {
                // It is a courtesy: a user who may not do it still has the packages.
                let marked = tools::tool("apt-mark", door)?.args(["manual", "--"]).args(names).check();
                report.warnings.extend(marked.err().map(|failure| failure.msg));
                Ok(())
            }
        }
    }

    fn took_effect(&self, _: &Change, _: &Context, report: &Report<Self::Returns>) -> bool {
        report.returns.cache_updated == Some(true)
    }

    fn describe(&self, _: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let (returns, upgrades) = (&mut report.returns, matches!(plan::upgrade(self), Ok(Some(_))));
        let cleans = is_housekeeping(self) && self.clean();
        let tidies = is_housekeeping(self) && (self.autoremove() || self.autoclean());
        // As in Ansible, only a task that installs by name, or only refreshes, tells of the lists.
        if upgrades || cleans || tidies || !self.deb().is_empty() || self.state() == State::Absent {
            returns.cache_updated = None;
        } else {
            returns.cache_updated.get_or_insert_with(|| context.intent == Intent::Preview && would_refresh(self));
            returns.cache_update_time = Some(tools::refreshed_at().0);
        }
        if cleans || !self.deb().is_empty() {
            returns.stdout.get_or_insert_default();
            returns.stderr.get_or_insert_default();
        }
        let has_run = returns.stdout.is_some();
        if (upgrades || cleans) && report.msg.is_none() {
            report.msg.clone_from(&returns.stdout);
        }
        if has_run && !report.failed() && !(context.diff && report.changed()) {
            report.returned_diff = Some(to_value(json!({})));
        }
    }

    /// An upgrade or a refresh claims no package.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let requests = self.name.iter().filter_map(|name| Request::parse(name).ok());
        requests
            .filter(|request| request.name != "*" && self.state() != State::BuildDep)
            .map(|request| Claim::Package(request.name))
            .collect()
    }

    fn may_be_look(&self) -> bool {
        self.deb.is_none()
    }

    fn as_prefetch(&self) -> Option<&dyn Prefetch> {
        Some(self)
    }
}

impl Healable for proto::Apt {
    fn healing(&self) -> Healing {
        match self.state() {
            _ if is_housekeeping(self) => Healing::Act("it only looks after apt's cache"),
            _ if !self.deb().is_empty() => Healing::Uncovered("it installs from a file or an address"),
            State::Latest => Healing::Uncovered("latest"),
            _ if self.claims(&Environment::new()).is_empty() || !matches!(plan::upgrade(self), Ok(None)) => {
                Healing::Uncovered("latest")
            }
            State::Absent => crate::packages::REMOVAL,
            _ => Healing::Repaired,
        }
    }

    fn withheld(&self, change: &Change, seen: &Observed) -> Option<&'static str> {
        let Change::Transact { .. } = change else { return None };
        let mut simulations = seen.simulated.iter().map(|(_, simulation)| &simulation.stdout);
        let only_adds = simulations.all(|simulation| state::only_adds(simulation));
        (!only_adds).then_some(super::KEEPS_VERSIONS)
    }

    fn parts(&self) -> Vec<Self> {
        self.name.iter().map(|name| Self { name: vec![name.clone()], ..self.clone() }).collect()
    }
}

/// The task asks for nothing but fresh lists or an empty cache.
fn is_housekeeping(task: &proto::Apt) -> bool {
    task.name.is_empty() && task.deb().is_empty() && matches!(plan::upgrade(task), Ok(None))
}

fn would_refresh(task: &proto::Apt) -> bool {
    task.preliminaries().iter().any(|(change, _)| matches!(change, Change::Refresh))
}

/// A preview does not refresh the lists. They matter unless dpkg's database alone has shown the task to be done.
fn note_premises(task: &proto::Apt, seen: Option<&Observed>, context: &Context) {
    let (lists, refreshes) = (resource("apt", "package lists"), would_refresh(task));
    if refreshes {
        foresight::note_unlisted(Effect::update(lists.clone()), context);
    }
    if task.state() == State::Absent {
        task.claims(context.environment).into_iter().for_each(|claim| foresight::note_search(claim, context));
        if task.autoremove() {
            foresight::note_read(Claim::Package(String::new()), context);
        }
        return;
    }
    let is_done = |seen: &Observed| {
        seen.simulated.is_empty() && seen.requests.iter().all(|request| request.is_satisfied(task, &seen.database))
    };
    if seen.is_some_and(is_done) {
        return;
    }
    if task.name.is_empty() {
        foresight::note_read(Claim::Package(String::new()), context);
    }
    if refreshes {
        foresight::note_doubt("it refreshes the package lists first", context);
    }
    foresight::note_read(lists, context);
    for settings in ["sources.list", "sources.list.d", "preferences", "preferences.d"] {
        foresight::note_setting(claim::file(format!("/etc/apt/{settings}")), context);
    }
}

/// Everything but the simulations.
fn look(task: &proto::Apt, context: &Context) -> Result<Observed> {
    let mut seen = Observed::default();
    let mut commands = Vec::new();
    if let Some(verb) = plan::upgrade(task)? {
        commands.push(plan::command(task, verb, Vec::new()));
    } else if !task.deb().is_empty() {
        if !matches!(task.state(), State::Present | State::Unspecified) {
            refuse!("deb only supports state=present");
        }
        seen.debs = Deb::open_all(task.deb(), context)?.into_iter().map(Rc::new).collect();
        seen.database = read_database(|name| seen.debs.iter().any(|deb| deb.name == name))?;
    } else if task.name.iter().all(|name| name.trim().is_empty()) {
        let verbs = [
            ("install", task.state() == State::Fixed),
            ("autoremove", task.autoremove()),
            ("autoclean", task.autoclean()),
        ];
        commands.extend(
            verbs.into_iter().filter(|(_, wanted)| *wanted).map(|(verb, _)| plan::command(task, verb, Vec::new())),
        );
    } else {
        commands.extend(look_at_packages(task, &mut seen, context)?);
    }
    seen.simulated = commands.into_iter().map(|command| (command, Output::default())).collect();
    Ok(seen)
}

fn look_at_packages(task: &proto::Apt, seen: &mut Observed, context: &Context) -> Result<Option<Vec<String>>> {
    let names = task.name.iter().filter(|name| !name.trim().is_empty());
    let mut requests = names.map(|name| Request::parse(name)).collect::<Result<Vec<_>>>()?;
    let bare: Vec<_> = requests
        .iter()
        .filter_map(|request| request.name.split(':').next())
        .map(|name| (name, plan::is_pattern(name)))
        .collect();
    seen.database = read_database(|name| {
        bare.iter().any(|(wanted, is_pattern)| if *is_pattern { fnmatch(wanted, name) } else { *wanted == name })
    })?;
    let database = &seen.database;
    for request in &mut requests {
        if let Some((name, architecture)) = request.name.split_once(':') {
            request.name = database.qualify(name, architecture);
        }
    }
    let (verb, packages) = match task.state() {
        State::Absent => ("remove", plan::removals(&requests, database, task.purge())),
        State::BuildDep => ("build-dep", task.name.clone()),
        _ => {
            seen.requests = expand_patterns(requests, context)?;
            let open: Vec<_> =
                seen.requests.iter().filter(|request| !request.is_satisfied(task, database)).cloned().collect();
            let mut offers = Default::default();
            if !open.is_empty() {
                let policy = tools::tool("apt-cache", context)?
                    .args(plan::release_setting(task).map(|setting| format!("-o{setting}")));
                offers = state::parse_policy(
                    &policy.args(["policy", "--"]).args(open.iter().map(|request| &request.name)).check()?.stdout,
                );
            }
            let (held, free): (Vec<_>, _) = open.into_iter().partition(|request| request.is_held(task, database));
            seen.held = plan::installs(task, &held, database, &offers)?;
            ("install", plan::installs(task, &free, database, &offers)?)
        }
    };
    Ok((!packages.is_empty() || task.state() == State::Fixed).then(|| plan::command(task, verb, packages)))
}

fn expand_patterns(requests: Vec<Request>, context: &Context) -> Result<Vec<Request>> {
    if !requests.iter().any(|request| plan::is_pattern(&request.name)) {
        return Ok(requests);
    }
    let known = tools::tool("apt-cache", context)?.arg("pkgnames").check()?.stdout;
    let mut expanded = Vec::new();
    for request in requests {
        if !plan::is_pattern(&request.name) {
            expanded.push(request);
            continue;
        }
        let matching: Vec<_> =
            known.lines().filter(|name| fnmatch(&request.name, name)).map(|name| request.named(name)).collect();
        if matching.is_empty() {
            let msg = format!("No package(s) matching '{}' available", request.name);
            return Err(Failure::lacks(Claim::Package(request.name), msg));
        }
        expanded.extend(matching);
    }
    Ok(expanded)
}

/// Those of these packages that are installed, each with its version.
pub fn deb_versions(names: &[&str]) -> Result<Vec<(String, String)>> {
    let database = read_database(|name| names.contains(&name))?;
    let installed = names.iter().filter_map(|name| database.installed(name));
    Ok(installed.map(|record| (record.name.clone(), record.version.clone())).collect())
}

pub(crate) fn read_database(concerns: impl Fn(&str) -> bool) -> Result<Database> {
    let status = fs::read(STATUS).cannot("read dpkg's database", STATUS)?;
    let extended_states = read_or_empty("/var/lib/apt/extended_states")?;
    Ok(Database::parse(&status, extended_states.as_bytes(), concerns))
}

fn confirm(simulation: &str, names: &[String]) -> Result<()> {
    let undone = state::undone(simulation, names, &read_database(|_| true)?);
    if !undone.is_empty() {
        refuse!("apt-get reported no error, but {}", undone.join(", and "));
    }
    Ok(())
}

/// Returns apt-get's output to the playbook, and fails if it did.
fn keep(output: &Output, report: &mut Report<proto::AptResult>) -> Result<()> {
    (report.returns.stdout, report.returns.stderr) = (Some(output.stdout.clone()), Some(output.stderr.clone()));
    if output.rc != 0 {
        report.returns.rc = Some(output.rc);
        refuse!("apt-get failed: {}", output.complaint());
    }
    Ok(())
}
