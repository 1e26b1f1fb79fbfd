//! Debian's packages. One transaction brings back the versions, and a second purges what may be purged.

use std::path::Path;

use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, expand};
use hostwright_proto as proto;

use super::{Manager, VERSION, purge, taking_along};
use crate::live::{Move, Properties, Undoing, properties, value};
use crate::packages::apt::state::{self, Presence};
use crate::packages::apt::{STATUS, fields, read_database, tools};
use crate::system::read_or_empty;

pub(super) const AUTOMATIC: &str = "automatic";
pub(super) const HELD: &str = "held";
/// For a package that is only partly installed, or of which only the settings are left.
const STATE: &str = "state";
const OPTIONS: [&str; 8] = [
    "-y",
    "--no-install-recommends",
    "--allow-downgrades",
    "--allow-change-held-packages",
    "-oAPT::Get::AutomaticRemove=false",
    "-oDpkg::Options::=--force-confdef",
    "-oDpkg::Options::=--force-confold",
    "-oDPkg::Lock::Timeout=600",
];

pub(super) struct Apt;

impl Manager for Apt {
    fn read(&self, names: &[&str], _: &Context) -> Result<Vec<Properties>> {
        let database = read_database(|name| names.iter().any(|own| bare(own) == name))?;
        let flag = |is_on: bool| if is_on { "true" } else { "" };
        let describe = |record: &state::Record| match record.presence {
            Presence::ConfigurationOnly => properties(&[(STATE, "only its settings")]),
            presence => properties(&[
                (VERSION, &record.version),
                (STATE, if presence == Presence::Partly { "partly installed" } else { "" }),
                (AUTOMATIC, flag(record.automatic)),
                (HELD, flag(record.is_held)),
            ]),
        };
        let own = |name: &&str| database.records.iter().find(|record| record.name == *name).map(describe);
        Ok(names.iter().map(|name| own(name).unwrap_or_default()).collect())
    }

    fn unavailable(&self, moves: &[Move], context: &Context) -> Result<Vec<String>> {
        let found = incoming(moves, context)?.into_iter();
        Ok(found.filter(|(_, word)| word.is_none()).map(|(name, _)| name).collect())
    }

    fn sources(&self) -> &'static [&'static str] {
        &["/etc/apt/sources.list", "/etc/apt/sources.list.d"]
    }

    fn dependents(&self, moves: &[Move], _: &Context) -> Result<Vec<(String, String)>> {
        let status = read_or_empty(STATUS)?;
        let names = ["Package", "Status", "Depends", "Pre-Depends", "Provides"];
        let records = Vec::from_iter(status.split("\n\n").map(|record| fields(record, names)));
        let lists = |list: &str, name: &str| {
            list.split([',', '|']).any(|relation| relation.trim().split([' ', ':']).next() == Some(name))
        };
        let mut found = Vec::new();
        for change in moves.iter().filter(|change| change.removes()) {
            let own = records.iter().filter(|[name, ..]| *name == bare(change.name()));
            let provided =
                own.flat_map(|[.., provides]| provides.split(',')).filter_map(|one| one.split_whitespace().next());
            let answers_to = Vec::from_iter(provided.chain([bare(change.name())]));
            for [other, status, depends, pre_depends, _] in &records {
                let needs_it = answers_to.iter().any(|name| lists(depends, name) || lists(pre_depends, name));
                if needs_it && !status.ends_with("config-files") {
                    found.push((change.name().into(), (*other).into()));
                }
            }
        }
        Ok(found)
    }

    fn casualties(&self, moves: &[Move], _: &Undoing, context: &Context) -> Result<Vec<String>> {
        casualties(&transaction(moves, context)?, moves, context)
    }

    fn leftovers(&self, moves: &[Move], undoing: &Undoing, context: &Context) -> Result<Vec<(usize, String)>> {
        let mut found = Vec::new();
        for (index, loss) in purge::losses(moves, undoing, context)? {
            let name = moves[index].name();
            found.push((index, format!("the package {name} is removed and not purged, which might delete {loss}")));
        }
        Ok(found)
    }

    fn files(&self, name: &str, _: &Context) -> String {
        purge::control_file(name, "list")
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        let patient = proto::Apt { lock_timeout: Some(tools::LOCK_TIMEOUT), ..Default::default() };
        tools::wait_for_dpkg(door)?;
        if !self.unavailable(moves, door)?.is_empty() {
            tools::refresh(&patient, door, &mut Vec::new())?;
        }
        // A removal shortens the list of a package's files, so this comes before.
        let losses = purge::losses(moves, undoing, door)?;
        let words = transaction(moves, door)?;
        let casualties = casualties(&words, moves, door)?;
        if !casualties.is_empty() {
            refuse!("{}", taking_along(&casualties));
        }
        tools::wait_for(tools::ARCHIVES_LOCK, &patient, door)?;
        apt_get("install", &words, door)?;

        let now = self.read(&Vec::from_iter(moves.iter().map(Move::name)), door)?;
        let named = |holds: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..moves.len()).filter(|index| holds(*index)).map(|index| moves[index].name().to_owned()))
        };
        let loses = |index: usize| losses.iter().any(|(own, _)| *own == index);
        apt_get(
            "purge",
            &named(&|index| moves[index].wanted.is_empty() && !now[index].is_empty() && !loses(index)),
            door,
        )?;
        for (verb, property, wanted) in
            [("auto", AUTOMATIC, "true"), ("manual", AUTOMATIC, ""), ("hold", HELD, "true"), ("unhold", HELD, "")]
        {
            let lacks = |index: usize| moves[index].wants(property) == wanted && value(&now[index], property) != wanted;
            let names = named(&|index| now[index].contains_key(VERSION) && lacks(index));
            if !names.is_empty() {
                tools::tool("apt-mark", door)?.args([verb, "--"]).args(names).check()?;
            }
        }
        match moves.iter().zip(&now).find(|(change, now)| value(now, VERSION) != change.wants(VERSION)) {
            Some((change, _)) => refuse!("apt-get reported no error, but {} is not as it was", change.name()),
            None => Ok(()),
        }
    }
}

/// Without its architecture.
pub(super) fn bare(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

fn apt_get(verb: &str, words: &[String], door: &Door) -> Result<()> {
    if !words.is_empty() {
        tools::tool("apt-get", door)?.args(OPTIONS).args([verb, "--"]).args(words).live().check()?;
    }
    Ok(())
}

/// Each package that is to get another version, with the word that has apt install that, if it can be had.
fn incoming(moves: &[Move], context: &Context) -> Result<Vec<(String, Option<String>)>> {
    let wanted = Vec::from_iter(moves.iter().filter(|change| !change.incoming().is_empty()));
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let policy = tools::tool("apt-cache", context)?.args(["madison", "--"]);
    let offers = policy.args(wanted.iter().map(|change| change.name())).run()?.stdout;
    let word = |change: &Move| {
        let (name, version) = (change.name(), change.wants(VERSION));
        let is_offer =
            |line: &str| line.ends_with("Packages") && line.split('|').map(str::trim).take(2).eq([name, version]);
        if offers.lines().any(is_offer) {
            return Some(format!("{name}={version}"));
        }
        let (cache, pattern) =
            (Path::new("/var/cache/apt/archives"), format!("{name}_{}_*.deb", version.replace(':', "%3a")));
        expand::glob(cache, &pattern).pop().map(|file| cache.join(file).display().to_string())
    };
    Ok(wanted.into_iter().map(|change| (change.name().into(), word(change))).collect())
}

/// The words for `apt-get install`.
fn transaction(moves: &[Move], context: &Context) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for (name, word) in incoming(moves, context)? {
        words.push(word.ok_or_else(|| format!("no repository has the version that {name} had"))?);
    }
    let is_to_finish = |change: &&Move| {
        let has_version = change.wanted.contains_key(VERSION) && change.incoming().is_empty();
        has_version && change.now.contains_key(STATE) && !change.wanted.contains_key(STATE)
    };
    words
        .extend(moves.iter().filter(is_to_finish).map(|change| format!("{}={}", change.name(), change.wants(VERSION))));
    words.extend(moves.iter().filter(|change| change.removes()).map(|change| format!("{}-", change.name())));
    Ok(words)
}

fn casualties(words: &[String], moves: &[Move], context: &Context) -> Result<Vec<String>> {
    if words.is_empty() {
        return Ok(Vec::new());
    }
    let simulate = tools::tool("apt-get", context)?.args(OPTIONS).args(["--simulate", "install", "--"]);
    let simulation = simulate.args(words).check()?.stdout;
    let own = |name: &str| moves.iter().find(|change| change.name() == name);
    let casualty = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        ["Remv" | "Purg", name, ..] if !own(name).is_some_and(Move::removes) => Some(name.to_owned()),
        ["Inst", name, old, ..] if old.starts_with('[') && own(name).is_none() => Some(name.to_owned()),
        _ => None,
    };
    Ok(simulation.lines().filter_map(casualty).collect())
}
