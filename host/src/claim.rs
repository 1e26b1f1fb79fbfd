//! What a task owns on its host, and what an effect touches.

use std::path::Path;

use hostwright_proto as proto;
pub use proto::claim::Kind as Claim;

use crate::expand;

/// The kind of resource that a task lacks when a program is not installed.
pub const PROGRAM: &str = "program";

/// A claim on something that is known by its name alone, such as `resource("mount", "/data")`.
pub fn resource(kind: &str, name: impl Into<String>) -> Claim {
    Claim::Resource(proto::Resource { kind: kind.into(), name: name.into() })
}

/// A claim on a path's whole content.
pub fn file(path: impl AsRef<Path>) -> Claim {
    Claim::File(expand::canonical(path.as_ref()))
}

/// A claim on a path's existence and attributes.
pub fn node(path: impl AsRef<Path>) -> Claim {
    Claim::Path(expand::canonical(path.as_ref()))
}
