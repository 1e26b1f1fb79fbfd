//! `status --commit`: the hosts that a commit has not reached.

use std::collections::HashSet;

use hostwright_agent::report::{commit_words, one_line};
use hostwright_common::fault::{Fault, Outcome};
use hostwright_engine::history::short_id;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::HostStatus;
use hostwright_proto::host_status::Baseline;
use hostwright_screen::{Paragraph, Tone};
use indexmap::IndexMap;

/// As few digits as Git shows.
const SHORTEST_ID: usize = 7;

/// An id need not be in the clone, which may be shallow or missing.
pub(super) fn commit_of(revision: &str) -> Outcome<String> {
    let is_id = revision.len() >= SHORTEST_ID && revision.bytes().all(|digit| digit.is_ascii_hexdigit());
    let commit = hostwright_engine::resolve_revision(revision).or_else(|| is_id.then(|| revision.to_lowercase()));
    commit.ok_or_else(|| {
        let error = Error::new(format!("--commit: Git knows no commit '{revision}' in this folder"));
        Fault::bad_options(
            error.hint(format!("run it in the checkout, or give {SHORTEST_ID} digits or more of the id")),
        )
    })
}

/// Each host that lacks the commit, with what it has instead.
///
/// Baselines may come from other repositories or pipelines, so those count that any host has from this commit.
pub(super) fn missed(commit: &str, hosts: &[(&Name, Option<&HostStatus>)]) -> IndexMap<Name, String> {
    let is_from_it = |baseline: &&Baseline| baseline.commit.as_ref().is_some_and(|own| own.id.starts_with(commit));
    let all = hosts.iter().flat_map(|(_, status)| *status).flat_map(|status| &status.baselines);
    let rolled_out: HashSet<&String> = all.filter(is_from_it).map(|baseline| &baseline.name).collect();
    let lack = |status: Option<&HostStatus>| {
        let Some(HostStatus { baselines, .. }) = status else { return Some("it is not enrolled".to_owned()) };
        if baselines.is_empty() {
            return Some("nothing is pinned".into());
        }
        let has_any = baselines.iter().any(|baseline| is_from_it(&baseline));
        let counted = baselines.iter().filter(|baseline| !has_any || rolled_out.contains(&baseline.name));
        let differing = counted.filter_map(|baseline| match &baseline.commit {
            Some(own) if is_from_it(&baseline) && !own.is_dirty => None,
            Some(own) => Some(format!("{} is from {}", baseline.name, commit_words(own))),
            None => Some(format!("{} is from no commit", baseline.name)),
        });
        Some(Vec::from_iter(differing).join(", ")).filter(|words| !words.is_empty())
    };
    hosts.iter().filter_map(|(host, status)| Some(((*host).clone(), lack(*status)?))).collect()
}

pub(super) fn show(commit: &str, missed: &IndexMap<Name, String>) -> Vec<Paragraph> {
    let commit = short_id(commit);
    if missed.is_empty() {
        return vec![Paragraph::masked(Tone::Ok, format!("\nEvery host that answered is pinned from {commit}."))];
    }
    let lines = missed.iter().map(|(host, why)| Paragraph::after(Tone::Changed, format!("  {host}: "), one_line(why)));
    [Paragraph::masked(Tone::Changed, format!("\nNot pinned from {commit}:"))].into_iter().chain(lines).collect()
}

#[cfg(test)]
mod tests {
    use hostwright_proto::Commit;

    use super::*;

    #[test]
    fn only_the_baselines_of_the_rollout_count() {
        let hosts = [
            ("site=new dns=new other=old", None),
            ("site=new dns=old", Some("dns is from old")),
            ("site=new+", Some("site is from new (dirty)")),
            ("other=old own=", Some("other is from old, own is from no commit")),
            ("", Some("nothing is pinned")),
        ];
        let baseline = |text: &str| {
            let (name, id) = text.split_once('=').unwrap();
            let commit = Commit { id: id.replace('+', ""), is_dirty: id.ends_with('+'), ancestors: Vec::new() };
            Baseline { name: name.into(), commit: Some(commit).filter(|_| !id.is_empty()), ..Baseline::default() }
        };
        let statuses = hosts.map(|(text, _)| {
            let baselines = text.split_whitespace().map(baseline).collect();
            (Name::from(text), HostStatus { baselines, ..HostStatus::default() })
        });
        let missed = missed("new", &Vec::from_iter(statuses.iter().map(|(host, status)| (host, Some(status)))));
        for (host, expected) in hosts {
            assert_eq!(missed.get(host).map(String::as_str), expected, "{host}");
        }
    }
}
