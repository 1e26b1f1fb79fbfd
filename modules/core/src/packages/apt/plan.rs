//! From the packages that a task names, and what is known of them, to the words for `apt-get`. No I/O.

use std::collections::BTreeMap;

use hostwright_host::claim::Claim;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::apt::{State, Upgrade};

use super::state::{Database, Offer, Presence};
use super::version;

/// One entry of `name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Request {
    pub(super) name: String,
    version: Option<Constraint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Constraint {
    /// A shell pattern.
    Like(String),
    AtLeast(String),
}

pub(super) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

impl Request {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (name, version) = match text.trim().split_once('=') {
            None => (text, None),
            Some((name, version)) => match name.strip_suffix('>') {
                Some(name) => (name, Some(Constraint::AtLeast(version.trim().into()))),
                None => (name, Some(Constraint::Like(version.trim().into()))),
            },
        };
        // apt would read anything else as an option, a file or a search pattern.
        let name = name.trim();
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:*?[]!".contains(c));
        if !plain
            || !name.starts_with(|c: char| c.is_ascii_alphanumeric() || "*?[".contains(c))
            || text.matches('=').count() > 1
        {
            refuse!("invalid package spec: {text}");
        }
        Ok(Self { name: name.into(), version })
    }

    pub(super) fn named(&self, name: &str) -> Self {
        Self { name: name.into(), version: self.version.clone() }
    }

    fn accepts(&self, found: &str) -> bool {
        match &self.version {
            None => true,
            Some(Constraint::Like(pattern)) => fnmatch(pattern, found),
            Some(Constraint::AtLeast(least)) => version::compare(found, least).is_ge(),
        }
    }

    /// Whether it is installed in a version that will do, and is to stay in that.
    pub(super) fn is_held(&self, task: &proto::Apt, database: &Database) -> bool {
        let is_held = database.installed(&self.name).is_some_and(|own| own.is_held && self.accepts(&own.version));
        is_held && !task.allow_change_held_packages() && !task.force()
    }

    /// Whether dpkg alone can tell that there is nothing to install.
    pub(super) fn is_satisfied(&self, task: &proto::Apt, database: &Database) -> bool {
        let floats =
            task.state() == State::Latest || matches!(&self.version, Some(Constraint::Like(like)) if is_pattern(like));
        match database.installed(&self.name) {
            Some(record) => !floats && self.accepts(&record.version),
            None => task.only_upgrade(),
        }
    }
}

/// The packages for `apt-get install`.
pub(super) fn installs(
    task: &proto::Apt,
    requests: &[Request],
    database: &Database,
    offers: &BTreeMap<String, Offer>,
) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for request in requests {
        let name = &request.name;
        let installed = database.installed(name).map(|record| &record.version);
        let lacking = |msg| Failure::lacks(Claim::Package(name.clone()), msg);
        let unknown = || lacking(format!("No package matching '{name}' is available"));
        let offer = offers.get(name).ok_or_else(unknown)?;
        let Some(Constraint::Like(shown) | Constraint::AtLeast(shown)) = &request.version else {
            let providers = Vec::from_iter(database.providers(name));
            if offer.candidate.is_some() || installed.is_some() {
                if offer.candidate.is_some() && offer.candidate.as_ref() != installed {
                    words.push(name.clone());
                }
            } else if providers.is_empty() {
                // It is virtual, and apt picks a provider.
                words.push(name.clone());
            } else if task.state() == State::Latest {
                words.extend(providers.iter().filter(|own| !own.is_held).map(|own| own.name.clone()));
            }
            continue;
        };
        let best = offer.candidate.iter().chain(&offer.versions).find(|version| request.accepts(version));
        let best = best.ok_or_else(|| lacking(format!("no available installation candidate for {name}={shown}")))?;
        if Some(best) != installed {
            words.push(format!("{name}={best}"));
        }
    }
    Ok(words)
}

/// The packages for `apt-get remove`.
pub(super) fn removals(requests: &[Request], database: &Database, purge: bool) -> Vec<String> {
    let present = database.records.iter().filter(|record| purge || record.presence != Presence::ConfigurationOnly);
    // As in apt, a name with no architecture means the host's own.
    let names = |request: &Request, name: &str| {
        fnmatch(&request.name, name) && request.name.contains(':') == name.contains(':')
    };
    let named = present.filter(|record| {
        requests.iter().any(|request| names(request, &record.name) && request.accepts(&record.version))
    });
    named.map(|record| record.name.clone()).collect()
}

/// The kind of upgrade of the whole system that the task asks for.
pub(super) fn upgrade(task: &proto::Apt) -> Result<Option<&'static str>> {
    let everything = task.state() == State::Latest && task.name.iter().any(|name| name == "*");
    if everything && task.name.len() > 1 {
        refuse!("unable to install additional packages when upgrading all installed packages");
    }
    Ok(match task.upgrade() {
        Upgrade::Dist | Upgrade::Full => Some("dist-upgrade"),
        Upgrade::Safe | Upgrade::Yes => Some("upgrade"),
        Upgrade::No | Upgrade::Unspecified => everything.then_some("upgrade"),
    })
}

/// Everything after `apt-get`.
pub(super) fn command(task: &proto::Apt, verb: &str, packages: Vec<String>) -> Vec<String> {
    let adds = !matches!(verb, "remove" | "autoremove" | "autoclean");
    let flags = [
        ("-y", true),
        ("--with-new-pkgs", verb == "upgrade"),
        ("--fix-broken", task.state() == State::Fixed),
        ("--only-upgrade", task.only_upgrade() && verb == "install"),
        ("--purge", task.purge() && (!adds || task.autoremove())),
        ("--auto-remove", task.autoremove() && !matches!(verb, "build-dep" | "autoremove" | "autoclean")),
        ("--no-remove", task.fail_on_autoremove() && adds),
        ("--allow-unauthenticated", task.allow_unauthenticated() || task.force()),
        ("--allow-downgrades", task.allow_downgrade() || task.force()),
        ("--allow-change-held-packages", task.allow_change_held_packages() || task.force()),
        ("--allow-remove-essential", task.force()),
    ];
    let dpkg = task.dpkg_options().split(',').map(str::trim).filter(|option| !option.is_empty());
    // A file's own recommendations only come on request.
    let recommends = task.install_recommends.or(task.deb.as_ref().map(|_| false));
    let settings = dpkg
        .map(|option| format!("Dpkg::Options::=--{option}"))
        .chain([format!("DPkg::Lock::Timeout={}", task.lock_timeout().max(0))])
        .chain(recommends.map(|recommends| format!("APT::Install-Recommends={recommends}")))
        .chain(release_setting(task));
    let flags = flags.into_iter().filter(|(_, wanted)| *wanted).map(|(flag, _)| flag.to_owned());
    flags
        .chain(settings.flat_map(|setting| ["-o".into(), setting]))
        .chain([verb.into(), "--".into()])
        .chain(packages)
        .collect()
}

/// The packages that a command is to install.
pub(super) fn to_install(command: &[String]) -> &[String] {
    let verb = command.windows(2).position(|words| words == ["install", "--"]);
    verb.map_or(&[], |at| &command[at + 2..])
}

pub(super) fn release_setting(task: &proto::Apt) -> Option<String> {
    (!task.default_release().is_empty()).then(|| format!("APT::Default-Release={}", task.default_release()))
}
