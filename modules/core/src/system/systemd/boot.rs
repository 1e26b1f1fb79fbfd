//! Whether a unit starts at boot, for each word that `systemctl is-enabled` has.

use hostwright_host::failure::{Result, refuse};

/// Of a unit that has no `[Install]` of its own, so that neither `enable` nor `disable` does anything.
const FIXED: [&str; 4] = ["static", "generated", "transient", "alias"];

/// What decides whether a unit is enabled.
#[derive(Default)]
pub(super) struct Boot {
    /// From `systemctl is-enabled`, which reads the disk, where `show` remembers what the last reload saw.
    pub(super) state: String,
    /// For an `indirect` unit that is enabled only through its `Also=`: the states of those units.
    pub(super) also: Option<Vec<String>>,
}

impl Boot {
    pub(super) fn is_masked(&self) -> bool {
        self.state.starts_with("masked")
    }

    /// The commands that enable or disable it. `wanted_by` are the units that pull it in.
    pub(super) fn verbs(&self, wanted: bool, unit: &str, wanted_by: &str) -> Result<Vec<&'static str>> {
        let states = self.also.as_deref().unwrap_or(std::slice::from_ref(&self.state));
        if wanted {
            let is_met = |state: &String| {
                state == "enabled" || FIXED.contains(&state.as_str()) || (self.also.is_some() && state == "indirect")
            };
            return Ok(if states.iter().all(is_met) { Vec::new() } else { vec!["enable"] });
        }
        let target = wanted_by.split_whitespace().find(|other| other.ends_with(".target"));
        if let Some(target) = target.filter(|_| ["static", "generated"].contains(&self.state.as_str())) {
            refuse!("{unit} is {}, so it cannot be disabled, and {target} starts it: use `masked: true`", self.state);
        }
        let any = |word: &str| states.iter().any(|state| state == word);
        let is_linked = any("enabled") || (self.also.is_none() && any("indirect"));
        let verbs = [("disable", is_linked), ("disable --runtime", any("enabled-runtime"))];
        Ok(verbs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(verb, _)| verb).collect())
    }
}

/// The units in `Also=`, from what `systemctl cat` prints. `None` if the unit has links of its own.
pub(super) fn also(files: &str) -> Option<Vec<&str>> {
    let (mut is_install, mut also, mut has_links) = (false, Vec::new(), false);
    for line in files.lines().map(str::trim) {
        if line.starts_with('[') {
            is_install = line == "[Install]";
        }
        match line.split_once('=').filter(|_| is_install).map(|(key, value)| (key.trim(), value.trim())) {
            Some(("Also", units)) => also.extend(units.split_whitespace()),
            Some(("WantedBy" | "RequiredBy" | "UpheldBy" | "Alias", units)) => has_links |= !units.is_empty(),
            _ => {}
        }
    }
    (!has_links && !also.is_empty()).then_some(also)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_is_enabled_and_disabled_in_its_own_way() {
        for (state, others, enabling, disabling) in [
            ("enabled", "", "", "disable"),
            ("enabled-runtime", "", "enable", "disable --runtime"),
            ("static", "", "", ""),
            ("linked", "", "enable", ""),
            ("indirect", "", "enable", "disable"),
            ("indirect", "disabled", "enable", ""),
            ("indirect", "enabled static", "", "disable"),
            ("indirect", "enabled disabled", "enable", "disable"),
        ] {
            let also = (!others.is_empty()).then(|| others.split(' ').map(Into::into).collect());
            let boot = Boot { state: state.into(), also };
            let verbs = [true, false].map(|wanted| boot.verbs(wanted, "a", "b.service").unwrap().join(", "));
            assert_eq!(verbs, [enabling, disabling], "{state} {others}");
        }
        let fixed = Boot { state: "static".into(), also: None };
        assert!(fixed.verbs(false, "a", "timers.target").unwrap_err().msg.contains("timers.target starts it"));
        assert_eq!(
            also("[Unit]\nAlso=x\n[Install]\nAlso=a b\n# /drop-in\n[Install]\nAlso = c"),
            Some(vec!["a", "b", "c"])
        );
        assert_eq!(also("[Install]\nAlso=a\nWantedBy=b"), None);
    }
}
