//! Whether a change creates, updates or deletes, for the plan's counts.

use hostwright_engine::TaskResult;
use hostwright_proto::effect::Kind;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    Create,
    Update,
    Delete,
}

impl Change {
    /// The first effect that says more than that something happened decides.
    pub(super) fn of(result: &TaskResult) -> Option<Self> {
        let first = result.effects.iter().find_map(|effect| match effect.kind() {
            Kind::Create => Some(Self::Create),
            Kind::Update => Some(Self::Update),
            Kind::Delete => Some(Self::Delete),
            Kind::Restart | Kind::Opaque | Kind::Unknown => None,
        });
        result.changed.then(|| first.unwrap_or(Self::Update))
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}
