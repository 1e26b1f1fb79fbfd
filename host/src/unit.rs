//! What systemd shows of a unit without being asked.

use std::path::PathBuf;

/// systemd makes this link at each start of a unit, and keeps it until the unit is inactive or has failed. It points to
/// that start's ID.
pub fn invocation_link(unit: &str) -> PathBuf {
    format!("/run/systemd/units/invocation:{unit}").into()
}
