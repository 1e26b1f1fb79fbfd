//! Prints what was pinned, once for all the hosts that gave the same answer.

use hostwright_engine::Stop;
use hostwright_inventory::Name;
use hostwright_proto::pinned::Verdict;
use hostwright_proto::{Class, Pin, Pinned};
use hostwright_screen::{Paragraph, Tone};

pub(crate) fn show(answers: &[(Name, Pinned)], request: &Pin) -> Vec<Paragraph> {
    let is_preview = request.preview;
    let mut groups: Vec<(Vec<&str>, &Pinned)> = Vec::new();
    for (host, pinned) in answers {
        match groups.iter_mut().find(|(_, known)| *known == pinned) {
            Some((hosts, _)) => hosts.push(host),
            None => groups.push((vec![host], pinned)),
        }
    }
    let mut lines = Vec::new();
    for (hosts, pinned) in groups {
        let count = |class| {
            let of_class = pinned.verdicts.iter().filter(|verdict| verdict.class() == class);
            of_class.map(|verdict| u64::from(verdict.count)).sum::<u64>()
        };
        let [kept, watched, uncovered] = [Class::Repaired, Class::Watched, Class::Uncovered].map(count);
        let verb = if is_preview { "would" } else { "will" };
        let counts = format!("{verb} keep {kept} in place, watch {watched}, and leave {uncovered} uncovered");
        let word = if is_preview { "would pin" } else { "pinned" };
        lines.push(Paragraph::masked(Tone::Ok, format!("{word}: [{}] => {counts}", hosts.join(", "))));
        if !pinned.verdicts.is_empty() {
            lines.push(Paragraph::masked(Tone::Faint, "  ON DRIFT   TASK"));
        }
        lines.extend(pinned.verdicts.iter().map(line));
        lines.extend(pinned.dropped.iter().map(|claim| Paragraph::new(Tone::Changed, format!("  dropped    {claim}"))));
        let word = if is_preview { "to prune" } else { "pruned" };
        lines.extend(pinned.pruned.iter().map(|what| Paragraph::new(Tone::Changed, format!("  {word:<10} {what}"))));
        lines.extend(pinned.leftovers.iter().map(|what| Paragraph::new(Tone::Warning, format!("  leftover   {what}"))));
        if !pinned.leftovers.is_empty() && !request.prune {
            lines.push(Paragraph::masked(Tone::Faint, "  `--prune` takes the leftovers back"));
        }
        lines.extend(
            pinned.warnings.iter().map(|warning| Paragraph::new(Tone::Warning, format!("  note       {warning}"))),
        );
    }
    lines
}

pub(crate) fn refusal((host, stop): &(Name, Stop)) -> Paragraph {
    match stop {
        Stop::Failed(error) => {
            Paragraph::after(Tone::Failed, format!("fatal: [{host}]: FAILED! => not pinned: "), error.report())
        }
        Stop::Unreachable(cause) => {
            Paragraph::after(Tone::Failed, format!("fatal: [{host}]: UNREACHABLE! => "), cause.to_string())
        }
    }
}

fn style(class: Class) -> (Tone, &'static str) {
    match class {
        Class::Repaired => (Tone::Ok, "repaired"),
        Class::Watched => (Tone::Skipped, "watched"),
        Class::Uncovered => (Tone::Faint, "uncovered"),
    }
}

fn line(verdict: &Verdict) -> Paragraph {
    let (tone, class) = style(verdict.class());
    let count = if verdict.count > 1 { format!(" ({} items)", verdict.count) } else { String::new() };
    let reason = if verdict.reason.is_empty() { String::new() } else { format!(": {}", verdict.reason) };
    Paragraph::after(tone, format!("  {class:<10} "), format!("{}{count}{reason}", verdict.title))
}
