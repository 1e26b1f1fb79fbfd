//! `--tags` and `--skip-tags`.

#[derive(Default)]
pub struct TagFilter {
    /// Empty selects every task, even those tagged `never`, as `check` needs.
    pub only: Vec<String>,
    pub skip: Vec<String>,
}

impl TagFilter {
    pub fn selects(&self, tags: &[String]) -> bool {
        let has = |list: &[String], tag: &str| list.iter().any(|listed| listed == tag);
        let names_one = |list: &[String]| match tags {
            [] => has(list, "untagged"),
            _ => tags.iter().any(|tag| has(list, tag)),
        };
        let (always, never, tagged) = (has(tags, "always"), has(tags, "never"), !tags.is_empty());
        let wanted = self.only.is_empty()
            || always
            || names_one(&self.only)
            || (!never && (has(&self.only, "all") || (tagged && has(&self.only, "tagged"))));
        let skipped = if has(&self.skip, "all") {
            !always || has(&self.skip, "always")
        } else {
            names_one(&self.skip) || (tagged && has(&self.skip, "tagged"))
        };
        wanted && !skipped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_tags() {
        let list = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let tasks = ["", "a", "always", "never a"];
        for (only, skip, expected) in [
            ("all", "", [true, true, true, false]),
            ("a", "", [false, true, true, true]),
            ("tagged", "", [false, true, true, false]),
            ("untagged", "", [true, false, true, false]),
            ("all", "always", [true, true, false, false]),
            ("all", "all", [false, false, true, false]),
            ("all", "tagged", [true, false, false, false]),
        ] {
            let filter = TagFilter { only: list(only), skip: list(skip) };
            assert_eq!(tasks.map(|tags| filter.selects(&list(tags))), expected, "{only} / {skip}");
        }
    }
}
