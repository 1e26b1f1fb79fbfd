//! Who is still being waited for.

use std::time::{Duration, Instant};

use hostwright_inventory::Name;
use indexmap::IndexMap;

/// Quicker tasks come and go without a line.
const PATIENCE: Duration = Duration::from_millis(700);

#[derive(Default)]
pub(super) struct Progress {
    since: IndexMap<Name, Instant>,
}

impl Progress {
    pub(super) fn start(&mut self, host: &Name) {
        self.since.insert(host.clone(), Instant::now());
    }

    pub(super) fn finish(&mut self, host: &Name) {
        self.since.swap_remove(host);
    }

    pub(super) fn line(&self, width: usize) -> Option<String> {
        let longest = self.since.values().map(Instant::elapsed).max().filter(|longest| *longest >= PATIENCE)?;
        let mut hosts: Vec<&str> = self.since.keys().map(|host| &**host).collect();
        hosts.sort_unstable();
        let line = format!("waiting {} s for {}: {}", longest.as_secs(), hosts.len(), hosts.join(", "));
        Some(line.chars().take(width.saturating_sub(1)).collect())
    }
}
