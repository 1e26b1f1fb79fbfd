//! Shell-style wildcards.

/// Python's `fnmatch.fnmatchcase`: `*`, `?`, `[a-z]` and `[!a-z]`. Slashes and leading dots are not special.
pub fn fnmatch(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<char>, Vec<char>) = (pattern.chars().collect(), text.chars().collect());
    let (mut p, mut t) = (0, 0);
    let mut last_star = None;
    while let Some(&c) = text.get(t) {
        if pattern.get(p) == Some(&'*') {
            p += 1;
            last_star = Some((p, t));
        } else if let Some(length) = match_one(&pattern[p..], c) {
            (p, t) = (p + length, t + 1);
        } else if let Some((after_star, swallowed)) = last_star {
            (p, t) = (after_star, swallowed + 1);
            last_star = Some((p, t));
        } else {
            return false;
        }
    }
    pattern[p..].iter().all(|c| *c == '*')
}

/// The length of the pattern's first item, if it accepts `c`.
fn match_one(pattern: &[char], c: char) -> Option<usize> {
    let first = *pattern.first()?;
    let negated = pattern.get(1) == Some(&'!');
    let start = 1 + usize::from(negated);
    let close = if first == '[' { (start + 1..pattern.len()).find(|index| pattern[*index] == ']') } else { None };
    let Some(close) = close else { return (first == '?' || first == c).then_some(1) };
    let mut members = &pattern[start..close];
    let mut found = false;
    while let [low, rest @ ..] = members {
        let (high, rest) = if let ['-', high, rest @ ..] = rest { (high, rest) } else { (low, rest) };
        found |= (*low..=*high).contains(&c);
        members = rest;
    }
    (found != negated).then_some(close + 1)
}
