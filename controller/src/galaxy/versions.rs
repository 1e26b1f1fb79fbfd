//! Ranges of collections' versions, such as `>=1.2,<2.0.0,!=1.4.1`.

use std::cmp::Ordering;

use hostwright_lang::{Error, Result};
use semver::Version;

/// Missing numbers are zero. Unlike semver, it takes the leading zero of a date such as `24.04.1`.
pub(super) fn parse(text: &str) -> Option<Version> {
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let number = |index| numbers.get(index).unwrap_or(&0);
    format!("{}.{}.{}{rest}", number(0), number(1), number(2)).parse().ok().filter(|_| numbers.len() <= 3)
}

/// A role's version is any tag. It ranks by its numbers, and a word after them, as in `2.0-rc1`, marks a pre-release.
pub(super) fn rank_of_tag(tag: &str) -> impl Ord + use<> {
    let numbers = |text: &str| -> Vec<u128> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    let tag = tag.split('+').next().unwrap_or(tag).trim_start_matches(['v', 'V']);
    let (release, rest) = tag.split_at(tag.find(char::is_alphabetic).unwrap_or(tag.len()));
    let word: String = rest.chars().take_while(|c| c.is_alphabetic()).collect();
    (numbers(release), rest.is_empty(), word, numbers(rest))
}

#[derive(Clone, Default)]
pub(super) struct Range {
    written: String,
    /// Each bound, with how a version may compare to it.
    bounds: Vec<(&'static [Ordering], Version)>,
}

impl Range {
    pub(super) fn parse(written: &str) -> Result<Range> {
        use Ordering::{Equal, Greater, Less};
        let bound = |text: &str| {
            let (operator, version) = text.split_at(text.find(|c| !"<>=!".contains(c))?);
            let allowed: &[_] = match operator {
                "" | "=" | "==" => &[Equal],
                "!=" => &[Less, Greater],
                ">" => &[Greater],
                ">=" => &[Greater, Equal],
                "<" => &[Less],
                "<=" => &[Less, Equal],
                _ => return None,
            };
            Some((allowed, parse(version.trim())?))
        };
        let bounds = written.split(',').map(str::trim).filter(|text| !["", "*"].contains(text)).map(bound);
        let bounds = bounds.collect::<Option<_>>().ok_or_else(|| {
            Error::new(format!("'{written}' is no version or range"))
                .hint("write 1.2.3, or a range such as >=1.2.0,<2.0.0")
        })?;
        Ok(Range { written: written.to_owned(), bounds })
    }

    /// A collection with no version of its own is good for any range.
    pub(super) fn allows(&self, version: &str) -> bool {
        let holds =
            |version: Version| self.bounds.iter().all(|(how, bound)| how.contains(&version.cmp_precedence(bound)));
        version == "*" || parse(version).map_or(self.bounds.is_empty(), holds)
    }

    pub(super) fn is_exact(&self) -> bool {
        self.bounds.iter().any(|(allowed, _)| *allowed == [Ordering::Equal])
    }
}

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.bounds.is_empty() { "*" } else { &self.written })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_rank_by_number() {
        let tags =
            "latest 1.2 v1.2.3.4 1.10.0 2.0.0-beta9 2.0.0-rc2 2.0.0-rc10 2.0.0 23.10.0 24.04.1 2030-01-09 2030-1-10";
        assert!(tags.split(' ').map(rank_of_tag).is_sorted_by(|earlier, later| earlier < later));
        assert!(parse("24.04.1") > parse("23.10.0"));
    }

    #[test]
    fn ranges_compare_by_number() {
        for (range, allowed) in [
            ("*", "1.9.0 1.10.0 2.0.0-rc.1 2.0.0"),
            ("1.10", "1.10.0"),
            (">=1.10, <2.0.0", "1.10.0 2.0.0-rc.1"),
            ("> 1.9.0,!=2.0.0-rc.1", "1.10.0 2.0.0"),
            ("<=1.9.0+build", "1.9.0"),
        ] {
            let range = Range::parse(range).unwrap();
            let all = ["1.9.0", "1.10.0", "2.0.0-rc.1", "2.0.0"].into_iter();
            assert_eq!(all.filter(|version| range.allows(version)).collect::<Vec<_>>().join(" "), allowed);
        }
        assert!(["~1.2", "=>1", "latest", ">="].iter().all(|range| Range::parse(range).is_err()));
    }
}
