//! `iptables`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::stake::Stake;
use hostwright_host::step::{self, Step, spelt};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;
use proto::iptables::{Action, Policy, Syn, Version};

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::system::tool_failure;

/// What one IP version has.
pub struct Observed {
    tool: &'static str,
    /// The chain's policy, `Some("")` for one that has none, or `None` if there is no such chain.
    chain: Option<String>,
    /// The rule's words, as it is there.
    found: Option<Vec<String>>,
}

impl StateModule for proto::Iptables {
    type Observed = Vec<Observed>;
    type Change = Step;
    type Returns = proto::IptablesResult;

    fn observe(&self, context: &Context) -> Result<Vec<Observed>> {
        let observe = |tool| {
            if self.flush() {
                return Ok(Observed { tool, chain: None, found: None });
            }
            let chain = step::name("chain", self.chain())?;
            // 1 and 2 mean that the rule, or something that it names, is not there. The rest are faults.
            let ask = |step: Step| -> Result<Option<String>> {
                match step.run(context)? {
                    output if output.rc == 0 => Ok(Some(output.stdout)),
                    output if matches!(output.rc, 1 | 2) && !is_unreadable(chain, &output.stderr) => Ok(None),
                    output => refuse!("{tool} failed: {}", output.complaint()),
                }
            };
            for rule in spellings(self) {
                if ask(command(self, tool, "-C").args(&rule))?.is_some() {
                    return Ok(Observed { tool, chain: Some(String::new()), found: Some(rule) });
                }
            }
            let heading = format!("-P {chain} ");
            let policy = |listing: String| {
                listing.lines().find_map(|line| line.strip_prefix(&heading)).unwrap_or_default().to_owned()
            };
            Ok(Observed { tool, chain: ask(command(self, tool, "-S"))?.map(policy), found: None })
        };
        tools(self).iter().copied().map(observe).collect()
    }

    fn decide(&self, seen: &Vec<Observed>, report: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        report.returns = proto::IptablesResult {
            ip_version: self.ip_version,
            table: self.table,
            chain: self.chain.clone(),
            flush: Some(self.flush()),
            rule: Some(rule(self, self.jump.as_deref()).join(" ")),
            state: self.state,
            chain_management: Some(self.chain_management()),
            wait: self.wait.clone(),
            failure: None,
        };
        let (rule, chain, wanted) = (rule(self, target(self)), self.chain(), self.state() != Presence::Absent);
        let mut steps = Vec::new();
        for Observed { tool, chain: policy, found } in seen {
            let command = |verb| command(self, tool, verb);
            if self.flush() {
                steps.push(command("-F"));
            } else if self.policy.is_some() {
                let wanted = spelt(self.policy().as_str_name()).to_uppercase();
                match policy.as_deref() {
                    None | Some("") => refuse!("{chain} is not a built-in chain of that table, so it has no policy"),
                    Some(own) => steps.extend((own != wanted).then(|| command("-P").arg(wanted))),
                }
            } else if rule.is_empty() {
                if policy.is_some() != wanted && !self.chain_management() {
                    refuse!("the task names no rule: set chain_management=true to add or remove the chain {chain}");
                }
                if policy.is_some() != wanted {
                    steps.push(command(if wanted { "-N" } else { "-X" }));
                }
            } else if !wanted {
                steps.extend(found.as_ref().map(|rule| command("-D").args(rule)));
            } else if found.is_none() {
                if policy.is_none() && self.chain_management() {
                    steps.push(command("-N"));
                }
                let add =
                    if self.action() == Action::Insert { command("-I").args(&self.rule_num) } else { command("-A") };
                let counters =
                    self.set_counters.iter().flat_map(|counts| ["-c"].into_iter().chain(counts.split([' ', ','])));
                steps.push(add.args(&rule).args(counters));
            }
        }
        Ok(steps)
    }

    fn effects(&self, step: &Step, _: &Self::Observed, _: &Context) -> Vec<Effect> {
        let claim = resource(step.tool(), claimed(self));
        let effect = if self.flush() {
            Effect::delete(claim)
        } else if self.policy.is_some() {
            Effect::update(claim).becomes("policy", spelt(self.policy().as_str_name()))
        } else {
            Effect::add_or_remove(self.state() != Presence::Absent, claim)
        };
        vec![effect.journalled().because(format!("the chain {} is not as wanted", self.chain())).shown_as(step.diff())]
    }

    fn at_stake(&self, step: &Step, _: &Self::Observed, _: &Context) -> Vec<Stake> {
        let place = format!("{} {}", spelt(self.table().as_str_name()), self.chain());
        vec![Stake::live(resource(&format!("{} rules of", step.tool()), place.trim_end()), None)]
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door)?;
        if self.state() != Presence::Absent || self.flush() {
            return Ok(());
        }
        // A rule may be there several times, and each command deletes one.
        for rule in spellings(self) {
            while command(self, step.tool(), "-C").args(&rule).run(door)?.rc == 0 {
                command(self, step.tool(), "-D").args(&rule).check(door)?;
            }
        }
        Ok(())
    }

    fn describe(&self, _: &Self::Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        }
    }

    fn describe_failure(output: &Output, returns: &mut Self::Returns) {
        returns.failure = tool_failure::returned(output);
    }

    /// A flush claims nothing.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::Named("iptables".into())]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        if self.flush() {
            return Vec::new();
        }
        tools(self).iter().map(|tool| resource(tool, claimed(self))).collect()
    }
}

impl Healable for proto::Iptables {
    fn healing(&self) -> Healing {
        let drops = self.reject_with.is_some() || ["DROP", "REJECT"].contains(&self.jump());
        let is_narrow = !self.destination_ports.is_empty()
            || [&self.source, &self.src_range, &self.match_set, &self.destination_port]
                .iter()
                .any(|given| given.as_deref().is_some_and(super::narrows));
        match self.policy() {
            _ if self.flush() => Healing::Uncovered("a flush would drop other programs' rules"),
            Policy::Drop | Policy::Queue => super::LOCKS_OUT,
            _ if drops && !is_narrow && self.state() != Presence::Absent => super::LOCKS_OUT,
            _ => Healing::Repaired,
        }
    }
}

/// The name of the task's rule, chain or policy.
fn claimed(task: &proto::Iptables) -> String {
    let what = if task.policy.is_some() { "policy".into() } else { rule(task, target(task)).join(" ") };
    format!("{} {} {what}", spelt(task.table().as_str_name()), task.chain()).trim_end().into()
}

fn tools(task: &proto::Iptables) -> &'static [&'static str] {
    match task.ip_version() {
        Version::Ipv6 => &["ip6tables"],
        Version::Both => &["iptables", "ip6tables"],
        _ => &["iptables"],
    }
}

/// A chain with rules that only `nft` can read. iptables 1.8.9 says the same of a chain that does not exist.
fn is_unreadable(chain: &str, complaint: &str) -> bool {
    complaint.contains("incompatible") && ["INPUT", "FORWARD", "OUTPUT", "PREROUTING", "POSTROUTING"].contains(&chain)
}

/// kube-proxy often holds the lock, so it is always waited for.
fn command(task: &proto::Iptables, tool: &str, verb: &str) -> Step {
    let seconds = Some(task.wait()).filter(|wait| !wait.is_empty()).unwrap_or("30");
    Step::new(tool).args(["-w", seconds, "-t", &spelt(task.table().as_str_name()), verb]).args(&task.chain)
}

fn target(task: &proto::Iptables) -> Option<&str> {
    task.jump.as_deref().or((task.log_prefix.is_some() || task.log_level.is_some()).then_some("LOG"))
}

#[derive(Default)]
struct Words(Vec<String>);

impl Words {
    fn add(&mut self, option: &str, value: Option<impl AsRef<str>>) {
        let Some(value) = value.as_ref().map(AsRef::as_ref).filter(|value| !value.is_empty()) else { return };
        self.0.extend([option, value].map(Into::into));
    }

    /// An option whose value may begin with `!`.
    fn test(&mut self, option: &str, value: &Option<String>) {
        let negated = value.as_deref().and_then(|value| value.strip_prefix('!'));
        self.0.extend(negated.map(|_| "!".into()));
        self.add(option, negated.map(str::trim_start).or(value.as_deref()));
    }

    fn extension(&mut self, name: &str, is_needed: bool) {
        self.add("-m", is_needed.then_some(name));
    }
}

/// Each way in which the task's rule may be there. Ansible 2.19 loaded `owner` once for the user and again for the group.
fn spellings(task: &proto::Iptables) -> Vec<Vec<String>> {
    let usual = rule(task, target(task));
    if usual.is_empty() || task.policy.is_some() {
        return Vec::new();
    }
    let group = usual.iter().rposition(|word| word == "--gid-owner").filter(|_| task.uid_owner.is_some());
    let Some(group) = group else { return vec![usual] };
    let (before, after) = usual.split_at(group - usize::from(task.gid_owner().starts_with('!')));
    let repeated = [before, &["-m".into(), "owner".into()], after].concat();
    vec![usual, repeated]
}

/// iptables tells rules apart by the order of their extensions, so this one must stay: it finds Ansible's rules too.
fn rule(task: &proto::Iptables, jump: Option<&str>) -> Vec<String> {
    let mut words = Words::default();
    let is_loaded = |extension: &str| task.r#match.iter().any(|own| own == extension);
    words.test("-p", &task.protocol);
    words.test("-s", &task.source);
    words.test("-d", &task.destination);
    task.r#match.iter().for_each(|extension| words.extension(extension, true));
    if let Some(tcp) = task.tcp_flags.as_ref().filter(|tcp| !tcp.flags.is_empty() && !tcp.flags_set.is_empty()) {
        words.0.extend(["--tcp-flags".into(), tcp.flags.join(","), tcp.flags_set.join(",")]);
    }
    let marks = task.set_dscp_mark.is_some() || task.set_dscp_mark_class.is_some();
    words.add("-j", jump.or(marks.then_some("DSCP")));
    words.add("--gateway", task.gateway.as_ref().filter(|_| task.jump().eq_ignore_ascii_case("tee")));
    words.add("--log-prefix", task.log_prefix.as_ref());
    words.add("--log-level", task.log_level.as_ref());
    words.add("--to-destination", task.to_destination.as_ref());
    words.extension("multiport", !task.destination_ports.is_empty());
    words.test("--dports", &Some(task.destination_ports.join(",")));
    words.add("--to-source", task.to_source.as_ref());
    words.add("-g", task.goto.as_ref());
    words.test("-i", &task.in_interface);
    words.test("-o", &task.out_interface);
    if let Some(fragment) = &task.fragment {
        words.0.extend(fragment.starts_with('!').then_some("!").into_iter().chain(["-f"]).map(Into::into));
    }
    words.test("--source-port", &task.source_port);
    words.test("--destination-port", &task.destination_port);
    words.add("--to-ports", task.to_ports.as_ref());
    words.add("--set-dscp", task.set_dscp_mark.as_ref());
    words.add("--set-dscp-class", task.set_dscp_mark_class.as_ref());
    if task.syn() == Syn::Negate {
        words.0.push("!".into());
    }
    if matches!(task.syn(), Syn::Match | Syn::Negate) {
        words.0.push("--syn".into());
    }
    let by_state = is_loaded("state") && !is_loaded("conntrack");
    words.extension("conntrack", !task.ctstate.is_empty() && !by_state && !is_loaded("conntrack"));
    words.test(if by_state { "--state" } else { "--ctstate" }, &Some(task.ctstate.join(",")));
    words.extension("iprange", (task.src_range.is_some() || task.dst_range.is_some()) && !is_loaded("iprange"));
    words.test("--src-range", &task.src_range);
    words.test("--dst-range", &task.dst_range);
    words.extension("set", task.match_set.is_some() && !is_loaded("set"));
    words.test("--match-set", &task.match_set);
    words.0.extend(task.match_set_flags.clone());
    words.extension("limit", task.limit.is_some() || task.limit_burst.is_some());
    words.add("--limit", task.limit.as_ref());
    words.add("--limit-burst", task.limit_burst.as_ref());
    words.extension("owner", task.uid_owner.is_some() || task.gid_owner.is_some());
    words.test("--uid-owner", &task.uid_owner);
    words.test("--gid-owner", &task.gid_owner);
    words.add("-j", (jump.is_none() && task.reject_with.is_some()).then_some("REJECT"));
    words.add("--reject-with", task.reject_with.as_ref());
    words.test(if task.ip_version() == Version::Ipv6 { "--icmpv6-type" } else { "--icmp-type" }, &task.icmp_type);
    words.extension("comment", !task.comment().is_empty());
    words.add("--comment", task.comment.as_ref());
    words.0
}
