//! Parts that several recipes have.

use hostwright_proto as proto;

/// The part that has a unit running, now and after a reboot.
pub(crate) fn running(unit: &str) -> proto::Task {
    let state = Some(proto::UnitState::Started.into());
    proto::Systemd { name: Some(unit.into()), state, enabled: Some(true), ..Default::default() }.into_task()
}

/// The part that has a kernel module loaded, now and after a reboot.
pub(crate) fn loaded(module: &str) -> proto::Task {
    let persistent = Some(proto::modprobe::Persistence::Present.into());
    proto::Modprobe { name: Some(module.into()), persistent, ..Default::default() }.into_task()
}
