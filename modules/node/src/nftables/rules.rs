//! The part that loads a ruleset and stores it.
//!
//! nft prints rules otherwise than people write them, so the running tables are compared with how they read just
//! after the last load.

use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::stake::Stake;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, program};
use hostwright_proto as proto;

use super::{UNIT, elements, script};
use crate::Nodes;
use crate::packages::Family;
use crate::trial::{self, Trial};

const AS_LOADED: &str = "/var/lib/hostwright-nftables/as-loaded";
const ELEMENTS: &str = "/var/lib/hostwright-nftables/elements";
const OLD_FILE: &str = "/var/lib/hostwright-nftables/undo.conf";

pub(crate) struct Observed {
    file: ConfigFile,
    /// `None` while the running tables are as they were loaded from this ruleset.
    load: Option<Load>,
    was_enabled: bool,
}

#[derive(Clone)]
pub(crate) struct Load {
    script: String,
    /// The ruleset's own tables, and those of the file that it replaces.
    replaced: Vec<String>,
    /// Brings back the tables that it replaces.
    undo: String,
    /// What the ruleset's own tables were after the last load, and are now.
    drift: [String; 2],
}

pub(crate) enum Action {
    BeginTrial { rules: String, file: String, undo: Vec<Step> },
    Load(Load),
    File(Box<Change>),
    AwaitVerdict,
}

fn path() -> &'static str {
    if let Ok(Family::Dnf { .. }) = Family::of_host() { "/etc/sysconfig/nftables.conf" } else { "/etc/nftables.conf" }
}

/// The removal is on the first line, so that nft's errors have the ruleset's own line numbers.
fn replacing(tables: &[String], ruleset: &str) -> String {
    script::removal(tables) + ruleset
}

fn stored(ruleset: &str) -> String {
    format!("# Written by hostwright.\n{}\n{ruleset}", script::removal(&script::tables(ruleset)).trim_end())
}

fn list(options: &str, tables: &[String], context: &Context) -> Result<String> {
    tables.iter().map(|table| Step::new(options).args(table.split(' ')).check(context)).collect()
}

/// Without counters, or the elements that rules and other programs add to sets.
fn outline(tables: &[String], context: &Context) -> Result<String> {
    list("nft --stateless --terse list table", tables, context)
}

fn nft(options: &str, script: &str, context: &Context) -> Result<program::Output> {
    Step::new(options).program(context)?.input(script).run()
}

fn keep(path: &str, text: &str, door: &Door) -> Result<()> {
    door.write_text(path, text, Some(0o600))
}

/// Whether the sets still have the elements that they had just after the last load.
fn has_elements(tables: &[String], context: &Context) -> Result<bool> {
    let record = ConfigFile::observe(ELEMENTS, None, context)?;
    if record.text().is_empty() {
        return Ok(true);
    }
    let now = elements::lasting(tables, context)?;
    Ok(record.text().lines().all(|element| now.contains(element)))
}

fn plan(task: &proto::NftablesRules, old_file: &str, context: &Context) -> Result<Option<Load>> {
    let (own, running) = (script::tables(&task.ruleset), script::tables(&Step::new("nft list tables").check(context)?));
    let among = |tables: &[String]| Vec::from_iter(tables.iter().filter(|one| running.contains(one)).cloned());
    let now = outline(&among(&own), context)?;
    let record = ConfigFile::observe(AS_LOADED, None, context)?;
    let then = record.text().split_once('\0').filter(|(ruleset, _)| *ruleset == task.ruleset).map(|(_, then)| then);
    if then == Some(&now) && has_elements(&own, context)? {
        return Ok(None);
    }
    // The file is ours now, and so are the tables that it made.
    let former = among(&script::tables(old_file)).into_iter().filter(|table| !own.contains(table));
    let replaced = Vec::from_iter(own.iter().cloned().chain(former));
    let others = Vec::from_iter(running.iter().filter(|table| !replaced.contains(table)).map(String::as_str));
    if script::flushes_all(&task.ruleset) && !others.is_empty() {
        refuse!(
            "`flush ruleset` would also delete {}: remove that line, since the task replaces its own tables anyway",
            others.join(", ")
        );
    }
    let script = replacing(&replaced, &task.ruleset);
    let checked = nft("nft --check --file -", &script, context)?;
    if checked.rc != 0 {
        let said = checked.stderr.replace(&script::removal(&replaced), "").replace("/dev/stdin:", "line ");
        refuse!("nft does not take the ruleset: {}", said.trim());
    }
    let undo = replacing(&replaced, &format!("\n{}", list("nft list table", &among(&replaced), context)?));
    if task.trial.is_some() && nft("nft --check --file -", &undo, context)?.rc != 0 {
        refuse!(
            "nft cannot read its own listing of {}, so the change could not be undone. If iptables made that table, \
             give the ruleset's tables other names",
            among(&replaced).join(", ")
        );
    }
    Ok(Some(Load { script, replaced, undo, drift: [now.clone(), then.map_or(now, Into::into)] }))
}

impl StateModule<Nodes> for proto::NftablesRules {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::NftablesResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if !nix::unistd::geteuid().is_root() {
            refuse!("only root can change the firewall: set `become: true`");
        } else if program::find("nft", context).is_none() {
            return Err(Failure::lacks_program("nft", "nftables is not installed on this host".into()));
        } else if self.trial.is_some() {
            trial::await_others(context)?;
        }
        let is_enabled = |unit: &str| Path::new("/etc/systemd/system").join(unit).is_symlink();
        if is_enabled("multi-user.target.wants/firewalld.service") {
            return Err(Failure::missing("firewalld is enabled, and conflicts with nftables' unit: disable it".into()));
        }
        let file = ConfigFile::observe(path(), None, context)?;
        let was_enabled =
            ["sysinit", "multi-user"].iter().any(|target| is_enabled(&format!("{target}.target.wants/{UNIT}")));
        Ok(Observed { load: plan(self, file.text(), context)?, file, was_enabled })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let path = seen.file.path.display().to_string();
        let mut actions = Vec::from_iter(seen.load.clone().map(Action::Load));
        actions.extend(seen.file.write(&stored(&self.ruleset))?.into_iter().map(|change| Action::File(change.into())));
        if let (Some(load), Some(trial)) = (&seen.load, &self.trial) {
            let mut undo =
                vec![Step::new("nft --file").arg(Trial::named(trial)?.input()), Step::new("rm -f").arg(AS_LOADED)];
            undo.push(if seen.file.exists() { Step::new("cp").arg(OLD_FILE) } else { Step::new("rm -f") }.arg(&path));
            if !seen.was_enabled {
                undo.push(Step::new("systemctl disable --no-reload").arg(UNIT));
            }
            actions.insert(0, Action::BeginTrial { rules: load.undo.clone(), file: seen.file.text().into(), undo });
            actions.push(Action::AwaitVerdict);
        }
        (report.returns.path, report.returns.tables) = (Some(path), script::tables(&self.ruleset));
        Ok(actions)
    }

    fn effects(&self, action: &Action, _: &Observed, context: &Context) -> Vec<Effect> {
        match action {
            Action::Load(Load { drift: [now, then], .. }) => {
                let diff = if now == then {
                    Step::new("nft --file").arg(path()).diff()
                } else {
                    let (header, [before, after]) =
                        (|| "the running tables".to_owned(), [now, then].map(String::clone));
                    Some(proto::Diff { before_header: header(), after_header: header(), before, after, prepared: None })
                };
                let claim = resource("nftables table", script::tables(&self.ruleset).join(", "));
                vec![Effect::update(claim).because("the running tables are not as they were loaded").shown_as(diff)]
            }
            Action::File(change) => vec![change.effect(context)],
            Action::BeginTrial { .. } | Action::AwaitVerdict => Vec::new(),
        }
    }

    fn at_stake(&self, action: &Action, _: &Observed, _: &Context) -> Vec<Stake> {
        let Action::Load(Load { replaced, .. }) = action else { return Vec::new() };
        let own = script::tables(&self.ruleset);
        let former = replaced.iter().filter(|table| !own.contains(table));
        former.map(|table| Stake::of(&resource("nftables table", table))).collect()
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let trial = self.trial.as_deref().map(Trial::named).transpose()?;
        let done = match action {
            Action::BeginTrial { rules, file, undo } => {
                let Some(trial) = trial else { return Ok(()) };
                keep(OLD_FILE, file, door)?;
                keep(&trial.input(), rules, door)?;
                return trial.begin(undo, self.undo_after, door);
            }
            Action::Load(load) => nft("nft --file -", &load.script, door).and_then(|loaded| {
                if loaded.rc != 0 {
                    refuse!("nft could not load the ruleset: {}", loaded.complaint());
                }
                let tables = script::tables(&self.ruleset);
                let now = outline(&tables, door)?;
                let has_sets = now.lines().any(|line| line.starts_with("\tset ") || line.starts_with("\tmap "));
                let elements = elements::lasting(if has_sets { &tables } else { &[] }, door)?;
                keep(ELEMENTS, &Vec::from_iter(elements).join("\n"), door)?;
                keep(AS_LOADED, &format!("{}\0{now}", self.ruleset), door)
            }),
            Action::File(change) => change.apply(door).map(drop),
            Action::AwaitVerdict => {
                trial.iter().for_each(|trial| trial.finish_changes(door));
                Ok(())
            }
        };
        done.map_err(|failure| trial.iter().fold(failure, |failure, trial| trial.abandon(failure, door)))
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let tables = script::tables(&self.ruleset).into_iter().map(|table| resource("nftables table", table));
        tables.chain([Claim::File(path().into())]).collect()
    }
}

impl Healable<Nodes> for proto::NftablesRules {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}
