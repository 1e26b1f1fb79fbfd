//! As much of a Python requirement as can be judged without pip.

use std::cmp::Ordering;
use std::collections::BTreeMap;

const OPERATORS: [char; 5] = ['<', '>', '=', '!', '~'];

/// Versions by normal name.
pub(super) type Installed = BTreeMap<String, String>;

/// A list argument is split at commas, even those inside `a>=1,<2` and `a[x,y]`.
pub(super) fn rejoin(items: &[String]) -> Vec<String> {
    let mut whole: Vec<String> = Vec::new();
    for item in items.iter().map(|item| item.trim()).filter(|item| !item.is_empty()) {
        match whole
            .last_mut()
            .filter(|last| item.starts_with(OPERATORS) && !item.starts_with("~/") || last.rfind('[') > last.rfind(']'))
        {
            Some(last) => last.extend([",", item]),
            None => whole.push(item.into()),
        }
    }
    whole
}

pub(super) fn normal_name(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

/// The name and the constraints, unless it is a file or a URL, or has extras or markers.
pub(super) fn plain(requirement: &str) -> Option<(String, &str)> {
    let (name, constraints) = requirement.split_at(requirement.find(OPERATORS).unwrap_or(requirement.len()));
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && ![".whl", ".zip", ".gz"].iter().any(|extension| name.ends_with(extension));
    (is_name && !constraints.contains(';')).then(|| (normal_name(name), constraints))
}

/// True only when it is certain.
pub(super) fn is_met(requirement: &str, installed: &Installed) -> bool {
    let Some((name, constraints)) = plain(requirement) else { return false };
    let mut constraints = constraints.split(',').map(str::trim).filter(|constraint| !constraint.is_empty());
    installed.get(&name).is_some_and(|version| constraints.all(|constraint| allows(constraint, version) == Some(true)))
}

fn allows(constraint: &str, version: &str) -> Option<bool> {
    let written = constraint.trim_start_matches(OPERATORS);
    let (operator, written) = (&constraint[..constraint.len() - written.len()], written.trim());
    if written == version {
        return Some(operator.ends_with('=') && operator != "!=");
    }
    let numbers = |text: &str| text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>();
    let (own, other) = (numbers(version)?, numbers(written.trim_end_matches(".*"))?);
    let at = |numbers: &[u64], index| numbers.get(index).copied().unwrap_or(0);
    let up_to =
        |length| (0..length).fold(Ordering::Equal, |order, index| order.then(at(&own, index).cmp(&at(&other, index))));
    let order = up_to(if written.ends_with(".*") { other.len() } else { own.len().max(other.len()) });
    Some(match operator {
        "==" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        "~=" => order.is_ge() && up_to(other.len() - 1).is_eq(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judges_only_what_is_certain() {
        let installed = [("py-yaml".into(), "6.0.1".into()), ("beta".into(), "2.0b1".into())].into();
        for met in ["Py_YAML", "py.yaml >= 6, <6.1", "py-yaml==6.*", "py-yaml~=6.0", "py-yaml==6.0.1.0", "beta==2.0b1"]
        {
            assert!(is_met(met, &installed), "{met}");
        }
        for open in ["other", "py-yaml!=6.0.1", "py-yaml~=5.4", "py-yaml==6.0", "py-yaml[x]", "beta>=2.0", "./py-yaml"]
        {
            assert!(!is_met(open, &installed), "{open}");
        }
        assert_eq!(rejoin(&["a>=1", "<2", "b[x", "y]", "c"].map(Into::into)), ["a>=1,<2", "b[x,y]", "c"]);
    }
}
