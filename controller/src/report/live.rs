//! Cuts live output into lines.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use hostwright_inventory::Name;
use hostwright_proto::Output;
use hostwright_screen::{Paragraph, Tone};

/// An unfinished line is held back, so that a secret in it can be masked whole; but not for ever.
const LONGEST_LINE: usize = 64 * 1024;

/// The unfinished line of each host's stdout and stderr.
#[derive(Default)]
pub(super) struct LiveLines(Mutex<HashMap<Name, [Vec<u8>; 2]>>);

impl LiveLines {
    /// The lines that this output completes.
    pub(super) fn add(&self, host: &Name, output: &Output) -> Vec<Paragraph> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let held = &mut all.entry(host.clone()).or_default()[usize::from(output.stderr)];
        held.extend(&output.data);
        let end = held.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        let end = if held.len() - end > LONGEST_LINE { held.len() } else { end };
        lines(host, held.drain(..end).as_slice())
    }

    /// What is left when the host's task ends.
    pub(super) fn finish(&self, host: &Name) -> Vec<Paragraph> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(host);
        held.iter().flatten().flat_map(|rest| lines(host, rest)).collect()
    }
}

fn lines(host: &str, bytes: &[u8]) -> Vec<Paragraph> {
    let text = hostwright_ostext::from_bytes(bytes);
    text.split(['\r', '\n'])
        .filter(|line| !line.is_empty())
        .map(|line| Paragraph::after(Tone::Faint, format!("[{host}] "), line))
        .collect()
}
