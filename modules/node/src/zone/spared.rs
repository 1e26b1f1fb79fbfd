//! What `exclusive` leaves in a zone: the ways in, and what other baselines have pinned.

use hostwright_core_modules::firewall::rule::{self, Rule};
use hostwright_core_modules::firewall::zones::Zones;
use hostwright_core_modules::firewall::{self, View};
use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_proto as proto;

const SSH_PORT: u32 = 22;

#[derive(Debug, Default)]
pub(super) struct Spared {
    /// sshd's and the agent's.
    pub(super) ports: Vec<u32>,
    /// Those that open one of the ports.
    pub(super) services: Vec<String>,
    pub(super) pinned: Vec<Rule>,
}

impl Spared {
    pub(super) fn observe(task: &proto::ZoneRules, view: View, seen: &[&Zones], context: &Context) -> Result<Self> {
        let Some(zone) = &task.exclusive else { return Ok(Self::default()) };
        let reserved = context.link.reserved()?;
        let mut spared = Self { ports: ssh_ports(context), services: vec!["ssh".into()], pinned: Vec::new() };
        spared.ports.extend(reserved.agent_port.map(u32::from));

        let mut default_zone = None;
        for claim in reserved.claims {
            let Some(Claim::Resource(claimed)) = claim.kind else { continue };
            let Some((kind, value, place)) = firewall::claimed_setting(&claimed) else { continue };
            if place == firewall::DEFAULT_ZONE && default_zone.is_none() {
                default_zone = Some(view.default_zone(context)?);
            }
            let is_default = place == firewall::DEFAULT_ZONE && default_zone.as_ref() == Some(zone);
            if place.is_empty() || is_default || place.strip_prefix("zone ") == Some(zone) {
                spared.pinned.push(rule::new(zone, kind, if kind == rule::MASQUERADE { "yes" } else { value }));
            }
        }

        let mut asked = vec!["ssh"];
        for one in seen.iter().flat_map(|zones| &zones.rules).filter(|one| one.zone == *zone && one.kind == "service") {
            if !asked.contains(&one.value.as_str())
                && !listed(task).any(|own| own == one)
                && !spared.pinned.contains(one)
            {
                asked.push(&one.value);
                let info = view.tool().arg(format!("--info-service={}", one.value)).run(context)?.stdout;
                let ports = info.lines().find_map(|line| line.trim().strip_prefix("ports:")).unwrap_or_default();
                if ports
                    .split_whitespace()
                    .filter_map(|ports| ports.strip_suffix("/tcp"))
                    .any(|ports| spared.is_in(ports))
                {
                    spared.services.push(one.value.clone());
                }
            }
        }
        Ok(spared)
    }

    fn is_in(&self, ports: &str) -> bool {
        rule::range(ports).is_some_and(|(first, last)| self.ports.iter().any(|port| (first..=last).contains(port)))
    }

    /// Whether it is a service or a rich rule that lets in one of the ports.
    fn is_way_in(&self, one: &Rule) -> bool {
        let is_service = |name: &str| self.services.iter().any(|service| service == name);
        if one.kind != rule::RICH {
            return one.kind == "service" && is_service(&one.value);
        }
        let facts = rule::meaning(&one.value);
        let has = |fact: &str| facts.iter().any(|own| own == fact);
        let value = |name: &str| facts.iter().find_map(|fact| fact.strip_prefix(name)).unwrap_or_default();
        has("accept")
            && (is_service(value("service.name=")) || (has("port.protocol=tcp") && self.is_in(value("port.port="))))
    }

    /// Takes out of the exclusive zone what neither the task nor anything spared accounts for.
    pub(super) fn prune(&self, task: &proto::ZoneRules, zones: &mut Zones) {
        let Some(zone) = &task.exclusive else { return };
        let ways_in = self.ports.iter().map(|port| rule::of_ports(zone, (*port, *port), "tcp"));
        let kept = Vec::from_iter(listed(task).chain(&self.pinned).cloned().chain(ways_in));
        // Without its interfaces and sources a zone gets no traffic, which a list of ports does not ask for.
        let lists = |kind: &str| listed(task).any(|own| own.zone == *zone && own.kind == kind);
        for one in std::mem::take(&mut zones.rules) {
            let stays = one.zone != *zone || one.kind == rule::TARGET || (rule::is_binding(&one) && !lists(&one.kind));
            let unwanted = if stays || self.is_way_in(&one) { Vec::new() } else { rule::beyond(&one, &kept) };
            match one.kind == rule::MASQUERADE && !unwanted.is_empty() {
                true => zones.rules.push(rule::new(zone, rule::MASQUERADE, "no")),
                false => zones.rules.extend(rule::beyond(&one, &unwanted)),
            }
        }
    }
}

fn listed(task: &proto::ZoneRules) -> impl Iterator<Item = &Rule> {
    task.rules.iter().chain(&task.listed)
}

/// Where sshd listens now, and where it will by its own settings and by its socket's.
fn ssh_ports(context: &Context) -> Vec<u32> {
    let ask = |question: &str| Step::new(question).run(context).map(|output| output.stdout).unwrap_or_default();
    let said = ask("sshd -T") + &ask("systemctl show --property=Listen ssh.socket sshd.socket");
    let lines =
        said.lines().filter(|line| ["port ", "listenaddress ", "Listen="].iter().any(|start| line.starts_with(start)));
    let port = |line: &str| line.split(" (").next()?.split(" rdomain").next()?.rsplit([' ', ':']).next()?.parse().ok();
    let sockets = ask("ss --no-header --listening --tcp --numeric --processes");
    let open =
        sockets.lines().filter(|line| line.contains("(\"sshd\",")).filter_map(|line| line.split_whitespace().nth(3));
    lines.chain(open).filter_map(port).chain([SSH_PORT]).collect()
}
