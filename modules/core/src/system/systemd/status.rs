//! What `systemctl show` says of a unit, and what that means for a task's `state`.

use std::collections::BTreeMap;

use hostwright_host::failure::{Result, refuse};
use hostwright_proto::UnitState;

/// It is meant to fail and start again until kubeadm gives it a config.
const WAITS_BY_FAILING: &str = "kubelet.service";

/// It is empty where there is no manager to ask, as in a chroot.
#[derive(Default)]
pub(super) struct Status(pub(super) BTreeMap<String, String>);

impl Status {
    /// From `Name=value` lines. The braces of an `Exec` property may span several.
    pub(super) fn parse(shown: &str) -> Self {
        let mut status = BTreeMap::new();
        let mut lines = shown.lines();
        while let Some(line) = lines.next() {
            let Some((name, value)) = line.split_once('=') else { continue };
            let mut value = value.to_owned();
            while name.starts_with("Exec") && value.starts_with('{') && !value.trim_end().ends_with('}') {
                let Some(more) = lines.next() else { break };
                value.extend(["\n", more]);
            }
            status.insert(name.to_owned(), value.trim().to_owned());
        }
        Self(status)
    }

    /// Empty if it is not shown.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// A unit can go on running after its file is gone.
    pub(super) fn is_known(&self) -> bool {
        !["", "not-found"].contains(&self.get("LoadState")) || self.is_up() || self.get("ActiveState") == "deactivating"
    }

    fn is_up(&self) -> bool {
        matches!(self.get("ActiveState"), "active" | "activating" | "reloading" | "refreshing")
    }

    /// Between two tries of a unit that keeps failing, systemd calls it `activating`.
    fn keeps_failing(&self) -> bool {
        self.get("SubState").starts_with("auto-restart")
            && self.get("Result") != "success"
            && self.get("Id") != WAITS_BY_FAILING
    }

    pub(super) fn transition(&self, wanted: UnitState) -> Option<&'static str> {
        match wanted {
            UnitState::Stopped => (self.is_up() || self.get("ActiveState") == "deactivating").then_some("stop"),
            _ if !self.is_up() => Some("start"),
            UnitState::Restarted => Some("restart"),
            // A plain start would wait for the unit's own timer.
            _ if self.keeps_failing() => Some("restart"),
            UnitState::Reloaded => Some("reload"),
            UnitState::Started | UnitState::Unspecified => None,
        }
    }

    /// systemd calls such a unit started as soon as its process exists.
    pub(super) fn starts_blindly(&self) -> bool {
        ["simple", "exec", "idle"].contains(&self.get("Type"))
    }

    /// Judges the unit after a verb that systemctl has carried out. It may give a warning.
    pub(super) fn judge(&self, verb: &str, unit: &str) -> Result<Option<String>> {
        let state = format!("{} ({})", self.get("ActiveState"), self.get("SubState"));
        if verb == "stop" {
            if self.is_up() {
                refuse!("{unit} is {state} again after it was stopped: something starts it, such as its socket");
            }
            return Ok(None);
        }
        if self.get("ActiveState") == "failed" || self.keeps_failing() {
            refuse!(
                "{unit} is {state} after its {verb}, with the result {} and status {}: see `journalctl -u {unit}`",
                self.get("Result"),
                self.get("ExecMainStatus")
            );
        }
        // A unit that systemd has unloaded again shows this too, but with no time.
        if !self.is_up() && self.get("ConditionResult") == "no" && !self.get("ConditionTimestamp").is_empty() {
            let skipped =
                format!("{unit} did not start, since a condition does not hold: see `systemctl status {unit}`");
            // Such as open-iscsi with no target to log in to: it has nothing to do.
            return if self.get("Type") == "oneshot" { Ok(Some(skipped)) } else { Err(skipped.into()) };
        }
        let has_ended = self.get("ActiveState") == "inactive" && self.get("Type") != "oneshot";
        Ok(has_ended
            .then(|| format!("{unit} is {state} after its {verb}: it has ended without an error, or was skipped")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_may_span_lines() {
        let status =
            Status::parse("ExecStart={ path=/bin/sh ; argv[]=sh -c a\nb=c ; pid=0 }\nDescription={ open\nId=a\n").0;
        assert_eq!(Vec::from_iter(status.keys()), ["Description", "ExecStart", "Id"]);
        assert!(status["ExecStart"].ends_with("a\nb=c ; pid=0 }"));
    }

    #[test]
    fn a_verb_is_judged_by_the_state_that_follows() {
        let looping = "ActiveState=activating SubState=auto-restart";
        for (verb, shown, expected) in [
            ("start", "ActiveState=active", "fine"),
            ("start", "ActiveState=inactive Type=oneshot ConditionResult=no", "fine"),
            ("start", "ActiveState=inactive Type=simple", "warned"),
            ("start", "ActiveState=inactive ConditionResult=no ConditionTimestamp=then", "failed"),
            ("start", "ActiveState=inactive Type=oneshot ConditionResult=no ConditionTimestamp=then", "warned"),
            ("reload", "ActiveState=failed", "failed"),
            ("restart", &format!("{looping} Result=exit-code"), "failed"),
            ("start", &format!("{looping} Result=success"), "fine"),
            ("start", &format!("{looping} Result=exit-code Id=kubelet.service"), "fine"),
            ("stop", "ActiveState=failed", "fine"),
            ("stop", "ActiveState=active", "failed"),
        ] {
            let verdict = Status::parse(&shown.replace(' ', "\n")).judge(verb, "a");
            assert_eq!(verdict.map_or("failed", |warning| warning.map_or("fine", |_| "warned")), expected, "{shown}");
        }
    }
}
