//! Decides from the hosts' records what an undo takes back, and where.

use hostwright_agent::report::one_line;
use hostwright_engine::history::{short_id, undo_of};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Result};
use hostwright_proto::{Operation, Record, operation};

use crate::cli::history::unknown_run;
use crate::report::history::{Entry, named};

/// The records that each host has listed.
pub(super) type Lists<'a> = [(&'a Name, &'a [Record])];

/// What an undo has to do on one host.
#[derive(Debug, PartialEq)]
pub(super) enum Part {
    Undo(Box<Operation>),
    Skip(String),
    Damaged(String),
}

pub(super) fn entries<'a>(lists: &Lists<'a>) -> Vec<Entry<'a>> {
    Entry::gather(lists.iter().flat_map(|(host, records)| records.iter().map(move |record| (*host, record))))
}

/// The newest operation of all. A damaged journal that may be newer is never passed over.
pub(super) fn newest(lists: &Lists) -> Result<Operation> {
    let entries = entries(lists);
    let is_damaged = |entry: &Entry| entry.hosts.iter().all(|(_, record)| !record.damage.is_empty());
    let unsure =
        entries.iter().enumerate().find(|(index, entry)| is_damaged(entry) && (*index == 0 || entry.time == 0));
    if let Some((_, entry)) = unsure {
        let hosts = named(&Vec::from_iter(entry.hosts.iter().map(|(host, _)| *host)));
        let why = entry.hosts.first().map(|(_, record)| one_line(&record.damage)).unwrap_or_default();
        let id = one_line(short_id(&entry.operation.id));
        let error = Error::new(format!("the newest run may be {id}, whose journal is damaged on {hosts}: {why}"));
        return Err(error.hint("to undo another, name it with --run"));
    }
    let nothing = || {
        Error::new("no run is recorded on these hosts")
            .hint("a host that is not enrolled records only runs with --history")
    };
    entries.into_iter().next().map(|entry| entry.operation).ok_or_else(nothing)
}

/// The one operation whose id begins so.
pub(super) fn by_id(lists: &Lists, prefix: &str) -> Result<Operation> {
    let mut found = entries(lists);
    found.retain(|entry| entry.operation.id.starts_with(prefix));
    if found.len() > 1 {
        let ids = Vec::from_iter(found.iter().map(|entry| one_line(&entry.operation.id)));
        return Err(Error::new(format!("the ids of several runs begin with {prefix}: {}", ids.join(", "))));
    }
    found.pop().map(|entry| entry.operation).ok_or_else(|| unknown_run(prefix))
}

/// The runs of a GitLab job's shards and retries, the newest first.
pub(super) fn by_job(lists: &Lists, job: &str) -> Result<Vec<Operation>> {
    let operations = entries(lists).into_iter().map(|entry| entry.operation);
    let is_shard = |name: &str| name.rsplit_once(' ').is_some_and(|(whole, part)| whole == job && part.contains('/'));
    let is_meant = |run: &Operation| run.gitlab_job == job || is_shard(&run.gitlab_job);
    let runs = Vec::from_iter(operations.filter(|run| run.kind() == operation::Kind::Run && is_meant(run)));
    if runs.is_empty() { Err(unknown_run(job)) } else { Ok(runs) }
}

/// Each host's part in taking back the operation with this id. The lists hold its records and those of its undos.
///
/// An undo that is under way goes on under its own id, so that it can later be taken back as a whole.
pub(super) fn parts(lists: &Lists, id: &str) -> Vec<Part> {
    let is_standing_undo = |record: &&Record| {
        record.undone_by.is_empty() && record.operation.as_ref().is_some_and(|undo| undo.undoes == id)
    };
    let as_sent = |undo: &Operation| Operation { login: String::new(), credential: String::new(), ..undo.clone() };
    let standing = lists.iter().flat_map(|(_, records)| records.iter().filter(is_standing_undo));
    let begun = standing.filter_map(|record| record.operation.as_ref()).max_by_key(|undo| undo.started).map(as_sent);
    let fresh = undo_of(id);
    let part = |records: &[Record]| {
        let Some(record) = find(records, id) else {
            return Part::Skip("it changed nothing there, or its record has expired".into());
        };
        if !record.damage.is_empty() {
            return Part::Damaged(record.damage.clone());
        }
        let unfinished = records.iter().filter(is_standing_undo).find(|undo| undo.is_unfinished);
        if let Some(undo) = unfinished.and_then(|record| record.operation.as_ref()) {
            return Part::Undo(as_sent(undo).into());
        }
        if !record.undone_by.is_empty() {
            return Part::Skip(format!("{} has undone it already", short_id(&record.undone_by)));
        }
        // Where that undo has itself been undone, its id is used up.
        let joined = begun.as_ref().filter(|undo| find(records, &undo.id).is_none());
        Part::Undo(joined.unwrap_or(&fresh).clone().into())
    };
    lists.iter().map(|(_, records)| part(records)).collect()
}

pub(super) fn find<'a>(records: &'a [Record], id: &str) -> Option<&'a Record> {
    records.iter().find(|record| record.operation.as_ref().is_some_and(|operation| operation.id == id))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `ID@START`, then `undoes=ID`, `by=ID`, `job=NAME`, `unfinished` or `damaged`.
    fn record(text: &str) -> Record {
        let mut words = text.split_whitespace();
        let (id, started) = words.next().unwrap().split_once('@').unwrap();
        let mut operation = Operation { id: id.into(), started: started.parse().unwrap(), ..Operation::default() };
        let mut record = Record::default();
        for word in words {
            match word.split_once('=') {
                Some(("undoes", run)) => operation.undoes = run.into(),
                Some(("job", job)) => operation.gitlab_job = job.replace('_', " "),
                Some((_, undo)) => record.undone_by = undo.into(),
                None if word == "damaged" => record.damage = "cut".into(),
                None => record.is_unfinished = true,
            }
        }
        Record { operation: Some(operation), ..record }
    }

    fn with_lists<T>(hosts: &[&str], work: impl FnOnce(&Lists) -> T) -> T {
        let lists = Vec::from_iter(hosts.iter().map(|text| Vec::from_iter(text.split_terminator(',').map(record))));
        let name = Name::from("h");
        work(&Vec::from_iter(lists.iter().map(|records| (&name, &records[..]))))
    }

    #[test]
    fn a_damaged_journal_is_passed_over_only_if_it_is_known_to_be_older() {
        for (hosts, expected) in [
            (["a@1", "b@2"], Some("b")),
            (["a@1 damaged", "b@2"], Some("b")),
            (["b@0 damaged", "b@2"], Some("b")),
            (["a@3 damaged", "b@2"], None),
            (["a@0 damaged", "b@2"], None),
            (["", ""], None),
        ] {
            assert_eq!(with_lists(&hosts, newest).ok().map(|run| run.id).as_deref(), expected, "{hosts:?}");
        }
    }

    #[test]
    fn an_id_must_name_one_operation() {
        let found = |prefix| with_lists(&["ab1@1", "ab1@1,ab2@2,c@3 undoes=ab1"], |lists| by_id(lists, prefix));
        assert_eq!(found("ab1").unwrap().id, "ab1");
        assert_eq!(found("ab").unwrap_err().message(), "the ids of several runs begin with ab: ab2, ab1");
        assert!(found("d").unwrap_err().message().starts_with("no host knows the run d"));
    }

    #[test]
    fn a_job_stands_for_its_retries_and_shards() {
        let lists = ["a@1 job=7/site,b@2 job=7/site,c@3 job=8/site,d@4 job=7/site2", "e@5 job=7/site_1/2"];
        let ids =
            |job| Vec::from_iter(with_lists(&lists, |lists| by_job(lists, job)).unwrap().into_iter().map(|run| run.id));
        assert_eq!(ids("7/site"), ["e", "b", "a"]);
        assert_eq!(ids("7/site 1/2"), ["e"]);
    }

    #[test]
    fn an_undo_under_way_goes_on() {
        for (hosts, expected) in [
            (&["r@1", "", "r@1 damaged"][..], "fresh skip damaged"),
            (&["r@1 by=u,u@2 undoes=r", "r@1", "r@1,v@1 undoes=r unfinished"], "skip u v"),
            (&["r@1,u@2 undoes=r by=v", "r@1"], "fresh fresh"),
            (&["r@1,u@2 undoes=r by=v", "r@1 by=u,u@2 undoes=r"], "fresh skip"),
        ] {
            let word = |part| match part {
                Part::Undo(undo) if undo.id.len() == 1 => undo.id,
                Part::Undo(_) => "fresh".into(),
                Part::Skip(_) => "skip".into(),
                Part::Damaged(_) => "damaged".into(),
            };
            let parts = with_lists(hosts, |lists| parts(lists, "r"));
            assert_eq!(Vec::from_iter(parts.into_iter().map(word)).join(" "), expected, "{hosts:?}");
        }
    }
}
