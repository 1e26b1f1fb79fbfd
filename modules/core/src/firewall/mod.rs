//! The host's firewall, by whichever program manages it.

mod firewalld;
pub(crate) mod firewalld_bus;
mod firewalld_claims;
mod iptables;
pub mod rule;
mod ufw;
pub mod zones;

pub use firewalld::{View, firewalld_runs};
pub use firewalld_claims::is_pruned_by;
pub use firewalld_claims::{DEFAULT_ZONE, OTHER_RULES, RUNNING, STORED, claimed_setting, setting_name};

const LOCKS_OUT: crate::driver::healing::Healing =
    crate::driver::healing::Healing::Guarded("a firewall that drops by default can lock people out");

/// Whether a rule's source or port leaves anyone out.
fn narrows(given: &str) -> bool {
    !["", "any"].contains(&given) && !given.ends_with("/0")
}

#[cfg(test)]
mod tests {
    use hostwright_proto::{Firewalld, Iptables, Presence, Ufw, firewalld, ufw};

    use crate::driver::healing::Healing;
    use crate::driver::kinds::Healable;

    /// The rule that lets SSH in may come from a command, which the healer does not repeat.
    #[test]
    fn what_drops_everything_is_not_put_back_unasked() {
        let jump = |jump: &str, state: Presence| {
            Iptables {
                source: Some("::/0".into()),
                jump: Some(jump.into()),
                state: Some(state.into()),
                ..Default::default()
            }
            .healing()
        };
        let rule = |rule: ufw::Rule, delete| Ufw { rule: Some(rule.into()), delete, ..Default::default() }.healing();
        let enabled = Firewalld { state: Some(firewalld::State::Enabled.into()), ..Default::default() };
        let rich = |rule: &str| Firewalld { rich_rule: Some(rule.into()), ..enabled.clone() }.healing();
        let target = Firewalld { target: Some(firewalld::Target::Drop.into()), ..enabled.clone() }.healing();
        for healing in [
            jump("DROP", Presence::Present),
            rule(ufw::Rule::Deny, None),
            rich("rule source address=::/0 drop"),
            target,
        ] {
            assert!(matches!(healing, Healing::Guarded(_)));
        }
        let harmless = [jump("ACCEPT", Presence::Present), jump("DROP", Presence::Absent)];
        for healing in
            harmless.into_iter().chain([rule(ufw::Rule::Deny, Some(true)), rich("rule source ipset=bad drop")])
        {
            assert!(matches!(healing, Healing::Repaired));
        }
    }
}
