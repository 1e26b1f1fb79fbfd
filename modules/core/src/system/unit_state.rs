//! Whether one unit is active, without starting `systemctl`.

use hostwright_host::rehearsal;

use super::systemd_socket;

/// False also if it cannot tell.
pub(super) fn is_active(unit: &str) -> bool {
    active_state(unit).is_some_and(|state| state == "active")
}

/// `None` if it cannot tell.
pub fn active_state(unit: &str) -> Option<String> {
    if rehearsal::is_inside() {
        return rehearsal::active_state(unit).ok().filter(|state| !state.is_empty());
    }
    systemd_socket::unit_property(unit, "ActiveState")
}
