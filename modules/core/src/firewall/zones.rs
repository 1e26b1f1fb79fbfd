//! All of firewalld's zones in one view, with the policies that a task names, and the steps from one such state to another.

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;

use super::View;
use super::rule::{self, Rule};

/// The rows of a listing whose values stand on one line, each named by the plural of its kind.
const LISTED: [&str; 9] =
    ["interface", "source", "service", "port", "protocol", "source-port", "icmp-block", "ingress-zone", "egress-zone"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Zones {
    pub names: Vec<String>,
    pub rules: Vec<Rule>,
}

impl Zones {
    pub fn read(view: View, wanted: &[Rule], context: &Context) -> Result<Self> {
        Self::read_with(view, rule::has_policies(wanted), context)
    }

    pub(crate) fn read_with(view: View, policies: bool, context: &Context) -> Result<Self> {
        let mut zones = Self::parse(&view.tool().arg("--list-all-zones").check(context)?);
        if policies {
            let policies = Self::parse(&view.tool().arg("--list-all-policies").check(context)?);
            let marked = |name: &str| format!("{}{name}", rule::POLICY);
            zones.names.extend(policies.names.iter().map(|name| marked(name)));
            zones.rules.extend(policies.rules.into_iter().map(|rule| Rule { zone: marked(&rule.zone), ..rule }));
        }
        Ok(zones)
    }

    pub fn parse(listing: &str) -> Self {
        let (mut zones, mut zone) = (Self::default(), "");
        for line in listing.lines().filter(|line| !line.trim().is_empty()) {
            let mut add = |kind: &str, value: &str| zones.rules.push(rule::new(zone, kind, value));
            match line.trim().split_once(':') {
                _ if !line.starts_with([' ', '\t']) => {
                    zone = line.split(' ').next().unwrap_or_default();
                    zones.names.push(zone.into());
                }
                _ if line.trim().starts_with("rule ") => add(rule::RICH, line.trim()),
                _ if line.trim().starts_with("port=") => add("forward-port", line.trim()),
                Some((kind @ (rule::TARGET | rule::MASQUERADE), value)) => add(kind, value.trim().trim_matches('%')),
                Some((row, values)) => {
                    let kind = row.strip_suffix('s').filter(|kind| LISTED.contains(kind));
                    kind.into_iter().for_each(|kind| values.split_whitespace().for_each(|value| add(kind, value)));
                }
                None => {}
            }
        }
        zones
    }

    pub fn ensure(&mut self, zone: &str) {
        if !self.names.iter().any(|name| name == zone) {
            self.names.push(zone.into());
            let target = if zone.starts_with(rule::POLICY) { "CONTINUE" } else { "default" };
            self.rules.extend([rule::new(zone, rule::TARGET, target), rule::new(zone, rule::MASQUERADE, "no")]);
        }
    }

    pub fn put(&mut self, rule: &Rule) {
        self.ensure(&rule.zone);
        self.rules.retain(|other| !rule::excludes(rule, other));
        if self.has(rule) {
            return;
        }
        // firewalld joins ranges that overlap.
        let mut joined = rule.clone();
        self.rules.retain(|other| rule::union(&joined, other).map(|union| joined = union).is_none());
        self.rules.push(joined);
    }

    pub fn has(&self, rule: &Rule) -> bool {
        rule::beyond(rule, &self.rules).is_empty()
    }

    /// The rules that this has and `other` lacks.
    pub fn beyond(&self, other: &Self) -> Vec<Rule> {
        self.rules.iter().flat_map(|rule| rule::beyond(rule, &other.rules)).collect()
    }

    /// What is let in comes before what is moved or removed, so that nothing is shut out in between. The running
    /// firewall takes no new zone or target.
    pub fn steps_to(&self, wanted: &Self, view: View) -> Vec<Step> {
        let is_stored = view != View::Running;
        let mut from = self.clone();
        let new = Vec::from_iter(wanted.names.iter().filter(|zone| !self.names.contains(zone)));
        new.iter().for_each(|zone| from.ensure(zone));
        // Offline, a range can only be removed whole, and what should stay of it is then added again.
        let mut removals = match view {
            View::Offline => from.rules.extract_if(.., |rule| !wanted.has(rule)).collect(),
            _ => from.beyond(wanted),
        };
        let is_possible = |rule: &&Rule| is_stored || (rule.kind != rule::TARGET && !new.contains(&&rule.zone));
        let lacking = wanted.rules.iter().filter(|rule| !from.has(rule)).filter(is_possible);
        let (bindings, additions): (Vec<Rule>, Vec<Rule>) = lacking.cloned().partition(rule::is_binding);
        removals.retain(|rule| {
            let is_replaced = wanted.rules.iter().any(|other| rule::excludes(rule, other));
            let is_switch = rule.kind == rule::TARGET || rule.kind == rule::MASQUERADE;
            !is_replaced && !is_switch && (!is_stored || wanted.names.contains(&rule.zone))
        });

        let whole = |verb: &str, zone: &String| {
            let (holder, name) = rule::holder(zone);
            is_stored.then(|| view.tool().arg(format!("--{verb}-{holder}={name}")))
        };
        let mut steps = Vec::from_iter(new.iter().filter_map(|zone| whole("new", zone)));
        // A policy goes before the zones that it names.
        let gone = self.names.iter().rev().filter(|zone| !wanted.names.contains(zone));
        steps.extend(gone.filter_map(|zone| whole("delete", zone)));
        let mut phases = [("add", additions), ("change", bindings), ("remove", removals)];
        phases.rotate_right(usize::from(view == View::Offline));
        for (verb, mut rules) in phases {
            while let Some(first) = rules.first().cloned() {
                let alike = rules.extract_if(.., |rule| (&rule.zone, &rule.kind) == (&first.zone, &first.kind));
                let options = alike.map(|rule| option(verb, &rule, view));
                let (holder, name) = rule::holder(&first.zone);
                steps.push(view.tool().arg(format!("--{holder}={name}")).args(options));
            }
        }
        steps
    }
}

fn option(verb: &str, Rule { kind, value, .. }: &Rule, view: View) -> String {
    match kind.as_str() {
        rule::TARGET => format!("--set-target={}", value.replace("REJECT", "%%REJECT%%")),
        rule::MASQUERADE => format!("--{}-masquerade", if value == "yes" { "add" } else { "remove" }),
        _ => format!("--{}={value}", view.option(verb, kind)),
    }
}
