//! The output of `exec`, in the shape of the `ansible` command's.

use std::sync::Arc;

use hostwright_engine::{Event, Reporter, Status, TaskResult};
use hostwright_lang::Error;
use hostwright_screen::{Paragraph, Screen, Tone};

use super::live::LiveLines;
use super::{diff, to_json};

pub(crate) struct AdHoc {
    screen: Arc<Screen>,
    one_line: bool,
    live: LiveLines,
}

impl AdHoc {
    pub(crate) fn new(screen: Arc<Screen>, one_line: bool) -> Self {
        Self { screen, one_line, live: LiveLines::default() }
    }

    /// It comes back masked.
    fn describe(&self, host: &str, is_command: bool, result: &TaskResult) -> (Tone, String) {
        let (tone, word) = match result.status {
            Status::Skipped | Status::Declined => return (Tone::Skipped, format!("{host} | SKIPPED")),
            Status::Failed => (Tone::Failed, "FAILED!"),
            Status::Unreachable => (Tone::Failed, "UNREACHABLE!"),
            Status::Ok if result.changed => (Tone::Changed, "CHANGED"),
            Status::Ok => (Tone::Ok, "SUCCESS"),
        };
        let masker = self.screen.masker();
        let text =
            |name| result.values.get(name).map(|value| masker.value(value).to_string()).filter(|text| !text.is_empty());
        let Some(rc) = text("rc").filter(|_| is_command && !result.no_log) else {
            let mut values = if result.no_log { Default::default() } else { result.to_map() };
            values.remove("failed");
            values.extend(result.error.as_ref().and_then(Error::help).map(|hint| ("hint", hint)));
            return (
                tone,
                format!("{host} | {word} => {}", to_json(&masker.named(&values).into(), (!self.one_line).then_some(4))),
            );
        };
        let start = format!("{host} | {} | rc={rc}", word.trim_end_matches('!'));
        if self.one_line {
            let stderr = text("stderr").map(|stderr| format!(" (stderr) {stderr}")).unwrap_or_default();
            return (
                tone,
                format!("{start} | (stdout) {}{stderr}", text("stdout").unwrap_or_default()).replace('\n', "\\n"),
            );
        }
        (
            tone,
            format!(
                "{start} >>\n{}",
                ["stdout", "stderr", "msg"].into_iter().filter_map(text).collect::<Vec<_>>().join("\n")
            ),
        )
    }
}

impl Reporter for AdHoc {
    fn report(&self, event: &Event) {
        match *event {
            Event::Working { host, .. } => self.screen.set_working(host, true),
            Event::Finished { heading, host, result } => {
                self.screen.set_working(host, false);
                if !result.no_log {
                    for warning in &result.warnings {
                        self.screen.warn(&Error::new(warning.as_str()));
                    }
                }
                let is_command = heading.task.module().is_some_and(|module| module.takes_command_line());
                let mut parts = self.live.finish(host);
                let diffs = result.diffs.iter().flat_map(|one| diff::render(one, 3, self.screen.masker()));
                let lines = diffs.chain([self.describe(host, is_command, result)]);
                parts.extend(lines.map(|(tone, line)| Paragraph::masked(tone, line)));
                self.screen.print_parts(&parts);
            }
            Event::Output { host, output, .. } => self.screen.print_parts(&self.live.add(host, output)),
            Event::NoHostsMatched => self.screen.warn(&Error::new("No hosts matched, nothing to do")),
            _ => {}
        }
    }
}
