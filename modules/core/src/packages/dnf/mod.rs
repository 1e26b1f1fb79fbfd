//! `dnf`, over the programs dnf 4 or 5, and rpm; and beside it the modules for their settings.
//!
//! A task that rpm's database shows to be done never starts dnf. Otherwise `plan` composes dnf's commands, and dnf's
//! `proposal` for each says whether there is anything to do, for a preview and a real run alike.

pub(crate) mod key;
mod plan;
mod proposal;
mod repository;
pub(crate) mod rpm;
pub(crate) mod tool;
mod versionlock;

use std::fs::File;
use std::path::Path;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, shown_together, summary};
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::text::assigned;
use hostwright_host::{Context, Environment, Intent};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use plan::Request;
use proposal::Proposal;
use proto::dnf::State;
use rpm::Package;
use tempfile::TempPath;
use tool::Version;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;
use crate::net::download;
use crate::packages::KEEPS_VERSIONS;
use crate::system::read_or_empty;
use crate::value::to_value;

#[derive(Default)]
pub struct Observed {
    version: Version,
    installed: Vec<Package>,
    /// Each command that may be needed, with dnf's answer to it.
    proposed: Vec<(Vec<String>, Output)>,
    later: Vec<String>,
    not_installed: Vec<String>,
    /// The task's names for installed packages that dnf may not touch.
    excluded: Vec<String>,
    listed: Vec<serde_json::Value>,
    /// The files that were named by URL. They last as long as this does.
    downloads: Vec<TempPath>,
}

pub enum Change {
    Refresh,
    Transact { command: Vec<String>, proposal: Box<Proposal> },
}

impl StateModule for proto::Dnf {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::DnfResult;

    fn preliminaries(&self) -> Vec<(Change, Vec<Effect>)> {
        (self.update_cache() && !self.cacheonly()).then_some((Change::Refresh, Vec::new())).into_iter().collect()
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        if self.autoremove() && plan::state(self) != State::Absent {
            refuse!("autoremove is used alone, or with state=absent");
        }
        if self.download_only() && plan::state(self) == State::Absent {
            return Ok(Observed::default());
        }
        if !self.list().is_empty() {
            return Ok(Observed {
                version: tool::choose(self, context).0,
                listed: tool::list(self, context)?,
                ..Observed::default()
            });
        }
        let mut seen = look(self, context)?;
        if plan::state(self) == State::Absent {
            self.claims(context.environment).into_iter().for_each(|claim| foresight::note_search(claim, context));
        } else if !seen.proposed.is_empty() {
            foresight::note_content("/etc/yum.repos.d".as_ref(), context);
            if self.update_cache() {
                foresight::note_doubt("it refreshes the package lists first", context);
            }
        }
        if !seen.proposed.is_empty() {
            hostwright_host::refuse_if_looking(context)?;
        }
        // What another dnf was in the middle of may have misled us.
        if !seen.proposed.is_empty() && tool::wait_for_others(self, context)? {
            seen = look(self, context)?;
        }
        for (mut command, _) in std::mem::take(&mut seen.proposed) {
            let mut answer = ask(self, &command, context)?;
            let spared = seen.spare(self, &command, &answer);
            if !spared.is_empty() {
                command.retain(|word| !spared.contains(word));
                if command.last().is_some_and(|word| word == "--") {
                    continue;
                }
                answer = ask(self, &command, context)?;
            }
            seen.proposed.push((command, answer));
        }
        Ok(seen)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        report.warnings.extend(seen.later.iter().map(|later| format!("{later}: allow_downgrade would replace it")));
        report.warnings.extend(seen.excluded.iter().map(|spec| {
            format!("{spec} stays as it is installed, since dnf excludes it: disable_excludes would let it change")
        }));
        // Playbooks take `rc` for the verdict, so it stays 1 until nothing has been refused.
        report.returns.rc = Some(1);
        let mut changes = Vec::new();
        for (command, answer) in &seen.proposed {
            if let Some(line) = answer.stderr.lines().find(|line| line.contains("following plugin name patterns")) {
                refuse!("{line}");
            }
            let proposal = match Proposal::of(answer) {
                Some(proposal) => proposal,
                None if has_nothing_to_act_on(command, answer) => continue,
                None => {
                    let wanted = Claim::Package(command.last().cloned().unwrap_or_default());
                    return Err(Failure::lacks(wanted, complaint(answer, report)));
                }
            };
            let may_skip = self.skip_broken() && plan::state(self) != State::Absent;
            if let Some(spec) = proposal::excluded(answer).first().filter(|_| !may_skip) {
                report.returns.failures.extend(proposal::exclusions(answer));
                refuse!("dnf excludes {spec}, and would leave it as it is: set disable_excludes, or lift its lock");
            }
            if !proposal.downgraded.is_empty() && !self.allow_downgrade() && !self.download_only() {
                refuse!("dnf would downgrade {}: allow_downgrade would let it", proposal.downgraded.join(", "));
            }
            if !proposal.skipped.is_empty() {
                let names = proposal.skipped.join(", ");
                report.warnings.push(format!("dnf leaves out {names}, for their dependencies or conflicts"));
            }
            if !proposal.is_empty() {
                changes.push(Change::Transact { command: command.clone(), proposal: proposal.into() });
            }
        }
        let results = &mut report.returns.results;
        results.extend(seen.listed.iter().cloned().map(to_value));
        results.extend(seen.asides());
        for change in &changes {
            let Change::Transact { proposal, .. } = change else { continue };
            let is_replaced =
                |own: &&Package| !self.download_only() && proposal.replaced.iter().any(|name| own.answers_to(name));
            let outgoing: Vec<_> = seen
                .installed
                .iter()
                .filter(is_replaced)
                .map(Package::to_string)
                .chain(proposal.outgoing.clone())
                .collect();
            results.extend(proposal.incoming.iter().map(|package| seen.arrival(self, package)));
            results.extend(outgoing.iter().map(|package| line("Removed", package)));
        }
        report.returns.rc = (self.list().is_empty() || seen.version == Version::Five).then_some(0);
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Effect> {
        let Change::Transact { proposal, .. } = change else { return Vec::new() };
        let mut effects = if self.download_only() { Vec::new() } else { proposal.effects(&seen.installed) };
        if effects.is_empty() {
            effects.push(if self.download_only() {
                Effect::update(resource("dnf", "downloads"))
            } else {
                Effect::update(resource("dnf", "module streams")).journalled()
            });
        }
        if !is_undoable(self) {
            effects = effects.into_iter().map(Effect::irreversible).collect();
        }
        let effects = effects.into_iter().map(|effect| effect.because("the installed packages are not as wanted"));
        shown_together(effects, summary(&proposal.table))
    }

    /// rpm sets a removed package's edited settings aside, and does not bring them back.
    fn at_stake(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Stake> {
        let Change::Transact { proposal, .. } = change else { return Vec::new() };
        if !is_undoable(self) || self.download_only() {
            return Vec::new();
        }
        let mut stakes = Vec::from_iter(proposal.changes_modules.then(|| Stake::tree("/etc/dnf/modules.d")));
        if !proposal.outgoing.is_empty() {
            let listed =
                rpm::rpm("/", context).and_then(|rpm| rpm.args(["--configfiles", "--"]).args(&proposal.outgoing).run());
            for path in listed.iter().flat_map(|listed| listed.stdout.lines()).filter(|line| line.starts_with('/')) {
                stakes.extend([path.into(), format!("{path}.rpmsave")].map(|path| Stake::path(path, Reach::Content)));
            }
        }
        stakes
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let run = || {
            let dnf = tool::dnf(self, door)?.arg("--assumeyes").live();
            match change {
                Change::Refresh => dnf.args(["makecache", "--refresh"]).run(),
                Change::Transact { command, .. } => dnf.args(command).run(),
            }
        };
        let mut output = run()?;
        // dnf imports a repository's key by itself, but only if rpm has no copy of it.
        if output.rc != 0 {
            let erased = key::erase_expired(&output, self.installroot(), door)?;
            if !erased.is_empty() {
                let names = erased.join(", ");
                report.warnings.push(format!("rpm's copy of {names} had expired, so dnf takes the repository's"));
                output = run()?;
            }
        }
        if output.rc != 0 {
            return Err(complaint(&output, report).into());
        }
        if let Change::Transact { proposal, .. } = change
            && !self.download_only()
        {
            let undone = proposal.undone(&rpm::installed(self.installroot(), door)?);
            if !undone.is_empty() {
                report.returns.rc = Some(1);
                refuse!("dnf reported no error, but {}", undone.join(", and "));
            }
        }
        Ok(())
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        let msg = match (report.changed(), context.intent) {
            _ if !self.list().is_empty() => "",
            (true, Intent::Preview) => "Check mode: No changes made, but would have if not in check mode",
            (true, Intent::Apply) => "",
            _ if self.update_cache() && self.name.is_empty() => "Cache updated",
            _ => "Nothing to do",
        };
        report.msg = Some(msg.into());
        // One transaction may have altered what the next had to do.
        if context.intent == Intent::Apply
            && report.changed()
            && !self.download_only()
            && let Ok(now) = rpm::installed(self.installroot(), context)
        {
            let only_in = |these: &[Package], those: &[Package]| -> Vec<String> {
                let differing = these.iter().filter(|package| package.name != key::PACKAGE && !those.contains(package));
                differing.map(Package::to_string).collect()
            };
            let (added, removed) = (only_in(&now, &seen.installed), only_in(&seen.installed, &now));
            let added = added.iter().map(|package| seen.arrival(self, package));
            let removed = removed.iter().map(|package| line("Removed", package));
            report.returns.results = seen.asides().chain(added).chain(removed).collect();
        }
    }

    /// An upgrade or a file claims no package.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        Vec::from_iter(self.list.is_none().then(Lock::packages))
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let names =
            tool::items(&self.name).filter(|spec| *spec != "*" && !plan::is_file(spec) && !self.download_only());
        names.map(|spec| Claim::Package(plan::bare_name(spec).into())).collect()
    }

    fn may_be_look(&self) -> bool {
        self.list.is_none() && !self.name.iter().any(|name| name.contains('/'))
    }
}

impl Healable for proto::Dnf {
    fn healing(&self) -> Healing {
        let any = |holds: fn(&str) -> bool| tool::items(&self.name).any(holds);
        match plan::state(self) {
            _ if !self.list().is_empty() => Healing::Reads,
            _ if self.name.is_empty() && !self.autoremove() => Healing::Act("it only looks after dnf's cache"),
            _ if self.download_only() => Healing::Uncovered("it only downloads"),
            _ if any(plan::is_file) => Healing::Uncovered("it installs from a file or an address"),
            _ if self.autoremove() => Healing::Uncovered("autoremove"),
            State::Latest => Healing::Uncovered("latest"),
            State::Absent if !any(|spec| spec.starts_with('@')) => crate::packages::REMOVAL,
            _ if any(plan::is_open) => Healing::Uncovered("only the repositories know what a group or pattern holds"),
            _ => Healing::Repaired,
        }
    }

    fn tolerated(&self, seen: &Observed) -> Option<(String, &'static str)> {
        (!seen.later.is_empty()).then(|| (seen.later.join("; "), KEEPS_VERSIONS))
    }

    fn withheld(&self, change: &Change, _: &Observed) -> Option<&'static str> {
        matches!(change, Change::Transact { proposal, .. } if proposal.disturbs).then_some(KEEPS_VERSIONS)
    }

    fn parts(&self) -> Vec<Self> {
        tool::items(&self.name).map(|name| Self { name: vec![name.into()], ..self.clone() }).collect()
    }
}

impl Observed {
    /// The lines of the result that come before those of the packages.
    fn asides(&self) -> impl Iterator<Item = proto::Value> {
        let aside = |spec| format!("Packages providing {spec} not installed due to update_only specified");
        self.not_installed.iter().map(aside).map(|aside| to_value(aside.into()))
    }

    /// The result's line for a package that comes, as `name-version.arch`.
    fn arrival(&self, task: &proto::Dnf, package: &str) -> proto::Value {
        let verb = if task.download_only() {
            "Downloaded"
        } else if self.version == Version::Five && self.installed.iter().any(|own| own.supersedes(package)) {
            "Downgrade"
        } else {
            "Installed"
        };
        line(verb, package)
    }

    /// The names to take out of a command, since what is installed for them has to stay. It notes why.
    fn spare(&mut self, task: &proto::Dnf, command: &[String], answer: &Output) -> Vec<String> {
        let excluded = match command.first().map(String::as_str) {
            Some("install") => proposal::excluded(answer),
            Some("upgrade" | "upgrade-minimal") => [proposal::excluded(answer), proposal::unmatched(answer)].concat(),
            _ => return Vec::new(),
        };
        let downgraded = Proposal::of(answer).filter(|_| !task.allow_downgrade()).unwrap_or_default().downgraded;
        let mut spared = Vec::new();
        for spec in command.iter().skip_while(|word| *word != "--").skip(1) {
            let is_later = |own: &&Package| own.name == plan::bare_name(spec) && downgraded.contains(&own.name);
            // A task that excludes what it names asks for two things, and fails.
            let excludes_itself = tool::items(&task.exclude).any(|pattern| fnmatch(pattern, plan::bare_name(spec)));
            if excluded.contains(&spec.as_str())
                && !excludes_itself
                && self.installed.iter().any(|own| plan::satisfies(own, spec))
            {
                if plan::state(task) == State::Latest && !self.excluded.contains(spec) {
                    self.excluded.push(spec.clone());
                }
                spared.push(spec.clone());
            } else if let Some(later) = self.installed.iter().find(is_later) {
                self.later.push(format!("{later} stays in place of {spec}"));
                spared.push(spec.clone());
            }
        }
        spared
    }
}

/// A package's claim stands for one of the host's own.
fn is_undoable(task: &proto::Dnf) -> bool {
    ["", "/"].contains(&task.installroot()) && !live::is_debian()
}

/// What dnf would do.
fn ask(task: &proto::Dnf, command: &[String], context: &Context) -> Result<Output> {
    let refresh = (task.update_cache() && context.intent == Intent::Preview).then_some("--refresh");
    // dnf makes the folder for downloads before it asks.
    let words = command.iter().filter(|word| !word.starts_with("--destdir="));
    let ask = || tool::dnf(task, context)?.arg("--assumeno").args(refresh).args(words.clone()).run();
    let answer = ask()?;
    // The "no" has also answered the question about a key for `repo_gpgcheck`, which only dnf's cache keeps.
    if ["Importing GPG key", "Importing OpenPGP key"].iter().any(|said| answer.stderr.contains(said)) {
        tool::dnf(task, context)?.args(["--assumeyes", "makecache"]).run()?;
        return ask();
    }
    Ok(answer)
}

fn line(verb: &str, package: &str) -> proto::Value {
    to_value(format!("{verb}: {package}").into())
}

/// Everything but dnf's answers.
fn look(task: &proto::Dnf, context: &Context) -> Result<Observed> {
    let (version, installed) = (tool::choose(task, context).0, rpm::installed(task.installroot(), context)?);
    let mut seen = Observed { version, installed, ..Observed::default() };
    let requests =
        tool::items(&task.name).map(|spec| request(spec, task, &mut seen, context)).collect::<Result<Vec<_>>>()?;
    let mut plan = plan::plan(task, version, &requests, &seen.installed);
    if plan::state(task) == State::Absent && !task.download_only() {
        plan.commands.extend(stream_reset(task)?);
    }
    seen.proposed = plan.commands.into_iter().map(|command| (command, Output::default())).collect();
    Ok(Observed { later: plan.later, not_installed: plan.not_installed, ..seen })
}

/// `dnf remove @module` leaves the module's stream enabled, and it goes on hiding other streams' packages.
fn stream_reset(task: &proto::Dnf) -> Result<Option<Vec<String>>> {
    let mut enabled = Vec::new();
    for spec in tool::items(&task.name).filter_map(|spec| spec.strip_prefix('@')) {
        let (module, profile) = spec.split_once('/').unwrap_or((spec, ""));
        let (name, stream) = module.split_once(':').unwrap_or((module, ""));
        let state = read_or_empty(format!("{}/etc/dnf/modules.d/{name}.module", task.installroot()))?;
        let has = |key| assigned(&state, key).unwrap_or_default();
        let keeps_a_profile =
            !profile.is_empty() && has("profiles").split(',').any(|own| !["", profile].contains(&own.trim()));
        if has("state") == "enabled" && ["", has("stream")].contains(&stream) && !keeps_a_profile {
            enabled.push(name.to_owned());
        }
    }
    Ok((!enabled.is_empty()).then(|| ["module", "reset", "--"].map(String::from).into_iter().chain(enabled).collect()))
}

fn request(spec: &str, task: &proto::Dnf, seen: &mut Observed, context: &Context) -> Result<Request> {
    let mut request = Request { spec: spec.into(), ..Request::default() };
    if download::is_url(spec) {
        let made = tempfile::Builder::new().suffix(".rpm").tempfile().cannot("make a file in", std::env::temp_dir())?;
        let (mut file, path): (File, _) = made.into_parts();
        download::download_verifying(spec, task.validate_certs(), &mut file, context)?;
        request.spec = path.display().to_string();
        seen.downloads.push(path);
    }
    if plan::is_file(spec) {
        Path::new(&request.spec).metadata().cannot("read", &request.spec)?;
        request.file = Some(rpm::in_file(&request.spec, context)?);
    } else if let Some(name) = spec.strip_prefix('@').filter(|_| seen.version == Version::Five) {
        hostwright_host::refuse_if_looking(context)?;
        request.spec = format!("@{}", tool::group_id(task, name, context)?.as_deref().unwrap_or(name));
    } else if let Some((name, operator, version)) = plan::comparison(spec) {
        request.spec = format!("{name} {operator} {version}");
    } else if spec.contains(char::is_whitespace) && !spec.starts_with(['@', '/', '(']) {
        refuse!("'{spec}' has a space in it: give several packages as a list");
    }
    let fits = |own: &&Package| request.file.as_ref().map_or_else(|| plan::satisfies(own, spec), |file| file == *own);
    request.installed = seen.installed.iter().filter(fits).cloned().collect();
    if request.installed.is_empty() && request.file.is_none() && !plan::is_open(spec) && !seen.installed.is_empty() {
        request.installed = rpm::providers(spec, task.installroot(), context)?;
        // A name that a repository has means that package. So removing runc leaves containerd.io, which provides it.
        if plan::state(task) == State::Absent && !request.installed.is_empty() && !spec.starts_with('/') {
            hostwright_host::refuse_if_looking(context)?;
            if !tool::query(task, &["--", spec], context)?.is_empty() {
                request.installed.clear();
            }
        }
    }
    Ok(request)
}

/// dnf counts it as an error to upgrade or remove a group or pattern of which nothing is installed.
fn has_nothing_to_act_on(command: &[String], answer: &Output) -> bool {
    command.iter().any(|word| plan::is_open(word))
        && ["No groups marked for removal", "No packages marked for upgrade"]
            .iter()
            .any(|said| answer.stderr.contains(said))
}

fn complaint(output: &Output, report: &mut Report<proto::DnfResult>) -> String {
    let mut failures = proposal::problems(output);
    if failures.is_empty() {
        failures.extend(proposal::unmatched(output).iter().map(|spec| format!("No package {spec} available.")));
    }
    report.returns = proto::DnfResult { results: Vec::new(), rc: Some(1), failures };
    let running = read_or_empty("/proc/sys/kernel/osrelease").unwrap_or_default();
    let running = running.trim().split('+').next().filter(|release| !release.is_empty());
    let is_gone = running.is_some_and(|release| proposal::unmatched(output).iter().any(|spec| spec.ends_with(release)));
    let advice =
        if is_gone { "\nNo repository has that for the running kernel: upgrade the kernel, and reboot" } else { "" };
    format!("dnf failed: {}{advice}", output.complaint())
}
