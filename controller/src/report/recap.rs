//! The end of a playbook's output.

use hostwright_engine::{Counters, Stats};
use hostwright_screen::{Paragraph, Screen, Tone};

use super::to_json;

pub(super) fn counters(screen: &Screen, stats: &Stats) {
    for (host, Counters { ok, changed, unreachable, failed, skipped, rescued, ignored }) in &stats.hosts {
        let overall = if failed + unreachable > 0 {
            Tone::Failed
        } else if *changed > 0 {
            Tone::Changed
        } else {
            Tone::Ok
        };
        let figures = [
            ("ok", ok, Tone::Ok),
            ("changed", changed, Tone::Changed),
            ("unreachable", unreachable, Tone::Failed),
            ("failed", failed, Tone::Failed),
            ("skipped", skipped, Tone::Skipped),
            ("rescued", rescued, Tone::Ok),
            ("ignored", ignored, Tone::Warning),
        ];
        let figures = figures
            .map(|(name, count, tone)| (if *count > 0 { tone } else { Tone::Plain }, format!(" {name}={count:<4}")));
        screen.print_figures(
            &[&[(overall, format!("{host:<26}")), (Tone::Plain, " :".to_owned())], &figures[..]].concat(),
        );
    }
    screen.print(Tone::Plain, "");
}

/// The counters are Ansible's, and have no place for these.
pub(super) fn unknown_tasks(screen: &Screen, count: usize) {
    if count > 0 {
        let tasks = if count == 1 { "1 task".into() } else { format!("{count} tasks") };
        screen.print(Tone::Warning, &format!("{tasks} cannot be foreseen, so the real run may do more or less.\n"));
    }
}

/// The next run finds nothing changed and notifies nobody, so these would otherwise be forgotten.
pub(super) fn unrun_handlers(screen: &Screen, stats: &Stats) {
    let line =
        |(handler, hosts): (&String, &Vec<_>)| format!("  {}: {}\n", screen.masker().text(handler), hosts.join(", "));
    let forgotten = ("another run will not notify them again", "--force-handlers runs them even after a failure.\n");
    let remembered = ("the next run of this playbook will run them", "");
    for (handlers, (then, hint)) in [(&stats.unrun_handlers, forgotten), (&stats.owed_handlers, remembered)] {
        if !handlers.is_empty() {
            let lines: String = handlers.iter().map(line).collect();
            let text = format!("These handlers were notified but did not run, and {then}:\n{lines}{hint}");
            screen.print_parts(&[Paragraph::masked(Tone::Warning, text)]);
        }
    }
}

pub(super) fn custom(screen: &Screen, stats: &Stats) {
    for (host, data) in &stats.custom {
        let data = to_json(&screen.masker().named(data).into(), None);
        screen
            .print_parts(&[Paragraph::masked(Tone::Plain, format!("\t{}: {data}", host.as_deref().unwrap_or("RUN")))]);
    }
}
