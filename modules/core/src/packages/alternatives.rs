//! `alternatives`, over Debian's `update-alternatives` or Red Hat's program of that name.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::file_name;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;
use proto::alternatives::State;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

/// A generic name, as `--display` shows it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Group {
    is_manual: bool,
    current: String,
    link: Option<String>,
    choices: Vec<Choice>,
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Choice {
    path: String,
    family: Option<String>,
    priority: i64,
    followers: BTreeMap<String, String>,
}

pub struct Observed {
    group: Group,
    path: String,
    path_exists: bool,
    /// The generic name does not lead to the choice that is recorded.
    is_broken: bool,
}

pub struct Change {
    arguments: Vec<String>,
    said: String,
    effect: Effect,
}

impl StateModule for proto::Alternatives {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::AlternativesResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        // It fails for a name that it does not know.
        let shown = Program::tool("update-alternatives", context)?
            .args(["--display", file_name("name", self.name())?])
            .run()?;
        let mut group = parse(if shown.rc == 0 { &shown.stdout } else { "" });
        // Red Hat's does not show the link, which is the second line of its record.
        let recorded =
            || Some(fs::read_to_string(format!("/var/lib/alternatives/{}", self.name())).ok()?.lines().nth(1)?.into());
        group.link = group.link.or_else(recorded);
        let path = expand::text(self.path(), context.environment);
        let leads_to = |path: &str| fs::canonicalize(path).ok();
        let is_broken = group.link.as_ref().is_some_and(|link| leads_to(link) != leads_to(&group.current));
        Ok(Observed { group, is_broken, path_exists: Path::new(&path).exists(), path })
    }

    fn decide(
        &self,
        Observed { group, path, path_exists, is_broken }: &Observed,
        report: &mut Report<Self::Returns>,
    ) -> Result<Vec<Change>> {
        let (name, mut changes) = (self.name(), Vec::new());
        let mut add = |arguments: &[&str], said, effect| {
            changes.push(Change { arguments: arguments.iter().map(|word| (*word).into()).collect(), said, effect })
        };
        let is_meant =
            |choice: &&Choice| if path.is_empty() { choice.family == self.family } else { choice.path == *path };
        let known = group.choices.iter().find(is_meant);
        let target = if path.is_empty() { self.family() } else { path };
        let followers =
            self.subcommands.iter().map(|follower| (follower.name().into(), follower.path().into())).collect();
        let differs = |known: &Choice| {
            self.priority.is_some_and(|priority| priority != known.priority)
                || !self.subcommands.is_empty() && known.followers != followers
        };
        let alternative = resource("alternative", format!("{target} for {name}"));
        let selection =
            Effect::update(resource("choice of", name)).was("path", &group.current).was("manual", group.is_manual);
        if self.state() == State::Absent {
            if let Some(known) = known {
                add(
                    &["--remove", name, &known.path],
                    format!("Remove alternative '{}' from '{name}'.", known.path),
                    Effect::delete(alternative),
                );
            }
        } else if !path.is_empty() && known.is_none_or(differs) {
            if !path_exists {
                return Err(Failure::lacks_file(path, format!("{path} does not exist")));
            }
            let Some(link) = self.link.as_ref().or(group.link.as_ref()) else {
                refuse!("'{name}' is new, so it needs a link")
            };
            let priority = self.priority.or(known.map(|known| known.priority)).unwrap_or(50).to_string();
            let mut arguments = vec!["--install", link, name, path, &priority];
            arguments.extend(self.family.iter().flat_map(|family| ["--family", family]));
            arguments.extend(self.subcommands.iter().flat_map(|own| ["--slave", own.link(), own.name(), own.path()]));
            add(
                &arguments,
                format!("Install alternative '{path}' for '{name}'."),
                Effect::create_or_update(known.is_some(), alternative),
            );
        }
        match self.state() {
            State::Selected if *is_broken || known.is_none_or(|known| known.path != group.current) => {
                add(
                    &["--set", name, target],
                    format!("Set alternative '{target}' for '{name}'."),
                    selection.becomes("path", target),
                );
            }
            State::Auto if group.is_manual || *is_broken => add(
                &["--auto", name],
                format!("Set alternative to auto for '{name}'."),
                selection.becomes("manual", false),
            ),
            _ => {}
        }
        report.msg = Some(changes.iter().map(|change| change.said.as_str()).collect::<Vec<_>>().join(" "));
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let effect = change
            .effect
            .clone()
            .journalled()
            .because(format!("the alternatives for {} are not as wanted", self.name()));
        vec![effect.shown_as_text(format!("{}\n", change.said))]
    }

    /// A record has its mode, its link, and then each follower's name and link up to an empty line.
    fn at_stake(&self, _: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        let records =
            ["/var/lib/dpkg/alternatives", "/var/lib/alternatives"].map(|folder| Path::new(folder).join(self.name()));
        let record = records.iter().find_map(|record| fs::read_to_string(record).ok()).unwrap_or_default();
        let recorded = record.lines().skip(1).take_while(|line| !line.is_empty());
        let given = self.subcommands.iter().flat_map(|follower| [follower.name(), follower.link()]);
        // A name has its link in this folder, and a link's own path takes the folder's place.
        let links = recorded.chain(given).chain([self.name()]).chain(self.link.as_deref());
        let links = links.map(|link| Path::new("/etc/alternatives").join(link));
        records.into_iter().chain(links).map(|path| Stake::path(path, Reach::Content)).collect()
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        Program::tool("update-alternatives", door)?.args(&change.arguments).check()?;
        if !change.arguments.first().is_some_and(|verb| verb == "--set" || verb == "--auto") {
            return Ok(());
        }
        // It leaves a file that is no link in its place, and succeeds.
        let Observed { group, is_broken, .. } = self.observe(door)?;
        if is_broken {
            refuse!("{} does not lead to {}: move what is there away", group.link.unwrap_or_default(), group.current);
        }
        Ok(())
    }

    /// Packages' scripts change alternatives too, and update-alternatives has no lock of its own.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let mut claims = vec![resource(
            "alternative",
            format!("{} for {}", self.path.as_deref().unwrap_or(self.family()), self.name()),
        )];
        if matches!(self.state(), State::Selected | State::Auto) {
            claims.push(resource("choice of", self.name()));
        }
        claims
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Alternatives {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn parse(shown: &str) -> Group {
    let is_manual =
        shown.lines().next().is_some_and(|line| line.ends_with("manual mode") || line.ends_with("is manual."));
    let mut group = Group { is_manual, ..Group::default() };
    for line in shown.lines().skip(1) {
        if let Some(current) = line.trim().strip_prefix("link currently points to ") {
            group.current = current.into();
        } else if let Some((path, about)) = line.rsplit_once(" - ").filter(|_| line.starts_with('/')) {
            let after = |word| about.split(' ').skip_while(|own| *own != word).nth(1);
            let priority = after("priority").and_then(|number| number.parse().ok()).unwrap_or_default();
            group.choices.push(Choice {
                path: path.into(),
                family: after("family").map(Into::into),
                priority,
                ..Choice::default()
            });
        } else if let ["link", _, "is", link] = line.trim().splitn(4, ' ').collect::<Vec<_>>()[..] {
            group.link = Some(link.into());
        } else if let (Some(choice), ["slave" | "follower", name, path]) =
            (group.choices.last_mut(), &line.trim().splitn(3, ' ').collect::<Vec<_>>()[..])
            && *path != "(null)"
        {
            choice.followers.insert(name.trim_end_matches(':').into(), (*path).into());
        }
    }
    group
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_red_hats_display() {
        let group = parse(
            "java - status is manual.\n link currently points to /j/11\n/j/11 - family jdk-11.x86_64 priority 7\n \
             follower jre: /j/jre\n follower rmid: (null)\nCurrent `best' version is /j/11.\n",
        );
        let followers = [("jre".into(), "/j/jre".into())].into();
        let choice = Choice { path: "/j/11".into(), family: Some("jdk-11.x86_64".into()), priority: 7, followers };
        assert_eq!(group, Group { is_manual: true, current: "/j/11".into(), link: None, choices: vec![choice] });
    }
}
