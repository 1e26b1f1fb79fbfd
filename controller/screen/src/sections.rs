//! GitLab's collapsed log sections. A marker needs a carriage return and an escape, which no host's text keeps.

use std::time::UNIX_EPOCH;

const ERASE: &str = "\x1b[0K";

pub(super) fn is_gitlab() -> bool {
    std::env::var_os("GITLAB_CI").is_some_and(|value| !value.is_empty() && value != "false")
}

#[derive(Default)]
pub(super) struct Sections {
    count: u64,
    is_open: bool,
}

impl Sections {
    /// The marker that goes before a section's header, on the same line.
    pub(super) fn open(&mut self) -> String {
        (self.count, self.is_open) = (self.count + 1, true);
        self.marker("start", "[collapsed=true]")
    }

    /// The line that ends the open section, if there is one.
    pub(super) fn close(&mut self) -> Option<String> {
        if !self.is_open {
            return None;
        }
        self.is_open = false;
        Some(self.marker("end", "") + "\n")
    }

    /// One job may run the program several times, and names must not repeat.
    fn marker(&self, edge: &str, options: &str) -> String {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        format!("{ERASE}section_{edge}:{now}:hostwright_{}_{}{options}\r{ERASE}", std::process::id(), self.count)
    }
}
