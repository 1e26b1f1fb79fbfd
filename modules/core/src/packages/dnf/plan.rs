//! From a task's names and what is installed, to the dnf commands that may be needed.

use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use proto::dnf::State;

use super::rpm::{self, Package};
use super::tool::{self, Version};

/// One of a task's names, with the installed packages that it stands for.
#[derive(Debug, Default)]
pub(super) struct Request {
    /// As dnf takes it.
    pub(super) spec: String,
    /// What is in the file that it names, if it names one.
    pub(super) file: Option<Package>,
    pub(super) installed: Vec<Package>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) commands: Vec<Vec<String>>,
    /// Each installed package that is later than the one asked for, and is left as it is.
    pub(super) later: Vec<String>,
    /// The names that `update_only` leaves out.
    pub(super) not_installed: Vec<String>,
}

pub(super) fn state(task: &proto::Dnf) -> State {
    match task.state() {
        State::Unspecified if task.autoremove() => State::Absent,
        State::Unspecified => State::Present,
        state => state,
    }
}

pub(super) fn is_file(spec: &str) -> bool {
    spec.ends_with(".rpm") || spec.contains("://")
}

/// The name, operator and version of `name >= 1.0`.
pub(super) fn comparison(spec: &str) -> Option<(&str, &str, &str)> {
    let signs = ['<', '>', '='];
    let (name, rest) = spec.split_at(spec.find(signs).filter(|_| !spec.contains('('))?);
    let version = rest.trim_start_matches(signs);
    Some((name.trim(), &rest[..rest.len() - version.len()], version.trim()))
}

/// Whether only the repositories can tell what a name covers. `name-1.2.*` is still one package.
pub(super) fn is_open(spec: &str) -> bool {
    spec.starts_with('@') || rpm::is_pattern(bare_name(spec))
}

/// A name without its version.
pub(super) fn bare_name(spec: &str) -> &str {
    let versioned =
        || spec.match_indices('-').find(|(at, _)| rpm::starts_version(&spec[at + 1..])).map(|(at, _)| &spec[..at]);
    comparison(spec).map(|(name, ..)| name).or_else(versioned).unwrap_or(spec)
}

pub(super) fn satisfies(package: &Package, spec: &str) -> bool {
    let Some((name, operator, version)) = comparison(spec) else { return package.answers_to(spec) };
    package.name == name && operator.contains(["<", "=", ">"][(package.compare(version) as i8 + 1) as usize])
}

pub(super) fn plan(task: &proto::Dnf, version: Version, requests: &[Request], installed: &[Package]) -> Plan {
    let (mut plan, state) = (Plan::default(), state(task));
    let (mut install, mut upgrade, mut remove) = (Vec::new(), Vec::new(), Vec::new());
    let mut upgrades_all = false;
    for Request { spec, file, installed: matches } in requests {
        let is_later = |own: &&Package| match file {
            Some(file) => own.name == file.name && own.compare(&file.full_version()).is_gt(),
            None => match comparison(spec) {
                Some((name, operator, version)) => {
                    own.name == name && !operator.contains('>') && own.compare(version).is_ge()
                }
                None => own.supersedes(spec),
            },
        };
        let is_there = |file: &Package| installed.iter().any(|own| own.name == file.name);
        match state {
            State::Absent if spec.starts_with('@') => remove.push(spec.clone()),
            State::Absent => {
                let is_spared = |own: &Package| tool::items(&task.exclude).any(|pattern| fnmatch(pattern, &own.name));
                remove.extend(matches.iter().filter(|own| !is_spared(own)).map(Package::to_string));
            }
            State::Latest if spec == "*" => upgrades_all = true,
            State::Latest if file.is_none() && (is_open(spec) || !matches.is_empty()) => {
                // What a package only provides is upgraded under the package's own name.
                let named = spec.starts_with('@') || matches.iter().any(|own| satisfies(own, spec));
                upgrade.extend(if named {
                    vec![spec.clone()]
                } else {
                    matches.iter().map(|own| own.name.clone()).collect()
                });
                if is_open(spec) && !task.update_only() {
                    install.push(spec.clone());
                }
            }
            _ if !matches.is_empty() && !is_open(spec) => {}
            _ => match installed.iter().find(is_later).filter(|_| !task.allow_downgrade()) {
                Some(later) => {
                    let wanted = file.as_ref().map_or_else(|| spec.clone(), Package::to_string);
                    plan.later.push(format!("{later} stays in place of {wanted}"));
                }
                None if state == State::Latest && task.update_only() => {
                    let is_known =
                        file.as_ref().map_or_else(|| installed.iter().any(|own| own.name == bare_name(spec)), is_there);
                    if is_known {
                        upgrade.push(spec.clone());
                    } else {
                        plan.not_installed.push(spec.clone());
                    }
                }
                None => install.push(spec.clone()),
            },
        }
    }
    let filters = [("--security", task.security()), ("--bugfix", task.bugfix())];
    let filters: Vec<_> = filters.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag).collect();
    let mut add = |verb: &[&str], specs: Vec<String>| {
        let mut command: Vec<String> = verb.iter().map(|word| (*word).into()).collect();
        if task.allowerasing() && !["remove", "autoremove"].contains(&verb[0]) {
            command.push("--allowerasing".into());
        }
        if task.download_only() {
            let option = if version == Version::Five { "--setopt=destdir" } else { "--destdir" };
            command.push("--downloadonly".into());
            command.extend(task.download_dir.iter().map(|folder| format!("{option}={folder}")));
        }
        command.extend((!specs.is_empty()).then(|| "--".into()).into_iter().chain(specs));
        plan.commands.push(command);
    };
    if upgrades_all || !upgrade.is_empty() {
        let verb: &[&str] = match version {
            // It is no fault that nothing of a group or pattern is installed.
            Version::Five => &["upgrade", "--skip-unavailable"],
            Version::Four if filters.is_empty() => &["upgrade"],
            // As in Ansible, a filter takes the earliest version that has the fix.
            Version::Four => &["upgrade-minimal"],
        };
        add(&[verb, &filters[..]].concat(), if upgrades_all { Vec::new() } else { upgrade });
    }
    for (verb, specs) in [("install", install), ("remove", remove)] {
        if !specs.is_empty() {
            add(&[verb], specs);
        }
    }
    if task.autoremove() && state == State::Absent {
        add(&["autoremove"], Vec::new());
    }
    plan
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn asks_dnf_only_for_what_is_open() {
        let installed = [Package::parse("kubelet\t(none)\t1.34.1\t1\tx86_64").unwrap()];
        for (state, spec, expected) in [
            (State::Present, "kubelet", ""),
            (State::Present, "kubelet-1.34.*", ""),
            (State::Present, "kubelet-1.33.0", ""),
            (State::Present, "kubelet-1.33.*", ""),
            (State::Latest, "kubelet < 1.34", ""),
            (State::Present, "kubelet >= 1.30", ""),
            (State::Present, "kubelet>1.34.1", "install -- kubelet>1.34.1"),
            (State::Present, "kubelet-1.35.0", "install -- kubelet-1.35.0"),
            (State::Present, "kube*", "install -- kube*"),
            (State::Present, "--help", "install -- --help"),
            (State::Latest, "kubelet", "upgrade -- kubelet"),
            (State::Latest, "kubeadm", "install -- kubeadm"),
            (State::Latest, "*", "upgrade"),
            (State::Absent, "kube*", "remove -- kubelet-1.34.1-1.x86_64"),
            (State::Absent, "kubelet-1.33.0", ""),
        ] {
            let task = proto::Dnf { state: Some(state.into()), ..Default::default() };
            let matches = installed.iter().filter(|own| satisfies(own, spec)).cloned().collect();
            let requests = [Request { spec: spec.into(), file: None, installed: matches }];
            assert_eq!(
                plan(&task, Version::Four, &requests, &installed).commands.concat().join(" "),
                expected,
                "{spec}"
            );
        }
    }
}
