//! `seport`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;

use super::policy::{Policy, records, reloads};
use super::protocol_name;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// The first port and the last.
type Range = (u16, u16);

/// The rules for the task's protocol, each with its type.
pub struct Observed {
    local: Vec<(Range, String)>,
    /// Read only if the local ones do not settle the matter.
    all: Vec<(Range, String)>,
}

impl StateModule for proto::Seport {
    type Observed = Observed;
    /// Lines for `semanage import`, which rebuilds the policy once for all of them.
    type Change = String;
    type Returns = proto::SeportResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let stored = Policy::configured(self.ignore_selinux_state())?.local("ports.local")?;
        let rule = |words: Vec<&str>| match words[..] {
            ["portcon", own, ports, label] if own == protocol_name(self.proto()) => {
                Some((range(ports)?, label.split(':').nth(2)?.to_owned()))
            }
            _ => None,
        };
        let local: Vec<_> = records(&stored).filter_map(rule).collect();
        let mut all = Vec::new();
        if !ranges(self)?.iter().all(|ports| type_of(&local, *ports).is_some()) {
            for words in records(&Step::new("semanage port --list --noheading").check(context)?) {
                let [setype, own, listed @ ..] = &words[..] else { continue };
                if *own != protocol_name(self.proto()) {
                    continue;
                }
                all.extend(
                    listed.iter().filter_map(|ports| Some((range(ports.trim_end_matches(','))?, setype.to_string()))),
                );
            }
        }
        Ok(Observed { local, all })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<String>> {
        let (setype, protocol) = (self.setype(), protocol_name(self.proto()));
        report.returns = proto::SeportResult {
            ports: self.ports.clone(),
            proto: self.proto,
            setype: self.setype.clone(),
            state: self.state,
        };
        if setype.is_empty() || !setype.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
            refuse!("'{setype}' is not the name of an SELinux type");
        }
        let mut lines = String::new();
        for ports in ranges(self)? {
            let (own, known) = (type_of(&seen.local, ports), type_of(&seen.all, ports));
            let has_it = own.or(known.filter(|_| !self.local())) == Some(setype);
            let verb = match (self.state() != Presence::Absent, has_it) {
                (true, false) => format!("{} -t {setype}", if own.or(known).is_some() { "-m" } else { "-a" }),
                (false, true) if own.is_some() => "-d".into(),
                (false, true) => {
                    refuse!("port {} has {setype} by the policy itself, which cannot be removed", shown(ports))
                }
                _ => continue,
            };
            lines.push_str(&format!("port {verb} -p {protocol} {}\n", shown(ports)));
        }
        Ok(Vec::from_iter((!lines.is_empty()).then_some(lines)))
    }

    fn effects(&self, lines: &String, _: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("SELinux ports of", self.setype());
        let effect = if self.state() == Presence::Absent { Effect::delete(claim) } else { Effect::update(claim) };
        let commands: String = lines.lines().map(|line| format!("+ semanage {line}\n")).collect();
        vec![effect.because(format!("the ports of {} are not as wanted", self.setype())).shown_as_text(commands)]
    }

    fn apply(&self, lines: &String, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let import = Step::new("semanage import").args((!reloads(self.reload)).then_some("--noreload"));
        import.program(door)?.input(lines.as_str()).check().map(drop)
    }

    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![super::policy_lock()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        self.ports
            .iter()
            .map(|ports| resource("SELinux port", format!("{}/{}", ports.trim(), protocol_name(self.proto()))))
            .collect()
    }
}

impl Healable for proto::Seport {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn parts(&self) -> Vec<Self> {
        self.ports.iter().map(|ports| Self { ports: vec![ports.clone()], ..self.clone() }).collect()
    }
}

fn range(ports: &str) -> Option<Range> {
    let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
    first.trim().parse().ok().zip(last.trim().parse().ok()).filter(|(first, last)| first <= last)
}

fn ranges(task: &proto::Seport) -> Result<Vec<Range>> {
    let parse = |ports: &String| range(ports).ok_or_else(|| format!("'{ports}' is neither a port nor a range").into());
    let mut ranges = task.ports.iter().map(parse).collect::<Result<Vec<_>>>()?;
    ranges.sort_unstable();
    ranges.dedup();
    Ok(ranges)
}

fn shown((first, last): Range) -> String {
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

fn type_of(rules: &[(Range, String)], ports: Range) -> Option<&str> {
    rules.iter().find(|(own, _)| *own == ports).map(|(_, setype)| setype.as_str())
}
