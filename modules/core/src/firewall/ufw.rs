//! `ufw`. Its settings are read from its files, which hold them while it is disabled too. While it is enabled,
//! the kernel must have them as well.

use std::collections::BTreeSet;
use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::stake::Stake;
use hostwright_host::step::{Step, spelt};
use hostwright_host::text::assigned;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::ufw::{Anchor, Direction, Logging, Policy, Rule, State};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;
use crate::system::sysctl;

/// Marks the line that sums up one rule in ufw's files.
const TUPLE: &str = "### tuple ###";

pub struct Observed {
    settings: String,
    defaults: String,
    /// Its chains are in the kernel.
    active: bool,
    /// It is enabled, and the kernel lacks some of what its files say.
    is_stale: bool,
    /// The commands that lead the kernel's own chains into ufw's again.
    jumps: Vec<Step>,
    /// The command for the task's rule, if it would change the rules.
    rule: Option<Step>,
}

impl StateModule for proto::Ufw {
    type Observed = Observed;
    type Change = Step;
    type Returns = proto::UfwResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let read = |path: &str| {
            fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).cannot("read ufw's", path)
        };
        let (settings, defaults) = (read("/etc/ufw/ufw.conf")?, read("/etc/default/ufw")?);
        let running = Step::new("iptables -w -S").check(context)?;
        let active = running.lines().any(|line| line == "-N ufw-user-input");
        let is_enabled = assigned(&settings, "ENABLED") == Some("yes");
        let is_stale = active && is_enabled && !is_loaded(&running, &defaults, &read("/etc/ufw/user.rules")?);
        let loads = match self.state() {
            State::Enabled => is_stale || !(active && is_enabled),
            State::Reloaded => is_enabled,
            State::Unspecified => is_stale,
            _ => false,
        };
        let mut jumps = Vec::new();
        if loads {
            jumps = missing_jumps("iptables", "ufw", &running);
            // It fails on a kernel without IPv6, which has no chains to lead into.
            jumps.extend(missing_jumps("ip6tables", "ufw6", &Step::new("ip6tables -w -S").run(context)?.stdout));
        }
        let mut rule = None;
        if self.rule() != Rule::Unspecified {
            let resets = self.state() == State::Reset;
            let stored =
                if resets { Default::default() } else { [read("/etc/ufw/user.rules")?, read("/etc/ufw/user6.rules")?] };
            let words = rule_words(self, position(self, stored.each_ref().map(|file| count(file))))?;
            let changes = resets || differs(&Step::new("ufw --dry-run").args(&words).check(context)?, &stored);
            rule = changes.then(|| Step::new("ufw").args(words));
        }
        Ok(Observed { settings, defaults, active, is_stale, jumps, rule })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        let (resets, at_boot) = (self.state() == State::Reset, assigned(&seen.settings, "ENABLED") == Some("yes"));
        let first = match self.state() {
            State::Reset => Some("ufw --force reset"),
            State::Disabled if seen.active || at_boot => Some("ufw disable"),
            _ => None,
        };
        let mut steps = Vec::from_iter(first.map(Step::new));
        steps.extend(seen.jumps.clone());
        steps.extend(seen.rule.clone());
        if self.policy.is_some() {
            let (direction, chain) = direction(self);
            let policy = self.policy();
            let verdict = match policy {
                Policy::Allow => "ACCEPT",
                Policy::Reject => "REJECT",
                _ => "DROP",
            };
            let is_set = !resets && assigned(&seen.defaults, &format!("DEFAULT_{chain}_POLICY")) == Some(verdict);
            if !is_set {
                steps.push(Step::new("ufw default").args([&spelt(policy.as_str_name()), direction]));
            }
        }
        if self.logging.is_some() {
            let (level, own) =
                (spelt(self.logging().as_str_name()), assigned(&seen.settings, "LOGLEVEL").unwrap_or("off"));
            let is_set = !resets && if self.logging() == Logging::On { own != "off" } else { own == level };
            if !is_set {
                steps.push(Step::new("ufw logging").arg(level));
            }
        }
        // Last, so that the task's own rule is in place before anything is dropped.
        steps.extend(match self.state() {
            State::Enabled if !(seen.active && at_boot) => Some(Step::new("ufw --force enable")),
            State::Reloaded => Some(Step::new("ufw reload")),
            _ => None,
        });
        let stays_on = matches!(self.state(), State::Enabled | State::Unspecified);
        if seen.is_stale && stays_on {
            steps.push(Step::new("ufw reload"));
        }
        report.returns.commands = steps.iter().map(Step::line).collect();
        Ok(steps)
    }

    fn effects(&self, step: &Step, seen: &Observed, _: &Context) -> Vec<Effect> {
        let effect = match claimed_rule(self) {
            Some(rule) if seen.rule.as_ref() == Some(step) => {
                Effect::add_or_remove(!self.delete(), resource("ufw", rule))
            }
            _ if *step == Step::new("ufw reload") => Effect::restart(resource("ufw", "state")),
            _ => Effect::update(resource("ufw", "state")),
        };
        vec![effect.journalled().because(format!("`{}` is not in force", step.line())).shown_as(step.diff())]
    }

    /// A reset rewrites the other files too. Whenever ufw starts, it loads its own sysctls.
    fn at_stake(&self, _: &Step, _: &Observed, _: &Context) -> Vec<Stake> {
        let files = live::UFW_FILES.into_iter().chain((self.state() == State::Reset).then_some("/etc/ufw"));
        files.map(Stake::tree).chain(sysctl::stakes_of_loading("/etc/ufw/sysctl.conf".as_ref())).collect()
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door).map(drop)
    }

    fn describe(&self, _: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        report.msg = Step::new("ufw status verbose").check(context).ok().map(|status| status.trim_end().into());
    }

    /// A reload claims nothing.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("ufw".into())]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let all = [
            matches!(self.state(), State::Enabled | State::Disabled | State::Reset).then(|| "state".into()),
            self.policy.map(|_| format!("default {}", direction(self).0)),
            self.logging.map(|_| "logging".into()),
            claimed_rule(self),
        ];
        all.into_iter().flatten().map(|name: String| resource("ufw", name)).collect()
    }
}

impl Healable for proto::Ufw {
    fn healing(&self) -> Healing {
        let is_narrow = self.to_port.is_some() || self.name.is_some() || super::narrows(self.from_ip());
        let drops = matches!(self.policy(), Policy::Deny | Policy::Reject)
            || (matches!(self.rule(), Rule::Deny | Rule::Reject) && !is_narrow && !self.delete());
        match self.state() {
            State::Reset => Healing::Uncovered("a reset drops every rule"),
            State::Reloaded => Healing::Act("a reload"),
            State::Enabled => super::LOCKS_OUT,
            _ if drops => super::LOCKS_OUT,
            _ => Healing::Repaired,
        }
    }

    fn withheld(&self, step: &Step, _: &Observed) -> Option<&'static str> {
        (*step == Step::new("ufw reload")).then_some("loading ufw's rules can lock people out")
    }
}

/// ufw knows a rule by the traffic that it matches, whatever its action and comment.
fn claimed_rule(task: &proto::Ufw) -> Option<String> {
    let traffic = proto::Ufw { rule: Some(Rule::Allow.into()), delete: None, log: None, comment: None, ..task.clone() };
    let words = task.rule.and_then(|_| rule_words(&traffic, None).ok())?;
    Some(format!("rule {}", Vec::from_iter(words.into_iter().filter(|word| word != "allow")).join(" ")))
}

/// A default policy's direction, and its chain.
fn direction(task: &proto::Ufw) -> (&'static str, &'static str) {
    match task.direction() {
        Direction::Out | Direction::Outgoing => ("outgoing", "OUTPUT"),
        Direction::Routed => ("routed", "FORWARD"),
        _ => ("incoming", "INPUT"),
    }
}

/// Whether what `iptables -S` prints has ufw's policies, its way in, and as many rules as its file.
fn is_loaded(running: &str, defaults: &str, rules: &str) -> bool {
    let has = |line: String| running.lines().any(|own| own == line);
    ["input", "output", "forward"].iter().all(|way| {
        let (chain, start) = (way.to_uppercase(), format!("-A ufw-user-{way} "));
        let accepts = assigned(defaults, &format!("DEFAULT_{chain}_POLICY")) == Some("ACCEPT");
        let count = |text: &str| text.lines().filter(|line| line.starts_with(&start)).count();
        has(format!("-A {chain} -j ufw-before-{way}"))
            // Docker and the like set the policy for forwarding themselves.
            && (has(format!("-P {chain} ACCEPT")) == accepts || *way == "forward")
            && count(running) >= count(rules)
    })
}

/// ufw adds these only when it makes its chains. After a flush it would load its policy with no way to its rules, and
/// so drop everything.
fn missing_jumps(tool: &str, prefix: &str, running: &str) -> Vec<Step> {
    let has = |line: &str| running.lines().any(|own| own == line);
    let mut steps = Vec::new();
    for way in ["input", "output", "forward"] {
        for stage in ["before-logging", "before", "after", "after-logging", "reject", "track"] {
            let chain = format!("{prefix}-{stage}-{way}");
            let jump = format!("-A {} -j {chain}", way.to_uppercase());
            if has(&format!("-N {chain}")) && !has(&jump) {
                steps.push(Step::new(&format!("{tool} -w {jump}")));
            }
        }
    }
    steps
}

fn tuples(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| line.starts_with(TUPLE))
}

/// How many rules ufw numbers in one file. An application's several ports count once.
fn count(file: &str) -> i64 {
    let identity = |tuple| {
        let words: Vec<_> = str::split(tuple, ' ').skip(3).filter(|word| !word.starts_with("comment=")).collect();
        match words[..] {
            [_, _, _, to, _, from, to_app, from_app, way] => vec![to, from, to_app, from_app, way],
            _ => words,
        }
    };
    tuples(file).map(identity).collect::<BTreeSet<_>>().iter().map(|_| 1).sum()
}

/// A dry run prints each file that it would write, for IPv4 and for IPv6.
fn differs(dry_run: &str, stored: &[String; 2]) -> bool {
    dry_run.split("*filter").skip(1).any(|file| !tuples(file).eq(tuples(&stored[usize::from(file.contains(":ufw6-"))])))
}

fn position(task: &proto::Ufw, [v4, v6]: [i64; 2]) -> Option<i64> {
    let insert = task.insert.filter(|_| !task.delete())?;
    let anchor = match task.insert_relative_to() {
        Anchor::Zero | Anchor::Unspecified => return Some(insert),
        Anchor::FirstIpv4 => 1,
        Anchor::LastIpv4 => v4.max(1),
        Anchor::FirstIpv6 => v4 + 1,
        Anchor::LastIpv6 => v4 + v6.max(1),
    };
    Some(insert.saturating_add(anchor)).filter(|position| *position <= v4 + v6)
}

fn rule_words(task: &proto::Ufw, position: Option<i64>) -> Result<Vec<String>> {
    let way = match task.direction() {
        Direction::Unspecified => None,
        Direction::In | Direction::Incoming => Some("in"),
        Direction::Out | Direction::Outgoing => Some("out"),
        Direction::Routed => refuse!("a rule's direction is in or out: set route=true for routed traffic"),
    };
    if task.interface_in.is_some() && task.interface_out.is_some() && !task.route() {
        refuse!("Only route rules can combine interface_in and interface_out");
    }
    let mut words: Vec<String> = Vec::new();
    let mut add = |keywords: &str, value: Option<&str>| {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            words.extend(keywords.split_whitespace().chain([value]).map(Into::into));
        }
    };
    add("", task.route().then_some("route"));
    add("", task.delete().then_some("delete"));
    add("insert", position.map(|position| position.to_string()).as_deref());
    add("", Some(&spelt(task.rule().as_str_name())));
    add("", way);
    add("on", task.interface.as_deref());
    add("in on", task.interface_in.as_deref());
    add("out on", task.interface_out.as_deref());
    add("", task.log().then_some("log"));
    add("from", task.from_ip.as_deref());
    add("port", task.from_port.as_deref());
    add("to", task.to_ip.as_deref());
    add("port", task.to_port.as_deref());
    add("proto", task.proto.map(|_| spelt(task.proto().as_str_name())).as_deref());
    add("app", task.name.as_deref());
    add("comment", task.comment.as_deref());
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_chain_that_nothing_leads_to_gets_a_jump() {
        let running = "-N ufw-before-input\n-N ufw-after-input\n-A INPUT -j ufw-after-input\n-N ufw-user-input\n";
        assert_eq!(missing_jumps("iptables", "ufw", running), [Step::new("iptables -w -A INPUT -j ufw-before-input")]);
        assert_eq!(missing_jumps("iptables", "ufw", "-P INPUT ACCEPT\n"), []);
    }

    #[test]
    fn a_flushed_or_opened_firewall_is_not_loaded() {
        let (defaults, rule) =
            ("DEFAULT_INPUT_POLICY=\"REJECT\"\nDEFAULT_OUTPUT_POLICY=\"ACCEPT\"", "-A ufw-user-input -j ACCEPT");
        let ways = "-A INPUT -j ufw-before-input\n-A OUTPUT -j ufw-before-output\n-A FORWARD -j ufw-before-forward";
        let running = format!("-P INPUT DROP\n-P OUTPUT ACCEPT\n{ways}\n{rule}\n");
        assert!(is_loaded(&running, defaults, rule));
        for (from, to) in [("INPUT DROP", "INPUT ACCEPT"), (ways, ""), (rule, "")] {
            assert!(!is_loaded(&running.replace(from, to), defaults, rule), "{from}");
        }
    }
}
