//! A baseline's entries as the steps of a check. The entries on one path fold into one step.

use std::collections::HashMap;

use hostwright_modules::{Folding, folding, inherits_from};
use hostwright_proto::claim::Kind;
use hostwright_proto::ledger::Suspension;
use hostwright_proto::{Claim, Class, Entry, Resource};

use super::claims;

pub(super) struct Step<'a> {
    /// With their places in the baseline.
    pub(super) members: Vec<(usize, &'a Entry)>,
    /// The path that they fold on, if there are several.
    pub(super) path: Option<&'a str>,
    pub(super) claims: Vec<Claim>,
}

impl<'a> Step<'a> {
    pub(super) fn alone(index: usize, entry: &'a Entry) -> Self {
        let mut claims = entry.claims.clone();
        // A command claims nothing, and can be suspended all the same.
        if claims.is_empty() {
            let itself = Resource { kind: "task".into(), name: format!("'{}'", entry.title) };
            claims.push(Claim { kind: Some(Kind::Resource(itself)) });
        }
        Self { members: vec![(index, entry)], path: None, claims }
    }

    pub(super) fn entries(&self) -> impl DoubleEndedIterator<Item = &'a Entry> + '_ {
        self.members.iter().map(|(_, entry)| *entry)
    }

    pub(super) fn title(&self) -> String {
        let mut titles: Vec<&str> = self.entries().map(|entry| entry.title.as_str()).collect();
        titles.dedup();
        titles.join(" + ")
    }

    pub(super) fn subject(&self) -> String {
        claims::words(&self.claims)
    }

    /// Why it is only watched, if it is.
    pub(super) fn watched(&self) -> Option<&'a str> {
        self.entries().find(|entry| entry.class() != Class::Repaired).map(|entry| entry.reason.as_str())
    }

    /// The download that makes its file, as an entry of its own.
    pub(super) fn download(&self) -> Option<Entry> {
        let entry = self.entries().find(|entry| entry.download.is_some())?;
        Some(Entry { task: entry.download.clone(), download: None, ..entry.clone() })
    }

    /// How many hosts may repair it together, if the play set a limit.
    pub(super) fn at_once(&self) -> Option<u32> {
        let of_handlers = self.entries().flat_map(|entry| &entry.handlers).map(|handler| handler.at_once);
        self.entries().map(|entry| entry.at_once).chain(of_handlers).filter(|limit| *limit > 0).min()
    }

    pub(super) fn is_suspended(&self, baseline: &str, suspensions: &[Suspension]) -> bool {
        let own = suspensions.iter().filter(|suspension| suspension.baseline == baseline);
        own.flat_map(|suspension| &suspension.claim)
            .any(|one| self.claims.iter().any(|other| claims::touch(one, other)))
    }
}

/// Uncovered entries, and those that a later one wholly replaces, are in no step.
pub(super) fn steps(entries: &[Entry]) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut chains: HashMap<(&str, &str), Vec<(usize, &Entry)>> = HashMap::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.class() != Class::Uncovered) {
        let folding = entry.task.as_ref().filter(|_| entry.download.is_none()).map_or(Folding::Apart, folding);
        match entry.claims.iter().find_map(claims::path_of).filter(|_| folding != Folding::Apart) {
            None => steps.push(Step::alone(index, entry)),
            Some(path) => {
                let chain = chains.entry((path, &entry.user)).or_default();
                if folding == Folding::Starts {
                    let matters = |(task, earlier)| inherits_from(task, earlier);
                    chain.retain(|(_, earlier)| entry.task.as_ref().zip(earlier.task.as_ref()).is_some_and(matters));
                }
                chain.push((index, entry));
            }
        }
    }
    for ((path, _), members) in chains {
        // A setting in the running kernel, say, is more than a line in a file.
        let stands_alone = |entry: &Entry| members.len() == 1 || entry.claims.len() > 1;
        let apart: Vec<_> = members.iter().filter(|(_, entry)| stands_alone(entry)).copied().collect();
        if apart.len() < members.len() {
            let all = members.iter().flat_map(|(_, entry)| &entry.claims);
            let claims = all.filter(|claim| claims::path_of(claim).is_some()).cloned().collect();
            steps.push(Step { members, path: Some(path), claims });
        }
        steps.extend(apart.into_iter().map(|(index, entry)| Step::alone(index, entry)));
    }
    steps.sort_by_key(|step| (step.members[0].0, step.path.is_none()));
    steps
}

#[cfg(test)]
mod tests {
    use hostwright_proto::task::Module;
    use hostwright_proto::{FileAttributes, Task, file};

    use super::*;
    use crate::heal::claims::tests::claim;

    fn entry(text: &str) -> Entry {
        let (module, path) = text.split_once(' ').unwrap();
        let file = |state: file::State| hostwright_proto::File { state: Some(state.into()), ..Default::default() };
        let (module, claims) = match module {
            "copy" => (Module::Copy(Default::default()), vec![format!("file {path}")]),
            "line" => (Module::LineInFile(Default::default()), vec![format!("key {path} k")]),
            "sysctl" => (Module::Sysctl(Default::default()), vec![format!("key {path} k"), "state live".into()]),
            "chown" => {
                let file_attributes = Some(FileAttributes { owner: Some("ops".into()), ..Default::default() });
                let file = hostwright_proto::File { file_attributes, ..file(file::State::File) };
                (Module::File(file), vec![format!("path {path}")])
            }
            "link" => (Module::File(file(file::State::Link)), vec![format!("file {path}")]),
            _ => (Module::Systemd(Default::default()), vec![format!("state {path}")]),
        };
        let claims = claims.iter().map(|text| claim(text)).collect();
        Entry { task: Some(Task { module: Some(module) }), claims, ..Entry::default() }
    }

    #[test]
    fn folds_by_path() {
        for (entries, expected) in [
            ("copy /a, unit u, line /a, line /b", "[[0, 2], [1], [3]]"),
            ("line /a, copy /a, copy /a", "[[2]]"),
            ("copy /a, chown /a, copy /a", "[[1, 2]]"),
            ("sysctl /a, sysctl /a", "[[0], [1]]"),
            ("copy /a, sysctl /a", "[[0, 1], [1]]"),
            ("copy /a, link /a", "[[0], [1]]"),
        ] {
            let entries: Vec<Entry> = entries.split(", ").map(entry).collect();
            let places = |step: &Step| Vec::from_iter(step.members.iter().map(|(index, _)| *index));
            assert_eq!(format!("{:?}", Vec::from_iter(steps(&entries).iter().map(places))), expected);
        }
    }
}
