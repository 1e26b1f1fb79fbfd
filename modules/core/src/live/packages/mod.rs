//! Installed packages, through the host's own manager: `apt` or `dnf`. `purge` says whether settings and data may go too.

mod apt;
mod dnf;
mod purge;

use std::path::Path;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_proto::Subject;
pub(crate) use purge::purge_stakes;

use super::{Kind, Move, Obstacle, Properties, Undoing, claim, name, processes, value};
use crate::system::read_or_empty;

/// An rpm package may have several, with spaces between them.
const VERSION: &str = "version";
/// The versions of these go with the cluster's.
const OF_A_NODE: [&str; 4] = ["kubelet", "kubeadm", "rke2-server", "rke2-agent"];
const RUNTIMES: [&str; 2] = ["containerd", "containerd.io"];
const KUBECONFIGS: [&str; 2] = ["/etc/kubernetes/kubelet.conf", "/var/lib/rancher/rke2/agent/kubelet.kubeconfig"];
/// Each program that a run may have come in by, with its packages.
const WAYS_IN: [(&str, [&str; 2]); 3] = [
    ("sshd", ["openssh-server", "openssh-sftp-server"]),
    ("sudo", ["sudo", "sudo-rs"]),
    ("hostwright", ["hostwright-agent", "hostwright"]),
];

trait Manager {
    fn read(&self, names: &[&str], context: &Context) -> Result<Vec<Properties>>;

    /// The names of those whose wanted version cannot be had.
    fn unavailable(&self, moves: &[Move], context: &Context) -> Result<Vec<String>>;

    /// The folders and files that say where packages come from.
    fn sources(&self) -> &'static [&'static str];

    /// Each of these that is to go and that another package needs, with that other's name.
    fn dependents(&self, moves: &[Move], context: &Context) -> Result<Vec<(String, String)>>;

    /// The other packages that would go with these moves, or get another version.
    fn casualties(&self, moves: &[Move], undoing: &Undoing, context: &Context) -> Result<Vec<String>>;

    /// What a removal leaves behind, with its move's index.
    fn leftovers(&self, _moves: &[Move], _undoing: &Undoing, _context: &Context) -> Result<Vec<(usize, String)>> {
        Ok(Vec::new())
    }

    /// A line for each path of an installed package.
    fn files(&self, name: &str, context: &Context) -> String;

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()>;
}

/// A claim does not name its manager, so only the host's own is undone.
pub(crate) fn is_debian() -> bool {
    Path::new("/etc/debian_version").exists()
}

fn manager() -> &'static dyn Manager {
    if is_debian() { &apt::Apt } else { &dnf::Dnf }
}

pub(super) struct Packages;

impl Kind for Packages {
    fn knows(&self, claim: &Claim) -> bool {
        matches!(claim, Claim::Package(_))
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        Ok(manager().read(&[name(subject)], context)?.pop().unwrap_or_default())
    }

    fn read_all(&self, subjects: &[&Subject], context: &Context) -> Option<Result<Vec<Properties>>> {
        Some(manager().read(&Vec::from_iter(subjects.iter().map(|subject| name(subject))), context))
    }

    /// A dependency that somebody has since asked for by name is wanted for its own sake.
    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        [VERSION, apt::HELD].iter().any(|property| value(left, property) != value(now, property))
            || (value(left, apt::AUTOMATIC), value(now, apt::AUTOMATIC)) == ("true", "")
    }

    fn survey(&self, own: &[Move], _: &[Move], undoing: &Undoing, context: &Context) -> Vec<(usize, Obstacle)> {
        survey(manager(), own, undoing, context).unwrap_or_else(|failure| {
            vec![(0, Obstacle::Refuses(format!("the packages cannot go back: {}", failure.msg)))]
        })
    }

    fn set(&self, moves: &[Move], undoing: &Undoing, door: &Door) -> Result<()> {
        let now = manager().read(&Vec::from_iter(moves.iter().map(Move::name)), door)?;
        let moves = moves.iter().zip(&now).map(|(change, now)| Move { now, ..*change });
        manager().set(&Vec::from_iter(moves.filter(|change| change.now != change.wanted)), undoing, door)
    }
}

/// Whether one of these moves removes a package that has a unit or a program of this name.
pub(super) fn take_away(file: &str, moves: &[Move], context: &Context) -> bool {
    let packages = moves.iter().filter(|change| matches!(claim(change.subject), Some(Claim::Package(_))));
    let endings = [format!("/system/{file}"), format!("/system/{file}.service"), format!("bin/{file}")];
    let has_it = |change: &Move| {
        manager().files(change.name(), context).lines().any(|path| endings.iter().any(|end| path.ends_with(end)))
    };
    packages.filter(|change| change.removes()).any(has_it)
}

impl Move<'_> {
    fn removes(&self) -> bool {
        self.now.contains_key(VERSION) && !self.wanted.contains_key(VERSION)
    }

    /// The versions that it has and is not to have.
    fn outgoing(&self) -> Vec<&str> {
        only_in(value(self.now, VERSION), self.wants(VERSION))
    }

    fn incoming(&self) -> Vec<&str> {
        only_in(self.wants(VERSION), value(self.now, VERSION))
    }
}

fn only_in<'a>(these: &'a str, those: &str) -> Vec<&'a str> {
    these.split_whitespace().filter(|one| !those.split_whitespace().any(|other| other == *one)).collect()
}

fn survey(
    manager: &dyn Manager,
    moves: &[Move],
    undoing: &Undoing,
    context: &Context,
) -> Result<Vec<(usize, Obstacle)>> {
    let site = Site::observe()?;
    let mut obstacles = super::each_obstacle(moves, &|change| site.protection(change));
    let index_of = |name: &str| moves.iter().position(|change| change.name() == name);
    let has_obstacle = |obstacles: &[(usize, Obstacle)], index: usize| obstacles.iter().any(|(own, _)| *own == index);

    // A source that the undo brings back first may have what no other has. Only the attempt tells.
    let is_source = |path: &Path| manager.sources().iter().any(|source| path.starts_with(source));
    let gains_source = undoing.paths.iter().any(|path| is_source(path) && !path.exists());
    let unavailable = manager.unavailable(moves, context)?;
    for index in unavailable.iter().filter(|_| !gains_source).filter_map(|name| index_of(name)) {
        let (name, version) = (moves[index].name(), moves[index].wants(VERSION));
        obstacles.push((index, Obstacle::Stays(format!("no repository has {name} {version} any more"))));
    }

    // What a package that stays needs, stays.
    let free = loop {
        let free = Vec::from_iter((0..moves.len()).filter(|index| !has_obstacle(&obstacles, *index)));
        let count = obstacles.len();
        if count > 0 {
            for (needed, by) in manager.dependents(&Vec::from_iter(free.iter().map(|index| moves[*index])), context)? {
                let is_staying = index_of(&by).is_some_and(|index| has_obstacle(&obstacles, index));
                if let Some(index) = index_of(&needed).filter(|index| is_staying && !has_obstacle(&obstacles, *index)) {
                    obstacles.push((index, Obstacle::Stays(format!("the package {by} stays, and needs {needed}"))));
                }
            }
        }
        if obstacles.len() == count {
            break free;
        }
    };

    let free =
        Vec::from_iter(free.into_iter().filter(|index| !unavailable.iter().any(|name| name == moves[*index].name())));
    let planned = Vec::from_iter(free.iter().map(|index| moves[*index]));
    let casualties = manager.casualties(&planned, undoing, context)?;
    if let Some(first) = free.first().filter(|_| !casualties.is_empty()) {
        obstacles.push((*first, Obstacle::Refuses(taking_along(&casualties))));
    }
    let leftovers = manager.leftovers(&planned, undoing, context)?;
    obstacles.extend(leftovers.into_iter().map(|(index, why)| (free[index], Obstacle::Leaves(why))));
    Ok(obstacles)
}

fn taking_along(casualties: &[String]) -> String {
    format!("putting the packages back would also remove or change {}", casualties.join(", "))
}

/// What the host cannot do without.
struct Site {
    kernel: String,
    is_node: bool,
    ancestors: Vec<String>,
}

impl Site {
    fn observe() -> Result<Self> {
        Ok(Self {
            kernel: read_or_empty("/proc/sys/kernel/osrelease")?.trim().into(),
            is_node: KUBECONFIGS.iter().any(|path| Path::new(path).exists()),
            ancestors: processes::ancestors(),
        })
    }

    fn protection(&self, change: Move) -> Option<Obstacle> {
        let name = change.name();
        // Debian has the release in a kernel's name, and rpm has it for the version.
        let is_running = |version: &&str| self.kernel.split('+').next() == version.rsplit(':').next();
        let is_kernel = (name.starts_with("linux-") && name.ends_with(&self.kernel) && change.removes())
            || (name.starts_with("kernel") && change.outgoing().iter().any(is_running));
        let came_in_by = |program: &str| self.ancestors.iter().any(|own| own.starts_with(program));
        Some(if is_kernel {
            Obstacle::Stays(format!("the package {name} belongs to the running kernel"))
        } else if change.removes() && WAYS_IN.iter().any(|(program, own)| own.contains(&name) && came_in_by(program)) {
            Obstacle::Stays(format!("this connection needs the package {name}"))
        } else if self.is_node && (OF_A_NODE.contains(&name) || RUNTIMES.contains(&name)) && change.removes() {
            // Nor would the node outlive the rest of such an undo.
            Obstacle::Refuses(format!("this node has joined a cluster, and needs {name}: remove the node first"))
        } else if self.is_node && OF_A_NODE.contains(&name) && !change.outgoing().is_empty() {
            Obstacle::Stays(format!("the version of {name} goes with the cluster's"))
        } else {
            return None;
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::properties;

    #[test]
    fn what_the_host_lives_by_is_protected() {
        let site = |kernel: &str| Site { kernel: kernel.into(), is_node: true, ancestors: vec!["sshd-session".into()] };
        let cases = [
            ("6.1.0-9-amd64", "linux-image-6.1.0-9-amd64", "6.1", "", "Stays"),
            ("6.1.0-9-amd64", "linux-image-6.1.0-10-amd64", "6.1", "", ""),
            (
                "5.14.0-2.el9.x86_64",
                "kernel-core",
                "5.14.0-1.el9.x86_64 5.14.0-2.el9.x86_64",
                "5.14.0-1.el9.x86_64",
                "Stays",
            ),
            (
                "5.14.0-1.el9.x86_64",
                "kernel-core",
                "5.14.0-1.el9.x86_64 5.14.0-2.el9.x86_64",
                "5.14.0-1.el9.x86_64",
                "",
            ),
            ("6", "openssh-server", "9", "", "Stays"),
            ("6", "openssh-server", "9", "8", ""),
            ("6", "sudo", "1", "", ""),
            ("6", "containerd.io", "2", "", "Refuses"),
            ("6", "containerd.io", "2", "1", ""),
            ("6", "kubelet", "1.34", "1.33", "Stays"),
        ];
        for (kernel, name, now, wanted, expected) in cases {
            let claim = Some(hostwright_proto::Claim { kind: Some(Claim::Package(name.into())) });
            let [now, wanted] = [now, wanted].map(|version| properties(&[(VERSION, version)]));
            let found =
                site(kernel).protection(Move { subject: &Subject { claim, task: None }, now: &now, wanted: &wanted });
            let found = found.map(|obstacle| format!("{obstacle:?}")).unwrap_or_default();
            assert_eq!(found.split('(').next(), Some(expected), "{name} on {kernel}");
        }
    }
}
