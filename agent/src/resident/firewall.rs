//! Opens the agent's port where firewalld or ufw runs, and closes only what it opened.

use std::io;

use hostwright_host::step::Step;
use hostwright_modules::FirewalldView;
use serde::{Deserialize, Serialize};

use super::stored::Format;
use super::{paths, tool, zone};

const RECORD: Format = Format {
    file: "/etc/hostwright/firewall.json",
    version: 1,
    remedy: "delete it, and close the agent's port yourself when you no longer need it",
};

#[derive(Default, Serialize, Deserialize)]
struct Record {
    openings: Vec<Opening>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Opening {
    port: u16,
    place: Place,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Place {
    /// The running and the permanent rules are changed one by one, because a reload can cut pods off.
    Firewalld {
        zone: String,
        permanent: bool,
    },
    Ufw,
}

/// Makes `port` the only one that we hold open. Its openings for controllers in other zones stay.
pub(super) fn allow_only(port: Option<u16>, controller: Option<&str>, changes: &mut Vec<String>) -> io::Result<()> {
    let mut record: Record = RECORD.load()?.unwrap_or_default();
    let save = |record: &Record| paths::replace(RECORD.file, RECORD.to_json(record)?.as_bytes(), 0o644);
    while let Some(index) = record.openings.iter().position(|opening| Some(opening.port) != port) {
        let opening = record.openings.remove(index);
        opening.close()?;
        save(&record)?;
        changes.push(format!("closed {opening}"));
    }
    if let Some(port) = port {
        for opening in places(controller)?.into_iter().map(|place| Opening { port, place }) {
            if opening.is_ruled()? {
                continue;
            }
            if !record.openings.contains(&opening) {
                record.openings.push(opening.clone());
                save(&record)?;
            }
            opening.open()?;
            changes.push(format!("opened {opening}"));
        }
    }
    changes.dedup();
    Ok(())
}

fn places(controller: Option<&str>) -> io::Result<Vec<Place>> {
    let mut places = Vec::new();
    if firewalld_runs() {
        let zone = zone::reached_from(controller)?;
        places.extend([false, true].map(|permanent| Place::Firewalld { zone: zone.clone(), permanent }));
    }
    if tool::run(Step::new("ufw status")).is_ok_and(|status| status.starts_with("Status: active")) {
        places.push(Place::Ufw);
    }
    Ok(places)
}

/// Asks systemd, since firewall-cmd takes a second to say no.
fn firewalld_runs() -> bool {
    tool::run(Step::new("systemctl is-active --quiet firewalld.service")).is_ok()
}

impl Opening {
    fn rule(&self) -> String {
        format!("{}/tcp", self.port)
    }

    /// Whether there is a rule for the port. A narrower one, or a refusal, is its owner's choice, and is not widened.
    fn is_ruled(&self) -> io::Result<bool> {
        Ok(match &self.place {
            Place::Firewalld { zone, permanent } => {
                let listing = tool::run(view(*permanent).tool().args(["--zone", zone, "--list-all"]))?;
                firewalld_rules_on(self.port, &listing)
            }
            Place::Ufw => ufw_rules_on(self.port, &tool::run(Step::new("ufw show added"))?),
        })
    }

    fn open(&self) -> io::Result<String> {
        let rule = self.rule();
        match &self.place {
            Place::Firewalld { zone, permanent } => {
                tool::run(view(*permanent).tool().args(["--zone", zone, "--add-port", &rule]))
            }
            Place::Ufw => tool::run(Step::new("ufw allow").arg(&rule)),
        }
    }

    /// A firewall, a zone or a rule that has since gone needs no closing.
    fn close(&self) -> io::Result<()> {
        let rule = self.rule();
        let (view, zone) = match &self.place {
            Place::Ufw if tool::is_installed("ufw") => {
                return tool::run(Step::new("ufw delete allow").arg(rule)).map(drop);
            }
            Place::Firewalld { zone, permanent } if firewalld_runs() => (view(*permanent), zone),
            Place::Firewalld { zone, permanent: true } => (FirewalldView::Offline, zone),
            Place::Ufw | Place::Firewalld { .. } => return Ok(()),
        };
        if tool::run(view.tool().args(["--zone", zone, "--query-port", &rule])).is_ok() {
            tool::run(view.tool().args(["--zone", zone, "--remove-port", &rule]))?;
        }
        Ok(())
    }
}

fn view(permanent: bool) -> FirewalldView {
    if permanent { FirewalldView::Stored } else { FirewalldView::Running }
}

/// Reads a zone's `--list-all`: its ports, and its rich rules.
fn firewalld_rules_on(port: u16, listing: &str) -> bool {
    listing.lines().any(|line| match line.trim_start().split_once(' ') {
        Some(("ports:", ports)) => {
            ports.split(' ').filter_map(|item| item.strip_suffix("/tcp")).any(|item| lists(item, port))
        }
        Some(("rule", _)) => {
            let named = line.split_once(" port port=\"").map(|(_, rest)| rest);
            named
                .is_some_and(|rest| rest.split_once("\" protocol=\"tcp\"").is_some_and(|(ports, _)| lists(ports, port)))
        }
        _ => false,
    })
}

/// Reads `ufw show added`, for incoming TCP. A rule is short (`allow 22/tcp`) or long (`allow from A to B port 22`).
fn ufw_rules_on(port: u16, added: &str) -> bool {
    added.lines().filter_map(|line| line.strip_prefix("ufw ")?.split(" comment ").next()).any(|rule| {
        let words = Vec::from_iter(rule.split(' '));
        let long = words.windows(4).find(|four| four[0] == "to" && four[2] == "port").map(|four| four[3]);
        let short = words.last().copied().filter(|_| !words.contains(&"port"));
        let is_other = words.iter().any(|word| ["route", "out", "udp"].contains(word));
        !is_other && long.or(short).is_some_and(|ports| lists(ports.trim_end_matches("/tcp"), port))
    })
}

/// For `80`, `80,443`, `7000-8000` and `7000:8000`.
fn lists(ports: &str, port: u16) -> bool {
    !ports.contains('/')
        && ports.split(',').any(|item| {
            let (low, high) = item.split_once(['-', ':']).unwrap_or((item, item));
            low.parse().ok().zip(high.parse().ok()).is_some_and(|(low, high)| (low..=high).contains(&port))
        })
}

impl std::fmt::Display for Opening {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.place {
            Place::Firewalld { zone, .. } => write!(to, "{} in firewalld's zone {zone}", self.rule()),
            Place::Ufw => write!(to, "{} in ufw", self.rule()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_owners_rules_for_the_port() {
        for (rule, expected) in [
            ("allow 7440/tcp", true),
            ("deny 7440 comment 'not here'", true),
            ("allow 22,7000:8000/tcp", true),
            ("allow from 10.0.0.0/8 to any port 7440 proto tcp", true),
            ("allow 22/tcp comment 'to any port 7440'", false),
            ("allow 7440,7441/udp", false),
            ("allow out 7440/tcp", false),
            ("allow from 10.0.0.1 port 7440", false),
        ] {
            assert_eq!(ufw_rules_on(7440, &format!("Added user rules:\nufw {rule}")), expected, "{rule}");
        }
        for (line, expected) in [
            ("  ports: 22/tcp 7000-8000/tcp", true),
            ("  ports: 7440/udp 17440/tcp", false),
            ("  source-ports: 7440/tcp", false),
            ("\trule family=\"ipv4\" source address=\"10.0.0.1\" port port=\"7440\" protocol=\"tcp\" accept", true),
            ("\trule port port=\"7440\" protocol=\"tcp\" reject", true),
            ("\trule source-port port=\"7440\" protocol=\"tcp\" accept", false),
        ] {
            assert_eq!(firewalld_rules_on(7440, &format!("work (active)\n{line}")), expected, "{line}");
        }
    }

    #[test]
    fn the_first_format_still_loads() {
        let text = include_str!("firewall-1.json");
        let record: Record = RECORD.parse(text.as_bytes()).unwrap();
        let places = [Place::Ufw, Place::Firewalld { zone: "public".into(), permanent: true }];
        assert_eq!(record.openings, places.map(|place| Opening { port: 7440, place }));
        assert_eq!(RECORD.to_json(&record).unwrap(), text);
    }
}
