//! What `plan` shows while it works: progress, warnings and what `--pin` would do. The rest is in its summary.

use std::sync::Arc;

use hostwright_engine::{Event, Reporter};
use hostwright_lang::Error;
use hostwright_screen::{Screen, Tone};

use super::diff;

pub(crate) struct Quiet {
    screen: Arc<Screen>,
}

impl Quiet {
    pub(crate) fn new(screen: Arc<Screen>) -> Self {
        Self { screen }
    }
}

impl Reporter for Quiet {
    fn report(&self, event: &Event) {
        match *event {
            Event::NoHostsMatched => self.screen.warn(&Error::new("a play matches no host")),
            Event::Working { host, .. } => self.screen.set_working(host, true),
            Event::Notice { text, .. } => self.screen.print(Tone::Plain, text),
            Event::Pin { lines, .. } => self.screen.print_parts(lines),
            Event::Item { host, result, .. } | Event::Finished { host, result, .. } => {
                self.screen.set_working(host, matches!(event, Event::Item { .. }));
                diff::learn_unprinted(result, self.screen.masker());
                for warning in result.warnings.iter().filter(|_| !result.no_log) {
                    self.screen.warn(&Error::new(warning.as_str()));
                }
            }
            _ => {}
        }
    }
}

/// For the preview that goes with a rehearsal: passes on only what `--pin` and `--prune` would do.
pub(crate) struct OnlyPins(pub(crate) Vec<Arc<dyn Reporter>>);

impl Reporter for OnlyPins {
    fn report(&self, event: &Event) {
        if matches!(event, Event::Pin { .. }) {
            self.0.report(event);
        }
    }
}
