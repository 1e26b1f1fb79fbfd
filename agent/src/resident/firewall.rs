//! Opens the agent's port where firewalld or ufw runs, and closes only what it opened.

use std::io;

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
            if opening.is_open()? {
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
    if tool::run("ufw", &["status"]).is_ok_and(|status| status.starts_with("Status: active")) {
        places.push(Place::Ufw);
    }
    Ok(places)
}

/// Asks systemd, since firewall-cmd takes a second to say no.
fn firewalld_runs() -> bool {
    tool::says_yes("systemctl", &["is-active", "--quiet", "firewalld.service"])
}

impl Opening {
    fn rule(&self) -> String {
        format!("{}/tcp", self.port)
    }

    fn is_open(&self) -> io::Result<bool> {
        let rule = self.rule();
        Ok(match &self.place {
            Place::Firewalld { zone, permanent } => {
                tool::says_yes("firewall-cmd", &firewalld_arguments(zone, *permanent, "--query-port", &rule))
            }
            Place::Ufw => {
                let added = tool::run("ufw", &["show", "added"])?;
                // `ufw allow` would overwrite any other rule for just this port, such as the owner's own `deny`.
                added.lines().any(|line| line.split(' ').nth(2) == Some(&rule))
            }
        })
    }

    fn open(&self) -> io::Result<String> {
        let rule = self.rule();
        match &self.place {
            Place::Firewalld { zone, permanent } => {
                tool::run("firewall-cmd", &firewalld_arguments(zone, *permanent, "--add-port", &rule))
            }
            Place::Ufw => tool::run("ufw", &["allow", &rule]),
        }
    }

    /// A firewall, a zone or a rule that has since gone needs no closing.
    fn close(&self) -> io::Result<()> {
        let rule = self.rule();
        let (program, zone, permanent) = match &self.place {
            Place::Ufw => return paths::unless_missing(tool::run("ufw", &["delete", "allow", &rule])).map(drop),
            Place::Firewalld { zone, permanent } if firewalld_runs() => ("firewall-cmd", zone, *permanent),
            Place::Firewalld { zone, permanent: true } => ("firewall-offline-cmd", zone, false),
            Place::Firewalld { .. } => return Ok(()),
        };
        if tool::says_yes(program, &firewalld_arguments(zone, permanent, "--query-port", &rule)) {
            tool::run(program, &firewalld_arguments(zone, permanent, "--remove-port", &rule))?;
        }
        Ok(())
    }
}

fn firewalld_arguments<'a>(zone: &'a str, permanent: bool, verb: &'a str, rule: &'a str) -> Vec<&'a str> {
    permanent.then_some("--permanent").into_iter().chain(["--zone", zone, verb, rule]).collect()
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
    fn the_first_format_still_loads() {
        let text = include_str!("firewall-1.json");
        let record: Record = RECORD.parse(text.as_bytes()).unwrap();
        let places = [Place::Ufw, Place::Firewalld { zone: "public".into(), permanent: true }];
        assert_eq!(record.openings, places.map(|place| Opening { port: 7440, place }));
        assert_eq!(RECORD.to_json(&record).unwrap(), text);
    }
}
