//! The findings of `check`, as GitLab's Code Quality report.

use std::collections::HashMap;
use std::path::Path;

use hostwright_playbook::check::{Findings, Severity};
use hostwright_screen::Screen;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::{Repository, printable, shorten};

/// A finding that has no place is put at the top of `playbook`.
pub(crate) fn code_quality(findings: &Findings, playbook: &Path, screen: &Screen) -> String {
    let repository = Repository::find();
    let clean = |text: &str| printable(&screen.masker_for_keeping().text(text));
    let mut seen: HashMap<String, usize> = HashMap::new();
    let mut items = Vec::new();
    for (severity, name, rank) in [(Severity::Error, "error", "major"), (Severity::Warning, "warning", "minor")] {
        for finding in findings.of(severity) {
            let (file, line) = finding.pos().map_or((playbook, 1), |pos| (pos.path(), pos.line()));
            let path = printable(&repository.name_of(file));
            // Runners clone into different folders, and the same finding must read the same on each.
            let message = clean(finding.message()).replace(&format!("{}/", repository.0.display()), "");
            let hint = finding.help().map(|hint| format!(" ({})", clean(hint))).unwrap_or_default();
            // Without the line, so that an edit above a finding does not make it a new one. Equal ones would merge.
            let identity = format!("{path}\n{message}");
            let repeat = seen.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
            items.push(json!({
                "description": shorten(format!("{message}{hint}")),
                "check_name": format!("hostwright-{name}"),
                "fingerprint": hex::encode(digest(&SHA256, format!("{identity}\n{repeat}").as_bytes())),
                "severity": rank,
                "location": {"path": path, "lines": {"begin": line}},
            }));
        }
    }
    format!("{:#}\n", Value::from(items))
}
