//! Masks the secrets of pinned tasks, which a path or a program's complaint may quote.

use std::collections::BTreeSet;

use hostwright_proto::Baseline;

#[derive(Default)]
pub(crate) struct Secrets(BTreeSet<String>);

impl Secrets {
    pub(super) fn learn(&mut self, baseline: &Baseline) {
        baseline.entries.iter().for_each(|entry| self.add(&entry.secrets));
    }

    pub(crate) fn add(&mut self, secrets: &[String]) {
        self.0.extend(secrets.iter().filter(|secret| !secret.is_empty()).cloned());
    }

    pub(crate) fn mask(&self, text: &str) -> String {
        let spans = |secret| text.match_indices(secret).map(|(start, found)| (start, start + found.len()));
        hostwright_host::mask::mask_spans(text, self.0.iter().map(String::as_str).flat_map(spans).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_secrets_that_overlap() {
        let secrets = Secrets(["abcdefg", "efghijk", "bcdefg"].map(Into::into).into());
        assert_eq!(secrets.mask("é<abcdefghijk> bcdefg"), "é<********> ********");
    }
}
