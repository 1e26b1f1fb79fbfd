//! Whether a node's runtime and its host can take a new kubelet, and the version of containerd that it moves to.

use std::fmt;

use hostwright_engine::{Intent, Stop};
use hostwright_lang::Error;
use hostwright_modules::KubernetesVersion as Version;
use hostwright_proto::{self as proto, detail, task};

use super::super::journal::Journal;
use super::super::survey;
use super::super::view::Node;
use crate::context::ClusterContext;

const VERSIONS_NAMED: usize = 8;
/// For each minor version of Kubernetes, the series of containerd with their least patches. From the table "Kubernetes
/// Support" in containerd's RELEASES.md.
const SUPPORTED: [(u32, &[Containerd]); 6] = [
    (31, &[Containerd(1, 6, 34), Containerd(1, 7, 20), Containerd(2, 0, 0), Containerd(2, 1, 0)]),
    (32, &[Containerd(1, 6, 36), Containerd(1, 7, 24), Containerd(2, 0, 1), Containerd(2, 1, 0)]),
    (33, &[Containerd(1, 6, 36), Containerd(1, 7, 24), Containerd(2, 0, 4), Containerd(2, 1, 0)]),
    (34, &[Containerd(1, 6, 39), Containerd(1, 7, 28), Containerd(2, 0, 6), Containerd(2, 1, 3)]),
    (35, &[Containerd(1, 7, 28), Containerd(2, 1, 5), Containerd(2, 2, 0)]),
    (36, &[Containerd(2, 2, 0), Containerd(2, 3, 0)]),
];

/// A release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Containerd(u32, u32, u32);

impl Containerd {
    /// Without what a packager has added.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut numbers =
            text.trim_start_matches('v').split(['~', '+', '-']).next()?.split('.').map(|one| one.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
    }

    fn of(node: &Node) -> Option<Self> {
        Self::named(&node.runtime)
    }

    /// From a node's `containerRuntimeVersion`.
    fn named(runtime: &str) -> Option<Self> {
        Self::parse(runtime.strip_prefix("containerd://")?)
    }

    fn series(self) -> (u32, u32) {
        (self.0, self.1)
    }
}

impl fmt::Display for Containerd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[derive(Debug, PartialEq)]
enum Support {
    Listed,
    /// Its series is listed from this patch on. Distributions mend a release and keep its number, so it is no refusal.
    FromPatch(Containerd),
    Unlisted(String),
}

fn support(containerd: Containerd, kubernetes: Version) -> Support {
    // A later Kubernetes needs at least what the last row does.
    let Some((_, listed)) = SUPPORTED.iter().rfind(|(minor, _)| *minor <= kubernetes.minor) else {
        return Support::Listed;
    };
    match listed.iter().find(|least| least.series() == containerd.series()) {
        Some(least) if containerd < *least => Support::FromPatch(*least),
        Some(_) => Support::Listed,
        None if listed.iter().all(|least| *least < containerd) => Support::Listed,
        None => Support::Unlisted(Vec::from_iter(listed.iter().map(|least| format!("{least}+"))).join(", ")),
    }
}

/// The version in a task's `containerd`.
pub(super) fn wanted(given: &proto::Containerd) -> Result<Containerd, Error> {
    Containerd::parse(given.version()).ok_or_else(|| Error::new("containerd needs a whole version, such as 2.2.1"))
}

/// The version that a node has yet to get.
pub(super) fn next(node: &Node, wanted: Option<Containerd>) -> Option<Containerd> {
    wanted.filter(|wanted| Containerd::of(node) != Some(*wanted))
}

pub(super) fn step(task: &proto::KubeadmUpgrade) -> task::Module {
    task::Module::ContainerdUpgrade(proto::ContainerdUpgrade { containerd: task.containerd.clone() })
}

/// All that can be refused before any host changes.
pub(super) async fn check(
    journal: &mut Journal<'_>,
    task: &proto::KubeadmUpgrade,
    node: &Node,
    wanted: Option<Containerd>,
    target: Version,
) -> Result<(), Stop> {
    let next = next(node, wanted);
    if let Some(next) = next {
        check_direction(&node.name, &node.runtime, next)?;
    }
    // A patch of the version that it runs asks nothing new of the node.
    let is_new_minor = node.kubelet.is_none_or(|own| own.minor < target.minor);
    if let Some(containerd) = next.or(Containerd::of(node)).filter(|_| is_new_minor || next.is_some()) {
        check_support(journal, task, containerd, target)?;
    }
    if is_new_minor {
        let question = proto::KubeadmSurvey { kubelet_version: Some(target.to_string()), ..Default::default() };
        let obstacles = survey::of_own_host(journal.context, question).await?.obstacles;
        if !obstacles.is_empty() {
            return Err(
                Error::new(format!("the kubelet {target} would not start here: {}", obstacles.join("; "))).into()
            );
        }
    }
    match next {
        Some(next) => check_move(journal.context, task, next).await,
        None => Ok(()),
    }
}

fn check_direction(node: &str, runtime: &str, next: Containerd) -> Result<(), Error> {
    let why = match Containerd::named(runtime) {
        Some(own) if own <= next => return Ok(()),
        Some(own) => format!("{node} runs containerd {own}, and an upgrade does not go back to {next}"),
        None => format!("{node} runs {runtime}, which an upgrade does not replace"),
    };
    Err(Error::new(why).hint("leave containerd out for this host"))
}

async fn check_move(context: &ClusterContext<'_>, task: &proto::KubeadmUpgrade, next: Containerd) -> Result<(), Stop> {
    let refusal = |why: &str| Error::new(format!("this host cannot get containerd {next}: {why}"));
    let question = proto::KubernetesOffer { containerd: task.containerd.clone(), ..Default::default() };
    let outcome = context.call(task::Module::KubernetesOffer(question), Intent::Preview).await?;
    let mut offered = match outcome.detail.as_ref().and_then(|detail| detail.module.as_ref()) {
        Some(detail::Module::KubernetesOffer(offer)) if !outcome.failed => {
            Vec::from_iter(offer.versions.iter().filter_map(|version| Containerd::parse(version)))
        }
        _ => return Err(refusal(outcome.msg()).into()),
    };
    if !offered.contains(&next) {
        offered.sort_by_key(|version| std::cmp::Reverse(*version));
        offered.dedup();
        let newest = Vec::from_iter(offered.iter().take(VERSIONS_NAMED).map(Containerd::to_string)).join(", ");
        let error = refusal(&format!("the newest that it can get are [{newest}]"));
        return Err(error.hint("set containerd's version to one of those, or bring its `mirror` up to date").into());
    }
    // The host's own package lists may be too old to know the version.
    let rehearsal = context.call(step(task), Intent::Preview).await?;
    if rehearsal.failed && !rehearsal.lacks_prerequisite {
        return Err(refusal(rehearsal.msg()).into());
    }
    Ok(())
}

fn check_support(
    journal: &mut Journal,
    task: &proto::KubeadmUpgrade,
    containerd: Containerd,
    target: Version,
) -> Result<(), Error> {
    let kubernetes = Version { patch: None, ..target };
    match support(containerd, target) {
        Support::Unlisted(listed) if !task.allow_unsupported_runtime() => {
            let error =
                Error::new(format!("containerd {containerd} does not support Kubernetes {kubernetes}: {listed} do"));
            return Err(error.hint("move it in this upgrade with `containerd: {version: VERSION}`"));
        }
        Support::FromPatch(least) => {
            journal.warn(format!(
                "for Kubernetes {kubernetes}, containerd recommends {least} or later, and not {containerd}"
            ));
        }
        Support::Unlisted(_) | Support::Listed => {}
    }
    if SUPPORTED.iter().all(|(minor, _)| *minor < target.minor) {
        journal.warn(format!("this hostwright's table of containerd's support ends before Kubernetes {kubernetes}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_containerd_moves_and_only_forward() {
        for (runtime, is_allowed) in
            [("containerd://1.7.24~ds1", true), ("containerd://2.2.0", false), ("cri-o://1.34.0", false)]
        {
            assert_eq!(check_direction("n1", runtime, Containerd(2, 1, 5)).is_ok(), is_allowed, "{runtime}");
        }
    }

    #[test]
    fn goes_by_containerds_table() {
        for (containerd, kubernetes, expected) in [
            ("1.7.28", "1.35", Support::Listed),
            ("1.7.24~ds1", "1.34.3", Support::FromPatch(Containerd(1, 7, 28))),
            ("v2.0.7", "1.35", Support::Unlisted("1.7.28+, 2.1.5+, 2.2.0+".into())),
            ("1.5.18", "1.31", Support::Unlisted("1.6.34+, 1.7.20+, 2.0.0+, 2.1.0+".into())),
            ("1.7.33-1", "1.36", Support::Unlisted("2.2.0+, 2.3.0+".into())),
            ("2.1.9", "1.37", Support::Unlisted("2.2.0+, 2.3.0+".into())),
            ("2.4.0", "1.33", Support::Listed),
            ("2.3.4", "1.37", Support::Listed),
        ] {
            let found = support(Containerd::parse(containerd).unwrap(), Version::parse(kubernetes).unwrap());
            assert_eq!(found, expected, "{containerd} {kubernetes}");
        }
        assert_eq!(Containerd::parse("2.2"), None);
    }
}
