//! What stands in a secret's place, wherever it would be shown.

pub const MASK: &str = "********";

/// Each span is a start and an end. Those that overlap get one mask.
pub fn mask_spans(text: &str, mut spans: Vec<(usize, usize)>) -> String {
    spans.sort_unstable();
    let (mut masked, mut shown_from) = (String::new(), 0);
    for (start, end) in spans {
        if start >= shown_from {
            masked = masked + &text[shown_from..start] + MASK;
        }
        shown_from = shown_from.max(end);
    }
    masked + &text[shown_from..]
}
