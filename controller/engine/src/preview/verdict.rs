//! Sets a host's answer against what the earlier tasks would have done there.

use std::collections::BTreeSet;

use hostwright_modules::Healing;
use hostwright_playbook::vars::Unforeseen;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::{self as proto, Need, Premise};

use super::ledger::{Earlier, Entry, Ledger, Viewer};
use super::sources::Tie;
use super::subject::{Class, Subject};
use super::{Machine, Sent, unknown_effect};
use crate::context::Context;
use crate::result::{Status, TaskResult};

/// What becomes of a need.
enum Supply {
    /// Each says why.
    Sure(String),
    Perhaps(String),
    None,
}

/// One answer under judgement.
struct Case<'a> {
    earlier: Earlier<'a>,
    /// The last task that would change any machine. What has no claim may lie on another, as a cluster does.
    last_change: Option<String>,
    sent: Option<&'a Sent>,
    outlook: &'a proto::Outlook,
    /// The subjects on which the answer has taken the earlier tasks into account.
    settled: BTreeSet<Subject>,
}

/// Comes right after each attempt, before any condition reads the result.
pub(crate) fn settle(context: &Context, result: &mut TaskResult) {
    if !context.is_foreseen() {
        return warn_of_needs(result);
    }
    let (machine, viewer, no_ledger) = (Machine::of(context), Viewer::of(context), Ledger::default());
    let (is_forced, is_bridged) = (matches!(context.is_preview(), Ok(false)), context.task().module().is_none());
    let (outlook, sent) = (std::mem::take(&mut result.outlook), result.sent.take());
    let state = context.job.shared.foresight.state();

    let earlier = state.ledgers.get(&machine).unwrap_or(&no_ledger).before(viewer.clone());
    let own_change = earlier.last_change().map(|origin| origin.title().to_owned());
    let any_change = || {
        let changes = state.ledgers.values().filter_map(|ledger| ledger.before(viewer.clone()).last_change());
        changes.map(|origin| origin.title().to_owned()).min()
    };
    let last_change = if outlook.needs.is_empty() { None } else { own_change.clone().or_else(any_change) };
    let mut case = Case { earlier, last_change, sent: sent.as_ref(), outlook: &outlook, settled: BTreeSet::new() };
    let has_failed = result.status == Status::Failed;
    let doubt = match own_change {
        // Such a task has no outlook.
        Some(title) if is_forced || (is_bridged && has_failed) => case.judge_blindly(&title, result),
        _ => case.judge(result),
    };
    drop(state);

    if let Some(reason) = doubt {
        result.mark_unknown(context, &reason);
    }
    (result.outlook, result.sent) = (outlook, sent);
}

/// For a single task that is previewed by its own `check_mode`. Ansible lets it pass.
fn warn_of_needs(result: &mut TaskResult) {
    if result.status != Status::Failed {
        for Need { msg, .. } in &result.outlook.needs {
            result.warnings.push(format!("{msg}; a real run fails here unless an earlier task makes it"));
            result.effects.push(unknown_effect(msg));
        }
    }
}

impl Case<'_> {
    /// Corrects the result, and gives the reason if it is in doubt.
    fn judge(&mut self, result: &mut TaskResult) -> Option<String> {
        let answered = self.outlook.asked.iter().filter(|claim| self.earlier.answer(claim).is_some());
        self.settled.extend(answered.filter_map(|claim| Subject::of(Some(claim))));
        let is_blocked = result.status == Status::Failed || result.effects.is_empty();
        self.number_owners(result);
        self.restate(result);

        let overlap = self.overlap().or_else(|| self.outlook.doubts.first().cloned());
        let msg = result.values.get("msg").map(ToString::to_string).unwrap_or_default();
        if result.status == Status::Failed && !self.outlook.needs.iter().any(|need| msg.contains(&need.msg)) {
            return overlap;
        }
        let mut wait = None;
        for need in &self.outlook.needs {
            match self.supply(need) {
                Supply::Sure(_) if !is_blocked => {}
                Supply::Sure(reason) | Supply::Perhaps(reason) => wait = wait.or(Some(reason)),
                Supply::None if overlap.is_some() => {}
                Supply::None => {
                    fail_for(need, result);
                    return None;
                }
            }
        }
        if result.status == Status::Failed {
            return wait.or(overlap);
        }
        wait.or(overlap).or_else(|| self.unseen_source(result))
    }

    /// For a task that has really run, or whose module does not say what it lacks.
    fn judge_blindly(&self, earlier_task: &str, result: &mut TaskResult) -> Option<String> {
        let only_tells = self.sent.is_some_and(|sent| matches!(sent.healing, Healing::Command | Healing::Reads));
        let reason = format!("it has not seen what '{earlier_task}' would change");
        if result.status == Status::Failed {
            return result.error.is_none().then_some(reason);
        }
        if only_tells {
            let cause = format!("a result that has not seen what '{earlier_task}' would change");
            result.unforeseen = Some(Unforeseen::wholly(cause));
        }
        (self.sent.is_some() && !only_tells).then_some(reason)
    }

    /// A host can only name an owner who does not exist yet. The task that makes the account may give its number.
    fn number_owners(&self, result: &mut TaskResult) {
        for (property, class, number) in [("owner", Class::User, "uid"), ("group", Class::Group, "gid")] {
            let lacking = self.outlook.needs.iter().filter_map(|need| Subject::of(need.claim.as_ref()));
            for account in lacking.filter(|subject| subject.class == class) {
                let made = self.earlier.last(&account).and_then(|entry| entry.effect.after.get(number));
                let Some(made) = made else { continue };
                let on_paths = result.effects.iter_mut().filter(|effect| effect.after.contains_key("state"));
                let owners = on_paths.filter_map(|effect| effect.after.get_mut(property));
                owners.filter(|owner| **owner == account.name).for_each(|owner| owner.clone_from(made));
            }
        }
    }

    /// Drops the effects that an earlier task has had already. What that has made can only be updated.
    fn restate(&mut self, result: &mut TaskResult) {
        let (mut kept, mut dropped) = (Vec::new(), BTreeSet::new());
        let owned = self.outlook.premises.iter().filter(|premise| premise.owned);
        let owned = BTreeSet::from_iter(owned.filter_map(|premise| Subject::of(premise.claim.as_ref())));
        for mut effect in std::mem::take(&mut result.effects) {
            let subject = Subject::of(effect.claim.as_ref());
            let last = subject.as_ref().and_then(|subject| self.earlier.last(subject)).filter(|last| last.is_sure);
            let (Some(subject), Some(last)) = (subject, last) else {
                kept.push(effect);
                continue;
            };
            let is_folder = |effect: &proto::Effect| effect.after.get("state").is_none_or(|state| state == "directory");
            let makes_folder = effect.kind() == Kind::Create
                && matches!(effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()), Some(Claim::Path(_)))
                && is_folder(&effect)
                && last.leaves_it_there()
                && is_folder(&last.effect);
            // A folder on the way to the task's own path stays as it is, if it is there.
            let is_on_the_way = makes_folder && !owned.contains(&subject);
            if is_on_the_way || (effect.kind() != Kind::Restart && (self.is_rerun(last) || repeats(&effect, last))) {
                self.settled.insert(subject.clone());
                dropped.insert(subject);
                continue;
            }
            if effect.kind() == Kind::Create && last.leaves_it_there() && !matches!(subject.class, Class::Resource(_)) {
                effect.set_kind(Kind::Update);
                effect.set_reversal(last.effect.reversal());
                effect.reason.clear();
            }
            if makes_folder {
                self.settled.insert(subject);
            }
            kept.push(effect);
        }
        result.effects = kept;
        if dropped.is_empty() {
            return;
        }
        if result.effects.is_empty() {
            (result.changed, result.diffs) = (false, Vec::new());
        } else if self.outlook.diff_claims.len() == result.diffs.len() {
            let mut subjects = self.outlook.diff_claims.iter().map(|claim| Subject::of(Some(claim)));
            // A package manager's summary is for all of its effects.
            let is_dropped = |subject: Subject| subject.class != Class::Package && dropped.contains(&subject);
            result.diffs.retain(|_| !subjects.next().flatten().is_some_and(is_dropped));
        }
    }

    /// Whether the entry is that of this very task, which finds nothing to do a second time.
    fn is_rerun(&self, entry: &Entry) -> bool {
        self.sent.is_some_and(|sent| {
            entry.is_sure
                && entry.origin.fingerprint == Some(sent.fingerprint)
                && !matches!(sent.healing, Healing::Act(_) | Healing::Command)
        })
    }

    fn supply(&self, need: &Need) -> Supply {
        let Some(subject) = Subject::of(need.claim.as_ref()) else {
            let first_line = need.msg.lines().next().unwrap_or_default();
            let reason =
                |title| Supply::Perhaps(format!("{first_line}; '{title}' or a task before it may change that"));
            return self.last_change.as_ref().map_or(Supply::None, reason);
        };
        let wants_folder = matches!(need.claim.as_ref().and_then(|claim| claim.kind.as_ref()), Some(Claim::Path(_)));
        match self.earlier.last(&subject) {
            Some(last) if !last.is_sure => {
                let named = self.earlier.source_of(&subject, Tie::Named);
                return Supply::Perhaps(named.unwrap_or_else(|| made_by(&subject, last)));
            }
            Some(last) if last.leaves_it_there() && !(wants_folder && last.state() == Some("file")) => {
                let maker = self.earlier.on(&subject).find(|entry| entry.effect.kind() == Kind::Create).unwrap_or(last);
                return Supply::Sure(format!("it needs {subject}, which '{}' would make", maker.origin.title()));
            }
            _ => {}
        }
        let above = self.earlier.above(&subject).filter(|(_, entry)| !entry.is_sure || entry.leaves_it_there());
        let program = subject.name.rsplit('/').next().filter(|_| subject.class == Class::Program);
        let file = program.and_then(|program| self.earlier.file_named(|name| name == program));
        match above.map(|(_, entry)| entry).or(file.map(|(_, entry)| entry)) {
            Some(entry) => Supply::Perhaps(made_by(&subject, entry)),
            None => self.earlier.source_of(&subject, Tie::Possible).map_or(Supply::None, Supply::Perhaps),
        }
    }

    /// Says which earlier change the answer should have seen.
    fn overlap(&self) -> Option<String> {
        let changes = |subject: &Subject, entry: &Entry| {
            let verb = match entry.effect.kind() {
                _ if !entry.is_sure => "may change",
                Kind::Create => "would make",
                Kind::Delete if !entry.leaves_it_there() => "would remove",
                _ => "would change",
            };
            format!("'{}' {verb} {subject} first", entry.origin.title())
        };
        for premise in &self.outlook.premises {
            if let Some((subject, entry)) = self.overlap_with(premise) {
                return Some(changes(&subject, entry));
            }
        }
        let mut unanswered = self.outlook.asked.iter().filter_map(|claim| Subject::of(Some(claim)));
        unanswered
            .find_map(|subject| Some(changes(&subject, self.earlier.last(&subject).filter(|last| !last.is_sure)?)))
    }

    fn overlap_with(&self, premise: &Premise) -> Option<(Subject, &Entry)> {
        let (subject, claim) = (Subject::of(premise.claim.as_ref())?, premise.claim.as_ref()?.kind.as_ref()?);
        let has_members = matches!(claim, Claim::File(_)) || subject.name.is_empty();
        let member =
            || self.earlier.within(&subject).filter(|_| has_members).map(|(inner, entry)| (inner.clone(), entry));
        if self.earlier.last(&subject).is_some_and(|last| self.is_rerun(last)) {
            return None;
        }
        if self.settled.contains(&subject) {
            // A folder that an earlier task would make is not the empty one that the host has judged.
            let is_new_folder = |last: &Entry| last.leaves_it_there() && last.state() == Some("directory");
            return member().filter(|_| self.earlier.last(&subject).is_some_and(is_new_folder));
        }
        if let Some(entry) = self.earlier.on(&subject).find(|entry| !is_other_part(claim, entry)) {
            return Some((subject, entry));
        }
        // What a new tree may hold is a matter for `unseen_source`.
        if let Some(above) = self.earlier.above(&subject).filter(|(_, entry)| !entry.makes_tree()) {
            return Some(above);
        }
        member()
    }

    /// Says which package or command may bring what the task has not found, or change what it has.
    fn unseen_source(&self, result: &TaskResult) -> Option<String> {
        let created = result.effects.iter().filter(|effect| effect.kind() == Kind::Create);
        let created = BTreeSet::from_iter(created.filter_map(|effect| Subject::of(effect.claim.as_ref())));
        self.outlook.premises.iter().find_map(|premise| {
            // A path in the home of a user who does not exist yet is not spelt out.
            let subject = Subject::of(premise.claim.as_ref()).filter(|subject| !subject.name.starts_with('~'))?;
            if !premise.absent {
                return self.earlier.command_on(&subject, matches!(premise.claim.as_ref()?.kind, Some(Claim::File(_))));
            }
            if self.earlier.last(&subject).is_some_and(Entry::leaves_it_there) {
                return None;
            }
            let is_part = matches!(premise.claim.as_ref()?.kind, Some(Claim::FileKey(_)));
            let is_created = premise.owned && created.contains(&subject);
            if let Some((_, tree)) = self.earlier.above(&subject).filter(|_| is_part || !is_created) {
                return Some(made_by(&subject, tree));
            }
            // What a task makes whole ends the same, whoever else may bring it.
            let tie = match (is_created, is_part) {
                (false, _) => Tie::Possible,
                (true, true) => Tie::Packaged,
                (true, false) => Tie::Named,
            };
            self.earlier.source_of(&subject, tie)
        })
    }
}

fn made_by(subject: &Subject, entry: &Entry) -> String {
    let verb = if subject.class == Class::Package { "installed" } else { "made" };
    format!("{subject} may be {verb} by '{}'", entry.origin.title())
}

/// Whether an effect would leave its subject just as the entry does. Effects do not tell contents apart.
fn repeats(effect: &proto::Effect, entry: &Entry) -> bool {
    let is_told_in_full = match entry.claim() {
        Some(Claim::File(_)) => effect.kind() == Kind::Delete || entry.state() == Some("link"),
        Some(Claim::Path(_)) => entry.state() != Some("file") && !effect.after.is_empty(),
        Some(Claim::Package(_) | Claim::User(_) | Claim::Group(_) | Claim::Sysctl(_)) => true,
        _ => false,
    };
    let is_same = |(property, value): (&String, &String)| entry.effect.after.get(property) == Some(value);
    is_told_in_full
        && (&effect.claim, effect.kind) == (&entry.effect.claim, entry.effect.kind)
        && effect.after.iter().all(is_same)
}

/// Whether the claim is on one part of a file, and the entry's task owns only other parts of it.
fn is_other_part(claim: &Claim, entry: &Entry) -> bool {
    let Claim::FileKey(part) = claim else { return false };
    let parts = &entry.origin.parts;
    entry.is_sure && parts.iter().any(|other| other.path == part.path) && !parts.contains(part)
}

/// As the real run would.
fn fail_for(need: &Need, result: &mut TaskResult) {
    if !result.values.get("msg").is_some_and(|msg| msg.to_string().contains(&need.msg)) {
        result.values.insert("msg", need.msg.as_str());
    }
    (result.status, result.changed) = (Status::Failed, false);
    (result.effects, result.diffs) = (Vec::new(), Vec::new());
}
