//! The transaction that dnf proposes for a command, and whether it came about.

use hostwright_host::claim::Claim;
use hostwright_host::effect::{Effect, Kind};
use hostwright_host::program::Output;

use super::rpm::Package;

/// Before a name of which dnf has found only packages that are excluded or locked.
const FILTERED: &str = "All matches were filtered out by exclude filtering for argument: ";

/// The names that dnf has passed over because of an `exclude` or a lock on the version.
pub(super) fn excluded(answer: &Output) -> Vec<&str> {
    let by_dnf5 = answer.stderr.lines().filter_map(|line| {
        let (name, why) = line.strip_prefix("Argument '")?.split_once("' matches only ")?;
        why.contains("excluded").then_some(name)
    });
    answer.stdout.lines().filter_map(|line| line.strip_prefix(FILTERED)).chain(by_dnf5).collect()
}

/// What dnf says of those.
pub(super) fn exclusions(answer: &Output) -> Vec<String> {
    let lines = answer.stdout.lines().chain(answer.stderr.lines());
    lines.filter(|line| line.starts_with(FILTERED) || line.contains("' matches only ")).map(Into::into).collect()
}

/// The names that dnf has found nothing for. An upgrade says this of an excluded package too.
pub(super) fn unmatched(answer: &Output) -> Vec<&str> {
    let lines = answer.stdout.lines().chain(answer.stderr.lines());
    lines.filter_map(|line| line.strip_prefix("No match for argument: ")).collect()
}

/// What dnf 5 says of a transaction that it cannot resolve, in Ansible's words for a missing package.
pub(super) fn problems(answer: &Output) -> Vec<String> {
    let lines = answer.stderr.lines().skip_while(|line| !line.starts_with("Failed to resolve")).skip(1);
    let mut problems: Vec<String> = Vec::new();
    for line in lines.take_while(|line| !line.starts_with("You can try")) {
        match (line.strip_prefix("No match for argument: "), problems.last_mut()) {
            (Some(name), _) => problems.push(format!("No package {name} available.")),
            (None, Some(problem)) if line.starts_with(' ') => problem.extend(["\n", line]),
            (None, _) => problems.push(line.into()),
        }
    }
    problems
}

/// What dnf says that it would do.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Proposal {
    /// As `name-version.arch`.
    pub(super) incoming: Vec<String>,
    pub(super) outgoing: Vec<String>,
    /// As `name.arch`: those that get another version.
    pub(super) replaced: Vec<String>,
    /// The names of those that get an earlier version.
    pub(super) downgraded: Vec<String>,
    /// The names of those that are left out, for their dependencies or conflicts.
    pub(super) skipped: Vec<String>,
    /// The name and version of each that comes for its own sake, and not as a dependency.
    wanted: Vec<(String, String)>,
    /// An installed package would go, or get another version.
    pub(super) disturbs: bool,
    pub(super) changes_modules: bool,
    pub(super) table: String,
    /// Each package that comes or goes.
    rows: Vec<Row>,
}

#[derive(Debug, PartialEq, Eq)]
struct Row {
    kind: Kind,
    name: String,
    version: String,
}

impl Proposal {
    /// From a run with `--assumeno`. `None` if that failed for any reason but the "no".
    pub(super) fn of(output: &Output) -> Option<Self> {
        (output.rc == 0 || output.stderr.contains("Operation aborted")).then(|| Self::parse(&output.stdout))
    }

    fn parse(stdout: &str) -> Self {
        // dnf 4 rules its table, and dnf 5 prints nothing before it.
        let start = stdout.find("=====").or(stdout.find("Package "));
        let table = start.map_or("", |start| &stdout[start..]);
        let mut proposal = Self { table: table.into(), ..Self::default() };
        // A row is indented by one space. One that is too wide goes on in lines that are indented further.
        let (mut heading, mut rows) = ("", Vec::<(&str, Vec<&str>)>::new());
        for line in table.lines().take_while(|line| !line.starts_with("Transaction Summary")) {
            match line.len() - line.trim_start().len() {
                0 => heading = line,
                1 => rows.push((heading, line.split_whitespace().collect())),
                _ => rows.last_mut().into_iter().for_each(|(_, words)| words.extend(line.split_whitespace())),
            }
        }
        for (heading, mut words) in rows {
            // dnf 5 writes the epoch that rpm leaves out.
            if let Some(version) = words.get_mut(2) {
                *version = version.strip_prefix("0:").unwrap_or(version);
            }
            let verb = heading.split([' ', ':']).next().unwrap_or_default();
            proposal.disturbs |=
                words.contains(&"replacing") || ["Upgrading", "Downgrading", "Removing"].contains(&verb);
            match (verb, &words[..]) {
                _ if heading.to_lowercase().ends_with("groups:") => {}
                _ if heading.contains("module") && !heading.contains("packages") => proposal.changes_modules = true,
                ("Installing" | "Upgrading" | "Downgrading" | "Reinstalling", [name, arch, version, ..]) => {
                    let kind = if verb == "Installing" { Kind::Create } else { Kind::Update };
                    proposal.rows.push(Row { kind, name: (*name).into(), version: (*version).into() });
                    proposal.incoming.push(format!("{name}-{version}.{arch}"));
                    if verb != "Installing" {
                        proposal.replaced.push(format!("{name}.{arch}"));
                    }
                    if verb == "Downgrading" {
                        proposal.downgraded.push((*name).into());
                    }
                    if !heading.contains("dependencies") {
                        proposal.wanted.push(((*name).into(), (*version).into()));
                    }
                }
                ("Skipping", [name, ..]) => proposal.skipped.push((*name).into()),
                ("Removing", [name, arch, version, ..]) => {
                    proposal.rows.push(Row { kind: Kind::Delete, name: (*name).into(), version: (*version).into() });
                    proposal.outgoing.push(format!("{name}-{version}.{arch}"));
                }
                _ => {}
            }
        }
        proposal
    }

    pub(super) fn effects(&self, installed: &[Package]) -> Vec<Effect> {
        let effect = |Row { kind, name, version }: &Row| {
            let effect = Effect::new(*kind, Claim::Package(name.clone()));
            let old = installed.iter().find(|own| own.name == *name).map(Package::full_version);
            match kind {
                Kind::Delete => effect.was("version", version),
                Kind::Update => effect.was_if_known("version", old).becomes("version", version),
                _ => effect.becomes("version", version),
            }
        };
        self.rows.iter().map(effect).collect()
    }

    /// What is still to do of it, with these packages installed. A repository may have got a later version meanwhile.
    pub(super) fn undone(&self, installed: &[Package]) -> Vec<String> {
        let has_come = |(name, version): &&(String, String)| {
            let mut orders = installed.iter().filter(|own| own.name == *name).map(|own| own.compare(version));
            orders.any(|order| order.is_eq() || (order.is_gt() && !self.downgraded.contains(name)))
        };
        let missing = self.wanted.iter().filter(|wanted| !has_come(wanted));
        let left = installed.iter().map(Package::to_string).filter(|own| self.outgoing.contains(own));
        let missing = missing.map(|(name, version)| format!("{name}-{version} is not installed"));
        missing.chain(left.map(|own| format!("{own} is still installed"))).collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.incoming.is_empty() && self.outgoing.is_empty() && !self.changes_modules
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_table_of_dnf_5() {
        let proposal = Proposal::parse(
            "Package             Arch   Version     Repository      Size
Downgrading:
 two                noarch 0:1.0-1.el9 samples      4.0   B
   replacing two    noarch 0:2.0-1.el9 samples      4.0   B
Removing dependent packages:
 real               noarch 3:1-1.el9   samples      2.0   B
Installing groups:
 Some Lab Tools Too

Transaction Summary:
 Downgrading:        1 package
",
        );
        assert_eq!([proposal.incoming, proposal.outgoing], [["two-1.0-1.el9.noarch"], ["real-3:1-1.el9.noarch"]]);
        assert_eq!(proposal.downgraded, ["two"]);
    }

    #[test]
    fn reads_a_table_with_wrapped_and_skipped_rows() {
        let proposal = Proposal::parse(
            "Dependencies resolved.
==========
 Package  Arch  Version  Repository  Size
==========
Installing group/module packages:
 a-very-long-name
          x86_64 2:1.0-1.el9
                         baseos      12 k
Installing Groups:
 Some Lab Tools Too
Skipping packages with broken dependencies:
 broken   noarch 1-1     baseos      1 k

Transaction Summary
==========
Install  1 Package
",
        );
        assert_eq!(proposal.incoming, ["a-very-long-name-2:1.0-1.el9.x86_64"]);
        assert_eq!(proposal.skipped, ["broken"]);
        let with = |version: &str| [Package::parse(&format!("a-very-long-name\t2\t{version}\t1.el9\tx86_64")).unwrap()];
        assert_eq!(proposal.undone(&with("0.9")), ["a-very-long-name-2:1.0-1.el9 is not installed"]);
        assert!(proposal.undone(&with("1.0")).is_empty() && proposal.undone(&with("1.1")).is_empty());
        assert!(!proposal.disturbs && !proposal.changes_modules && proposal.outgoing.is_empty());
        assert!(Proposal::parse("=====\nInstalling:\n a noarch 1-1 r 1 k\n     replacing  b.noarch 1-1\n").disturbs);
    }
}
