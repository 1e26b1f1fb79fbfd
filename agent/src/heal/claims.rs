//! How two claims relate, and how one is put into words.

use std::path::Path;

use hostwright_proto::claim::Kind;
use hostwright_proto::{Claim, Entry};

const CLAIMS_NAMED: usize = 4;

/// What an entry's task claims, as the host is now.
pub(super) fn of(entry: &Entry) -> Vec<Claim> {
    entry.task.iter().flat_map(|task| hostwright_modules::claims(task, &entry.environment)).collect()
}

pub(crate) fn path_of(claim: &Claim) -> Option<&str> {
    match claim.kind.as_ref()? {
        Kind::File(path) | Kind::Path(path) => Some(path),
        Kind::FileKey(key) => Some(&key.path),
        _ => None,
    }
}

pub(crate) fn unit_of(claim: &Claim) -> Option<&str> {
    match claim.kind.as_ref()? {
        Kind::UnitState(unit) | Kind::UnitEnabled(unit) | Kind::UnitMasked(unit) => Some(unit),
        _ => None,
    }
}

/// Whether a change to one may show in the other.
pub(super) fn touch(one: &Claim, other: &Claim) -> bool {
    let contains =
        |tree: &Claim, path: &str| matches!(&tree.kind, Some(Kind::File(top)) if Path::new(path).starts_with(top));
    match (path_of(one), path_of(other)) {
        (Some(first), Some(second)) => first == second || contains(one, second) || contains(other, first),
        _ => one == other || unit_of(one).is_some_and(|unit| Some(unit) == unit_of(other)),
    }
}

/// Whether both claim the same thing, in whole or in part.
pub(super) fn overlap(one: &Claim, other: &Claim) -> bool {
    match (&one.kind, &other.kind) {
        (Some(Kind::FileKey(_)), Some(Kind::FileKey(_))) => one == other,
        _ => one == other || (path_of(one).is_some() && touch(one, other)),
    }
}

/// Whether one is a part of a file that the other owns whole.
pub(super) fn is_key_in_file(one: &Claim, other: &Claim) -> bool {
    match (&one.kind, &other.kind) {
        (Some(Kind::FileKey(key)), Some(Kind::File(path))) | (Some(Kind::File(path)), Some(Kind::FileKey(key))) => {
            key.path == *path
        }
        _ => false,
    }
}

/// The file in which both claim nothing but parts.
pub(super) fn shared_file<'c>(first: &'c [Claim], second: &[Claim]) -> Option<&'c str> {
    let path = path_of(first.first()?)?;
    let is_part = |claim: &Claim| matches!(&claim.kind, Some(Kind::FileKey(key)) if key.path == path);
    first.iter().chain(second).all(is_part).then_some(path)
}

/// Whether it is the unit or sysctl of this name, or is at or below this path, or is a tree that holds it.
pub(super) fn answers_to(claim: &Claim, name: &str) -> bool {
    match (&claim.kind, unit_of(claim)) {
        (_, Some(unit)) => unit == name || unit.strip_suffix(".service") == Some(name),
        (Some(Kind::Sysctl(key)), _) => key == name,
        _ => name.starts_with('/') && touch(claim, &on_tree(name)),
    }
}

/// A claim on a path with all below it, spelt as the modules spell theirs.
pub(super) fn on_tree(path: &str) -> Claim {
    Claim { kind: Some(Kind::File(hostwright_host::expand::claimed(path, &Default::default()))) }
}

/// Whether any of the first is so related to any of the second.
pub(super) fn any(related: fn(&Claim, &Claim) -> bool, first: &[Claim], second: &[Claim]) -> bool {
    first.iter().any(|one| second.iter().any(|other| related(one, other)))
}

/// A file's key is left out, since it can be a line with a secret in it.
pub(crate) fn word(claim: &Claim) -> String {
    match &claim.kind {
        Some(Kind::File(path) | Kind::Path(path)) => path.clone(),
        Some(Kind::FileKey(key)) => key.path.clone(),
        Some(Kind::UnitState(unit) | Kind::UnitEnabled(unit) | Kind::UnitMasked(unit)) => format!("unit {unit}"),
        Some(Kind::Package(name)) => format!("package {name}"),
        Some(Kind::User(name)) => format!("user {name}"),
        Some(Kind::Group(name)) => format!("group {name}"),
        Some(Kind::Sysctl(name)) => format!("sysctl {name}"),
        Some(Kind::Resource(resource)) => format!("{} {}", resource.kind, resource.name),
        None => "something that this agent does not know".into(),
    }
}

pub(crate) fn words<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> String {
    let mut words: Vec<String> = claims.into_iter().map(word).collect();
    words.dedup();
    if words.len() > CLAIMS_NAMED {
        let rest = words.split_off(CLAIMS_NAMED - 1).len();
        words.push(format!("and {rest} more"));
    }
    words.join(", ")
}

#[cfg(test)]
pub(super) mod tests {
    use hostwright_proto::FileKey;

    use super::*;

    /// `file /a`, `path /a`, `key /a x`, `state u` or `enabled u`.
    pub(in crate::heal) fn claim(text: &str) -> Claim {
        let kind = match text.split(' ').collect::<Vec<_>>()[..] {
            ["file", path] => Kind::File(path.into()),
            ["path", path] => Kind::Path(path.into()),
            ["key", path, key] => Kind::FileKey(FileKey { path: path.into(), key: key.into() }),
            ["state", unit] => Kind::UnitState(unit.into()),
            ["enabled", unit] => Kind::UnitEnabled(unit.into()),
            _ => panic!("{text}"),
        };
        Claim { kind: Some(kind) }
    }

    #[test]
    fn relates_claims_both_ways() {
        for (one, other, expected) in [
            ("file /a", "file /a", (true, true, false)),
            ("file /a", "key /a x", (true, true, true)),
            ("file /a", "key /a/b x", (true, true, false)),
            ("file /a", "file /ab", (false, false, false)),
            ("path /a", "file /a/b", (false, false, false)),
            ("path /a", "key /a x", (true, true, false)),
            ("key /a x", "key /a y", (true, false, false)),
            ("state u", "enabled u", (true, false, false)),
            ("state u", "state v", (false, false, false)),
            ("state u", "file /u", (false, false, false)),
        ] {
            for (a, b) in [(claim(one), claim(other)), (claim(other), claim(one))] {
                assert_eq!((touch(&a, &b), overlap(&a, &b), is_key_in_file(&a, &b)), expected, "{one} / {other}");
            }
        }
    }
}
