//! Earlier tasks whose work a preview cannot see, and what each kind could bring.

use std::collections::HashSet;

use super::ledger::{Earlier, Origin};
use super::subject::{Class, Subject};

/// Where packages and their scripts put files.
const PACKAGES_FOLDERS: [&str; 10] =
    ["/bin", "/boot", "/etc", "/lib", "/lib64", "/opt", "/run", "/sbin", "/usr", "/var"];
/// These they leave to the administrator.
const ADMINISTRATORS_FOLDERS: [&str; 3] = ["/etc/systemd/system", "/usr/local", "/var/tmp"];
/// Packages of many names fill these.
const COMMON_FOLDERS: [&str; 1] = ["/var/www"];
const SERVICES_FOLDERS: [&str; 2] = ["/run", "/var"];
/// A shorter name is part of too many others.
const SHORTEST_STEM: usize = 3;

pub(super) enum Source {
    /// Packages that are installed or upgraded. Those that the task names come first.
    Packages { names: Vec<String>, is_hidden: bool },
    /// A unit that is started, and may write its state.
    Service(String),
    /// A command, or a task that the preview has not seen into. It may make anything.
    Anything { words: HashSet<String> },
}

/// How closely a source must be tied to a subject.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tie {
    /// It could make such a thing.
    Possible,
    /// It is a package, and the thing is where packages put theirs.
    Packaged,
    /// Its name suggests the thing, or its command line has it.
    Named,
}

impl Source {
    /// The command line is empty for a task that has none.
    pub(super) fn anything(command_line: &str) -> Self {
        let words = command_line.split(|c: char| c.is_whitespace() || "'\"<>|&;()=".contains(c));
        let words = words.map(|word| word.trim_end_matches('/')).filter(|word| !word.is_empty());
        Self::Anything { words: words.map(Into::into).collect() }
    }

    /// If it may bring the subject: says so.
    pub(super) fn may_bring(&self, origin: &Origin, subject: &Subject, tie: Tie) -> Option<String> {
        let title = origin.title();
        match self {
            Self::Packages { names, is_hidden } => {
                let namesake = names.iter().find(|name| resembles(name, subject));
                let is_named = namesake.is_some() || subject.is_under(&COMMON_FOLDERS);
                if !could_be_packaged(subject, names) || (tie == Tie::Named && !is_named) {
                    return None;
                }
                Some(match namesake.filter(|_| !is_hidden) {
                    Some(name) => format!("{subject} may come with the package {name}, which '{title}' would install"),
                    None => format!("{subject} may come with a package that '{title}' would install"),
                })
            }
            Self::Service(unit) => {
                let is_its_own = subject.class == Class::Path && resembles(unit, subject);
                let may_write = tie == Tie::Possible && (is_its_own || subject.is_under(&SERVICES_FOLDERS));
                may_write.then(|| format!("{subject} may be made by the service that '{title}' would start"))
            }
            Self::Anything { words } => (tie == Tie::Possible || mentions(words, subject))
                .then(|| format!("{subject} may be made by '{title}'")),
        }
    }
}

impl Earlier<'_> {
    /// Says which source may bring something that is absent. One whose name fits is the likeliest.
    pub(super) fn source_of(&self, subject: &Subject, tie: Tie) -> Option<String> {
        let find = |tie| self.sources().find_map(|(origin, source)| source.may_bring(origin, subject, tie));
        find(Tie::Named).or_else(|| find(tie))
    }

    /// Says which command names something that is there, and so may change it. A folder above counts
    /// too, and for a task that `has_members` a path below.
    pub(super) fn command_on(&self, subject: &Subject, has_members: bool) -> Option<String> {
        let is_member = |word: &String| word.strip_prefix(&subject.name).is_some_and(|rest| rest.starts_with('/'));
        let (origin, _) = self.sources().find(|(_, source)| match source {
            Source::Anything { words } => {
                mentions(words, subject)
                    || subject.folders().any(|folder| words.contains(folder))
                    || (has_members && words.iter().any(is_member))
            }
            _ => false,
        })?;
        Some(format!("{subject} may be changed by '{}'", origin.title()))
    }
}

fn could_be_packaged(subject: &Subject, packages: &[String]) -> bool {
    match subject.class {
        Class::Path => subject.is_under(&PACKAGES_FOLDERS) && !subject.is_under(&ADMINISTRATORS_FOLDERS),
        // Such as epel-release. What a package depends on is among the effects.
        Class::Package => packages.iter().any(|name| name.contains("-release") || name.contains("-repo")),
        _ => true,
    }
}

/// As `redis-server` does `/etc/redis`, and `python3-pip` the program `pip3`.
fn resembles(name: &str, subject: &Subject) -> bool {
    let stem = name.split(['-', '.', ':', '@']).next().unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit());
    let own = subject.name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_short_name =
        matches!(subject.class, Class::User | Class::Group | Class::Program) && own.len() >= SHORTEST_STEM;
    (stem.len() >= SHORTEST_STEM && subject.name.contains(stem)) || (is_short_name && name.contains(own))
}

fn mentions(words: &HashSet<String>, subject: &Subject) -> bool {
    let has = |word: &str| words.contains(word);
    match subject.class {
        Class::Path => has(&subject.name),
        Class::UnitState | Class::UnitEnabled | Class::UnitMasked => {
            (has("systemctl") || has("service"))
                && (has(&subject.name) || has(subject.name.trim_end_matches(".service")))
        }
        _ => false,
    }
}
