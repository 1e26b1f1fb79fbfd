//! Hints for the usual ways of breaking YAML.

pub(super) const QUOTE_TEMPLATE: &str = "a value that starts with {{ must be quoted, as in \"{{ name }}\"";
pub(super) const QUOTE_STAR: &str = "a value that starts with * must be quoted, unless it is meant as an alias";

/// `lines` are the line where the parser gave up and the one where the broken item began.
pub(super) fn hint(problem: &str, lines: [&str; 2]) -> Option<&'static str> {
    let any_value = |check: fn(&str) -> bool| lines.into_iter().map(value_of).any(check);
    if lines[0].chars().take_while(|c| c.is_whitespace()).any(|c| c == '\t') || problem.contains("tab character") {
        Some("YAML is indented with spaces, and this line has a tab")
    } else if any_value(|value| value.starts_with("{{")) {
        Some(QUOTE_TEMPLATE)
    } else if problem.contains("an alias") {
        Some(QUOTE_STAR)
    } else if problem.contains("escape") {
        Some("inside double quotes a backslash is written \\\\; single quotes need no escapes")
    } else if any_value(has_unbalanced_quotes) {
        Some("the quotes are unbalanced: a value that starts with a quote must end with the same one")
    } else if any_value(|value| !value.starts_with(['"', '\'', '{', '[']) && value.contains(": ")) {
        Some("a value that holds ': ' must be quoted")
    } else if problem.contains("expected key") || problem.contains("'-'") || problem.contains("mapping values") {
        Some("check that this line is indented like its neighbours")
    } else {
        None
    }
}

fn value_of(line: &str) -> &str {
    let item = line.trim().trim_start_matches("- ");
    match item.split_once(": ") {
        Some((key, value)) if !key.starts_with(['"', '\'', '{']) => value.trim_start(),
        _ => item,
    }
}

fn has_unbalanced_quotes(value: &str) -> bool {
    ['"', '\'']
        .into_iter()
        .any(|quote| value.starts_with(quote) && (value.matches(quote).count() % 2 == 1 || !value.ends_with(quote)))
}
