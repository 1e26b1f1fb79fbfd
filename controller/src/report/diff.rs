//! `--diff`.

use std::time::Duration;

use hostwright_proto::Diff;

use super::Tone;

/// After this long the comparison settles for a longer diff.
const EFFORT: Duration = Duration::from_secs(2);

pub(super) fn render(diff: &Diff, context: usize) -> Vec<(Tone, String)> {
    if let Some(prepared) = &diff.prepared {
        return vec![(Tone::Plain, prepared.trim_end().to_owned())];
    }
    let header = |side: &str, name: &str| if name.is_empty() { side.to_owned() } else { format!("{side}: {name}") };
    let text = similar::TextDiff::configure()
        .timeout(EFFORT)
        .diff_lines(&diff.before, &diff.after)
        .unified_diff()
        .context_radius(context)
        .header(&header("before", &diff.before_header), &header("after", &diff.after_header))
        .to_string();
    let tone = |line: &str| match line.bytes().next() {
        Some(b'+') => Tone::Ok,
        Some(b'-') => Tone::Failed,
        Some(b'@') => Tone::Skipped,
        _ => Tone::Plain,
    };
    let end = (!text.is_empty()).then(|| (Tone::Plain, String::new()));
    text.lines().map(|line| (tone(line), line.to_owned())).chain(end).collect()
}
