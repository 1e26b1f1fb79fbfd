//! `--diff`. The texts are compared as they are, and each line is masked afterwards.

mod private_keys;
mod replaced;

use std::time::Duration;

use hostwright_engine::{Status, TaskResult};
use hostwright_lang::Value;
use hostwright_lang::mask::{Found, Secrecy, credential_in};
use hostwright_proto::Diff;
use hostwright_screen::{Masker, Pieces, Tone, masked};
use similar::{ChangeTag, TextDiff};

/// After this long the comparison accepts a longer diff.
const EFFORT: Duration = Duration::from_secs(2);

/// One line of either side, without its newline.
struct Line<'a> {
    text: &'a str,
    secrets: Vec<Found>,
    /// The other side lacks it.
    differs: bool,
}

/// The lines come back masked.
pub(super) fn render(diff: &Diff, context: usize, masker: Masker) -> Vec<(Tone, String)> {
    if let Some(prepared) = &diff.prepared {
        return vec![(Tone::Plain, masker.text(prepared.trim_end()))];
    }
    let compared = TextDiff::configure().timeout(EFFORT).diff_lines(&diff.before, &diff.after);
    let hunks = compared.grouped_ops(context);
    if hunks.is_empty() {
        return Vec::new();
    }
    let [before, after] = masked_sides(diff, &compared, masker);

    let header = |side: &str, name: &str| match name {
        "" => side.to_owned(),
        _ => format!("{side}: {}", masker.text(name)),
    };
    let mut shown = vec![
        (Tone::Failed, header("--- before", &diff.before_header)),
        (Tone::Ok, header("+++ after", &diff.after_header)),
    ];
    for hunk in &hunks {
        shown.push((Tone::Skipped, similar::udiff::UnifiedHunkHeader::new(hunk).to_string()));
        for change in hunk.iter().flat_map(|operation| compared.iter_changes(operation)) {
            let (tone, line) = match change.tag() {
                ChangeTag::Insert => (Tone::Ok, change.new_index().and_then(|index| after.get(index))),
                ChangeTag::Delete => (Tone::Failed, change.old_index().and_then(|index| before.get(index))),
                ChangeTag::Equal => (Tone::Plain, change.new_index().and_then(|index| after.get(index))),
            };
            shown.extend(line.map(|line| (tone, format!("{}{line}", change.tag()))));
            if change.missing_newline() {
                shown.push((Tone::Plain, r"\ No newline at end of file".to_owned()));
            }
        }
    }
    shown.push((Tone::Plain, String::new()));
    shown
}

/// Learns the secrets in the diffs that are not printed, since a later task may print what was registered of them.
pub(super) fn learn_unprinted(result: &TaskResult, masker: Masker) {
    if !result.changed || result.status != Status::Ok {
        result.diffs.iter().for_each(|diff| drop(render(diff, 0, masker)));
    }
    for entry in result.returned_diff.iter().flat_map(Value::one_or_many) {
        ["before", "after"].iter().filter_map(|side| entry.get(side)?.as_str()).for_each(|text| learn(text, masker));
    }
}

fn learn(text: &str, masker: Masker) {
    masker.add_manifest(text);
    private_keys::add(text, masker.mask);
}

fn masked_sides(diff: &Diff, compared: &TextDiff<'_, '_, '_, str>, masker: Masker) -> [Vec<String>; 2] {
    let texts = [diff.before.as_str(), diff.after.as_str()];
    texts.into_iter().for_each(|text| learn(text, masker));
    let split = || {
        let [mut before, mut after] = texts.map(|text| lines(text, masker));
        for operation in compared.ops().iter().filter(|operation| operation.tag() != similar::DiffTag::Equal) {
            let changed = before[operation.old_range()].iter_mut().chain(&mut after[operation.new_range()]);
            changed.for_each(|line| line.differs = true);
        }
        [before, after]
    };
    let [mut before, mut after] = split();
    // An old secret may stand in other lines too.
    if replaced::add_old_values(&before, &after, masker.mask) {
        [before, after] = split();
    }
    replaced::hide_old_lines(&mut before, &after);
    // A line that stays tells nothing of the change, and a later task may replace its value by a secret.
    for line in after.iter_mut().filter(|line| !line.differs && masker.least == Secrecy::Decrypted) {
        line.secrets.extend(credential_in(line.text).map(|span| Found { span, secrecy: Secrecy::Decrypted }));
    }
    [before, after].map(|side| side.iter().map(|line| masked(line.text, &line.secrets)).collect())
}

/// As the comparison splits them.
fn lines<'a>(text: &'a str, masker: Masker) -> Vec<Line<'a>> {
    let found = masker.find_in_value(text);
    let mut pieces = Pieces::of(&found);
    let line = |whole: &'a str| {
        let text = whole.trim_end_matches(['\r', '\n']);
        Line { text, secrets: pieces.next(whole.len(), text.len()), differs: false }
    };
    similar::DiffableStr::tokenize_lines(text).into_iter().map(line).collect()
}

/// Masks a rendered diff again, with what has become known since. Each line keeps its sign.
pub(super) fn mask_again(rendered: &str, masker: Masker) -> String {
    let line = |line: &str| {
        let sign = ["--- before", "+++ after", "+", "-", " "].into_iter().find(|sign| line.starts_with(sign));
        match sign {
            _ if line.starts_with("@@ -") && line.ends_with(" @@") => line.to_owned(),
            Some(sign) => format!("{sign}{}", masker.text(&line[sign.len()..])),
            None => masker.text(line),
        }
    };
    rendered.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use hostwright_lang::mask::Mask;

    use super::*;

    #[test]
    fn hides_a_secret_and_what_it_replaces() {
        for (before, after, expected) in [
            ("a=red\npw=old-one\n", "a=blue\npw=hunter22\n", "-a=red|-pw=********|+a=blue|+pw=********"),
            ("db://u:old-one@a/\n", "db://u:hunter22@a/\n", "-db://u:********@a/|+db://u:********@a/"),
            ("db://u:old-one@a/\n", "db://u:hunter22@b/\n", "-db://u:********|+db://u:********@b/"),
            ("token: abc\na=1\n", "token: abc\na=2\n", " token: ********|-a=1|+a=2"),
            ("pw=ab\n", "pw=hunter22\n", "-pw=********|+pw=********"),
            ("pw=old-one\n# old-one\n", "pw=hunter22\n# old-one\n", "-pw=********|+pw=********| # ********"),
            ("pw=old-one\na=1\n", "a=1\npw=hunter22\n", "-pw=********| a=1|+pw=********"),
            ("pw=old-one\npw=hunter22\n", "pw=hunter22\n", "-pw=********| pw=********"),
            ("a=red\npass old\n", "a=blue\npw=hunter22\n", "-a=red|-********|+a=blue|+pw=********"),
            ("pw = old-one\n", "pw=hunter22\n", "-********|+pw=********"),
            ("old\nkey\n", "line one\nb\n", "-********|-********|+********|+********"),
            ("pw=hunter22\na=red\ngone\n", "pw=hunter22\na=blue\n", " pw=********|-a=red|-gone|+a=blue"),
            ("old-one", "k9", r"-********|\ No newline at end of file|+********|\ No newline at end of file"),
        ] {
            let mask = Mask::default();
            ["hunter22", "line one\nb", "k9"].iter().for_each(|secret| mask.add(secret, Secrecy::Decrypted));
            let diff = Diff { before: before.into(), after: after.into(), ..Diff::default() };
            let lines = render(&diff, 3, Masker { mask: &mask, least: Secrecy::Decrypted });
            let body: Vec<&str> = lines[3..lines.len() - 1].iter().map(|(_, line)| line.as_str()).collect();
            assert_eq!(body.join("|"), expected);
        }
    }
}
