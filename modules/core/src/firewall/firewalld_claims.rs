//! How claims name firewalld's settings. `firewalld` and `firewall_zone` use the same names, so each sees the other's.

use hostwright_proto::Resource;

pub const STORED: &str = "firewalld's stored";
pub const RUNNING: &str = "firewalld's running";
/// An exclusive zone's claim on all that it does not list.
pub const OTHER_RULES: &str = "the other rules of firewalld's";
pub const DEFAULT_ZONE: &str = "the default zone";

/// `place` is `zone NAME` or [`DEFAULT_ZONE`].
pub fn setting_name(kind: &str, value: Option<&str>, place: Option<&str>) -> String {
    Vec::from_iter([Some(kind), value, place.and(Some("in")), place].into_iter().flatten()).join(" ")
}

/// The kind, value and place in a [`setting_name`]. Those that it lacks are empty.
pub fn claimed_setting(claim: &Resource) -> Option<(&str, &str, &str)> {
    let (setting, place) = claim.name.rsplit_once(" in ").unwrap_or((&claim.name, ""));
    let (kind, value) = setting.split_once(' ').unwrap_or((setting, ""));
    [STORED, RUNNING].contains(&claim.kind.as_str()).then_some((kind, value, place))
}

/// Whether the healer might take away what a task with the first claim adds, for the sake of the second.
pub fn is_pruned_by(claim: &Resource, pinned: &Resource) -> bool {
    pinned.kind == OTHER_RULES && claimed_setting(claim).is_some()
}
