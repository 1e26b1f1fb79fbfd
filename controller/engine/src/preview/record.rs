//! Enters a step in its machine's ledger: its effects, what it may do besides, and the work that cannot be seen.

use hostwright_modules::Healing;
use hostwright_playbook::Keyword;
use hostwright_proto as proto;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;
use hostwright_proto::module_spec::{Defines, Flow};

use super::ledger::{Entry, Viewer};
use super::sources::Source;
use super::subject::Subject;
use super::{Machine, Sent};
use crate::context::Context;
use crate::result::{Status, TaskResult};

/// `is_sure` says that the real run will send the same request.
pub(super) fn record(context: &Context, is_sure: bool, result: &TaskResult) {
    // What has run in a rehearsal's copy is still to come for the host.
    let has_run = !context.options().rehearses && result.sent.is_some() && matches!(context.is_preview(), Ok(false));
    // The real run only previews it too.
    let never_runs = is_sure && matches!(context.flag(Keyword::CheckMode), Ok(Some(true)));
    if has_run || never_runs || (result.status == Status::Failed && result.unknown_reason().is_none()) {
        return;
    }
    let outlook = &result.outlook;
    let effects = Vec::from_iter(result.effects.iter().filter(|effect| !effect.side_effect).chain(&outlook.unlisted));
    if effects.is_empty() {
        return;
    }
    let owned = Vec::from_iter(
        outlook.premises.iter().filter(|premise| premise.owned).filter_map(|premise| premise.claim.as_ref()),
    );
    let sources = sources(context, &effects, &owned, result);
    let mut entries = Vec::new();
    if result.unknown_reason().is_some() {
        let is_open = |claim: &&proto::Claim| !effects.iter().any(|effect| is_about(effect, claim));
        let open = owned.iter().copied().filter(is_open);
        entries.extend(open.map(|claim| (proto::Effect { claim: Some(claim.clone()), ..Default::default() }, false)));
    }
    // A command may make what it `creates`, but nobody knows as what.
    let is_sure = is_sure && !is_opaque(result);
    entries.extend(effects.iter().filter(|effect| effect.claim.is_some()).map(|effect| ((*effect).clone(), is_sure)));
    if entries.is_empty() && sources.is_empty() {
        return;
    }

    let parts = owned.iter().filter_map(|claim| match &claim.kind {
        Some(Claim::FileKey(part)) => Some(part.clone()),
        _ => None,
    });
    let machine = Machine::of(context);
    let mut state = context.job.shared.foresight.state();
    let ledger = state.ledgers.entry(machine).or_default();
    let origin = ledger.begin(Viewer::of(context), result.sent.as_ref().map(|sent| sent.fingerprint), parts.collect());
    for (effect, is_sure) in entries {
        ledger.add(Entry { origin: origin.clone(), effect, is_sure });
    }
    for source in sources {
        ledger.add_source(&origin, source);
    }
}

fn is_about(effect: &proto::Effect, claim: &proto::Claim) -> bool {
    Subject::of(effect.claim.as_ref()) == Subject::of(Some(claim))
}

/// The work of a step that its effects do not list.
fn sources(context: &Context, effects: &[&proto::Effect], owned: &[&proto::Claim], result: &TaskResult) -> Vec<Source> {
    let (mut sources, mut names) = (Vec::new(), Vec::new());
    let is_unknown = result.unknown_reason().is_some();
    for effect in effects.iter().filter(|effect| effect.kind() != Kind::Delete) {
        match effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()) {
            Some(Claim::Package(name)) => names.push(name.clone()),
            Some(Claim::UnitState(unit)) if effect.after.get("state").is_none_or(|state| state == "active") => {
                sources.push(Source::Service(unit.clone()));
            }
            _ => {}
        }
    }
    // A removal searches for its packages.
    let removes = result.outlook.premises.iter().any(|premise| !premise.owned && premise.absent);
    for claim in owned.iter().rev() {
        match &claim.kind {
            Some(Claim::Package(name)) if (is_unknown && !removes) || names.contains(name) => {
                names.insert(0, name.clone())
            }
            Some(Claim::UnitState(unit)) if is_unknown => sources.push(Source::Service(unit.clone())),
            _ => {}
        }
    }
    if !names.is_empty() {
        sources.push(Source::Packages { names, is_hidden: context.no_log() });
    }
    let is_unseen = match &result.sent {
        Some(Sent { healing: Healing::Reads, .. }) => false,
        Some(_) => {
            effects.iter().any(|effect| effect.kind() == Kind::Opaque)
                || (is_unknown && result.outlook.premises.is_empty())
        }
        // It was skipped, or it is an action of many requests.
        None => true,
    };
    if is_unseen && !changes_nothing(context) {
        let command_line = result.sent.as_ref().and_then(|sent| sent.command_line.as_deref());
        sources.push(Source::anything(command_line.unwrap_or_default()));
    }
    sources
}

/// An effect gives an owner by number. The name of one who has none yet has only served the ledger.
pub(super) fn forget_owners_names(result: &mut TaskResult) {
    for effect in result.effects.iter_mut().filter(|effect| effect.after.contains_key("state")) {
        let is_on_path = matches!(
            effect.claim.as_ref().and_then(|claim| claim.kind.as_ref()),
            Some(Claim::File(_) | Claim::Path(_))
        );
        let is_name =
            |property: &str, value: &str| ["owner", "group"].contains(&property) && value.parse::<u32>().is_err();
        effect.after.retain(|property, value| !(is_on_path && is_name(property, value)));
    }
}

pub(super) fn is_opaque(result: &TaskResult) -> bool {
    result.effects.iter().any(|effect| effect.kind() == Kind::Opaque)
}

/// Going by the task's text alone.
pub(super) fn changes_nothing(context: &Context) -> bool {
    let (task, spec) = (context.task(), context.task().spec());
    let bare = task.module().and_then(|module| module.bare_task());
    let is_query = bare.is_some_and(|bare| hostwright_modules::purpose(&bare).is_some());
    let steers = spec.prints || spec.gate || spec.defines() != Defines::Unspecified || task.flow() == Flow::Meta;
    is_query || steers || context.is_never(Keyword::ChangedWhen)
}
