//! The resident agent as systemd sees it.

use std::io;

use hostwright_host::step::Step;

use super::{daemon, tool};

pub(crate) const PROGRAM: &str = "/usr/local/bin/hostwright-agent";
pub(super) const UNIT_FILE: &str = "/etc/systemd/system/hostwright-agent.service";
pub(super) const UNIT_TEXT: &str = include_str!("hostwright-agent.service");
pub(crate) const UNIT: &str = "hostwright-agent.service";

pub(super) fn require_systemd() -> io::Result<()> {
    match sd_notify::booted()? {
        true => Ok(()),
        false => Err(io::Error::other("the resident agent needs systemd, and this host does not run it")),
    }
}

pub(super) fn is_healthy() -> bool {
    property("ActiveState").is_ok_and(|state| state == "active")
        && property("StatusText").is_ok_and(|status| status == daemon::HEALTHY)
}

pub(super) fn is_enabled() -> bool {
    tool::run(Step::new("systemctl is-enabled").arg(UNIT)).is_ok_and(|state| state == "enabled")
}

/// Succeeds once the daemon has said that all is well. Otherwise the error holds its last words.
pub(super) fn restart() -> io::Result<()> {
    reload()?;
    let since = format!("--since=@{:.6}", jiff::Timestamp::now().as_duration().as_secs_f64());
    if let Err(error) = control("restart") {
        let _ = tool::run(Step::new("journalctl --sync"));
        let said = tool::run(Step::new("journalctl --quiet --output=cat --lines=8").args([&since, "--unit", UNIT]));
        return Err(said.ok().filter(|said| !said.is_empty()).map_or(error, io::Error::other));
    }
    let status = property("StatusText")?;
    if status == daemon::HEALTHY { Ok(()) } else { Err(io::Error::other(status)) }
}

pub(super) fn enable() -> io::Result<()> {
    control("enable")
}

/// Stops it, now and at boot, if systemd knows it.
pub(super) fn retire() -> io::Result<()> {
    if property("ActiveState")? != "inactive" {
        control("stop")?;
        // Fails for a unit that has not failed and is already unloaded.
        let _ = control("reset-failed");
    }
    if is_enabled() { control("disable") } else { Ok(()) }
}

pub(super) fn reload() -> io::Result<()> {
    tool::run(Step::new("systemctl daemon-reload")).map(drop)
}

fn control(verb: &str) -> io::Result<()> {
    tool::run(Step::new("systemctl").args([verb, UNIT])).map(drop)
}

fn property(name: &str) -> io::Result<String> {
    tool::run(Step::new("systemctl show --value --property").args([name, UNIT]))
}
