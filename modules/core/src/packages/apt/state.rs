//! What dpkg has installed and what apt offers, parsed from their files and their output.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use hostwright_host::claim::{Claim, resource};
use hostwright_host::effect::Effect;
use memchr::memmem;

/// A package that dpkg has a record of.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record {
    /// With `:architecture` if that is not the host's own.
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) presence: Presence,
    pub(super) provides: Vec<String>,
    /// Installed only as a dependency.
    pub(crate) automatic: bool,
    pub(crate) is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Installed,
    /// Unpacked or half configured.
    Partly,
    ConfigurationOnly,
}

#[derive(Debug, Default)]
pub(crate) struct Database {
    pub(super) architecture: String,
    pub(crate) records: Vec<Record>,
}

/// What `apt-cache policy` says of a package.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Offer {
    pub(super) candidate: Option<String>,
    /// The newest first.
    pub(super) versions: Vec<String>,
}

/// The first line of each of some fields, in one paragraph of a control file.
pub(crate) fn fields<'a, const N: usize>(paragraph: &'a str, names: [&str; N]) -> [&'a str; N] {
    let mut values = [""; N];
    for (name, value) in paragraph.lines().filter(|line| !line.starts_with(' ')).filter_map(|line| line.split_once(':'))
    {
        if let Some(index) = names.iter().position(|wanted| *wanted == name) {
            values[index] = value.trim();
        }
    }
    values
}

fn paragraphs(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memmem::find_iter(file, b"\n\n").chain([file.len()]).map(move |end| {
        let paragraph = file.get(start..end).unwrap_or_default();
        start = end + 2;
        paragraph
    })
}

/// The paragraphs of the packages that have or provide a name. A task concerns a few of some thousand.
fn concerned<'a>(file: &'a [u8], concerns: &impl Fn(&str) -> bool) -> impl Iterator<Item = Cow<'a, str>> {
    let provides = memmem::Finder::new(b"\nProvides:");
    let line = |text: &'a [u8]| String::from_utf8_lossy(&text[..memchr::memchr(b'\n', text).unwrap_or(text.len())]);
    let is_concerned = move |paragraph: &&'a [u8]| {
        // dpkg and apt write the name first, but read it anywhere.
        let Some(name) = paragraph.strip_prefix(b"Package:") else {
            let text = String::from_utf8_lossy(paragraph);
            let [name, provides] = fields(&text, ["Package", "Provides"]);
            return concerns(name) || provided(provides).any(concerns);
        };
        let list = provides.find(paragraph).map(|at| line(&paragraph[at + provides.needle().len()..]));
        concerns(line(name).trim()) || list.is_some_and(|list| provided(&list).any(concerns))
    };
    paragraphs(file).filter(is_concerned).map(String::from_utf8_lossy)
}

/// The names in a `Provides` field.
fn provided(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|provided| provided.split_whitespace().next())
}

impl Database {
    /// From dpkg's `status` and apt's `extended_states`, keeping the packages that `concerns` a name of.
    pub(super) fn parse(status: &[u8], extended_states: &[u8], concerns: impl Fn(&str) -> bool) -> Self {
        let native = paragraphs(status).find(|paragraph| paragraph.starts_with(b"Package: dpkg\n"));
        let native = String::from_utf8_lossy(native.unwrap_or_default());
        let [architecture] = fields(&native, ["Architecture"]);
        let mut database = Self { architecture: architecture.into(), records: Vec::new() };
        let mut automatic = HashSet::new();
        for mark in concerned(extended_states, &concerns) {
            let [name, architecture, mark] = fields(&mark, ["Package", "Architecture", "Auto-Installed"]);
            automatic.extend((mark == "1").then(|| database.qualify(name, architecture)));
        }
        for paragraph in concerned(status, &concerns) {
            let [name, architecture, version, status, provides] =
                fields(&paragraph, ["Package", "Architecture", "Version", "Status", "Provides"]);
            let provides = provided(provides);
            let presence = match status.rsplit(' ').next().unwrap_or_default() {
                "" | "not-installed" => continue,
                "installed" | "triggers-awaited" | "triggers-pending" => Presence::Installed,
                "config-files" => Presence::ConfigurationOnly,
                _ => Presence::Partly,
            };
            let name = database.qualify(name, architecture);
            let (automatic, provides) = (automatic.contains(&name), provides.map(Into::into).collect());
            let is_held = status.starts_with("hold ");
            database.records.push(Record { name, version: version.into(), presence, provides, automatic, is_held });
        }
        database
    }

    /// A package's name as apt shows it.
    pub(super) fn qualify(&self, name: &str, architecture: &str) -> String {
        let own = ["", "all", "any", "native", &self.architecture].contains(&architecture);
        if own { name.into() } else { format!("{name}:{architecture}") }
    }

    pub(super) fn installed(&self, name: &str) -> Option<&Record> {
        self.records.iter().find(|record| record.name == name && record.presence == Presence::Installed)
    }

    /// The installed packages that provide a name.
    pub(super) fn providers(&self, name: &str) -> impl Iterator<Item = &Record> {
        let provides = move |record: &Record| record.provides.iter().any(|provided| provided == name);
        self.records.iter().filter(move |record| record.presence == Presence::Installed && provides(record))
    }
}

pub(super) fn parse_policy(output: &str) -> BTreeMap<String, Offer> {
    let mut offers: Vec<(String, Offer)> = Vec::new();
    for line in output.lines() {
        if let Some(name) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            offers.push((name.into(), Offer::default()));
        }
        let Some((_, offer)) = offers.last_mut() else { continue };
        if let Some(candidate) = line.strip_prefix("  Candidate: ") {
            offer.candidate = (candidate != "(none)").then(|| candidate.into());
        }
        // A version is indented by five, and the sources under it by more.
        let entry =
            line.strip_prefix(" *** ").or_else(|| line.strip_prefix("     ")).filter(|entry| !entry.starts_with(' '));
        offer.versions.extend(entry.and_then(|entry| entry.split(' ').next()).map(Into::into));
    }
    offers.into_iter().collect()
}

/// Whether the output of `apt-get --simulate` holds any step.
pub(super) fn has_steps(simulation: &str) -> bool {
    simulation
        .lines()
        .any(|line| ["Inst ", "Conf ", "Remv ", "Purg ", "Del "].iter().any(|step| line.starts_with(step)))
}

/// Of a simulation that has steps.
pub(super) fn effects(simulation: &str) -> Vec<Effect> {
    let package = |name: &str| Claim::Package(name.into());
    let bare = |version: &str| version.trim_matches(['[', ']', '(']).to_owned();
    let mut effects = Vec::new();
    for line in simulation.lines() {
        effects.extend(match line.split(' ').collect::<Vec<_>>()[..] {
            ["Inst", name, old, new, ..] if old.starts_with('[') => {
                Some(Effect::update(package(name)).changing("version", bare(old), bare(new)))
            }
            ["Inst", name, new, ..] => Some(Effect::create(package(name)).becomes("version", bare(new))),
            ["Remv", name, old, ..] => Some(Effect::delete(package(name)).was("version", bare(old))),
            // Its settings go too.
            ["Purg", name, ..] => Some(Effect::delete(package(name))),
            _ => None,
        });
    }
    // Otherwise it finishes an earlier installation, or deletes downloads.
    if effects.is_empty() { vec![Effect::update(resource("apt", "state"))] } else { effects }
}

/// Whether a simulation leaves every installed package as it is. An upgrade gives the old version in brackets.
pub(super) fn only_adds(simulation: &str) -> bool {
    !simulation.lines().any(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        ["Inst", _, version, ..] => version.starts_with('['),
        ["Remv" | "Purg", ..] => true,
        _ => false,
    })
}

/// What a transaction has left undone of its simulation and of the packages that its command `names`.
pub(super) fn undone(simulation: &str, names: &[String], now: &Database) -> Vec<String> {
    let mut undone = Vec::new();
    for line in simulation.lines() {
        let words = Vec::from_iter(line.split(' ').map(|word| word.trim_matches(['[', ']', '('])));
        match words[..] {
            ["Inst", name, old, new, ..] if old != new && now.installed(name).is_some_and(|own| own.version == old) => {
                // A package that is new has no old version in brackets.
                undone.extend(line.contains(&format!(" [{old}] (")).then(|| format!("{name} is still {old}")));
            }
            ["Remv" | "Purg", name, ..] if now.installed(name).is_some() => {
                let comes_back = simulation.lines().any(|line| line.starts_with(&format!("Inst {name} ")));
                if !comes_back {
                    undone.push(format!("{name} is still installed"));
                }
            }
            _ => {}
        }
    }
    for word in names {
        let (name, version) = word.split_once('=').map_or((&**word, None), |(name, version)| (name, Some(version)));
        let is_there = match (now.installed(name), version) {
            (Some(own), Some(version)) => own.version == version,
            (own, _) => own.is_some() || now.providers(name).next().is_some(),
        };
        if !is_there {
            undone.push(format!("{word} is not installed"));
        }
    }
    undone
}
