//! Compares a host's steps in a plan with those of a fresh preview.

use hostwright_lang::Pos;

use super::step::{Outlook, PlannedEffect, Step, Verb};

/// How the host has moved, in words. It has not if there are none. Beside them comes the first task that differs.
pub(super) fn differences(planned: &[Step], now: &[Step]) -> (Vec<String>, Option<Pos>) {
    let is_compared = |step: &&Step| step.outlook != Outlook::RunsAnyway;
    let mut missing = Vec::from_iter(planned.iter().filter(is_compared));
    let mut extra = Vec::new();
    for step in now.iter().filter(is_compared) {
        match missing.iter().position(|known| is_same(known, step)) {
            Some(index) => drop(missing.remove(index)),
            None => extra.push(step),
        }
    }
    let (mut words, pos) = (Vec::new(), extra.first().and_then(|step| step.pos.clone()));
    for step in extra {
        let is_its_task = |known: &&Step| known.task == step.task;
        let with_arguments = missing.iter().position(|known| is_its_task(known) && known.arguments == step.arguments);
        let known = with_arguments.or_else(|| missing.iter().position(is_its_task)).map(|index| missing.remove(index));
        words.push(format!("{}: {}", name_of(step), how_it_differs(known, step)));
    }
    for step in missing {
        let what = step.effects.first().map_or_else(|| "fail".into(), would);
        words.push(format!("{}: it would no longer {what}", name_of(step)));
    }
    (words, pos)
}

fn is_same(planned: &Step, now: &Step) -> bool {
    let is_alike = |(one, other): (&PlannedEffect, &PlannedEffect)| match planned.arguments {
        Some(_) => one.sealed == other.sealed,
        // A name may hold the time, and so may a link's target.
        None if one.sealed.thing != other.sealed.thing => true,
        None => {
            one.sealed.seen == other.sealed.seen
                && (other.shown.path().is_some() || one.sealed.after == other.sealed.after)
        }
    };
    planned.task == now.task
        && planned.outlook == now.outlook
        && planned.arguments == now.arguments
        && planned.contents == now.contents
        && planned.effects.len() == now.effects.len()
        && planned.effects.iter().zip(&now.effects).all(is_alike)
}

fn how_it_differs(planned: Option<&Step>, now: &Step) -> String {
    let planned_effects = planned.map_or(&[][..], |step| &step.effects);
    if now.outlook == Outlook::Failed {
        return "its preview fails now".into();
    }
    if planned.is_some_and(|step| step.arguments != now.arguments) {
        return "it has other arguments now, by a lookup, a fact or a result".into();
    }
    if planned.is_some_and(|step| step.contents != now.contents) {
        return "it has other content now".into();
    }
    for effect in &now.effects {
        let on_its_thing = |known: &&PlannedEffect| known.sealed.thing == effect.sealed.thing;
        if planned_effects.iter().any(|known| known.sealed == effect.sealed) {
            continue;
        }
        return match planned_effects.iter().find(on_its_thing) {
            Some(known) if known.sealed.seen != effect.sealed.seen => format!("{} has changed", effect.shown.subject()),
            _ => format!("it would now {}", would(effect)),
        };
    }
    let is_gone = |known: &&PlannedEffect| !now.effects.iter().any(|effect| effect.sealed == known.sealed);
    planned_effects
        .iter()
        .find(is_gone)
        .map_or_else(|| "it would go otherwise".into(), |known| format!("it would no longer {}", would(known)))
}

fn would(effect: &PlannedEffect) -> String {
    if effect.sealed.action == Verb::Unknown { "do what cannot be foreseen".into() } else { effect.shown.words() }
}

fn name_of(step: &Step) -> String {
    if step.place.is_empty() { step.title.clone() } else { format!("{} ({})", step.title, step.place) }
}
